"""Data frames in R's .rds, .rda and .RData files. Nothing in such a file is ever run."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from oddsmith.errors import OddsmithError
from oddsmith.io.columns.labelled import value_labels_of
from oddsmith.io.columns.labels import ValueLabels
from oddsmith.io.dialect import Dialect
from oddsmith.io.formats.frames import declared_category, from_arrays
from oddsmith.io.table import Table, require_room
from oddsmith.util.wording import listing, quote, suggestion

_VECTORS = "factor", "Date", "POSIXct", "POSIXlt", "integer64", "haven_labelled", "labelled"


@dataclass(frozen=True)
class _Object:
    """A value of one of R's classes, which is converted only if it is in the chosen data frame."""

    r_class: str
    value: Any
    attributes: Mapping[str, Any]


def read_r(content: bytes, source: object, dialect: Dialect) -> Table:
    frames = _frames(_parsed(content, source, dialect.encoding))
    frame = _chosen(frames, source, dialect.sheet)
    if not isinstance(frame.value, dict) or len(frame.value) < len(frame.attributes["names"]):
        raise OddsmithError(f"{source} has columns without a name of their own. Give each one.")
    ids = frame.attributes["row.names"]  # R stores the usual 1 to n as NA and -n.
    rows = abs(int(ids[1])) if np.ma.is_masked(ids) else len(ids)
    require_room(source, rows, len(frame.value))
    vectors = {
        str(name): each if isinstance(each, _Object) else _Object("", each, {})
        for name, each in frame.value.items()
    }
    labels = {name: each.attributes.get("label") for name, each in vectors.items()}
    return from_arrays(
        {name: _array(each, rows) for name, each in vectors.items()},
        dialect,
        value_labels={name: _value_labels(each) for name, each in vectors.items()},
        labels={name: str(label[0]) for name, label in labels.items() if label is not None},
    )


def _parsed(content: bytes, source: object, encoding: str | None) -> Any:
    """The file's objects, as the rdata library reads them."""
    try:
        from rdata import conversion, parser
    except ImportError:
        raise OddsmithError(
            f"{source} is a file of R's, which needs the r extra: pip install '.[r]' in the clone."
        ) from None

    def measured(expand: Callable[[Any], Any], state: Any) -> Any:
        """R stores a sequence such as 1:1e9 in a few bytes, and it is expanded through a list."""
        require_room(source, 6 * int(state.value[0]), 1)
        return expand(state)

    compact = dict(parser.DEFAULT_ALTREP_MAP)
    for name in b"compact_intseq", b"compact_realseq":
        compact[name] = partial(measured, compact[name])
    classes: Any = {name: partial(_Object, name) for name in ("data.frame", *_VECTORS)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns of every class that it has no constructor for.
        warnings.filterwarnings("error", "Exception while decoding")
        try:
            found = parser.parse_data(content, altrep_constructor_dict=compact)
            encoding = encoding or found.extra.encoding or "utf_8"
            return conversion.convert(found, classes, default_encoding=encoding)
        except UserWarning:
            raise OddsmithError(
                f"{source} has text that is not in {encoding}. Name its encoding with encoding=."
            ) from None
        except (AssertionError, IndexError, KeyError, NotImplementedError, ValueError) as error:
            if isinstance(error, OddsmithError):
                raise
            raise OddsmithError(
                f"{source} is damaged, or holds an object of R's that cannot be read ({error!r}). "
                "Save the data frame alone, with saveRDS."
            ) from error


def _frames(found: Any) -> dict[str, _Object]:
    """The data frames by name: of an .rda, or of an .rds that holds one or a named list of them."""
    named = found if isinstance(found, dict) else {"": found}
    return {
        str(name): each
        for name, each in named.items()
        if isinstance(each, _Object) and each.r_class == "data.frame"
    }


def _chosen(frames: dict[str, _Object], source: object, name: str | None) -> _Object:
    """The data frame that the user named, or the only one."""
    if not frames:
        raise OddsmithError(f"{source} holds no data frame. Save one, made by as.data.frame.")
    if name is None or "" in frames:
        if len(frames) > 1:
            problem = f"{source} has the data frames {listing(frames)}."
            raise OddsmithError(f"{problem} Choose one with sheet=.")
        return next(iter(frames.values()))
    if name not in frames:
        hint = suggestion(name, list(frames), "data frames")
        raise OddsmithError(f"{source} has no data frame {quote(name)}. {hint}")
    return frames[name]


def _array(vector: _Object, rows: int) -> Any:
    """One of R's vectors as an Arrow array."""
    values, attributes = vector.value, vector.attributes
    if not hasattr(values, "dtype") or values.size != rows or values.dtype.kind == "c":
        # A list or a matrix is an error only if its column is used.
        return pa.nulls(rows, pa.list_(pa.null()))
    gaps, values = np.ma.getmaskarray(values).ravel(), np.asarray(values).ravel()
    if vector.r_class == "integer64":
        # R's bit64 package keeps its integers in the bits of doubles.
        values = values.view(np.int64)
        gaps = values == np.iinfo(np.int64).min
    elif values.dtype.kind == "f":
        gaps = np.isnan(values)
    if (codes := attributes.get("na_values")) is not None:  # SPSS's user-missing values.
        gaps = gaps | np.isin(values, codes)
    if (ends := attributes.get("na_range")) is not None:
        gaps = gaps | ((ends[0] <= values) & (values <= ends[1]))
    if vector.r_class == "factor":
        places = pa.array(np.where(gaps, 1, values).astype(np.int32) - 1, mask=gaps)
        levels = np.asarray(attributes["levels"]).tolist()
        return declared_category(places, levels, "ordered" in attributes["class"])
    if vector.r_class in ("Date", "POSIXct"):
        gaps = gaps | np.isinf(values)
        amounts = np.where(gaps, 0.0, values)
        if vector.r_class == "Date":
            return pa.array(np.floor(amounts).astype(np.int32), pa.date32(), mask=gaps)
        return pa.array(np.rint(amounts * 1e6).astype(np.int64), pa.timestamp("us"), mask=gaps)
    return pa.array(values, pa.string() if values.dtype.kind in "OU" else None, mask=gaps)


def _value_labels(vector: _Object) -> ValueLabels:
    """R's haven package keeps value labels as a vector of codes, with the labels as its names.

    rdata drops the names of a vector of text, so codes that are text stay as they are.
    """
    codes: Any = vector.attributes.get("labels")
    if not getattr(codes, "coords", None):
        return {}
    labels = dict(zip(codes.values.tolist(), codes["dim_0"].values.tolist(), strict=True))
    return value_labels_of(labels, are_text=False)
