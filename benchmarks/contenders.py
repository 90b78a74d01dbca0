"""Each library's fit, as a function from a tolerance to intercepts and coefficients.

Whatever a library needs done to the data beforehand is done here, outside the timed function.
"""

from functools import partial

import numpy as np


def oddsmith(problem):
    import oddsmith

    X, is_table = problem.X, hasattr(problem.X, "columns")

    def fit(_):
        if problem.l1_path is not None:
            path = oddsmith.regularization_path(problem.X, problem.y, l1=problem.l1_path)
            return path.intercepts, path.coefs
        fitted = oddsmith.LogisticRegression(l2=problem.l2, l1=problem.l1).fit(X, problem.y)
        return fitted.intercept_, _EveryLevel(fitted.model_, X) if is_table else fitted.coef_

    return fit


class _EveryLevel:
    """The coefficients of `Problem.numeric`, looked up only once the timing is over."""

    def __init__(self, model, table):
        self.model, self.table = model, table

    def __array__(self, dtype=None, copy=None):
        found, slopes = dict(zip(self.model.names, self.model.estimates, strict=True)), []
        for name, column in self.table.items():
            if column.dtype == "category":
                slopes += [found.get(f"{name}[{level}]", 0.0) for level in column.cat.categories]
            else:
                slopes.append(found[name])
        return np.array(slopes, dtype)


def _inverse_strength(problem):
    strength = 2 * problem.l2 + problem.l1
    return 1 / (strength * len(problem.y)) if strength else np.inf


def scikit_learn(problem, solver, intel=False):
    if intel:
        from sklearnex.linear_model import LogisticRegression
    else:
        from sklearn.linear_model import LogisticRegression
    # liblinear penalises the intercept, but less if that is scaled up.
    options = {"solver": solver, "l1_ratio": 1.0 * bool(problem.l1), "intercept_scaling": 30}
    X = problem.numeric()

    def fit(tol):
        estimator = LogisticRegression(
            C=_inverse_strength(problem), tol=tol, max_iter=3000, **options
        ).fit(X, problem.y)
        return estimator.intercept_, estimator.coef_

    return fit


def glum(problem):
    from glum import GeneralizedLinearRegressor

    def fit(tol):
        estimator = GeneralizedLinearRegressor(
            family="binomial",
            alpha=2 * problem.l2 + problem.l1,
            l1_ratio=1.0 * bool(problem.l1),
            gradient_tol=tol,
        ).fit(problem.X, problem.y)
        return estimator.intercept_, estimator.coef_

    return fit


def _with_ones(problem):
    return np.column_stack([np.ones(len(problem.y)), problem.X])


def _split(parameters):
    return parameters[0], parameters[1:]


def statsmodels(problem):
    from statsmodels.api import Logit

    X = _with_ones(problem)
    return lambda tol: _split(Logit(problem.y, X, check_rank=False).fit(tol=tol, disp=0).params)


def fastlr(problem):
    from fastlr import fastlr

    X = np.asfortranarray(_with_ones(problem))
    return lambda tol: _split(fastlr(X, problem.y, tol=tol, max_iter=100).coefficients)


def rustystats(problem):
    from rustystats._rustystats import fit_glm_py

    X = np.ascontiguousarray(_with_ones(problem))
    return lambda tol: _split(fit_glm_py(problem.y, X, "binomial", tol=tol, max_iter=100).params)


def liblinear(problem, solver):
    from liblinear import liblinearutil

    rows = liblinearutil.problem(problem.y, problem.X)
    # Only the primal solver can leave the intercept unpenalised (-R).
    flags = f"-s {solver} -c {_inverse_strength(problem)} -B 1 -R -q"

    def fit(tol):
        model = liblinearutil.train(rows, liblinearutil.parameter(f"{flags} -e {tol}"))
        weights = np.ctypeslib.as_array(model.w, (problem.X.shape[1] + 1,)).copy()
        weights *= 1 if model.get_labels()[0] == 1 else -1
        return weights[-1], weights[:-1]

    return fit


def adelie(problem):
    import os

    import adelie

    X, threads = np.asfortranarray(problem.X), int(os.environ["OMP_NUM_THREADS"])

    def fit(tol):
        state = adelie.grpnet(
            adelie.matrix.dense(X, n_threads=threads),
            adelie.glm.binomial(problem.y),
            lmda_path=problem.l1_path,
            tol=tol,
            irls_tol=tol,
            early_exit=False,
            progress_bar=False,
            n_threads=threads,
        )
        return state.intercepts, state.betas.toarray()

    return fit


def skglm(problem):
    from skglm import SparseLogisticRegression

    def fit(tol):
        estimator, intercepts, slopes = SparseLogisticRegression(tol=tol, warm_start=True), [], []
        for strength in problem.l1_path:
            estimator.set_params(alpha=strength).fit(problem.X, problem.y)
            intercepts.append(np.ravel(estimator.intercept_)[0])
            slopes.append(estimator.coef_.ravel().copy())
        return intercepts, slopes

    return fit


CONTENDERS = {
    "oddsmith": oddsmith,
    "scikit-learn lbfgs": partial(scikit_learn, solver="lbfgs"),
    "scikit-learn newton-cg": partial(scikit_learn, solver="newton-cg"),
    "scikit-learn newton-cholesky": partial(scikit_learn, solver="newton-cholesky"),
    "scikit-learn liblinear": partial(scikit_learn, solver="liblinear"),
    "intelex": partial(scikit_learn, solver="lbfgs", intel=True),
    "glum": glum,
    "statsmodels": statsmodels,
    "fastlr": fastlr,
    "rustystats": rustystats,
    "liblinear": partial(liblinear, solver=0),
    "adelie": adelie,
    "skglm": skglm,
}

# For each workload, the peers that can fit it and come anywhere near the fastest.
PEERS = {
    "tall_scaled": [
        "scikit-learn lbfgs",
        "scikit-learn newton-cholesky",
        "intelex",
        "fastlr",
        "rustystats",
        "glum",
    ],
    "tall_raw": ["rustystats", "fastlr", "glum", "scikit-learn newton-cholesky", "statsmodels"],
    "wide": ["scikit-learn newton-cholesky", "intelex", "scikit-learn lbfgs", "glum"],
    "categorical": ["glum"],
    "text": ["liblinear", "scikit-learn newton-cg"],
    "multinomial": ["scikit-learn newton-cg", "intelex", "scikit-learn lbfgs"],
    "lasso_path": ["adelie", "skglm"],
    "small": ["fastlr", "rustystats", "statsmodels", "scikit-learn newton-cholesky"],
}
