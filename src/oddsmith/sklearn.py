"""scikit-learn's two logistic estimators, with their own parameters, on this engine.

Only `fit` is replaced. It always goes to the optimum, so the parameters that choose or stop a
solver have no effect.
"""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from inspect import signature
from numbers import Integral
from operator import attrgetter
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config, linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils import compute_class_weight
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, validate_data

from oddsmith.design.arrays import Floats, Indices
from oddsmith.design.dense import Dense
from oddsmith.design.matrix import Design, Process
from oddsmith.design.sparse import blocks_of
from oddsmith.errors import OddsmithError, warn
from oddsmith.families import LOGISTIC, MULTINOMIAL
from oddsmith.penalties import ElasticNet, Penalty
from oddsmith.solvers.objective import Objective
from oddsmith.solvers.passes.dataset import Dataset
from oddsmith.solvers.passes.workers import available_threads, computing
from oddsmith.solvers.solve import Separated, solve
from oddsmith.solvers.tuning.path import Path
from oddsmith.spec import require

__all__ = ["LogisticRegression", "LogisticRegressionCV"]

# Where no optimum exists scikit-learn returns wherever it stopped, so a faint penalty stands in.
_C_UNDER_SEPARATION = 1e6
# A class with no weight would have an infinite intercept, so its rows get this share of the mean.
_TRACE = 1e-12


