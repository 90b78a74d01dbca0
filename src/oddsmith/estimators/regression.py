"""The estimators in scikit-learn's style: logistic, ordinal, linear and Poisson regression."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from inspect import cleandoc
from operator import attrgetter
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted

from oddsmith.data import Data, InMemory
from oddsmith.errors import OddsmithError
from oddsmith.estimators import device, lazy
from oddsmith.estimators.inputs import (
    column_names,
    features_request,
    numbers_of,
    rows_of,
    table_of,
    unmasked,
)
from oddsmith.estimators.lazy import lazy_on_dask
from oddsmith.estimators.slopes import slopes_of
from oddsmith.fitting.request import Request
from oddsmith.fitting.run import fit_rows
from oddsmith.io.table import Table
from oddsmith.linalg.arrays import Floats, beside, is_dask, is_device_array, namespace, to_host
from oddsmith.model import Model
from oddsmith.options import Spec, Standardize, require_threshold
from oddsmith.options.entry import documented, options_of
from oddsmith.options.table import (
    L2,
    ClassifierOptions,
    EstimatorOptions,
    OrdinalOptions,
    ScoringOptions,
)
from oddsmith.result.result import Result, result_of
from oddsmith.terms.order import ordinal
from oddsmith.terms.outcome import Outcome, learn_outcome, multinomial, present_classes
from oddsmith.terms.rows import Rows, read_offset

EstimatorClass = TypeVar("EstimatorClass", bound=type)


class _Fitted:
    """An attribute that is read from the model. Predictions are too, so it cannot be changed."""

    def __init__(self, read: Callable[[Any], Any]) -> None:
        self._read = read

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, estimator: Any, owner: type) -> Any:
        if estimator is None:
            return self
        if "model_" not in vars(estimator):
            raise AttributeError(f"{owner.__name__} has no {self._name} yet. Call fit first.")
        if isinstance(value := self._read(estimator), np.ndarray):
            value.flags.writeable = False
        return value

    def __set__(self, estimator: Any, value: Any) -> None:
        raise AttributeError(
            f"{self._name} describes the fit, and cannot be set. To shift predictions, give them "
            "an offset; to fix a coefficient, fit with equal lower_bounds and upper_bounds."
        )


def _with_documented_options(estimator: EstimatorClass) -> EstimatorClass:
    """Add the table's help for each of an estimator's options to its docstring."""
    arguments = documented(options_of(estimator).values())
    estimator.__doc__ = f"{cleandoc(estimator.__doc__ or '')}\n\nArgs:\n{arguments}"
    return estimator


@dataclass(eq=False, repr=False)
class _Estimator(ScoringOptions, EstimatorOptions, BaseEstimator):
    """What the estimators share. Their parameters are the fields of the options they inherit."""

    l2: L2 = EstimatorOptions.l2  # Declared again so that it may be given by position.
    _: KW_ONLY
    # As in scikit-learn, a penalty that the user gives sees the features as they are. "auto"
    # standardises only for a penalty that the automatic rule brings in.
    standardize: Standardize = "auto"

    model_ = _Fitted(lambda self: vars(self)["model_"])
    coef_ = _Fitted(lambda self: self._slopes()[1])
    coef_names_ = _Fitted(lambda self: self._slopes()[0])
    l2_ = _Fitted(attrgetter("model_.l2"))
    l1_ = _Fitted(attrgetter("model_.l1"))
    n_iter_ = _Fitted(attrgetter("model_.convergence.steps"))
    loss_history_ = _Fitted(attrgetter("model_.loss_history"))

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        groups: Any = None,
        cluster: Any = None,
        validation: tuple[Any, ...] | None = None,
    ) -> Self:
        """Fit the model to the features X and the target y.

        Args:
            X: An array, a sparse matrix or a frame, in memory, on a device or on Dask.
            y: The target of each row.
            sample_weight: How many rows each row stands for.
            offset: What is added to each row's linear predictor. Prediction needs it again.
            groups: Labels by which rows stay together in a fold.
            cluster: Labels of rows that may be correlated, for clustered standard errors.
            validation: For `solver="gd"`, the rows to stop early on: `(X, y)` or `(X, y, offset)`.
        """
        spec = Spec.among(vars(self))
        if y is None:
            raise OddsmithError("The estimator requires y to be passed, but the target y is None.")
        with device.holding(X):
            beside = sample_weight, offset, groups, cluster
            rows, request = self._given(X, y, beside, None)
            features, names, held_out = request.predictors, column_names(X), None
            if validation is not None:
                length = 2 if offset is None else 3
                if not isinstance(validation, tuple | list) or len(validation) != length:
                    raise OddsmithError(
                        "Give validation as (X, y), or (X, y, offset) with an offset."
                    )
                aligned = partial(self._aligned, names=names, width=len(features))
                other_X, other_y, *shifts = validation
                held_out = self._given(other_X, other_y, (None, *shifts), aligned)[0]
            result = fit_rows(rows, request, spec, held_out)
        self.__dict__["model_"] = Model(result)
        self._features, self.n_features_in_ = features, len(features)
        self.__dict__.pop("feature_names_in_", None)
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)
        if result.distribution.has_classes:
            is_remote = is_dask(y) or is_device_array(y)
            self.classes_ = np.array(result.classes, None if is_remote else np.asarray(y).dtype)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The accuracy of a classifier, and otherwise R-squared."""
        if is_dask(X):
            return lazy.score(self, X, y, sample_weight, offset)
        metric = accuracy_score if isinstance(self, ClassifierMixin) else r2_score
        predicted = unmasked(self.predict(X, offset))
        return float(metric(unmasked(y), predicted, sample_weight=unmasked(sample_weight)))

    @property
    def _result(self) -> Result:
        return result_of(self.model_)

    def _given(
        self, X: Any, y: Any, beside: Sequence[Any], aligned: Callable[[Any], Table] | None
    ) -> tuple[Data[Rows], Request]:
        """`beside` are the weights, offset, groups and clusters."""
        return self._rows(X, y, beside, aligned, isinstance(self, ClassifierMixin))

    def _rows(
        self, X: Any, y: Any, beside: Sequence[Any], aligned: Any, classes: bool
    ) -> tuple[Data[Rows], Request]:
        if is_dask(X):
            table = aligned or partial(table_of, allow_empty=True)
            return lazy.rows_on_cluster(X, y, beside, table, classes, self._outcome)
        rows = rows_of((aligned or table_of)(X), y, classes, *beside)
        return InMemory(rows), features_request(rows, self._outcome)

    def _outcome(self, rows: Rows) -> Outcome:
        raise NotImplementedError

    def _estimates(self) -> Floats:
        return self._result.estimates

    def _slopes(self) -> tuple[list[str], Floats]:
        return slopes_of(self._result.schema, self._features, self._estimates())

    def _predictor(self, X: Any, offset: Any) -> Any:
        check_is_fitted(self, "model_")
        if offset is None and self._result.roles.offset:
            raise OddsmithError(
                "The model was fitted with an offset, so prediction needs it too. Give offset=."
            )
        table = self._aligned(X, getattr(self, "feature_names_in_", None), self.n_features_in_)
        values = None if offset is None else read_offset(numbers_of("offset", offset, table))
        if is_device_array(X):
            with device.holding(X):
                return device.predictor_on_device(self._result, table, self.unseen, values)
        return self._result.predictor(table, self.unseen, values)

    def _aligned(self, X: Any, names: Any, width: int) -> Table:
        """Columns are matched by name where both sides have names, and otherwise by position."""
        table = table_of(X, allow_empty=True)
        if names is not None and column_names(X):
            return table
        if len(table.names) != width:
            raise OddsmithError(
                f"X has {len(table.names)} features, but {type(self).__name__} is expecting "
                f"{width} features as input. Give the columns that it was fitted on."
            )
        return table.renamed(None if names is None else list(names))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing != "error"
        tags.input_tags.sparse = True
        return tags


