"""Learning one factor of a term: its fill value, levels, knots, bins or vocabulary."""

import numpy as np
from msgspec.structs import replace as changed

from oddsmith.design.arrays import Floats, Mask
from oddsmith.errors import OddsmithError
from oddsmith.schema.binning import bin_levels, bin_numbers
from oddsmith.schema.bins import Binning, Bins
from oddsmith.schema.category import Category
from oddsmith.schema.curves import Computed, Polynomial, Spline, harrell_knots, orthogonal_constants
from oddsmith.schema.expression import Expression, Is, Step, Variable
from oddsmith.schema.markers import rare_characters, without_markers
from oddsmith.schema.notation import PLAIN, Notation
from oddsmith.schema.plan import Wanted
from oddsmith.schema.quantiles import median
from oddsmith.schema.reader import Reader
from oddsmith.schema.terms import Factor
from oddsmith.schema.words import Text, learn_text
from oddsmith.tables.columns import Column, is_missing_marker, match_labels
from oddsmith.tables.dialect import DateOrder
from oddsmith.tables.table import Table
from oddsmith.wording import count, listing, quote, suggestion

MOST_LEVELS = 1_000_000
# Fewer would often all have one outcome, and their coefficient would say nothing.
_FEWEST_GAPS = 10


def learn_variable(
    column: Column, weights: Floats | None, special: tuple[float, ...], notation: Notation
) -> Variable:
    values, order = _values(column, notation)
    if order is None and notation == PLAIN and column.is_complete and not special:
        return Variable(column.name, median(values, weights), False)
    absent = np.isnan(values)
    if not (present := ~absent & ~np.isin(values, special)).any():
        raise OddsmithError(f"Column {quote(column.name)} has no values. Leave it out.")
    fill = median(values[present], None if weights is None else weights[present])
    return Variable(column.name, fill, bool(absent.any()), order, special, notation)


def _values(column: Column, notation: Notation) -> tuple[Floats, DateOrder | None]:
    if column.kind() == "date":
        return column.days(None, notation.last_year)
    return notation.numbers(column), None


def are_many(absent: Mask, weights: Floats | None) -> bool:
    """Whether gaps are enough for a coefficient of their own."""
    rows = max(np.count_nonzero(absent), 0 if weights is None else weights @ absent)
    return bool(rows >= _FEWEST_GAPS)


def learn_factor(
    wanted: Wanted,
    table: Table,
    weights: Floats | None,
    variables: dict[str, Variable],
    notes: list[str],
) -> Factor | Text:
    label = wanted.label
    if wanted.form == "category":
        return _category(table.column(label), weights, wanted.reference, notes, binned=False)
    if wanted.form == "text":
        text = learn_text(table.column(label))
        notes.append(
            f"{quote(label)} is free text, taken as {count(len(text.words), 'word')} and "
            f"{count(len(text.runs), 'run')} of characters."
        )
        return text

    def learnt(step: Step) -> Step:
        if not isinstance(step, Is):
            return variables[step.column] if isinstance(step, Variable) else step
        _require_level(table.column(step.column), step.label)
        labels = table.column(step.column).labels()
        return changed(step, characters=rare_characters([*labels.levels, *labels.respelt]))

    expression = Expression(wanted.expression.text, tuple(map(learnt, wanted.expression.steps)))
    if wanted.form == "plain":
        return Computed(label, expression)
    if wanted.form == "raw":
        return Polynomial(label, expression, (0.0,) * wanted.size)
    values = expression.values(Reader(table, keeps_gaps=True))
    if not (present := ~np.isnan(values)).all():
        values, weights = values[present], None if weights is None else weights[present]
    if wanted.form == "poly":
        return Polynomial(
            label, expression, *orthogonal_constants(values, weights, wanted.size, label)
        )
    knots = wanted.points or harrell_knots(values, weights, wanted.size, label)
    notes.append(f"{label} has knots at {', '.join(f'{knot:g}' for knot in knots)}.")
    return Spline(label, expression, knots, wanted.size)


def learn_bins(
    wanted: Wanted,
    asked: Binning,
    table: Table,
    events: Floats,
    weights: Floats | None,
    notation: Notation,
) -> Bins:
    column, counts = table.column(wanted.label), np.ones(table.rows) if weights is None else weights
    if wanted.form == "text" or (wanted.form == "category" and asked.cuts):
        raise OddsmithError(
            f"{quote(column.name)} holds text, which cannot be cut into ranges. Leave it out."
        )
    if wanted.form == "category":
        return bin_levels(
            _category(column, weights, None, [], binned=True), Reader(table), events, counts, asked
        )
    bins = bin_numbers(column.name, *_values(column, notation), events, counts, asked)
    return changed(bins, notation=notation)


def _require_level(column: Column, level: str) -> int:
    levels = column.labels().levels
    (place,) = match_labels([level], levels)
    if place is None:
        hint = suggestion(level, list(map(str, levels)), "levels")
        raise OddsmithError(f"Column {quote(column.name)} has no level {quote(level)}. {hint}")
    return place


def _category(
    column: Column, weights: Floats | None, reference: str | None, notes: list[str], binned: bool
) -> Category:
    labels, name = column.labels(), quote(column.name)
    if reference is None or not is_missing_marker(reference):
        labels = without_markers(labels)
    counts = labels.counts(weights)
    present, expected = np.flatnonzero(counts).tolist(), bool(counts[-1])
    if expected and present[1:] and not (binned or are_many(labels.codes < 0, weights)):
        present.pop()
    if len(present) > MOST_LEVELS:
        raise OddsmithError(
            f"{name} has {len(present):,} levels, and the limit is {MOST_LEVELS:,}. Leave it out, "
            "or group its rare levels."
        )
    if reference is not None:
        first = _require_level(column, reference)
        present.sort(key=lambda place: place != first)
    levels = tuple(str(labels.levels[at]) if at < len(labels.levels) else None for at in present)
    shares = tuple((counts[present] / counts[present].sum()).tolist())
    term = Category(
        column.name, levels, shares, True, expected, False, rare_characters(labels.respelt)
    )
    if len(levels) == 1:
        notes.append(f"{name} has only one level, so it has no effect.")
    if labels.respelt:
        notes.append(
            f"In {name}, read {listing(labels.respelt)} as the same label in other letter case. To "
            "keep such labels apart, use keep_case=True (--keep-case)."
        )
    return term
