"""A frame of results as plain text, with one precision in each column."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from oddsmith.report import numbers
from oddsmith.util.wording import printable


def frame_text(frame: pd.DataFrame) -> str:
    decimals = _decimals_of_effects(frame)
    columns = [_cells(_name(title), column, decimals) for title, column in frame.items()]
    shown = pd.DataFrame({at: cells for at, (_, *cells) in enumerate(columns)})
    shown.columns = pd.Index([f" {title}" for title, *_ in columns], name=frame.columns.name)
    shown.index = frame.rename(index=_name).index
    text = shown.to_string(index=any(frame.index.names))
    return "\n".join(line.rstrip() for line in text.splitlines())


def _decimals_of_effects(frame: pd.DataFrame) -> int | None:
    """Enough to show two digits of the least standard error, as units may differ widely by row."""
    if "std_error" not in frame or not len(errors := frame["std_error"][frame["std_error"] > 0]):
        return None
    return int(np.clip(1 - np.floor(np.log10(float(errors.min()))), 3, 15))


def _name(label: Any) -> str:
    return printable(f"{label:.10g}" if isinstance(label, float) else str(label))


def _cells(title: str, column: pd.Series, decimals: int | None) -> list[str]:
    """The title, and then each value. Words are flush left."""
    column = column.infer_objects()
    if column.dtype.kind in "iuf":
        values = column.to_numpy(float, na_value=np.nan)
        write = _writer(title, np.abs(values[np.isfinite(values)]), decimals)
        return [
            title,
            *("" if np.isnan(e) else str(e) if np.isinf(e) else write(e) for e in values),
        ]
    words = [title, *("" if pd.isna(each) else _name(each) for each in column)]
    width = max(map(len, words))
    return [each.ljust(width) for each in words]


def _writer(title: str, sizes: Any, decimals: int | None) -> Callable[[float], str]:
    if title.endswith("p_value"):
        return partial(numbers.p_value, decimals=4)
    if not (sizes % 1).any():
        return numbers.whole
    if decimals is not None and title not in ("statistic", "df"):
        return partial(numbers.fixed, decimals=decimals)
    # A figure that is far smaller than the usual one needs no digits of its own.
    sizes = sizes[sizes > 0]
    return numbers.one_precision(max(sizes.min(), np.median(sizes) / 3), sizes.max())
