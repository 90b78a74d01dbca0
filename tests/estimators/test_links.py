"""The estimators under the probit and complementary log-log links, and for counts."""

import array_api_strict as strict
import dask.array as da
import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import logit
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import r2_score

from oddsmith import LogisticRegression, OddsmithError, OrdinalRegression, PoissonRegression
from tests.samples import simulate

X, Y = simulate(600, 3)
RANDOM = np.random.default_rng(2)
OFFSET = RANDOM.normal(0, 0.3, len(Y))
COUNTS = RANDOM.poisson(np.exp(0.5 + 0.3 * (X[:, 0] - X[:, 0].mean()) / X[:, 0].std() + OFFSET))
LINKS = {"probit": sm.families.links.Probit(), "cloglog": sm.families.links.CLogLog()}
DEVICE = strict.Device("device1")
# How to put an array in each place, and how to get one back.
PLACES = {
    "memory": (np.asarray, np.asarray),
    "device": (
        lambda values: strict.asarray(values, device=DEVICE),
        lambda array: np.asarray(array.to_device(strict.Device())),
    ),
    "dask": (lambda values: da.from_array(values, 250), lambda array: array.compute()),
}


def by_statsmodels(y, family):
    return sm.GLM(y, sm.add_constant(X), family, offset=OFFSET).fit(tol=1e-13)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("link", LINKS)
def test_another_link(link, place):
    put, back = PLACES[place]
    expected = by_statsmodels(Y, sm.families.Binomial(LINKS[link]))
    risks, rows = expected.fittedvalues, (put(X), put(OFFSET))
    fitted = LogisticRegression(link=link).fit(put(X), put(Y), offset=put(OFFSET))
    assert fitted.model_.link == link
    np.testing.assert_allclose([*fitted.intercept_, *fitted.coef_[0]], expected.params, rtol=1e-5)
    np.testing.assert_allclose(back(fitted.predict_proba(*rows))[:, 1], risks, atol=1e-6)
    np.testing.assert_allclose(
        np.exp(back(fitted.predict_log_proba(*rows))[:, 1]), risks, atol=1e-6
    )
    np.testing.assert_array_equal(back(fitted.predict(*rows)), risks >= 0.5)
    clear = (risks > 1e-4) & (risks < 1 - 1e-4)
    log_odds = back(fitted.decision_function(*rows))
    np.testing.assert_allclose(log_odds[clear], logit(risks[clear]), atol=1e-4)


@pytest.mark.parametrize("place", PLACES)
def test_counts(place):
    put, back = PLACES[place]
    expected = by_statsmodels(COUNTS, sm.families.Poisson())
    fitted = PoissonRegression().fit(put(X), put(COUNTS), offset=put(OFFSET))
    np.testing.assert_allclose([fitted.intercept_, *fitted.coef_], expected.params, rtol=1e-6)
    predicted = back(fitted.predict(put(X), put(OFFSET)))
    np.testing.assert_allclose(predicted, expected.fittedvalues, rtol=1e-6)
    found = fitted.score(put(X), put(COUNTS), offset=put(OFFSET))
    assert found == pytest.approx(r2_score(COUNTS, expected.fittedvalues), rel=1e-5)


def test_a_ridge_on_counts_translates_to_scikit_learns():
    theirs = PoissonRegressor(alpha=0.2, solver="newton-cholesky", tol=1e-12).fit(X, COUNTS)
    np.testing.assert_allclose(PoissonRegression(l2=0.1).fit(X, COUNTS).coef_, theirs.coef_, 1e-6)


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (LogisticRegression(link="tanh"), Y, "link cannot be 'tanh'"),
        (LogisticRegression(link="probit"), COUNTS.clip(0, 2), "cannot have link='probit'"),
        (OrdinalRegression(link="identity"), COUNTS.clip(0, 2), "cannot have link='identity'"),
        (PoissonRegression(), COUNTS - 1, "needs values from 0"),
    ],
)
def test_what_does_not_suit_is_refused_by_name(estimator, y, message):
    with pytest.raises(OddsmithError, match=message):
        estimator.fit(X, y)
