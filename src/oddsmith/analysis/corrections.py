"""What a filter's update adds to any other: it mends its errors, and keeps to its budget."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.linalg.arrays import Floats, Mask
from oddsmith.result.result import Result

# A good message that was blocked counts as so many rows, as its like would be blocked next.
_WEIGHT_OF_BLOCKED = 30.0
# One message is learnt at ten times the weight until it is this far on its own side of the
# threshold, in log odds. The last weight is enough under any ridge that a fit would choose.
_MARGIN, _WEIGHTS = 0.5, 10.0 ** np.arange(9)


def corrected(
    model: Result, data: RowSource, rows: int, learn: Callable[[RowSource], Result]
) -> Result:
    """The model after `learn` has been given the `data` with the weights that they need."""
    for weight in _WEIGHTS:
        learnt = learn(data.reweighted(partial(_weights, model, weight)))
        learnt = _within_budget(model, learnt)
        # Several messages may contradict each other, so only one is sure to be mended.
        if rows > 1 or not _weight_unmended(learnt, data):
            return learnt
    raise OddsmithError(
        "The model cannot be made to tell this message from the other class within its threshold, "
        "so nothing was learnt. Fit again, with the message in its folder."
    )


def _is_wrong(model: Result, part: Dataset, margin: float = 0.0) -> Mask:
    predictor = part.predictor(part.design.working(model.estimates))
    past = predictor - model.distribution.link.predictor(np.clip(model.threshold, 1e-12, 1 - 1e-12))
    return np.where(part.response > 0.5, past < margin, past >= -margin)


def _weight_unmended(model: Result, data: RowSource) -> float:
    return data.reweighted(lambda part: 1.0 * _is_wrong(model, part, _MARGIN)).total_weight


def _weights(model: Result, weight: float, part: Dataset) -> Floats:
    is_blocked = _is_wrong(model, part) & (part.response < 0.5)
    return weight * np.where(is_blocked, _WEIGHT_OF_BLOCKED, 1.0)


def _within_budget(before: Result, after: Result) -> Result:
    """A threshold for a false-positive rate rises with the scores of the borderline rows.

    Each spam that is learnt raises and scatters all scores a little, and a thousand would use up
    the budget. The threshold follows the mean factor on those rows' odds, taken as log-normal.
    The curvature weighs the rows by their nearness to the boundary, so it holds their moments.
    """
    choice, curvature = before.threshold_choice, before.curvature
    if not (choice and choice.rule == "false_positive_rate" and curvature and curvature.ridge):
        return after
    squares, firsts = curvature.rows(before.estimates.shape)
    weight, change = max(firsts[0], 1e-300), after.estimates - before.estimates
    means = firsts / weight
    variances = np.maximum((squares - curvature.ridge) / weight - means**2, 0)
    shift = means @ change + variances[1:] @ change[1:] ** 2 / 2
    chosen = before.threshold if choice.before_updates is None else choice.before_updates
    threshold, link = before.threshold, before.distribution.link
    if before.schema.intercept and 0 < threshold < 1:
        threshold = max(float(link.mean(link.predictor(np.float64(threshold)) + shift)), chosen)
    return replace(
        after, threshold=threshold, threshold_choice=replace(choice, before_updates=chosen)
    )
