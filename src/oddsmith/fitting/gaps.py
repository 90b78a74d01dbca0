"""Fitting rows with gaps: first the coefficients of the complete rows, then what each gap is worth.

Filling a gap with any one value would leave the other coefficients confounded by the value that is
missing. The more rows there are, the more often their intervals would then miss.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from operator import add
from typing import Any, TypeAlias

import numpy as np

from oddsmith.errors import OddsmithError, warn
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.preparation import with_terms_learnt
from oddsmith.fitting.row_selection import complete_rows, filtered
from oddsmith.glm.dataset import Dataset
from oddsmith.glm.penalties.penalty import Penalty
from oddsmith.glm.sums import EXACT
from oddsmith.linalg.arrays import Floats
from oddsmith.notes import Note, Placement
from oddsmith.notes.fit import FewCompleteRows
from oddsmith.notes.rows import RowsLeftOut
from oddsmith.options import Spec
from oddsmith.result.record import GapFit
from oddsmith.result.result import Result
from oddsmith.solve.newton.loop import Start, minimize
from oddsmith.solve.objective import Objective
from oddsmith.terms.column_types.rules import incomplete_rows
from oddsmith.terms.columns.markers import FEWEST_GAPS
from oddsmith.terms.formula.plan import Plan
from oddsmith.terms.kinds.category import LevelGap
from oddsmith.terms.kinds.curve import Curve
from oddsmith.terms.kinds.numbers import Gap, Numeric
from oddsmith.terms.learn.schema import checked_schema
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.planning import plan_of
from oddsmith.terms.rows import Rows
from oddsmith.terms.schema import Schema
from oddsmith.terms.term import Term
from oddsmith.util.threads import computing

Fitter: TypeAlias = Callable[[ModelFrame, Note | None], Result]
"""One fit by the automatic rule, which may be told why it must be a penalised one."""
# If less than this share of the weight is complete, those rows say too little about the others.
_ENOUGH_COMPLETE = 0.5
# Levels that only incomplete rows have get a coefficient if they are among so many commonest.
_MOST_LEVELS = 30


class LevelsLost(OddsmithError):
    """The complete rows lack some ordered levels, so the others cannot be fitted beside them."""


def fit_with_gaps(frame: ModelFrame, fit: Fitter) -> Result:
    """A single fit if there are no gaps, or if it would have no intervals anyway."""
    schema, plan, outcome, spec = frame.schema, frame.learnt_from, frame.outcome, frame.spec
    if plan is None or spec.missing == "error" or not _gives_intervals(schema, spec):
        return fit(frame, None)
    # Nothing has counted the gaps of a column whose labels are only tested.
    is_counted = all(each.column for each in plan.factors) or spec.missing_rule() == "drop"
    if is_counted and not any(schema.absences.values()):
        return fit(frame, None)
    plan = replace(plan, special=plan_of(schema).special, recognises=False)
    everyone, *complete = frame.parts.reduce(partial(_class_weights, plan, outcome), add)
    # A code that most rows hold, such as 999 for "never contacted", is a value of its own.
    codes = bool(complete[True].sum() >= _ENOUGH_COMPLETE * everyone.sum())
    codes &= bool(np.array_equal(complete[True] > 0, complete[False] > 0))
    if np.array_equal(kept := complete[codes], everyone):
        return fit(frame, None)
    share, has_all = kept.sum() / everyone.sum(), bool(kept.all())
    if outcome.is_ordered and share >= _ENOUGH_COMPLETE and not has_all:
        raise LevelsLost("The complete rows lack a level of the target.")
    if share < _ENOUGH_COMPLETE or not has_all:
        lack_a_class = bool(share) and not has_all
        problem = FewCompleteRows(share, lack_a_class, tuple(_columns_with_gaps(schema)))
        wants_errors = spec.covariance or frame.sample.cluster or spec.is_survey
        if spec.is_automatic and not (frame.is_for_intervals or wants_errors):
            return fit(frame, problem)
        if not has_all:
            raise OddsmithError(f"{problem} Leave those columns out, or use missing='impute'.")
        warn(f"{problem} To use the other rows too, give missing='impute'.")
    model = fit(_complete(frame, plan, codes), None)
    if model.method == "penalized":  # That fit took all the rows, with gap indicators.
        return model
    totals = frame.count, float(everyone.sum()), _mean_response(frame, everyone)
    terms = _gap_terms(frame, model.schema)
    wide = _with_gap_terms(
        model, terms, GapFit(tuple(each.label for each in terms), codes, *totals)
    )
    return _with_worths(wide, frame) if terms else wide


def may_set_gaps_apart(schema: Schema, spec: Spec) -> bool:
    """Whether a fit of these terms to some of their rows may be more than one run of the solver."""
    if schema.plain_columns is not None or not _gives_intervals(schema, spec):
        return False
    numbers = [each for term in schema.terms for each in term.variables]
    has_tests = any(
        isinstance(term, Curve) and term.expression.kind == "test" for term in schema.terms
    )
    has_gaps = has_tests or any(each.expected for each in numbers)
    has_gaps = has_gaps or any(each.expected for each in schema.categories)
    return any(each.special for each in numbers) or (has_gaps and spec.missing != "drop")


def _gives_intervals(schema: Schema, spec: Spec) -> bool:
    return not (spec.penalized or schema.has_bins or schema.has_text or schema.is_smooth)


def _mean_response(frame: ModelFrame, class_weights: Floats) -> Any:
    if frame.outcome.is_ordered:  # The first pass does not keep every one of many levels.
        return (class_weights / class_weights.sum()).tolist()
    return frame.mean_response


def _class_weights(plan: Plan, outcome: Outcome, used: Rows) -> Floats:
    """Each class's weight in all the rows, those with no gap, and those with no code either."""
    rows = used.one_outcome_each()
    classes = outcome.target_classes
    places = outcome.places(rows.target) if classes else np.zeros(rows.table.rows, np.intp)
    weights = rows.weight_values()
    weights = np.ones(len(places)) if weights is None else weights
    among: list[Any] = [1, *(~incomplete_rows(plan, rows.table, codes) for codes in (False, True))]
    return np.array([np.bincount(places, weights * own, len(classes)) for own in among])


