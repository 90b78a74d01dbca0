import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith.report.summary import as_data
from oddsmith.result.result import result_of


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    labels = {"g": "abc", "h": "uv", "k": "st", "y": "ny", "kind": "pqr"}
    frame = pd.DataFrame({name: random.choice(list(each), 900) for name, each in labels.items()})
    return frame.assign(x=random.normal(size=900), z=random.normal(size=900))


@pytest.mark.parametrize("target", ["y", "kind"])
@pytest.mark.parametrize(
    ("terms", "weights"),
    [
        ("x + C(g, 'b')", None),
        ("g * h * k", None),
        ("x * g + poly(z, 2) * h", None),
        ("g / h + k:x", None),
        ("0 + g + h", None),
        ("g * h", {"g": 0}),
    ],
)
def test_as_the_penalty_vanishes_they_are_those_of_the_plain_fit(data, target, terms, weights):
    given = {"formula": f"{target} ~ {terms}", "reference_class": "q" if target == "kind" else None}
    plain = oddsmith.fit(data, **given).coefficients()
    penalized = oddsmith.fit(data, **given, l2=1e-11, penalty_weights=weights).coefficients()
    np.testing.assert_allclose(penalized.odds_ratio[plain.index], plain.odds_ratio, rtol=1e-3)
    np.testing.assert_allclose(penalized.odds_ratio.drop(plain.index), 1)


def test_a_level_that_the_lasso_zeroes_still_differs_from_the_reference():
    data = {"g": list("abc" * 100), "y": [1, 0, 0] * 80 + [0, 1, 1] * 20}
    model = oddsmith.fit(data, "y", l1=0.01)
    log_odds = model.predict_log_odds({"g": ["a", "b"]})
    expected, row = np.exp(log_odds[1] - log_odds[0]), model.coefficients().loc["g[b]"]
    assert (row.estimate, row.odds_ratio) == (0, pytest.approx(expected))
    assert as_data(result_of(model))["coefficients"][2]["odds_ratio"] == pytest.approx(expected)
    lines = {line.split()[0]: line.split()[-1] for line in str(model).splitlines() if line}
    assert (lines["g[a]"], float(lines["g[b]"])) == ("reference", pytest.approx(expected, rel=0.01))
