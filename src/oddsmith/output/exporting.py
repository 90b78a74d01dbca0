"""What every export computes, whatever its language: from the columns to the prediction."""

from collections.abc import Sequence
from math import nan
from typing import Any, NamedTuple

import numpy as np

from oddsmith.result.result import Result
from oddsmith.terms.algebra import LARGEST, Algebra, Walk


class Outputs(NamedTuple):
    """If any is unknown, all are."""

    prediction: Any
    """Of a model with classes, the position of one."""
    probabilities: Sequence[Any] = ()
    points: Any = None


def outputs_of(model: Result, algebra: Algebra) -> Outputs:
    apply, named, total = algebra.apply, algebra.named, algebra.total
    fills, new_levels = model.settings.missing != "error", model.method == "penalized"
    walk = Walk(algebra, model.schema, model.roles, fills, new_levels)
    scores = named([walk.predictor(row) for row in np.atleast_2d(model.estimates)])
    size = total([apply("abs", score) for score in scores])
    (zero,) = named([algebra.by_range(size, [LARGEST], [0.0, nan], {})])  # Or else unknown.
    scores = named([apply("+", score, zero) for score in scores])
    if not model.distribution.has_classes:
        return Outputs(scores[0])
    if model.distribution.has_event:
        scores = [scores[0] if label == model.event else zero for label in model.classes]

    top = _greatest(algebra, scores)
    odds = named([apply("exp", apply("-", score, top)) for score in scores])
    (whole,) = named([total(odds)])
    shares = named([apply("/", each, whole) for each in odds])
    if model.distribution.by_class:
        # Of classes that tie, the first has the most places after it.
        last = len(scores) - 1.0
        after = [apply("*", last - at, apply(">=", each, top)) for at, each in enumerate(scores)]
        return Outputs(apply("-", last, _greatest(algebra, after)), shares)
    event, points = model.outcome.event_place, None
    if scale := model.scale:
        points = apply("-", float(scale.offset), apply("*", float(scale.factor), scores[event]))
    return Outputs(apply(">=" if event else "<", shares[event], model.threshold), shares, points)


def _greatest(algebra: Algebra, values: Sequence[Any]) -> Any:
    """By halves, as a database limits how deep an expression may be."""
    if len(values) == 1:
        return values[0]
    halves = values[: len(values) // 2], values[len(values) // 2 :]
    return algebra.named([algebra.apply("max", *(_greatest(algebra, each) for each in halves))])[0]
