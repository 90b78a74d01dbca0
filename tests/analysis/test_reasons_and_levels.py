"""Answers that must not depend on how a model happens to be written."""

import numpy as np
import pandas as pd
import pytest

import oddsmith


@pytest.fixture
def loans():
    random = np.random.default_rng(0)
    record, amount = random.random(4000) < 0.2, np.exp(random.normal(7, 0.5, 4000))
    log_odds = -1 + record * (1.5 + np.log(amount) - 7) + 0.5 * (np.log(amount) - 7)
    bad = log_odds + random.logistic(size=4000) > 0
    return pd.DataFrame({"record": np.where(record, "yes", "no"), "amount": amount, "bad": bad})


@pytest.mark.parametrize("record", ["record", "C(record, 'yes')"])
def test_a_column_in_an_interaction_is_a_reason_where_it_raises_the_risk(loans, record):
    model = oddsmith.fit(loans, formula=f"bad ~ {record} * log(amount)")
    own, share = model.predict_log_odds(loans), (loans.record == "yes").mean()
    yes, no = (model.predict_log_odds(loans.assign(record=each)) for each in ("yes", "no"))
    rises = {
        "record": own - share * yes - (1 - share) * no,
        "log(amount)": own - model.predict_log_odds(loans.assign(amount=loans.amount.median())),
    }
    names = pd.DataFrame(rises).idxmax(axis=1).where(pd.DataFrame(rises).max(axis=1) > 0, "")
    expected = names.mask(names == "record", "record: " + loans.record)
    assert model.reasons(loans).reason_1.fillna("").tolist() == expected.tolist()
    assert {"record: yes", "log(amount)", ""} <= set(expected)


def test_under_l1_the_commoner_of_two_levels_is_zero(loans, either_path):
    model = oddsmith.fit(loans, "bad", l1=0.003)
    flags = loans.assign(record=loans.record == "yes")
    flagged = oddsmith.fit(flags, "bad", l1=0.003, standardize=False)
    plain = oddsmith.fit(loans, "bad", l1=0.003, standardize=False)
    assert model.coefficients().estimate["record[no]"] == 0
    assert model.coefficients().estimate["record[yes]"] > 1
    np.testing.assert_allclose(
        plain.predict_log_odds(loans), flagged.predict_log_odds(flags), atol=1e-6
    )
