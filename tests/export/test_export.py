"""Exports, run in the real engines, and the scorer of single records, against `predict_proba`."""

import pickle
from functools import partial

import numpy as np
import onnx
import pandas as pd
import pytest

import oddsmith
from oddsmith import OddsmithError
from oddsmith.result.result import result_of
from tests.export.targets import DIALECTS, in_python, scored
from tests.samples import loans

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")

NAME = 'the "age"; --'
LEVELS = {"own": "O'Neil\"s \\ 100%", "rent": "Über'); DROP TABLE x; --", "for free": None}
MODELS = {
    "plain": {"target": "bad", "categorical": "rate", "threshold": 0.3},
    "formula": {
        "formula": f"bad ~ spline(`{NAME}`) * housing + poly(months, 3)"
        " + log(amount):rate + tenure:young"
        " + I(months^0.5 / credits > 3 | !(tenure == 'unemployed')) + offset(sqrt(abs(-rate)) "
        "/ exp(2))",
        "missing": "fill",
    },
    "scorecard": {
        "target": "bad",
        "scorecard": True,
        "special": {"months": [12]},
        "population_rate": 0.1,
    },
    "classes": {"formula": "tenure ~ amount + housing * young + opened", "l2": 0.001},
    "codes": {
        "target": "bad",
        "special": {"months": [12, 24]},
        "missing_values": {"rate": 1, "tenure": "unemployed"},
    },
    "linear": {"formula": f"months ~ amount + `{NAME}` + housing"},
}


@pytest.fixture(scope="module")
def training():
    data = loans().rename(columns={"age": NAME})
    data = data.assign(housing=data.housing.map(LEVELS), young=data[NAME] < 30)
    data["opened"] = (
        pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(1000) * 31 % 977, "h") * 9
    )
    data.loc[::11, NAME] = None
    return data


@pytest.fixture(scope="module", params=MODELS)
def case(request, training):
    """A model, and rows with gaps, extremes, and values on every edge of a bin."""
    model, rows = oddsmith.fit(training, **MODELS[request.param]), training[:120].copy()
    rows = rows.astype({"amount": float, "months": float})
    rows.loc[3, "amount"], rows.loc[4, "tenure"], rows.loc[5, "amount"] = np.nan, None, 1e12
    rows.loc[6, NAME] = -1e6
    for term in result_of(model).schema.terms:
        if (cuts := getattr(term, "cuts", ())) and term.column in ("amount", "months", NAME):
            rows.loc[20 : 19 + 2 * len(cuts), term.column] = [*cuts, *np.nextafter(cuts, 0)]
    return model, rows


@pytest.fixture(params=[*DIALECTS, "onnx"])
def run(request):
    return partial(scored, request.param)


def _label(value):
    """SQLite has 1 for true, and ONNX has only strings."""
    return {"1": "True", "0": "False"}.get(str(value), str(value))


def test_exports_match(case, run):
    model, rows = case
    found, wanted = run(model, rows), in_python(model, rows)
    np.testing.assert_allclose(found[list(wanted)].astype(float), wanted, rtol=1e-9, atol=1e-9)
    if model.family != "linear":
        assert [_label(each) for each in found["prediction"]] == list(
            map(_label, model.predict(rows))
        )


def test_a_new_level_is_scored_only_under_a_penalty(case, run):
    model, rows = case
    rows = rows[:2].assign(housing=["boat", LEVELS["own"].upper()])
    wanted = in_python(model, rows if model.l2 else rows[1:]).reindex(rows.index)
    np.testing.assert_allclose(run(model, rows)[list(wanted)].astype(float), wanted, rtol=1e-9)


def test_thousands_of_terms_and_a_value_out_of_a_functions_range(training, run):
    model = oddsmith.fit(
        training,
        formula="bad ~ log(months) + " + " + ".join(f"I(amount > {9 * k})" for k in range(1200)),
        l2=0.1,
    )
    found = run(model, training[:2].assign(months=[-1, 12]))["p_True"].astype(float)
    np.testing.assert_allclose(
        found, [np.nan, model.predict_proba(training[1:2].assign(months=12))[True][1]]
    )


def test_single_records_match(case):
    model, rows = case
    found = pd.concat([in_python(model, record) for record in rows[:40].to_dict("records")])
    np.testing.assert_allclose(
        found, in_python(pickle.loads(pickle.dumps(model)), rows[:40]), rtol=1e-9, atol=1e-12
    )
    with pytest.raises(OddsmithError, match="'boat'"):
        model.predict(rows.iloc[1].to_dict() | {"housing": "boat"}, unseen="error")


def test_text_is_refused_by_name(training):
    model = oddsmith.fit(training, formula="bad ~ text(tenure)", l2=0.1)
    for export in model.to_onnx, lambda: model.to_sql("rows"):
        with pytest.raises(OddsmithError, match="free-text term 'tenure'"):
            export()


def test_the_command(training, command):
    model = oddsmith.fit(training, formula="bad ~ amount")
    model.save("model.json")
    printed = command(
        "export", "model.json", "--to", "sql", "--table", "a.b", "--dialect", "sqlite"
    )[0]
    assert printed == model.to_sql("a.b", "sqlite") + ";\n"
    assert 'FROM "a"."b"' in printed
    command("export", "model.json", "--to", "onnx", "--out", "model.onnx")
    assert onnx.load("model.onnx") == model.to_onnx()
