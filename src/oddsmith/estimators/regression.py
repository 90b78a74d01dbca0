"""`LogisticRegression` and `LinearRegression`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted

from oddsmith.design.arrays import beside, is_dask, is_device_array, namespace, to_host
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
from oddsmith.model import Model
from oddsmith.protocol import Data, InMemory
from oddsmith.spec import (
    L1,
    L2,
    Covariance,
    Firth,
    Missing,
    PerColumn,
    Solver,
    Spec,
    Standardize,
    Unseen,
    Weighting,
    require_threshold,
)
from oddsmith.tables.columns import Label
from oddsmith.tables.table import Table
from oddsmith.terms.outcome import Outcome, multinomial, present_classes
from oddsmith.terms.rows import Rows, read_offset

# Predictions come from the model, so a change to one of these would have no effect on them.
_READ_ONLY = frozenset(
    ["model_", "coef_", "coef_names_", "intercept_", "l2_", "l1_", "n_iter_", "loss_history_"]
)


class _Estimator(BaseEstimator):
    model_: Model
    n_features_in_: int
    missing: Missing
    unseen: Unseen
    threshold: float
    reference_class: Label | None

    def __init__(
        self,
        l2: L2 = "auto",
        *,
        l1: L1 = 0.0,
        standardize: Standardize = "auto",
        penalty_weights: PerColumn = None,
        lower_bounds: PerColumn = None,
        upper_bounds: PerColumn = None,
        cv: Any = 5,
        seed: int = 0,
        covariance: Covariance | None = None,
        weighting: Weighting = "auto",
        missing: Missing = "auto",
        unseen: Unseen = "auto",
        solver: Solver = "auto",
        learning_rate: float = 0.1,
        max_iter: int | None = None,
        tol: float = 1e-6,
        patience: int = 10,
        progress: bool | None = None,
        threads: int | None = None,
        device: str | None = None,
    ) -> None:
        self._keep(locals())

    def _keep(self, parameters: dict[str, Any]) -> None:
        """As they were given, which is what scikit-learn's `clone` requires."""
        del parameters["self"]
        self.__dict__.update(parameters)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _READ_ONLY:
            raise AttributeError(
                f"{name} describes the fit, and cannot be set. To shift predictions, give them an "
                "offset; to fix a coefficient, fit with equal lower_bounds and upper_bounds."
            )
        super().__setattr__(name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._publish()  # A copy of an array is writeable.

    def _publish(self, **fitted: Any) -> None:
        self.__dict__.update(fitted)
        for name in _READ_ONLY:
            if isinstance(value := vars(self).get(name), np.ndarray):
                value.flags.writeable = False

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
        """`groups` share a fold, and `cluster` is for clustered errors.

        `validation`, for `solver="gd"`, is `(X, y)` or `(X, y, offset)`.
        """
        spec = Spec.among(vars(self))
        if y is None:
            raise OddsmithError("The estimator requires y to be passed, but the target y is None.")
        with device.holding(X):
            beside = sample_weight, offset, groups, cluster
            rows, request = self._given(X, y, beside, None)
            features, held_out = request.predictors, None
            if validation is not None:
                if not isinstance(validation, tuple | list) or len(validation) != 2 + (
                    offset is not None
                ):
                    raise OddsmithError(
                        "Give validation as (X, y), or (X, y, offset) with an offset."
                    )
                aligned = partial(self._aligned, names=column_names(X), width=len(features))
                held_out = self._given(
                    validation[0], validation[1], (None, *validation[2:]), aligned
                )[0]
            model = fit_rows(rows, request, spec, held_out)
        self.n_features_in_ = len(features)
        self.__dict__.pop("feature_names_in_", None)
        if names := column_names(X):
            self.feature_names_in_ = np.array(names, dtype=object)
        self._publish(
            model_=Model.of(model),
            n_iter_=model.convergence.steps,
            loss_history_=model.loss_history,
            l2_=model.l2,
            l1_=model.l1,
        )
        self._publish_estimates(features, y)
        return self

    def _given(
        self, X: Any, y: Any, beside: Sequence[Any], aligned: Callable[[Any], Table] | None
    ) -> tuple[Data[Rows], Request]:
        """`beside` are the weights, offset, groups and clusters."""
        classes = isinstance(self, ClassifierMixin)
        if is_dask(X):
            table = aligned or partial(table_of, allow_empty=True)
            return lazy.rows_on_cluster(X, y, beside, table, classes, self._outcome)
        rows = rows_of((aligned or table_of)(X), y, classes, *beside)
        return InMemory(rows), features_request(rows, self._outcome)

    def _outcome(self, rows: Rows) -> Outcome:
        raise NotImplementedError

    def _among(self, name: str, classes: tuple[Label, ...]) -> Outcome:
        if len(classes) > 2:
            return multinomial(name, classes, self.reference_class)
        return Outcome(name, "logistic", classes, classes[1])

    def _publish_estimates(self, features: Sequence[str], y: Any) -> None:
        raise NotImplementedError

    def _predictor(self, X: Any, offset: Any) -> Any:
        check_is_fitted(self, "model_")
        if offset is None and self.model_.roles.offset:
            raise OddsmithError(
                "The model was fitted with an offset, so prediction needs it too. Give offset=."
            )
        table = self._aligned(X, getattr(self, "feature_names_in_", None), self.n_features_in_)
        values = None if offset is None else read_offset(numbers_of("offset", offset, table))
        if is_device_array(X):
            with device.holding(X):
                return device.predictor_on_device(self.model_, table, self.unseen, values)
        return self.model_.predictor(table, self.unseen, values)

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


class LogisticRegression(ClassifierMixin, _Estimator):
    """Logistic regression, unpenalised by default. The options are those of `oddsmith.fit`.

    After `fit`, `coef_` and `intercept_` give the log odds of `classes_[1]`, or have a row for each
    of three or more classes. `coef_` has an entry for each numeric feature, as `coef_names_` lists
    them. `model_` is the `oddsmith.Model`, with levels, indicators and standard errors too.
    """

    def __init__(
        self,
        l2: L2 = "auto",
        *,
        l1: L1 = 0.0,
        standardize: Standardize = "auto",
        penalty_weights: PerColumn = None,
        lower_bounds: PerColumn = None,
        upper_bounds: PerColumn = None,
        cv: Any = 5,
        seed: int = 0,
        firth: Firth = "auto",
        threshold: float = 0.5,
        reference_class: Label | None = None,
        covariance: Covariance | None = None,
        weighting: Weighting = "auto",
        missing: Missing = "auto",
        unseen: Unseen = "auto",
        solver: Solver = "auto",
        learning_rate: float = 0.1,
        max_iter: int | None = None,
        tol: float = 1e-6,
        patience: int = 10,
        progress: bool | None = None,
        threads: int | None = None,
        device: str | None = None,
    ) -> None:
        self._keep(locals())

    @lazy_on_dask
    def decision_function(self, X: Any, offset: Any = None) -> Any:
        """The log odds of `classes_[1]` or, with more classes, a score for each."""
        scores = self._predictor(X, offset)
        return device.like(X, scores if scores.ndim == 1 else self._symmetric(scores).T)

    @lazy_on_dask
    def predict_proba(self, X: Any, offset: Any = None) -> Any:
        predictor = self._predictor(X, offset)
        return device.like(X, self.model_.probabilities(predictor))

    @lazy_on_dask
    def predict_log_proba(self, X: Any, offset: Any = None) -> Any:
        predictor = self._predictor(X, offset)
        return device.like(
            X,
            self.model_.outcome.class_family.log_probabilities(
                predictor, self.model_.outcome.event_place
            ),
        )

    @lazy_on_dask
    def predict(self, X: Any, offset: Any = None) -> Any:
        """On the device of X, unless the classes are words."""
        predictor = self._predictor(X, offset)
        require_threshold(self.threshold)
        positions = self.model_.class_positions(predictor, self.threshold)
        if self.classes_.dtype.kind not in "biuf":
            return self.classes_[to_host(positions)]
        return namespace(positions).take(beside(positions, self.classes_), positions)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The accuracy."""
        if is_dask(X):
            return lazy.score(self, X, y, sample_weight, offset)
        predicted = unmasked(self.predict(X, offset))
        return float(accuracy_score(unmasked(y), predicted, sample_weight=unmasked(sample_weight)))

    def _outcome(self, rows: Rows) -> Outcome:
        return self._among(rows.target.name, present_classes(rows.target.labels(), "The target y"))

    def _publish_estimates(self, features: Sequence[str], y: Any) -> None:
        is_remote = is_dask(y) or is_device_array(y)
        self.classes_ = np.array(self.model_.classes, None if is_remote else np.asarray(y).dtype)
        estimates = self.model_.estimates
        estimates = estimates[None] if estimates.ndim == 1 else self._symmetric(estimates)
        names, slopes = slopes_of(self.model_.schema, features, estimates)
        self._publish(intercept_=estimates[:, 0].copy(), coef_=slopes, coef_names_=names)

    def _symmetric(self, by_class: Any) -> Any:
        """As scikit-learn has them: summing to zero over the classes, not against a reference."""
        against_one = len(self.model_.compared_classes) < by_class.shape[0]
        return by_class - namespace(by_class).mean(by_class, axis=0) if against_one else by_class


class LinearRegression(RegressorMixin, _Estimator):
    """Least squares, with a penalty if one is given. The options are those of `oddsmith.fit`.

    After `fit` it has `coef_`, `intercept_` and the `oddsmith.Model` in `model_`.
    """

    @lazy_on_dask
    def predict(self, X: Any, offset: Any = None) -> Any:
        return device.like(X, self._predictor(X, offset))

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R-squared."""
        if is_dask(X):
            return lazy.score(self, X, y, sample_weight, offset)
        predicted = unmasked(self.predict(X, offset))
        return float(r2_score(unmasked(y), predicted, sample_weight=unmasked(sample_weight)))

    def _outcome(self, rows: Rows) -> Outcome:
        return Outcome(rows.target.name, "linear")

    def _publish_estimates(self, features: Sequence[str], y: Any) -> None:
        names, slopes = slopes_of(self.model_.schema, features, self.model_.estimates)
        self._publish(intercept_=float(self.model_.estimates[0]), coef_=slopes, coef_names_=names)
