"""Other links and counts, against statsmodels and the definitions, wherever the rows are."""

from dataclasses import replace

import array_api_strict as strict
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.linalg import fractional_matrix_power
from scipy.optimize import minimize

import oddsmith
from oddsmith.covariance.base import Fitted
from oddsmith.covariance.kinds import covariance_for
from oddsmith.errors import SeparationWarning
from oddsmith.glm import device
from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families import FAMILIES, LOGISTIC
from oddsmith.glm.penalties import Penalty
from oddsmith.glm.stream import Stream
from oddsmith.linalg import matrix
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.solve.default_solver import Separated, solve
from oddsmith.solve.gradient_descent import Schedule, descend
from tests.parted import Parted

ROWS = 600
RANDOM = np.random.default_rng(11)
X = np.column_stack([np.ones(ROWS), RANDOM.normal(size=(ROWS, 3))])
EVENTS = 1.0 * (X[:, 1] - X[:, 2] / 2 + RANDOM.normal(size=ROWS) > 0.4)
COUNTS = 1.0 * RANDOM.poisson(np.exp(0.3 + X[:, 1] / 2 + RANDOM.normal(size=ROWS) / 3))
CLUSTERS = np.arange(ROWS, dtype=np.uint64) // 20
POISSON, LINKS = FAMILIES["poisson"], sm.families.links
MODELS = {
    "probit": (LOGISTIC.with_link("probit"), EVENTS, sm.families.Binomial(LINKS.Probit())),
    "cloglog": (LOGISTIC.with_link("cloglog"), EVENTS, sm.families.Binomial(LINKS.CLogLog())),
    "poisson": (POISSON, COUNTS, sm.families.Poisson()),
}
each_model = pytest.mark.parametrize("name", MODELS)


@pytest.fixture(params=["memory", "stream", "device"])
def placed(request, monkeypatch):
    def put(values):
        return strict.asarray(values, device=strict.Device("device1"))

    def streamed(data):
        sample = data.take(slice(None, None, 5))
        sample = sample.reweighted(lambda rows: np.full(rows.design.rows, 5.0))
        return Stream(Parted(data.cut(160, is_batch=False)), sample, data.design.rows)

    monkeypatch.setattr(device, "uploader", lambda _: put)
    monkeypatch.setattr(device, "_batch_entries", lambda _: 1500)
    places = {"memory": lambda data: data, "stream": streamed}
    with np.errstate(all="ignore"):
        yield places.get(request.param, lambda data: device.moved(data, "cuda"))


def dataset(values, response):
    return Dataset(Design.of(Dense(values[:, 1:], True)), response)


def plain_fit(data, family, **options):
    return solve(data, family, Penalty(np.zeros(data.design.width)), **options)


def reference_fit(name, values=X, response=None):
    _, usual, family = MODELS[name]
    return sm.GLM(usual if response is None else response, values, family).fit(tol=1e-13)


@each_model
def test_estimates_and_errors_are_those_of_fisher_scoring(placed, name):
    family, response, _ = MODELS[name]
    found, expected = plain_fit(placed(dataset(X, response)), family), reference_fit(name)
    np.testing.assert_allclose(found.coefficients, expected.params, atol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(found.root, axis=0), expected.bse, rtol=2e-5)
    assert 2 * found.loss == pytest.approx(expected.deviance)
    assert found.convergence.steps <= 8


@each_model
def test_the_path_of_large_fits_gives_the_same(monkeypatch, name):
    monkeypatch.setattr(matrix, "LARGE", 1000)
    family, response, _ = MODELS[name]
    found, expected = plain_fit(dataset(X, response), family), reference_fit(name)
    np.testing.assert_allclose(found.coefficients, expected.params, atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(found.root, axis=0), expected.bse, rtol=1e-3)


@each_model
def test_gradient_descent_gives_the_same_errors(name):
    family, response, _ = MODELS[name]
    schedule = Schedule(learning_rate=0.3, max_iter=5000, tol=1e-9, patience=10)
    found = descend(dataset(X, response), family, Penalty(np.zeros(4)), schedule)
    np.testing.assert_allclose(np.linalg.norm(found.root, axis=0), reference_fit(name).bse, 1e-6)


