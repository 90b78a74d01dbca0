"""Numbers as people write them, with a unit and either decimal mark."""

import re
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.io.columns.base import ParsedNumbers
from oddsmith.io.columns.patterns import evidence_counts, matches, require_readable, suited
from oddsmith.linalg.arrays import Floats, Mask
from oddsmith.options import DecimalMark

# Enough rows to show a file's decimal mark, and few enough columns to keep that quick.
SNIFFED_ROWS, _SNIFFED_COLUMNS = 500, 200
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_GROUPED = r"[1-9]\d{0,2}(,\d\d\d?)*,\d{3}(\.\d*)?"  # India groups by twos.
_FORMS = {
    ".": rf"[+-]?((\d+\.?\d*|\.\d+){_EXPONENT}|(?i:inf(inity)?)|{_GROUPED})",
    ",": rf"[+-]?((\d+,?\d*|,\d+){_EXPONENT}|[1-9]\d{{0,2}}(\.\d{{3}})+(,\d*)?)",
}
_CURRENCY_CODE = r"USD|EUR|GBP|CHF|CAD|AUD|JPY|CNY|INR|Rs\.?"
_CURRENCY = rf"(?:[A-Z]{{0,2}}\p{{Sc}}|{_CURRENCY_CODE})"
_UNIT = r"\p{Sc}|[%‰°/\pL]{1,12}(?:[²³.]|m[23])?(?: [\p{Ll}/]{1,8})?"
# This is wider than `_FORMS`, so that an amount in brackets is an error rather than a label.
NUMERAL = (
    rf"(?P<sign>[(+\-−]?)(?P<before>{_CURRENCY})?\p{{Zs}}?"  # noqa: RUF001
    rf"(?P<digits>[\-−]?[.,]?\d(?:[\d.,'’\p{{Zs}}]*[\d.,])?{_EXPONENT}|(?i:inf(?:inity)?$))"  # noqa: RUF001
    rf"\p{{Zs}}?(?P<after>{_UNIT})?(?P<end>[)\-]?)"
)
LIKE_A_NUMERAL = re.compile(
    rf"[(+\-−]?([A-Z]{{0,2}}[^\w\s<=>.,-]|{_CURRENCY_CODE})?\s?"  # noqa: RUF001
    r"([-−]?[.,]?\d[\d.,'’\s]*+([eE][+-]?\d++)?|(?i:inf))"  # noqa: RUF001
    r"\s?\S{0,15}( \S{1,9})?\Z"
)
"""It matches every `NUMERAL` and little else, and Python's own `re` tests it at little cost."""
BOOLEAN = "(?i:true|false)"
_SPACED_THOUSANDS = r"[^\d]*\d{1,3}(['’\p{Zs}]\d{3})+([.,]\d*)?[^\d]*"  # noqa: RUF001
_UNCLEAR_MARK = (
    "Its mark may be for decimals or thousands. Name the decimal mark with "
    "oddsmith.read(data, decimal=',') or '.'."
)
_IF_CATEGORIES = "If the column holds categories, name it in categorical= of oddsmith.fit()."


def as_floats(values: Any) -> Floats:
    return np.asarray(values.cast(pa.float64()))


def evident_decimal(cells: Any) -> DecimalMark | None:
    """The decimal mark of an Arrow table of text, if some columns can be read only that way."""
    marks: set[DecimalMark] = set()
    for values in cells.slice(0, SNIFFED_ROWS).columns[:_SNIFFED_COLUMNS]:
        values = pc.utf8_trim_whitespace(values)
        point, comma = (matches(values, form) for form in _FORMS.values())
        if (point | comma).sum() > (len(values) - values.null_count) / 2:
            if (point & ~comma).any():
                marks.add(".")
            if (comma & ~point).any():
                marks.add(",")
    return marks.pop() if len(marks) == 1 else None


def split_units(values: Any) -> tuple[Any, Any]:
    """Each value without its unit, and that unit in lower case and singular ("" for none)."""
    values = pc.replace_substring(values.cast(pa.string()), "\N{MINUS SIGN}", "-")
    sign, before, digits, after, end = pc.extract_regex(
        values, suited(f"^{NUMERAL}$", values)
    ).flatten()
    bare = pc.coalesce(pc.binary_join_element_wise(sign, digits, end, ""), values)
    units = pc.utf8_lower(pc.binary_join_element_wise(before, after, "")).fill_null("")
    return bare, pc.replace_substring_regex(units, suited(r"(\pL\pL)s\.?$|\.$", units), r"\1")


