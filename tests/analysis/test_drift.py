import json

import numpy as np
import pytest

import oddsmith
from tests.samples import ROOT, loans, three_sites, two_groups

LOANS = loans()


@pytest.mark.parametrize("target", ["bad", "housing", "amount"])
def test_the_training_rows_have_not_drifted(target):
    found = oddsmith.fit(LOANS, target).drift(LOANS.drop(columns=target)[::-1])
    np.testing.assert_allclose(found[["psi", "missing", "unseen", "out_of_range"]], 0, atol=1e-12)


def test_the_index_by_hand():
    found = oddsmith.fit(two_groups(), "y").drift({"x": [0] * 8 + [1] * 2})
    np.testing.assert_allclose(found["psi"], 0.3 * np.log(0.8 / 0.5) + 0.3 * np.log(0.5 / 0.2))
    assert found["verdict"].tolist() == ["shifted"] * 2


def test_what_is_new_is_counted_from_a_saved_model(command):
    oddsmith.fit(LOANS, "bad", scorecard=True).save("model.json")
    new = LOANS.drop(columns="bad")
    new.loc[:4, "housing"], new.loc[:2, "age"], new.loc[:1, "months"] = "boat", 140, None
    new.to_csv("new.csv", index=False)
    found = json.loads(command("drift", "model.json", "new.csv", "--json")[0])
    assert (
        found["housing"]["unseen"],
        found["age"]["out_of_range"],
        found["months"]["missing"],
    ) == (5, 3, 2)
    assert "stable" in command("drift", "model.json", "new.csv")[0]


def test_no_rows_own_value_is_saved(tmp_path):
    data = LOANS.assign(amount=LOANS.amount.mask(LOANS.index == 0, 987654))
    oddsmith.fit(data, "bad").save(tmp_path / "model.json")
    assert "987654" not in (tmp_path / "model.json").read_text()


def test_an_older_model_can_be_given_a_baseline():
    model, rows = oddsmith.load(ROOT / "tests/fixtures/model-v1.json"), three_sites().assign(dose=1)
    with pytest.raises(oddsmith.OddsmithError, match="with_baseline"):
        model.drift(rows)
    assert model.with_baseline(rows).drift(rows).loc["score", "psi"] == 0
