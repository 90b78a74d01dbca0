"""Learning a schema from the training rows."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from oddsmith.design.arrays import Floats, Mask
from oddsmith.design.matrix import LARGE
from oddsmith.engine.workers import in_order
from oddsmith.errors import OddsmithError
from oddsmith.tables.columns import Column, Labels
from oddsmith.tables.schema import Schema
from oddsmith.tables.table import Table
from oddsmith.tables.terms import Category, Numeric, Term
from oddsmith.wording import count, listing, quote

# Whole numbers that never repeat may be years, doses or amounts, so they need a telling name too.
_IDENTIFIER_NAME = re.compile(
    r"(^|.* )(id|uuid|guid|uid|identifier|key|mrn)( no| number)?|id .*|unnamed \d+|index|idx|no"
    r"|(row|record|case|patient|subject|participant|respondent|customer|client|member|user|account"
    r"|loan|application|order|invoice|policy|serial|sample|passenger|employee)"
    r" ?(id|no|nr|num|number|code|names?)?"
)
# Fewer rows than this can all differ by chance.
_FEWEST_FOR_AN_IDENTIFIER = 10


def learn_schema(
    table: Table,
    names: Sequence[str],
    weights: Floats | None,
    notes: list[str],
    *,
    categorical: Collection[str] = (),
    drop_identifiers: bool,
    threads: int,
) -> Schema:
    """A term for each named column. What is filled or left out goes into `notes`."""

    def learn(column: Column) -> tuple[Term | None, list[str]]:
        own: list[str] = []
        if reason := reason_to_leave_out(column, categorical, drop_identifiers):
            return None, [f"Left out {quote(column.name)}: {reason}."]
        if column.name in categorical or column.kind() == "category":
            return _category(column, weights, own), own
        return _numeric(column, weights, own), own

    threads = threads if table.rows * len(names) >= LARGE else 1
    learnt = list(in_order(learn, [table.column(name) for name in names], threads))
    notes += [note for _, own in learnt for note in own]
    return checked(Schema([term for term, _ in learnt if term]))


def checked(schema: Schema) -> Schema:
    if len(set(schema.names)) < len(schema.names):
        name = Counter(schema.names).most_common(1)[0][0]
        raise OddsmithError(f"Two coefficients would be named {quote(name)}. Rename that column.")
    return schema


def gaps(column: Column, categorical: Collection[str]) -> Mask:
    if column.name in categorical or column.kind() == "category":
        return column.labels().codes < 0
    return np.isnan(column.numbers())


def reason_to_leave_out(
    column: Column, categorical: Collection[str], drop_identifiers: bool
) -> str | None:
    if column.name not in categorical:
        if column.kind() == "date":
            raise OddsmithError(
                f"Column {quote(column.name)} holds dates or times. Convert it to a number, such "
                "as days since some date, mark it as categorical, or exclude it."
            )
        if drop_identifiers and _is_identifier(column):
            return "it differs from row to row, as a record identifier does"
    return "it has no values" if gaps(column, categorical).all() else None


def _is_identifier(column: Column) -> bool:
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name)).strip()
    named = _IDENTIFIER_NAME.fullmatch(words.casefold()) is not None
    is_text = column.kind() == "category"
    if not (named or is_text):
        return False
    labels = column.labels()
    counts = labels.counts()[:-1]
    rows, distinct = counts.sum(), np.count_nonzero(counts)
    if is_text:
        many = rows >= _FEWEST_FOR_AN_IDENTIFIER
        return bool(distinct > rows / 2 and named) or bool(many and distinct >= 0.9 * rows)
    if not all(str(level).isdecimal() for level in labels.levels) or distinct < max(0.9 * rows, 3):
        return False
    # A bare "loan" or "account" may be an amount, which would not run through nearly every number.
    bare = " " not in words and not words.casefold().endswith(("id", "mrn", "key", "no", "number"))
    values = column.numbers()
    return not bare or bool(np.nanmax(values) - np.nanmin(values) < 2 * distinct)


def _numeric(column: Column, weights: Floats | None, notes: list[str]) -> Numeric:
    values = column.numbers()
    if column.is_complete:
        return Numeric(column.name, median(values, weights))
    present = ~np.isnan(values)
    fill = median(values[present], None if weights is None else weights[present])
    notes.append(
        f"{quote(column.name)} is missing in {count(len(values) - present.sum(), 'row')}: filled "
        f"with its median, {fill:g}, and marked by {column.name}[missing]."
    )
    return Numeric(column.name, fill, indicator=True)


def median(values: Floats, weights: Floats | None) -> float:
    """With whole weights, the median of the rows repeated that many times."""
    if weights is None:
        # Several times faster than `np.median`, which looks for two places at once.
        half = len(values) // 2
        split = np.partition(values, half)
        return float(split[half] if len(values) % 2 else split[:half].max() / 2 + split[half] / 2)
    order = np.argsort(values)
    running = np.cumsum(weights[order])
    lower, upper = np.searchsorted(running, running[-1] / 2 * np.array([1 - 1e-14, 1 + 1e-14]))
    return float(values[order[lower]] / 2 + values[order[upper]] / 2)


def _category(column: Column, weights: Floats | None, notes: list[str]) -> Category:
    labels: Labels = column.labels()
    counts = labels.counts(weights)
    every: list[str | None] = [*map(str, labels.levels), None]
    levels = tuple(every[place] for place in np.flatnonzero(counts))
    shares = counts[counts > 0] / counts.sum()
    term = Category(column.name, levels, tuple(shares.tolist()), reference=True)
    if counts[-1]:
        notes.append(
            f"{quote(column.name)} is missing in {count((labels.codes < 0).sum(), 'row')}: they "
            f"form the level {term.names[-1]}."
        )
    if len(levels) == 1:
        notes.append(f"{quote(column.name)} has only one level, so it has no effect.")
    spellings = Counter(level.casefold() for level in levels if level)
    if alike := [level for level in levels if level and spellings[level.casefold()] > 1]:
        notes.append(
            f"In {quote(column.name)}, {listing(alike)} are separate levels, though some differ "
            "only in letter case."
        )
    return term
