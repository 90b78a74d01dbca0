"""A model's performance on rows whose outcomes are known."""

from operator import add, itemgetter
from typing import Any

from oddsmith.errors import warn
from oddsmith.fitting.scoring import scored_rows
from oddsmith.fitting.usable import rows_for
from oddsmith.metrics.merging import by_subgroup, overall
from oddsmith.result.overlap import Clues, mostly_training
from oddsmith.result.result import Result
from oddsmith.spec import Unseen
from oddsmith.terms.reader import Surprises, warn_of
from oddsmith.terms.rows import Rows


def evaluate(model: Result, data: Any, unseen: Unseen) -> Any:
    return evaluate_by(model, data, None, None, unseen)[0]


def evaluate_by(
    model: Result, data: Any, threshold: float | None, by: str | None, unseen: Unseen
) -> tuple[Any, Any]:
    """The evaluation of all the rows, and a frame of any subgroups' figures."""
    notes: list[str] = []
    cut, parts = model.cut(threshold), rows_for(model, data, notes, [by] if by else [])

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
    own = mostly_training(model, found.map(itemgetter(0)), parts)
    scored = found.map(lambda part: part[0].scored)
    whole = overall(scored, model.outcome, threshold=cut, on_training_rows=own)
    return whole, by and by_subgroup(scored, whole)
