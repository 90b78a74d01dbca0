"""A frame of results as plain text, with one precision in each column."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from oddsmith.report import numbers
from oddsmith.util.wording import printable


def frame_text(frame: pd.DataFrame) -> str:
    shown = pd.DataFrame({at: _cells(*each) for at, each in enumerate(frame.items())})
    shown.columns = frame.columns.map(lambda name: printable(str(name)))
    shown.index = frame.rename(index=_name).index
    text = shown.to_string(index=any(frame.index.names))
    return "\n".join(line.rstrip() for line in text.splitlines())


def _name(label: Any) -> str:
    return printable(f"{label:.10g}" if isinstance(label, float) else str(label))


def _cells(title: Any, column: pd.Series) -> list[str]:
    column = column.infer_objects()
    if column.dtype.kind in "iuf":
        values = column.to_numpy(float, na_value=np.nan)
        write = _writer(str(title), np.abs(values[np.isfinite(values)]))
        return ["" if np.isnan(e) else str(e) if np.isinf(e) else write(e) for e in values]
    words = ["" if pd.isna(each) else _name(each) for each in column]
    width = max(map(len, [*words, str(title)]))
    return [each.ljust(width) for each in words]


def _writer(title: str, sizes: Any) -> Callable[[float], str]:
    if title.endswith("p_value"):
        return partial(numbers.p_value, decimals=4)
    if not (sizes % 1).any():
        return numbers.whole
    # A figure that is far smaller than the usual one needs no digits of its own.
    sizes = sizes[sizes > 0]
    return numbers.one_precision(max(sizes.min(), np.median(sizes) / 3), sizes.max())
