"""An estimator's parameters and rows, as what the engine has to solve.

That is one problem, except where scikit-learn 1.6 and 1.7 fit each class against the rest.
"""

from dataclasses import dataclass, replace
from inspect import signature
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegressionCV
from sklearn.utils import compute_class_weight
from sklearn.utils.validation import check_array

from oddsmith.errors import OddsmithError
from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families import LOGISTIC, MULTINOMIAL
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.matrix import Design
from oddsmith.sklearn.optima import Optima
from oddsmith.util.threads import available_threads, computing

# A class with no weight would have an infinite intercept, so its rows get this share of the mean.
_TRACE = 1e-12
# In scikit-learn 1.6, "balanced" counts each class's rows whatever they weigh.
_BALANCES_WEIGHTS = "sample_weight" in signature(compute_class_weight).parameters


@dataclass(frozen=True)
class Problem:
    data: Dataset
    classes: Any
    """The labels that a scorer is to see."""
    places: Indices
    """Each row's class, among those."""
    last_scale: float = 1.0
    """If the last column is a constant that stands for a penalised intercept, its value."""

    def within(self, rows: Indices) -> Self:
        """A weight of zero leaves a row out, so no fold needs a copy."""
        everyone = np.arange(len(self.places))
        shares = 1.0 * np.bincount(everyone[rows], minlength=len(everyone))
        return replace(self, data=self.data.reweighted(lambda _: shares))

    def path(self, Cs: Floats, ratio: float, near: Floats | None = None) -> tuple[Floats, Any]:
        """For each `C`, a row for each equation with any intercept last; and Newton's steps."""
        data, order = self.data, np.argsort(Cs)
        design = data.design
        if data.weights is not None and not (sizes := np.bincount(self.places, data.weights)).all():
            trace = _TRACE * data.weights.mean() * (sizes == 0)
            data = replace(data, weights=data.weights + trace[self.places])
        if near is not None and near.size == np.prod(data.shape):
            near = np.roll(near, design.intercept, axis=-1).reshape(data.shape)
            near[..., -1] /= self.last_scale
        else:
            near = None
        found, steps = np.empty((len(Cs), *data.shape)), np.zeros(len(Cs), np.int32)
        with computing():
            optima = Optima(data, ratio, near).along(Cs[order])
            for place, optimum in zip(order, optima, strict=True):
                found[place], steps[place] = optimum
        found[..., -1] *= self.last_scale
        found = found.reshape(len(Cs), -1, design.width)
        if found.shape[1] == 2:  # Of a softmax over two classes, one equation is the other negated.
            found = np.diff(found, axis=1) / 2
        return np.roll(found, -design.intercept, axis=-1), steps


def is_one_against_rest(estimator: Any) -> bool:
    """Whether several classes each have a fit of their own, as they can until scikit-learn 1.8."""
    asked = getattr(estimator, "multi_class", "multinomial")
    is_implied = asked != "multinomial" and estimator.solver == "liblinear"
    return len(estimator.classes_) > 2 and (asked == "ovr" or is_implied)


def is_softmax(estimator: Any) -> bool:
    if len(estimator.classes_) == 2:
        return getattr(estimator, "multi_class", None) == "multinomial"
    return not is_one_against_rest(estimator)


def problems_of(estimator: Any, X: Any, y: Any, weights: Floats | None) -> list[Problem]:
    """The problems, in the order of the rows of `coef_`."""
    classes, threads = estimator.classes_, available_threads()
    places = np.searchsorted(classes, y)
    weighted = _with_class_weights(estimator.class_weight, classes, places, weights)
    if not is_one_against_rest(estimator):
        family = MULTINOMIAL if is_softmax(estimator) else LOGISTIC
        response = family.response(places, len(classes), 1)
        data = Dataset(_design(X, estimator.fit_intercept), response, weighted, threads=threads)
        return [Problem(data, classes, places)]

    is_liblinear, sides = estimator.solver == "liblinear", np.array([-1, 1])
    if is_liblinear and estimator.fit_intercept:
        scale = float(estimator.intercept_scaling)
        stacked = sparse.hstack if sparse.issparse(X) else np.hstack
        design = _design(stacked([X, np.full((len(y), 1), scale)]), intercept=False)
    else:
        scale, design = 1.0, _design(X, estimator.fit_intercept)

    def against_rest(is_own: Any) -> Problem:
        own, own_weights = is_own.astype(np.intp), weighted
        # Cross-validation weighs the classes once for all. A single fit does so as its solver does.
        if estimator.class_weight is not None and not isinstance(estimator, LogisticRegressionCV):
            if is_liblinear and weighted is not None:
                own_weights = np.where(is_own, weighted, 1.0 if weights is None else weights)
            elif estimator.class_weight == "balanced":
                own_weights = _with_class_weights("balanced", sides, own, weights)
        data = Dataset(design, LOGISTIC.response(own, 2, 1), own_weights, threads=threads)
        return Problem(data, sides, own, scale)

    return [against_rest(places == place) for place in range(len(classes))]


def checked_weights(given: Any, rows: int) -> Floats | None:
    if given is None:
        return None
    given = np.full(rows, given) if np.isscalar(given) else given
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise OddsmithError(
            f"X has {rows:,} rows, but sample_weight has shape {weights.shape}. Give one for each."
        )
    if weights.min() < 0 or not weights.any():
        raise OddsmithError("The weights are all zero, or some are negative. Correct them.")
    return np.ascontiguousarray(weights)


def _with_class_weights(
    class_weight: Any, classes: Any, places: Indices, weights: Floats | None
) -> Floats | None:
    if class_weight is None:
        return weights
    if class_weight == "balanced":
        sizes = np.bincount(places, weights if _BALANCES_WEIGHTS else None)
        by_class = sizes.mean() / np.where(sizes > 0, sizes, np.inf)
    else:
        by_class = compute_class_weight(class_weight, classes=classes, y=classes[places])
    return checked_weights(by_class[places] * (1 if weights is None else weights), len(places))


def _design(X: Any, intercept: bool) -> Design:
    if sparse.issparse(X):
        X = X.tocsr()
        X = sparse.csr_array(X, copy=not X.has_canonical_format)
        X.sum_duplicates()
    design = Design.of_matrix(X, bool(intercept))
    return design.centered(design.medians()) if intercept else design
