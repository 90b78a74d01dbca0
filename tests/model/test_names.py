"""A model has the names that the manual documents, and no others."""

import copy
import inspect
import pickle
import re

import pytest

import oddsmith
from oddsmith.result.result import result_of
from tests.samples import ROOT, two_groups

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC = {name for name in dir(oddsmith.Model) if not name.startswith("_")}


@pytest.fixture(scope="module")
def model():
    return oddsmith.fit(two_groups(), "y")


def test_the_names_are_those_on_the_models_page(model):
    first_cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs" / "model.md").read_text(), re.M)
    listed = set(re.findall(r"`(\w+)`", " ".join(first_cells)))
    assert listed == PUBLIC
    assert listed == {name for name in dir(model) if not name.startswith("_")}


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_every_name_that_the_manual_uses_exists(page):
    used = set(re.findall(r"(?<![\w./])(?:model_?|card)\.(\w+)", page.read_text()))
    file_endings = {"json", "md", "py", "sql", "onnx", "pmml", "html", "xlsx", "v2"}
    assert used - file_endings <= PUBLIC


def test_every_name_has_a_docstring():
    assert [name for name in PUBLIC if not inspect.getdoc(getattr(oddsmith.Model, name))] == []


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))]
)
def test_a_model_that_has_scored_a_record_can_be_copied(model, duplicate):
    expected = model.predict_proba({"x": 1})
    other = duplicate(model)
    assert type(other) is oddsmith.Model
    assert other.predict_proba({"x": 1}).equals(expected)
    assert str(other) == str(model)


def test_a_model_takes_no_new_attribute_and_loses_none(model):
    with pytest.raises(AttributeError, match="immutable"):
        model.nickname = "first"
    with pytest.raises(AttributeError, match="immutable"):
        del model.threshold


def test_what_is_no_model_is_refused_by_name(model):
    assert result_of(result_of(model)) is result_of(model)
    with pytest.raises(oddsmith.OddsmithError, match="A model is needed, not a str"):
        model.compare("model.json", two_groups())
