"""The public docstrings describe every argument and result, and their examples run."""

import doctest
import inspect
import pkgutil
import pydoc
import re
import shutil
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

import oddsmith
from oddsmith.metrics.evaluation import TITLES

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/api.md").read_text(encoding="utf-8")
PUBLIC = {name: getattr(oddsmith, name) for name in oddsmith.__all__}
ESTIMATORS = {name: each for name, each in PUBLIC.items() if name.endswith("Regression")}
FUNCTIONS = {name: each for name, each in PUBLIC.items() if inspect.isfunction(each)}
PLOTS = {f"plots.{name}": getattr(oddsmith.plots, name) for name in oddsmith.plots.__all__}
# Each result class, with the members that its entry on the page lists.
RESULTS = {
    pkgutil.resolve_name(path): re.findall(r"\w+", members)
    for path, members in re.findall(
        r"::: (\S+)\n +options:\n +members: (?:false|\[(.*)\])",
        PAGE.partition("\n## Results\n")[2].partition("\n## ")[0],
    )
}
METHODS = {
    method.__qualname__: method
    for owner in (oddsmith.Model, *ESTIMATORS.values(), *RESULTS)
    for name, method in inspect.getmembers(owner, inspect.isfunction)
    if not name.startswith("_") and method.__module__.startswith("oddsmith.")
}
CALLABLES = FUNCTIONS | PLOTS | METHODS | ESTIMATORS
WITH_EXAMPLES = CALLABLES | {each.__name__: each for each in (oddsmith.Model, *RESULTS)}

# What other packages use of each class and its subclasses. A result hides whatever is undocumented,
# so without this list a new figure could be hidden by mistake.
INTERNAL = {
    "Evaluation": "FIGURES VALIDATED as_data close interval outcome population_rate predictor "
    "response scored threshold weights",
    "OnePredictor": "units",
    "Classes": "counts",
    "Binary": "ranking versus",
    "Regression": "means",
    "Validation": "as_data",
    "StudyResult": "as_data",
    "Scale": "bands graded log_odds points require_grades",
    "GroupEffects": "added as_saved at between between_df export exported_variance keeps_case "
    "levels modes places salt variances",
    "Table": "as_part changed column convert defaults dialect has index look_ahead matrix "
    "matrix_of missing_values notes numbered original part positions renamed source spellings "
    "take typed user_missing value_labels with_column without",
}

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")


def section(documented, title):
    found = re.search(rf"^{title}:\n((?: .*\n?|\n)+)", inspect.getdoc(documented), re.MULTILINE)
    return found[1] if found else ""


def described(documented, title):
    return re.findall(r"^    (\w+): \S", section(documented, title), re.MULTILINE)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("docstrings")
    shutil.copytree(ROOT / "examples", path / "examples")
    return path


@pytest.fixture(scope="module")
def shared_names():
    """The names that the first block of code in docs/api.md defines."""
    matplotlib.use("Agg")
    names = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    return names


@pytest.mark.parametrize("name", CALLABLES)
def test_arguments_result_and_example_are_documented(name):
    documented = CALLABLES[name]
    signature = inspect.signature(documented)
    assert sorted(described(documented, "Args")) == sorted(set(signature.parameters) - {"self"})
    returns = name not in ESTIMATORS and signature.return_annotation is not None
    assert bool(section(documented, "Returns")) == returns
    assert ">>> " in section(documented, "Examples")


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_example_runs(name, folder, shared_names, monkeypatch):
    if name.endswith(".to_onnx"):
        pytest.importorskip("onnx")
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


@pytest.fixture(scope="module")
def results(shared_names):
    """Enough results of each class to have all its attributes between them."""
    model, patients, X, y = (shared_names[name] for name in ("model", "patients", "X", "y"))
    studies = ROOT / "examples/studies"
    wine, infert = studies / "wine.csv", studies / "infert.csv"
    classes = oddsmith.fit(patients, formula="size ~ age")
    counts = oddsmith.fit(patients, formula="nodes ~ age", family="poisson")
    matched = oddsmith.fit(infert, formula="case ~ induced + strata(stratum)")
    return [
        *(each.evaluate(patients) for each in (model, classes, counts)),
        *(each.validate(patients, resamples=2) for each in (model, classes, counts)),
        *(each.validate(patients, by="tamoxifen") for each in (model, counts)),
        model.evaluate(patients, against=oddsmith.fit(patients, formula="relapse ~ age")),
        oddsmith.fit(patients, formula="age ~ nodes").evaluate(patients),
        oddsmith.fit(wine, formula="rating ~ temp", family="ordinal").evaluate(wine),
        matched.evaluate(infert),
        oddsmith.sample_size(parameters=10, prevalence=0.2, auc=0.75),
        oddsmith.regularization_path(X, y, count=3),
        oddsmith.treatment_effect(patients, "relapse", "tamoxifen"),
        oddsmith.diagnostic_accuracy(patients, "relapse", "nodes", cutoff=4),
        oddsmith.diagnostic_accuracy(
            patients, "relapse", "nodes", against="age", partial=(0.8, 1), resamples=100
        ),
        oddsmith.read(wine),
        model.convergence,
        oddsmith.fit(patients, formula="relapse ~ age", l2="cv").tuning,
        shared_names["card"].scale,
        matched.sets,
        oddsmith.fit(patients, formula="relapse ~ age + (1 | size)").random_intercept,
    ]


def test_the_reference_page_has_every_result(results):
    assert set(map(type, results)) == set(RESULTS)


@pytest.mark.parametrize("kind", RESULTS)
def test_completion_shows_what_is_documented(kind, results):
    attributes, methods = set(described(kind, "Attributes")), set(RESULTS[kind])
    found = {name: getattr(own, name) for own in results if type(own) is kind for name in dir(own)}
    assert set(found) == attributes | methods
    assert {name for name, each in found.items() if inspect.ismethod(each)} == methods


@pytest.mark.parametrize("kind", RESULTS)
def test_help_shows_only_the_docstring_and_the_documented_methods(kind):
    text = pydoc.render_doc(kind, renderer=pydoc.plaintext)
    assert sorted(re.findall(r"^ \|  (\w+)(?:\(| =|$)", text, re.MULTILINE)) == sorted(
        RESULTS[kind]
    )


def test_only_internal_names_are_hidden(results):
    # Some results make their figures on demand, so no listing of their own names has them.
    figures = {*TITLES, *(name for own in results for name in dir(own))}
    figures |= {f"{name}_interval" for name in figures}
    for result in results:
        kind = type(result)
        internal = " ".join(INTERNAL.get(each.__name__, "") for each in kind.__mro__).split()
        names = {name for name in object.__dir__(result) if not name.startswith("_")}
        others = (names | figures) - {*described(kind, "Attributes"), *RESULTS[kind], *internal}
        assert not [name for name in others if hasattr(result, name)], kind


def test_the_reference_page_has_every_public_name():
    listed = set(re.findall(r"^::: (\S+)$", PAGE, re.MULTILINE))
    public = filter(callable, (PUBLIC | PLOTS).values())
    assert {f"{each.__module__}.{each.__name__}" for each in public} <= listed
