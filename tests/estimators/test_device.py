"""Arrays that live on a device. On array-api-strict's second device, any use of NumPy fails."""

import subprocess
import sys
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from math import prod
from types import SimpleNamespace

import array_api_strict as strict
import numpy as np
import pytest

import oddsmith
from oddsmith import LinearRegression, LogisticRegression, OddsmithError
from oddsmith.glm import device, sums
from oddsmith.solve import objective
from tests.samples import assert_same_fit, customers, simulate

X, Y = simulate(3000, 6)
RANDOM = np.random.default_rng(5)
WEIGHTS = RANDOM.integers(0, 4, len(Y)) * 1.0
TARGETS = {
    "logistic": Y,
    "multinomial": np.digitize(Y + RANDOM.normal(size=len(Y)), [0, 1]) * 2,
    "linear": X[:, 0] + RANDOM.normal(size=len(Y)),
}


def has_gpu():
    return bool(find_spec("torch") and import_module("torch").cuda.is_available())


def to_strict(values):
    return strict.asarray(values, device=strict.Device("device1"))


@pytest.fixture(params=["strict", "torch-cpu", "torch-cuda", "cupy"])
def put(request):
    """Moves a NumPy array there."""
    library, _, place = request.param.partition("-")
    if library == "strict":
        return to_strict
    module = pytest.importorskip(library)
    if place != "cpu" and not module.cuda.is_available():
        pytest.skip("There is no GPU.")
    return module.asarray if library == "cupy" else lambda a: module.tensor(a, device=place)


def back(array):
    if hasattr(array, "cpu"):
        return array.cpu().numpy()
    return array.get() if hasattr(array, "get") else np.asarray(array.to_device(strict.Device()))


def estimator(family, **options):
    return (LinearRegression if family == "linear" else LogisticRegression)(**options)


