"""What the estimators share: fitting, lining X up with the model, and the fitted attributes."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted

from oddsmith.data import Data, InMemory
from oddsmith.errors import OddsmithError
from oddsmith.estimators import device, on_dask
from oddsmith.estimators.inputs import (
    column_names,
    features_request,
    numbers_of,
    rows_of,
    table_of,
    unmasked,
)
from oddsmith.fitting.combinations import check_options
from oddsmith.fitting.fit import fit_rows
from oddsmith.fitting.request import Request
from oddsmith.io.table import Table
from oddsmith.linalg.arrays import Floats, is_dask, is_device_array
from oddsmith.model import Model
from oddsmith.options import Spec, Standardize, Unseen
from oddsmith.options.foreign import require_known
from oddsmith.options.table import (
    L2,
    EstimatorOptions,
    ScoringOptions,
)
from oddsmith.result.result import Result, result_of
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.rows import Rows, read_offset
from oddsmith.terms.schema import Schema


class FittedAttribute:
    """An attribute that is read from the model. Setting it would change nothing, and raises."""

    def __init__(self, read: Callable[[Any], Any]) -> None:
        self._read = read

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, estimator: Any, owner: type) -> Any:
        if estimator is None:
            return self
        if "model_" not in vars(estimator):
            raise AttributeError(f"{owner.__name__} has no {self._name} yet. Call fit first.")
        value = self._read(estimator)
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
        return value

    def __set__(self, estimator: Any, value: Any) -> None:
        raise AttributeError(
            f"{self._name} describes the fit, and cannot be set. To shift predictions, give them "
            "an offset; to fix a coefficient, fit with equal lower_bounds and upper_bounds."
        )


@dataclass(eq=False, repr=False)
class Estimator(ScoringOptions, EstimatorOptions, BaseEstimator):
    """What the estimators share. Their parameters are the fields of the options they inherit."""

    l2: L2 = EstimatorOptions.l2  # Declared again so that it may be given by position.
    _: KW_ONLY
    # As in scikit-learn, a penalty that the user gives sees the features as they are. "auto"
    # standardises only for a penalty that the automatic rule brings in.
    standardize: Standardize = "auto"
    # A fold may lack a rare level, and an error there would make a search's score NaN.
    unseen: Unseen = "average"

    model_ = FittedAttribute(lambda self: vars(self)["model_"])
    coef_ = FittedAttribute(lambda self: self._slopes()[1])
    coef_names_ = FittedAttribute(lambda self: self._slopes()[0])
    l2_ = FittedAttribute(attrgetter("model_.l2"))
    l1_ = FittedAttribute(attrgetter("model_.l1"))
    n_iter_ = FittedAttribute(attrgetter("model_.convergence.steps"))
    loss_history_ = FittedAttribute(attrgetter("model_.loss_history"))

    def set_params(self, **params: Any) -> Self:
        """Change some options, as a search does.

        Args:
            params: The new values, by name.

        Returns:
            The estimator itself.

        Examples:
            >>> oddsmith.LogisticRegression().set_params(l2=0.01).l2
            0.01
        """
        try:
            require_known(type(self).__name__, params, self.get_params())
        except TypeError as error:  # A search expects a ValueError.
            raise OddsmithError(str(error)) from None
        super().set_params(**params)
        return self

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
            validation: Held-out rows, as `(X, y)` or `(X, y, offset)`. Gradient descent stops early
                on them, and they choose a penalty's strength in place of folds.

        Returns:
            The estimator itself, now with `coef_`, `intercept_` and `model_`.

        Examples:
            >>> fitted = oddsmith.LogisticRegression().fit(X, y)
            >>> fitted.coef_.round(3).tolist()
            [[0.002, 0.133]]
        """
        spec = Spec.among(vars(self))
        if y is None:
            raise OddsmithError("The estimator requires y to be passed, but the target y is None.")
        if is_dask(X):
            # The fit checks them too, but only after a pass over the rows.
            check_options(spec, validation is not None)
        with device.holding(X):
            beside = sample_weight, offset, groups, cluster
            rows, request = self._given(X, y, beside, None)
            features, names = request.predictors, column_names(X)
            held_out = None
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
            self._set_classes(np.array(result.classes, None if is_remote else np.asarray(y).dtype))
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The accuracy of a classifier, and otherwise R-squared.

        Args:
            X: The features, with the columns that the estimator was fitted on.
            y: The target of each row.
            sample_weight: How many rows each row stands for.
            offset: What is added to each row's linear predictor. It is needed if the fit had one.

        Returns:
            The score of `predict` on these rows. Higher is better, and 1 is perfect.

        Examples:
            >>> round(oddsmith.LogisticRegression().fit(X, y).score(X, y), 2)
            0.66
        """
        if is_dask(X):
            return on_dask.score(self, X, y, sample_weight, offset)
        metric = accuracy_score if isinstance(self, ClassifierMixin) else r2_score
        predicted = unmasked(self.predict(X, offset))
        return float(metric(unmasked(y), predicted, sample_weight=unmasked(sample_weight)))

    if not TYPE_CHECKING:  # It is no part of the interface.

        def __getattr__(self, name: str) -> Any:
            # By this `SelectFromModel` knows to keep every feature that a lasso has kept.
            return "l1" if name == "penalty" and self.l1 else object.__getattribute__(self, name)

    def _set_classes(self, classes: Any) -> None:
        self.classes_ = classes

    @property
    def _result(self) -> Result:
        return result_of(self.model_)

    def _given(
        self, X: Any, y: Any, beside: Sequence[Any], aligned: Callable[[Any], Table] | None
    ) -> tuple[Data[Rows], Request]:
        """The rows and their request. `beside` are weights, offset, groups and clusters."""
        return self._rows(X, y, beside, aligned, isinstance(self, ClassifierMixin))

    def _rows(
        self, X: Any, y: Any, beside: Sequence[Any], aligned: Any, classes: bool
    ) -> tuple[Data[Rows], Request]:
        if is_dask(X):
            table = aligned or partial(table_of, allow_empty=True)
            return on_dask.rows_on_cluster(X, y, beside, table, classes, self._outcome)
        rows = rows_of((aligned or table_of)(X), y, classes, *beside)
        return InMemory(rows), features_request(rows, self._outcome)

    def _outcome(self, rows: Rows) -> Outcome:
        """The family and the classes that this kind of estimator gives the target."""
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


def slopes_of(
    schema: Schema, features: Sequence[str], estimates: Floats
) -> tuple[list[str], Floats]:
    """A coefficient for each feature, as scikit-learn lays them out, and the name of each.

    A feature that had no values gets 0. A category gets the coefficient of its level with the
    largest effect, because feature selectors rank by size and it is 0 only if all the levels are.
    """
    if schema.plain_columns is not None and len(schema.plain_columns) == len(features):
        return list(features), estimates[..., 1:].copy()
    sizes = np.abs(estimates).reshape(-1, estimates.shape[-1]).max(axis=0)
    places = {}
    for term, span in zip(schema.terms, schema.places, strict=True):
        if term.inputs() and term.width:
            places[term.label] = span.start + int(sizes[span].argmax() if term.has_levels else 0)
    names = [schema.names[places[name]] if name in places else name for name in features]
    found = np.array([places.get(name, -1) for name in features], dtype=np.intp)
    return names, np.where(found >= 0, estimates[..., found], 0.0)
