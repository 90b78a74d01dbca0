"""Figures after the fit see the rows as the fit did, and derived models keep their meaning."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn.metrics import brier_score_loss, roc_auc_score

import oddsmith
from tests.samples import patients

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
FORMULA = "sick ~ age + arm + marker"


def with_gaps(table):
    return table.assign(age=table.age.mask(table.index % 5 == 0))


def test_its_own_rows_are_those_that_it_used_and_any_others_are_all_scored():
    model = oddsmith.fit(table := with_gaps(patients()), formula=FORMULA)
    used = table.dropna()
    expected = roc_auc_score(used.sick, smf.logit(FORMULA, used).fit(disp=0).predict())
    own = model.evaluate(table)
    assert (own.rows, own.on_training_rows, own.auc) == (480, True, pytest.approx(expected))
    assert model.evaluate(with_gaps(patients(seed=1))).rows == 600


def test_over_sampled_rows_stand_for_the_population():
    model = oddsmith.fit(own := patients(), formula=FORMULA, population_rate=0.05)
    for rows, options in (own, {}), (patients(seed=1), {"population_rate": 0.05}):
        weights = np.where(rows.sick, 0.05 / rows.sick.mean(), 0.95 / (1 - rows.sick.mean()))
        expected = brier_score_loss(rows.sick, model.predict_proba(rows)[1], sample_weight=weights)
        assert model.evaluate(rows, **options).brier == pytest.approx(expected)


def test_a_card_of_whole_points_knows_most_of_its_rows_again():
    card = oddsmith.fit(
        table := patients(3000).assign(other=np.arange(3000) % 97), "sick", scorecard=True
    )
    assert card.evaluate(table).on_training_rows
    assert not card.evaluate(patients(3000, seed=1).assign(other=table.other)).on_training_rows


@pytest.mark.parametrize("options", [{}, {"covariance": "HC1"}, {"cluster": "site"}])
def test_an_update_is_close_to_the_fit_of_all_the_rows(options):
    table = patients(4000)
    updated = oddsmith.fit(table[:3000], formula=FORMULA, **options).update(table[3000:])
    whole = smf.logit(FORMULA, table).fit(disp=0)
    np.testing.assert_allclose(updated.predict_proba(table)[1], whole.predict(), atol=0.005)


def test_an_updated_model_knows_all_the_rows_that_it_learnt_from():
    first, second, fresh = (with_gaps(patients(1200, seed)) for seed in range(3))
    updated = oddsmith.fit(first, formula=FORMULA).update(second)
    tables = first, second, pd.concat([first, second]), fresh
    assert [updated.evaluate(each).on_training_rows for each in tables] == [True, True, True, False]
    assert "480 left out" in str(updated)
    assert not any("Left out" in note for note in updated.notes)


def test_recalibration_calls_the_same_rows_events_under_a_rule_for_sensitivity():
    model = oddsmith.fit(patients(), formula=FORMULA, sensitivity=0.9)
    others = patients(3000, seed=1)
    others = others[(others.sick == 0) | (others.index % 6 == 0)]
    assert model.recalibrate(others).predict(others).tolist() == model.predict(others).tolist()


def test_imputation_keeps_a_curve():
    random = np.random.default_rng(0)
    level = random.normal(size=4000)
    table = pd.DataFrame({"y": level**2 + random.normal(size=4000) / 2, "level": level})
    table["level"] = table.level.mask(random.random(4000) < 0.3)
    model = oddsmith.fit(table, formula="y ~ level + I(level^2)", family="linear", missing="impute")
    assert model.coefficients().estimate.iloc[2] == pytest.approx(1, abs=0.03)


def test_rows_that_merely_look_alike_are_validated_apart():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.random((3000, 3)) < 0.15, columns=list("abc")).astype(int)
    table["y"] = 1 * (random.random(3000) < 0.1 + 0.2 * table.sum(axis=1))
    model = oddsmith.fit(table, "y")
    assert model.validate(table, "cv").calibration_slope == pytest.approx(1, abs=0.06)
