"""The fit of a model that has smooth terms: their strengths, any pairs, and then the optimum."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import sqrt
from operator import add

import numpy as np

from oddsmith.data import InMemory
from oddsmith.fitting.assembly import Fit
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.notes import separating_names
from oddsmith.fitting.smooth.candidates import PairScreen, Residuals, with_step
from oddsmith.fitting.smooth.stage import PValues, Stage, is_found, with_terms
from oddsmith.fitting.smooth.start import from_free_terms, with_wide_terms_held
from oddsmith.glm.penalties import Penalty
from oddsmith.glm.penalties.blocks import BlockKind
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.matrix import LARGE
from oddsmith.notes.fit import SoughtInSample
from oddsmith.result.record import Smoothing, TermFit
from oddsmith.solve.default_solver import solve_from
from oddsmith.solve.estimate import Convergence, Estimate
from oddsmith.solve.marginal.search import Rules
from oddsmith.terms.kinds.smooth import Smooth
from oddsmith.terms.rows import Rows
from oddsmith.terms.term import Term

# Steps in squared standard errors. After the first, the quadratic is good enough to admit blocks
# by. The second ends a flexible search, and the third a formula's.
_NEAR, _SETTLED, _FINE = 60.0, 10.0, 0.05
# In standard errors, for each 100 coefficients. It leaves an error of the order of its square.
_LAST_STEP, _LAST_OF_MANY_ROWS = 0.001, 0.02
# Twice the log Bayes factor that a flexible model asks of each kind of block.
_BARS: dict[BlockKind, float] = {"curve": 0.3, "detail": 7.0, "step": 12.0}
# A quadratic that promised less than this share of the loss needs no second look at the curves.
_SMALL_SHARE = 0.15
# One that promises less than this share, on many rows, is as good as the loss itself.
_TRUSTED_SHARE = 0.03
_ROUNDS, _USUAL_PAIRS = 3, 24
# A number's cuts are worth about so many independent tests.
_CUTS = 300
# All the pairs together have no more coefficients than this, and fewer if the rows are many.
_OF_PAIRS, _OF_PAIRS_IN_MANY_ROWS = 1000, 360
# Pairs are sought in a sample with about so many rows of the rarer class, within these limits.
_ENOUGH_EVENTS, _FEWEST_ROWS, _MOST_ROWS = 4000, 2**15, 2**17


def smooth_fit(frame: ModelFrame, plain: Callable[[ModelFrame], Estimate]) -> Fit:
    """`plain` gives the fit of any terms without a penalty."""
    rules = Rules(_observation_weight(frame), frame.spec.flexible)
    known, separating = from_free_terms(frame, plain)
    known = with_wide_terms_held(frame, known, rules.unit)
    sample, share = _sample_of(frame)
    stage = Stage(sample, replace(rules, unit=rules.unit / share), known)
    stage.search.settle(_NEAR)
    tolerance = _SETTLED if rules.is_flexible or share < 1 else _FINE
    p_values, steps = _with_curves_admitted(stage, tolerance), stage.search.steps
    if rules.is_flexible:
        stage = _with_pairs_and_steps(
            stage, p_values, _OF_PAIRS if share == 1 else _OF_PAIRS_IN_MANY_ROWS
        )
    if share < 1:  # All the rows may show curves that the sample could not.
        terms = _restored(frame.schema.terms, stage.terms_in_use())
        stage = Stage(with_terms(frame, terms), rules, stage.known)
        of_pairs = {each.label: p_values[each.label] for each in terms if is_found(each)}
        p_values = _with_curves_admitted(stage, tolerance, _TRUSTED_SHARE) | of_pairs

    stage.search.dismiss("line")
    terms, dispersion = stage.terms_in_use(), stage.search.dispersion
    freedom = {label: stage.search.freedom[own].sum() for label, own in stage.by_term().items()}
    is_final = terms == list(stage.frame.schema.terms) and stage.frame.parts is frame.parts
    if known.held or not is_final:
        stage = Stage(with_terms(frame, terms), rules, replace(stage.known, held=frozenset()))
    estimate, penalty = _at_optimum(stage, steps, has_covariance=not known.held)
    schema = stage.frame.schema
    if known.held:
        fits = {
            e.label: TermFit(float(freedom[e.label]), None)
            for e in terms
            if e.label not in known.held
        }
    else:
        fits = {
            label: TermFit(edf, p_values[label])
            for label, edf in _freedom(stage, estimate, penalty)
        }
    # Least squares has its covariance scaled later, as if each row had the mean weight.
    scale = 1 / frame.observations.row_weight if frame.family.has_dispersion else dispersion
    estimate = replace(estimate.for_weights_times(1 / scale / rules.unit), loss=estimate.loss)
    if share < 1 and rules.is_flexible:
        stage.frame.typed_notes = [*frame.typed_notes, SoughtInSample(sample.sample.table.rows)]
    separation = separating.among(schema.names) if separating else None
    return Fit(
        stage.frame,
        stage.search.objective.source,
        replace(estimate, separation=separation, weak_prior=known.weak_prior),
        l2=0.0,
        l1=0.0,
        standardized=False,
        tuning=None,
        penalty=penalty,
        separating=separating_names(separation, schema) if separation else None,
        smoothing=Smoothing(fits),
    )


def _observation_weight(frame: ModelFrame) -> float:
    """Unequal sampling weights leave less information, as if each row weighed more."""
    if not frame.is_sampled:
        return 1.0 + frame.is_redrawn  # A bootstrap's counts have a mean square of 2.

    def totals(rows: Rows) -> Floats:
        cases = rows.one_outcome_each()
        weights = cases.weight_values()
        assert weights is not None
        given = cases.copies.numbers() if cases.copies else weights
        return np.array([weights @ given, weights.sum()])

    squares, weight = frame.parts.reduce(totals, add)
    return float(squares / weight)


def _sample_of(frame: ModelFrame) -> tuple[ModelFrame, float]:
    """Enough rows to search, in memory and weighted to stand for all; and their share of all."""
    rows, rate = frame.sample, frame.mean_response if frame.family.has_event else 0.5
    wanted = int(np.clip(_ENOUGH_EVENTS / min(rate, 1 - rate), _FEWEST_ROWS, _MOST_ROWS))
    if rows.table.rows > 2 * wanted:
        drawn = np.random.default_rng(frame.spec.seed).choice(rows.table.rows, wanted, False)
        rows = rows.take(np.sort(drawn)).reweighted(rows.table.rows / wanted)
    elif isinstance(frame.parts, InMemory):
        return frame, 1.0
    return frame.with_rows(InMemory(rows)), min(rows.table.rows / frame.totals.cases, 1.0)


def _with_curves_admitted(stage: Stage, tolerance: float, trusted: float = 0.0) -> PValues:
    """Find the strengths of the stage's terms, and give their p-values.

    A first step is enough if it promises less than the `trusted` share of the loss.
    """
    search, is_flexible = stage.search, stage.search.rules.is_flexible
    for _ in range(2):
        search.admit(_BARS if is_flexible else {})
        if search.last_share < trusted:
            break
        is_last = is_flexible and (search.last_step < _NEAR or search.last_share < _SMALL_SHARE)
        search.settle(tolerance)
        if is_last or search.variances.all():
            break
    by_term = stage.by_term()
    are_curves = (isinstance(each, Smooth) for each in stage.frame.schema.terms)
    found = search.p_values(zip(by_term.values(), are_curves, strict=True))
    return dict(zip(by_term, found, strict=True))


def _with_pairs_and_steps(stage: Stage, p_values: PValues, limit: int) -> Stage:
    """Round by round, while any is admitted. The p-values of the pairs are added to the others."""
    frame, screen = stage.frame, None
    most = _USUAL_PAIRS if frame.spec.pairs is None else frame.spec.pairs
    for _ in range(_ROUNDS):
        residuals, used = Residuals.of(stage), stage.terms_in_use()
        terms = [with_step(each, stage, residuals) for each in used]
        screen = screen or PairScreen(terms if most else [], p_values, residuals.reader)
        widths = [each.width for each in terms if is_found(each)]
        room = limit // frame.outcome.equations - sum(widths)
        terms += screen.best(residuals, terms, most - len(widths), room)
        if terms == used:
            break
        wider = Stage(with_terms(frame, terms), stage.search.rules, stage.known)
        if not (admitted := wider.search.admit(_BARS | {"pair": screen.bar})):
            break
        stage, is_last = wider, wider.search.last_step < _NEAR
        stage.search.settle(_SETTLED)
        starts = [span.start for span in stage.frame.schema.places]
        for place, evidence in admitted.items():
            # A pair or a step was picked from many, so its p-value allows for their count.
            term = terms[bisect_right(starts, stage.blocks[place].positions[0]) - 1]
            tried = screen.count if is_found(term) else _CUTS
            p_value, before = evidence.p_value(False, np.inf) * tried, p_values.get(term.label)
            p_values[term.label] = min(p_value, 1.0 if before is None else before)
        if is_last:
            break
    return stage


def _restored(whole: Sequence[Term], used: Sequence[Term]) -> list[Term]:
    """The terms that are `used`, with the parts of their curves that were left out."""
    curves = {each.label: each for each in whole if isinstance(each, Smooth)}
    return [each.beside(curves[each.label]) if isinstance(each, Smooth) else each for each in used]


def _at_optimum(stage: Stage, steps: int, has_covariance: bool) -> tuple[Estimate, Penalty]:
    """The ordinary penalised fit at the strengths that were found."""
    search, unit = stage.search, stage.search.rules.unit
    blocks = search.objective.penalty.blocks
    penalty = Penalty(unit * search.ridge, blocks=blocks, is_prior=has_covariance)
    is_small = search.objective.data.design.stored < LARGE
    close_enough = _LAST_STEP if is_small else _LAST_OF_MANY_ROWS
    close_enough *= sqrt(unit * max(search.objective.size / 100, 1))
    objective = search.objective.under(penalty)
    # From so near, two exact steps cost less than any other way.
    objective = replace(objective, exact=has_covariance and is_small)
    solved = solve_from(objective, search.coefficients, close_enough)
    estimate = Estimate.of(
        search.objective.source.design,
        len(stage.frame.schema.names),
        solved.coefficients,
        solved.inverse,
        loss=solved.loss,
        method="penalized",
        convergence=Convergence("newton", steps + 1, "optimum", solved.last_step),
    )
    return estimate, penalty


def _freedom(stage: Stage, estimate: Estimate, penalty: Penalty) -> Iterator[tuple[str, float]]:
    """Each term's effective degrees of freedom: its coefficients, less what their prior decides."""
    root, equations = estimate.root, stage.frame.outcome.equations
    assert root is not None
    root = root - root.mean(axis=1, keepdims=True) if root.ndim > 2 else root[:, None]
    variances = np.einsum("kcj,kcj->j", root, root)
    variances = variances if estimate.diagonal is None else variances + estimate.diagonal
    each = equations - penalty.ridge * variances[stage.search.objective.source.design.positions]
    return ((label, max(float(each[own].sum()), 0.0)) for label, own in stage.by_term().items())
