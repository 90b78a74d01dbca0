import json
import os

import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith import ModelFileError, OddsmithError
from tests.samples import ROOT, credit, two_groups

FIXTURES = ROOT / "tests" / "fixtures"


@pytest.fixture
def saved(tmp_path):
    oddsmith.fit(two_groups(), "y").save(tmp_path / "model.json")
    return tmp_path / "model.json"


@pytest.mark.parametrize(
    "options",
    [
        {"target": "creditability", "threshold": 0.3},
        {"target": "creditability", "l2": 0.01, "weights": "duration_in_month"},
        {"target": "credit_amount", "offset": "age_in_years"},
    ],
)
def test_a_reloaded_model_is_identical(tmp_path, options):
    data = credit()
    model = oddsmith.fit(data, **options)
    model.save(tmp_path / "model.json")
    reloaded = oddsmith.load(tmp_path / "model.json")
    assert reloaded.predict(data).equals(model.predict(data))
    assert reloaded.evaluate(data) == model.evaluate(data)
    assert reloaded.coefficients().equals(model.coefficients())
    assert str(reloaded) == str(model)


def test_a_version_1_file_opens_whole():
    # Its groups had 1, 2 and 3 events in 4; and 2 in 10 where the dose was missing.
    model = oddsmith.load(FIXTURES / "model-v1.json")
    new = pd.DataFrame({"site": list("abca"), "dose": [1, 1, 1, None]})
    np.testing.assert_allclose(model.predict_proba(new)["yes"], [0.25, 0.5, 0.75, 0.2])
    assert model.predict(new).tolist() == ["no", "yes", "yes", "no"]
    assert (model.rows, model.method, model.aliased, model.threshold) == (22, "ml", ["dose"], 0.3)
    assert model.coefficients().loc["site[b]", "std_error"] == pytest.approx(np.sqrt(7 / 3))
    assert "missing in 10 rows" in str(model)


def test_the_file_does_not_grow_with_the_rows(saved, tmp_path):
    oddsmith.fit(pd.concat([two_groups()] * 500), "y").save(tmp_path / "long.json")
    assert (tmp_path / "long.json").stat().st_size < saved.stat().st_size + 100


def test_reformatting_does_no_harm(saved):
    saved.write_text(json.dumps(json.loads(saved.read_text()), sort_keys=True), "utf-8-sig")
    assert oddsmith.load(saved).rows == 20


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:200],
        lambda text: "",
        lambda text: "[]",
        lambda text: "[" * 100_000,
        lambda text: text.replace("1.79", "1.97"),
        lambda text: text.replace('"terms"', '"germs"'),
    ],
)
def test_a_damaged_file(saved, damage):
    saved.write_text(damage(saved.read_text()))
    with pytest.raises(ModelFileError, match="damaged"):
        oddsmith.load(saved)


def test_a_file_from_a_newer_release(saved):
    saved.write_text(json.dumps(json.loads(saved.read_text()) | {"format_version": 99}))
    with pytest.raises(ModelFileError, match=r"version 99.*Upgrade"):
        oddsmith.load(saved)


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OddsmithError, match="No space left"):
        oddsmith.fit(two_groups(), "y", l2=1).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
