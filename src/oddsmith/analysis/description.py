"""Table 1: who was studied, in all and by group."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from oddsmith.design.arrays import Floats, Mask
from oddsmith.errors import OddsmithError
from oddsmith.tables.columns import Column, Labels
from oddsmith.tables.table import Table, as_table, labels_for
from oddsmith.terms.columns.markers import without_markers
from oddsmith.terms.columns.settling import settled
from oddsmith.terms.formula.expression import Expression
from oddsmith.terms.plan import Plan, Wanted
from oddsmith.terms.quantiles import quantiles, tally
from oddsmith.terms.rows import Roles, are_counts, read_weights
from oddsmith.wording import quote

_MOST_GROUPS, _MOST_LEVELS = 30, 25
_SET = ("1", "true", "yes", "y")
_FLAGS = [set(pair) for pair in zip(_SET, ("0", "false", "no", "n"), strict=True)]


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
        by: A column, each of whose levels gets a column of the table.
        columns: Those to describe. By default all but identifiers and free text.
        categorical: Numbers to describe as levels.
        labels: What to call the columns, in place of their names or their file's variable labels.
        weights: A column of frequencies, or of sampling weights, with which n stays unweighted.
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
        tuple((Wanted.of(name, implied=columns is None),) for name in names),
        categorical=frozenset(spelt(categorical)),
    )
    return described(
        table,
        settled(plan, table, []),
        table.column(by) if by else None,
        read_weights(table.column(weights)) if weights else None,
        labels_for(table, labels),
    )


def described(
    table: Table,
    plan: Plan,
    by: Column | None,
    weights: Floats | None,
    labels: Mapping[str, str],
    sampled: bool = False,
) -> pd.DataFrame:
    if not table.rows:
        raise OddsmithError("The data have no rows. Check the file, and any filter on it.")
    groups, ones = _groups(by, table.rows), np.ones(table.rows)
    shares = ones if weights is None else weights
    cases = shares if are_counts(shares) and not sampled else ones
    rows = {("Rows", "n"): [f"{cases[own].sum():,.0f}" for own in groups.values()]}
    for wanted in (each for each in plan.factors if each.form != "text"):
        column, notation = table.column(wanted.label), plan.notation(wanted.label)
        title = labels.get(column.name, column.name + f" ({notation.unit})" * bool(notation.unit))
        dates = column.days(None)[1] if column.kind() == "date" else None
        values = None if wanted.reads_labels else notation.values(column, dates)
        if values is not None and plan.special.get(column.name):
            values = np.where(np.isin(values, plan.special[column.name]), np.nan, values)
        if values is None or len(np.unique(values[~np.isnan(values)])) <= 2:
            found = without_markers(column.labels())
            known, cells = (
                found.codes >= 0,
                _of_levels(found, groups.values(), cases, shares, wanted.levels),
            )
        else:
            known = ~np.isnan(values)
            cells = _of_numbers(
                values,
                [own & known for own in groups.values()],
                shares / (shares.mean() if cases is ones else 1),
                bool(dates),
            )
        rows |= {(title, statistic): each for statistic, each in cells}
        if not known.all():
            rows[title, "missing, n (%)"] = [
                _count(~known, own, cases, shares) for own in groups.values()
            ]
    index = pd.MultiIndex.from_tuples(list(rows), names=["variable", "statistic"])
    return pd.DataFrame(
        list(rows.values()), index, pd.Index(list(groups), name=by and labels.get(by.name, by.name))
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
    for code in np.roll(present, -int(present[0] < 0)):
        name = "(missing)" if code < 0 else str(found.levels[code])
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
    found: Labels, groups: Iterable[Mask], cases: Floats, shares: Floats, order: Sequence[str]
) -> Iterator[tuple[str, list[str]]]:
    """A flag has one row. Percentages are of the rows that have a value."""
    sizes, known = found.counts()[:-1], found.codes >= 0
    present = np.flatnonzero(sizes)
    shown = np.sort(present[np.argsort(-sizes[present], kind="stable")[:_MOST_LEVELS]])
    marks = {str(found.levels[at]): found.codes == at for at in shown}
    marks = {name: marks[name] for name in order if name in marks} | marks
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

    def spelt(value: Any) -> str:
        return str(np.datetime64(round(value), "D")) if are_dates else f"{value:z,.{digits}f}"

    def mean(own: Mask) -> str:
        center, total = np.average(values[own], weights=weights[own]), weights[own].sum()
        squares = weights[own] @ (values[own] - center) ** 2
        return spelt(center) + (f" ({spelt(np.sqrt(squares / (total - 1)))})" if total > 1 else "")

    def median(own: Mask) -> str:
        marks = quantiles(*tally(values[own], weights[own]), np.array([0.5, 0.25, 0.75]))
        return "{} ({} to {})".format(*map(spelt, marks))

    for name, cell in (("mean (SD)", mean), ("median (quartiles)", median))[are_dates:]:
        yield name, [cell(own) if weights[own].any() else "" for own in groups]
