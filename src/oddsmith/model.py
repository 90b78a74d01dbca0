"""The public `Model`: a thin front on everything below it.

Its methods import what they need when they are called, so that nobody waits for pandas or
Matplotlib who does not use them.
"""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, cast

import numpy as np

from oddsmith.caching import cached_property
from oddsmith.data.sources import Supply
from oddsmith.design.arrays import Floats, is_dask
from oddsmith.errors import OddsmithError
from oddsmith.files import PathLike
from oddsmith.protocol import Data
from oddsmith.result import card, file
from oddsmith.result.result import Result
from oddsmith.result.scorer import record_scorer
from oddsmith.result.sifting import OnError, Sifted, spread
from oddsmith.spec import Unseen, require_choice
from oddsmith.tables.table import is_many

if TYPE_CHECKING:
    import pandas as pd

    from oddsmith.analysis.study import Study
    from oddsmith.analysis.validation import Validation

Memory: TypeAlias = str | int | None
Method = TypeVar("Method", bound=Callable[..., Any])


def part_by_part(method: Method) -> Method:
    """Let a method that scores rows stream large files, and be lazy on a Dask frame."""

    @wraps(method)
    def run(self: "Model", data: Any, *others: Any, **named: Any) -> Any:
        in_parts = isinstance(data, (str, os.PathLike, list, tuple)) or is_dask(data)
        if not in_parts or (source := self._source(data, None)).is_small:
            return method(self, data, *others, **named)
        from oddsmith.output.scoring import predicted

        return predicted(self, source, lambda part: method(self, part, *others, **named))

    return cast(Method, run)


def load(path: PathLike) -> "Model":
    """Open a file written by `Model.save`. Nothing in the file is ever run."""
    return Model.of(file.load(path))


