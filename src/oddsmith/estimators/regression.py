"""`LogisticRegression` and `LinearRegression`."""

from typing import Any, Self

import numpy as np
from scipy.special import log_expit, log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from oddsmith.design.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.estimators.inputs import column_names, numbers_of, roles_of, rows_of, table_of
from oddsmith.fitting.run import fit_model
from oddsmith.fitting.training import Training, with_columns
from oddsmith.model.model import Model
from oddsmith.options import (
    L1,
    L2,
    Covariance,
    Firth,
    Missing,
    Options,
    PerColumn,
    Solver,
    Unseen,
    require_threshold,
)
from oddsmith.schema.outcome import Outcome, multinomial, present_classes
from oddsmith.schema.rows import read_offset
from oddsmith.tables.columns import Label
from oddsmith.tables.table import Table


class _Estimator(BaseEstimator):
    model_: Model
    missing: Missing
    unseen: Unseen
    threshold: float
    reference_class: Label | None

    def __init__(
        self,
        l2: L2 = "auto",
        *,
        l1: L1 = 0.0,
        standardize: bool = False,
        penalty_weights: PerColumn = None,
        lower_bounds: PerColumn = None,
        upper_bounds: PerColumn = None,
        cv: Any = 5,
        seed: int = 0,
        covariance: Covariance | None = None,
        missing: Missing = "fill",
        unseen: Unseen = "error",
        solver: Solver = "auto",
        learning_rate: float = 0.1,
        max_iter: int | None = None,
        tol: float = 1e-6,
        patience: int = 10,
        progress: bool | None = None,
        threads: int | None = None,
    ) -> None:
        self._keep(locals())

    def _keep(self, parameters: dict[str, Any]) -> None:
        """As they were given, which is what scikit-learn's `clone` requires."""
        for name, value in parameters.items():
            if name != "self":
                setattr(self, name, value)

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
        """Weights are frequencies. `groups` share a fold, and `cluster` is for clustered errors.

        `validation`, for `solver="gd"`, is `(X, y)` or `(X, y, offset)`.
        """
        options, table = Options.among(vars(self)), table_of(X)
        classes = isinstance(self, ClassifierMixin)
        rows, held_out = rows_of(table, y, classes, sample_weight, offset, groups, cluster), None
        if validation is not None:
            if not isinstance(validation, tuple | list) or len(validation) != 2 + bool(rows.offset):
                raise OddsmithError("Give validation as (X, y), or (X, y, offset) with an offset.")
            other = self._aligned(validation[0], column_names(X), len(table.names))
            held_out = rows_of(other, validation[1], classes, None, *validation[2:])

        def finish(training: Training) -> Model:
            return fit_model(training, self._outcome(training), roles_of(rows), options, held_out)

        model = with_columns(rows, table.names, options, finish, recognises=False)
        self.model_, self.n_features_in_ = model, len(table.names)
        self.__dict__.pop("feature_names_in_", None)
        if column_names(X):
            self.feature_names_in_ = np.array(table.names, dtype=object)
        self.n_iter_, self.loss_history_ = model.convergence.steps, model.loss_history
        self.l2_, self.l1_ = model.l2, model.l1
        self._publish(y)
        return self

    def _outcome(self, training: Training) -> Outcome:
        raise NotImplementedError

    def _publish(self, y: Any) -> None:
        raise NotImplementedError

    def _predictor(self, X: Any, offset: Any) -> Floats:
        check_is_fitted(self, "model_")
        table = self._aligned(X, getattr(self, "feature_names_in_", None), self.n_features_in_)
        values = None if offset is None else read_offset(numbers_of("offset", offset, table))
        return self.model_.predictor(table, self.unseen, values)

    def _aligned(self, X: Any, names: Any, width: int) -> Table:
        """Columns are matched by name where both sides have names, and otherwise by position."""
        table = table_of(X)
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
    of three or more classes. `model_` is the `oddsmith.Model` with its summary and standard errors.
    """

    def __init__(
        self,
        l2: L2 = "auto",
        *,
        l1: L1 = 0.0,
        standardize: bool = False,
        penalty_weights: PerColumn = None,
        lower_bounds: PerColumn = None,
        upper_bounds: PerColumn = None,
        cv: Any = 5,
        seed: int = 0,
        firth: Firth = "auto",
        threshold: float = 0.5,
        reference_class: Label | None = None,
        covariance: Covariance | None = None,
        missing: Missing = "fill",
        unseen: Unseen = "error",
        solver: Solver = "auto",
        learning_rate: float = 0.1,
        max_iter: int | None = None,
        tol: float = 1e-6,
        patience: int = 10,
        progress: bool | None = None,
        threads: int | None = None,
    ) -> None:
        self._keep(locals())

    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        """The log odds of `classes_[1]` or, with more classes, a score for each."""
        scores = self._predictor(X, offset)
        return scores if scores.ndim == 1 else self._symmetric(scores).T

    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        predictor = self._predictor(X, offset)
        return self.model_.probabilities(predictor)

    def predict_log_proba(self, X: Any, offset: Any = None) -> Floats:
        scores = self._predictor(X, offset)
        if scores.ndim == 1:
            return log_expit(np.outer(scores, [-1.0, 1.0]))
        return log_softmax(scores, axis=0).T

    def predict(self, X: Any, offset: Any = None) -> Any:
        predictor = self._predictor(X, offset)
        require_threshold(self.threshold)
        return self.classes_[self.model_.class_positions(predictor, self.threshold)]

    def _outcome(self, training: Training) -> Outcome:
        target = training.rows.target
        classes = present_classes(target.labels(), "The target y")
        if len(classes) > 2:
            return multinomial(target.name, classes, self.reference_class)
        return Outcome(target.name, "logistic", classes, classes[1])

    def _publish(self, y: Any) -> None:
        self.classes_ = np.array(self.model_.classes, dtype=np.asarray(y).dtype)
        estimates = self.model_.estimates
        estimates = estimates[None] if estimates.ndim == 1 else self._symmetric(estimates)
        self.intercept_, self.coef_ = estimates[:, 0].copy(), estimates[:, 1:].copy()

    def _symmetric(self, by_class: Floats) -> Floats:
        """As scikit-learn has them: summing to zero over the classes, not against a reference."""
        against_one = len(self.model_.compared_classes) < len(by_class)
        return by_class - by_class.mean(axis=0) if against_one else by_class


class LinearRegression(RegressorMixin, _Estimator):
    """Least squares, with a penalty if one is given. The options are those of `oddsmith.fit`.

    After `fit` it has `coef_`, `intercept_` and the `oddsmith.Model` in `model_`.
    """

    def predict(self, X: Any, offset: Any = None) -> Floats:
        return self._predictor(X, offset)

    def _outcome(self, training: Training) -> Outcome:
        return Outcome(training.rows.target.name, "linear")

    def _publish(self, y: Any) -> None:
        self.intercept_ = float(self.model_.estimates[0])
        self.coef_ = self.model_.estimates[1:].copy()