def _columns_with_gaps(schema: Schema) -> list[str]:
    """Those with the most come first."""
    rows = {name: count for (name, code), count in schema.absences.items() if code is None}
    return sorted(filter(rows.__getitem__, rows), key=lambda name: -rows[name])


def of_known_values(frame: ModelFrame) -> ModelFrame:
    """Without the rows that have a code for "not known", unless most rows have one."""
    assert frame.learnt_from is not None
    plan = replace(frame.learnt_from, special=plan_of(frame.schema).special, recognises=False)
    if not any(plan.special.values()):
        return frame
    known = frame.parts.reduce(lambda rows: int(complete_rows(plan, True, rows).sum()), add)
    if not _ENOUGH_COMPLETE * frame.count <= known < frame.count:
        return frame
    complete = _complete(frame, plan, codes=True)
    complete.whole = None
    complete.typed_notes.append(RowsLeftOut(frame.count - known, "with a special code"))
    return complete


def _complete(whole: ModelFrame, plan: Plan, codes: bool) -> ModelFrame:
    """The complete rows, with the terms learnt again from those."""
    frame = whole.with_rows(filtered(whole.parts, partial(complete_rows, plan, codes)))
    frame.whole, frame.typed_notes = whole, []
    frame = with_terms_learnt(frame, plan)
    # The knots are those of the complete rows. All else that was noted holds for both.
    earlier = [note for note in whole.typed_notes if not isinstance(note, Placement)]
    placements = [note for note in frame.typed_notes if isinstance(note, Placement)]
    frame.typed_notes = earlier + placements
    return frame


