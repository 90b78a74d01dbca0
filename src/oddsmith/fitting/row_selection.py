"""Choosing the rows that a model can use, with a note of why the others are left out."""

from collections.abc import Callable
from operator import add, or_
from typing import Any

import numpy as np

from oddsmith.data import Data, InMemory
from oddsmith.errors import OddsmithError
from oddsmith.io.columns import Label
from oddsmith.io.table import Table
from oddsmith.linalg.arrays import Mask
from oddsmith.notes import Note
from oddsmith.notes.rows import RowsLeftOut
from oddsmith.terms.column_types.rules import incomplete_rows
from oddsmith.terms.columns.markers import without_markers
from oddsmith.terms.formula.plan import Plan
from oddsmith.terms.rows import Roles, Rows
from oddsmith.util.wording import listing, quote


def given_rows(tables: Data[Table], roles: Roles, optional: bool = False) -> Data[Rows]:
    """From `numbered` tables, which may lack `optional` weights, groups and clusters."""
    if isinstance(tables, InMemory):
        return InMemory(roles.rows(tables.part, optional))
    from oddsmith.terms.column_types.streams import (
        with_roles,  # It needs Arrow, which arrays do not.
    )

    return with_roles(tables, roles, optional)


def usable_rows(
    given: Data[Rows], notes: list[Note], classes: tuple[Label, ...] | None = None
) -> Data[Rows]:
    """Those with a target and a weight above zero.

    `classes` are a model's, if there is one. Only a fit takes note of rows with no weight.
    """

    def lacking(rows: Rows) -> Mask:
        return rows.lacks_outcome(classes or ())

    def counted(rows: Rows) -> tuple[tuple[str, str], int, int, int, int]:
        names, total = (rows.target.name, _why_outside(rows)), rows.table.rows
        if not total:
            return names, 0, 0, 0, 0
        outside = weightless = 0
        if names[1]:
            is_outside = _outside(rows)
            outside = int(np.count_nonzero(is_outside))
            rows = rows.take(np.flatnonzero(~is_outside)) if outside else rows
        is_unknown = lacking(rows)
        unknown = int(np.count_nonzero(is_unknown))
        if rows.weights:  # A row with no outcome needs no weight.
            rows = rows.take(np.flatnonzero(~is_unknown)) if unknown else rows
            weightless = int(np.count_nonzero(_weightless(rows)))
        return names, total, outside, unknown, weightless

    found = given.reduce(counted, lambda a, b: (a[0], *map(add, a[1:], b[1:])))
    (target, which), total, outside, unknown, weightless = found
    if not total:
        raise OddsmithError("The data have no rows. Check the file, and any filter on it.")
    if outside:
        given = _without(given, _outside, outside, total, which, notes)
        total -= outside
    if unknown:
        given = _without(given, lacking, unknown, total, f"with no {quote(target)}", notes)
        total -= unknown
    if weightless:
        notes = notes if classes is None else []
        given = _without(given, _weightless, weightless, total, "with a weight of zero", notes)
    return given


def _outside(rows: Rows) -> Mask:
    """Those that are not in the subpopulation, or are in no set."""
    found = np.zeros(rows.table.rows, dtype=bool)
    if rows.sets:
        found |= without_markers(rows.sets.labels()).codes < 0
    if rows.subpopulation:
        values = rows.subpopulation.numbers()
        if (wrong := (values != 0) & (values != 1) & ~np.isnan(values)).any():
            remedy = "A subpopulation is marked by 1 and 0, or by a test such as 'age >= 65'."
            raise rows.subpopulation.error(wrong, "neither 1 nor 0", remedy)
        found |= values != 1
    return found


def _why_outside(rows: Rows) -> str:
    if rows.subpopulation:
        return f"outside the subpopulation {quote(rows.subpopulation.name)}"
    return f"with no {quote(rows.sets.name)}" if rows.sets else ""


def are_all_usable(rows: Rows) -> bool:
    return not (rows.lacks_outcome().any() or (rows.weights and _weightless(rows).any()))


def _weightless(rows: Rows) -> Mask:
    return np.asarray(rows.weight_values() == 0)


def without_incomplete(rows: Data[Rows], plan: Plan, notes: list[Note]) -> tuple[Data[Rows], int]:
    """The rows with every predictor of a typed plan, and the number of the others."""

    def incomplete(part: Rows) -> Mask:
        return incomplete_rows(plan, part.table)

    def counted(part: Rows) -> tuple[int, int]:
        return part.table.rows, int(np.count_nonzero(incomplete(part)))

    def outcomes(part: Rows) -> set[Label]:
        """Two are enough to show that the target varies."""
        labels = part.target.labels()
        present = np.flatnonzero(labels.counts()[:-1])[:2]
        return {0, 1} if part.others else {labels.levels[at] for at in present}

    def gappy(part: Rows) -> set[str]:
        return {e.label for e in plan.factors if incomplete_rows(Plan(((e,),)), part.table).any()}

    total, gone = rows.reduce(counted, lambda a, b: (a[0] + b[0], a[1] + b[1]))
    if not gone:
        return rows, 0
    if gone < total:
        left = _without(rows, incomplete, gone, total, "with a missing predictor", notes)
        if len(left.reduce(outcomes, or_)) > 1 or len(rows.reduce(outcomes, or_)) == 1:
            return left, gone
    labels = rows.reduce(gappy, or_)
    raise OddsmithError(
        f"Without the rows that have gaps in "
        f"{listing(each.label for each in plan.factors if each.label in labels)}, the target does "
        "not vary or no rows are left. Use missing='fill', or leave those columns out."
    )


def complete_rows(plan: Plan, codes: bool, rows: Rows) -> Mask:
    """Marks those with every predictor. With `codes`, a special code counts as a gap."""
    return ~incomplete_rows(plan, rows.table, codes)


def rows_where(
    rows: Data[Rows], wanted: Callable[[Rows], Mask], which: str, notes: list[Note]
) -> Data[Rows]:
    """The very same object if all are wanted. `which` describes the others, for the note."""

    def counted(part: Rows) -> Any:
        return np.array([part.table.rows, np.count_nonzero(~wanted(part))])

    total, gone = rows.reduce(counted, add).tolist()
    return _without(rows, lambda part: ~wanted(part), gone, total, which, notes) if gone else rows


def filtered(rows: Data[Rows], wanted: Callable[[Rows], Mask]) -> Data[Rows]:
    """As `rows_where`, but with no pass to count them and no note."""
    may_vanish = not isinstance(rows, InMemory)

    def rest(part: Rows) -> Rows | None:
        kept = np.flatnonzero(wanted(part))
        if may_vanish and not len(kept):
            return None
        return part if len(kept) == part.table.rows else part.take(kept)

    return rows.map(rest)


def _without(
    rows: Data[Rows],
    unwanted: Callable[[Rows], Mask],
    gone: int,
    total: int,
    reason: str,
    notes: list[Note],
) -> Data[Rows]:
    if gone == total:
        raise OddsmithError(f"No rows are left without those {reason}. Check the data.")
    notes.append(RowsLeftOut(gone, reason))
    return filtered(rows, lambda part: ~unwanted(part))
