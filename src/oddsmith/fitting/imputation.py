"""Multiple imputation: the same terms fitted to several completed tables, and pooled."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from oddsmith.design.arrays import Floats, Indices, Mask
from oddsmith.errors import quietly
from oddsmith.fitting.census import surveyed
from oddsmith.fitting.chains import Chains, Incomplete, mean_of_the_rest
from oddsmith.fitting.training import Training
from oddsmith.memory import require_memory
from oddsmith.protocol import InMemory
from oddsmith.result.pooling import pooled
from oddsmith.result.result import Result
from oddsmith.solvers.passes.workers import available_threads, computing, in_order
from oddsmith.spec import Spec
from oddsmith.tables.columns import Column
from oddsmith.terms.columns.markers import without_markers
from oddsmith.terms.inputs import Input, inputs_of
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.rows import Rows, read_groups
from oddsmith.wording import listing

# A category of more levels is known to the chains by each level's mean outcome.
_MOST_LEVELS = 30


def imputed(
    training: Training, outcome: Outcome, spec: Spec, fit: Callable[[Training, Spec], Result]
) -> Result:
    rows, schema = _one_case_each(training, spec), training.schema
    chains, columns = _chains(rows, list(inputs_of(schema).values()), outcome)
    codes = {key: count for key, count in schema.absences.items() if key[1] is not None}
    plain, count = schema.changed(absences=codes), spec.imputations

    def completed(donors: list[Indices]) -> Training:
        table = rows.table
        for (column, gaps), chain, own in zip(columns, chains.columns, donors, strict=True):
            sources = np.arange(table.rows)
            sources[gaps] = own[gaps[chain.gaps]]
            table = table.with_column(replace(column.take(sources), origin=column.origin))
        census, sample = surveyed(parts := InMemory(replace(rows, table=table)), [])
        return replace(
            training, parts=parts, census=census, sample=sample, schema=plain, designs={}
        )

    with computing():
        draw, threads = partial(chains.donors, int(spec.seed)), spec.threads or available_threads()
        first, *others = in_order(draw, range(count), threads) if columns else [[]]
        models = [model := fit(completed(first), spec)]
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
            models += [fit(replace(completed(each), near=near), alike) for each in others]
    model = pooled(models if columns else models * count)
    note = "No predictor has a gap, so there was nothing to impute."
    if columns:
        gaps = ", ".join(f"{listing([each.name])} in {gaps.sum():,}" for each, gaps in columns)
        note = (
            f"Imputed {gaps} rows, by chained equations on the model's columns and the outcome. In "
            "new rows, a gap is filled from the other predictors alone."
        )
    statistics = replace(model.statistics, rows=training.count)
    return replace(model, statistics=statistics, notes=(*model.notes, note))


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
    rows: Rows, inputs: list[Input], outcome: Outcome
) -> tuple[Chains, list[tuple[Column, Mask]]]:
    """With each column that the chains draw, and which of its rows are to take a donor's value."""
    beside, groups = _outcomes(rows, outcome), rows.sets or rows.cluster or rows.strata
    members = None if groups is None else read_groups(groups)
    if members is not None:
        beside += [mean_of_the_rest(each - each.mean(), members) for each in beside]
    beside += [np.log(rows.weights.numbers())] if rows.weights else []
    beside += [rows.offset.numbers()] if rows.offset else []
    values, incomplete, columns = [np.ones(rows.table.rows), *map(_standard, beside)], [], []
    for each in inputs:
        column = each.parsed(rows.table)
        own, levels, gaps = _as_predictor(each, rows, column, beside[0])
        if gaps.any() and not (unknown := np.isnan(own[0])).all():
            incomplete.append(
                Incomplete(slice(len(values), len(values) + len(own)), unknown, levels)
            )
            columns.append((column, gaps))
        values += map(_standard, own)
    require_memory(24 * rows.table.rows * len(values), "Imputation", "Use fewer rows or columns.")
    return Chains(np.array(values), incomplete, members), columns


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
) -> tuple[list[Floats], Indices | None, Mask]:
    """Its columns, with NaN where it is missing or a special code; any levels; and its gaps."""
    if each.kind == "number":
        values, gaps = each.values(rows.table), np.isnan(column.values)
        labels = column.labels() if gaps.any() and not each.special and _is_flag(values) else None
        return [values], labels.codes if labels else None, gaps
    codes = without_markers(column.labels()).codes
    present, unknown = np.unique(codes[codes >= 0]), np.where(codes < 0, np.nan, 0.0)
    if 1 < len(present) <= _MOST_LEVELS:
        return [unknown + (codes == level) for level in present[1:]], codes, codes < 0
    means = np.bincount(codes + 1, outcome - outcome.mean()) / (np.bincount(codes + 1) + 10)
    return [unknown + means[codes + 1]], None, codes < 0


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
