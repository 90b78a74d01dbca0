import contextlib
import functools
import json
import operator
import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oddsmith
from oddsmith import ModelFileError, OddsmithError
from oddsmith.result.file import checksum
from tests.samples import ROOT, credit, loans, two_groups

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


def holds(now, then):
    """Whether nothing is lost. A later version may say more."""
    if isinstance(then, dict):
        kept = then.keys() - {"characters"}  # It told only the exports how to clean labels.
        return all(key in now and holds(now[key], then[key]) for key in kept)
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
@pytest.mark.parametrize(
    ("version", "name"),
    [(2, name) for name in ("formula", "scorecard", "text")]
    + [(3, name) for name in ("guesses", "ridge", "card", "text", "ordinal", "groups")]
    + [(4, name) for name in ("gaps", "updated", "groups", "card", "probit", "flexible", "mail")]
    + [(4, name) for name in ("correlated", "log", "edited", "suspect")],
)
def test_earlier_files_open_whole(tmp_path, version, name):
    """They predict what they did when they were saved, and saving them again drops nothing."""
    path = FIXTURES / f"model-v{version}-{name}.json"
    model, then = oddsmith.load(path), json.loads(path.read_text())
    expected = json.loads((FIXTURES / f"model-v{version}-predictions.json").read_text())[name]
    has_gaps = version == 4 or name in ("guesses", "ridge")
    rows = FIXTURES / ("rows-with-gaps.csv" if has_gaps else "rows.csv")
    if name == "mail":
        rows = FIXTURES / "rows.mbox"
    np.testing.assert_allclose(model.predict_proba(rows), expected, rtol=1e-12)
    model.save(tmp_path / "again.json")
    now = json.loads((tmp_path / "again.json").read_text())
    for key in then.keys() - {"format_version", "checksum"}:
        assert holds(now[key], then[key])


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


def places_in(value, path=()):
    inside = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else ()
    )
    for key, each in list(inside)[:20]:
        yield (*path, key)
        yield from places_in(each, (*path, key))


@pytest.fixture(scope="module")
def documents(tmp_path_factory):
    data, path = (
        loans()[:80].assign(note=["a b", "a c", "b c", None] * 20),
        tmp_path_factory.mktemp("fuzz"),
    )
    data.loc[::9, "age"] = None
    contents = []
    for formula, l2 in [
        ("bad ~ spline(age, 3) + poly(months, 2):housing + offset(log(rate))", "auto"),
        ("housing ~ age + I(tenure == 'unemployed') + text(note)", "cv"),
        ("amount ~ age + tenure", "auto"),
    ]:
        oddsmith.fit(data, formula=formula, l2=l2, firth=formula[0] == "b" or "auto").save(
            path / "model.json"
        )
        contents.append((path / "model.json").read_text())
    return data, path / "model.json", contents


ODD = [
    None,
    True,
    0,
    -1,
    1,
    2,
    1e308,
    -1e308,
    10**30,
    "",
    "age",
    "log",
    "linear",
    "gd",
    [],
    [1],
    ["+"],
    {},
]


@pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning", "ignore::RuntimeWarning")
@settings(max_examples=600)
@given(st.integers(0, 2), st.randoms(use_true_random=False), st.sampled_from([*ODD, "deleted"]))
def test_any_edit_with_a_true_checksum_gives_a_model_or_our_error(documents, which, random, value):
    data, path, contents = documents
    content = json.loads(contents[which])
    del content["checksum"]
    *way, last = random.choice(list(places_in(content)))
    holder = functools.reduce(operator.getitem, way, content)
    holder[last] = value
    if value == "deleted":
        del holder[last]
    path.write_text(json.dumps(content | {"checksum": checksum(content)}))
    with contextlib.suppress(OddsmithError):
        model = oddsmith.load(path)
        assert str(model)
        assert len(model.predict(data)) == len(data)
        assert model.evaluate(data).rows
