"""Value labels: training decides what a column is, and new rows may hold codes or labels."""

import json
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pyreadstat
import pytest
import statsmodels.formula.api as smf

import oddsmith
from oddsmith import OddsmithError

SMOKE = {1: "Never", 2: "Former", 3: "Current", 9: "Refused"}
PAIN = {1: "No pain", 8: "Worst pain"}
LABELS = {"smoke": SMOKE, "pain": PAIN, "y": {1: "Ill", 2: "Well"}}
RANDOM = np.random.default_rng(0)
CODES = pd.DataFrame({"smoke": np.tile([*SMOKE], 100), "pain": RANDOM.integers(1, 9, 400)})
CODES["y"] = 2 - (RANDOM.random(400) < CODES.pain / 16 + CODES.smoke % 9 / 8)
WORDS = CODES.astype(object).replace(LABELS)


@pytest.fixture(autouse=True)
def _in_this_process():
    with joblib.parallel_config(backend="sequential"):
        yield


@pytest.fixture
def saved(tmp_path):
    def save(rows, labels=LABELS, name="rows.sav"):
        write = pyreadstat.write_dta if name.endswith(".dta") else pyreadstat.write_sav
        labels = {column: own for column, own in labels.items() if column in rows}
        write(rows, tmp_path / name, variable_value_labels=labels)
        return tmp_path / name

    return save


def reopened(model, folder):
    model.save(folder / "model.json")
    return oddsmith.load(folder / "model.json")


def risks(model, data):
    return np.asarray(model.predict_proba(data))


@pytest.mark.parametrize("name", ["rows.sav", "rows.dta"])
@pytest.mark.parametrize("missing", [9, "Refused"])
def test_the_fit_is_that_of_the_codes(saved, name, missing):
    path = saved(CODES, name=name)
    model = oddsmith.fit(
        path, formula="y ~ C(smoke, 2) + pain", event=1, missing="drop", missing_values=[missing]
    )
    rows = CODES[CODES.smoke != 9].assign(y=2 - CODES.y)
    expected = smf.logit("y ~ C(smoke, Treatment(2)) + pain", rows).fit(disp=0).params
    assert list(model.names) == ["Intercept", "smoke[Never]", "smoke[Current]", "pain"]
    np.testing.assert_allclose(model.estimates, expected, rtol=1e-6)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ C(x)", "y ~ log(x)", "y ~ bins(x)"])
@pytest.mark.parametrize(
    "labels",
    [PAIN, {1: "5", 8: "400"}, dict(enumerate("ABCDEFG", 1)), dict(enumerate("AABBCCD", 1))],
    ids=["ends", "numbers", "most", "shared"],
)
def test_a_row_scores_alike_beside_any_others(saved, tmp_path, labels, formula):
    rows, labels = CODES.rename(columns={"pain": "x"}), {"x": labels}
    model = oddsmith.fit(whole := saved(rows, labels), formula=formula, event=1)
    model, expected = reopened(model, tmp_path), risks(model, whole)
    for codes in [1], [2], [8], [1, 8], [7, 8], [1, 4, 5]:
        some = rows.x.isin(codes)
        found = risks(model, saved(rows[some], labels, "some.sav"))
        np.testing.assert_allclose(found, expected[some])


@pytest.mark.parametrize("options", [{}, {"l2": 1.0}, {"scorecard": True}], ids=str)
@pytest.mark.parametrize("rows", [CODES, WORDS], ids=["codes", "labels"])
def test_new_rows_hold_codes_or_labels(saved, tmp_path, rows, options):
    path = saved(CODES)
    model = reopened(oddsmith.fit(path, "y", event="Ill", missing_values=[9], **options), tmp_path)
    expected, auc = risks(model, path), model.evaluate(path).auc
    pd.concat([rows] * 20).to_csv(csv := tmp_path / "new.csv", index=False)
    for data in rows, rows.astype("category"), rows.to_dict("list"), rows.to_dict("records"):
        np.testing.assert_allclose(risks(model, data), expected)
    for at, record in enumerate(rows[:24].to_dict("records")):
        np.testing.assert_allclose(risks(model, record)[0], expected[at])
    for data in rows, csv:
        assert model.evaluate(data).auc == pytest.approx(auc)
    assert model.evaluate(csv, memory="20kB").auc == pytest.approx(auc)


