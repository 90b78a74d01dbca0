"""The columns that are not predictors: weights, offsets and groups."""

import numpy as np

from oddsmith.design.arrays import Floats, Indices
from oddsmith.tables.columns import Column


def read_offset(column: Column) -> Floats:
    return _complete(column, "Every row needs an offset: supply it, or use 0 for none.")


def read_weights(column: Column) -> Floats:
    weights = _complete(column, "Every row needs a weight: supply it, or use 0 to skip the row.")
    if (negative := weights < 0).any():
        raise column.error(
            int(negative.argmax()),
            "a negative weight",
            "A weight counts how often its row occurs, so use 0 or more.",
        )
    return weights


def read_groups(column: Column) -> Indices:
    codes = column.labels().codes
    if (gaps := codes < 0).any():
        raise column.error(int(gaps.argmax()), "a missing value", "Every row needs its group.")
    return codes


def _complete(column: Column, remedy: str) -> Floats:
    values = column.numbers()
    if (gaps := np.isnan(values)).any():
        raise column.error(int(gaps.argmax()), "a missing value", remedy)
    return values
