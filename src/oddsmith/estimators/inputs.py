"""What scikit-learn users pass, as tables and columns.

Some messages keep scikit-learn's own words, which its tools and its users look for.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from oddsmith.errors import OddsmithError
from oddsmith.estimators.device import as_bytes, device_table
from oddsmith.fitting.request import Request, roles_among
from oddsmith.io.columns import CategoryColumn, Column, Labels, NumberColumn
from oddsmith.io.reading import as_table
from oddsmith.io.table import Table, matrix_table, sparse_table
from oddsmith.linalg.arrays import is_device_array, to_host
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.rows import Rows


@contextmanager
def _as_our_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise OddsmithError(str(error)) from None


def unmasked(values: Any) -> Any:
    """The values on the host, with a masked array's masked entries as missing values."""
    if is_device_array(values):
        return to_host(values)
    if not isinstance(values, np.ma.MaskedArray):
        return values
    if not np.ma.is_masked(values):
        return np.asarray(values)
    if values.dtype.kind in "biuf":
        return np.where(values.mask, np.nan, values.data)
    return np.where(values.mask, np.array(None), values.data)


def column_names(X: Any) -> list[str] | None:
    names = getattr(X, "column_names", getattr(X, "columns", None))
    names = X.names if isinstance(X, Table) else names
    return list(names) if names is not None and all(isinstance(n, str) for n in names) else None


def table_of(X: Any, allow_empty: bool = False) -> Table:
    """X as a table. Columns without names are called x0, x1 and so on."""
    if is_device_array(X):
        return device_table(X)
    X = unmasked(X)
    if isinstance(X, Table):
        return X
    is_matrix = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "biuf"
    if is_matrix and (X.size or (allow_empty and X.shape[1])):
        return matrix_table(X)
    if hasattr(X, "columns") and X.shape[1]:
        names, dtypes = column_names(X), list(getattr(X, "dtypes", [None]))
        if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes):
            return matrix_table(X.to_numpy(), names)
        if all(getattr(dtype, "fill_value", None) == 0 for dtype in dtypes):
            return sparse_table(X.sparse.to_coo(), names)
        return as_table(X).renamed(names)
    if _has_words(X):  # As from a ColumnTransformer that passes a column of labels through.
        import pandas as pd

        return as_table(pd.DataFrame(X).infer_objects()).renamed(None)
    with _as_our_error():
        values = check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name="X")
    return sparse_table(values) if sparse.issparse(values) else matrix_table(values)


def _has_words(X: Any) -> bool:
    if not (isinstance(X, np.ndarray) and X.dtype == object and X.ndim == 2):
        return False
    try:
        X.astype(float)
    except (TypeError, ValueError):
        return any(isinstance(each, str) for each in X.flat)
    return False


def rows_of(
    table: Table,
    y: Any,
    classes: bool,
    weights: Any = None,
    offset: Any = None,
    groups: Any = None,
    cluster: Any = None,
) -> Rows:
    return Rows(
        table,
        _target_of(y, table, classes),
        None if weights is None else numbers_of("sample_weight", weights, table),
        None if offset is None else numbers_of("offset", offset, table),
        None if groups is None else _labels_of("groups", groups, table),
        None if cluster is None else _labels_of("cluster", cluster, table),
    )


def _labels_of(name: str, values: Any, table: Table) -> Column:
    labels = _one_for_each_row(name, np.asarray(unmasked(values)), table)
    return as_table({name: labels}).column(name)


def features_request(rows: Rows, outcome_of: Callable[[Rows], Outcome]) -> Request:
    """A request to fit every column of X as it is.

    Its roles name y, the weights and so on, by which the model can later find them in a table.
    """
    named = {role: getattr(rows, role) for role in ("target", "weights", "offset", "cluster")}
    roles = roles_among({role: column and column.name for role, column in named.items()})
    return Request(roles, outcome_of, rows.table.names, features=True, notes=rows.table.notes)


def numbers_of(name: str, values: Any, table: Table) -> Column:
    try:
        numbers = np.asarray(unmasked(values), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise OddsmithError(f"{name} must hold numbers ({error}). Recode it.") from None
    return NumberColumn(name, None, _one_for_each_row(name, numbers, table))


def _target_of(y: Any, table: Table, classes: bool) -> Column:
    name = y.name if isinstance(getattr(y, "name", None), str) and y.name else "y"
    values = np.asarray(unmasked(as_bytes(y) if classes and is_device_array(y) else y))
    if values.ndim == 2 and values.shape[1] == 1:
        values = column_or_1d(values, warn=True)
    _one_for_each_row("y", values, table)
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        row = int(np.isfinite(values).argmin())
        found = "NaN" if np.isnan(values[row]) else "infinity or a value too large"
        raise OddsmithError(f"Input y contains {found}, in row {row + 1}. Correct or remove it.")
    if not classes:
        return numbers_of(name, values, table)
    if values.dtype.kind in "biuf":
        column = NumberColumn(name, None, values, values.dtype.kind == "b")
        labels = column.labels().levels
        # scikit-learn's check is slow, so it runs only where it could object: to labels with
        # fractions, or to as many classes as half the rows.
        is_doubtful = 2 * len(labels) > len(values) or float in map(type, labels)
        if len(labels) > 2 and is_doubtful:
            with _as_our_error():
                check_classification_targets(values)
        return column
    try:
        if values.dtype.kind == "O" and None in values:
            raise TypeError
        with _as_our_error():
            check_classification_targets(values)
        levels, codes = np.unique(values, return_inverse=True)
    except TypeError:
        raise OddsmithError("y has missing values or mixes text with numbers. Recode it.") from None
    return CategoryColumn(name, None, Labels(codes, levels.tolist()))


def _one_for_each_row(name: str, values: Any, table: Table) -> Any:
    if values.shape != (table.rows,):
        wrappers = " For several targets, wrap it in MultiOutputClassifier or MultiOutputRegressor."
        raise OddsmithError(
            f"X has {table.rows:,} rows, but {name} has shape {values.shape}. "
            f"Give one value of {name} for each row.{wrappers * (name == 'y' and values.ndim == 2)}"
        )
    return values
