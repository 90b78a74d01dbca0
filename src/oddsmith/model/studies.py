"""A model's methods that hand over to the packages above it: analysis, output and streaming."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from oddsmith.design.arrays import is_dask
from oddsmith.files import PathLike
from oddsmith.options import Unseen

if TYPE_CHECKING:
    import pandas as pd

    from oddsmith.analysis.validation import Validation
    from oddsmith.model.model import Model

Method = TypeVar("Method", bound=Callable[..., Any])


def _source_of(model: "Model", data: Any, memory: Any = None) -> Any:
    """If the data are to be met a part at a time."""
    if not (isinstance(data, (str, os.PathLike, list, tuple)) or is_dask(data)):
        return None
    from oddsmith.streaming.sources import Source

    return Source.of(data, model.dialect_for(data), memory=memory)


def part_by_part(method: Method) -> Method:
    """Let a method that scores rows stream large files, and be lazy on a Dask frame."""

    @wraps(method)
    def run(self: "Model", data: Any, *others: Any, **named: Any) -> Any:
        if (source := _source_of(self, data)) is None:
            return method(self, data, *others, **named)
        from oddsmith.streaming.scoring import predicted

        return predicted(self, source, lambda part: method(self, part, *others, **named))

    return cast(Method, run)


def streamed_evaluation(
    model: "Model", data: Any, threshold: float | None, by: str | None, unseen: Unseen, memory: Any
) -> Any:
    if (source := _source_of(model, data, memory)) is None:
        return None
    from oddsmith.streaming.scoring import evaluated

    return evaluated(model, source, threshold, by, unseen)


class Studies:
    @property
    def _model(self) -> "Model":
        return cast("Model", self)

    def profile_intervals(self, data: Any, level: float = 0.95) -> "pd.DataFrame":
        """Profile-likelihood intervals, penalised for Firth's estimate. Needs the training rows."""
        from oddsmith.analysis.likelihood import profile_intervals

        return profile_intervals(self._model, data, level)

    def term_tests(self, data: Any) -> "pd.DataFrame":
        """A test of each term, and of each curve against a line. Needs the training rows."""
        from oddsmith.analysis.likelihood import term_tests

        return term_tests(self._model, data)

    def compare(self, other: "Model", data: Any) -> "pd.Series[Any]":
        """Test the larger of two nested models against the smaller. Needs the training rows."""
        from oddsmith.analysis.likelihood import compare

        return compare(self._model, other, data)

    def contrast(
        self,
        values: Mapping[str, Any],
        against: Mapping[str, Any],
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        *,
        unseen: Unseen = "auto",
    ) -> Any:
        """The odds ratio, or the difference, for `{"age": 60}` against `{"age": 47}`.

        Other columns are as in `at`, or else at their training medians and commonest levels.
        """
        from oddsmith.analysis.effects import contrast

        return contrast(self._model, values, against, at or {}, level, unseen)

    def marginal_effects(
        self, data: Any, level: float = 0.95, *, unseen: Unseen = "auto"
    ) -> "pd.DataFrame":
        """The mean change in the prediction for a unit of each number, a step, a bin or a level."""
        from oddsmith.analysis.effects import marginal_effects

        return marginal_effects(self._model, data, level, unseen)

    @part_by_part
    def predict_interval(
        self, data: Any, level: float = 0.95, *, unseen: Unseen = "auto"
    ) -> "pd.DataFrame":
        """Each row's risk, or mean, with its confidence interval."""
        from oddsmith.analysis.effects import predict_interval

        return predict_interval(self._model, data, level, unseen)

    def variance_inflation(self, data: Any) -> "pd.DataFrame":
        """Each term's generalised variance inflation factor. Needs the training rows."""
        from oddsmith.analysis.diagnostics import variance_inflation

        return variance_inflation(self._model, data)

    def influence(self, data: Any) -> "pd.DataFrame":
        """Each training row's leverage, Pearson residual and Cook's distance."""
        from oddsmith.analysis.diagnostics import influence

        return influence(self._model, data)

    def validate(
        self,
        data: Any,
        method: Literal["auto", "bootstrap", "cv"] = "auto",
        *,
        resamples: int = 200,
        folds: int = 10,
        seed: int = 0,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> "Validation":
        """How well the model will do on new rows, found by repeating its whole fit on resamples."""
        from oddsmith.analysis.validation import validate

        return validate(self._model, data, method, resamples, folds, seed, workers, progress)

    def choose_threshold(
        self,
        data: Any,
        *,
        miss_cost: float | None = None,
        sensitivity: float | None = None,
        false_positive_rate: float | None = None,
        seed: int = 0,
        unseen: Unseen = "auto",
    ) -> "Model":
        """A copy of the model with a threshold chosen from held-out predictions, by one rule.

        `miss_cost` is a missed event's, in false alarms. Training rows are cross-validated.
        """
        from oddsmith.analysis.thresholds import choose_threshold, rule_among

        return choose_threshold(
            self._model, data, rule_among(locals(), required=True), seed, unseen
        )

    def explain(self, rows: Any, *, unseen: Unseen = "auto") -> "pd.DataFrame":
        """Each term's contribution, or each word's.

        A row sums to its log odds or its prediction.
        """
        from oddsmith.analysis.explanation import explain

        return explain(self._model, rows, unseen)

    def reasons(self, rows: Any, count: int = 4, *, unseen: Unseen = "auto") -> "pd.DataFrame":
        """What raises each row's risk the most, in order.

        Where fewer things do, the rest are None.
        """
        from oddsmith.analysis.explanation import reasons

        return reasons(self._model, rows, count, unseen)

    def drift(self, data: Any) -> "pd.DataFrame":
        """The population stability index of the score and of each column. It needs no outcomes."""
        from oddsmith.analysis.drift import drift

        return drift(self._model, data)

    def with_baseline(self, data: Any) -> "Model":
        """A copy that measures drift against these rows, as `oddsmith.fit` does against its own."""
        from oddsmith.analysis.drift import baseline_from

        return baseline_from(self._model, data)

    def to_sql(
        self,
        table: str,
        dialect: Literal["duckdb", "sqlite", "postgres"] = "duckdb",
        keep: Sequence[str] = (),
    ) -> str:
        """A SELECT of the columns to `keep`, `p_<class>` for each class, and `prediction`."""
        from oddsmith.output.sql import to_sql

        return to_sql(self._model, table, dialect, keep)

    def to_onnx(self) -> Any:
        """An `onnx.ModelProto` with an input for each column. Needs the `onnx` extra."""
        from oddsmith.output.onnx import to_onnx

        return to_onnx(self._model)

    def report(
        self,
        path: PathLike,
        data: Any,
        *,
        test: Any = None,
        by: str | None = None,
        resamples: int = 200,
        seed: int = 0,
        progress: bool | None = None,
        unseen: Unseen = "auto",
    ) -> None:
        """Write one self-contained HTML page. Needs the training rows.

        `test` adds performance on other rows, and `by` adds it for each level of a column.
        """
        from oddsmith.output.report import write_report

        write_report(self._model, path, data, test, by, resamples, seed, progress, unseen)
