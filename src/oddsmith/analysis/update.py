"""`Model.update`: learning from more rows without the earlier ones.

Those count as a normal prior on the estimates, which is a block of the penalty. For least squares
that is exactly the fit to all the rows.
"""

from dataclasses import replace
from functools import partial
from operator import add, attrgetter
from typing import Any

import numpy as np
from scipy.special import logit

from oddsmith.analysis.corrections import corrected
from oddsmith.analysis.recalibration import derived
from oddsmith.data import Data
from oddsmith.errors import ConvergenceError, OddsmithError
from oddsmith.fitting.assembly import constant_log_likelihood
from oddsmith.fitting.curvature import (
    MOST_FROM_A_COVARIANCE,
    moments_at,
    root_of,
    why_not_updated,
)
from oddsmith.fitting.encoding import encoded_new_rows
from oddsmith.fitting.frame import ModelFrame
from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.families import Family
from oddsmith.glm.penalties import Penalty
from oddsmith.glm.penalties.blocks import MatrixBlock, QuadraticBlock, UncorrelatedBlock
from oddsmith.glm.sums import pass_sums
from oddsmith.io.columns import NumberColumn
from oddsmith.linalg.arrays import Floats
from oddsmith.options import Spec
from oddsmith.result.curvature import Curvature
from oddsmith.result.record import GapFit, Prior, Statistics
from oddsmith.result.result import Result
from oddsmith.result.training_rows import sketch_with
from oddsmith.solve.default_solver import solve_from
from oddsmith.solve.newton.safeguards import NonFiniteError
from oddsmith.solve.null_model import intercept_only
from oddsmith.solve.objective import Objective
from oddsmith.solve.rank import find_dependencies, triangle
from oddsmith.solve.tuning.folds import case_keys, scrambled
from oddsmith.terms.kinds.text import HashedText, document_frequencies
from oddsmith.terms.rows import Rows
from oddsmith.terms.term import Term
from oddsmith.terms.text.tokens import Texts
from oddsmith.util.threads import computing
from oddsmith.util.wording import count, listing

# A direction that a saved root lacks was known so well that rounding lost it. It is given this
# standard deviation, in units of the standard errors of the coefficients that it combines.
_LEAST_SPREAD = 1e-8
# The length of a step on which an update ends, in standard errors.
_CLOSE_ENOUGH = 1e-6
# A ridge may move by this power of the growth in rows, and in one update by this factor.
_MOVE, _MOST_MOVE = 6, 10
# Fewer new rows than this cannot be split in two to choose a ridge.
_FEWEST_TO_HALVE = 50
# The gain in held-out log-likelihood for which the ridge is changed.
_CLEAR_GAIN = 0.5


def update(frame: ModelFrame, corrects: bool = False) -> Result:
    """The model that has also seen these rows. What a gap is worth stays as it was.

    If it `corrects`, as a filter of mail always does, rows that it had wrong count for more.
    """
    whole, complete = frame.model, frame.complete
    model = replace(complete.model, curvature=curvature_for_updates(complete.model))
    population = model.prior
    if population:  # The rows are taken to be drawn as the earlier ones were.
        model = replace(model, estimates=_shifted(model.estimates, -population.shift), prior=None)
    updated = _with_complete_rows(model, complete, corrects or bool(model.outcome.ham_folders))
    used = frame if whole.gaps else complete
    left_out = frame.parts.reduce(attrgetter("count"), add) - used.count
    statistics = replace(
        updated.statistics,
        sketch=sketch_with(whole, used.sample.one_outcome_each(), used.sample.count / used.count),
        incomplete=whole.statistics.incomplete + left_out,
    )
    updated = replace(updated, statistics=statistics)
    if whole.gaps:
        estimates, gaps = whole.estimates.copy(), _with_more(whole, frame)
        estimates[..., ~np.isin(whole.names, whole.gap_names)] = updated.estimates
        updated = replace(updated, schema=whole.schema, estimates=estimates, gaps=gaps)
    if not population:
        return updated
    rate = population.population_rate
    shift = float(logit(rate) - logit(updated.seen.mean_response))
    return replace(updated, estimates=_shifted(updated.estimates, shift), prior=Prior(rate, shift))