class Model(Result):
    """Made by `oddsmith.fit` and `oddsmith.load`. Printing it shows its summary."""

    @classmethod
    def of(cls, result: Result) -> "Model":
        vars(model := object.__new__(cls)).update(vars(result))
        return model

    def save(self, path: PathLike) -> None:
        """Write the model as JSON. If that fails, an existing file is left as it was."""
        file.save(self, path)

    @part_by_part
    def predict_proba(
        self, data: Any, *, unseen: Unseen = "auto", on_error: OnError = "error"
    ) -> "pd.DataFrame":
        """The probability of each class, in a column named by the class."""
        self.require_classes()
        return self._scored(data, unseen, on_error, self.probabilities)

    @part_by_part
    def predict_log_odds(
        self, data: Any, *, unseen: Unseen = "auto", on_error: OnError = "error"
    ) -> Any:
        """The log odds of the event, or a frame of each class's against the reference class."""
        self.require_classes()

        def log_odds(predictor: Floats) -> Floats:
            if not self.distribution.by_class:
                return predictor
            return (predictor - predictor[self.outcome.classes.index(self.outcome.reference)]).T

        return self._scored(data, unseen, on_error, log_odds, "log_odds")

    @part_by_part
    def predict(
        self,
        data: Any,
        threshold: float | None = None,
        *,
        unseen: Unseen = "auto",
        on_error: OnError = "error",
    ) -> "pd.Series[Any]":
        """The event where its probability is at least the threshold, else the other class.

        For a multinomial model the likeliest class, and for a linear one the predicted values.
        With `on_error="null"`, a row that cannot be scored is missing, and is not an error.
        """
        cut = self.cut(threshold)

        def predicted(predictor: Floats) -> Any:
            if not self.distribution.has_classes:
                return self.distribution.mean(predictor)
            return self._class_index.take(self.class_positions(predictor, cut))

        return self._scored(data, unseen, on_error, predicted, "prediction")

    @part_by_part
    def points(
        self, data: Any, *, unseen: Unseen = "auto", on_error: OnError = "error"
    ) -> "pd.Series[float]":
        """A scorecard's score: the base points and those of each row's bins. Higher is safer."""
        return self._scored(data, unseen, on_error, card.scale_of(self).points, "points")

    def cross_validation(self) -> "pd.DataFrame":
        """Each pair of strengths that was tried, and its mean held-out loss."""
        import pandas as pd

        if self.tuning is None:
            raise OddsmithError("No penalty was chosen. Fit with l2='cv' or l1='cv'.")
        return pd.DataFrame(map(vars, self.tuning.trials), columns=["l2", "l1", "loss"])

    def scorecard(self) -> "pd.DataFrame":
        """The base points, and then each bin with its weight of evidence and its points."""
        import pandas as pd

        columns = ["column", "bin", "rows", "event_rate", "woe", "points"]
        return pd.DataFrame(card.card_records(self), columns=columns)

    def information_values(self) -> "pd.Series[float]":
        """Of each column that is cut into bins."""
        import pandas as pd

        values = {term.column: term.information_value for term in self.schema.bins.values()}
        return pd.Series(values, dtype=float, name="information_value")

    def evaluate(
        self,
        data: Any,
        threshold: float | None = None,
        *,
        by: str | None = None,
        unseen: Unseen = "auto",
        memory: Memory = None,
    ) -> Any:
        """The figures that suit the family, or with `by`, a frame of them for each of its levels.

        Rows without a target are left out. The model's weight column is used if the data have it.
        Files that need more than `memory` are streamed.
        """
        from oddsmith.analysis.evaluation import evaluate_by

        whole, subgroups = evaluate_by(self, self._source(data, memory), threshold, by, unseen)
        return subgroups if by else whole

    def profile_intervals(
        self, data: Any, level: float = 0.95, *, memory: Memory = None
    ) -> "pd.DataFrame":
        """Profile-likelihood intervals, penalised for Firth's estimate. Needs the training rows."""
        from oddsmith.analysis.likelihood import profile_intervals

        return profile_intervals(self._study(data, memory), level)

    def term_tests(self, data: Any, *, memory: Memory = None) -> "pd.DataFrame":
        """A test of each term, and of each curve against a line. Needs the training rows."""
        from oddsmith.analysis.likelihood import term_tests

        return term_tests(self._study(data, memory))

    def compare(self, other: "Model", data: Any, *, memory: Memory = None) -> "pd.Series[Any]":
        """Test the larger of two nested models against the smaller. Needs the training rows."""
        from oddsmith.analysis.likelihood import compare

        return compare(study := self._study(data, memory), other._study(study.source, memory))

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

        return contrast(self, values, against, at or {}, level, unseen)

    def marginal_effects(
        self, data: Any, level: float = 0.95, *, unseen: Unseen = "auto"
    ) -> "pd.DataFrame":
        """The mean change in the prediction for a unit of each number, a step, a bin or a level."""
        from oddsmith.analysis.effects import marginal_effects

        return marginal_effects(self, data, level, unseen)

    @part_by_part
    def predict_interval(
        self, data: Any, level: float = 0.95, *, unseen: Unseen = "auto"
    ) -> "pd.DataFrame":
        """Each row's risk, or mean, with its confidence interval."""
        from oddsmith.analysis.effects import predict_interval

        return predict_interval(self, data, level, unseen)

    def variance_inflation(self, data: Any, *, memory: Memory = None) -> "pd.DataFrame":
        """Each term's generalised variance inflation factor. Needs the training rows."""
        from oddsmith.analysis.diagnostics import variance_inflation

        return variance_inflation(self._study(data, memory))

    def influence(self, data: Any, *, memory: Memory = None) -> "pd.DataFrame":
        """Each training row's leverage, Pearson residual and Cook's distance."""
        from oddsmith.analysis.diagnostics import influence

        return influence(self._study(data, memory))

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
        memory: Memory = None,
    ) -> "Validation":
        """How well the model will do on new rows, found by repeating its whole fit on resamples."""
        from oddsmith.analysis.validation import validate

        study = self._study(data, memory)
        return validate(study, method, resamples, folds, seed, workers, progress)

    def choose_threshold(
        self,
        data: Any,
        *,
        miss_cost: float | None = None,
        sensitivity: float | None = None,
        false_positive_rate: float | None = None,
        seed: int = 0,
        unseen: Unseen = "auto",
        memory: Memory = None,
    ) -> "Model":
        """A copy of the model with a threshold chosen from held-out predictions, by one rule.

        `miss_cost` is a missed event's, in false alarms. Training rows are cross-validated.
        """
        from oddsmith.analysis.thresholds import choose_threshold, rule_among

        rule = rule_among(locals())
        return Model.of(choose_threshold(self, self._source(data, memory), rule, seed, unseen))

    def explain(self, rows: Any, *, unseen: Unseen = "auto") -> "pd.DataFrame":
        """Each term's contribution, or each word's. A row sums to its log odds or prediction."""
        from oddsmith.analysis.explanation import explain

        return explain(self, rows, unseen)

    def reasons(self, rows: Any, count: int = 4, *, unseen: Unseen = "auto") -> "pd.DataFrame":
        """What raises each row's risk the most, in order. If fewer do, the rest are None."""
        from oddsmith.analysis.explanation import reasons

        return reasons(self, rows, count, unseen)

    def drift(self, data: Any, *, memory: Memory = None) -> "pd.DataFrame":
        """The population stability index of the score and of each column. It needs no outcomes."""
        from oddsmith.analysis.drift import drift

        return drift(self, self._source(data, memory))

    def with_baseline(self, data: Any, *, memory: Memory = None) -> "Model":
        """A copy that measures drift against these rows, as `oddsmith.fit` does against its own."""
        from oddsmith.fitting.baseline import with_baseline

        return Model.of(with_baseline(self, self._source(data, memory)))

    def to_sql(
        self,
        table: str,
        dialect: Literal["duckdb", "sqlite", "postgres"] = "duckdb",
        keep: Sequence[str] = (),
    ) -> str:
        """A SELECT of the columns to `keep`, `p_<class>` for each class, and `prediction`."""
        from oddsmith.output.sql import to_sql

        return to_sql(self, table, dialect, keep)

    def to_onnx(self) -> Any:
        """An `onnx.ModelProto` with an input for each column. Needs the `onnx` extra."""
        from oddsmith.output.onnx import to_onnx

        return to_onnx(self)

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
        memory: Memory = None,
    ) -> None:
        """Write one self-contained HTML page. Needs the training rows.

        `test` adds performance on other rows, and `by` adds it for each level of a column.
        """
        from oddsmith.output.report import require_report_name, write_report

        require_report_name(path, data, test)
        other = None if test is None else self._source(test, memory)
        write_report(self._study(data, memory, by), path, other, resamples, seed, progress, unseen)

    def _source(self, data: Any, memory: Memory) -> Any:
        return data if isinstance(data, Data) else Supply.of(data, self.dialect_for(data), memory)

    def _study(self, data: Any, memory: Memory, by: str | None = None) -> "Study":
        from oddsmith.analysis.study import Study

        return Study(self, self._source(data, memory), by)

    def _scored(
        self,
        data: Any,
        unseen: Unseen,
        on_error: OnError,
        result: Callable[[Floats], Any],
        name: str | None = None,
    ) -> Any:
        """The `result` of the predictor: a series of that name, or a frame by class."""
        import pandas as pd

        predictor, index, positions = self._predictor_of(data, unseen, on_error)
        values, scored = result(predictor), index if positions is None else None
        if values.ndim == 1:
            found: Any = pd.Series(values, scored, name=name)
        else:
            found = pd.DataFrame(values, scored, self._class_index.view())
        return found if positions is None else spread(found, positions, index)

    def _predictor_of(self, data: Any, unseen: Unseen, on_error: OnError) -> tuple[Any, Any, Any]:
        """With the index of the rows and, if any may be left out, `Sifted.positions`."""
        if on_error != "error":
            require_choice("on_error", on_error, OnError)
        is_record = type(data) is dict and not any(map(is_many, data.values()))
        if is_record and unseen in ("auto", "error", "average"):
            predictor = self._record_scorer(data)
            if math.isfinite(predictor.sum()):
                return predictor, None, None if on_error == "error" else np.arange(1)
        table = self.table_of(data)
        if on_error == "error":
            return self.predictor(table, unseen), table.index, None
        sifted = Sifted(self, table, unseen)
        return sifted.predictor, table.index, sifted.positions()

    @cached_property
    def _record_scorer(self) -> Callable[[Any], Floats]:
        return record_scorer(self.schema, self.estimates, self.roles)

    @cached_property
    def _class_index(self) -> Any:
        import pandas as pd

        return pd.Index(self.classes)
