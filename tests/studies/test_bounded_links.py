"""The log and identity links of two classes, against R and the conditions for an optimum."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import oddsmith
from tests.studies.tables import R, table

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
FORMULAS = {
    "rotterdam log": "relapse ~ size + grade3 + tamoxifen + log(nodes)",
    "rotterdam identity": "relapse ~ size + grade3 + tamoxifen",
    "colon log": "died ~ sex + age + obstruction",
    "colon identity": "died ~ sex + age + obstruction",
    "births log": "low ~ smoke + lwt",
}
both_links = pytest.mark.parametrize("link", ["log", "identity"])


@pytest.mark.parametrize("case", FORMULAS)
def test_as_in_r(case):
    (name, link), expected = case.split(), R["links"][case]
    model = oddsmith.fit(table(name), formula=FORMULAS[case], link=link)
    assert not any("boundary" in note for note in model.notes)
    assert ("risk_ratio" in model.coefficients()) == (link == "log")
    assert model.log_likelihood == pytest.approx(expected["log_likelihood"])
    assert_allclose(model.estimates, expected["estimate"], rtol=1e-6)
    assert_allclose(model.coefficients().std_error, expected["error"], rtol=1e-6)


def steep(seed):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.normal(size=(200, 2)), columns=["a", "b"])
    return rows.assign(y=1 * (random.logistic(size=200) < 2 * rows.a - rows.b))


@both_links
@pytest.mark.parametrize("seed", range(3))
def test_an_optimum_on_the_boundary(link, seed):
    rows, is_log = steep(seed), link == "log"
    with pytest.warns(oddsmith.OddsmithWarning, match="lies on the boundary"):
        model = oddsmith.fit(rows, "y", link=link)
    design = np.c_[np.ones(len(rows)), rows.a, rows.b]
    line = design @ model.estimates
    risks, y = np.exp(line) if is_log else line, rows.y.to_numpy()
    assert -1e-6 < risks.min() < risks.max() < 1 + 1e-6
    # At a constrained optimum, the rows on a bound hold the whole of the score.
    scores = np.where(y, 1, -1) / np.where(y, risks, 1 - risks) * (risks if is_log else 1)
    held = np.vstack([design[risks > 1 - 1e-6], -design[risks < 1e-6]])
    assert optimize.nnls(held.T, scores @ design)[1] < 1e-5 < np.abs(scores @ design).max()
    likelihood = special.xlogy(y, risks) + special.xlog1py(1 - y, -risks)
    assert model.log_likelihood == pytest.approx(likelihood.sum(), abs=1e-5)


@both_links
def test_a_level_of_only_events_has_its_own_risk_of_1(link):
    model = oddsmith.fit(
        {"arm": ["a", "b"], "k": [6, 20], "n": [20, 20]}, formula="k / n ~ arm", link=link
    )
    assert model.method == "ml"
    assert_allclose(model.predict_proba({"arm": ["a", "b"]}).iloc[:, 1], [0.3, 1], atol=1e-7)


def test_a_level_with_no_events_is_separated_only_under_the_log():
    counts = {"arm": ["a", "b"], "k": [6, 0], "n": [20, 20]}
    assert oddsmith.fit(counts, formula="k / n ~ arm", link="log").separated_by == ["arm[b]"]
    assert_allclose(
        oddsmith.fit(counts, formula="k / n ~ arm", link="identity").estimates,
        [0.3, -0.3],
        atol=1e-7,
    )


@both_links
def test_a_new_row_s_risk_stops_at_the_bounds_in_python_and_in_sql(link):
    model = oddsmith.fit(steep(0).assign(again=lambda rows: 2 * rows.a), "y", link=link)
    assert model.aliased == ["again"]
    new = pd.DataFrame({"a": [-900.0, 0.0, 900.0], "b": 0.0, "again": 0.0})
    expected = [0, np.exp(model.estimates[0]) if link == "log" else model.estimates[0], 1]
    assert_allclose(model.predict_proba(new)[1], expected, atol=1e-11)
    new.to_sql("t", database := sqlite3.connect(":memory:"))
    assert_allclose(pd.read_sql(model.to_sql("t", "sqlite"), database).p_1, expected, atol=1e-11)
    database.close()


@pytest.mark.parametrize(
    "options", [{"l2": 0.1}, {"flexible": True}, {"solver": "gd"}, {"formula": "y ~ s(a)"}]
)
def test_what_it_does_not_take(options):
    with pytest.raises(oddsmith.OddsmithError, match=r"log-binomial regression .*takes no"):
        oddsmith.fit(steep(0), **{"formula": "y ~ a", "link": "log"} | options)


def test_a_slope_on_the_boundary_is_the_identity_links_coefficient():
    rows = table("rotterdam")
    model = oddsmith.fit(rows, formula="relapse ~ nodes + age + pgr", link="identity")
    assert any("boundary" in note for note in model.notes)
    columns = ["estimate", "std_error"]
    assert_allclose(model.marginal_effects(rows)[columns], model.coefficients()[columns][1:], 1e-4)


@pytest.mark.parametrize("is_tallied", [False, True])
def test_an_arm_on_the_boundary_gets_agresti_and_coulls_risk(is_tallied, tmp_path):
    rows = pd.DataFrame({"arm": [0, 1], "died": [10, 0], "patients": [100, 100]})
    if not is_tallied:
        rows = pd.DataFrame({"arm": np.arange(200) // 100, "died": 1 * (np.arange(200) < 10)})
    formula = "died / patients ~ arm" if is_tallied else "died ~ arm"
    model = oddsmith.fit(rows, formula=formula, link="identity")
    variance = (0.1 * 0.9 + 2 / 104 * 102 / 104) / 100
    assert model.coefficients()["std_error"]["arm"] == pytest.approx(variance**0.5, 1e-5)
    model.table(tmp_path / "paper.md", rows)
    assert "on the boundary" in (tmp_path / "paper.md").read_text()
