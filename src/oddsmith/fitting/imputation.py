"""Multiple imputation: the same terms fitted to several completed tables, and pooled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from oddsmith.data import InMemory
from oddsmith.errors import quietly
from oddsmith.fitting.census import surveyed
from oddsmith.fitting.chains import Chains, Incomplete, mean_of_the_rest
from oddsmith.fitting.gaps import Fitter
from oddsmith.fitting.outcome_model import OutcomeModel, bends
from oddsmith.fitting.training import Training
from oddsmith.io.columns import Column
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.notes.rows import Imputed
from oddsmith.options import Spec
from oddsmith.result.cautions import notes_of, noting
from oddsmith.result.pooling import pooled
from oddsmith.result.result import Result
from oddsmith.terms.columns.markers import without_markers
from oddsmith.terms.inputs import Input, inputs_of
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.rows import Rows, read_groups
from oddsmith.terms.schema import Schema
from oddsmith.util.memory import require_memory
from oddsmith.util.threads import available_threads, computing, in_order

# A category of more levels is known to the chains by each level's mean outcome.
_MOST_LEVELS = 30


def imputed(training: Training, outcome: Outcome, spec: Spec, fit: Fitter) -> Result:
    imputer, count = Imputer.of(training, outcome, spec), spec.imputations
    columns = imputer.columns

    def completed(rows: Rows) -> Training:
        census, sample = surveyed(parts := InMemory(rows), [])
        return replace(training, parts=parts, census=census, sample=sample, designs={})

    with computing():
        first, *others = imputer.tables()
        models = [model := fit(completed(first), spec, None)]
        # The rest keep what the first chose, so that all have the same coefficients.
        own = model.settings
        alike = replace(spec, l2=own.l2, l1=own.l1, standardize=own.standardize, progress=False)
        near = (
            model.estimates
            if model.method == "ml"
            and not (model.aliased or model.prior or model.distribution.by_class)
            else None
        )
        with quietly():
            models += [fit(replace(completed(each), near=near), alike, None) for each in others]
    model = pooled(models if columns else models * count)
    note = Imputed(tuple((each.name, int(gaps.sum())) for each, gaps in columns))
    statistics = replace(model.statistics, rows=training.count)
    return replace(model, statistics=statistics, **noting((*notes_of(model), note)))


@dataclass(frozen=True)
class Imputer:
    rows: Rows
    chains: Chains
    columns: list[tuple[Column, Mask]]
    """Each that the chains draw, and which of its rows are to take a donor's value."""
    schema: Schema
    outcome: Outcome | None
    spec: Spec

    @classmethod
    def of(cls, training: Training, outcome: Outcome | None, spec: Spec) -> Self:
        """Rows with no `outcome` are imputed from their predictors alone."""
        rows, schema = _one_case_each(training, spec), training.schema
        return cls(
            rows, *_chains(rows, list(inputs_of(schema).values()), outcome), schema, outcome, spec
        )

    def tables(self) -> list[Rows]:
        """One for each imputation, or just one if nothing is missing."""
        if not self.columns:
            return [self.rows]
        names = {column.name for column, _ in self.columns}
        is_bent = self.outcome and any(bends(term, names) for term in self.schema.terms)

        def drawn(number: int) -> Rows:
            judge = None
            if is_bent and self.outcome:
                judge = OutcomeModel(self.schema, self.outcome, self.completed, self.chains.context)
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


def _one_case_each(training: Training, spec: Spec) -> Rows:
    """The cases that a frequency weight counts each have gaps of their own."""
    assert isinstance(training.parts, InMemory)
    rows = training.parts.part
    counts = rows.weight_values()
    if counts is None or training.is_sampled(spec) or training.census.fractional:
        return rows
    needed = 32 * counts.sum() * len(training.schema.names)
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
    context += [np.log(rows.weights.numbers())] if rows.weights else []
    beside = [*outcomes, *context, *([rows.offset.numbers()] if rows.offset else [])]
    values, incomplete, columns = [np.ones(rows.table.rows), *map(_standard, beside)], [], []
    for each in inputs:
        column = each.parsed(rows.table)
        own, has_levels, gaps = _as_predictor(each, rows, column, values[bool(outcomes)])
        if gaps.any() and not (unknown := np.isnan(own[0])).all():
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
    return (
        np.nan_to_num((values - known.mean()) / (known.std() or 1.0))
        if len(known)
        else np.zeros(len(values))
    )
