"""One column of a table, read as numbers, dates or labels on request.

The names here need only NumPy. Columns of text need Arrow, and are imported from `text.py`.
"""

from oddsmith.io.columns.base import CategoryColumn, Column, DateColumn, NumberColumn
from oddsmith.io.columns.labels import (
    MISSING_MARKERS,
    NOT_AVAILABLE,
    KnownLabels,
    Labels,
    ValueLabel,
    ValueLabels,
    has_value_labels,
    is_missing_marker,
    label_key,
    match_labels,
    plain_number,
)
from oddsmith.options import Label

__all__ = [
    "MISSING_MARKERS",
    "NOT_AVAILABLE",
    "CategoryColumn",
    "Column",
    "DateColumn",
    "KnownLabels",
    "Label",
    "Labels",
    "NumberColumn",
    "ValueLabel",
    "ValueLabels",
    "has_value_labels",
    "is_missing_marker",
    "label_key",
    "match_labels",
    "plain_number",
]
