"""A model's performance on rows whose outcomes are known."""

from dataclasses import replace
from operator import add, attrgetter, itemgetter
from typing import Any

import numpy as np

from oddsmith.errors import OddsmithError, warn
from oddsmith.fitting.scoring import scored_rows
from oddsmith.fitting.usable import rows_for
from oddsmith.memory import require_memory
from oddsmith.metrics.binary import Binary
from oddsmith.metrics.intervals import Difference
from oddsmith.metrics.merging import by_subgroup, overall
from oddsmith.metrics.scored import Scored
from oddsmith.protocol import Data
from oddsmith.result.overlap import Clues, mostly_training
from oddsmith.result.result import Result
from oddsmith.spec import Unseen
from oddsmith.terms.reader import Surprises, warn_of
from oddsmith.terms.rows import Rows


def evaluate(model: Result, data: Any, unseen: Unseen) -> Any:
    return evaluate_by(model, data, None, None, unseen)[0]


def evaluate_by(
    model: Result,
    data: Any,
    threshold: float | None,
    by: str | None,
    unseen: Unseen,
    against: Result | None = None,
) -> tuple[Any, Any]:
    """The evaluation of all the rows, and a frame of any subgroups' figures."""
    cut, (parts, found) = model.cut(threshold), predictions(model, data, by, unseen)
    own = mostly_training(model, found, parts)
    scored = found.map(attrgetter("scored"))
    whole = overall(scored, model.outcome, threshold=cut, on_training_rows=own)
    if against is not None:
        if not (
            isinstance(whole, Binary)
            and isinstance(against, Result)
            and against.distribution.has_event
        ):
            raise OddsmithError("against compares the AUCs of two logistic models. Leave it out.")
        rival = predictions(against, data, None, unseen)[1].map(attrgetter("scored"))
        whole = replace(whole, versus=_difference(scored, rival))
    return whole, by and by_subgroup(scored, whole)


def predictions(
    model: Result, data: Any, by: str | None, unseen: Unseen
) -> tuple[Data[Rows], Data[Clues]]:
    """The usable rows, and how the model scores them."""
    notes: list[str] = []
    parts = rows_for(model, data, notes, [by] if by else [])

    def score(used: Rows) -> tuple[Clues, Surprises]:
        rows = used.one_outcome_each()
        predictor, surprises = model.quiet_predictor(
            rows.table, unseen, rows.offset_values(), rows.sets
        )
        return Clues.of(model, rows, scored_rows(model, used, predictor, by)), surprises

    found = parts.map(score).kept()
    if notes:
        warn(" ".join(notes))
    warn_of(found.reduce(itemgetter(1), add))
    return parts, found.map(itemgetter(0))


def _difference(own: Data[Scored], rival: Data[Scored]) -> Difference:
    """Pooling would part a row's two predictions, so all are gathered."""
    rows = own.reduce(lambda part: part.count, add)
    require_memory(200 * rows, "Comparing two models", "Use fewer rows.")
    one, other = (
        Scored.joined(each.reduce(lambda part: [replace(part, subgroups=None)], add))
        for each in (own, rival)
    )
    if not np.array_equal(one.response, other.response):
        raise OddsmithError(
            "The two models differ in their target or their event, so their AUCs are not of the "
            "same thing. Fit both to one."
        )
    return Difference.of(one, other)
