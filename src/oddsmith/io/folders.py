"""Folders, patterns and lists of files, read as one table."""

import glob
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote

import pyarrow as pa

from oddsmith.errors import OddsmithError
from oddsmith.io.columns.base import NumberColumn
from oddsmith.io.columns.labels import ValueLabels
from oddsmith.io.dialect import Dialect
from oddsmith.io.formats.frames import CODED, from_arrow
from oddsmith.io.formats.registry import read_file, reading_as
from oddsmith.io.table import UNNAMED, Table, name_key
from oddsmith.util.wording import listing

Files: TypeAlias = Sequence[tuple[Path, dict[str, Any]]]
"""Each path, with the columns that its folders give it, as in `region=north/part-0.parquet`."""

_PARTITION = re.compile(r"(.+?)=(?:__HIVE_DEFAULT_PARTITION__|(.*))")
_INTEGER_OR_EMPTY = re.compile(r"|0|-?[1-9][0-9]{0,17}")


def paths_of(data: Any) -> list[Path] | None:
    """The files that a path, a pattern, a folder or a list of them names. `None` for other data."""
    given = data if isinstance(data, list | tuple) else [data]
    if not given or not all(isinstance(each, str | os.PathLike) and each != "-" for each in given):
        return None
    paths = []
    for each in (Path(each).expanduser() for each in given):
        is_pattern = not each.exists() and glob.has_magic(str(each))
        tops = map(Path, glob.glob(str(each), recursive=True)) if is_pattern else [each]  # noqa: PTH207
        if not (found := {path for top in tops for path in _files_in(top)}):
            raise OddsmithError(f"No file matches {each}. Check the path.")
        paths += sorted(found)
    return paths


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [file for each in path.iterdir() if not _is_hidden(each) for file in _files_in(each)]


def _is_hidden(path: Path) -> bool:
    """Spark and Dask leave markers such as _SUCCESS beside the parts.

    A Maildir's own folders have names such as .Junk, and are not hidden.
    """
    return bool(re.match(r"\.|_[^=]*$", path.name)) and not (path / "cur").is_dir()


def files_of(data: Any) -> Files:
    """The files that `data` names, if any. Only folders below what it names are partitions."""
    paths = paths_of(data)
    if not paths:
        return []
    depth = len(common_folder(data, paths).parts)
    partitions = [_partition_values(path.absolute().parts[depth:-1]) for path in paths]
    for key in dict.fromkeys(key for own in partitions for key in own):
        are_integers = all(_INTEGER_OR_EMPTY.fullmatch(own.get(key, "")) for own in partitions)
        convert = int if are_integers else str
        for own in partitions:
            own[key] = convert(own[key]) if own.get(key) else None
    return list(zip(paths, partitions, strict=True))


def _partition_values(folders: Sequence[str]) -> dict[str, Any]:
    found = filter(None, map(_PARTITION.fullmatch, folders))
    return {unquote(match[1]): unquote(match[2] or "") for match in found}


def common_folder(data: Any, paths: Sequence[Path]) -> Path:
    """The longest path with which all that `data` names, and all its files, begin."""
    named = [*paths, *(data if isinstance(data, list | tuple) else [data])]
    return Path(*os.path.commonprefix([Path(each).expanduser().absolute().parts for each in named]))  # noqa: RUF071


def with_partition_columns(cells: Any, keys: dict[str, Any], typed: bool) -> Any:
    """An Arrow table, with the columns that its file's folders give it."""
    for key in [key for key in keys if name_key(key) not in map(name_key, cells.column_names)]:
        values = pa.repeat(keys[key], len(cells))
        cells = cells.append_column(key, values if typed else values.cast(pa.string()))
    return cells


def _partitioned(table: Table, keys: dict[str, Any]) -> Table:
    if not (keys and isinstance(table.source, pa.Table)):
        return table
    cells = with_partition_columns(table.source, keys, table.typed)
    about: dict[str, Any] = {"notes": table.notes, "labels": table.labels}
    return from_arrow(cells, table.dialect, table.typed, table.value_labels, **about)


