"""Named columns of equal length, whatever they came from."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any

import numpy as np

from oddsmith.caching import cached_property
from oddsmith.design.arrays import Indices
from oddsmith.errors import OddsmithError
from oddsmith.memory import require_memory
from oddsmith.tables.columns import Column, NumberColumn
from oddsmith.wording import quote, suggestion


@dataclass(frozen=True)
class Table:
    """Columns are converted when first asked for, so those that a model ignores cannot fail."""

    names: Sequence[str]
    rows: int
    convert: Callable[[int], Column]
    index: Any = None
    """A pandas frame's index, which its predictions keep."""
    matrix: Any = None
    """All the columns as one float array, dense or CSR, where they are stored as one."""
    notes: tuple[str, ...] = ()
    source: Any = None
    """The Arrow table that a file was read into."""
    _converted: dict[int, Column] = field(default_factory=dict, repr=False)

    def has(self, name: str) -> bool:
        return bool(self._places(name))

    def spellings(self, name: str) -> list[str]:
        """The columns with this name or, failing that, with this name in other letter case."""
        if not (places := self._places(name)):
            hint = suggestion(str(name), self.names, "columns")
            raise OddsmithError(f"The data have no column {quote(name)}. {hint}")
        return [self.names[place] for place in places]

    def column(self, name: str) -> Column:
        places = self._places(name)
        if len(self.spellings(name)) > 1:
            raise OddsmithError(
                f"The data have {len(places)} columns named {quote(name)}. Give each its own name."
            )
        if places[0] not in self._converted:
            self._converted[places[0]] = self.convert(places[0])
        return self._converted[places[0]]

    def original(self, name: str) -> Any:
        """A file's column exactly as it was read, to be copied to the output."""
        return self.source.column(self.spellings(name)[0])

    def take(self, rows: Indices) -> "Table":
        def convert(place: int) -> Column:
            return self.column(self.names[place]).take(rows)

        # Sparse rows are cheap to copy, and dear to read a column at a time.
        matrix = self.matrix[rows] if hasattr(self.matrix, "tocsr") else None
        return Table(self.names, len(rows), convert, matrix=matrix)

    def renamed(self, names: Sequence[str] | None) -> "Table":
        titles = _numbered(len(self.names)) if names is None else names

        def convert(place: int) -> Column:
            return replace(self.convert(place), name=titles[place])

        return Table(titles, self.rows, convert, self.index, self.matrix)

    def _places(self, name: str) -> list[int]:
        if self._counts[name] == 1:
            return [self._positions[name]]
        folded = str(name).strip().casefold()
        return [
            place for place, other in enumerate(self.names) if other.strip().casefold() == folded
        ]

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(self.names)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}


def as_table(data: Any) -> Table:
    """From a path, a pandas, polars or pyarrow frame, a dict of columns or a matrix of numbers."""
    if isinstance(data, Table):
        return data
    if isinstance(data, np.ndarray) and data.ndim == 2 and data.dtype.kind in "biuf":
        return matrix_table(data)
    if hasattr(data, "tocsr") and data.ndim == 2:
        return sparse_table(data)
    # Imported here because arrays need neither Arrow nor pandas.
    from oddsmith.tables import frames, reading

    return reading.read(data) if isinstance(data, str | os.PathLike) else frames.from_frame(data)


def matrix_table(values: Any, names: Sequence[str] | None = None) -> Table:
    """Float32 and float64 arrays are used where they lie. Unnamed columns are x0, x1 and so on."""
    if values.dtype not in (np.float32, np.float64):
        values = values.astype(np.float32 if values.dtype.itemsize <= 2 else np.float64)
    titles = _numbered(values.shape[1]) if names is None else names

    def convert(place: int) -> Column:
        return NumberColumn(titles[place], None, values[:, place])

    return Table(titles, len(values), convert, matrix=values)


def sparse_table(values: Any, names: Sequence[str] | None = None) -> Table:
    """From any SciPy format. Float64 CSR is used where it lies."""
    from scipy import sparse

    matrix = sparse.csr_array(values).astype(np.float64, copy=False)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    titles, by_column = _numbered(matrix.shape[1]) if names is None else names, cache(matrix.tocsc)

    def convert(place: int) -> Column:
        require_memory(
            16 * matrix.shape[0] * matrix.shape[1],
            "Reading a sparse matrix column by column, as its missing or infinite values call for,",
            "Replace those values first.",
        )
        return NumberColumn(titles[place], None, by_column()[:, [place]].toarray()[:, 0])

    return Table(titles, matrix.shape[0], convert, matrix=matrix)


@lru_cache(maxsize=2)
def _numbered(width: int) -> list[str]:
    return [f"x{place}" for place in range(width)]
