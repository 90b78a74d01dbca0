"""Stata, SPSS and SAS files, with their value labels and variable labels."""

import math
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import pyarrow as pa

from oddsmith.io.columns.labelled import value_labels_of
from oddsmith.io.columns.labels import plain_number
from oddsmith.io.dialect import Dialect
from oddsmith.io.formats.frames import from_arrow
from oddsmith.io.table import Table, require_room
from oddsmith.options import Label

_READERS = {"Stata": "dta", "SPSS": "sav", "SAS": "sas7bdat", "SAS transport": "xport"}
# Of a wider range of missing codes, only those that have labels are listed.
_WIDEST_RANGE = 20


def _read_table(form: str, content: bytes, source: object, dialect: Dialect) -> Table:
    """Values that the file declares to be user-missing are read as gaps."""
    path, reader = Path(str(source)), _READERS[form]
    asked = {"metadataonly": True, **({"user_missing": True} if form == "SPSS" else {})}
    header = _read(reader, BytesIO(content), encoding=dialect.encoding, **asked)[1]
    require_room(source, header.number_rows or 0, header.number_columns)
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
    schemes = {
        name: about.value_labels.get(about.variable_to_label.get(name), {}) for name in types
    }
    user_missing = {
        name: _user_missing(schemes[name], header.missing_ranges.get(name, ()), kind == "string")
        for name, kind in types.items()
    }
    return from_arrow(
        pa.table(frame), dialect, True, value_labels, labels=labels, user_missing=user_missing
    )


read_stata = partial(_read_table, "Stata")
read_spss = partial(_read_table, "SPSS")
read_sas = partial(_read_table, "SAS")
read_sas_transport = partial(_read_table, "SAS transport")


def _user_missing(labels: dict[Any, str], ranges: Any, are_text: bool) -> list[Label]:
    """The codes, and their labels, that a column declares to be missing.

    SPSS declares ranges of codes. In Stata and SAS they are letters among numbers, such as `.a`.
    """
    spans = [(each["lo"], each["hi"]) for each in ranges]
    codes = [low for low, high in spans if low == high]
    for low, high in spans:
        if low != high and high - low <= _WIDEST_RANGE:
            codes += range(math.ceil(low), math.floor(high) + 1)
    letters = [] if are_text else [code for code in labels if isinstance(code, str)]
    coded = (code for code in labels if code not in letters)
    codes += [code for code in coded if any(low <= code <= high for low, high in spans)]
    gone = {*codes, *letters}
    valid = {label for code, label in labels.items() if code not in gone}
    words = [label for code, label in labels.items() if code in gone and label not in valid]
    spelt = [code if are_text else plain_number(code) for code in codes]
    return list(dict.fromkeys([*spelt, *(f".{letter}" for letter in letters), *words]))


def _read(reader: str, file: Any, **options: Any) -> Any:
    """Call pyreadstat in another process, because a damaged file can crash it."""
    import pyreadstat
    from joblib import Parallel, delayed

    return Parallel(n_jobs=2)([delayed(getattr(pyreadstat, f"read_{reader}"))(file, **options)])[0]
