"""Every design, with and without imputation, through every use and from every place."""

import json

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import oddsmith
from oddsmith.fitting import gathering
from tests.samples import assert_same_fit

pytestmark = pytest.mark.filterwarnings("ignore:Left out .* outside the subpopulation")
TERMS = "x + kind"
SURVEY = {"weights": "w", "cluster": "site", "strata": "area", "subpopulation": "x > -1.5"}
DESIGNS = {
    "ordinal": {"formula": f"grade ~ {TERMS}", "order": ["low", "mid", "top"]},
    "many levels": {"formula": f"score ~ {TERMS}", "family": "ordinal"},
    "matched": {"formula": f"y ~ {TERMS} + strata(site)"},
    "random": {"formula": f"y ~ {TERMS} + (1 | site)"},
    "survey": {"formula": f"y ~ {TERMS}", **SURVEY},
    "ordinal survey": {"formula": f"grade ~ {TERMS}", "order": ["low", "mid", "top"], **SURVEY},
    "classes": {"formula": f"grade ~ {TERMS}"},
}
every_design = pytest.mark.parametrize("design", DESIGNS)


def patients(rows=900):
    random = np.random.default_rng(0)
    site, x = random.integers(0, 40, rows), random.normal(size=rows)
    kind = random.choice(["a", "b", "c"], rows)
    score = x + (kind == "b") + random.normal(size=40)[site] + random.logistic(size=rows)
    return pd.DataFrame(
        {
            "x": x.round(4),
            "kind": np.where(random.random(rows) < 0.05, None, kind),
            "site": [f"s{each}" for each in site],
            "area": site % 5,
            "w": (50 * expit(random.normal(size=rows))).round(3),
            "y": 1 * (score > 0.5),
            "score": score.round(1),
            "grade": np.array(["low", "mid", "top"])[np.digitize(score, [-0.5, 1])],
        }
    )


@every_design
@pytest.mark.parametrize("missing", ["auto", "impute"])
def test_every_use(design, missing, tmp_path):
    table = patients()
    fitted = oddsmith.fit(table, **DESIGNS[design], missing=missing, imputations=3)
    fitted.save(tmp_path / "m.json")
    model = oddsmith.load(tmp_path / "m.json")
    assert str(model) == str(fitted)
    assert model.term_tests(table)["p_value"]["x"] < 1e-6
    assert (model.variance_inflation(table)["vif"] >= 1).all()
    apparent, validated = (
        model.evaluate(table.dropna() if missing == "auto" else table),
        model.validate(table, "cv", folds=3),
    )
    assert apparent.on_training_rows
    assert (validated.failed, 0.6 < validated.auc < apparent.auc + 0.02) == (0, True)
    assert not model.evaluate(table.dropna().assign(x=lambda t: t.x + 0.01)).on_training_rows
    assert model.drift(table.dropna())["psi"]["x"] < 0.1
    if design == "matched":
        return
    rows = table.dropna()[:50].assign(site=lambda t: t.site.mask(t.x > 1, "new"))
    risks = model.predict_proba(rows)
    pd.testing.assert_frame_equal(risks, fitted.predict_proba(rows))
    found = duckdb.sql(model.to_sql("rows", with_groups=design == "random")).df()
    np.testing.assert_allclose(found.filter(like="p_"), risks, rtol=1e-9)
    assert list(found["prediction"].astype(risks.columns.dtype)) == list(model.predict(rows))
    assert model.predict_interval(rows).notna().all(axis=None)
    assert model.marginal_effects(rows)["std_error"].min() > 0


@pytest.mark.parametrize("design", ["ordinal", "random"])
def test_onnx(design):
    runtime, rows = pytest.importorskip("onnxruntime"), patients().dropna()
    model = oddsmith.fit(rows, **DESIGNS[design])
    rows = rows.assign(site=lambda t: t.site.mask(t.x > 1, "new"))
    session = runtime.InferenceSession(
        model.to_onnx(with_groups=design == "random").SerializeToString()
    )
    fed = {each.name: rows[[each.name]].to_numpy() for each in session.get_inputs()}
    np.testing.assert_allclose(
        session.run(["probabilities"], fed)[0], model.predict_proba(rows), 1e-9
    )


@every_design
@pytest.mark.parametrize("largest", [2**26, 2**15])
def test_a_stream_gives_what_memory_does(design, largest, tmp_path, monkeypatch):
    monkeypatch.setattr(gathering, "_LARGEST_PART", largest)
    (table := patients(2500).dropna()).to_csv(path := tmp_path / "rows.csv", index=False)
    streamed = oddsmith.fit(path, **DESIGNS[design], memory="20kB")
    model = oddsmith.fit(table, **DESIGNS[design])
    assert_same_fit(streamed, model)
    found = streamed.term_tests(path, memory="20kB")["statistic"]
    np.testing.assert_allclose(found, model.term_tests(table)["statistic"], rtol=1e-4)
    assert streamed.evaluate(path, memory="20kB").auc == pytest.approx(
        model.evaluate(table).auc, 1e-4
    )


@every_design
def test_the_command_line_and_the_report(design, command, tmp_path):
    patients().to_csv("rows.csv", index=False)
    options = [
        part
        for name, value in DESIGNS[design].items()
        for part in (f"--{name}", value if isinstance(value, str) else ",".join(value))
    ]
    more = "--json", "--out", "m.json", "--report", "r.html", "--resamples", 3
    printed, _, status = command("fit", "rows.csv", *options, *more)
    assert status == 0
    found = [row["estimate"] for row in json.loads(printed)["coefficients"]]
    np.testing.assert_allclose(
        found, oddsmith.fit(patients(), **DESIGNS[design]).coefficients()["estimate"]
    )
    assert "could not be validated" not in (tmp_path / "r.html").read_text()
    status = command("predict", "m.json", "rows.csv", "--interval")[2]
    assert "matched sets" in status if design == "matched" else status == 0


def test_the_commands_that_pool_and_test(command):
    for number in 0, 1:
        patients().fillna({"kind": "ab"[number]}).to_csv(f"{number}.csv", index=False)
        command(
            "fit",
            f"{number}.csv",
            "--formula",
            "grade ~ x + kind",
            "--order",
            "low,mid,top",
            "--out",
            f"{number}.json",
        )
    rows = json.loads(command("pool", "0.json", "1.json", "--json")[0])["coefficients"]
    mean = np.mean([oddsmith.load(f"{number}.json").estimates for number in (0, 1)], axis=0)
    np.testing.assert_allclose([row["estimate"] for row in rows], mean)
    tests = json.loads(command("test", "0.json", "0.csv", "--proportional-odds", "--json")[0])
    assert [(row["term"], row["df"]) for row in tests] == [("x", 1), ("kind", 2)]
    assert "likelihood ratio" in command("test", "0.json", "0.csv")[0]
