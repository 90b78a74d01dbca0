"""Stata, SPSS and SAS files, with their value labels and variable labels."""

from io import BytesIO
from pathlib import Path
from typing import Any

import pyarrow as pa

from oddsmith.tables.dialect import Dialect
from oddsmith.tables.frames import from_arrow
from oddsmith.tables.labelled import value_labels_of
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
    types = about.readstat_variable_types
    value_labels = {
        name: value_labels_of(about.value_labels.get(scheme, {}), types[name] == "string")
        for name, scheme in about.variable_to_label.items()
    }
    labels = {name: label for name, label in about.column_names_to_labels.items() if label}
    return from_arrow(pa.table(frame), dialect, True, value_labels, labels=labels)


def _read(reader: str, file: Any, **options: Any) -> Any:
    """In another process, because a damaged file can crash ReadStat."""
    import pyreadstat
    from joblib import Parallel, delayed

    return Parallel(n_jobs=2)([delayed(getattr(pyreadstat, f"read_{reader}"))(file, **options)])[0]