def _gap_terms(whole: ModelFrame, complete: Schema) -> list[Term]:
    """An indicator for each gap, code or level that enough rows have, but no complete row."""
    found: list[Term] = []
    for term in whole.schema.terms:
        if isinstance(term, Numeric) and term.indicator:
            found.append(Gap.of(term.variable))
        elif isinstance(term, Gap) and term.label not in complete.names:
            found.append(term)
    before, after = (
        {each.column: each for each in schema.categories} for schema in (whole.schema, complete)
    )
    cases = whole.count if whole.is_sampled else whole.total_weight
    for name, category in after.items():
        sizes = dict(zip(before[name].levels, before[name].shares, strict=True))
        strays = sorted(category.averaged, key=lambda level: -sizes[level])[:_MOST_LEVELS]
        strays = [level for level in strays if sizes[level] * cases >= FEWEST_GAPS - 1e-6]
        found += [LevelGap(name, category, level) for level in strays]
        if None in sizes:
            found.append(LevelGap(name, category, None))
    return found


def _with_gap_terms(model: Result, gap_terms: Sequence[Term], gaps: GapFit) -> Result:
    """Each new term follows its column's first term and indicators, with a coefficient of 0."""
    terms, waiting = list[Term](), list(gap_terms)
    for term, following in pairwise([*model.schema.terms, None]):
        assert term is not None
        is_last = not (isinstance(following, Gap) and following.column in term.columns)
        own = [each for each in waiting if is_last and each.columns[0] in term.columns]
        terms += [term, *own]
        waiting = [each for each in waiting if each not in own]
    schema = checked_schema(model.schema.changed(terms=terms))
    estimates = np.zeros((*model.estimates.shape[:-1], len(schema.names)))
    estimates[..., ~np.isin(schema.names, gaps.names)] = model.estimates
    return replace(model, schema=schema, estimates=estimates, gaps=gaps)


def _with_worths(model: Result, whole: ModelFrame) -> Result:
    """Fit what the gaps are worth, under a ridge as strong as one row. All else is held."""
    outcome, is_gap = model.outcome, np.isin(model.names, model.gap_names)
    frame = whole.with_schema(model.schema).with_spec(
        replace(whole.spec, device=None, missing="fill")
    )
    frame.designs = {}  # This design is of no use after the fit, so it is not shared.
    held, own = model.estimates.copy(), model.random_intercept
    if model.prior:
        held[..., 0] -= model.prior.shift
    # A random intercept's standard deviation follows the coefficients, and is found again.
    spread = [own.sd or 0.1] if own else []
    free = np.flatnonzero(np.append(is_gap, [True] * len(spread)))
    family = outcome.distribution if outcome.grouping else outcome.distribution.rowwise

    def of_gaps(part: Dataset) -> Dataset:
        design = part.design
        offset = part.predictor(design.working(np.pad(held, (0, 1)) if own else held))
        gaps = design.uncentered().select(np.flatnonzero(np.isin(design.positions, free)))
        return replace(part.with_design(gaps), offset=offset)

    with computing():
        data, row_weight = frame.arranged.redesigned(of_gaps), frame.case_weight
        ridge = row_weight * np.append(np.ones(is_gap.sum()), [0.0] * len(spread))
        start = np.zeros(data.shape)
        start[..., is_gap.sum() :] = spread
        objective = replace(Objective.of(data, family, Penalty(ridge)), exact=True)
        worths = minimize(objective, Start(start)).coefficients
        curvature = objective.evaluate(worths, EXACT).diagonal
    assert curvature is not None
    scale = row_weight if frame.is_sampled else 1.0
    variances = (model.dispersion if outcome.distribution.has_dispersion else scale) / curvature
    if outcome.distribution.by_class and len(model.compared_classes) < len(model.classes):
        reference = outcome.reference_place
        worths, variances = worths - worths[reference], variances + variances[reference]
        variances[reference] = 0.0
    worths, variances = (
        data.design.placed(each, len(is_gap) + 1)[..., :-1] for each in (worths, variances)
    )
    others = np.flatnonzero(np.broadcast_to(~is_gap, worths.shape))
    uncertainty = model.uncertainty and model.uncertainty.beside(others, variances.ravel())
    return replace(model, estimates=model.estimates + worths, uncertainty=uncertainty)