@pytest.mark.parametrize("family", TARGETS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("l2", [0.0, 0.01])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_the_fit_is_that_of_the_host(put, monkeypatch, family, dtype, l2, weights):
    monkeypatch.setattr(device, "_batch_entries", lambda _: 8000)
    values, y = X.astype(dtype), TARGETS[family]
    fitted = estimator(family, l2=l2).fit(
        put(values), put(y), None if weights is None else put(weights)
    )
    expected = estimator(family, l2=l2).fit(values, y, weights)
    assert_same_fit(fitted.model_, expected.model_)
    assert fitted.score(put(values), put(y)) == pytest.approx(expected.score(values, y), abs=1e-6)


@pytest.mark.parametrize("family", TARGETS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_predictions_stay_on_the_device(put, tmp_path, family, dtype):
    values = X.astype(dtype)
    there = put(values)
    fitted = estimator(family).fit(there, put(TARGETS[family]))
    for name in "predict", "predict_proba", "predict_log_proba", "decision_function":
        if method := getattr(fitted, name, None):
            result = method(there)
            assert (type(result), result.device) == (type(there), there.device)
            assert result.dtype == there.dtype or (name == "predict" and family != "linear")
            np.testing.assert_allclose(back(result), method(values), rtol=1e-6, atol=1e-7)
    fitted.model_.save(tmp_path / "model.json")
    reloaded = oddsmith.load(tmp_path / "model.json")
    np.testing.assert_array_equal(reloaded.predict(values), fitted.predict(values))


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("has_matrix", [True, False])
def test_wide_embeddings(put, monkeypatch, classes, has_matrix):
    values = simulate(2000, 150)[0].astype(np.float32)
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    y = (values[:, :classes] + RANDOM.gumbel(size=(2000, classes))).argmax(axis=1)
    expected = LogisticRegression(l2=1e-3).fit(values, y)
    if not has_matrix:
        monkeypatch.setattr(objective, "MOST_FOR_A_MATRIX", 0)
    fitted = LogisticRegression(l2=1e-3).fit(put(values), put(y))
    np.testing.assert_allclose(fitted.coef_, expected.coef_, atol=1e-5)


@pytest.mark.parametrize("classes", [2, 10])
def test_x_never_crosses_and_each_pass_waits_once(monkeypatch, classes):
    crossings, passes, fetch = [], [], sums.Sums.fetched

    def counted(name):
        method = getattr(strict._array_object.Array, name)

        def crossing(array, **options):
            crossings.append(array.shape)
            return method(array, **options)

        monkeypatch.setattr(strict._array_object.Array, name, crossing)

    for name in "__dlpack__", "__float__", "__bool__":
        counted(name)
    monkeypatch.delattr(strict, "nonzero")  # The length of its result would have to be waited for.
    monkeypatch.setattr(sums.Sums, "fetched", lambda self: passes.append(1) or fetch(self))
    monkeypatch.setattr(device, "_batch_entries", lambda _: 50_000)
    values = simulate(20_000, 6)[0]
    y = (values[:, 0] > 0) + RANDOM.integers(0, classes, len(values))
    LogisticRegression().fit(to_strict(values), to_strict(y % classes))
    large = [shape for shape in crossings if prod(shape) > 2 * (7 * classes) ** 2]
    assert large == [y.shape]
    assert len(crossings) <= len(passes) + 8


def test_the_current_gpu_is_left_as_it_was_found(monkeypatch):
    current, uploads = [0], []

    @contextmanager
    def gpu(number):
        current.append(number)
        yield
        current.pop()

    cupy = SimpleNamespace(
        __name__="cupy",
        cuda=SimpleNamespace(Device=gpu),
        asarray=lambda values: uploads.append(current[-1]) or to_strict(values),
    )
    monkeypatch.setattr(device, "_library_for", lambda _: cupy)
    LogisticRegression(device="cuda:1").fit(X, Y)
    assert (set(uploads), current) == ({1}, [0])


def test_offsets_words_aliasing_and_standardizing(put):
    values, words = np.column_stack([X, X[:, 0] - X[:, 1]]), np.where(Y, "spam", "ham")
    fitted = LogisticRegression().fit(put(values), words, offset=put(WEIGHTS))
    expected = LogisticRegression().fit(values, words, offset=WEIGHTS)
    assert fitted.model_.aliased == ["x6"]
    assert_same_fit(fitted.model_, expected.model_)
    assert list(fitted.predict(put(values), WEIGHTS)) == list(expected.predict(values, WEIGHTS))
    scaled = LogisticRegression(l2=0.01, standardize=True)
    assert_same_fit(scaled.fit(put(X), put(Y)).model_, scaled.fit(X, Y).model_)


@pytest.mark.parametrize(
    "options",
    [{"l1": 0.01}, {"lower_bounds": 0}, {"l2": "cv"}, {"firth": True}, {"covariance": "HC3"}],
    ids=str,
)
def test_options(put, options):
    values, y = X[:400], Y[:400]
    fitted = LogisticRegression(**options).fit(put(values), put(y))
    expected = LogisticRegression(**options).fit(values, y)
    assert fitted.l2_ == pytest.approx(expected.l2_, rel=1e-3)
    np.testing.assert_allclose(fitted.coef_, expected.coef_, rtol=1e-3)
    if expected.model_.method != "penalized" and "lower_bounds" not in options:
        assert_same_fit(fitted.model_, expected.model_)


@pytest.mark.filterwarnings("ignore::oddsmith.SeparationWarning")
@pytest.mark.parametrize("kind", ["a separating flag", "complete separation", "a gap"])
def test_the_automatic_rule(put, kind):
    values, y = X[:400].copy(), Y[:400]
    if kind == "a separating flag":
        values[:, 1] = y * (np.arange(400) % 20 == 0)
    elif kind == "a gap":
        values[7, 2] = np.nan
    else:
        y = values[:, 0] > values[0, 0]
    fitted, expected = (
        LogisticRegression().fit(put(values), put(y)),
        LogisticRegression().fit(values, y),
    )
    assert fitted.model_.separated_by == expected.model_.separated_by
    assert_same_fit(fitted.model_, expected.model_)
    risks = back(fitted.predict_proba(put(values)))
    np.testing.assert_allclose(risks, expected.predict_proba(values), atol=1e-6)


@pytest.mark.parametrize("classes", [[0, 1], [0, 3, 127], [-1, 0, 1], [0, 128, 256], [0.5, 1.5]])
def test_classes_keep_their_values(put, classes):
    y = np.array(classes)[np.arange(len(Y)) % len(classes)]
    fitted = LogisticRegression().fit(put(X), put(y))
    assert fitted.classes_.tolist() == classes
    assert_same_fit(fitted.model_, LogisticRegression().fit(X, y).model_)


def test_a_path(put):
    there, here = (oddsmith.regularization_path(f(X), f(Y), count=5) for f in (put, np.asarray))
    np.testing.assert_allclose(there.coefs, here.coefs, rtol=1e-3, atol=1e-6)


def test_bad_input(put):
    with pytest.raises(OddsmithError, match="infinit"):
        LogisticRegression().fit(put(np.where(X[7, 2] == X, np.inf, X)), put(Y))
    with pytest.raises(OddsmithError, match="one value of y"):
        LogisticRegression().fit(put(X), put(Y[1:]))
    with pytest.raises(OddsmithError, match="class"):
        LogisticRegression().fit(put(X), put(0 * Y))
    with pytest.raises(OddsmithError, match="5 features"):
        LogisticRegression().fit(put(X), put(Y)).predict(put(X[:, 1:]))


def test_too_little_device_memory(monkeypatch):
    def exhausted(*_):
        raise type("OutOfMemoryError", (RuntimeError,), {})("Tried to allocate 2 GiB. More.")

    monkeypatch.setattr(device.Dense, "gram", exhausted)
    with pytest.raises(OddsmithError, match=r"too little memory \(Tried to allocate 2 GiB\)"):
        LogisticRegression().fit(to_strict(X), to_strict(Y))


def test_a_missing_gpu_is_an_error(command):
    customers().to_csv("data.csv", index=False)
    assert (
        "No GPU 'cuda:99'" in command("fit", "data.csv", "--target", "y", "--device", "cuda:99")[2]
    )
    with pytest.raises(OddsmithError, match="No GPU"):
        LogisticRegression(device="cuda:99").fit(X, Y)


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("target", ["y", "plan", "spend"])
def test_host_rows_are_moved(monkeypatch, target):
    if not has_gpu():
        monkeypatch.setattr(device, "uploader", lambda _: to_strict)
    data, formula = customers(), f"{target} ~ spline(x0) + region + x1"
    moved = oddsmith.fit(data, formula=formula, weights="n", device="cuda")
    assert_same_fit(moved, oddsmith.fit(data, formula=formula, weights="n"))


def test_a_stream_is_moved_a_part_at_a_time(monkeypatch, tmp_path):
    if not has_gpu():
        monkeypatch.setattr(device, "uploader", lambda _: to_strict)
    data, options = customers(), {"formula": "y ~ x0 + region", "cluster": "plan"}
    data.to_parquet(tmp_path / "rows.parquet")
    moved = oddsmith.fit(tmp_path / "rows.parquet", memory=1000, device="cuda", **options)
    assert_same_fit(moved, oddsmith.fit(data, **options))


def test_a_rare_class_and_columns_far_from_zero(put):
    values, y = simulate(20_000, 3)
    y[[5, 6, 7, 9, 10, 11]] = 2
    for shift in 0, 1e9:
        far = values + np.array([shift, 0, 0])
        fitted = LogisticRegression().fit(put(far), put(y))
        assert_same_fit(fitted.model_, LogisticRegression().fit(far, y).model_)


def test_the_estimators_need_no_library_for_files_or_terminals():
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['pyarrow', 'typer', 'rich', 'matplotlib']));"
        "import oddsmith; oddsmith.LogisticRegression().fit([[0], [1], [1], [0]], [0, 0, 1, 1])"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
