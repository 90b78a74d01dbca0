"""The estimators in scikit-learn's style: logistic, ordinal, linear and Poisson regression."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from inspect import cleandoc
from typing import Any, TypeVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from oddsmith.data import Data
from oddsmith.errors import OddsmithError
from oddsmith.estimators import device
from oddsmith.estimators.base import Estimator, FittedAttribute
from oddsmith.estimators.on_dask import lazy_on_dask
from oddsmith.fitting.request import Request
from oddsmith.io.columns import label_key
from oddsmith.io.table import Table
from oddsmith.linalg.arrays import Floats, beside, namespace, to_host
from oddsmith.options import require_threshold
from oddsmith.options.entry import documented, options_of
from oddsmith.options.foreign import require_known
from oddsmith.options.table import (
    ClassifierOptions,
    OrdinalOptions,
)
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.rows import Rows
from oddsmith.terms.target import learn_outcome, multinomial, ordinal, present_classes

EstimatorClass = TypeVar("EstimatorClass", bound=type)


def _with_documented_options(estimator: EstimatorClass) -> EstimatorClass:
    """Add the help for each of an estimator's options to its docstring, and to a wrong call."""
    options, plain = options_of(estimator), vars(estimator)["__init__"]

    @wraps(plain)
    def checked(self: Any, *values: Any, **named: Any) -> None:
        require_known(estimator.__name__, named, options)
        plain(self, *values, **named)

    setattr(estimator, "__init__", checked)  # noqa: B010 (mypy forbids the assignment)
    arguments = documented(options.values())
    estimator.__doc__ = f"{cleandoc(estimator.__doc__ or '')}\n\nArgs:\n{arguments}"
    return estimator


@_with_documented_options
@dataclass(eq=False, repr=False)
class LogisticRegression(ClassifierMixin, ClassifierOptions, Estimator):
    """Logistic, probit or multinomial regression, unpenalised by default.

    After `fit`, `coef_` and `intercept_` give the linear predictor of `classes_[1]`, which under
    the logit is its log odds. With three or more classes they have a row for each. `coef_` has an
    entry for each feature. A category's is that of its level with the largest effect, which
    `coef_names_` names. `model_` is the `oddsmith.Model`, with every level and standard errors.

    Unlike `oddsmith.fit`, the estimators do not standardise for a penalty that you give, unless
    you ask for that too.

    Examples:
        >>> fitted = oddsmith.LogisticRegression(l2=1.0).fit(X, y)
        >>> fitted.coef_.round(3).tolist()
        [[0.003, 0.092]]
    """

    intercept_ = FittedAttribute(lambda self: self._estimates()[:, 0])
    score = Estimator.score  # In place of the mixin's, which takes no offset.

    @lazy_on_dask
    def decision_function(self, X: Any, offset: Any = None) -> Any:
        """The log odds of `classes_[1]` or, with more classes, a score for each.

        They are log odds under any link, so they are positive where that class is the likelier.

        Args:
            X: The features, with the columns that the estimator was fitted on.
            offset: What is added to each row's linear predictor. It is needed if the fit had one.

        Returns:
            An array with a value for each row or, with more than two classes, of rows by classes.

        Examples:
            >>> fitted = oddsmith.LogisticRegression().fit(X, y)
            >>> fitted.decision_function(X[:2]).round(2).tolist()
            [-0.36, -0.91]
        """
        return device.like(X, self._scores(self._predictor(X, offset)))

    @lazy_on_dask
    def predict_proba(self, X: Any, offset: Any = None) -> Any:
        """Each row's probability of each class, in the order of `classes_`.

        Args:
            X: The features, with the columns that the estimator was fitted on.
            offset: What is added to each row's linear predictor. It is needed if the fit had one.

        Returns:
            An array of rows by classes. Each row sums to 1.

        Examples:
            >>> fitted = oddsmith.LogisticRegression().fit(X, y)
            >>> fitted.predict_proba(X[:2]).round(2).tolist()
            [[0.59, 0.41], [0.71, 0.29]]
        """
        predictor = self._predictor(X, offset)
        return device.like(X, self._by_class(self._result.probabilities(predictor)))

    @lazy_on_dask
    def predict_log_proba(self, X: Any, offset: Any = None) -> Any:
        """The log of `predict_proba`, which stays accurate for tiny probabilities.

        Args:
            X: The features, with the columns that the estimator was fitted on.
            offset: What is added to each row's linear predictor. It is needed if the fit had one.

        Returns:
            An array of rows by classes, in the order of `classes_`.

        Examples:
            >>> fitted = oddsmith.LogisticRegression().fit(X, y)
            >>> fitted.predict_log_proba(X[:2]).round(2).tolist()
            [[-0.53, -0.89], [-0.34, -1.25]]
        """
        return device.like(X, self._log_probabilities(self._predictor(X, offset)))

    @lazy_on_dask
    def predict(self, X: Any, offset: Any = None) -> Any:
        """Each row's class. The result is on the device of X, unless the classes are words.

        Args:
            X: The features, with the columns that the estimator was fitted on.
            offset: What is added to each row's linear predictor. It is needed if the fit had one.

        Returns:
            An array with one of `classes_` for each row.

        Examples:
            >>> oddsmith.LogisticRegression().fit(X, y).predict(X[:3]).tolist()
            [0, 0, 1]
        """
        predictor = self._predictor(X, offset)
        require_threshold(self.threshold)
        positions = self._result.class_positions(predictor, self.threshold)
        if (labels := self._labels).dtype.kind not in "biuf":
            return labels[to_host(positions)]
        return namespace(positions).take(beside(positions, labels), positions)

    @property
    def _labels(self) -> Any:
        """The classes in the order that the model has them."""
        return self.classes_

    def _by_class(self, columns: Any) -> Any:
        """From the order of the model's classes to that of `classes_`."""
        return columns

    def _log_probabilities(self, predictor: Any) -> Any:
        family, event = self._result.class_family, self._result.outcome.event_place
        return self._by_class(family.log_probabilities(predictor, event))

    def _scores(self, predictor: Any) -> Any:
        if predictor.ndim == 1:
            return self._result.distribution.canonical_predictor(predictor)
        return self._symmetric(predictor).T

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
    """Proportional odds: logit P(y <= order_[j]) = cuts_[j] - X @ coef_.

    `order_` is the `order` given, or else that of numbers or of an ordered categorical. `classes_`
    and the columns of `predict_proba` are sorted, as scikit-learn's scorers take them to be.

    Examples:
        >>> sizes = ["up to 20", "21 to 50", "over 50"]
        >>> fitted = oddsmith.OrdinalRegression(order=sizes).fit(X, patients["size"])
        >>> fitted.cuts_.round(2).tolist()
        [0.68, 3.22]
    """

    cuts_ = FittedAttribute(lambda self: self._result.estimates[: self._result.schema.leading])
    intercept_ = FittedAttribute(lambda self: -self.cuts_)
    order_ = FittedAttribute(lambda self: self._labels.copy())

    def _set_classes(self, classes: Any) -> None:
        self.classes_, self._places = np.unique(classes, return_inverse=True)

    @property
    def _labels(self) -> Any:
        return self.classes_[self._places]

    def _by_class(self, columns: Any) -> Any:
        return columns[:, np.argsort(self._places)]

    def _scores(self, predictor: Any) -> Any:
        logs = self._log_probabilities(predictor)
        return logs if len(self.classes_) > 2 else logs[:, 1] - logs[:, 0]

    def _given(
        self, X: Any, y: Any, beside: Sequence[Any], aligned: Callable[[Any], Table] | None
    ) -> tuple[Data[Rows], Request]:
        order, declared = self.order, getattr(y, "dtype", None)
        if order is None and declared is not None and getattr(declared, "ordered", False):
            order = list(declared.categories)
        are_numbers = np.asarray(getattr(y, "_meta", y)).dtype.kind in "iuf"
        rows, request = self._rows(X, y, beside, aligned, classes=not are_numbers)

        def outcome_of(rows: Rows) -> Outcome:
            return ordinal(rows.target, rows.weight_values(), order).with_link(self.link)

        if are_numbers and order is not None and all(map(_is_word, order)):
            raise OddsmithError(
                "The order is of words, but y has numbers. Some of scikit-learn's tools, such as "
                "cross_val_predict, recode labels. Give them each row's rank as y, with no order."
            )

        return rows, replace(request, outcome_of=outcome_of, every_level=True)

    def _estimates(self) -> Floats:
        return self._result.estimates


