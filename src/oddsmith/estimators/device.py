"""The estimators' work on device arrays. X stays there, and the rest is checked on the host."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from oddsmith.errors import OddsmithError, device_memory
from oddsmith.glm.device import DeviceDataset
from oddsmith.io.columns import Column, NumberColumn
from oddsmith.io.table import Table, matrix_table
from oddsmith.linalg.arrays import Floats, beside, is_device_array, namespace, to_host
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.options import Unseen
from oddsmith.result.result import Result


def holding(X: Any) -> AbstractContextManager[None]:
    """A context for work on X, in which a device that runs out of memory raises our error."""
    return _on_its_device(X) if is_device_array(X) else nullcontext()


@contextmanager
def _on_its_device(X: Any) -> Iterator[None]:
    """CuPy computes on its current GPU, so the one that holds X is made current."""
    with device_memory(), X.device if hasattr(X.device, "use") else nullcontext():
        yield


def device_table(X: Any) -> Table:
    """X as a table. A column is copied to the host only when needed, such as to fill its gaps."""
    if "strided" not in str(getattr(X, "layout", "strided")):
        raise OddsmithError("A sparse tensor cannot be used. Give a SciPy sparse matrix.")
    X = X.detach() if hasattr(X, "detach") else X
    xp = namespace(X)
    if X.ndim != 2 or 0 in X.shape:
        raise OddsmithError(
            f"X has shape {tuple(X.shape)}. Give one or more rows by one or more columns."
        )
    if "float64" not in xp.__array_namespace_info__().dtypes(device=X.device):
        raise OddsmithError(
            f"The device {X.device} has no float64, which an exact fit needs. Move X off it."
        )
    X = X if xp.isdtype(X.dtype, "real floating") else xp.astype(X, xp.float64)
    empty = matrix_table(np.empty((0, X.shape[1])))

    def convert(place: int) -> Column:
        return NumberColumn(empty.names[place], None, to_host(xp.astype(X[:, place], xp.float64)))

    return replace(empty, rows=X.shape[0], convert=convert, matrix=X)


def as_bytes(classes: Any) -> Any:
    """Class labels as bytes if they are small whole numbers, so that there is less to copy."""
    classes = classes.detach() if hasattr(classes, "detach") else classes
    xp = namespace(classes)
    if not xp.isdtype(classes.dtype, ("real floating", xp.int32, xp.int64)):
        return classes
    fits = xp.all((classes == xp.round(classes)) & (classes >= 0) & (classes < 128))
    return xp.astype(classes, xp.int8) if fits else classes


def predictor_on_device(model: Result, table: Table, unseen: Unseen, offset: Floats | None) -> Any:
    """The linear predictor, as an array on the device that holds the table.

    Only plain numeric terms with finite values are computed there. Any other model, or rows with
    gaps, are scored on the host and the result is sent back.
    """
    X = table.matrix
    if list(model.schema.plain_columns or ()) == list(table.names):
        shifts = None if offset is None else beside(X, offset)
        rows = DeviceDataset(Design.of(Dense(X, intercept=True)), X[:, 0], offset=shifts)
        predictor = rows.collect(lambda batch: batch.predictor(model.estimates))
        if namespace(X).all(namespace(X).isfinite(predictor)):
            return predictor
    return beside(X, model.predictor(replace(table, matrix=None), unseen, offset))


def like(X: Any, values: Any) -> Any:
    """The values in single precision if X is on a device in single precision."""
    is_single = is_device_array(X) and X.dtype == namespace(X).float32
    return namespace(X).astype(values, X.dtype) if is_single else values