def parse_numerals(
    values: Any,
    unit: str | None,
    stated: DecimalMark | None,
    likely: DecimalMark | None,
    doubts: bool,
    alone: bool,
) -> ParsedNumbers:
    """Read an Arrow array of text as numbers, with NaN for a null.

    Args:
        values: The texts.
        unit: Training's unit, which is "" if it had none, or `None` in training itself.
        stated: The decimal mark that the user named.
        likely: The mark to assume if the values could be read with either.
        doubts: Whether even 1.234 is unclear, as it is in a file delimited by semicolons.
        alone: Whether each value is read as it would be in a table of one row.
    """
    absent, truths = np.asarray(values.is_null()), matches(values, BOOLEAN)
    if truths.any():
        values = _truths_as_digits(values, truths, absent, alone)
    if (truths | absent).all():
        return as_floats(values), "", None

    values, unit, units = _without_unit(values, unit, alone)
    unspaced = pc.replace_substring_regex(values, r"['’\p{Zs}]", "")  # noqa: RUF001
    values = pc.if_else(matches(values, _SPACED_THOUSANDS), unspaced, values)

    fits_point, fits_comma = (matches(values, form) | absent for form in _FORMS.values())
    has_mark = matches(values, ".*[,.].*")
    uses_comma = np.full(len(absent), stated == ",")
    if stated is None:
        fits_either = evidence_counts(~(fits_point & fits_comma), alone) == 0
        favours_comma = evidence_counts(fits_comma, alone) > evidence_counts(fits_point, alone)
        uses_comma = np.where(fits_either, likely == ",", favours_comma)
        if likely is None:
            # After $ or £, a comma separates thousands.
            unclear = has_mark if doubts else matches(values, ".*,.*") & ~matches(units, "[$£]")
            require_readable(~(unclear & fits_either), _UNCLEAR_MARK)
    remedy = "A plain number is needed there. Correct it, or leave it empty if it is missing."
    require_readable(np.where(uses_comma, fits_comma, fits_point), f"{remedy} {_IF_CATEGORIES}")

    if uses_comma.any():
        swapped = pc.replace_substring(pc.replace_substring(values, ".", ""), ",", ".")
        values = pc.if_else(uses_comma, swapped, values)
    mark: DecimalMark = "," if uses_comma.any() else "."
    return as_floats(pc.replace_substring(values, ",", "")), unit, mark if has_mark.any() else None


def _truths_as_digits(values: Any, truths: Mask, absent: Mask, alone: bool) -> Any:
    """With 1 and 0 for true and false, if those outnumber the numerals."""
    are_truths = evidence_counts(truths, alone) > evidence_counts(matches(values, NUMERAL), alone)
    require_readable(truths | absent | ~are_truths, "True or false is needed there. Correct it.")
    digits = pc.if_else(pc.equal(pc.utf8_lower(values), "true"), "1", "0")
    return pc.if_else(are_truths, digits.cast(values.type), values)


def _without_unit(values: Any, trained: str | None, alone: bool) -> tuple[Any, str, Any]:
    """The bare values, the column's unit, and the unit in which each value is read."""
    bare, units = split_units(values)
    named = matches(units, ".+")
    found = mode(units.filter(named).to_pylist() or [""])
    # A currency sign changes no value, so it is allowed even where training had no unit.
    is_currency = matches(pa.array([found]), r"\p{Sc}")[0]
    unit = trained or (found if trained is None or is_currency else "")
    expected = pa.repeat(unit, len(units))
    if alone and not trained:
        expected = pc.if_else(matches(units, r"\p{Sc}"), units, "")
    odd = named & np.asarray(pc.not_equal(units, expected))
    if trained is None and not (is_currency or odd.any()):
        # 500 beside 12k is in another unit. Whichever way of writing is rarer is the mistake.
        odd = min(named, ~named & matches(bare, r"[^\pL]*[1-9].*"), key=np.count_nonzero)
    others = "other rows" if trained is None else f"training, which had {trained or 'none'}"
    require_readable(
        ~odd, f"Its unit is not that of {others}. Convert or correct it. {_IF_CATEGORIES}"
    )
    return bare, unit, expected