def _with_complete_rows(model: Result, frame: ModelFrame, corrects: bool) -> Result:
    frame.warn_of_rows(needs_weights=True)
    parts = frame.parts.map(partial(_weighed_alike, model))
    model = _with_new_words(model, parts)
    assert model.curvature is not None
    with computing():
        spec = Spec(missing="error" if model.settings.missing == "error" else "fill")
        unseen = model.rule_for(frame.unseen)
        data = encoded_new_rows(parts, model.schema, model.outcome, spec, unseen).uncentered()
        added = parts.reduce(lambda part: part.table.rows, add)
        _require_nothing_new(model, frame, data)
        prior = _better_prior(model, model.curvature, data, added)
        learn = partial(_learnt, model, prior, frame, data, added)
        return corrected(model, data, added, learn) if corrects else learn(data)


def _learnt(
    model: Result,
    prior: Curvature,
    frame: ModelFrame,
    data: RowSource,
    added: int,
    weighted: RowSource,
) -> Result:
    """The model after the rows of `data`, which count for as much as they do in `weighted`."""
    estimates, loss, curvature = _posterior(model, prior, weighted)
    statistics = _joined(model, frame, data, added, loss)
    earlier = (model.derivation or "fitted").partition("; then updated")[0]
    how = f"{earlier}; then updated, last with {count(added, 'row')}"
    return replace(derived(model, estimates, statistics, how), curvature=curvature)


def _with_more(model: Result, frame: ModelFrame) -> GapFit:
    """The totals of all the rows so far, complete or not."""
    assert model.gaps is not None
    gaps, more = model.gaps, frame.with_rows(frame.parts.map(partial(_weighed_alike, model)))
    weights = gaps.total_weight, more.total_weight
    mean = np.average([gaps.mean_response, more.mean_response], axis=0, weights=weights).tolist()
    return replace(gaps, rows=gaps.rows + more.count, total_weight=sum(weights), mean_response=mean)


def _shifted(estimates: Floats, shift: float) -> Floats:
    return estimates + shift * (np.arange(len(estimates)) == 0)


def _weighed_alike(model: Result, rows: Rows) -> Rows:
    """A row that has no sampling weight stands for as many as a typical training row did."""
    if rows.weights or rows.others or model.settings.weighting != "sampling":
        return rows
    typical = model.statistics.total_weight / model.statistics.rows
    return replace(rows, weights=NumberColumn("weights", None, np.full(rows.table.rows, typical)))


def _require_nothing_new(model: Result, frame: ModelFrame, data: RowSource) -> None:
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


def _posterior(model: Result, prior: Curvature, data: RowSource) -> tuple[Floats, float, Curvature]:
    """The likeliest estimates; the rows' loss there, with the prior's; and the new curvature."""
    start, family = model.estimates, model.distribution
    rows = prior.rows(start.shape)
    if prior.ridge is None:
        estimates, loss, root = _posterior_from_root(model, rows, data)
        return estimates, loss, Curvature.of(root)
    estimates, loss = _posterior_from_moments(model, rows, data)
    return estimates, loss, Curvature.of(rows + moments_at(data, family, estimates), prior.ridge)


def _posterior_from_root(
    model: Result, root: Floats, data: RowSource
) -> tuple[Floats, float, Floats]:
    """From a root of the prior's covariance, to the estimates, their loss and the posterior's root.

    Rows tell only of the differences between classes, so the block is on those. The root then says
    how each class's own coefficients follow them, which keeps a reference class at zero.
    """
    start, family = model.estimates, model.distribution
    differences = root[:, 1:] - root[:, :1] if family.by_class else root
    is_free = np.ones(start.shape[-1], dtype=bool)
    is_free[[model.names.index(name) for name in model.aliased]] = False
    positions = np.flatnonzero(is_free & np.atleast_2d(differences.any(axis=0)).all(axis=0))
    if not len(positions):  # The earlier rows left no doubt about any estimate.
        return start, _loss(family, data, start), root
    contrasts, axes = _standardized(differences[..., positions])
    if family.by_class:
        contrasts = np.concatenate([-contrasts.sum(axis=1, keepdims=True), contrasts], axis=1)
    change, loss, spread = _best_change(model, data, MatrixBlock(positions, contrasts), True)
    assert spread is not None
    directions = axes.T @ root.reshape(len(root), -1)
    contrasts = contrasts.reshape(len(contrasts), -1)
    step = contrasts @ change.ravel() @ directions
    upper = triangle(spread.reshape(len(spread), -1) @ contrasts.T)
    return start + step.reshape(start.shape), loss, upper @ directions


