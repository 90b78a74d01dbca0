"""scikit-learn's two logistic estimators, with their own parameters, on this engine.

Only `fit` is replaced. It always goes to the optimum, so the parameters that choose or stop a
solver have no effect, except where they choose the model too.
"""

from collections.abc import Callable
from copy import copy
from inspect import signature
from numbers import Integral
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn import get_config, linear_model
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from oddsmith.errors import OddsmithError
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.options import require
from oddsmith.sklearn.converter import register_on_import
from oddsmith.sklearn.problems import Problem, checked_weights, problems_of

__all__ = ["LogisticRegression", "LogisticRegressionCV"]

# The parameters of a search that hold for each of its fits too, where scikit-learn has them.
_HANDED_DOWN = (
    "class_weight",
    "fit_intercept",
    "intercept_scaling",
    "multi_class",
    "penalty",
    "solver",
)


class _OnOurEngine:
    """What both estimators change in scikit-learn's."""

    coef_: Any
    n_features_in_: int

    def _keep(self, coefficients: Floats, dtype: Any) -> None:
        """Set `coef_` and `intercept_` from a row for each equation, with any intercept last."""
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
        problems = problems_of(self, X, y, checked_weights(sample_weight, len(y)))
        strength, is_alpha = _strength(self, "C", "alpha", 1.0)
        C = _inverse(strength) if is_alpha else strength
        C = np.inf if getattr(self, "penalty", "") is None else C
        starts = [near] * len(problems)
        if near is not None and len(near) == len(problems):
            starts = list(near)
        fits = [
            problem.path(np.array([C]), ratio, start)
            for problem, start in zip(problems, starts, strict=True)
        ]
        self._keep(np.vstack([found[0] for found, _ in fits]), X.dtype)
        self.n_iter_ = np.concatenate([steps for _, steps in fits])
        return self