@_with_documented_options
@dataclass(eq=False, repr=False)
class LogisticRegression(ClassifierMixin, ClassifierOptions, _Estimator):
    """Logistic, probit or multinomial regression, unpenalised by default.

    After `fit`, `coef_` and `intercept_` give the linear predictor of `classes_[1]`, which under
    the logit is its log odds. With three or more classes they have a row for each. `coef_` has an
    entry for each feature. A category's is that of its level with the largest effect, which
    `coef_names_` names. `model_` is the `oddsmith.Model`, with every level and standard errors.

    Unlike `oddsmith.fit`, the estimators do not standardise for a penalty that you give, unless
    you ask for that too.
    """

    intercept_ = _Fitted(lambda self: self._estimates()[:, 0])
    score = _Estimator.score  # In place of the mixin's, which takes no offset.

    @lazy_on_dask
    def decision_function(self, X: Any, offset: Any = None) -> Any:
        """The log odds of `classes_[1]` or, with more classes, a score for each.

        They are log odds under any link, so they are positive where that class is the likelier.
        """
        predictor = self._predictor(X, offset)
        if predictor.ndim == 1:
            return device.like(X, self._result.distribution.canonical_predictor(predictor))
        return device.like(X, self._symmetric(predictor).T)

    @lazy_on_dask
    def predict_proba(self, X: Any, offset: Any = None) -> Any:
        """Each row's probability of each class, in the order of `classes_`."""
        predictor = self._predictor(X, offset)
        return device.like(X, self._result.probabilities(predictor))

    @lazy_on_dask
    def predict_log_proba(self, X: Any, offset: Any = None) -> Any:
        """The log of `predict_proba`, which stays accurate for tiny probabilities."""
        predictor, model = self._predictor(X, offset), self._result
        return device.like(
            X, model.class_family.log_probabilities(predictor, model.outcome.event_place)
        )

    @lazy_on_dask
    def predict(self, X: Any, offset: Any = None) -> Any:
        """Each row's class. The result is on the device of X, unless the classes are words."""
        predictor = self._predictor(X, offset)
        require_threshold(self.threshold)
        positions = self._result.class_positions(predictor, self.threshold)
        if self.classes_.dtype.kind not in "biuf":
            return self.classes_[to_host(positions)]
        return namespace(positions).take(beside(positions, self.classes_), positions)

    def _outcome(self, rows: Rows) -> Outcome:
        name, classes = rows.target.name, present_classes(rows.target.labels(), "The target y")
        if len(classes) > 2:
            return multinomial(name, classes, self.reference_class).with_link(self.link)
        return Outcome(name, "logistic", classes, classes[1]).with_link(self.link)

    def _estimates(self) -> Floats:
        estimates = self._result.estimates
        return estimates[None] if estimates.ndim == 1 else self._symmetric(estimates)

    def _symmetric(self, by_class: Any) -> Any:
        """Values by class as scikit-learn has them: summing to zero, with no reference class."""
        against_one = len(self._result.compared_classes) < by_class.shape[0]
        return by_class - namespace(by_class).mean(by_class, axis=0) if against_one else by_class