def _standardized(root: Floats) -> tuple[Floats, Floats]:
    """Contrasts that are independent standard normals, if the covariance has this root.

    With them come the combinations of the root's rows that move one contrast each.
    """
    flat = root.reshape(len(root), -1)
    errors = np.linalg.norm(flat, axis=0)
    square = np.pad(flat / errors, ((0, max(len(errors) - len(flat), 0)), (0, 0)))
    axes, sizes, contrasts = np.linalg.svd(square, full_matrices=False)
    contrasts = contrasts / np.maximum(sizes, _LEAST_SPREAD)[:, None] / errors
    return contrasts.reshape(-1, *root.shape[1:]), axes[: len(flat)]


def _posterior_from_moments(
    model: Result, moments: Floats, data: RowSource
) -> tuple[Floats, float]:
    """From the diagonal and the first row of the prior's curvature, to the estimates and loss."""
    squares, firsts = moments
    means = firsts / np.maximum(firsts[..., :1], 1e-300) * model.schema.intercept
    means[..., 0] = 0.0
    weights = np.maximum(squares - means * firsts, 1e-12 * squares)
    positions = np.flatnonzero(np.atleast_2d(weights).all(axis=0))
    block = UncorrelatedBlock(positions, weights[..., positions], means[..., positions])
    change, loss, _ = _best_change(model, data, block, False)
    estimates = model.estimates.copy()
    estimates[..., positions] += change
    return estimates, loss


def _best_change(
    model: Result, data: RowSource, block: QuadraticBlock, with_covariance: bool
) -> tuple[Floats, float, Floats | None]:
    """The change in the block's coefficients, the objective there, and a root of the covariance.

    The model's own predictor is the offset. A change is small beside the estimates, so a prior on
    it loses far fewer digits than one that is centred on them.
    """
    estimates, is_free = model.estimates, np.isin(data.design.positions, block.positions)

    def with_offset(part: Dataset) -> Dataset:
        return replace(part, offset=part.predictor(part.design.working(estimates)))

    data = data.redesigned(with_offset)
    data = data if is_free.all() else data.select(np.flatnonzero(is_free))
    penalty = Penalty(np.zeros(data.design.width), is_prior=with_covariance)
    penalty = penalty.with_blocks([block], data.design.positions)
    objective = Objective.of(data, model.distribution, penalty)
    # Otherwise the prior's diagonal is most of the Hessian, and a matrix would not repay its cost.
    objective = replace(objective, eliminates=False, allows_matrix=with_covariance)
    try:
        found = solve_from(objective, np.zeros(data.shape), _CLOSE_ENOUGH)
    except (ConvergenceError, NonFiniteError):
        raise OddsmithError(
            "The update did not settle. Check these rows for wild values."
        ) from None
    (placed,) = penalty.blocks
    root = found.inverse and placed.values(found.inverse.root)
    return placed.values(found.coefficients), found.loss + penalty.value(found.coefficients), root


def _loss(family: Family, data: RowSource, estimates: Floats) -> float:
    return pass_sums(data, family, estimates[..., data.design.positions], None).loss


def _better_prior(model: Result, prior: Curvature, data: RowSource, added: int) -> Curvature:
    """With another ridge on words, if half of the new rows then predict the rest clearly better.

    A ridge that was tuned on few or untypical texts would otherwise hold back every later update.
    How far it may move goes by the growth in rows, so a trickle of corrections cannot wear it away.
    """
    ridge = prior.ridge
    if not (ridge and model.schema.has_text and added >= _FEWEST_TO_HALVE):
        return prior
    first, second = (data.reweighted(partial(_half, which)) for which in (0, 1))

    def held_out_loss(each: Curvature) -> float:
        estimates, _ = _posterior_from_moments(model, each.rows(model.estimates.shape), first)
        return _loss(model.distribution, second, estimates)

    own, factor = held_out_loss(prior), min((1 + added / model.rows) ** _MOVE, _MOST_MOVE)
    bar = own - _CLEAR_GAIN * model.distribution.dispersion(own, added / 2)
    for other in ridge / factor, ridge * factor:
        rows = prior.rows(model.estimates.shape).copy()
        for term, places in zip(model.schema.terms, model.schema.places, strict=True):
            if isinstance(term, HashedText):
                rows[0, ..., places] = np.maximum(rows[0, ..., places] - ridge, 0.0) + other
        if held_out_loss(moved := Curvature.of(rows, other)) < bar:
            return moved
    return prior


