"""`Table`: named columns of equal length, whatever they came from."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.io.columns.base import Column, NumberColumn
from oddsmith.io.columns.labels import ValueLabels
from oddsmith.io.dialect import DEFAULT_DIALECT, Dialect
from oddsmith.linalg.arrays import Indices
from oddsmith.notes.base import Note
from oddsmith.options import Label
from oddsmith.util.caching import cached_property
from oddsmith.util.documented import Documented
from oddsmith.util.memory import require_memory
from oddsmith.util.wording import nearest, quote, suggestion

MOST_COLUMNS = 100_000
UNNAMED = "Unnamed: "
"""What the name of a column that had none starts with."""


class PartLocation(NamedTuple):
    """Where a table stands among the parts of a larger one."""

    source: str
    """The name of its file or partition, for messages."""
    piece: int
    """The number of the `Piece` that it was read from."""
    row: int
    """Its first row, counted within its source."""
    among: int = 0
    """The number of rows in all the parts, or 0 until that is known."""


@dataclass(frozen=True)
class Table(Documented):
    """Named columns of equal length, as `read` returns them. Give it wherever `data` is taken.

    A column is converted only when it is first asked for, so one that a model ignores cannot fail.

    Attributes:
        names: The names of the columns.
        rows: How many rows there are.
        labels: By column, the variable labels of a Stata, SPSS or SAS file.

    Examples:
        >>> table = oddsmith.read("examples/gbsg.csv")
        >>> table.rows, table.names[:3]
        (555, ['age', 'menopause', 'size'])
        >>> round(model.evaluate(table).auc, 2)
        0.7
    """

    names: Sequence[str]
    rows: int
    convert: Callable[[int], Column]
    """Makes the column at a position."""
    index: Any = None
    """A pandas frame's index, which its predictions keep."""
    matrix: Any = None
    """The first columns, usually all, as one dense or CSR float array, if they are stored so."""
    notes: tuple[Note, ...] = ()
    source: Any = None
    """The Arrow table that a file was read into."""
    typed: bool = True
    """Whether the `source` has types, as Parquet does, and is not all text, as a CSV is."""
    dialect: Dialect = DEFAULT_DIALECT
    """How the `source` was read, with the delimiter that it proved to have."""
    labels: Mapping[str, str] = field(default_factory=dict)
    value_labels: Mapping[str, ValueLabels] = field(default_factory=dict)
    """By column, the label of each code. The `source` holds the codes."""
    user_missing: Mapping[str, Sequence[Label]] = field(default_factory=dict)
    """By column, the codes and labels that the file declares missing. They are read as gaps."""
    missing_values: Any = None
    """As declared to `oddsmith.read`. A model's roles apply them, together with their own."""
    defaults: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Default columns for the options of a fit. Mail also names its "folders", and its "brief" and
    "private" texts.
    """
    part: PartLocation | None = None
    positions: Indices | None = None
    """If this is a part, where each of its rows stands among the rows of all the parts."""
    _converted: dict[int, Column] = field(default_factory=dict, repr=False)

    def has(self, name: str) -> bool:
        return bool(self._places(name))

    def spellings(self, name: str) -> list[str]:
        """The columns with this name or, failing that, with it in other letter case or spacing."""
        if not (places := self._places(name)):
            hint = suggestion(str(name), self.names, "columns")
            if "~" in str(name):
                hint = "If that is a formula, give it as formula=."
            elif self._may_lack_its_header and not nearest(str(name), self.names):
                hint += (
                    " If those are not the file's real names, give header_row=, or "
                    "with no header, columns=."
                )
            raise OddsmithError(f"The data have no column {quote(name)}. {hint}")
        return [self.names[place] for place in places]

    @property
    def _may_lack_its_header(self) -> bool:
        """Whether it is a file's, and a name is blank or a number, or is the only one."""
        unlike_names = (not any(map(str.isalpha, str(each))) for each in self.names)
        return self.source is not None and (len(self.names) == 1 or any(unlike_names))

    def column(self, name: str) -> Column:
        """The column of this name, as `spellings` finds it."""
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
        if name in self.value_labels and self.column(name).declared:
            from oddsmith.io.columns.labelled import as_arrow

            return as_arrow(self.column(name).labels())
        return self.source.column(name)

    def look_ahead(self) -> None:
        """Work out now what each column holds. Any error waits until its column is asked for."""
        for name in self.names:
            with suppress(OddsmithError):
                column = self.column(name)
                if column.kind() == "category":
                    column.labels()
                else:
                    column.numbers()

    def matrix_of(self, names: Sequence[str]) -> Any:
        """These columns as one array, if that is how they are stored."""
        if self.matrix is None or len(names) != self.matrix.shape[1]:
            return None
        return self.matrix if names is self.names or names == self.names[: len(names)] else None

    def take(self, rows: Indices) -> "Table":
        """Only these rows."""

        def convert(place: int) -> Column:
            return self.column(self.names[place]).take(rows)

        positions = None if self.positions is None else self.positions[rows]
        return Table(
            self.names, len(rows), convert, labels=self.labels, part=self.part, positions=positions
        )

    def as_part(self, source: str, piece: int, row: int) -> "Table":
        """As a part that starts at `row` of its source, from which errors count its rows."""
        origin = np.arange(row, row + self.rows) if row else None
        changed = self.changed(lambda column: replace(column, origin=origin))
        return replace(changed, matrix=self.matrix, part=PartLocation(source, piece, row))

    def numbered(self, start: int, among: int) -> "Table":
        """This part, with its first row at position `start` of `among` rows in all."""
        assert self.part is not None
        positions = np.arange(start, start + self.rows)
        return replace(self, part=self.part._replace(among=among), positions=positions)

    def with_column(self, column: Column) -> "Table":
        """With this column in place of the one of the same name."""
        replaced = self.spellings(column.name)
        return self.changed(lambda own: column if own.name in replaced else own)

    def without(self, absent: Callable[[str], Sequence[Label]]) -> "Table":
        """With gaps in place of the values that `absent` gives for each column's name."""

        def cleaned(column: Column) -> Column:
            values = absent(column.name)
            return column.without(values) if values else column

        return self.changed(cleaned)

    def renamed(self, names: Sequence[str] | None) -> "Table":
        """With these names for its columns in order, or else x0, x1 and so on."""
        titles = _numbered(len(self.names)) if names is None else names

        def convert(place: int) -> Column:
            return replace(self.convert(place), name=titles[place])

        return Table(titles, self.rows, convert, self.index, self.matrix)

    def changed(self, change: Callable[[Column], Column]) -> "Table":
        """With a change to each column, made when that column is first asked for."""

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
    """A key that is the same for `Credit Amount` and `credit_amount`."""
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
    """The variable label of each column: the one that is `given`, or else its file's."""
    own = {table.spellings(str(name))[0]: str(label) for name, label in (given or {}).items()}
    return {**table.labels, **own}
