"""Fitting a scorecard: which columns are cut into bins, which of those it keeps, and its points."""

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
from oddsmith.fitting.frame import ModelFrame
from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families import LOGISTIC
from oddsmith.io.columns import plain_number
from oddsmith.io.table import is_many, name_key
from oddsmith.linalg.arrays import Floats
from oddsmith.notes import Note
from oddsmith.notes.fit import BinsLeftOut
from oddsmith.options import Spec, require
from oddsmith.result.record import Scale
from oddsmith.result.result import Result
from oddsmith.terms.formula.plan import Binning, Factor, Plan
from oddsmith.terms.kinds.asked_bins import binning_from
from oddsmith.terms.kinds.bins import Bins
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows
from oddsmith.terms.schema import Schema
from oddsmith.util.threads import computing
from oddsmith.util.wording import quote

# The least points of the lowest grade. A model file cannot hold an infinity.
_LOWEST = -1e300


# Which columns are cut into bins.


def can_be_binned(term: tuple[Factor, ...]) -> bool:
    """Whether it is one column as it stands."""
    return len(term) == 1 and bool(term[0].column) and term[0].form in ("plain", "category")


def with_bins(plan: Plan, spec: Spec) -> Plan:
    """The options fill in whatever a formula's own `bins()` leaves unsaid."""
    scorecard, unsaid = spec.scorecard, Binning()
    ways, given = (_by_key(each) for each in (spec.directions, spec.bins))
    codes = _by_key(spec.special) if isinstance(spec.special, Mapping) else {}
    gaps, usual_gaps = {}, spec.missing_points
    if isinstance(usual_gaps, Mapping):
        gaps, usual_gaps = _by_key(usual_gaps), "own"
    everywhere = () if isinstance(spec.special, Mapping | str | None) else spec.special

    def binned(term: tuple[Factor, ...]) -> tuple[Factor, ...]:
        wanted, own, key = term[0], term[0].binning or unsaid, name_key(term[0].label)
        if not (can_be_binned(term) and (scorecard or wanted.binning or key in given)):
            return term
        asked = binning_from(
            ways.get(key, "auto") if own.direction == "auto" else own.direction,
            own.special,
            given.get(key) if own.cuts is None else own.cuts,
            spec.min_bin_size if own.min_size == unsaid.min_size else own.min_size,
            spec.max_bins if own.max_bins == unsaid.max_bins else own.max_bins,
            spec.min_bin_events,
            gaps.get(key, usual_gaps),
        )
        if key in gaps and isinstance(asked.gaps, int):
            raise OddsmithError(
                f"Both bins= and missing_points= say what a gap in {quote(wanted.label)} earns. "
                "Keep one."
            )
        listed = codes.get(key, everywhere)
        labels = (
            str(plain_number(e) if isinstance(e, float) else e)
            for e in (listed if is_many(listed) else [listed])
        )
        form = "category" if asked.groups else wanted.form
        return (replace(wanted, form=form, binning=changed(asked, codes=tuple(labels))),)

    return replace(plan, terms=tuple(map(binned, plan.terms)))


def _by_key(by_column: Mapping[str, Any] | None) -> dict[str, Any]:
    return {name_key(str(name)): each for name, each in (by_column or {}).items()}


# Which of them a card keeps. Validation repeats this, as it is part of learning the terms.


def with_selection(schema: Schema, sample: Rows, spec: Spec, notes: list[Note]) -> Schema:
    """Without the columns that min_iv, max_correlation and max_terms leave out."""
    ranked = sorted(schema.bins.values(), key=lambda term: -term.information_value)
    why = {
        term.column: f"its information value is under {spec.min_iv:g}"
        for term in ranked
        if term.information_value < spec.min_iv
    }
    ranked = [term for term in ranked if term.column not in why]
    if ranked[1:] and (spec.max_correlation < 1 or spec.max_terms):
        why |= _redundant(ranked, sample, spec)
    if why:
        notes.append(BinsLeftOut(tuple(why)))
    return _without(schema, why)


def _redundant(ranked: list[Bins], sample: Rows, spec: Spec) -> dict[str, str]:
    """The columns that add too little to the stronger ones before them, each with the reason."""
    reader = Reader(sample.table)
    values = np.array([term.encode(reader).columns[0] for term in ranked])
    covariance = np.cov(values, aweights=sample.weight_values(), ddof=0)
    spreads = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
    correlation = covariance / spreads / spreads[:, None]
    why, kept = {}, list[int]()
    for at, term in enumerate(ranked):
        twin = max(kept, key=lambda other: abs(correlation[at, other]), default=None)
        if twin is None or abs(correlation[at, twin]) <= spec.max_correlation + 1e-12:
            kept.append(at)
        else:
            name = quote(ranked[twin].column)
            why[term.column] = f"it is correlated with {name}, at {correlation[at, twin]:.2f}"
    if spec.max_terms and len(kept) > spec.max_terms:
        # An information value is the distance between the two classes' mean evidence.
        distances = np.array([ranked[at].information_value for at in kept]) / spreads[kept]
        chosen = _forward(correlation[np.ix_(kept, kept)], distances, spec.max_terms)
        rest = (ranked[at].column for place, at in enumerate(kept) if place not in chosen)
        why |= dict.fromkeys(rest, f"at most {len(chosen)} are kept, and it adds less")
    return why


