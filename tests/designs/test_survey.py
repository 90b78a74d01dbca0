import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import oddsmith
from tests.designs.tables import FITS, assert_as_in_r, coverage, study

MET = "sch.wide ~ ell + meals"
STRATA, CLUSTERS = {"strata": "stype", "fpc": "fpc"}, {"cluster": "dnum", "fpc": "fpc"}
NESTED = {"strata": "stype", "cluster": "dnum"}


@pytest.mark.parametrize(
    ("name", "table", "formula", "design"),
    [
        ("strata", "schools", MET, STRATA),
        ("clusters", "districts", MET, CLUSTERS),
        ("weights", "schools", MET, {}),
        ("nested", "schools", MET, NESTED | {"subpopulation": "meals > 40"}),
        ("some_clusters", "districts", "api00 ~ ell", CLUSTERS | {"subpopulation": "stype == 'H'"}),
        ("linear", "schools", "api00 ~ ell + meals", STRATA),
    ],
)
def test_as_in_r(name, table, formula, design):
    model = oddsmith.fit(study(table), formula=formula, weights="pw", **design)
    assert_as_in_r(model, name, 1e-5)
    assert model.test_df == FITS[name]["df"]
    assert model.term_tests(study(table))["test"].iloc[0] == "Wald F"


def test_an_ordinal_survey_is_as_in_r():
    table = study("schools").assign(band=lambda t: np.digitize(t.api00, [600, 700], right=True))
    formula = "band ~ I(ell / 10) + I(meals / 10)"
    model = oddsmith.fit(table, formula=formula, family="ordinal", weights="pw", **NESTED)
    assert_as_in_r(model, "ordinal_survey")


def test_a_subpopulation_is_a_column_or_a_test_and_its_others_need_no_outcome():
    table = study("schools").assign(poor=lambda t: t.meals > 40)
    table.loc[~table.poor, ["sch.wide", "ell"]] = np.nan
    model = oddsmith.fit(table, formula=MET, weights="pw", subpopulation="poor", **NESTED)
    assert_as_in_r(model, "nested", 1e-5)
    assert model.evaluate(table.dropna()).rows == table.poor.sum() == model.rows


def test_refusals():
    table, options = study("schools"), {"formula": MET, "weights": "pw", "strata": "stype"}
    model = oddsmith.fit(table, **options)
    with pytest.raises(oddsmith.OddsmithError, match="survey supports no likelihood-ratio test"):
        model.compare(oddsmith.fit(table, **options | {"formula": "sch.wide ~ ell"}), table)
    with pytest.raises(oddsmith.OddsmithError, match="'M' has only one"):
        oddsmith.fit(
            table.assign(dnum=table.dnum * (table.stype != "M")), cluster="dnum", **options
        )
    with pytest.raises(oddsmith.OddsmithError, match="fpc needs one value"):
        oddsmith.fit(table, fpc="meals", **options)
    with pytest.raises(oddsmith.OddsmithError, match="need weights"):
        oddsmith.fit(table, formula=MET, **STRATA)
    with pytest.raises(oddsmith.OddsmithError, match="neither 1 nor 0"):
        oddsmith.fit(table, subpopulation="meals", **options)


def test_intervals_cover():
    def fit(random):
        cluster = np.arange(48).repeat(15)
        shared = random.normal(size=(2, 48))[:, cluster]
        x = (shared[0] + random.normal(size=720)) / 2**0.5
        # The errors are logistic, but alike within a cluster.
        errors = np.where(
            random.random(720) < 0.5, random.logistic(size=48)[cluster], random.logistic(size=720)
        )
        table = {"x": x, "y": 0.5 * x > errors, "psu": cluster % 6, "area": cluster // 6}
        table["w"] = 20 * expit(shared[1])
        return oddsmith.fit(
            pd.DataFrame(table), formula="y ~ x", weights="w", cluster="psu", strata="area"
        )

    assert coverage(fit, {"Intercept": 0.0, "x": 0.5}, 200) == pytest.approx(0.95, abs=0.04)