@pytest.mark.parametrize("labels", [PAIN, {1: "5", 8: "400"}, {1: "5"}, {7: "Much", 8: "Much"}])
def test_few_labels_leave_the_levels_as_codes(saved, labels):
    model = oddsmith.fit(saved(CODES, {"pain": labels}), formula="y ~ C(pain)", event=1)
    assert list(model.names[1:]) == [f"pain[{code}]" for code in range(2, 9)]
    shares, some = (CODES.y == 1).groupby(CODES.pain).transform("mean"), CODES.pain.isin(labels)
    found = model.predict_proba(saved(CODES[some], {"pain": labels}))[1]
    np.testing.assert_allclose(found, shares[some])


def test_an_unknown_code_is_an_error(saved):
    model = oddsmith.fit(saved(CODES), "y", event=1)
    with pytest.raises(OddsmithError, match="level '4', which training never saw, in row 2"):
        model.predict_proba({"smoke": [1, 4], "pain": [1, 1]})


def test_a_model_of_plain_codes_reads_a_labelled_file(saved):
    model = oddsmith.fit(
        CODES, formula="y ~ C(smoke) + pain", event=1, missing="fill", missing_values=[9]
    )
    found, expected = risks(model, saved(CODES)), risks(model, CODES)
    np.testing.assert_allclose(found, expected)


def test_a_level_of_the_model_stays_one_though_its_code_is_declared_missing(saved):
    """Models were saved so when a code did not hold for its label."""
    model = oddsmith.fit(WORDS, formula="y ~ smoke", event="Ill", missing_values=[9])
    shares = (CODES.y == 1).groupby(CODES.smoke).transform("mean")
    np.testing.assert_allclose(model.predict_proba(saved(CODES))["Ill"], shares)


def test_a_files_own_labels_come_first(saved):
    model = oddsmith.fit(saved(CODES), formula="y ~ smoke", event=1)
    other = saved(pd.DataFrame({"smoke": [1, 2]}), {"smoke": {1: "Current", 2: "Never"}}, "b.sav")
    np.testing.assert_allclose(risks(model, other), risks(model, {"smoke": ["Current", "Never"]}))


def test_consecutive_codes_stand_for_the_numbers_that_label_them(saved):
    doses = {1: "2", 2: "3", 3: "400"}
    rows = CODES[CODES.smoke != 9]
    plain = rows.assign(smoke=rows.smoke.map(doses).astype(int))
    for formula in "y ~ log(smoke)", "y ~ C(smoke)":
        model = oddsmith.fit(saved(rows, {"smoke": doses}), formula=formula, event=1)
        expected = oddsmith.fit(plain, formula=formula, event=1)
        np.testing.assert_allclose(model.estimates, expected.estimates)
        np.testing.assert_allclose(risks(model, plain), risks(expected, plain))


def test_codes_that_are_text(saved):
    rows = CODES.assign(smoke=CODES.smoke.map({1: "n", 2: "N", 3: "c", 9: "x"}))
    labels = {"smoke": {"n": "Never", "N": "Former", "c": "Current"}}
    model = oddsmith.fit(saved(rows, labels), formula="y ~ smoke", event=1)
    assert list(model.names[1:]) == ["smoke[Current]", "smoke[Never]", "smoke[x]"]
    shares = (rows.y == 1).groupby(rows.smoke).transform("mean")
    for data in rows, WORDS.replace("Refused", "x"), saved(rows[2:4], labels, "b.sav"):
        found = model.predict_proba(data)[1]
        np.testing.assert_allclose(found, shares[2:4] if len(found) == 2 else shares)


def test_an_ordered_target_by_codes(saved):
    path = saved(CODES)
    model = oddsmith.fit(path, formula="smoke ~ pain", family="ordinal", order=[9, 3, 2, 1])
    assert model.classes == ["Refused", "Current", "Former", "Never"]
    assert oddsmith.fit(path, formula="pain ~ y", family="ordinal").classes == [*range(1, 9)]