def _is_word(level: Any) -> bool:
    return isinstance(label_key(level), str)


class _Regressor(RegressorMixin, Estimator):
    """An estimator of a number."""

    intercept_ = FittedAttribute(lambda self: float(self._result.estimates[0]))
    score = Estimator.score  # In place of the mixin's, which takes no offset.

    @lazy_on_dask
    def predict(self, X: Any, offset: Any = None) -> Any:
        """Each row's expected value.

        Args:
            X: The features, with the columns that the estimator was fitted on.
            offset: What is added to each row's linear predictor. It is needed if the fit had one.

        Returns:
            An array with a value for each row.

        Examples:
            >>> fitted = oddsmith.PoissonRegression().fit(patients[["age"]], patients["nodes"])
            >>> fitted.predict(patients[["age"]][:2]).round(1).tolist()
            [5.1, 4.8]
        """
        predictor = self._predictor(X, offset)
        return device.like(X, self._result.distribution.mean(predictor))


@_with_documented_options
@dataclass(eq=False, repr=False)
class LinearRegression(_Regressor):
    """Least squares, with a penalty if one is given.

    After `fit` it has `coef_`, `intercept_` and the `oddsmith.Model` in `model_`.

    Examples:
        >>> fitted = oddsmith.LinearRegression().fit(patients[["menopause"]], patients["age"])
        >>> fitted.coef_.round(1).tolist()
        [21.2]
    """

    def _outcome(self, rows: Rows) -> Outcome:
        return Outcome(rows.target.name, "linear")


@_with_documented_options
@dataclass(eq=False, repr=False)
class PoissonRegression(_Regressor):
    """Counts, by the log of their mean. To model a rate, give the log exposure as the `offset`.

    After `fit` it has `coef_`, `intercept_` and the `oddsmith.Model` in `model_`. `predict` gives
    the expected count.

    Examples:
        >>> fitted = oddsmith.PoissonRegression().fit(patients[["grade3"]], patients["nodes"])
        >>> fitted.coef_.round(2).tolist()
        [0.26]
    """

    def _outcome(self, rows: Rows) -> Outcome:
        # As beside an offset, zeros and ones are counts like any others, and not two classes.
        return learn_outcome(rows.target, rows.weight_values(), "poisson", has_offset=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags
