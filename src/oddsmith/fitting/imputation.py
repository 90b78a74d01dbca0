"""Multiple imputation: the same terms fitted to several completed tables, and pooled."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from oddsmith.data import InMemory
from oddsmith.errors import quietly
from oddsmith.fitting.chained_equations import Chains, Incomplete, Losses, mean_of_the_rest
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.gaps import Fitter
from oddsmith.fitting.gathering import gathered
from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families.ordinal import Ordinal, at_cuts
from oddsmith.glm.penalties.penalty import Penalty
from oddsmith.io.columns import Column, NumberColumn
from oddsmith.io.table import table_of_columns
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.notes.rows import Imputed
from oddsmith.options import Spec
from oddsmith.result.pooling import pooled
from oddsmith.result.result import Result
from oddsmith.solve.default_solver import solve
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.columns.markers import without_markers
from oddsmith.terms.kinds.category import Category
from oddsmith.terms.kinds.numbers import Gap, Numeric
from oddsmith.terms.kinds.polynomial import Scaled
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows, read_groups
from oddsmith.terms.schema import Schema, inputs_of
from oddsmith.terms.term import Term
from oddsmith.util.memory import require_memory
from oddsmith.util.threads import available_threads, computing, in_order

# A category of more levels is known to the chains by each level's mean outcome.
_MOST_LEVELS = 30
# On columns of unit variance, this only settles collinearity and separation.
_RIDGE = 0.01


def imputed(frame: ModelFrame, fit: Fitter) -> Result:
    imputer, count = Imputer.of(frame), frame.spec.imputations
    columns = imputer.columns
    with computing():
        first, *others = imputer.tables()
        completed = frame.with_rows(InMemory(first))
        if first.table.rows == frame.count:  # The scores of any folds are then of the same rows.
            completed.held_out_scores = frame.held_out_scores
        model = fit(completed, None)
        # The rest keep what the first chose, so that all have the same coefficients.
        own, models = model.settings, [model]
        alike = replace(
            frame.spec, l2=own.l2, l1=own.l1, standardize=own.standardize, progress=False
        )
        is_start = model.method == "ml" and not (
            model.aliased or model.prior or frame.family.by_class
        )
        for rows in others:
            completed = frame.with_spec(alike).with_rows(InMemory(rows))
            completed.near = model.estimates if is_start else None
            with quietly():
                models.append(fit(completed, None))
    model = pooled(models if columns else models * count)
    note = Imputed(tuple((each.name, int(gaps.sum())) for each, gaps in columns))
    statistics = replace(model.statistics, rows=frame.count)
    return replace(model, statistics=statistics, typed_notes=(*model.typed_notes, note))


@dataclass(frozen=True)
class Imputer:
    """It draws completed copies of a frame's rows."""

    rows: Rows
    chains: Chains
    columns: list[tuple[Column, Mask]]
    """Each column that the chains draw, and which of its rows are to take a donor's value."""
    schema: Schema
    outcome: Outcome | None
    spec: Spec

    @classmethod
    def of(cls, frame: ModelFrame) -> Self:
        """Rows with no outcomes are imputed from their predictors alone."""
        rows, outcome = _one_case_each(frame), frame.outcome if frame.has_outcomes else None
        chains, columns = _chains(rows, list(frame.inputs.values()), outcome)
        return cls(rows, chains, columns, frame.schema, outcome, frame.spec)

    def tables(self) -> list[Rows]:
        """One for each imputation, or just one if nothing is missing."""
        if not self.columns:
            return [self.rows]
        names = {column.name for column, _ in self.columns}
        is_bent = self.outcome and any(_bends(term, names) for term in self.schema.terms)

        def drawn(number: int) -> Rows:
            judge = None
            if is_bent and self.outcome:
                judge = _OutcomeModel(
                    self.schema, self.outcome, self.completed, self.chains.context
                )
            return self.completed(self.chains.donors(int(self.spec.seed), number, judge))

        with computing():
            threads = self.spec.threads or available_threads()
            return list(in_order(drawn, range(self.spec.imputations), threads))

    def completed(self, donors: Sequence[Indices], some: Indices | None = None) -> Rows:
        """All the rows or `some`, with each gap holding its donor's value."""
        rows = self.rows if some is None else self.rows.take(some)
        table = rows.table
        for (column, gaps), chain, own in zip(
            self.columns, self.chains.columns, donors, strict=True
        ):
            sources = np.arange(len(gaps))
            sources[gaps] = own[gaps[chain.gaps]]
            filled = column.take(sources if some is None else sources[some])
            table = table.with_column(replace(filled, origin=rows.table.column(column.name).origin))
        return replace(rows, table=table)


def _one_case_each(frame: ModelFrame) -> Rows:
    """A row for each case that a frequency weight counts, as each has gaps of its own."""
    rows = gathered(frame.typed_parts, "Imputation").part
    counts = rows.weight_values()
    if counts is None or frame.is_sampled or (counts != np.rint(counts)).any():
        return rows
    needed = 32 * counts.sum() * len(frame.schema.names)
    require_memory(
        needed, "A row for each case that the weights count", "Use weighting='sampling'."
    )
    return replace(rows, weights=None).take(
        np.repeat(np.arange(len(counts)), counts.astype(np.intp))
    )


def _chains(
    rows: Rows, inputs: list[Input], outcome: Outcome | None
) -> tuple[Chains, list[tuple[Column, Mask]]]:
    """With each column that the chains draw, and which of its rows are to take a donor's value."""
    outcomes, groups = (
        _outcomes(rows, outcome) if outcome else [],
        rows.sets or rows.cluster or rows.strata,
    )
    members, context = None if groups is None else read_groups(groups), []
    if members is not None:
        context += [mean_of_the_rest(each - each.mean(), members) for each in outcomes]
    if rows.weights:
        context.append(np.log(rows.weights.numbers()))
    beside = [*outcomes, *context, *([rows.offset.numbers()] if rows.offset else [])]
    values, incomplete, columns = [np.ones(rows.table.rows), *map(_standard, beside)], [], []
    for each in inputs:
        column = each.parsed(rows.table)
        own, has_levels, gaps = _as_predictor(each, rows, column, values[bool(outcomes)])
        unknown = np.isnan(own[0])
        if gaps.any() and not unknown.all():
            incomplete.append(
                Incomplete(slice(len(values), len(values) + len(own)), unknown, has_levels)
            )
            columns.append((column, gaps))
        values += map(_standard, own)
    require_memory(24 * rows.table.rows * len(values), "Imputation", "Use fewer rows or columns.")
    spans = slice(1, 1 + len(outcomes)), slice(1 + len(outcomes), 1 + len(outcomes) + len(context))
    return Chains(np.array(values), incomplete, members, *spans), columns


def _outcomes(rows: Rows, outcome: Outcome) -> list[Floats]:
    if rows.others is not None:
        events = rows.target.numbers()
        return [events / np.maximum(events + rows.others.numbers(), 1e-300)]
    if outcome.is_ordered:
        return [outcome.response(rows.target), *1.0 * outcome.judged_response(rows.target)[2:]]
    response = 1.0 * outcome.response(rows.target)
    return [response] if response.ndim == 1 else list(response[1:])


def _as_predictor(
    each: Input, rows: Rows, column: Column, outcome: Floats
) -> tuple[list[Floats], bool, Mask]:
    """Its columns, with NaN for a gap or a special code; whether they are levels; its gaps."""
    if each.kind == "number":
        values = each.values(rows.table)
        gaps = np.isnan(column.values) | np.isin(
            column.values, each.notation.unknowns(each.special)
        )
        return [values], bool(gaps.any()) and _is_flag(values), gaps
    codes = without_markers(column.labels()).codes
    present, unknown = np.unique(codes[codes >= 0]), np.where(codes < 0, np.nan, 0.0)
    if 1 < len(present) <= _MOST_LEVELS:
        return [unknown + (codes == level) for level in present[1:]], True, codes < 0
    means = np.bincount(codes + 1, outcome - outcome.mean()) / (np.bincount(codes + 1) + 10)
    return [unknown + means[codes + 1]], False, codes < 0


def _is_flag(values: Floats) -> bool:
    return not ((values > np.fmin.reduce(values)) & (values < np.fmax.reduce(values))).any()


def _standard(values: Floats) -> Floats:
    """With a mean of 0 and a variance of 1, and 0 where it is not known."""
    known = values[~np.isnan(values)]
    if not len(known):
        return np.zeros(len(values))
    return np.nan_to_num((values - known.mean()) / (known.std() or 1.0))


def _bends(term: Term, columns: Collection[str]) -> bool:
    """Whether one of these columns enters the term through a curve or an interaction."""
    is_plain = isinstance(term, Numeric | Category | Gap | Scaled) and not (
        isinstance(term, Scaled) and term.expression.kind != "column"
    )
    return not is_plain and any(name in columns for name in term.columns)


@dataclass(frozen=True)
class _OutcomeModel:
    """The model of the outcome that judges imputations, so that they keep its curves and products.

    A regression of a column on the outcome knows of neither, and would weaken both. This is the
    method of Bartlett and others (2015). It fits the model's own terms to single rows, beside a
    `context` that tells of their groups and weights.
    """

    schema: Schema
    outcome: Outcome
    completed: Callable[[Sequence[Indices], Indices | None], Rows]
    context: Floats

    def __call__(self, donors: Sequence[Indices], random: np.random.Generator) -> Losses:
        """Draw a fit by the Bayesian bootstrap, and give the losses of rows under it."""
        outcome, (data, owners) = self.outcome, self._encoded(donors, None)
        draws = random.standard_exponential(size=self.context.shape[1:])[owners]
        data, cuts = data.reweighted(lambda _: draws), len(outcome.band_cuts) * outcome.is_ordered
        data = data.with_design(
            data.design if cuts else data.design.centered(data.design.medians())
        )
        family = outcome.distribution if cuts else outcome.distribution.rowwise
        fitted = at_cuts(cuts, False, data) if cuts else data
        design = fitted.design
        ridge = _RIDGE * np.maximum(design.spread, 1e-150) ** 2 * (design.positions >= max(cuts, 1))
        estimate = solve(fitted, family, Penalty(ridge))
        dispersion = (
            family.dispersion(estimate.loss, max(data.total_weight - design.width, 1)) or 1.0
        )
        coefficients = estimate.coefficients

        def losses(donors: Sequence[Indices], some: Indices) -> Floats:
            rows, owners = self._encoded(donors, some)
            predictor = rows.predictor(rows.design.working(coefficients))
            if cuts:
                logs = Ordinal(coefficients[:cuts]).log_probabilities(predictor, 0)
                own = -logs[np.arange(len(logs)), rows.response.astype(np.intp)]
            else:
                own = family.loss_derivatives(predictor, rows.response)[0]
            return np.bincount(owners, rows.weighted(own), len(some)) / dispersion

        return losses

    def _encoded(self, donors: Sequence[Indices], some: Indices | None) -> tuple[Dataset, Indices]:
        """With one outcome each, and the place of the row that each comes from."""
        used, outcome = self.completed(donors, some), self.outcome
        numbered = replace(used.table, positions=np.arange(used.table.rows))
        rows = replace(used, table=numbered, weights=None).one_outcome_each()
        table, owners = rows.table, rows.positions()
        context = (self.context if some is None else self.context[:, some])[:, owners]
        more = [NumberColumn(f"\0{at}", None, values) for at, values in enumerate(context)]
        terms = [*self.schema.terms, *(Numeric(each.name, 0.0) for each in more)]
        cuts = tuple(map(str, outcome.band_cuts)) if outcome.is_ordered else None
        columns = [*map(table.column, inputs_of(self.schema)), *more]
        design = Schema(terms).with_cuts(cuts).design(Reader(table_of_columns(columns, table.rows)))
        response = outcome.response(rows.target)
        if outcome.is_ordered:
            response = 1.0 * np.searchsorted(outcome.band_cuts, response)
        return Dataset(design, response, rows.weight_values(), rows.offset_values()), owners