class _OnOurEngine:
    """What both estimators change in scikit-learn's."""

    coef_: Any
    n_features_in_: int

    def _keep(self, coefficients: Floats, dtype: Any) -> None:
        """From a row for each equation, with any intercept last."""
        coefficients, width = coefficients.astype(dtype), self.n_features_in_
        self.coef_ = coefficients[:, :width].copy()
        self.intercept_ = coefficients[:, width:].sum(axis=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.array_api_support, tags.classifier_tags.multi_class = False, True
        return tags


class LogisticRegression(_OnOurEngine, linear_model.LogisticRegression):
    """`sklearn.linear_model.LogisticRegression`, solved to its optimum."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = _validated(self, X, y)
        (ratio,) = _l1_ratios(self, None if self.l1_ratio is None else [self.l1_ratio])
        near = None
        if self.warm_start and hasattr(self, "coef_"):
            slopes = self.coef_.toarray() if sparse.issparse(self.coef_) else self.coef_
            near = np.column_stack([slopes, self.intercept_][: 1 + self.fit_intercept])
        problem = _Problem.of(self, X, y, _weights(sample_weight, len(y)))
        strength, is_alpha = _strength(self, "C", "alpha", 1.0)
        C = _inverse(strength) if is_alpha else strength
        C = np.inf if getattr(self, "penalty", "") is None else C
        coefficients, self.n_iter_ = problem.path(np.array([C]), ratio, near)
        self._keep(coefficients[0], X.dtype)
        return self


class LogisticRegressionCV(_OnOurEngine, linear_model.LogisticRegressionCV):
    """`sklearn.linear_model.LogisticRegressionCV`, with every fit solved to its optimum."""

    # From scikit-learn 1.10 on these two cannot be set.
    C_ = property(attrgetter("_best_C"))
    Cs_ = property(attrgetter("_Cs"))
    _best_C: Any
    alpha_: Any
    l1_ratio_: Any
    coefs_paths_: Any
    scores_: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        X, y = _validated(self, X, y)
        listed = None if isinstance(self.l1_ratios, str) else self.l1_ratios
        ratios = _l1_ratios(self, listed)
        grid, is_alpha = _strength(self, "Cs", "alphas", 10)
        if isinstance(grid, Integral):
            grid = np.logspace(4, -4, grid) if is_alpha else np.logspace(-4, 4, grid)
        grid = np.asarray(grid, dtype=np.float64)
        Cs, alphas = (_inverse(grid), grid) if is_alpha else (grid, _inverse(grid))
        name = "alphas" if is_alpha else "Cs"
        require(Cs.ndim == 1 and Cs.size > 0 and all(Cs > 0), name, grid, "numbers above 0")
        weights = _weights(sample_weight, len(y))
        problem, score, found = _Problem.of(self, X, y, weights), self._scorer(), []
        is_newer = hasattr(self, "alphas")  # Since 1.10 the classes' weights count in scores too.
        for_splitter, for_scorer = self._routed(
            problem.data.weights if is_newer else weights, params
        )
        for train, test in check_cv(self.cv, y, classifier=True).split(X, y, **for_splitter):
            fold, held_out = problem.within(train), (X[test], y[test])
            given = {name: _of_rows(each, test, len(y)) for name, each in for_scorer.items()}
            fits, counts = zip(*(fold.path(Cs, ratio) for ratio in ratios), strict=True)
            marks = [[score(fit, *held_out, **given) for fit in path] for path in fits]
            found.append((fits, marks, counts))
        # Each is by fold, ratio and C.
        paths, scores, steps = map(np.array, zip(*found, strict=True))

        # Ties go to the earlier C, and then to the earlier ratio.
        votes = scores.sum(axis=0, keepdims=True) if self.refit else scores
        best_C, best_ratio = np.divmod([each.T.argmax() for each in votes], len(ratios))
        best, ratio = float(grid[best_C].mean()), float(ratios[best_ratio].mean())
        C, alpha = (_inverse(best), best) if is_alpha else (best, _inverse(best))
        coefficients = paths[np.arange(len(paths)), best_ratio, best_C].mean(axis=0)
        if self.refit:
            coefficients = problem.path(np.array([C]), ratio, coefficients)[0][0]
        self._keep(coefficients, np.float64)
        self._Cs, self.alphas_ = Cs, alphas
        self.l1_ratios_ = np.array([None] if listed is None else ratios)
        self._best_C, self.alpha_, self.l1_ratio_ = float(C), float(alpha), ratio
        self.coefs_paths_, self.scores_, self.n_iter_ = paths, scores, steps
        if getattr(self, "use_legacy_attributes", not is_newer) in (True, "warn"):
            self._lay_out_by_class(has_ratios=listed is not None)
        return self

    def _routed(self, weights: Floats | None, params: dict[str, Any]) -> tuple[Any, Any]:
        """The keywords for the splitter, and those for the scorer."""
        weighted = {} if weights is None else {"sample_weight": weights}
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", sample_weight=weights, **params)
            is_default = self.scoring in (None, "warn")
            return routed.splitter.split, weighted if is_default else routed.scorer.score
        if params:
            raise OddsmithError(
                f"Passing {', '.join(params)} to fit is only supported if "
                "enable_metadata_routing=True. Set that with sklearn.set_config."
            )
        return {}, weighted

    def _scorer(self) -> Callable[..., float]:
        """Of coefficients, on some rows."""
        fitted, classes = LogisticRegression(), self.classes_
        fitted.classes_, fitted.n_features_in_ = classes, self.n_features_in_
        scorer = _accuracy if self.scoring in (None, "warn") else get_scorer(self.scoring)
        # A fold may lack a class, so a metric that can be told them all is.
        accepted = signature(getattr(scorer, "_score_func", _accuracy)).parameters
        if "labels" in accepted:
            event = {"pos_label": classes[1]} if len(classes) == 2 else {}
            told = {"labels": classes} | (event if "pos_label" in accepted else {})
            scorer = copy(scorer)
            vars(scorer)["_kwargs"] = told | vars(scorer)["_kwargs"]

        def score(coefficients: Floats, X: Any, y: Any, **given: Any) -> float:
            fitted._keep(coefficients, np.float64)
            return scorer(fitted, X, y, **given)

        return score

    def _lay_out_by_class(self, has_ratios: bool) -> None:
        """As before scikit-learn 1.10: by class, fold, C and, if any were given, ratio."""
        labels = self.classes_[-len(self.coef_) :]

        def by_C(values: Any) -> Any:
            return values.swapaxes(1, 2) if has_ratios else values[:, 0]

        paths = np.moveaxis(by_C(self.coefs_paths_), -2, 0)
        self.coefs_paths_ = dict(zip(labels, paths, strict=True))
        self.scores_ = {label: by_C(self.scores_).copy() for label in labels}
        self.n_iter_ = by_C(self.n_iter_)[None]
        self._best_C, self.alpha_ = (np.full(len(labels), x) for x in (self.C_, self.alpha_))
        is_named = has_ratios or not self.refit
        self.l1_ratio_ = np.full(len(labels), self.l1_ratio_ if is_named else None)


@dataclass(frozen=True)
class _Problem:
    data: Dataset
    places: Indices
    """Each row's class, among `classes_`."""

    @classmethod
    def of(cls, estimator: Any, X: Any, y: Any, weights: Floats | None) -> Self:
        classes = estimator.classes_
        places = np.searchsorted(classes, y)
        if estimator.class_weight == "balanced":
            sizes = np.bincount(places, weights)
            by_class = sizes.mean() / np.where(sizes > 0, sizes, np.inf)
        elif estimator.class_weight is not None:
            by_class = compute_class_weight(estimator.class_weight, classes=classes, y=y)
        if estimator.class_weight is not None:
            weights = _weights(by_class[places] * (1 if weights is None else weights), len(y))
        family = LOGISTIC if len(classes) == 2 else MULTINOMIAL
        response = family.response(places, len(classes), 1)
        design = _design(X, estimator.fit_intercept)
        return cls(Dataset(design, response, weights, threads=available_threads()), places)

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
        else:
            near = None
        found, steps = np.empty((len(Cs), *data.shape)), np.zeros(len(Cs), np.int32)
        with computing():
            optima = _optima(data, Cs[order], ratio, near)
            for place, optimum in zip(order, optima, strict=True):
                found[place], steps[place] = optimum
        Process.has_fitted = True
        found = found.reshape(len(Cs), -1, design.width)
        return np.roll(found, -design.intercept, axis=-1), steps


def _optima(
    data: Dataset, Cs: Floats, ratio: float, near: Floats | None
) -> Iterator[tuple[Floats, int]]:
    """As `C` rises, each fit starting from the one before."""
    design, family = data.design, LOGISTIC if data.response.ndim == 1 else MULTINOMIAL
    slopes, unbounded = 1.0 * (design.positions >= design.intercept), np.full(design.width, np.inf)
    unit = ElasticNet(slopes, slopes, -unbounded, unbounded)
    penalties, steps = [unit.scaled((1 - ratio) / C, ratio / C) for C in Cs], list[float]()
    if with_l1 := [penalty for penalty in penalties if not penalty.is_smooth]:
        objective = Objective.of(data, family, unit)
        for solution in Path(objective, steps.append).follow(with_l1):
            found = design.placed(objective.to_user(solution.coefficients), design.width)
            # Those that L1 solves together share their steps.
            yield _balanced(found, np.arange(design.width) < design.intercept), max(len(steps), 1)
            steps.clear()

    def solved(penalty: Penalty) -> Floats:
        start = None if near is None else design.working(_balanced(near))
        return solve(data, family, penalty, near=start, progress=steps.append).coefficients

    for penalty in penalties[len(with_l1) :]:
        try:
            near = solved(penalty)
        except Separated:
            warn(
                "The classes are separated, so without a penalty there is no optimum. This is the "
                f"fit at C={_C_UNDER_SEPARATION:g}. Give a finite C.",
                ConvergenceWarning,
            )
            near = solved(unit.scaled(1 / _C_UNDER_SEPARATION, 0.0))
        yield _balanced(near), len(steps)
        steps.clear()


def _balanced(coefficients: Floats, columns: Any = True) -> Floats:
    """With these columns summing to zero over the classes, which changes no probability."""
    if coefficients.ndim == 1:
        return coefficients
    return coefficients - columns * coefficients.mean(axis=0)


def _design(X: Any, intercept: bool) -> Design:
    if not sparse.issparse(X):
        design = Design.of(Dense(X, intercept=bool(intercept)))
        return design.centered(design.medians())
    X = sparse.csr_array(X, copy=not X.has_canonical_format)
    X.sum_duplicates()
    design = Design.of(*blocks_of(X))
    if intercept:
        return design.centered(design.medians())
    design = design.select(np.arange(1, design.width))
    return replace(design, positions=design.positions - 1)


def _validated(estimator: Any, X: Any, y: Any) -> tuple[Any, Any]:
    """It sets `classes_` and what scikit-learn records of the features."""
    estimator._validate_params()
    X, y = validate_data(estimator, X, y, accept_sparse="csr", dtype=[np.float64, np.float32])
    if y.dtype.kind not in "biu":
        check_classification_targets(y)
    estimator.classes_, estimator.solver_ = np.unique(y), "oddsmith"
    if len(estimator.classes_) < 2:
        raise OddsmithError(
            f"The data contain only one class: {estimator.classes_[0]}. Give rows of two or more."
        )
    return X, y


def _weights(given: Any, rows: int) -> Floats | None:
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


def _strength(estimator: Any, older: str, newer: str, default: float) -> tuple[Any, bool]:
    """As it was given, and whether as `alpha`, which since scikit-learn 1.10 stands for `1 / C`."""
    C, alpha = getattr(estimator, older, ""), getattr(estimator, newer, default)
    if isinstance(C, str):
        return alpha, True
    if not np.array_equal(alpha, default):
        raise OddsmithError(
            f"You must set either '{newer}' or the deprecated '{older}', but not both."
        )
    return C, False


def _inverse(strengths: Any) -> Any:
    with np.errstate(divide="ignore"):
        return np.divide(1.0, strengths)


def _l1_ratios(estimator: Any, given: Any) -> Floats:
    """The older `penalty` has the last word."""
    penalty = getattr(estimator, "penalty", None)
    if given is None and penalty == "elasticnet":
        raise OddsmithError("l1_ratio must be specified when penalty is elasticnet. Give it.")
    ratios = np.array([0.0] if given is None else given, dtype=np.float64)
    sound = ratios.ndim == 1 and ratios.size > 0 and ((ratios >= 0) & (ratios <= 1)).all()
    require(bool(sound), "l1_ratios", given, "an array-like of numbers between 0 and 1")
    return np.full(len(ratios), float(penalty == "l1")) if penalty in ("l1", "l2") else ratios


def _of_rows(values: Any, rows: Indices, count: int) -> Any:
    """Only what has an entry for each row is cut down."""
    return np.asarray(values)[rows] if np.shape(values)[:1] == (count,) else values


def _accuracy(fitted: Any, X: Any, y: Any, sample_weight: Floats | None = None) -> float:
    """scikit-learn's checks of rows that it has checked already would take longer than a fit."""
    scores = X @ fitted.coef_.T + fitted.intercept_
    places = scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] > 0).astype(np.intp)
    return float(np.average(fitted.classes_[places] == y, weights=sample_weight))
