"""LIBSVM files: on each line a label, then `index:value` for every entry that is not zero."""

import io
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from oddsmith.io.columns.base import Column, NumberColumn
from oddsmith.io.table import Table, require_room, sparse_table

LABEL = "label"
MOST_INDEX = 5_000_000
LIBSVM_START = (
    rb"(?:\s*#.*\n)*\s*(?:[+-]?[\d.]+\s*\n){0,99}[+-]?[\d.]+[ \t]+(qid:\d+ +)?\d+:[-+\d.]\S*(\s|$)"
)
_FEATURE = re.compile(r"x(0|[1-9]\d{0,8})")


class LibsvmTable(Table):
    """Index 7 is the column x7, which is all zeros if it never occurs.

    Any other name means the label, so a model's target is found whatever it is called.
    """

    def has(self, name: str) -> bool:
        return name == LABEL or _FEATURE.fullmatch(name) is not None

    def spellings(self, name: str) -> list[str]:
        return [name if self.has(name) else LABEL]

    def column(self, name: str) -> Column:
        if not _FEATURE.fullmatch(name):
            return self.convert(0)
        values = self.matrix_of([name]).toarray()[:, 0]
        return NumberColumn(name, self.convert(0).origin, values)

    def original(self, name: str) -> Any:
        return self.column(name).numbers()

    def matrix_of(self, names: Sequence[str]) -> Any:
        if not all(map(_FEATURE.fullmatch, names)):
            return None
        indices, matrix = np.array([int(name[1:]) for name in names], dtype=np.intp), self.source
        shape = self.rows, max(matrix.shape[1], indices.max(initial=0) + 1)
        return type(matrix)((matrix.data, matrix.indices, matrix.indptr), shape)[:, indices]

    def take(self, rows: Any) -> Table:
        label = self.convert(0).take(rows)
        return LibsvmTable(self.names, len(rows), lambda _: label, source=self.source[rows])


def read_libsvm(text: bytes, source: object, dialect: Any) -> Table:
    from sklearn.datasets import load_svmlight_file

    matrix, labels = load_svmlight_file(io.BytesIO(text), zero_based=True)
    require_room(source, 0, matrix.shape[1] - 1, MOST_INDEX)
    names = [LABEL, *(f"x{index}" for index in np.unique(matrix.indices).tolist())]
    label, matrix = NumberColumn(LABEL, None, labels), sparse_table(matrix, ()).matrix
    return LibsvmTable(names, len(labels), lambda _: label, source=matrix)
