"""Learning from more rows without the earlier ones, which count as a normal prior on the estimates.

For least squares that is exactly the fit to all the rows.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import add, attrgetter
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

from oddsmith.analysis.updating import derived
from oddsmith.data import Data
from oddsmith.errors import OddsmithError
from oddsmith.fitting.census import surveyed
from oddsmith.fitting.curvature import (
    MOST_FROM_A_COVARIANCE,
    hessian_at,
    moments_at,
    root_of,
    why_not_updated,
)
from oddsmith.fitting.encoding import held_out
from oddsmith.fitting.frame import ModelFrame
from oddsmith.io.columns import NumberColumn
from oddsmith.linalg.arrays import Floats
from oddsmith.options import Spec
from oddsmith.result.curvature import Curvature
from oddsmith.result.overlap import sketch_with
from oddsmith.result.record import GapFit, Prior, Statistics
from oddsmith.result.result import Result
from oddsmith.solve.passes.dataset import Dataset, Source
from oddsmith.solve.passes.sums import Sums, pass_sums
from oddsmith.solve.rank import find_dependencies
from oddsmith.solve.tuning.folds import case_keys, scrambled
from oddsmith.terms.kinds.text import Text, holders_of
from oddsmith.terms.rows import Rows
from oddsmith.terms.term import Term
from oddsmith.terms.words.texts import Texts
from oddsmith.util.threads import computing
from oddsmith.util.wording import count, listing

Map = Callable[[Floats], Floats]
# A ridge may move by this power of the growth in rows, and in one update by this factor.
_MOVE, _MOST_MOVE = 6, 10
_FEWEST_TO_HALVE = 50
# In log-likelihood.
_CLEAR_GAIN = 0.5


def update(frame: ModelFrame) -> Result:
    """What gaps are worth stays as it was."""
    everyone, whole, frame = frame, frame.model, frame.complete
    model = replace(frame.model, curvature=_curvature(frame.model))
    frame.warn_of_rows(needs_weights=True)
    parts, unseen = frame.parts.map(partial(_weighed_alike, model)), frame.unseen
    model, family = _with_new_words(model, parts), model.distribution
    if prior_rate := model.prior:  # The rows are taken to be drawn as the earlier ones were.
        model = replace(model, estimates=_shifted(model.estimates, -prior_rate.shift), prior=None)
    assert model.curvature is not None
    with computing():
        spec = Spec(missing="error" if model.settings.missing == "error" else "fill")
        data = held_out(
            parts, model.schema, model.outcome, spec, model.rule_for(unseen)
        ).uncentered()
        added = parts.reduce(lambda part: part.table.rows, add)
        _require_nothing_new(model, frame, data)
        prior = _better_prior(model, model.curvature, data, added)
        estimates, loss = _posterior(model, prior, data)
        rows = prior.rows(estimates.shape)
        if prior.ridge is None:
            rows = rows.reshape(len(rows), -1)
            inner = np.eye(len(rows)) + rows @ hessian_at(data, family, estimates) @ rows.T
            rows = root_of(inner, inverted=True) @ rows
        else:
            rows = rows + moments_at(data, family, estimates)
        statistics = _joined(model, data, added, loss)
    earlier = (model.derivation or "fitted").partition("; then updated")[0]
    how = f"{earlier}; then updated, last with {count(added, 'row')}"
    done = derived(model, estimates, statistics, how)
    used = (everyone if whole.gaps else frame).training
    statistics = replace(
        done.statistics,
        sketch=sketch_with(whole, used.sample.one_outcome_each(), used.sample.count / used.count),
        incomplete=whole.statistics.incomplete
        + everyone.parts.reduce(attrgetter("count"), add)
        - used.count,
    )
    done = replace(done, statistics=statistics, curvature=Curvature.of(rows, prior.ridge))
    if whole.gaps:
        estimates = whole.estimates.copy()
        estimates[..., ~np.isin(whole.names, whole.gap_names)] = done.estimates
        done = replace(
            done, schema=whole.schema, estimates=estimates, gaps=_with_more(whole, everyone)
        )
    if not prior_rate:
        return done
    shift = float(logit(rate := prior_rate.population_rate) - logit(done.seen.mean_response))
    return replace(done, estimates=_shifted(done.estimates, shift), prior=Prior(rate, shift))


def _with_more(model: Result, frame: ModelFrame) -> GapFit:
    """The totals of all the rows so far, complete or not."""
    assert model.gaps is not None
    gaps, census = model.gaps, surveyed(frame.parts.map(partial(_weighed_alike, model)), [])[0]
    weights = gaps.total_weight, census.total_weight
    means = gaps.mean_response, census.mean_response(model.outcome)
    mean = np.average(means, axis=0, weights=weights).tolist()
    return replace(
        gaps, rows=gaps.rows + census.rows, total_weight=sum(weights), mean_response=mean
    )


def _shifted(estimates: Floats, shift: float) -> Floats:
    return estimates + shift * (np.arange(len(estimates)) == 0)


def _weighed_alike(model: Result, rows: Rows) -> Rows:
    """A row that has no sampling weight stands for as many as a typical training row did."""
    if rows.weights or rows.others or model.settings.weighting != "sampling":
        return rows
    typical = model.statistics.total_weight / model.statistics.rows
    return replace(rows, weights=NumberColumn("weights", None, np.full(rows.table.rows, typical)))


def _require_nothing_new(model: Result, frame: ModelFrame, data: Source) -> None:
    """The model keeps nothing of an aliased column, so it could not learn what these rows show."""
    if not model.aliased:
        return
    still = {model.names[at] for at in data.design.positions[find_dependencies(data).aliased]}
    shapes = model.baseline.columns if model.baseline else {}

    def has_moved(name: str) -> bool:
        was_constant = name in shapes and not shapes[name].cuts
        return was_constant and bool(
            (abs(frame.amounts(name) - frame.inputs[name].typical) > 0).any()
        )

    if names := [name for name in model.aliased if name not in still or has_moved(name)]:
        raise OddsmithError(
            f"{listing(names)} was constant in the training rows, or fixed by other columns, and "
            "in these it is not. An update cannot learn its effect, so fit again on all the rows."
        )


def _posterior(model: Result, prior: Curvature, data: Source) -> tuple[Floats, float]:
    """The likeliest estimates, and there the rows' loss with the prior's."""
    start = model.estimates
    rows = prior.rows(start.shape)
    step_of, pull_of = (
        _by_root(rows) if prior.ridge is None else _by_moments(rows, model.schema.intercept)
    )

    def objective(point: Floats) -> tuple[float, Floats]:
        """In coordinates in which the prior is a standard normal."""
        sums = _sums(model, data, start + step_of(point))
        pull = pull_of(data.design.placed(sums.gradient, start.shape[-1]))
        return sums.loss + float(point @ point) / 2, pull + point

    zeros = np.zeros(len(rows) if prior.ridge is None else start.size)
    found = minimize(
        objective, zeros, jac=True, method="L-BFGS-B", options={"ftol": 1e-15, "gtol": 1e-7}
    )
    if found.status == 1 or not np.isfinite(found.fun):
        raise OddsmithError("The update did not settle. Check these rows for wild values.")
    return start + step_of(found.x), float(found.fun)


def _sums(model: Result, data: Source, estimates: Floats) -> Sums:
    return pass_sums(data, model.distribution, estimates[..., data.design.positions], None)


def _better_prior(model: Result, prior: Curvature, data: Source, added: int) -> Curvature:
    """With another ridge on words, if half of the new rows then predict the rest clearly better.

    A ridge that was tuned on few or untypical texts would otherwise hold back every later update.
    How far it may move goes by the growth in rows, so a trickle of corrections cannot wear it away.
    """
    if not ((ridge := prior.ridge) and model.schema.has_text and added >= _FEWEST_TO_HALVE):
        return prior
    first, second = (data.reweighted(partial(_half, which)) for which in (0, 1))

    def held_out_loss(each: Curvature) -> float:
        return _sums(model, second, _posterior(model, each, first)[0]).loss

    own, factor = held_out_loss(prior), min((1 + added / model.rows) ** _MOVE, _MOST_MOVE)
    bar = own - _CLEAR_GAIN * model.distribution.dispersion(own, added / 2)
    for other in ridge / factor, ridge * factor:
        rows = prior.rows(model.estimates.shape).copy()
        for term, places in zip(model.schema.terms, model.schema.places, strict=True):
            if isinstance(term, Text):
                rows[0, ..., places] = np.maximum(rows[0, ..., places] - ridge, 0.0) + other
        if held_out_loss(moved := Curvature.of(rows, other)) < bar:
            return moved
    return prior


def _half(which: int, part: Dataset) -> Floats:
    """By what the rows hold, as they may be sorted by class or come in any parts."""
    return 1.0 * (scrambled(case_keys(part)) >> np.uint64(63) == which)


def _curvature(model: Result) -> Curvature:
    if feature := why_not_updated(model):
        raise OddsmithError(
            f"A model with {feature} cannot be updated. Fit it again with the new rows."
        )
    if model.curvature:
        return model.curvature
    is_information = model.uncertainty is not None and not model.settings.covariance
    if not is_information or model.estimates.size > MOST_FROM_A_COVARIANCE:
        raise OddsmithError(
            "update needs the curvature that oddsmith.fit saves under L2 or robust errors, or the "
            f"plain covariance of up to {MOST_FROM_A_COVARIANCE:,} coefficients. This model has "
            "neither, so fit it again."
        )
    assert model.uncertainty is not None
    size = model.estimates.size - len(model.aliased)
    dispersion = model.distribution.dispersion(
        model.statistics.loss, model.statistics.total_weight - size
    )
    return Curvature.of(root_of(np.nan_to_num(model.uncertainty.matrix / dispersion)))


def _with_new_words(model: Result, parts: Data[Rows]) -> Result:
    """Each starts from zero, held by the ridge alone."""
    if not (model.schema.has_text and model.curvature and model.curvature.ridge):
        return model

    def widened(term: Term) -> Term:
        if not isinstance(text := term, Text):
            return term

        def holders(part: Rows) -> Any:
            texts = Texts.of(part.table.column(text.column))
            return holders_of(texts, text.run_lengths, np.ones(len(texts.distinct)))

        return text.widened(parts.reduce(holders, add))

    schema = model.schema.changed(terms=list(map(widened, model.schema.terms)))
    places = {name: place for place, name in enumerate(schema.names)}
    wide = np.zeros((3, *model.estimates.shape[:-1], len(places)))
    wide[1] = ridge = model.curvature.ridge
    own = [model.estimates, *model.curvature.rows(model.estimates.shape)]
    wide[..., [places[name] for name in model.names]] = own
    return replace(model, schema=schema, estimates=wide[0], curvature=Curvature.of(wide[1:], ridge))


def _by_root(root: Floats) -> tuple[Map, Map]:
    flat = root.reshape(len(root), -1)
    return lambda point: (point @ flat).reshape(root.shape[1:]), lambda pull: flat @ pull.ravel()


def _by_moments(moments: Floats, intercept: bool) -> tuple[Map, Map]:
    """The columns are taken to be unrelated, once each is about its mean."""
    squares, firsts = moments
    means = firsts / np.maximum(firsts[..., :1], 1e-300) * intercept
    means[..., 0] = 0.0
    own = np.maximum(squares - means * firsts, 1e-12 * squares)
    scales = np.where(own > 0, own, np.inf) ** -0.5

    def step_of(point: Floats) -> Floats:
        step = point.reshape(scales.shape) * scales
        step[..., 0] -= np.vecdot(means, step)
        return step

    return step_of, lambda pull: ((pull - means * pull[..., :1]) * scales).ravel()


def _joined(model: Result, data: Source, rows: int, loss: float) -> Statistics:
    """Of all the rows so far. The losses of the earlier ones are as the prior has them."""
    own, family = model.statistics, model.distribution
    weight = own.total_weight + data.total_weight
    mean = (np.multiply(own.mean_response, own.total_weight) + data.total_response) / weight
    constant = np.zeros(data.shape)
    constant[..., 0] = family.predictor_at(np.asarray(own.mean_response)) * model.schema.intercept
    null_loss = own.null_loss + pass_sums(data, family, constant, None).loss
    return Statistics(
        rows=own.rows + rows,
        total_weight=weight,
        mean_response=mean.tolist(),
        loss=own.loss + loss,
        null_loss=null_loss,
    )
