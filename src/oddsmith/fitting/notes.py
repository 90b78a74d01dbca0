"""Deciding which notes a fit gets. Anything but the plain fit also raises one warning."""

from collections.abc import Iterator
from operator import add
from typing import Any

import numpy as np

from oddsmith.errors import ConvergenceWarning, OddsmithWarning, SeparationWarning, warn
from oddsmith.fitting.frame import ModelFrame
from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.families import Family
from oddsmith.glm.links.bounded import BoundedLink
from oddsmith.linalg.arrays import namespace, to_host
from oddsmith.notes import Note
from oddsmith.notes.fit import (
    Aliased,
    CatchesLittle,
    NearlyPerfect,
    NoMaximum,
    OnTheBoundary,
    OutOfSteps,
    Overdispersed,
    RidgeChosen,
    RoughWaldIntervals,
    TinySets,
    TooManyCoefficients,
    TooManyWords,
    WeakPriorGiven,
)
from oddsmith.notes.rows import CompleteRowsFitted, GapsInColumn, LevelsOfIncompleteRows
from oddsmith.options import Spec
from oddsmith.result.record import Statistics
from oddsmith.solve.estimate import Estimate
from oddsmith.solve.separation.proof import Separation
from oddsmith.terms.kinds.category import Category
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.schema import Schema
from oddsmith.util.wording import count

# Past this share of the rows, leaving the incomplete ones out deserves a warning.
_MANY_INCOMPLETE = 0.1
# A category with this many levels, of fewer than this many rows each, looks like matched sets.
_MANY_SETS, _TINY_SET = 15, 10
# Counts are called overdispersed if their variance is this many times the model's, and if the score
# test's statistic is beyond its one-sided 0.1% point.
_MUCH_DISPERSION, _CLEAR_SCORE = 1.5, 3.1
# As a share of the loss of a model with no terms.
_NEXT_TO_NO_LOSS = 0.05


def separation_remedy(spec: Spec) -> str:
    remedies = []
    if spec.firth is False:
        remedies.append("leave firth= out, for a weak prior")
    if not spec.covariance:
        remedies.append("use l2='cv'")
    remedies.append("leave out or regroup the columns concerned.")
    return ", or ".join(remedies).capitalize()


def why_no_plain_fit(frame: ModelFrame) -> Note | None:
    """What is known, before any fit, to rule out maximum likelihood."""
    if frame.schema.has_text:
        return TooManyWords()
    coefficients = len(frame.schema.names) - len(frame.schema.cuts or ())
    rows = frame.count
    if coefficients > rows:  # A row may hold many trials, or stand for many rows.
        weights = frame.sample.weight_values()
        rows = max(rows, frame.sample.table.rows, 0 if weights is None else round(weights.sum()))
    return TooManyCoefficients(coefficients, rows) if coefficients > rows else None


def on_incomplete_rows(frame: ModelFrame) -> None:
    given = (frame.whole or frame).count + frame.incomplete
    if frame.spec.missing == "auto" and frame.incomplete > _MANY_INCOMPLETE * given:
        warn(
            f"Left out {frame.incomplete:,} of {count(given, 'row')} for a missing predictor, "
            "as R does. To keep them, use missing='impute'."
        )


def on_gaps(frame: ModelFrame) -> list[Note]:
    """What became of missing values and special codes."""
    on_incomplete_rows(frame)
    if frame.spec.missing == "impute":
        return []
    whole = frame.whole or frame
    return list(_gap_notes(whole.schema, frame.schema if frame.whole else None))


def _gap_notes(schema: Schema, complete: Schema | None) -> Iterator[Note]:
    """`complete` is the schema of the complete rows, if the coefficients are theirs."""
    if not any(schema.absences.values()):
        return
    fitted = complete or schema
    variables = {each.column: each for term in fitted.terms for each in term.variables}
    categories = {each.column: each for each in schema.categories}
    names, fitted_names = set(schema.names), set(fitted.names)
    for (column, code), rows in schema.absences.items():
        number = variables.get(column)
        if not rows or not (number or column in categories):
            continue
        value = number.notation.spelt(code) if number else categories[column].gap_name
        yield GapsInColumn(
            column=column,
            value=value,
            rows=rows,
            is_code=code is not None,
            may_be_amount=bool(number and code is not None and value not in number.notation.words),
            median=number.fill if number else None,
            is_level=not number and f"{column}[{value}]" in fitted_names,
            has_indicator=f"{column}[{value}]" in names,
        )
    if complete is None:
        return
    categories = {each.column: each for each in complete.categories}
    for column, category in categories.items():
        if category.averaged:
            yield LevelsOfIncompleteRows(column, tuple(category.averaged))
    yield CompleteRowsFitted()


