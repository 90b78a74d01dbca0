"""Curves, steps and pairs score in every export as they do in Python."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import oddsmith
from tests.export.targets import DIALECTS, in_pmml, in_python, scored

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
OPTIONS = {
    "flexible": {"target": "y", "flexible": True},
    "formula": {"formula": "y ~ s(a, b) + s(log(dose), by=group)", "missing": "fill"},
}


def table(count, seed):
    random = np.random.default_rng(seed)
    a, b, dose = *random.normal(size=(2, count)), random.lognormal(size=count)
    group = random.choice(["p", "q", "r"], count)
    truth = a * b + 4 * (dose > 1.5) - 1 + 2 * np.sin(2 * a) * (group == "q")
    rows = pd.DataFrame({"a": a, "b": b, "dose": dose, "group": group})
    rows = rows.mask(random.random(rows.shape) < [0.05, 0, 0, 0.05])
    return rows.assign(y=1 * (truth + random.logistic(size=count) > 0))


@cache
def fitted(name):
    return oddsmith.fit(table(5000, 0), **OPTIONS[name])


def test_the_flexible_model_has_every_part():
    names = fitted("flexible").names
    assert {"a:b", "a:group", "a[missing]"} <= {*fitted("flexible").importance().index}
    assert any(each.startswith("dose[from 1.5") for each in names)


@pytest.mark.parametrize("target", [*DIALECTS, "onnx", "pmml", "record"])
@pytest.mark.parametrize("name", OPTIONS)
def test_scores(name, target):
    model, rows = fitted(name), table(80, 1).drop(columns="y")
    rows.loc[:3, "a"], rows.loc[4, "b"], rows.loc[5, "group"] = (
        [-1e6, 1e6, 0, 1e-310],
        np.nan,
        "new",
    )
    if target == "record":
        records = rows.astype(object).where(rows.notna(), None).to_dict("records")
        found = [model.predict_proba(each)[1].item() for each in records]
    else:
        found = (in_pmml(model, rows) if target == "pmml" else scored(target, model, rows))["p_1"]
    np.testing.assert_allclose(np.array(found, float), in_python(model, rows)["p_1"], rtol=1e-9)