def read_files(files: Files, dialect: Dialect, read: Callable[..., Table] = read_file) -> Table:
    """The files as one table in memory. Their cells are typed together, as one file's would be."""
    first, *others = (_partitioned(read(path, dialect), keys) for path, keys in files)
    if not others:
        return first
    tables = first, *others
    for (path, _), table in zip(files, tables, strict=True):
        if not isinstance(table.source, pa.Table):
            raise OddsmithError(f"{path} is LIBSVM, which is read one file at a time. Join them.")
        require_same_columns(table.names, first.names, path)
    parts, typed = [], all(table.typed for table in tables)
    value_labels = _shared_value_labels(tables) if typed else {}
    for (path, _), table in zip(files, tables, strict=True):
        part = _with_own_labels(table, value_labels)
        names = [first.spellings(name)[0] if first.has(name) else name for name in table.names]
        part = part if names == table.names else part.rename_columns(names)
        with naming_arrow_errors(path):
            parts.append(part if typed else part.cast(pa.schema((n, "string") for n in names)))
        if table.dialect.delimiter == ";":
            # With semicolons in any file, 1.234 may be in the thousands in all of them.
            dialect = table.dialect
    odd = [files[at][0] for at, part in enumerate(parts) if part.schema != parts[0].schema]
    with naming_arrow_errors(odd[0] if odd else None):
        whole = pa.concat_tables(parts, promote_options="permissive" if odd else "none")
    return from_arrow(
        whole,
        dialect,
        typed,
        value_labels,
        notes=first.notes,
        labels=first.labels,
        user_missing=first.user_missing,
    )


def read_mail_files(data: Any, paths: Sequence[Path], dialect: Dialect) -> Table:
    """A row for each message in the `paths`, which are the files that `data` names."""
    from oddsmith.io.formats.mail.table import read_mailboxes

    with reading_as("mail", data):
        return read_mailboxes(paths, common_folder(data, paths), dialect)


def _shared_value_labels(tables: Sequence[Table]) -> dict[str, ValueLabels]:
    """The value labels of the columns whose codes mean the same in every file."""
    shared: dict[str, ValueLabels] = {}
    for name in {tables[0].spellings(name)[0] for table in tables for name in table.value_labels}:
        owns = [table.value_labels.get(table.spellings(name)[0], {}) for table in tables]
        merged = {code: label for own in owns for code, label in own.items()}
        sorts = {isinstance(table.column(name), NumberColumn) for table in tables}
        if len(sorts) == 1 and all(own.items() <= merged.items() for own in owns):
            shared[name] = merged
    return shared


def _with_own_labels(table: Table, shared: Collection[str]) -> Any:
    """Its Arrow table, with labels for codes wherever the files code a column differently."""
    cells, keys = table.source, set(map(name_key, shared))
    for name in (name for name in table.value_labels if name_key(name) not in keys):
        values = table.original(name)
        field = pa.field(name, values.type, metadata={CODED: b""})
        cells = cells.set_column(table.names.index(name), field, values)
    return cells


def require_same_columns(names: Sequence[str], expected: Sequence[str], source: object) -> None:
    """Columns with no name may differ, as may the letter case and the spacing of names."""
    differing = set(map(name_key, names)) ^ set(map(name_key, expected))
    named = (name for name in (*names, *expected) if not name.startswith(UNNAMED))
    odd = [name for name in named if name_key(name) in differing]
    if expected and odd:
        raise OddsmithError(
            f"{source} has other columns than the first file: {listing(odd)} in only one of "
            "them. Give every file the same columns."
        )


@contextmanager
def naming_arrow_errors(source: object) -> Iterator[None]:
    """Make an error of Arrow's say which file it is about."""
    try:
        yield
    except pa.ArrowException as error:
        raise OddsmithError(f"{source} cannot be used ({error}). Export it again.") from None
