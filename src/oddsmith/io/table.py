"""Named columns of equal length, whatever they came from."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.io.columns.base import Column, NumberColumn
from oddsmith.io.columns.labels import Label, ValueLabels
from oddsmith.io.dialect import DEFAULT_DIALECT, Dialect
from oddsmith.linalg.arrays import Indices
from oddsmith.notes.base import Note
from oddsmith.util.caching import cached_property
from oddsmith.util.memory import require_memory
from oddsmith.util.wording import nearest, quote, suggestion

MOST_COLUMNS = 100_000
UNNAMED = "Unnamed: "
"""What the name of a column that had none starts with."""


class PartLocation(NamedTuple):
    """Where a table stands among the many that are parts of one."""

    source: str
    piece: int
    row: int
    """Its first, counted within its source."""
    among: int = 0
    """The rows of them all, once that is known."""


@dataclass(frozen=True)
class Table:
    """Columns are converted when first asked for, so those that a model ignores cannot fail."""

    names: Sequence[str]
    rows: int
    convert: Callable[[int], Column]
    index: Any = None
    """A pandas frame's index, which its predictions keep."""
    matrix: Any = None
    """The first columns, usually all, as one dense or CSR float array, if they are stored so."""
    notes: tuple[Note, ...] = ()
    source: Any = None
    """The Arrow table that a file was read into."""
    typed: bool = True
    """Whether that has types, and is not just text."""
    dialect: Dialect = DEFAULT_DIALECT
    """How that was read, with the delimiter that it proved to have."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """By column, the variable labels of a Stata, SPSS or SAS file."""
    value_labels: Mapping[str, ValueLabels] = field(default_factory=dict)
    """By column, the label of each code. The `source` holds the codes."""
    user_missing: Mapping[str, Sequence[Label]] = field(default_factory=dict)
    """By column, the codes and labels that such a file declares missing, and has gaps for."""
    missing_values: Any = None
    """As declared to `oddsmith.read`. A model's roles apply them, together with their own."""
    defaults: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By option of a fit, the columns that its kind of source is known to have for it."""
    part: PartLocation | None = None
    positions: Indices | None = None
    """Where each row of a part stands among the rows of them all."""
    _converted: dict[int, Column] = field(default_factory=dict, repr=False)

    def has(self, name: str) -> bool:
        return bool(self._places(name))

    def spellings(self, name: str) -> list[str]:
        """The columns with this name or, failing that, with it in other letter case or spacing."""
        if not (places := self._places(name)):
            hint = suggestion(str(name), self.names, "columns")
            if self.source is not None and not nearest(str(name), self.names):
                hint += " Give header_row= (--header-row), or with no header, columns= (--columns)."
            raise OddsmithError(f"The data have no column {quote(name)}. {hint}")
        return [self.names[place] for place in places]

    def column(self, name: str) -> Column:
        places = self._places(name)
        if len(places) != 1 and len(self.spellings(name)) > 1:
            raise OddsmithError(
                f"The data have {len(places)} columns named {quote(name)}. Give each its own name."
            )
        if places[0] not in self._converted:
            self._converted[places[0]] = self.convert(places[0])
        return self._converted[places[0]]

    def original(self, name: str) -> Any:
        """A file's column exactly as it was read, or a category's value labels, for the output."""
        name = self.spellings(name)[0]
        if name in self.value_labels and (column := self.column(name)).declared:
            from oddsmith.io.columns.labelled import as_arrow

            return as_arrow(column.labels())
        return self.source.column(name)

    def look_ahead(self) -> None:
        """Work out now what each column holds. Any error waits until its column is asked for."""
        for name in self.names:
            with suppress(OddsmithError):
                column = self.column(name)
                column.labels() if column.kind() == "category" else column.numbers()

    def matrix_of(self, names: Sequence[str]) -> Any:
        """These columns as one array, if that is how they are stored."""
        if self.matrix is None or len(names) != self.matrix.shape[1]:
            return None
        return self.matrix if names is self.names or names == self.names[: len(names)] else None

    def take(self, rows: Indices) -> "Table":
        def convert(place: int) -> Column:
            return self.column(self.names[place]).take(rows)

        positions = None if self.positions is None else self.positions[rows]
        return Table(
            self.names, len(rows), convert, labels=self.labels, part=self.part, positions=positions
        )

    def as_part(self, source: str, piece: int, row: int) -> "Table":
        """Of a longer table, so that an error gives a row's number in its source."""
        origin = np.arange(row, row + self.rows) if row else None
        changed = self.changed(lambda column: replace(column, origin=origin))
        return replace(changed, matrix=self.matrix, part=PartLocation(source, piece, row))

    def numbered(self, start: int, among: int) -> "Table":
        """A part whose first row has this position among so many."""
        assert self.part is not None
        positions = np.arange(start, start + self.rows)
        return replace(self, part=self.part._replace(among=among), positions=positions)

    def with_column(self, column: Column) -> "Table":
        """In place of the one of that name."""
        replaced = self.spellings(column.name)
        return self.changed(lambda own: column if own.name in replaced else own)

    def without(self, absent: Callable[[str], Sequence[Label]]) -> "Table":
        """With the values that are `absent` from each column missing."""
        return self.changed(lambda own: own.without(gone) if (gone := absent(own.name)) else own)

    def renamed(self, names: Sequence[str] | None) -> "Table":
        titles = _numbered(len(self.names)) if names is None else names

        def convert(place: int) -> Column:
            return replace(self.convert(place), name=titles[place])

        return Table(titles, self.rows, convert, self.index, self.matrix)

    def changed(self, change: Callable[[Column], Column]) -> "Table":
        def convert(place: int) -> Column:
            return change(self.column(self.names[place]))

        return replace(self, convert=convert, matrix=None, _converted={})

    def _places(self, name: str) -> list[int]:
        exact = self._by_name.get(name, [])
        return exact if len(exact) == 1 else self._by_key.get(name_key(str(name)), [])

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        return _grouped(self.names)

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        return _grouped(map(name_key, self.names))


