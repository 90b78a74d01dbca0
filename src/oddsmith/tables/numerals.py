"""Numbers as people write them, with either decimal mark."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.design.arrays import Floats
from oddsmith.tables.dialect import Decimal
from oddsmith.tables.patterns import Unreadable, matches

# Enough rows to show a file's decimal mark, and few enough columns to keep that quick.
_SNIFFED_ROWS, _SNIFFED_COLUMNS = 500, 200
_EXPONENT = r"([eE][+-]?\d+)?"
_GROUPED = r"[1-9]\d{0,2}(,\d\d\d?)*,\d{3}(\.\d*)?"  # India groups by twos.
_FORMS = {
    ".": rf"[+-]?((\d+\.?\d*|\.\d+){_EXPONENT}|(?i:inf(inity)?)|{_GROUPED})",
    ",": rf"[+-]?((\d+,?\d*|,\d+){_EXPONENT}|[1-9]\d{{0,2}}(\.\d{{3}})+(,\d*)?)",
}
# Amounts with a currency or per cent sign, brackets, or other marks between the thousands.
_DECORATED = r"[(+\-−]?\p{Sc}?\s?[\-−]?\d[\d.,'’\p{Zs}]*(%|\p{Sc})?[)\-]?"  # noqa: RUF001
NUMERAL = "|".join([*_FORMS.values(), _DECORATED])
BOOLEAN = "(?i:true|false)"
_SPACED_THOUSANDS = r"[^\d]*\d{1,3}(['’\p{Zs}]\d{3})+([.,]\d*)?[^\d]*"  # noqa: RUF001


def floats(values: Any) -> Floats:
    return np.asarray(values.cast(pa.float64()))


def evident_decimal(cells: Any) -> Decimal | None:
    """The mark of an Arrow table of text, if some columns can be read only that way."""
    marks: set[Decimal] = set()
    for values in cells.slice(0, _SNIFFED_ROWS).columns[:_SNIFFED_COLUMNS]:
        values = pc.utf8_trim_whitespace(values)
        point, comma = (matches(values, form) for form in _FORMS.values())
        if (point | comma).sum() > (len(values) - values.null_count) / 2:
            marks |= {"."} if (point & ~comma).any() else set()
            marks |= {","} if (comma & ~point).any() else set()
    return marks.pop() if len(marks) == 1 else None


def parse_numerals(
    values: Any, stated: Decimal | None, evident: Decimal | None, doubts_points: bool
) -> Floats:
    """NaN for a null. `evident` is what the rest of the file suggests."""
    absent = np.asarray(values.is_null())
    truths = matches(values, BOOLEAN)
    wrong = ~(truths | absent)
    if truths.any() and wrong.any() and truths.sum() > matches(values, NUMERAL).sum():
        raise Unreadable(wrong, "True or false is needed there. Correct it.")
    if (truths | absent).all():
        return floats(pc.equal(pc.utf8_lower(values), "true"))
    values = _undecorated(values)
    point, comma = (matches(values, form) | absent for form in _FORMS.values())
    mark = stated
    if mark is None and point.all() and comma.all():
        mark = evident
        if (
            mark is None
            and (unclear := matches(values, ".*[,.].*" if doubts_points else ".*,.*")).any()
        ):
            raise Unreadable(
                unclear,
                "Its mark may be for decimals or thousands. Name the decimal mark with "
                "oddsmith.read(data, decimal=',') or '.' (--decimal).",
            )
    has_comma = mark == "," if mark else comma.sum() > point.sum()
    if (wrong := ~(comma if has_comma else point)).any():
        raise Unreadable(
            wrong,
            "A plain number is needed there. Correct it, or leave it empty if it is missing. If "
            "the column holds categories, fit with it as a pandas categorical, or name it in "
            "oddsmith.fit(categorical=) (--categorical).",
        )
    if has_comma:
        return floats(pc.replace_substring(pc.replace_substring(values, ".", ""), ",", "."))
    return floats(pc.replace_substring(values, ",", ""))


def _undecorated(values: Any) -> Any:
    """Without what changes no value: spaces between thousands, and a column's one currency."""
    spaced = pc.replace_substring_regex(values, r"['’\p{Zs}]", "")  # noqa: RUF001
    values = pc.if_else(matches(values, _SPACED_THOUSANDS), spaced, values)
    signs = pc.value_counts(pc.extract_regex(values, r"(?P<sign>\p{Sc})").drop_null().field(0))
    if len(signs):  # The commonest, so that the cells in another currency are the ones at fault.
        sign = signs.field("values")[int(np.argmax(signs.field("counts")))].as_py()
        values = pc.replace_substring_regex(values, rf"\p{{Zs}}?[{sign}]\p{{Zs}}?", "")
    return pc.replace_substring(values, "\N{MINUS SIGN}", "-")
