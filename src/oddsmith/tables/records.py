"""JSON records from many senders as one table, in which no cell bears on how another is read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.caching import cached_property
from oddsmith.tables.columns import Column, Kind, Labels, NumberColumn, plain_number
from oddsmith.tables.dialect import PLAIN, Decimal
from oddsmith.tables.normal_forms import normalized
from oddsmith.tables.text import TextColumn

_NUMBER_TYPES = {int, float, type(None)}


@dataclass(frozen=True)
class LoneCells(TextColumn):
    """Each is read as it would be in a table of one row."""

    def kind(self) -> Kind:
        return "category"

    def _parsed(self, parse: Callable[..., Any], codes: dict[str, float], *how: Any) -> Any:
        return super()._parsed(_alone(parse), codes, *how)

    @cached_property
    def _labels(self) -> Labels:
        """Unlike a column's, they are not merged by letter case. A model matches each itself."""
        places: dict[str, int] = {}
        spelt = pc.replace_substring_regex(self._distinct, r"^(-?(?:0|[1-9]\d{0,14}))\.0*$", r"\1")
        codes = [
            places.setdefault(normalized("NFC", each), len(places)) for each in spelt.to_pylist()
        ]
        return Labels(np.array([*codes, -1], np.int32)[self._codes], list(places))


def lone_column(name: str, values: list[Any], holds_numbers: bool, mark: Decimal | None) -> Column:
    """Of JSON's single values. `mark` is training's, by which text would be read."""
    types = set(map(type, values))
    if holds_numbers and types <= _NUMBER_TYPES:
        return NumberColumn(name, None, np.array(values, np.float64))
    if not types <= {str, type(None)}:
        values = [_spelt(value, mark) for value in values]
    try:
        texts = pa.array(values, pa.large_string())
    except UnicodeEncodeError:  # JSON can spell half of a surrogate pair, as cut-off text has.
        texts = pa.array([value and _whole(value) for value in values], pa.large_string())
    return LoneCells(name, None, pa.chunked_array([texts]), True, PLAIN)


def _spelt(value: Any, mark: Decimal | None) -> str | None:
    if type(value) is not float:
        return None if value is None else str(value)
    return None if value != value else str(plain_number(value)).replace(".", mark or ".")


def _whole(text: str) -> str:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


@cache
def _alone(parse: Callable[..., Any]) -> Callable[..., Any]:
    return partial(parse, alone=True)
