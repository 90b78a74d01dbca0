"""The public docstrings describe every argument and result, and their examples run."""

import doctest
import inspect
import re
import shutil
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

import oddsmith

ROOT = Path(__file__).parents[1]
PUBLIC = {name: getattr(oddsmith, name) for name in oddsmith.__all__}
ESTIMATORS = {name: each for name, each in PUBLIC.items() if name.endswith("Regression")}
FUNCTIONS = {name: each for name, each in PUBLIC.items() if inspect.isfunction(each)}
PLOTS = {f"plots.{name}": getattr(oddsmith.plots, name) for name in oddsmith.plots.__all__}
METHODS = {
    method.__qualname__: method
    for owner in (oddsmith.Model, *ESTIMATORS.values())
    for name, method in inspect.getmembers(owner, inspect.isfunction)
    if not name.startswith("_") and method.__module__.startswith("oddsmith.")
}
CALLABLES = FUNCTIONS | PLOTS | METHODS | ESTIMATORS
WITH_EXAMPLES = CALLABLES | {"Model": oddsmith.Model}

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")


def section(documented, title):
    found = re.search(rf"^{title}:\n((?: .*\n?|\n)+)", inspect.getdoc(documented), re.MULTILINE)
    return found[1] if found else ""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("docstrings")
    shutil.copytree(ROOT / "examples", path / "examples")
    return path


@pytest.fixture(scope="module")
def shared_names():
    """The names that the first block of code in docs/api.md defines."""
    matplotlib.use("Agg")
    page, names = (ROOT / "docs/api.md").read_text(encoding="utf-8"), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    return names


@pytest.mark.parametrize("name", CALLABLES)
def test_arguments_result_and_example_are_documented(name):
    documented = CALLABLES[name]
    signature = inspect.signature(documented)
    described = re.findall(r"^    (\w+): \S", section(documented, "Args"), re.MULTILINE)
    assert sorted(described) == sorted(set(signature.parameters) - {"self"})
    returns = name not in ESTIMATORS and signature.return_annotation is not None
    assert bool(section(documented, "Returns")) == returns
    assert ">>> " in section(documented, "Examples")


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_example_runs(name, folder, shared_names, monkeypatch):
    monkeypatch.chdir(folder)
    text, report = inspect.getdoc(WITH_EXAMPLES[name]), []
    test = doctest.DocTestParser().get_doctest(text, dict(shared_names), name, None, 0)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    try:
        failed, attempted = runner.run(test, out=report.append)
    finally:
        pyplot.close("all")
    assert attempted
    assert not failed, "".join(report)


def test_results_list_attributes_that_they_have(shared_names):
    model, patients, X, y = (shared_names[name] for name in ("model", "patients", "X", "y"))
    results = [
        model.evaluate(patients),
        model.validate(patients, resamples=2),
        model.validate(patients, by="tamoxifen"),
        oddsmith.fit(patients, formula="size ~ age").evaluate(patients),
        oddsmith.fit(patients, formula="age ~ nodes").evaluate(patients),
        oddsmith.fit(patients, formula="nodes ~ age", family="poisson").evaluate(patients),
        oddsmith.sample_size(parameters=10, prevalence=0.2, auc=0.75),
        oddsmith.regularization_path(X, y, count=3),
        oddsmith.treatment_effect(patients, "relapse", "tamoxifen"),
        oddsmith.diagnostic_accuracy(patients, "relapse", "nodes", cutoff=4),
    ]
    for result in results:
        names = re.findall(r"^    (\w+): ", section(type(result), "Attributes"), re.MULTILINE)
        assert names, type(result)
        found = [getattr(result, name) for name in names]
        assert not any(map(inspect.ismethod, found))


def test_the_reference_page_has_every_public_name():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"^::: (\S+)$", page, re.MULTILINE))
    public = filter(callable, (PUBLIC | PLOTS).values())
    assert {f"{each.__module__}.{each.__name__}" for each in public} <= listed
