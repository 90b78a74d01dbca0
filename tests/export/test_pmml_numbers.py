"""NaN and the infinities, passed to JPMML as a Java caller passes them."""

import numpy as np
import pandas as pd
import pytest
from jpmml_evaluator import JavaError
from scipy.special import expit

import oddsmith
from tests.export.targets import in_python, jpmml

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
RECORD = {"x": 1.5, "day": 18300.0, "kind": "b"}


def rows(count=1500):
    random = np.random.default_rng(0)
    x, days = random.lognormal(size=count), random.integers(18000, 19000, count)
    kind = random.choice(["a", "b"], count)
    score = np.log(x) + (days - 18500) / 300 + (kind == "a") + random.logistic(size=count)
    frame = pd.DataFrame({"x": x, "day": pd.to_datetime(days, unit="D"), "kind": kind})
    frame = frame.mask(random.random((count, 3)) < 0.3 * expit(-2 * score)[:, None])
    return frame.assign(score=score, bad=1 * (score > 0), grade=np.digitize(score, [-1, 1]))


@pytest.mark.parametrize(
    "options",
    [
        {"target": "bad", "exclude": ["score", "grade"], "scorecard": True},
        {"formula": "bad ~ bins(x) + day + kind", "missing_values": [-99, np.inf]},
        {"formula": "score ~ spline(x, 3) + day + kind"},
        {"formula": "grade ~ x + day + kind", "family": "multinomial"},
        {"formula": "grade ~ x + day + kind", "family": "ordinal"},
    ],
    ids=["card", "logistic", "linear", "multinomial", "ordinal"],
)
def test_nan_is_missing_and_an_infinity_is_refused(options):
    model = oddsmith.fit(rows(), missing="fill", **options)
    evaluator = jpmml(model)
    for column in RECORD:
        record = RECORD | {column: np.nan}
        frame = pd.DataFrame([record | {"day": pd.to_datetime(record["day"], unit="D")}])
        expected = in_python(model, frame).iloc[0]
        found = evaluator.evaluate(record, nan_as_missing=False)
        assert [found[name] for name in expected.index] == pytest.approx(list(expected), rel=1e-9)
    for column in "x", "day":
        with pytest.raises(JavaError, match="cannot accept invalid value"):
            evaluator.evaluate(RECORD | {column: -np.inf})


@pytest.mark.parametrize("formula", ["bad ~ log(x)", "bad ~ I(1 / x)", "score ~ log(x)"])
def test_a_term_that_is_infinite_gives_no_score(formula):
    evaluator = jpmml(oddsmith.fit(rows(), formula=formula))
    found = evaluator.evaluateAll(pd.DataFrame({"x": [1.0, 0.0]}))
    assert found["prediction"].notna().tolist() == [True, False]
