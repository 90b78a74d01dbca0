"""What every export computes, whatever its language: from the columns to the prediction."""

from collections.abc import Sequence
from functools import partial
from math import nan
from typing import Any, NamedTuple

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.glm.families.ordinal import FEW_LEVELS
from oddsmith.options import require_count
from oddsmith.result import card
from oddsmith.result.result import Result
from oddsmith.terms.algebra import LARGEST, Algebra, Walk, apply_once

# A risk that is smaller than this many log odds is as good as none, and must not overflow.
_FAR = 300.0
_MOST_REASONS = 10


class Outputs(NamedTuple):
    """What an export gives for a row. If any of them is unknown, all are."""

    prediction: Any
    """The mean or, for a model with classes, the position of the predicted class."""
    probabilities: Sequence[Any] = ()
    points: Any = None
    grade: Any = None
    """Its position among the scale's `bands`."""


def walk_of(model: Result, algebra: Algebra, with_groups: bool) -> Walk:
    if with_groups and not model.random_intercept:
        raise OddsmithError("with_groups= is for a model with a random intercept. Leave it out.")
    model.distribution.require_risks("export")
    fills, new_levels = model.settings.missing != "error", model.method == "penalized"
    return Walk(algebra, model.schema, model.roles, fills, new_levels, with_groups)


def outputs_of(model: Result, walk: Walk) -> Outputs:
    algebra = walk.algebra
    apply, named, total = algebra.apply, algebra.named, algebra.total
    points = grade = None
    if scale := model.scale:  # Whole points add up exactly, so the risk follows from them.
        base, parts = card.card_records(model)[0]["points"], column_points(model, walk).values()
        (points,) = named([total([base, *parts, *offset_points(model, walk)])], "total points")
        scores = [apply("/", apply("-", float(scale.offset), points), float(scale.factor))]
        cuts, names = scale.bands
        places = [1.0 * at for at in range(len(names))]
        grade = algebra.by_range(points, cuts, places, {}) if names else None
    else:
        scores = [walk.predictor(row) for row in np.atleast_2d(model.estimates)]
    scores = list(named(scores, "log odds" if scale else "predictor"))
    if model.random_intercept:
        scores = list(named([model.random_intercept.export(walk, scores[0])]))
    if not scale or model.roles.offset:  # Points alone cannot be too large.
        size = total([apply("abs", score) for score in scores])
        (zero,) = named([algebra.by_range(size, [LARGEST], [0.0, nan], {})], "zero or unknown")
        scores = list(named([apply("+", score, zero) for score in scores], "checked predictor"))
    scores = [through_link(model, algebra, score) for score in scores]
    if not model.distribution.has_classes:
        return Outputs(scores[0])
    if model.outcome.is_ordered:
        return of_levels(algebra, scores[0], model.estimates[: model.schema.leading].tolist())
    if model.distribution.by_class:
        top = _greatest(algebra, scores)
        odds = named([apply("exp", apply("-", score, top)) for score in scores], "odds")
        (whole,) = named([total(odds)], "total odds")
        shares = named([apply("/", each, whole) for each in odds], "probability")
        return Outputs(_first_greatest(algebra, scores), shares)
    event = model.outcome.event_place
    risks = named([apply("expit", scores[0])], "risk")
    others = named([apply("expit", apply("negate", scores[0]))], "other chance")
    shares = [*others, *risks] if event else [*risks, *others]
    return Outputs(apply(">=" if event else "<", risks[0], model.threshold), shares, points, grade)


def offset_points(model: Result, walk: Walk) -> list[Any]:
    """The points that a card's offset adds, if it has one."""
    if model.roles.offset is None:
        return []
    offset = walk.expression(model.roles.offset, nan)
    return [walk.algebra.apply("*", -card.scale_of(model).factor, offset)]


def through_link(model: Result, algebra: Algebra, predictor: Any) -> Any:
    """The mean response or, where that is a risk, its log odds."""
    return model.distribution.link.export(predictor, partial(apply_once, algebra))


def column_points(model: Result, walk: Walk) -> dict[int, Any]:
    """Each of a card's columns' points, by the place of its term."""
    bins = model.schema.bins.items()
    return {at: term.looked_up(walk, card.points_of(model, at).tolist()) for at, term in bins}


def loss_for(reason: card.Reason, algebra: Algebra, points: dict[int, Any]) -> Any:
    return algebra.apply("-", reason.mark, algebra.total([points[at] for at in reason.places]))


def require_reasons(model: Result, count: int) -> None:
    require_count("reasons", count, 0, _MOST_REASONS)
    if count and not model.scale:
        raise OddsmithError(
            "Only a scorecard's reasons can be exported. Any model gives them when it predicts."
        )


def of_levels(algebra: Algebra, score: Any, cuts: list[float]) -> Outputs:
    apply, named = algebra.apply, algebra.named

    def sigmoid(value: Any) -> Any:
        return apply(
            "/", 1.0, apply("+", 1.0, apply("exp", apply("min", apply("negate", value), _FAR)))
        )

    at_most = named([sigmoid(apply("-", cut, score)) for cut in cuts])
    over = named([sigmoid(apply("-", score, cut)) for cut in cuts])
    gaps = (-np.expm1(-np.diff(cuts))).tolist()
    inner = [
        apply("*", gap, apply("*", *two))
        for gap, *two in zip(gaps, over, at_most[1:], strict=False)
    ]
    shares = named([at_most[0], *inner, over[-1]])
    if len(cuts) < FEW_LEVELS:
        return Outputs(_first_greatest(algebra, shares), shares)
    return Outputs(
        algebra.by_range(score, cuts, np.arange(len(shares), dtype=float).tolist(), {}), shares
    )


def _first_greatest(algebra: Algebra, values: Sequence[Any]) -> Any:
    """The position of the greatest value. Of values that tie, it is the first."""
    apply, top, last = algebra.apply, _greatest(algebra, values), len(values) - 1.0
    after = [apply("*", last - at, apply(">=", each, top)) for at, each in enumerate(values)]
    return apply("-", last, _greatest(algebra, after))


def _greatest(algebra: Algebra, values: Sequence[Any]) -> Any:
    """The greatest value, found by halves, as a database limits how deep an expression may be."""
    if len(values) == 1:
        return values[0]
    halves = values[: len(values) // 2], values[len(values) // 2 :]
    return apply_once(algebra, "max", *(_greatest(algebra, each) for each in halves))
