"""Stata, SPSS and SAS files, with their value labels and variable labels."""

from io import BytesIO
from pathlib import Path
from typing import Any

import pyarrow as pa

from oddsmith.tables.columns import plain_number
from oddsmith.tables.dialect import Dialect
from oddsmith.tables.frames import CODED, from_arrow
from oddsmith.tables.table import Table, require_room

_READERS = {"Stata": "dta", "SPSS": "sav", "SAS": "sas7bdat", "SAS transport": "xport"}


def read_labelled(content: bytes, form: str, source: object, dialect: Dialect) -> Table:
    """User-missing values are missing."""
    path, reader = Path(str(source)), _READERS[form]
    about = _read(reader, BytesIO(content), metadataonly=True, encoding=dialect.encoding)[1]
    require_room(source, about.number_rows or 0, about.number_columns)
    frame, about = _read(reader, BytesIO(content), encoding=dialect.encoding)
    # SAS keeps its value labels in a catalog beside the data.
    for catalog in path.with_name("formats.sas7bcat"), path.with_suffix(".sas7bcat"):
        if form == "SAS" and catalog.is_file():
            about.value_labels |= _read("sas7bcat", catalog.absolute())[1].value_labels
    for name, scheme in about.variable_to_label.items():
        frame[name] = _labelled(frame[name], about.value_labels.get(scheme, {}))
    labels = {name: label for name, label in about.column_names_to_labels.items() if label}
    table = pa.table(frame)
    fields = [field.with_metadata({CODED: b""}) for field in table.schema]
    table = pa.table(table.columns, schema=pa.schema(fields, table.schema.metadata))
    return from_arrow(table, dialect, typed=True, labels=labels)


def _read(reader: str, file: Any, **options: Any) -> Any:
    """In another process, because a damaged file can crash ReadStat."""
    import pyreadstat
    from joblib import Parallel, delayed

    return Parallel(n_jobs=2)([delayed(getattr(pyreadstat, f"read_{reader}"))(file, **options)])[0]


def _labelled(codes: Any, labels: dict[Any, str]) -> Any:
    """A category in code order, unless few values have labels, as at the ends of a scale."""
    found = set(codes.dropna()) - {""}
    if len(found & labels.keys()) <= len(found - labels.keys()):
        return codes
    is_text = isinstance(min(found), str)  # Among numbers, a letter is a kind of missing value.
    known = sorted(found | {code for code in labels if isinstance(code, str) == is_text})
    names = {at: labels.get(at) or str(at if is_text else plain_number(at)) for at in known}
    return codes.map(names).astype("category").cat.set_categories([*dict.fromkeys(names.values())])
