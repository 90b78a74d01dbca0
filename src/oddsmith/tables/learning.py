"""Learning a schema from the training rows."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from oddsmith.design.arrays import Floats, Mask
from oddsmith.errors import OddsmithError
from oddsmith.tables.columns import Column, Labels
from oddsmith.tables.schema import Schema
from oddsmith.tables.table import Table
from oddsmith.tables.terms import Category, Numeric, Term
from oddsmith.wording import count, listing, quote

MOST_COEFFICIENTS = 5000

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
    reference: bool,
    categorical: Collection[str] = (),
    drop_identifiers: bool,
) -> Schema:
    """A term for each named column. What is filled or left out goes into `notes`."""
    terms: list[Term] = []
    for name in names:
        column = table.column(name)
        if reason := reason_to_leave_out(column, categorical, drop_identifiers):
            notes.append(f"Left out {quote(name)}: {reason}.")
        elif name in categorical or column.kind() == "category":
            terms.append(_category(column, weights, reference, notes))
        else:
            terms.append(_numeric(column, weights, notes))
    return checked(Schema(tuple(terms)))


def checked(schema: Schema) -> Schema:
    if len(schema.names) > MOST_COEFFICIENTS:
        widest = max(schema.terms, key=lambda term: len(term.names))
        culprit = f"{len(widest.names):,} of them for {quote(widest.column)}, "
        raise OddsmithError(
            f"The model would have {len(schema.names):,} coefficients, "
            f"{culprit if widest.names[2:] else ''}and the limit is {MOST_COEFFICIENTS:,}. "
            "Exclude columns, or group rare levels."
        )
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
    present = ~np.isnan(values)
    if present.all():
        return Numeric(column.name, median(values, weights))
    fill = median(values[present], None if weights is None else weights[present])
    notes.append(
        f"{quote(column.name)} is missing in {count(len(values) - present.sum(), 'row')}: filled "
        f"with its median, {fill:g}, and marked by {column.name}[missing]."
    )
    return Numeric(column.name, fill, indicator=True)


def median(values: Floats, weights: Floats | None) -> float:
    """With whole weights, the median of the rows repeated that many times."""
    if weights is None:
        return float(np.median(values))
    order = np.argsort(values)
    running = np.cumsum(weights[order])
    lower, upper = np.searchsorted(running, running[-1] / 2 * np.array([1 - 1e-14, 1 + 1e-14]))
    return float(values[order[lower]] / 2 + values[order[upper]] / 2)


def _category(
    column: Column, weights: Floats | None, reference: bool, notes: list[str]
) -> Category:
    labels: Labels = column.labels()
    counts = labels.counts(weights)
    every: list[str | None] = [*map(str, labels.levels), None]
    levels = tuple(every[place] for place in np.flatnonzero(counts))
    shares = counts[counts > 0] / counts.sum()
    term = Category(column.name, levels, tuple(shares.tolist()), reference)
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