class _Search(NamedTuple):
    """What cross-validation found for one problem. The arrays are by fold, ratio and `C`."""

    paths: Floats
    scores: Floats
    steps: Any
    C: float
    alpha: float
    ratio: float
    coefficients: Floats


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
        weights = checked_weights(sample_weight, len(y))
        problems = problems_of(self, X, y, weights)
        is_newer = hasattr(self, "alphas")  # Since 1.10 the classes' weights count in scores too.
        for_splitter, for_scorer = self._routed(
            problems[0].data.weights if is_newer else weights, params
        )
        folds = list(check_cv(self.cv, y, classifier=True).split(X, y, **for_splitter))

        def search(problem: Problem) -> _Search:
            score, found = self._scorer(problem.classes), []
            for train, test in folds:
                fold, held_out = (
                    problem.within(train),
                    (X[test], problem.classes[problem.places[test]]),
                )
                given = {name: _of_rows(each, test, len(y)) for name, each in for_scorer.items()}
                fits, counts = zip(*(fold.path(Cs, ratio) for ratio in ratios), strict=True)
                marks = [
                    [score(fit, C, ratio, held_out, given) for fit, C in zip(path, Cs, strict=True)]
                    for path, ratio in zip(fits, ratios, strict=True)
                ]
                found.append((fits, marks, counts))
            paths, scores, steps = map(np.array, zip(*found, strict=True))

            # Ties go to the earlier C, and then to the earlier ratio; or the other way round where
            # scikit-learn still has `multi_class`.
            votes = scores.sum(axis=0, keepdims=True) if self.refit else scores
            if hasattr(self, "multi_class"):
                best_ratio, best_C = np.divmod([each.argmax() for each in votes], len(Cs))
            else:
                best_C, best_ratio = np.divmod([each.T.argmax() for each in votes], len(ratios))
            best, ratio = float(grid[best_C].mean()), float(ratios[best_ratio].mean())
            C, alpha = (_inverse(best), best) if is_alpha else (best, _inverse(best))
            coefficients = paths[np.arange(len(paths)), best_ratio, best_C].mean(axis=0)
            if self.refit:
                coefficients = problem.path(np.array([C]), ratio, coefficients)[0][0]
            return _Search(paths, scores, steps, float(C), float(alpha), ratio, coefficients)

        searches = list(map(search, problems))
        self._keep(np.vstack([each.coefficients for each in searches]), np.float64)
        self._Cs, self.alphas_ = Cs, alphas
        self.l1_ratios_ = np.array([None] if listed is None else ratios)
        if getattr(self, "use_legacy_attributes", not is_newer) in (True, "warn"):
            self._lay_out_by_class(searches, has_ratios=listed is not None)
        else:
            (only,) = searches
            self._best_C, self.alpha_, self.l1_ratio_ = only.C, only.alpha, only.ratio
            self.coefs_paths_, self.scores_, self.n_iter_ = only.paths, only.scores, only.steps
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

    def _scorer(self, classes: Any) -> Callable[..., float]:
        """A function that scores the coefficients at some `C` and ratio, on some rows."""
        shared = {name: getattr(self, name) for name in _HANDED_DOWN if hasattr(self, name)}
        blank = LogisticRegression(**shared)
        blank.classes_, blank.n_features_in_ = classes, self.n_features_in_
        scorer = _accuracy if self.scoring in (None, "warn") else get_scorer(self.scoring)
        # A fold may lack a class, so a metric that takes a list of the classes is given one.
        accepted = signature(getattr(scorer, "_score_func", _accuracy)).parameters
        if "labels" in accepted:
            event = {"pos_label": classes[1]} if len(classes) == 2 else {}
            told = {"labels": classes} | (event if "pos_label" in accepted else {})
            scorer = copy(scorer)
            vars(scorer)["_kwargs"] = told | vars(scorer)["_kwargs"]

        def score(coefficients: Floats, C: float, ratio: float, rows: Any, given: Any) -> float:
            fitted = copy(blank)  # A scorer may keep it.
            fitted.C, fitted.l1_ratio = float(C), float(ratio)
            if hasattr(fitted, "alpha"):
                fitted.alpha = float(_inverse(C))
            fitted._keep(coefficients, np.float64)
            return scorer(fitted, *rows, **given)

        return score

    def _lay_out_by_class(self, searches: list[_Search], has_ratios: bool) -> None:
        """As before scikit-learn 1.10: by class, fold, C and, if any were given, ratio."""
        labels = self.classes_[-len(self.coef_) :]

        def by_C(values: Any) -> Any:
            return values.swapaxes(1, 2) if has_ratios else values[:, 0]

        paths = [path for each in searches for path in np.moveaxis(by_C(each.paths), -2, 0)]
        self.coefs_paths_ = dict(zip(labels, paths, strict=True))
        self.n_iter_ = np.array([by_C(each.steps) for each in searches])
        own = dict(zip(labels, searches * (len(labels) // len(searches)), strict=True))
        self.scores_ = {label: by_C(each.scores).copy() for label, each in own.items()}
        self._best_C = np.array([each.C for each in own.values()])
        self.alpha_ = np.array([each.alpha for each in own.values()])
        is_named = has_ratios or not (self.refit or hasattr(self, "multi_class"))
        self.l1_ratio_ = np.array([each.ratio if is_named else None for each in own.values()])


register_on_import(LogisticRegression, LogisticRegressionCV)


def _validated(estimator: Any, X: Any, y: Any) -> tuple[Any, Any]:
    """Check the data, and set `classes_` and what scikit-learn records of the features."""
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


def _strength(estimator: Any, older: str, newer: str, default: float) -> tuple[Any, bool]:
    """The strength, and whether it was given as `alpha`, which since 1.10 stands for `1 / C`."""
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
    """The ratios of L1 to try. The older parameter `penalty` overrides those given."""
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
    """Without scikit-learn's checks of the rows, which would take longer than a fit."""
    scores = X @ fitted.coef_.T + fitted.intercept_
    places = scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] > 0).astype(np.intp)
    return float(np.average(fitted.classes_[places] == y, weights=sample_weight))
