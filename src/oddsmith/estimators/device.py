"""The estimators' work on arrays that live on a device: checking, fitting and predicting there."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oddsmith.data.protocol import InMemory
from oddsmith.design.arrays import beside, namespace, to_host
from oddsmith.design.dense import Dense
from oddsmith.design.matrix import Design
from oddsmith.engine.device import DeviceDataset
from oddsmith.engine.newton import NonFiniteError
from oddsmith.errors import OddsmithError
from oddsmith.estimators.inputs import unmasked
from oddsmith.fitting.census import Census
from oddsmith.fitting.run import fit_model
from oddsmith.fitting.training import Training
from oddsmith.options import Options
from oddsmith.result.result import Result
from oddsmith.schema.expression import Expression
from oddsmith.schema.outcome import MOST_CLASSES, Outcome
from oddsmith.schema.rows import Roles, Rows
from oddsmith.schema.schema import MatrixSchema
from oddsmith.tables.columns import Label, NumberColumn, plain_number
from oddsmith.tables.table import matrix_table

PLACE = "on a device"


def is_device_array(X: Any) -> bool:
    """A PyTorch tensor, a CuPy array, or any other of the array API standard but NumPy's own."""
    return not isinstance(X, np.ndarray) and hasattr(X, "__dlpack__") and hasattr(X, "device")


def _checked(X: Any) -> Any:
    if "strided" not in str(getattr(X, "layout", "strided")):
        raise OddsmithError(f"A sparse tensor cannot be used {PLACE}. Give a SciPy sparse matrix.")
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
    return X if xp.isdtype(X.dtype, "real floating") else xp.astype(X, xp.float64)


def _vector(name: str, values: Any, X: Any) -> Any:
    """As finite float64 numbers beside X, one for each of its rows."""
    xp = namespace(X)
    if is_device_array(values):
        values = xp.asarray(
            values.detach() if hasattr(values, "detach") else values, device=X.device
        )
    else:
        values = beside(X, np.array(unmasked(values), dtype=np.float64))
    if tuple(values.shape) != (X.shape[0],):
        raise OddsmithError(
            f"X has {X.shape[0]:,} rows, but {name} has shape {tuple(values.shape)}. Give one "
            f"value of {name} for each row."
        )
    values = xp.astype(values, xp.float64)
    if not xp.all(xp.isfinite(values)):
        raise OddsmithError(f"{name} holds NaN or infinity. Correct or remove those rows.")
    return values


def fit_on_device(
    X: Any,
    y: Any,
    weights: Any,
    offset: Any,
    options: Options,
    outcome_of: Callable[[tuple[Label, ...]], Outcome] | None,
) -> Result:
    """`outcome_of` is given the classes. Without it, the model is linear."""
    roles = Roles(
        target=Expression.of("y"),
        weights=None if weights is None else "sample_weight",
        offset=None if offset is None else Expression.of("offset"),
    )
    X, y, names = _checked(X), unmasked(y), None
    xp = namespace(X)
    if options.device and not str(X.device).lower().lstrip("<").startswith(options.device[:3]):
        raise OddsmithError(
            f"X is on {X.device}, not {options.device}. Move it, or leave device out."
        )
    if not is_device_array(y) and outcome_of and np.asarray(y).dtype.kind not in "iuf":
        names, y = np.unique(y, return_inverse=True)
    is_flag = is_device_array(y) and xp.isdtype(y.dtype, "bool")
    response, rows = _vector("y", y, X), X.shape[0]
    offset = None if offset is None else _vector("offset", offset, X)
    if weights is not None:
        weights = _vector("sample_weight", weights, X)
        if xp.min(weights) < 0 or not xp.max(weights) > 0:
            raise OddsmithError(
                "sample_weight has a negative weight, or only zeros. Use 0 or more."
            )
        rows = int(xp.sum(xp.sign(weights)))

    outcome = Outcome("y", "linear")
    if outcome_of:
        present = xp.sort(xp.unique_values(response if weights is None else response[weights > 0]))
        if not 2 <= present.shape[0] <= MOST_CLASSES or not xp.all(present == xp.round(present)):
            raise OddsmithError(
                f"y must hold from 2 to {MOST_CLASSES:,} classes, as whole numbers. Check it."
            )
        codes: Any = [plain_number(code) for code in to_host(present).tolist()]
        labels = (
            list(map(bool, codes)) if is_flag else codes if names is None else names[codes].tolist()
        )
        outcome = outcome_of(tuple(labels))
        response = xp.astype(
            response == (present[1] if len(codes) == 2 else present[:, None]), xp.float64
        )

    design = Design(Dense(X, intercept=True), (), np.arange(X.shape[1] + 1))
    medians = design.medians()
    data = DeviceDataset(design.centered(medians), response, weights, offset)
    table, nothing = matrix_table(np.empty((0, X.shape[1]))), NumberColumn("y", None, np.empty(0))
    template = Rows(table, nothing, offset=None if offset is None else nothing)
    if not np.isfinite(medians).all():
        raise _not_finite()
    schema = MatrixSchema(table.names, medians[1:])
    fractional = weights is not None and not xp.all(weights == xp.round(weights))
    census = Census(rows, data.total_weight, weights is not None, fractional)
    training = Training(InMemory(template), census, template, schema, [], encoded=data)
    try:
        return fit_model(training, outcome, roles, options)
    except NonFiniteError:
        raise _not_finite() from None


def _not_finite() -> OddsmithError:
    return OddsmithError(
        f"X holds NaN or infinity, or values near it, which cannot be filled {PLACE}. Replace them."
    )


def predictor_on_device(model: Result, X: Any, offset: Any) -> Any:
    X, columns = _checked(X), model.schema.plain_columns
    xp = namespace(X)
    if columns is None or len(columns) != X.shape[1]:
        raise OddsmithError(
            f"X has {X.shape[1]} features, which are not the plain numbers that the model was "
            "fitted on. Give those."
        )
    design = Design(Dense(X, intercept=True), (), np.arange(X.shape[1] + 1))
    shifts = None if offset is None else _vector("offset", offset, X)
    rows = DeviceDataset(design, X[:, 0], offset=shifts)
    predictor = rows.collect(lambda batch: batch.predictor(model.estimates))
    if not xp.all(xp.isfinite(predictor)):
        raise _not_finite()
    return predictor


def like(X: Any, values: Any) -> Any:
    """On a device, results have the precision of X."""
    is_single = is_device_array(X) and X.dtype == namespace(X).float32
    return namespace(X).astype(values, X.dtype) if is_single else values


def accuracy(predicted: Any, y: Any, weights: Any) -> float:
    xp = namespace(predicted)
    hits = xp.astype(predicted, xp.float64) == _vector("y", y, predicted)
    return _mean(xp.astype(hits, xp.float64), weights)


def r_squared(predicted: Any, y: Any, weights: Any) -> float:
    actual = _vector("y", y, predicted)
    spread = _mean((actual - _mean(actual, weights)) ** 2, weights)
    return 1 - _mean((actual - predicted) ** 2, weights) / (spread or np.nan)


def _mean(values: Any, weights: Any) -> float:
    xp = namespace(values)
    counts = xp.ones_like(values) if weights is None else _vector("sample_weight", weights, values)
    return float(xp.sum(counts * values) / xp.sum(counts))
