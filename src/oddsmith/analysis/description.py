"""Who is in some rows: Table 1, and the tallies that a report shows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from oddsmith.analysis import differences
from oddsmith.data import InMemory, added
from oddsmith.errors import OddsmithError
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.gathering import gathered
from oddsmith.fitting.row_selection import usable_rows
from oddsmith.io.columns import Column, Labels, NumberColumn
from oddsmith.io.reading import as_table
from oddsmith.io.table import labels_for
from oddsmith.linalg.arrays import Floats, Mask
from oddsmith.terms.column_types.rules import typed_plan
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.columns.markers import without_markers
from oddsmith.terms.columns.personal import OTHER, private_labels
from oddsmith.terms.formula.expression import Expression
from oddsmith.terms.formula.plan import Factor, Plan
from oddsmith.terms.learn.schema import learn_schema
from oddsmith.terms.quantiles import quantiles, value_counts
from oddsmith.terms.rows import Roles, Rows, are_counts
from oddsmith.terms.schema import inputs_of
from oddsmith.util.wording import quote, unlike

_MOST_GROUPS, _MOST_LEVELS = 30, 25
_SET = ("1", "true", "yes", "y")
_FLAGS = [set(pair) for pair in zip(_SET, ("0", "false", "no", "n"), strict=True)]
DIFFERENCE, _MISSING = "SMD", "(missing)"
_QUARTILES = [0.5, 0.25, 0.75]


def describe(
    data: Any,
    by: str | None = None,
    *,
    columns: str | Iterable[str] | None = None,
    categorical: str | Iterable[str] = (),
    labels: Mapping[str, str] | None = None,
    weights: str | None = None,
) -> pd.DataFrame:
    """Table 1, as text: n (%) for levels and flags, and the mean and the median of numbers.

    Args:
        data: A path or a frame.
        by: A column, each of whose levels gets a column of the table. A last column, `SMD`, then
            has the standardised difference between them.
        columns: Those to describe. By default all but identifiers and free text.
        categorical: Numbers to describe as levels.
        labels: What to call the columns, in place of their names or their file's variable labels.
        weights: A column of frequencies, or of sampling weights, with which n stays unweighted.

    Returns:
        A frame of text, indexed by `variable` and `statistic`. It has the column `Overall` and,
        with `by`, one for each level and `SMD`.

    Examples:
        >>> oddsmith.describe(patients, columns=["age", "size"])
                                                 Overall
        variable statistic
        Rows     n                                 1,533
        age      mean (SD)                   56.0 (13.0)
                 median (quartiles)  56.0 (46.0 to 66.0)
        size     21 to 50                    781 (50.9%)
                 over 50                     259 (16.9%)
                 up to 20                    493 (32.2%)
    """
    table = as_table(data)
    table = Roles(target=Expression.of("")).cleaned(table)  # Of what it was read to be missing.

    def spelt(names: str | Iterable[str]) -> list[str]:
        return [table.column(name).name for name in ([names] if isinstance(names, str) else names)]

    beside = spelt(filter(None, [by, weights]))
    names = (
        [name for name in table.names if name not in beside] if columns is None else spelt(columns)
    )
    plan = Plan(
        tuple((Factor.of(name, implied=columns is None),) for name in names),
        categorical=frozenset(spelt(categorical)),
    )
    if not table.rows:
        raise OddsmithError("The data have no rows. Check the file, and any filter on it.")
    plan, own = typed_plan(plan, table, []), table.column(weights) if weights else None
    plan = replace(plan, terms=tuple(term for term in plan.terms if term[0].form != "text"))
    rows = Rows(table, NumberColumn("", None, np.zeros(table.rows)), own)
    rows = gathered(usable_rows(InMemory(rows), []), "Table 1").part
    counts = rows.weight_values()
    sampled = counts is not None and not are_counts(counts)
    # A model of these columns would know their codes, their words and which labels are personal.
    row_weight = float(np.mean(counts)) if counts is not None and sampled else 1.0
    inputs = inputs_of(learn_schema(plan, InMemory(rows), rows, row_weight=row_weight))
    by_column = rows.table.column(by) if by else None
    return described(rows, inputs.values(), by_column, labels_for(table, labels), sampled)


def described(
    used: Rows, inputs: Iterable[Input], by: Column | None, labels: Mapping[str, str], sampled: bool
) -> pd.DataFrame:
    """Table 1 of rows whose columns are typed. `by` has a value for each of their outcomes."""
    table, weights = (own := used.one_outcome_each()).table, own.weight_values()
    groups, shares = _groups(by, table.rows), np.ones(table.rows) if weights is None else weights
    cases = used.sampled_cases() if sampled else shares
    rows = {("Rows", "n"): [f"{cases[own].sum():,.0f}" for own in groups.values()]}
    compared = [own for name, own in list(groups.items())[1:] if name != _MISSING]
    sizes: dict[tuple[str, str], float] = {}
    for each in (each for each in inputs if each.kind != "text"):
        title = labels.get(
            each.name, each.name + f" ({each.notation.unit})" * bool(each.notation.unit)
        )
        apart = {"missing": each.gaps(table)}
        if each.kind == "category":
            found = each.labels(table) if each.shares else _as_found(table.column(each.name))
            cells = _of_levels(found, groups.values(), cases, shares)
            difference = differences.of_levels(found.codes, compared, shares)
        else:
            values = each.values(table)
            codes = {_code_name(each, code): own for code, own in each.codes(table).items()}
            apart = codes | {each.notation.spelt(None): apart["missing"]}
            if len(np.unique(values[known := ~np.isnan(values)])) <= 2:
                found = each.column(values).labels()
                cells = _of_levels(found, groups.values(), cases, shares)
                difference = differences.of_levels(found.codes, compared, shares)
            else:
                among = [own & known for own in groups.values()]
                counted = shares * (cases.sum() / shares.sum())
                cells = _of_numbers(values, among, counted, bool(each.dates))
                difference = differences.of_numbers(values, compared, counted)
        lines = {(title, statistic): own for statistic, own in cells}
        sizes |= dict.fromkeys(list(lines)[:1], difference)
        rows |= lines
        for name, marked in apart.items():
            if marked.any():
                rows[title, f"{name}, n (%)"] = [
                    _count(marked, own, cases, shares) for own in groups.values()
                ]
    header = list(groups)
    if len(compared) > 1:
        header.append(unlike(DIFFERENCE, header))
        for place, line in rows.items():
            size = sizes.get(place, np.nan)
            line.append("" if np.isnan(size) else f"{size:.2f}")
    index = pd.MultiIndex.from_tuples(list(rows), names=["variable", "statistic"])
    return pd.DataFrame(
        list(rows.values()), index, pd.Index(header, name=by and labels.get(by.name, by.name))
    )


def _code_name(each: Input, code: float) -> str:
    name = each.notation.spelt(code)
    return name if name in each.notation.words else f"code {name}"


def _as_found(column: Column) -> Labels:
    """The labels of a column that the model does not know, with the private ones pooled."""
    found = without_markers(column.labels())
    sizes, names = found.counts()[:-1], list(map(str, found.levels))
    private = private_labels(column.name, names, sizes, sizes.sum(), False)
    return Labels(
        found.recoded(np.where(private, len(names), range(len(names))).tolist()), [*names, OTHER]
    )


def _groups(by: Column | None, rows: int) -> dict[str, Mask]:
    groups = {"Overall": np.ones(rows, dtype=bool)}
    if by is None:
        return groups
    found = without_markers(by.labels())
    if len(present := np.unique(found.codes)) > _MOST_GROUPS:
        raise OddsmithError(
            f"{quote(by.name)} has {len(present):,} values, and by takes {_MOST_GROUPS}. Group "
            "them first."
        )
    present = np.unique((found := _as_found(by)).codes)
    for code in np.roll(present, -int(present[0] < 0)):
        name = _MISSING if code < 0 else str(found.levels[code])
        groups[f"({name})" if name in groups else name] = found.codes == code
    return groups


def _count(marked: Mask, among: Mask, cases: Floats, shares: Floats) -> str:
    total = shares[among].sum()
    return (
        f"{cases[marked & among].sum():,.0f} ({shares[marked & among].sum() / total:.1%})"
        if total
        else ""
    )


def _of_levels(
    found: Labels, groups: Iterable[Mask], cases: Floats, shares: Floats
) -> Iterator[tuple[str, list[str]]]:
    """A row of cells for each level, or one for a flag. Shares are of the rows with a value."""
    sizes, known = found.counts()[:-1], found.codes >= 0
    present = np.flatnonzero(sizes)
    shown = np.sort(present[np.argsort(-sizes[present], kind="stable")[:_MOST_LEVELS]])
    marks = {str(found.levels[at]): found.codes == at for at in shown}
    if len(present) > len(shown):
        marks[f"{len(present) - len(shown):,} other levels"] = known & ~np.isin(found.codes, shown)
    if {name.casefold() for name in marks} in _FLAGS:
        marks = {"n (%)": marks[next(name for name in marks if name.casefold() in _SET)]}
    for name, marked in marks.items():
        yield name, [_count(marked, own & known, cases, shares) for own in groups]


def _of_numbers(
    values: Floats, groups: list[Mask], weights: Floats, are_dates: bool
) -> Iterator[tuple[str, list[str]]]:
    spread = float(np.nanstd(values))
    digits = max(2 - int(np.floor(np.log10(spread))), 0) if 0 < spread < np.inf else 0

    are_whole = not (values % 1 > 0).any()
    digits = min(digits, 2 if spread < 1 else 1) if are_whole else digits

    def spelt(value: Any, digits: int = digits) -> str:
        value = float(f"{value:.12g}")  # So that the order of a sum does not decide a half.
        return str(np.datetime64(round(value), "D")) if are_dates else f"{value:z,.{digits}f}"

    def mean(own: Mask) -> str:
        center, total = np.average(values[own], weights=weights[own]), weights[own].sum()
        squares = weights[own] @ (values[own] - center) ** 2
        return spelt(center) + (f" ({spelt(np.sqrt(squares / (total - 1)))})" if total > 1 else "")

    def median(own: Mask) -> str:
        marks = quantiles(*value_counts(values[own], weights[own]), np.array([0.5, 0.25, 0.75]))
        return "{} ({} to {})".format(*map(spelt, marks))

    for name, cell in (("mean (SD)", mean), ("median (quartiles)", median))[are_dates:]:
        yield name, [cell(own) if weights[own].any() else "" for own in groups]


@dataclass(frozen=True)
class Makeup:
    """Tallies of some rows. Each has the cases and then their weight, which differ in a survey."""

    rows: int
    total: Floats
    outcomes: Floats
    """The tally of the events, or of each class. A measurement has none."""
    levels: dict[str, Floats]
    """By column: the tally of each of its `level_names`, and last that of any other value."""
    gaps: dict[str, Floats]
    """By column: the tally of its gaps and of each special code, before any row is left out."""
    offered: Floats
    """The tally of the rows that those are out of."""
    quartiles: dict[str, Floats]
    """By number, and for a measured outcome by the target: the median and the two quartiles."""
    in_known_groups: int
    """The rows whose group has a random intercept of its own."""


def level_names(each: Input) -> list[str]:
    return [*(level for level in each.levels if level is not None), *each.averaged]


def makeup_of(frame: ModelFrame, inputs: Sequence[Input]) -> Makeup:
    model = frame.model
    numbers = [each for each in inputs if each.kind == "number"]
    pairs = {each.name: pair for each in numbers if (pair := frame.two_values(each.name))}
    levelled = [each for each in inputs if each.kind == "category" or each.name in pairs]

    def weighed(used: Rows) -> tuple[Rows, Floats]:
        rows = used.one_outcome_each()
        weights = rows.weight_values()
        weights = np.ones(rows.table.rows) if weights is None else weights
        return rows, np.array([used.sampled_cases() if frame.is_sampled else weights, weights])

    def of_levels(each: Input, rows: Rows, sizes: Floats) -> Floats:
        if pair := pairs.get(each.name):
            values, size = each.values(rows.table), 2
            codes = np.select(
                [np.isnan(values), values == pair[0], values == pair[1]], [-1, 0, 1], 2
            )
        else:
            size = len(level_names(each))
            codes = np.minimum(each.labels(rows.table).codes, size)
        return np.array([np.bincount(codes + 1, own, size + 2)[1:] for own in sizes])

    def of_values(used: Rows) -> list[Any]:
        rows, sizes = weighed(used)
        response = np.atleast_2d(model.outcome.judged_response(rows.target))
        known, own = 0, model.random_intercept
        if own:
            known = int((own.places(used.sets, used.table.rows) < len(own.levels)).sum())
        levels = (of_levels(each, rows, sizes) for each in levelled)
        return [used.table.rows, known, sizes.sum(axis=1), sizes @ response.T, *levels]

    def of_gaps(used: Rows) -> list[Any]:
        rows, sizes = weighed(used)
        marks = (
            [each.gaps(rows.table), *(each.codes(rows.table).values() if each.special else ())]
            for each in inputs
        )
        return [sizes.sum(axis=1), *(sizes @ np.transpose(own) for own in marks)]

    rows, known, total, outcomes, *levels = frame.parts.reduce(of_values, added)
    offered, *gaps = frame.offered.reduce(of_gaps, added)
    measured = {each.name: frame.amounts(each.name) for each in numbers if each.name not in pairs}
    if not model.outcome.target_classes:
        measured[model.target] = model.outcome.response(frame.observations.rows.target)
        outcomes = outcomes[:, :0]
    return Makeup(
        int(rows),
        total,
        outcomes,
        {each.name: own for each, own in zip(levelled, levels, strict=True)},
        {each.name: own for each, own in zip(inputs, gaps, strict=True)},
        offered,
        {name: frame.quantiles(values, _QUARTILES) for name, values in measured.items()},
        int(known),
    )
