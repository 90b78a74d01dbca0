"""A model's performance on rows whose outcomes are known."""

from dataclasses import replace
from operator import add
from typing import Any

import numpy as np
from scipy.special import logit

from oddsmith.data import Data
from oddsmith.errors import OddsmithError, warn
from oddsmith.fitting.frame import ModelFrame
from oddsmith.linalg.arrays import Mask
from oddsmith.metrics.auc import AucDifference
from oddsmith.metrics.binary import Binary
from oddsmith.metrics.merging import overall, subgroups_of
from oddsmith.metrics.scored import Scored
from oddsmith.result.result import Result
from oddsmith.terms.rows import Rows
from oddsmith.util.memory import require_memory


def evaluate(frame: ModelFrame) -> Any:
    """The evaluation of all the rows, at the model's own threshold."""
    return _evaluated(frame, frame.model.threshold)


def _evaluated(frame: ModelFrame, threshold: float) -> Any:
    model = frame.model
    whole = overall(
        frame.scored,
        model.outcome,
        threshold=threshold,
        on_training_rows=frame.is_own,
        population_rate=frame.population and frame.population[0],
    )
    if model.prior and not frame.population:
        warn_if_oversampled(model, float(np.average(whole.response, weights=whole.weights)))
    return whole


def evaluate_by(
    frame: ModelFrame, threshold: float | None = None, against: Result | None = None
) -> tuple[Any, Any]:
    """The evaluation of all the rows, and a table of any subgroups' figures."""
    model, cut, rival = frame.model, frame.model.cut(threshold), None
    if against is not None:
        if not (
            model.distribution.has_event
            and isinstance(against, Result)
            and against.distribution.has_event
        ):
            raise OddsmithError("against= compares the AUCs of two logistic models. Leave it out.")
        frame, rival = _on_common_rows(
            frame, ModelFrame(against, frame.source, unseen=frame.unseen)
        )
    whole = _evaluated(frame, cut)
    if rival is not None:
        if not isinstance(whole, Binary):
            raise OddsmithError("against= compares the AUCs of two logistic models. Leave it out.")
        whole = replace(whole, versus=_difference(frame.scored, rival.scored))
    return whole, frame.by and subgroups_of(frame.scored, whole).frame(bool(model.scale))


def warn_if_oversampled(model: Result, rate: float) -> None:
    """Warn if the rows look over-sampled, as only the user knows how they were drawn."""
    assert model.prior is not None
    drawn, wanted = float(np.sum(model.seen.mean_response)), model.prior.population_rate
    if abs(logit(rate) - logit(drawn)) < abs(logit(rate) - logit(wanted)):
        warn(
            f"These rows have {rate:.1%} events, which is nearer to the training sample's "
            f"{drawn:.1%} than to the population's {wanted:.1%}. If they were sampled as it was, "
            f"give population_rate={wanted:g} to weight them to the population."
        )


def _on_common_rows(one: ModelFrame, other: ModelFrame) -> tuple[ModelFrame, ModelFrame]:
    """Both frames with only the rows that both count, as each may have left out its own."""
    first, second = (
        np.concatenate(each.parts.reduce(lambda rows: [rows.positions()], add))
        for each in (one, other)
    )
    common = np.intersect1d(first, second)

    def is_common(rows: Rows) -> Mask:
        return np.isin(rows.positions(), common)

    why = "that one of the two models does not count"
    return one.among(is_common, why), other.among(is_common, why)


def _difference(own: Data[Scored], rival: Data[Scored]) -> AucDifference:
    """The difference in AUC. All the rows are gathered, as pooling would unpair them."""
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
    return AucDifference.of(one, other)