def _grouped(names: Iterable[str]) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(name, []).append(place)
    return places


def require_room(source: object, rows: int, columns: int, most: int = MOST_COLUMNS) -> None:
    """Refuse a file by its shape, before its cells are read."""
    if columns > most:
        problem = f"{source} has {columns:,} columns, and the limit is {most:,}."
        raise OddsmithError(f"{problem} Use fewer, or closely numbered ones in LIBSVM.")
    require_memory(8 * rows * columns, f"Reading {source}", "Use a smaller file.")


def is_many(values: Any) -> bool:
    """Whether an entry of a dict is a column, and not one record's value."""
    return hasattr(values, "__len__") and not isinstance(values, str | bytes)


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """The same for `Credit Amount` and `credit_amount`."""
    words = unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split()
    return "_".join(words) or name


def table_of_columns(columns: Sequence[Column], rows: int) -> Table:
    return Table([column.name for column in columns], rows, columns.__getitem__)


def matrix_table(values: Any, names: Sequence[str] | None = None) -> Table:
    """Float32 and float64 arrays are used where they lie. Unnamed columns are x0, x1 and so on."""
    if values.dtype not in (np.float32, np.float64):
        values = values.astype(np.float32 if values.dtype.itemsize <= 2 else np.float64)
    if hasattr(values, "mask"):
        values = values.filled(np.nan)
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


def labels_for(table: Table, given: Mapping[str, str] | None) -> dict[str, str]:
    """By column, its file's variable labels, and over them any that are given."""
    own = {table.spellings(str(name))[0]: str(label) for name, label in (given or {}).items()}
    return {**table.labels, **own}


def as_table(
    data: Any, dialect: Dialect = DEFAULT_DIALECT
) -> Table:  # SHIM: use io.reading.as_table
    from oddsmith.io import reading

    return reading.as_table(data, dialect)
