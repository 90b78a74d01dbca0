"""What every export computes, whatever its language."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oddsmith.result.result import Result
from oddsmith.terms.algebra import Algebra, Walk


def predictors(model: Result, algebra: Algebra) -> Sequence[Any]:
    fills, new_levels = model.settings.missing != "error", model.method == "penalized"
    walk = Walk(algebra, model.schema, model.roles, fills, new_levels)
    return algebra.named([walk.predictor(row) for row in np.atleast_2d(model.estimates)])


def class_scores(model: Result, scores: Sequence[Any], zero: Any) -> list[Any]:
    """One for each class. The probabilities are their softmax."""
    if model.distribution.by_class:
        return list(scores)
    return [scores[0] if label == model.event else zero for label in model.classes]


def points(model: Result, algebra: Algebra, score: Any) -> Any:
    assert model.scale is not None
    scaled = algebra.apply("*", float(model.scale.factor), score)
    return algebra.apply("-", float(model.scale.offset), scaled)
