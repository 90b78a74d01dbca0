"""`fit`, `Spec`, the estimators and the command line all follow the table of options."""

import inspect
import json
import subprocess
import sys
from dataclasses import FrozenInstanceError, replace

import pytest
from sklearn.base import clone

import oddsmith
from oddsmith.cli.arguments import parsed
from oddsmith.glm.families import FAMILIES
from oddsmith.glm.links import LINKS
from oddsmith.io.dialect import Dialect
from oddsmith.options import Spec
from oddsmith.options.entry import options_of
from oddsmith.options.table import FitOptions, ReadingOptions
from tests.samples import two_groups

OPTIONS = options_of(FitOptions)
ESTIMATORS = [
    oddsmith.LinearRegression,
    oddsmith.LogisticRegression,
    oddsmith.OrdinalRegression,
    oddsmith.PoissonRegression,
]


def defaults_of(function):
    return {name: each.default for name, each in inspect.signature(function).parameters.items()}


def test_fit_shows_and_documents_every_option():
    parameters = inspect.signature(oddsmith.fit).parameters
    assert list(parameters) == ["data", *OPTIONS]
    positional = [name for name, each in parameters.items() if each.kind != each.KEYWORD_ONLY]
    assert positional == ["data", "target"]
    assert (parameters["l2"].default, parameters["standardize"].default) == ("auto", True)
    assert [name for name in parameters if f"\n    {name}: " not in oddsmith.fit.__doc__] == []


def test_each_help_is_a_sentence():
    for each in OPTIONS.values():
        assert each.help[0].isupper(), each.name
        assert each.help.endswith("."), each.name


@pytest.mark.parametrize(
    "call",
    [lambda **more: oddsmith.fit(two_groups(), "y", **more), Spec, oddsmith.LogisticRegression],
)
def test_an_unknown_keyword_raises(call):
    with pytest.raises(TypeError, match="unexpected keyword argument 'l3'"):
        call(l3=1.0)


def test_a_spec_is_immutable_and_a_changed_copy_is_checked():
    spec = Spec(family="binomial", l2=0.5)
    assert (spec.family, replace(spec, l1=0.1).l2) == ("logistic", 0.5)
    with pytest.raises(FrozenInstanceError):
        spec.l2 = 1.0
    with pytest.raises(oddsmith.OddsmithError, match="l1 cannot be -1"):
        replace(spec, l1=-1)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_an_estimator_has_the_defaults_of_fit_except_for_standardize(estimator):
    own, of_fit = estimator().get_params(), defaults_of(oddsmith.fit)
    assert own == defaults_of(estimator)
    differing = {name: value for name, value in own.items() if of_fit.get(name, ...) != value}
    # The threshold of `fit` depends on the data, as mail has its own.
    assert differing.pop("threshold", 0.5) == 0.5
    assert differing == {"standardize": "auto", "unseen": "average"}
    assert clone(estimator(0.5, seed=3)).get_params() == own | {"l2": 0.5, "seed": 3}
    assert [name for name in own if f"\n    {name}: " not in estimator.__doc__] == []


def test_reading_has_the_same_defaults_everywhere():
    for name, each in options_of(ReadingOptions).items():
        assert each.default == getattr(Dialect, name) == defaults_of(oddsmith.read)[name]


def test_help_has_a_flag_for_every_option_and_the_registries_choices(command):
    words = command("fit", "--help")[0].replace(",", " ").split()
    assert [name for name in OPTIONS if f"--{name.replace('_', '-')}" not in words] == []
    assert {"--pdo", "--no-firth", "--no-standardize", "--no-whole-points"} <= set(words)
    assert words[words.index("--link") + 1].split("|") == list(LINKS)
    assert set(FAMILIES) <= set(words[words.index("--family") + 1].split("|"))


def test_the_command_line_fits_with_the_defaults_of_fit(command, tmp_path):
    two_groups().to_csv("data.csv", index=False)
    command("fit", "data.csv", "--target", "y", "--out", "by_command.json")
    oddsmith.fit("data.csv", "y").save("by_call.json")
    by_command, by_call = (
        json.loads((tmp_path / f"by_{way}.json").read_text()) for way in ("command", "call")
    )
    assert by_command["settings"] == by_call["settings"]


@pytest.mark.parametrize(
    ("name", "written", "meant"),
    [
        ("l2", "0.5", 0.5),
        ("l2", "cv", "cv"),
        ("time", "none", False),
        ("exclude", ["a, b", "x,y"], ["a", "b", "x,y"]),
        ("order", ["low,high"], ["low", "high"]),
        ("order", ["1,000", "2,000"], ["1,000", "2,000"]),
        ("lower_bounds", ["0"], 0.0),
        ("lower_bounds", ["a=0,b=2"], {"a": 0.0, "b": 2.0}),
        ("labels", ["a=Age, in years"], {"a": "Age, in years"}),
        ("missing_values", ["a=-1,a=-9"], {"a": [-1.0, -9.0]}),
        ("special", ["none"], []),
        ("grades", ["600,560"], [600.0, 560.0]),
        ("bins", ["a=25,35,b=car|van,home"], {"a": [25, 35], "b": [["car", "van"], ["home"]]}),
    ],
)
def test_how_the_command_line_writes_a_value(name, written, meant):
    assert parsed({name: written, "seed": None}, ["x,y"]) == {name: meant}


def test_the_command_line_starts_without_the_registries():
    code = "import sys, oddsmith.cli.main; print('scipy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
