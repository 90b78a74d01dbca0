"""The estimators' work on Dask frames and arrays, whose rows stay with the workers."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from oddsmith.design.arrays import is_dask
from oddsmith.errors import OddsmithError
from oddsmith.estimators.inputs import column_names, table_of
from oddsmith.fitting.request import Specification
from oddsmith.options import Options
from oddsmith.result.result import Result
from oddsmith.schema.expression import Expression
from oddsmith.schema.outcome import Outcome
from oddsmith.schema.rows import Roles, Rows

Method = TypeVar("Method", bound=Callable[..., Any])
PLACE = "with Dask"


def width_of(X: Any) -> int:
    if X.ndim != 2 or not X.shape[1] > 0:
        raise OddsmithError("X must have rows and a known number of columns. Reshape it.")
    return int(X.shape[1])


def features_of(X: Any) -> list[str]:
    return column_names(X) or [f"x{place}" for place in range(width_of(X))]


def fit_on_cluster(
    X: Any,
    y: Any,
    weights: Any,
    offset: Any,
    options: Options,
    outcome_of: Callable[[Rows], Outcome],
) -> Result:
    from oddsmith.streaming.fitting import fit_parts
    from oddsmith.streaming.sources import Source, array_parts

    names = features_of(X)

    def unused(title: str) -> str:
        return unused(f"{title}*") if title in names else title

    target = unused(y.name if hasattr(y, "to_frame") and isinstance(y.name, str) else "y")
    roles = Roles(
        target=Expression.of(target),
        weights=None if weights is None else unused("sample_weight"),
        offset=None if offset is None else Expression.of(unused("offset")),
    )
    vectors = {target: y, unused("sample_weight"): weights, unused("offset"): offset}
    beside = {title: values for title, values in vectors.items() if values is not None}
    asked, source = (
        Specification(roles, outcome_of, names, marks={"recognises": False}),
        Source.of(X),
    )
    assert source is not None
    with ExitStack() as closing:
        parts = array_parts(X, beside, names, partial(table_of, allow_empty=True), closing)
        return fit_parts(parts, lambda _: asked, options, source.sample_rows, keeps_baseline=False)


def lazy_on_dask(method: Method) -> Method:
    """Given a Dask collection, the method returns a Dask array that has yet to be computed."""

    @wraps(method)
    def run(self: Any, X: Any, offset: Any = None) -> Any:
        if not is_dask(X):
            return method(self, X, offset)
        import dask.array

        from oddsmith.streaming.sources import row_blocks, split_like

        check_is_fitted(self, "model_")
        is_frame, blocks = hasattr(X, "columns"), row_blocks(X)
        shifts = [None] * len(blocks) if offset is None else split_like("offset", offset, X)
        # Scoring no rows shows the form of the result, and any missing column, at once.
        empty = X._meta if is_frame else np.empty((0, width_of(X)))
        like = method(self, empty, None if offset is None else np.empty(0))
        lengths, held = [np.nan] * len(blocks) if is_frame else X.chunks[0], dask.delayed(self)
        scored = (dask.delayed(run)(held, *pair) for pair in zip(blocks, shifts, strict=True))
        return dask.array.concatenate(
            [
                dask.array.from_delayed(each, (length, *like.shape[1:]), meta=like)
                for each, length in zip(scored, lengths, strict=True)
            ]
        )

    return cast(Method, run)
