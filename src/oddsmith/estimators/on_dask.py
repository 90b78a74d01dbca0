"""The estimators' work on Dask frames and arrays, whose rows stay with the workers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from operator import add
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from oddsmith.data import Data
from oddsmith.errors import OddsmithError
from oddsmith.estimators.inputs import features_request, rows_of
from oddsmith.fitting.request import Request, roles_among
from oddsmith.fitting.row_selection import given_rows
from oddsmith.io.streams.sources import numbered
from oddsmith.io.table import Table, table_of_columns
from oddsmith.linalg.arrays import is_dask
from oddsmith.metrics.merging import overall
from oddsmith.metrics.scored import Scored
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.rows import Rows
from oddsmith.util.threads import available_threads

Method = TypeVar("Method", bound=Callable[..., Any])
_BESIDE = "y", "sample_weight", "offset", "groups", "cluster"


def rows_on_cluster(
    X: Any,
    y: Any,
    beside: Sequence[Any],
    table_of: Callable[[Any], Table],
    classes: bool,
    outcome_of: Callable[[Rows], Outcome],
) -> tuple[Data[Rows], Request]:
    """The rows and their request. Each block is checked as X and y in memory would be."""
    empty = [None if each is None else np.empty(0) for each in beside]
    bare = rows_of(table_of(_no_rows(X)), getattr(y, "_meta", np.empty(0))[:0], False, *empty)
    # y and the other vectors join the columns of X, under names that no column of X can have.
    titles = {role: f"\0{role}" for role, c in vars(bare).items() if c and role != "table"}

    def table(block: tuple[Any, ...]) -> Table | None:
        source, number, values, target, *others = block
        if not len(values) + len(target):
            return None
        rows = rows_of(table_of(values), target, classes, *others)
        columns = [*map(rows.table.column, rows.table.names)]
        columns += [replace(getattr(rows, role), name=title) for role, title in titles.items()]
        whole = replace(table_of_columns(columns, rows.table.rows), matrix=rows.table.matrix)
        return whole.as_part(source, number, 0)

    def named(rows: Rows) -> Rows:
        own = {role: replace(getattr(rows, role), name=getattr(bare, role).name) for role in titles}
        return replace(rows, **own)

    lengths = X.chunks[0] if hasattr(X, "chunks") and not np.isnan(X.shape[0]) else None
    tables, roles = numbered(_blocks(X, y, *beside).map(table), lengths), roles_among(titles)
    are_numbers = np.asarray(getattr(y, "_meta", y)).dtype.kind in "biuf"
    # Labels need a pass so that all the parts code them alike. Numbers do not.
    if are_numbers and not (bare.groups or bare.cluster):
        given = tables.map(roles.rows)
    else:
        given = given_rows(tables, roles)
    return given.map(named), features_request(bare, outcome_of)


def score(estimator: Any, X: Any, y: Any, weights: Any, offset: Any) -> float:
    """The accuracy or R-squared. Each block is predicted beside its own y."""
    check_is_fitted(estimator, "model_")
    classes = is_classifier(estimator)

    def scored(block: tuple[Any, ...]) -> Scored | None:
        values, actual, own, shifts = block[2:]
        actual = np.asarray(actual, None if classes else np.float64)
        predicted = estimator.predict(values, shifts)
        if actual.shape != predicted.shape:
            raise OddsmithError(
                "X and y are partitioned differently. Give them the same partitions."
            )
        own = np.ones(len(actual)) if own is None else np.asarray(own, np.float64)
        return Scored(actual, predicted, own) if len(actual) else None

    def hits(rows: Scored) -> Any:
        return np.array([rows.weights @ (rows.response == rows.predictor), rows.weights.sum()])

    parts = _blocks(X, y, weights, offset).map(scored)
    if classes:  # As in memory, a label that the model lacks is a miss and no error.
        return float(np.divide(*parts.reduce(hits, add)))
    # The parts hold predicted means, so whatever the family they are scored as a linear model's.
    return float(overall(parts, Outcome("y", "linear")).r2)


def _blocks(X: Any, *vectors: Any) -> Data[tuple[Any, ...]]:
    from oddsmith.io.streams.cluster import OnCluster, paired_blocks

    blocks = paired_blocks(X, dict(zip(_BESIDE, vectors, strict=False)))
    return OnCluster.of_blocks(blocks, None, available_threads())


def _no_rows(X: Any) -> Any:
    if X.ndim != 2 or not X.shape[1] > 0:
        raise OddsmithError("X must have rows and a known number of columns. Reshape it.")
    return X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))


def lazy_on_dask(method: Method) -> Method:
    """Given a Dask collection, the method returns a Dask array that has yet to be computed."""

    @wraps(method)
    def run(self: Any, X: Any, offset: Any = None) -> Any:
        if not is_dask(X):
            return method(self, X, offset)
        import dask.array

        from oddsmith.io.streams.cluster import paired_blocks

        check_is_fitted(self, "model_")
        # Scoring no rows shows the form of the result, and any missing column, at once.
        like = method(self, _no_rows(X), None if offset is None else np.empty(0))
        # The result must have the partitions of X, in their order, to be compared with its y.
        blocks, held = paired_blocks(X, {"offset": offset}), dask.delayed(self)
        lengths = [np.nan] * len(blocks) if hasattr(X, "columns") else X.chunks[0]
        scored = (dask.delayed(run)(held, *pair) for pair in blocks)
        return dask.array.concatenate(
            [
                dask.array.from_delayed(each, (length, *like.shape[1:]), meta=like)
                for each, length in zip(scored, lengths, strict=True)
            ]
        )

    return cast(Method, run)