def test_labelled_groups_and_weights(saved, tmp_path):
    labels = LABELS | {"smoke": {1: "One", 2: "Two", 3: "Three", 9: "Nine"}}
    options = {"formula": "y ~ pain", "event": 1, "weights": "smoke"}
    model, expected = (oddsmith.fit(data, **options) for data in (saved(CODES, labels), CODES))
    np.testing.assert_allclose(model.estimates, expected.estimates)
    options = {"formula": "y ~ smoke + (1 | pain)", "event": 1}
    model = reopened(oddsmith.fit(saved(CODES), **options), tmp_path)
    plain = oddsmith.fit(CODES, categorical=["smoke"], **options)
    assert model.random_intercept.sd > 0.1
    ends = CODES.pain.isin(PAIN)
    for data in CODES[ends], WORDS[ends], saved(CODES[ends]):
        np.testing.assert_allclose(risks(model, data), risks(plain, CODES[ends]), rtol=1e-5)
    np.testing.assert_allclose(risks(plain, saved(CODES[ends])), risks(plain, CODES[ends]))


def test_a_folder_is_joined_by_what_the_codes_mean(saved, tmp_path):
    expected = oddsmith.fit(WORDS.assign(pain=CODES.pain), "y", event="Ill")
    ends = CODES.pain.isin(PAIN)
    saved(CODES[ends], name="a.sav")
    recoded = LABELS | {"smoke": {10 - code: label for code, label in SMOKE.items()}}
    saved(CODES[~ends].assign(smoke=10 - CODES.smoke), recoded, "b.dta")
    model, rows = oddsmith.fit(tmp_path, "y", event=1), WORDS.assign(pain=CODES.pain)
    np.testing.assert_allclose(risks(model, rows), risks(expected, rows))


def test_a_folder_may_also_hold_a_csv_of_labels(saved, tmp_path):
    saved(CODES[:200])
    (rows := WORDS.assign(pain=CODES.pain))[200:].to_csv(tmp_path / "z.csv", index=False)
    model, expected = (oddsmith.fit(data, "y", event="Ill") for data in (tmp_path, rows))
    np.testing.assert_allclose(model.estimates, expected.estimates)


def test_only_the_labels_of_the_models_levels_are_saved(saved, tmp_path):
    labels = {"smoke": SMOKE | {4: "Dr Ann Lee"}, "pain": PAIN}
    oddsmith.fit(saved(CODES, labels), formula="y ~ smoke", event=1).save(tmp_path / "a.json")
    codebooks = json.loads(Path(tmp_path / "a.json").read_text())["roles"]["codebooks"]
    assert {name: dict(each["labels"]) for name, each in codebooks.items()} == {"smoke": SMOKE}
    oddsmith.fit(CODES, "y", event=1).save(tmp_path / "b.json")
    assert "codebooks" not in (tmp_path / "b.json").read_text()


@pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
def test_what_the_file_calls_missing_is_missing_in_a_csv_too(tmp_path):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "years": random.choice([*range(40), 98, 99], 600),
            "sport": random.choice([1, 2, 3, 8, 9], 600),
            "y": random.integers(0, 2, 600),
        }
    ).astype(float)
    labels = {
        "years": {0: "None", 99: "Refused"},
        "sport": {1: "Much", 2: "Some", 3: "Little", 8: "N/A", 9: "Refused"},
    }
    declared = {"years": [{"lo": 97, "hi": 99}], "sport": [9]}
    path = tmp_path / "rows.sav"
    pyreadstat.write_sav(rows, path, variable_value_labels=labels, missing_ranges=declared)
    oddsmith.fit(path, "y").save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    gaps = rows.replace({"years": {98: None, 99: None}, "sport": {8: None, 9: None}})
    for given in gaps, rows, rows.astype(object).replace(labels):
        given.to_csv(tmp_path / "rows.csv", index=False)
        np.testing.assert_allclose(
            model.predict_proba(tmp_path / "rows.csv"), model.predict_proba(path)
        )
