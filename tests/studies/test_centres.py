"""Validation that holds out each centre, against `glm`, pROC and metafor."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import oddsmith
from tests.studies.tables import R, table

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
STUDIES = {
    "contraception": ("use ~ age + I(age^2) + children + urban", "district"),
    "schools": ("sch.wide ~ ell + meals", "stype"),
}
WOMEN = table("contraception")


@pytest.mark.parametrize("is_clustered", [False, True])
@pytest.mark.parametrize("name", STUDIES)
def test_as_in_r(name, is_clustered):
    (formula, by), rows, expected = STUDIES[name], table(name), dict(R["centres"][name])
    model = oddsmith.fit(
        rows,
        formula=formula,
        cluster=by if is_clustered else None,
        categorical=[by, *rows.columns.intersection(["children"])],
    )
    found = model.validate(rows, by=by)
    for figure, pooled in expected.pop("pooled").items():
        assert_allclose(found.pooled.loc[figure][:6], pooled, rtol=2e-4, atol=1e-5)
        assert getattr(found, figure) == pytest.approx(pooled[0], rel=2e-4)
    for figure, each in expected.items():
        assert_allclose(found.by_group[figure], each, rtol=2e-4)


def test_a_centre_is_new_to_a_random_intercept():
    formula = "use ~ age + urban + (1 | district)"
    found = oddsmith.fit(WOMEN, formula=formula).validate(WOMEN, by="district")
    others, own = (rows for _, rows in WOMEN.groupby(WOMEN.district == 14))
    expected = oddsmith.fit(others, formula=formula).evaluate(own)
    assert found.by_group.observed_expected[14] == pytest.approx(
        expected.observed_expected, rel=1e-5
    )


def test_a_measurement_s_centres_count_equally():
    found = oddsmith.fit(WOMEN, formula="age ~ urban + use").validate(WOMEN, by="district")
    assert found.rmse == pytest.approx(np.exp(np.log(found.by_group.rmse).mean()))
    # With no errors of their own, a new one has the textbook's prediction interval.
    logs = np.log(found.by_group.rmse)
    spread = logs.std() * np.sqrt(1 + 1 / len(logs))
    expected = np.exp(stats.t.interval(0.95, len(logs) - 1, logs.mean(), spread))
    assert_allclose(found.pooled.loc["rmse", "prediction_lower":"prediction_upper"], expected, 1e-4)


def test_a_centre_with_no_events_and_rows_with_no_centre():
    rows = WOMEN.assign(
        use=WOMEN.use.mask(WOMEN.district == 6, "N"), district=WOMEN.district.mask(WOMEN.index < 10)
    )
    found = oddsmith.fit(rows, formula="use ~ age + urban").validate(rows, by="district")
    assert found.by_group.rows.sum() == len(rows) - 10
    assert found.pooled.centres["auc"] == len(found.by_group) - 1
    assert "undefined" in str(found)


def test_one_centre_is_too_few():
    rows = WOMEN.assign(district=1)
    with pytest.raises(oddsmith.OddsmithError, match="'district' has 1"):
        oddsmith.fit(rows, formula="use ~ age").validate(rows, by="district")


def test_centres_that_agree_by_luck_give_no_more_precision_than_their_rows():
    rows = WOMEN.loc[WOMEN.index.repeat(4)].assign(copy=np.arange(4 * len(WOMEN)) % 4)
    found = oddsmith.fit(rows, formula="use ~ age + urban").validate(rows, by="copy")
    own, pooled = found.by_group.iloc[0], found.pooled.loc["calibration_slope"]
    error = (own["calibration_slope_upper"] - own["calibration_slope"]) / 1.959964
    assert pooled["upper"] - pooled["estimate"] == pytest.approx(3.182446 * error / 2, 1e-3)


def test_many_small_centres_show_no_miscalibration_that_is_not_there():
    random = np.random.default_rng(0)
    x = random.normal(size=6000)
    rows = {"x": x, "y": random.random(6000) < expit(x - 3.3), "site": np.arange(6000) % 100}
    found = oddsmith.fit(rows, formula="y ~ x").validate(rows, by="site")
    assert found.observed_expected == pytest.approx(1, abs=0.01)
    assert (
        found.pooled.lower["calibration_intercept"]
        < 0
        < found.pooled.upper["calibration_intercept"]
    )
    assert "too few events" in " ".join(str(found).split())


def test_events_are_counted_out_of_trials():
    rows = WOMEN.assign(yes=3 * (WOMEN.use == "Y"), asked=4)
    found = oddsmith.fit(rows, formula="yes / asked ~ age").validate(rows, by="district")
    first = rows[rows.district == found.by_group.index[0]]
    assert f"{first.yes.sum()} / {first.asked.sum()}" in str(found)
