"""Tables go by columns, in their own units, and count the rows that the fit used."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import oddsmith
from tests.samples import patients

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")


def both(table, ours, theirs=None):
    fitted = smf.logit(theirs or ours, table).fit(disp=0)
    return oddsmith.fit(table, formula=ours), fitted.params


def test_all_the_terms_of_a_column_move_together():
    table = patients()
    model, slopes = both(table, "sick ~ age + I(age^2)", "sick ~ age + I(age**2)")
    (row,) = model.odds_ratios(table).itertuples()
    high, low = map(float, row.comparison.split(" against "))
    np.testing.assert_allclose([low, high], table.age.quantile([0.25, 0.75]), atol=0.1)
    assert np.log(row.odds_ratio) == pytest.approx(slopes.iloc[1:] @ [high - low, high**2 - low**2])


def test_an_effect_in_an_interaction_is_at_a_typical_value():
    model, slopes = both(table := patients(), "sick ~ arm * age")
    row = model.odds_ratios(table).loc["arm[new]"]
    age = float(row.condition.removeprefix("age is "))
    assert age == pytest.approx(table.age.median(), abs=0.1)
    expected = slopes["arm[T.new]"] + age * slopes["arm[T.new]:age"]
    assert np.log(row.odds_ratio) == pytest.approx(expected, rel=1e-3)


def test_a_logarithm_is_per_fold_of_its_column():
    model, slopes = both(table := patients(), "sick ~ log2(marker)", "sick ~ np.log2(marker)")
    (row,) = model.odds_ratios(table).itertuples()
    assert (row.variable, row.comparison) == ("marker", "per doubling")
    assert np.log(row.odds_ratio) == pytest.approx(slopes.iloc[1])


def test_a_number_with_two_values_compares_them():
    table = patients().assign(sex=lambda rows: 1 + rows.site % 2)
    row = oddsmith.fit(table, formula="sick ~ sex").odds_ratios(table).loc["sex"]
    assert (row.comparison, row["rows"]) == ("2 against 1", (table.sex == 2).sum())


def test_only_a_declared_order_gets_a_test_for_trend():
    table = patients().assign(grade=lambda rows: rows.site % 3)

    def trend(term):
        return oddsmith.fit(table, formula=f"sick ~ {term}").odds_ratios(table).trend_p_value

    assert trend("C(grade)").isna().all()
    expected = smf.logit("sick ~ grade", table).fit(disp=0).pvalues["grade"]
    np.testing.assert_allclose(trend("ordered(grade, c(0, 1, 2))"), expected)


def test_a_threshold_does_not_hide_a_code_unless_it_singles_it_out():
    table = patients()
    table.loc[:29, "age"] = 999
    model = oddsmith.fit(table, formula="sick ~ age + I(age >= 65)")
    known = smf.logit("sick ~ age + I(age >= 65)", table[30:]).fit(disp=0)
    assert model.coefficients().estimate["age"] == pytest.approx(known.params["age"])
    for test in "age == 999", "age < 500", "900 < age":
        assert "age[999]" not in oddsmith.fit(table, formula=f"sick ~ age + I({test})").names


@pytest.mark.parametrize("term", ["marker", "log2(marker)", "I(marker > 2)"])
def test_results_below_a_limit_have_a_row(term):
    table = patients()
    below = table.marker < 0.3
    table["marker"] = table.marker.astype(str).mask(below, "<0.3")
    found = oddsmith.fit(table, formula=f"sick ~ {term}").odds_ratios(table)
    assert found.loc["marker[<0.3]", "rows"] == below.sum()


def test_table_one_leaves_codes_out_of_a_mean():
    table = patients()
    table.loc[:29, "age"] = -999
    found = oddsmith.describe(table[["age"]])["Overall"]["age"]
    assert found["mean (SD)"].startswith(f"{table.age[30:].mean():.1f} ")
    assert found["code -999, n (%)"] == "30 (5.0%)"


def test_the_outcome_is_no_subgroup():
    model = oddsmith.fit(table := patients(), formula="sick ~ age")
    with pytest.raises(oddsmith.OddsmithError, match="'sick' is the outcome"):
        model.odds_ratios(table, by="sick")


def test_subgroups_of_a_bounded_model_are_against_its_reference_class():
    table = patients().assign(kind=lambda rows: pd.Categorical(rows.sick + (rows.marker > 1.5)))
    options = {"formula": "kind ~ age", "family": "multinomial"}
    bounded = oddsmith.fit(table, lower_bounds=-5, **options).odds_ratios(table, by="arm")
    for arm, rows in table.groupby("arm"):
        alone = smf.mnlogit("kind ~ age", rows.astype({"kind": int})).fit(disp=0)
        np.testing.assert_allclose(np.log(bounded.odds_ratio[arm]), alone.params.loc["age"], 1e-6)