def _half(which: int, part: Dataset) -> Floats:
    """Rows are split by a hash of their values, as they may be sorted by class or in any parts."""
    return 1.0 * (scrambled(case_keys(part)) >> np.uint64(63) == which)


def curvature_for_updates(model: Result) -> Curvature:
    """It refuses a model that cannot be updated."""
    if feature := why_not_updated(model):
        raise OddsmithError(
            f"A model with {feature} cannot be updated. Fit it again with the new rows."
        )
    if model.curvature:
        return model.curvature
    if model.derivation:
        raise OddsmithError(
            "A model that was recalibrated, shrunk or made from an equation cannot be updated. "
            "Update the model that was fitted."
        )
    is_information = model.uncertainty is not None and not model.settings.covariance
    if not is_information or model.estimates.size > MOST_FROM_A_COVARIANCE:
        raise OddsmithError(
            "An update needs the curvature that oddsmith.fit() saves under L2 or robust errors, or "
            f"the plain covariance of up to {MOST_FROM_A_COVARIANCE:,} coefficients. This model "
            "has neither, so fit it again."
        )
    assert model.uncertainty is not None
    size = model.estimates.size - len(model.aliased)
    dispersion = model.distribution.dispersion(
        model.statistics.loss, model.statistics.total_weight - size
    )
    return Curvature.of(root_of(np.nan_to_num(model.uncertainty.matrix / dispersion)))


def _with_new_words(model: Result, parts: Data[Rows]) -> Result:
    """Add a coefficient for each new word. It starts from zero, held by the ridge alone."""
    if not (model.schema.has_text and model.curvature and model.curvature.ridge):
        return model

    def widened(term: Term, places: slice) -> Term:
        if not isinstance(term, HashedText):
            return term
        text = term

        def holders(part: Rows) -> Any:
            texts = Texts.of(part.table.column(text.column))
            return document_frequencies(texts, text.run_lengths, np.ones(len(texts.distinct)))

        strengths = abs(np.atleast_2d(model.estimates[..., places])).max(axis=0)
        return text.widened(parts.reduce(holders, add), strengths)

    schema = model.schema.changed(terms=list(map(widened, model.schema.terms, model.schema.places)))
    places = {name: place for place, name in enumerate(schema.names)}
    wide = np.zeros((3, *model.estimates.shape[:-1], len(places)))
    wide[1] = ridge = model.curvature.ridge
    own = np.array([model.estimates, *model.curvature.rows(model.estimates.shape)])
    moved = np.array([places.get(name, -1) for name in model.names])
    wide[..., moved[moved >= 0]] = own[..., moved >= 0]
    return replace(model, schema=schema, estimates=wide[0], curvature=Curvature.of(wide[1:], ridge))


def _joined(
    model: Result, frame: ModelFrame, data: RowSource, rows: int, loss: float
) -> Statistics:
    """The statistics of all the rows so far. The prior stands for the earlier rows' losses."""
    own, family = model.statistics, model.distribution
    weight = own.total_weight + data.total_weight
    mean = (np.multiply(own.mean_response, own.total_weight) + data.total_response) / weight
    return Statistics(
        rows=own.rows + rows,
        total_weight=weight,
        mean_response=mean.tolist(),
        loss=own.loss + loss,
        null_loss=own.null_loss + _null_loss(model, data),
        log_orderings=own.log_orderings + constant_log_likelihood(data, family, frame),
    )


def _null_loss(model: Result, data: RowSource) -> float:
    """The new rows' loss under the null model of the earlier ones."""
    family = model.distribution
    if data.has_offset:  # The earlier intercept is then not known, so these rows get their own.
        try:
            return intercept_only(data, family)[1]
        except ConvergenceError:  # They all have one outcome, which an intercept fits perfectly.
            return 0.0
    intercept = family.predictor_at(np.asarray(model.statistics.mean_response))
    constant = np.zeros(data.shape)
    constant[..., 0] = intercept * model.schema.intercept
    return pass_sums(data, family, constant, None).loss
