"""The fit of a model that has smooth terms: their strengths, any pairs, and then the optimum."""

from collections.abc import Callable, Sequence
from dataclasses import replace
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
# In standard errors. What is left after such a step is of the order of its square.
_LAST_STEP = 0.02
# Twice the log Bayes factor that a flexible model asks of each kind of block.
_BARS: dict[BlockKind, float] = {"curve": 0.3, "detail": 7.0, "step": 12.0}
_ROUNDS, _MOST_PAIRS, _PAIRS_AT_ONCE = 3, 24, 10
# Pairs are added only while all the curves and pairs have fewer coefficients than this.
_MOST_COEFFICIENTS = 2000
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
    p_values, steps = _with_curves_admitted(stage), stage.search.steps
    if rules.is_flexible:
        stage = _with_pairs_and_steps(stage, p_values)
    if share < 1:  # All the rows may show curves that the sample could not.
        terms = _restored(frame.schema.terms, stage.terms_in_use())
        stage = Stage(with_terms(frame, terms), rules, stage.known)
        of_pairs = {each.label: p_values[each.label] for each in terms if is_found(each)}
        p_values = _with_curves_admitted(stage, is_near=rules.is_flexible) | of_pairs

    stage.search.dismiss("line")
    terms, search = stage.terms_in_use(), stage.search
    freedom = {label: search.freedom[own].sum() for label, own in stage.by_term().items()}
    fits = {
        each.label: TermFit(
            max(float(freedom[each.label]), 0.0), None if known.held else p_values[each.label]
        )
        for each in terms
        if each.label not in known.held
    }
    # Least squares has its covariance scaled later, as if each row had the mean weight.
    scale = 1 / frame.observations.row_weight if frame.family.has_dispersion else search.dispersion
    if (
        terms != list(stage.frame.schema.terms)
        or stage.frame.parts is not frame.parts
        or known.held
    ):
        stage = Stage(with_terms(frame, terms), rules, replace(stage.known, held=frozenset()))
    schema = stage.frame.schema
    estimate, penalty = _at_optimum(stage, steps, None if known.held else rules.unit * scale)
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
    """Unequal sampling weights leave less information, as if each row weighed more (Kish, 1965)."""
    if not frame.is_sampled:
        return 1.0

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


def _with_curves_admitted(stage: Stage, is_near: bool = False) -> PValues:
    """Find the strengths of the stage's terms, and give their p-values.

    If it `is_near` already, one pass will do, however long its step is in standard errors.
    """
    search, is_flexible = stage.search, stage.search.rules.is_flexible
    for _ in range(2):
        search.admit(_BARS if is_flexible else {})
        if is_near:
            break
        is_last = is_flexible and search.last_step < _NEAR
        search.settle(_SETTLED if is_flexible else _FINE)
        if is_last:
            break
    by_term = stage.by_term()
    return dict(zip(by_term, search.p_values(by_term.values()), strict=True))


def _with_pairs_and_steps(stage: Stage, p_values: PValues) -> Stage:
    """Round by round, while any is admitted. The p-values of the pairs are added to the others."""
    frame, screen = stage.frame, None
    most = _MOST_PAIRS if frame.spec.pairs is None else frame.spec.pairs
    for _ in range(_ROUNDS):
        residuals, used = Residuals.of(stage), stage.terms_in_use()
        terms = [with_step(each, stage, residuals) for each in used]
        screen = screen or PairScreen(terms if most else [], p_values, residuals.reader)
        room = _MOST_COEFFICIENTS / frame.outcome.equations
        room -= sum(each.width for each in terms if each.is_curved)
        wanted = min(most - sum(map(is_found, terms)), _PAIRS_AT_ONCE)
        terms += [e for e in screen.best(residuals, terms, wanted) if (room := room - e.width) >= 0]
        if terms == used:
            break
        wider = Stage(with_terms(frame, terms), stage.search.rules, stage.known)
        if not (admitted := wider.search.admit(_BARS | {"pair": screen.bar})):
            break
        stage = wider
        stage.search.settle(_SETTLED)
        spans = zip(terms, stage.frame.schema.places, strict=True)
        labels = {span.start: term.label for term, span in spans if is_found(term)}
        for place, p_value in admitted.items():
            # A pair was picked from them all, so its p-value allows for their count.
            if label := labels.get(stage.blocks[place].positions[0]):
                p_values[label] = min(p_value * screen.count, 1.0)
    return stage


def _restored(whole: Sequence[Term], used: Sequence[Term]) -> list[Term]:
    """The terms that are `used`, with the parts of their curves that were left out."""
    curves = {each.label: each for each in whole if isinstance(each, Smooth)}
    return [each.beside(curves[each.label]) if isinstance(each, Smooth) else each for each in used]


def _at_optimum(stage: Stage, steps: int, scale: float | None) -> tuple[Estimate, Penalty]:
    """The ordinary penalised fit at the strengths that were found.

    Its covariance is the posterior's times `scale`. Without that, it has none.
    """
    search, unit = stage.search, stage.search.rules.unit
    blocks = search.objective.penalty.blocks
    penalty = Penalty(unit * search.ridge, blocks=blocks, is_prior=scale is not None)
    close_enough = _LAST_STEP * unit**0.5
    solved = solve_from(search.objective.under(penalty), search.coefficients, close_enough)
    estimate = Estimate.of(
        search.objective.source.design,
        len(stage.frame.schema.names),
        solved.coefficients,
        solved.inverse,
        loss=solved.loss,
        method="penalized",
        convergence=Convergence("newton", steps + 1, "optimum", solved.last_step),
    )
    return replace(estimate.for_weights_times(1 / (scale or 1)), loss=solved.loss), penalty
