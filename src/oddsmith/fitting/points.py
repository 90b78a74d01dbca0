"""Making a card of a fit to bins: its scale, only the columns that count, and whole points."""

from collections.abc import Mapping
from dataclasses import replace
from math import isfinite
from numbers import Real
from operator import add
from string import ascii_uppercase
from typing import Any

import numpy as np
from msgspec.structs import replace as changed
from scipy.special import expit

from oddsmith.errors import OddsmithError
from oddsmith.fitting.encoding import dataset
from oddsmith.fitting.selection import without
from oddsmith.fitting.training import Training
from oddsmith.glm.families import LOGISTIC
from oddsmith.io.table import is_many, name_key
from oddsmith.linalg.arrays import Floats
from oddsmith.notes.fit import BinsLeftOut
from oddsmith.options import Spec, require
from oddsmith.result.cautions import notes_of, noting
from oddsmith.result.record import Scale
from oddsmith.result.result import Result
from oddsmith.solve.passes.dataset import Dataset
from oddsmith.util.threads import computing

_LOWEST = -1e300


def scaled(model: Result, spec: Spec, training: Training) -> Result:
    """A model whose terms are all bins has points."""
    scale = Scale(spec.base_score, spec.base_odds, spec.points_to_double)
    only_bins = model.schema.has_bins and len(model.schema.bins) == len(model.schema.terms)
    if not (
        model.distribution.has_event
        and model.roles.offset is None
        and (only_bins or spec.scorecard)
    ):
        if (
            spec.scorecard
            or scale != Scale()
            or spec.reason_codes
            or (spec.grades, spec.cutoff) != (None, None)
        ):
            raise OddsmithError(
                "Points are for a scorecard: two classes, only bins, and no offset."
            )
        return _without_idle(model) if model.schema.has_bins else model
    model.outcome.require_sure_event("A scorecard")
    is_whole = bool(spec.scorecard and spec.whole_points) and model.schema.intercept
    scale = replace(
        scale, whole=is_whole, grades=_grades(spec.grades), reason_codes=_codes(model, spec)
    )
    card = replace(model, scale=scale)
    if is_whole:
        card = _with_its_loss(with_whole_points(card), model, training, spec)
    if spec.cutoff is not None:  # Between the least score that is approved and the one below it.
        least = np.ceil(spec.cutoff) - 0.5 if is_whole else spec.cutoff - 1e-9
        card = replace(card, threshold=float(expit(scale.log_odds(least))))
    return _without_idle(card)


def with_whole_points(card: Result) -> Result:
    """The base makes up for what rounding adds to the mean score."""
    assert card.scale is not None
    scale, terms, gained = card.scale, [], 0.0
    for place, term in card.schema.bins.items():
        term, factor = changed(term, rounded=()), -scale.factor * card.estimates[place]
        points = np.rint(factor * term.values)
        gained += term.sizes @ (points - factor * term.values)[:-1] / term.sizes.sum()
        terms.append(changed(term, rounded=tuple((points / factor).tolist())) if factor else term)
    estimates = card.estimates.copy()
    estimates[0] = scale.log_odds(np.rint(scale.offset - scale.factor * estimates[0] - gained))
    return replace(card, schema=card.schema.changed(terms=terms), estimates=estimates)


def _with_its_loss(card: Result, fitted: Result, training: Training, spec: Spec) -> Result:
    """The fit's own columns give the points, which spares binning the rows again."""
    scale, shift = card.scale, card.prior.shift if card.prior else 0.0
    assert scale is not None

    def losses(batch: Dataset) -> Floats:
        batch = batch.to_host()
        design = batch.design.uncentered()
        points = design.dense.entries() * (-scale.factor * fitted.estimates[design.positions[1:]])
        predictor = card.estimates[0] - np.rint(points, out=points).sum(axis=1) / scale.factor
        each = (
            LOGISTIC.loss_derivatives(predictor - own, batch.response)[0] for own in (shift, 0.0)
        )
        return np.array([batch.weighted(loss).sum() for loss in each])

    with computing():
        own, corrected = dataset(training, card.outcome, spec).total(losses, add).tolist()
    prior = card.prior and replace(card.prior, loss=corrected)
    return replace(card, statistics=replace(card.statistics, loss=own), prior=prior)


def _without_idle(model: Result) -> Result:
    """A column that gives every row the same is not asked for."""
    why = {}
    for place, term in model.schema.bins.items():
        if term.names[0] in model.aliased:
            why[term.column] = "other columns already say the same"
        elif not model.estimates[place]:
            why[term.column] = (
                "beside the other columns it adds nothing, or its points would turn the wrong way"
            )
        elif not term.values.any():
            why[term.column] = "none of its bins is worth half a point"
    if not why or not model.schema.intercept:
        return model
    schema = without(model.schema, why)
    return replace(
        model,
        schema=schema,
        estimates=model.estimates[np.isin(model.names, schema.names)],
        aliased_names=tuple(name for name in model.aliased if name in schema.names),
        separating_names=tuple(name for name in model.separated_by if name in schema.names),
        **noting((*notes_of(model), BinsLeftOut(tuple(why), gave_no_points=True))),
    )


def _grades(given: Any) -> dict[str, float] | None:
    """From the safest down. A list of bounds has one more grade, below them all."""
    if given is None:
        return None
    bounds = (
        list(given.values())
        if isinstance(given, Mapping)
        else list(given)
        if is_many(given)
        else []
    )
    sound = all(isinstance(each, Real) and each < np.inf for each in bounds)
    require(
        sound and 0 < len(set(bounds)) == len(bounds) < 26,
        "grades",
        given,
        "up to 25 different points, in a list or by name",
    )
    bounds = [float(each) if isfinite(each) else _LOWEST for each in bounds]
    pairs = (
        zip(map(str, given), bounds, strict=True)
        if isinstance(given, Mapping)
        else zip(ascii_uppercase, [*sorted(bounds, reverse=True), _LOWEST], strict=False)
    )
    return dict(sorted(pairs, key=lambda pair: -pair[1]))


def _codes(model: Result, spec: Spec) -> dict[str, str] | None:
    given = {name_key(str(name)): str(code) for name, code in (spec.reason_codes or {}).items()}
    require(
        len(set(given.values())) == len(given),
        "reason_codes",
        spec.reason_codes,
        "another code for each column",
    )
    columns = (term.column for term in model.schema.bins.values())
    return {name: given[name_key(name)] for name in columns if name_key(name) in given} or None
