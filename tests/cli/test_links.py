"""The commands under the probit and complementary log-log links, and for counts."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import logit
from scipy.stats import norm

import oddsmith

RANDOM = np.random.default_rng(4)
DATA = pd.DataFrame({"x": RANDOM.normal(size=300), "site": RANDOM.choice(["a", "b"], 300)})
DATA["y"] = (RANDOM.random(300) < norm.cdf(0.6 * DATA.x - 0.3)).astype(int)
DATA["visits"] = RANDOM.poisson(np.exp(1 + 0.4 * DATA.x))
KINDS = {
    "probit": ("y", "--link", sm.families.Binomial(sm.families.links.Probit())),
    "cloglog": ("y", "--link", sm.families.Binomial(sm.families.links.CLogLog())),
    "poisson": ("visits", "--family", sm.families.Poisson()),
}


@pytest.fixture(params=KINDS)
def expected(request, command):
    """Fits and saves model.json, and gives statsmodels' fit of the same."""
    target, flag, family = KINDS[request.param]
    DATA.to_csv("data.csv", index=False)
    formula = f"{target} ~ x + site"
    arguments = "--formula", formula, flag, request.param, "--out", "model.json"
    assert command("fit", "data.csv", *arguments)[2] == 0
    return smf.glm(formula, DATA, family=family).fit(tol=1e-13)


def predicted_means(command):
    found = pd.read_csv(io.StringIO(command("predict", "model.json", "data.csv")[0]))
    return found["p_1" if "p_1" in found else "prediction"]


def test_predictions_are_means(expected, command):
    np.testing.assert_allclose(predicted_means(command), expected.fittedvalues, rtol=1e-6)
    model, record = oddsmith.load("model.json"), {"x": DATA.x[0], "site": DATA.site[0]}
    if model.classes:
        log_odds = logit(expected.fittedvalues)
        np.testing.assert_allclose(model.predict_log_odds(DATA), log_odds, atol=1e-6)
        assert model.predict_proba(record)[1].item() == pytest.approx(expected.fittedvalues[0])
    else:
        assert model.predict(record).item() == pytest.approx(expected.fittedvalues[0])
        with pytest.raises(oddsmith.OddsmithError, match="has no classes"):
            model.predict_log_odds(DATA)


def test_nothing_is_called_odds(expected, command):
    for arguments in [
        ("show", "model.json"),
        ("show", "model.json", "--json"),
        ("contrast", "model.json", "--values", "x=1", "--against", "x=0"),
        ("effects", "model.json", "data.csv"),
        ("test", "model.json", "data.csv"),
        ("table", "model.json", "data.csv"),
    ]:
        printed, _, status = command(*arguments)
        assert status == 0, arguments
        assert "odds" not in printed.lower(), arguments


@pytest.mark.parametrize(
    ("flags", "mean"),
    [(["--link", "probit"], norm.cdf), (["--family", "poisson"], np.exp)],
)
def test_a_published_equation(flags, mean, command):
    DATA.to_csv("data.csv", index=False)
    given = "--coefficients", "Intercept=-0.5,x=0.25", "--out", "model.json", "--json"
    assert json.loads(command("equation", "y ~ x", *given, *flags)[0])["coefficients"]
    np.testing.assert_allclose(predicted_means(command), mean(0.25 * DATA.x - 0.5), rtol=1e-9)


def test_an_unknown_link_is_refused_with_the_choices(command):
    DATA.to_csv("data.csv", index=False)
    status = command("fit", "data.csv", "--target", "y", "--link", "tanh")[2]
    assert "link cannot be 'tanh'. Use 'logit' or 'probit'" in status