def on_tiny_sets(frame: ModelFrame) -> list[Note]:
    """With a coefficient for each pair, odds ratios tend to the squares of the true ones."""
    outcome, spec = frame.outcome, frame.spec
    if not (spec.formula and outcome.distribution.has_event) or outcome.grouping or spec.penalized:
        return []
    sizes = {term.label: term.width for term in frame.schema.terms if isinstance(term, Category)}
    name = max(sizes, key=sizes.__getitem__, default=None)
    cases = frame.count if frame.is_sampled else max(frame.count, frame.totals.weight)
    if name is None or frame.sample.copies or not _MANY_SETS <= sizes[name] > cases / _TINY_SET:
        return []
    note = TinySets(name, cases / (sizes[name] + 1), outcome.ratio)
    warn(str(note))
    return [note]


def on_dispersion(data: RowSource, family: Family, estimate: Estimate, df: float) -> list[Note]:
    """Whether counts vary more than the model allows, by the test of Dean and Lawless (1989)."""
    coefficients = data.design.working(estimate.coefficients)

    def sums(batch: Dataset) -> Any:
        predictor = batch.predictor(coefficients)
        xp = namespace(predictor)
        _, residual, variance = family.loss_derivatives(predictor, batch.response)
        pearson = residual**2 / xp.clip(variance, 1e-300, None)
        each = pearson, residual**2 - batch.response, 2 * variance**2
        return xp.stack([xp.sum(batch.weighted(values)) for values in each])

    pearson, score, score_variance = to_host(data.total(sums, add))
    if df > 0 and pearson > _MUCH_DISPERSION * df and score > _CLEAR_SCORE * score_variance**0.5:
        return [Overdispersed(float(pearson / df))]
    return []


def on_boundary(data: RowSource, family: Family, estimate: Estimate) -> list[Note]:
    link, coefficients = family.link, data.design.working(estimate.coefficients)
    if not isinstance(link, BoundedLink):
        return []
    rows = data.total(lambda batch: int(link.is_outside(batch.predictor(coefficients)).sum()), add)
    if not rows:
        return []
    warn(str(note := OnTheBoundary(rows, bool(link.ratio))))
    return [note]


def on_catch(rows: Dataset, family: Family, estimate: Estimate, threshold: float) -> list[Note]:
    """Folds that run forward may choose so strong a penalty that a filter calls nothing spam."""
    risks = family.mean(rows.predictor(rows.design.working(estimate.coefficients)))
    share = float(np.average(risks >= threshold, weights=rows.weighted(rows.response)))
    if share >= 0.5:
        return []
    warn(str(note := CatchesLittle(share)))
    return [note]


def on_certainty(statistics: Statistics) -> list[Note]:
    """Smooth terms stay finite under separation, so only the loss shows it."""
    if statistics.loss >= _NEXT_TO_NO_LOSS * statistics.null_loss:
        return []
    warn(str(note := NearlyPerfect()), SeparationWarning)
    return [note]


def separating_names(separation: Separation, schema: Schema) -> tuple[str, ...]:
    return tuple(schema.names[at] for at in separation.columns if at >= schema.leading)


def no_maximum(separation: Separation, schema: Schema, outcome: Outcome) -> NoMaximum:
    return NoMaximum(
        is_complete=separation.complete,
        rows=separation.rows,
        columns=tuple(schema.briefly(separating_names(separation, schema))),
        classes=len(outcome.classes),
    )


def on_method(
    estimate: Estimate, schema: Schema, outcome: Outcome, reason: Note | None, separated: bool
) -> list[Note]:
    """`reason` is why the automatic rule chose a penalty, if it did."""
    notes: list[Note] = []
    if reason is not None:
        notes.append(RidgeChosen(reason))
        warn(str(notes[-1]), SeparationWarning if separated else OddsmithWarning)
    if estimate.aliased:
        notes.append(Aliased(tuple(schema.names[place] for place in estimate.aliased)))
    if estimate.separation:
        found = no_maximum(estimate.separation, schema, outcome)
        if estimate.weak_prior:
            notes.append(WeakPriorGiven(found, estimate.weak_prior.names))
            warn(str(notes[-1]), SeparationWarning)
        else:
            notes.append(found)
        if estimate.method == "firth":
            notes.append(RoughWaldIntervals())
    if estimate.convergence.stop == "max_iter":
        history = estimate.convergence.loss_history
        notes.append(OutOfSteps(len(history) - 1, loss_rose=bool(np.diff(history).max() > 0)))
        warn(str(notes[-1]), ConvergenceWarning)
    return notes