def _without(schema: Schema, why: Mapping[str, str]) -> Schema:
    """With these binned columns unused, for these reasons."""
    gone = [term for term in schema.bins.values() if term.column in why]
    unused = (term.unused(why[term.column]) for term in gone)
    kept = [term for term in schema.terms if not (isinstance(term, Bins) and term.column in why)]
    return schema.changed(terms=kept, unused=(*schema.unused, *unused)) if gone else schema


def _forward(correlation: Floats, distances: Floats, most: int) -> list[int]:
    """Forward selection: each step takes the column that adds most to telling the classes apart."""
    chosen: list[int] = []
    while len(chosen) < most:
        own = correlation.diagonal()
        gains = np.where(own > 1e-9, distances / np.sqrt(np.maximum(own, 1e-9)), -np.inf)
        gains[chosen] = -np.inf
        if gains[at := int(gains.argmax())] == -np.inf:
            break
        chosen.append(at)
        shares = correlation[at] / own[at]
        distances = distances - shares * distances[at]
        correlation = correlation - np.outer(shares, correlation[at])
    return chosen


# The points.


def is_card(frame: ModelFrame) -> bool:
    """Whether its model has points. One whose terms are all bins has them without being asked."""
    outcome, schema = frame.outcome, frame.schema
    if not frame.family.has_event or outcome.link or outcome.grouping:
        return False
    only_bins = schema.has_bins and len(schema.bins) == len(schema.terms)
    return frame.spec.scorecard or (only_bins and frame.roles.offset is None)


def with_points(model: Result, frame: ModelFrame) -> Result:
    """A fit to bins, with any points, and without the columns that came to nothing."""
    if not is_card(frame):
        return _without_idle(model)
    model.outcome.require_sure_event("A scorecard")
    spec = frame.spec
    scale = Scale(spec.base_score, spec.base_odds, spec.points_to_double)
    # An offset's points are not whole, so rounding the others would gain nothing.
    can_be_whole = model.schema.intercept and model.roles.offset is None
    is_whole = bool(spec.scorecard and spec.whole_points) and can_be_whole
    scale = replace(
        scale, whole=is_whole, grades=_grades(spec.grades), reason_codes=_codes(model, spec)
    )
    card = replace(model, scale=scale)
    if is_whole:
        card = _with_its_loss(with_whole_points(card), model, frame)
    if spec.cutoff is not None:  # Between the least score that is approved and the one below it.
        least = np.ceil(spec.cutoff) - 0.5 if is_whole else spec.cutoff - 1e-9
        card = replace(card, threshold=float(expit(scale.log_odds(least))))
    return _without_idle(card)


def with_whole_points(card: Result) -> Result:
    """Round each bin's points. The base points make up for what that adds to the mean score."""
    assert card.scale is not None
    scale, terms, gained = card.scale, [], 0.0
    for place, term in card.schema.bins.items():
        factor = -scale.factor * card.estimates[place]
        terms.append(whole := term.with_whole_points(factor) if factor else term)
        gained += factor * term.sizes @ (whole.values - term.values)[:-1] / term.sizes.sum()
    estimates = card.estimates.copy()
    estimates[0] = scale.log_odds(np.rint(scale.offset - scale.factor * estimates[0] - gained))
    return replace(card, schema=card.schema.changed(terms=terms), estimates=estimates)


def _with_its_loss(card: Result, fitted: Result, frame: ModelFrame) -> Result:
    """With the loss of its rounded points. The fit's design gives those, with no binning."""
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
        own, corrected = frame.encoded.total(losses, add).tolist()
    prior = card.prior and replace(card.prior, loss=corrected)
    return replace(card, statistics=replace(card.statistics, loss=own), prior=prior)


def _without_idle(model: Result) -> Result:
    """Without the columns that give every row the same points, so that no one must supply them."""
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
    schema = _without(model.schema, why)
    return replace(
        model,
        schema=schema,
        estimates=model.estimates[np.isin(model.names, schema.names)],
        aliased_names=tuple(name for name in model.aliased if name in schema.names),
        separating_names=tuple(name for name in model.separated_by if name in schema.names),
        typed_notes=(*model.typed_notes, BinsLeftOut(tuple(why), gave_no_points=True)),
    )


def _grades(given: Any) -> dict[str, float] | None:
    """From the safest down. A list of bounds has one more grade, below them all."""
    if given is None:
        return None
    bounds = []
    if isinstance(given, Mapping):
        bounds = list(given.values())
    elif is_many(given):
        bounds = list(given)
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
    columns = (term.column for term in model.schema.bins.values())
    return {name: given[name_key(name)] for name in columns if name_key(name) in given} or None