@_with_documented_options
@dataclass(eq=False, repr=False)
class OrdinalRegression(OrdinalOptions, LogisticRegression):
    """Proportional odds: logit P(y <= classes_[j]) = cuts_[j] - X @ coef_.

    The classes are in the `order` given, or else in that of numbers or of an ordered categorical.
    """

    cuts_ = _Fitted(lambda self: self._result.estimates[: self._result.schema.leading])
    intercept_ = _Fitted(lambda self: -self.cuts_)

    def _given(
        self, X: Any, y: Any, beside: Sequence[Any], aligned: Callable[[Any], Table] | None
    ) -> tuple[Data[Rows], Request]:
        declared = getattr(y, "dtype", None)
        is_ordered = getattr(declared, "ordered", False) and self.order is None
        order = list(declared.categories) if is_ordered else self.order  # type: ignore[union-attr]
        are_numbers = np.asarray(getattr(y, "_meta", y)).dtype.kind in "iuf"
        rows, request = self._rows(X, y, beside, aligned, classes=not are_numbers)

        def outcome_of(rows: Rows) -> Outcome:
            return ordinal(rows.target, rows.weight_values(), order).with_link(self.link)

        return rows, replace(request, outcome_of=outcome_of, every_level=True)

    def _estimates(self) -> Floats:
        return self._result.estimates


class _Regressor(RegressorMixin, _Estimator):
    """An estimator of a number."""

    intercept_ = _Fitted(lambda self: float(self._result.estimates[0]))
    score = _Estimator.score  # In place of the mixin's, which takes no offset.

    @lazy_on_dask
    def predict(self, X: Any, offset: Any = None) -> Any:
        """Each row's expected value."""
        predictor = self._predictor(X, offset)
        return device.like(X, self._result.distribution.mean(predictor))


@_with_documented_options
class LinearRegression(_Regressor):
    """Least squares, with a penalty if one is given.

    After `fit` it has `coef_`, `intercept_` and the `oddsmith.Model` in `model_`.
    """

    def _outcome(self, rows: Rows) -> Outcome:
        return Outcome(rows.target.name, "linear")


@_with_documented_options
class PoissonRegression(_Regressor):
    """Counts, by the log of their mean. To model a rate, give the log exposure as the `offset`.

    After `fit` it has `coef_`, `intercept_` and the `oddsmith.Model` in `model_`. `predict` gives
    the expected count.
    """

    def _outcome(self, rows: Rows) -> Outcome:
        # As beside an offset, zeros and ones are counts like any others, and not two classes.
        return learn_outcome(rows.target, rows.weight_values(), "poisson", has_offset=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags
