"""`LogisticRegression` and `LinearRegression`."""

from contextlib import suppress
from dataclasses import fields
from typing import Any, Self

import numpy as np
from scipy.special import log_expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from oddsmith.design.arrays import Floats
from oddsmith.engine.newton import NonFiniteError
from oddsmith.errors import OddsmithError
from oddsmith.estimators.inputs import column_names, numbers_of, table_of, target_of
from oddsmith.fitting.run import fit_model
from oddsmith.fitting.training import Rows, Training, encode_table, use_matrix
from oddsmith.model.model import Model
from oddsmith.options import Firth, Missing, Options, Solver, Strength, Unseen
from oddsmith.tables.outcome import Outcome, require_two_classes
from oddsmith.tables.roles import read_offset
from oddsmith.tables.table import Table


class _Estimator(BaseEstimator):
    model_: Model

    def __init__(
        self,
        l2: Strength = "auto",
        *,
        standardize: bool = False,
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
        self.l2 = l2
        self.standardize = standardize
        self.missing = missing
        self.unseen = unseen
        self.solver = solver
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.tol = tol
        self.patience = patience
        self.progress = progress
        self.threads = threads

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        validation: tuple[Any, ...] | None = None,
    ) -> Self:
        """Weights are frequencies. `validation`, for `solver="gd"`, is `(X, y[, offset])`."""
        given = vars(self)
        options = Options(**{f.name: given[f.name] for f in fields(Options) if f.name in given})
        table = table_of(X)
        rows = self._rows(table, y, sample_weight, offset)
        held_out = None
        if validation is not None:
            if not isinstance(validation, tuple | list) or len(validation) != 2 + bool(rows.offset):
                raise OddsmithError("Give validation as (X, y), or (X, y, offset) with an offset.")
            other = self._aligned(validation[0], column_names(X), len(table.names))
            held_out = self._rows(other, validation[1], None, *validation[2:])

        model = None
        if table.matrix is not None:
            # Gaps and infinities send an array down the tables' path, which fills or names them.
            with suppress(NonFiniteError):
                training = use_matrix(rows)
                model = fit_model(training, self._outcome(training), options, held_out)
        if model is None:
            training = encode_table(rows, table.names, options, drop_identifiers=False)
            model = fit_model(training, self._outcome(training), options, held_out)

        self.model_, self.n_features_in_ = model, len(table.names)
        self.__dict__.pop("feature_names_in_", None)
        if column_names(X):
            self.feature_names_in_ = np.array(table.names, dtype=object)
        self.n_iter_, self.loss_history_ = model.convergence.steps, model.loss_history
        self._publish(y)
        return self

    def _rows(self, table: Table, y: Any, weights: Any = None, offset: Any = None) -> Rows:
        return Rows(
            table,
            target_of(y, table, classes=isinstance(self, ClassifierMixin)),
            None if weights is None else numbers_of("sample_weight", weights, table),
            None if offset is None else numbers_of("offset", offset, table),
        )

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

    After `fit`, `coef_` and `intercept_` give the log odds of `classes_[1]`, and `model_` is the
    `oddsmith.Model` with its summary and standard errors.
    """

    def __init__(
        self,
        l2: Strength = "auto",
        *,
        standardize: bool = False,
        firth: Firth = "auto",
        threshold: float = 0.5,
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
        super().__init__(
            l2,
            standardize=standardize,
            missing=missing,
            unseen=unseen,
            solver=solver,
            learning_rate=learning_rate,
            max_iter=max_iter,
            tol=tol,
            patience=patience,
            progress=progress,
            threads=threads,
        )
        self.firth = firth
        self.threshold = threshold

    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        """The log odds of `classes_[1]`."""
        return self._predictor(X, offset)

    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        predictor = self._predictor(X, offset)
        return self.model_.probabilities(predictor)

    def predict_log_proba(self, X: Any, offset: Any = None) -> Floats:
        return log_expit(np.outer(self._predictor(X, offset), [-1.0, 1.0]))

    def predict(self, X: Any, offset: Any = None) -> Any:
        predictor = self._predictor(X, offset)
        return self.classes_[self.model_.class_positions(predictor, self.threshold)]

    def _outcome(self, training: Training) -> Outcome:
        target = training.rows.target
        labels = target.labels()
        classes = tuple(labels.levels[place] for place in np.flatnonzero(labels.counts()[:-1]))
        require_two_classes(classes, "The target y")
        return Outcome(target.name, "logistic", classes, classes[1])

    def _publish(self, y: Any) -> None:
        self.classes_ = np.array(self.model_.classes, dtype=np.asarray(y).dtype)
        self.intercept_ = self.model_.estimates[:1].copy()
        self.coef_ = self.model_.estimates[None, 1:].copy()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class LinearRegression(RegressorMixin, _Estimator):
    """Least squares, with a ridge if `l2` is given. The options are those of `oddsmith.fit`.

    After `fit` it has `coef_`, `intercept_` and the `oddsmith.Model` in `model_`.
    """

    def predict(self, X: Any, offset: Any = None) -> Floats:
        return self._predictor(X, offset)

    def _outcome(self, training: Training) -> Outcome:
        return Outcome(training.rows.target.name, "linear")

    def _publish(self, y: Any) -> None:
        self.intercept_ = float(self.model_.estimates[0])
        self.coef_ = self.model_.estimates[1:].copy()