@each_model
@pytest.mark.parametrize("clustered", [False, True])
def test_sandwiches_rest_on_the_expected_information(placed, name, clustered):
    (family, response, known), expected = MODELS[name], reference_fit(name)
    slopes, variances = 1 / known.link.deriv(expected.mu), known.variance(expected.mu)
    residuals, weights = (response - expected.mu) * slopes / variances, slopes**2 / variances
    bread = expected.cov_params()
    units = np.split(np.arange(ROWS), ROWS // 20 if clustered else ROWS)
    data = replace(dataset(X, response), clusters=CLUSTERS if clustered else None)
    estimate = plain_fit(data, family)

    def score(unit, power):
        """As R's vcovCL defines it."""
        left = np.eye(len(unit)) - X[unit] @ bread @ X[unit].T * weights[unit]
        return X[unit].T @ fractional_matrix_power(left, -power).real @ residuals[unit]

    count = len(units)
    small = count / (count - 1) if clustered else 1.0
    spent = (ROWS - clustered) / (ROWS - 4)
    kinds = {"HC0": (0, small), "HC1": (0, small * spent), "HC2": (0.5, 1), "HC3": (1, 1)}
    for kind, (power, factor) in kinds.items():
        scores = np.array([score(unit, power) for unit in units])
        errors = covariance_for(Fitted(placed(data), family, estimate, 1.0, ROWS, False, kind))
        wanted = factor * bread @ scores.T @ scores @ bread
        np.testing.assert_allclose(errors.uncertainty().matrix, wanted, rtol=1e-4, atol=1e-8)


@each_model
@pytest.mark.parametrize("outcome", [0.0, 1.0])
def test_a_flag_with_one_outcome(placed, name, outcome):
    """Counts of one are fitted by a finite mean, but no other of these outcomes is."""
    family, response, _ = MODELS[name]
    flag = np.arange(ROWS) % 50 == 3
    data = placed(dataset(np.column_stack([X, flag]), np.where(flag, outcome, response)))
    if name == "poisson" and outcome:
        assert plain_fit(data, family).method == "ml"
        return
    with pytest.raises(Separated) as raised:
        plain_fit(data, family)
    found = raised.value.separation
    assert (found.columns.tolist(), found.rows, found.complete) == ([4], 12, False)


@pytest.mark.parametrize("name", ["probit", "cloglog"])
def test_complete_separation(placed, name):
    with pytest.raises(Separated) as raised:
        plain_fit(placed(dataset(X, 1.0 * (X[:, 2] > 0.3))), MODELS[name][0])
    assert raised.value.separation.complete
    assert raised.value.separation.columns.tolist() == [2]


def test_zero_counts_on_both_sides_of_a_column_do_not_separate():
    column = np.where(COUNTS == 0, X[:, 3], 0.0)
    values = np.column_stack([X, column])
    found = plain_fit(dataset(values, COUNTS), POISSON)
    np.testing.assert_allclose(found.coefficients, reference_fit("poisson", values).params, 1e-7)
    with pytest.raises(Separated):
        plain_fit(dataset(np.column_stack([X, np.abs(column)]), COUNTS), POISSON)


@pytest.mark.parametrize("scale", [1e-2, 1e4, 1e9])
def test_counts_of_any_size(scale):
    counts = 1.0 * np.random.default_rng(1).poisson(scale * np.exp(1 + X[:, 1]))
    found, expected = plain_fit(dataset(X, counts), POISSON), reference_fit("poisson", X, counts)
    np.testing.assert_allclose((found.coefficients - expected.params) / expected.bse, 0, atol=1e-5)


def test_firths_estimate_of_counts_maximises_jeffreys_posterior(placed):
    flag = np.arange(ROWS) % 50 == 3
    values, counts = np.column_stack([X, flag]), COUNTS * ~flag

    def penalised(coefficients):
        means = np.exp(values @ coefficients)
        information = np.linalg.slogdet(values.T * means @ values)[1]
        return means.sum() - counts @ values @ coefficients - information / 2

    expected = minimize(penalised, np.zeros(5), jac="3-point", options={"gtol": 1e-7}).x
    found = plain_fit(placed(dataset(values, counts)), POISSON, firth=True)
    np.testing.assert_allclose(found.coefficients, expected, atol=1e-4)


@each_model
def test_the_weak_prior_is_log_f_whatever_the_link(name):
    _, response, known = MODELS[name]
    flag = np.arange(ROWS) % 50 == 3
    table = pd.DataFrame({"x": X[:, 1], "flag": 1.0 * flag, "y": response * ~flag})
    options = {"family": name} if name == "poisson" else {"link": name}
    with pytest.warns(SeparationWarning, match="flag"):
        model = oddsmith.fit(table, "y", **options)
    likelihood = sm.GLM(table["y"], sm.add_constant(table[["x", "flag"]]), known)

    def posterior(coefficients):
        prior = (np.logaddexp(0, coefficients[2]) + np.logaddexp(0, -coefficients[2])) / 2
        return prior - likelihood.loglike(coefficients)

    expected = minimize(posterior, np.zeros(3), jac="3-point", options={"gtol": 1e-7}).x
    np.testing.assert_allclose(model.coefficients()["estimate"], expected, atol=1e-5)
