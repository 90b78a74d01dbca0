"""A card gives the same points and reasons wherever it runs."""

import json

import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith.result.result import result_of
from oddsmith.service.records import Scorer
from tests.export.targets import DIALECTS, in_onnx, in_pmml, in_python, in_sql
from tests.samples import loans

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
LOANS = loans()
REASONS = [f"reason_{rank}" for rank in range(1, 5)]
SHARED = {"months": "R1", "amount": "R1", "age": "R2", "tenure": "R2", "rate": "R3"}
JOINED = {"housing": [["own"], ["rent", None]]}


def served(model, rows):
    records = json.loads(rows.to_json(orient="records", double_precision=15))
    return pd.DataFrame(Scorer(result_of(model), None, "auto").all_of(records))


@pytest.mark.parametrize("target", [*DIALECTS, "onnx", "pmml", "service"])
@pytest.mark.parametrize(
    "options",
    [
        {"grades": {"prime": 520, "near": 490}, "reason_codes": {"months": "R1 <term>"}},
        {"whole_points": False},
        {"reason_codes": SHARED, "missing_points": {"age": "worst"}, "bins": JOINED},
        {"reason_codes": SHARED, "whole_points": False},
        {"points_to_double": 3},  # Many ties among the reasons.
    ],
)
def test_points_and_reasons(target, options):
    row = LOANS.index
    data = LOANS.assign(
        age=LOANS.age.mask(row % 9 == 0).mask(row % 9 == 1, -1),
        housing=LOANS.housing.mask(row % 11 == 0),
    )
    card = oddsmith.fit(data, "bad", scorecard=True, special={"age": [-1]}, **options)
    if "reason_codes" in options:
        card = card.with_points({"housing": {"own": 3}, "months": {None: 40, 12: -7}})
        card = card.recalibrate(data.drop(columns="bad"), mean_risk=0.2)
    rows = data.assign(months=data.months.mask(row % 50 == 3, -99).mask(row % 50 == 4))[:400]
    if target in DIALECTS:
        found = in_sql(target, card, rows, reasons=4)
    else:
        found = {"onnx": in_onnx, "pmml": in_pmml, "service": served}[target](card, rows)
    np.testing.assert_allclose(found.points, card.points(rows), rtol=0, atol=1e-9)
    np.testing.assert_allclose(found.p_True, card.predict_proba(rows)[True], rtol=1e-9)
    if target != "onnx":
        assert (
            found[REASONS].fillna("").values.tolist()
            == card.reasons(rows).fillna("").values.tolist()
        )
        if "grades" in options:
            assert found.grade.fillna("").tolist() == card.grades(rows).fillna("").tolist()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("bad ~ spline(age, 4) + log(amount) * housing + bins(months)", {"missing": "fill"}),
        ("housing ~ months + poly(amount, 2) + tenure", {}),
        ("amount ~ months + I(months > 24) + housing", {}),
        ("rate ~ months + housing", {"family": "ordinal"}),
    ],
)
def test_plain_models_in_pmml(formula, options):
    data = LOANS.assign(age=LOANS.age.mask(LOANS.index % 9 == 0))
    model = oddsmith.fit(data, formula=formula, **options)
    expected, found = in_python(model, data[:100]), in_pmml(model, data[:100])
    np.testing.assert_allclose(found[expected.columns].astype(float), expected, rtol=1e-9)


@pytest.mark.parametrize("target", [*DIALECTS, "onnx", "service"])
def test_an_offset_adds_its_points(target):
    data = LOANS[["bad", "months", "housing"]].assign(bureau=np.sin(LOANS.index))
    card = oddsmith.fit(data, "bad", scorecard=True, offset="bureau", whole_points=False)
    rows = data[:50]
    if target in DIALECTS:
        found = in_sql(target, card, rows)
    else:
        found = {"onnx": in_onnx, "service": served}[target](card, rows)
    points = card.points(rows.assign(bureau=0.0)) - 20 / np.log(2) * rows.bureau
    np.testing.assert_allclose(found.points, points, rtol=1e-12)
    np.testing.assert_allclose(found.p_True, 1 / (1 + 50 * 2 ** ((points - 600) / 20)), rtol=1e-9)
    with pytest.raises(oddsmith.OddsmithError, match="no offset"):
        card.to_pmml()
