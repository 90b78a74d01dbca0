"""`oddsmith.sklearn`, converted by skl2onnx and run by onnxruntime."""

import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from oddsmith.sklearn import LogisticRegression, LogisticRegressionCV

# A release of skl2onnx may not import beside the newest scikit-learn.
skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

MODELS = [
    LogisticRegression(),
    LogisticRegression(solver="liblinear"),
    LogisticRegression(solver="newton-cholesky", fit_intercept=False),
    LogisticRegressionCV(Cs=2, cv=2),
    make_pipeline(StandardScaler(), LogisticRegression()),
    GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=2),
    OneVsRestClassifier(LogisticRegression()),
    CalibratedClassifierCV(LogisticRegression(), cv=2),
]
if "multi_class" in LogisticRegression().get_params():
    MODELS += [LogisticRegression(multi_class=each) for each in ("ovr", "multinomial")]


def problem(classes):
    X, y = make_classification(150, 6, n_informative=4, n_classes=classes, random_state=0)
    return X.astype(np.float32), y


def outputs(model, X, **options):
    graph = skl2onnx.to_onnx(model, X[:1], options=options or None)
    return onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": X})


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", MODELS, ids=str)
def test_the_graph_gives_the_models_probabilities(model, classes):
    X, y = problem(classes)
    labels, shares = outputs(model.fit(X, y), X)
    found = [[row[label] for label in range(classes)] for row in shares]
    np.testing.assert_allclose(found, model.predict_proba(X), atol=1e-5)
    np.testing.assert_array_equal(labels, model.predict(X))


def test_the_options_of_scikit_learns_own_class_hold():
    X, y = problem(3)
    model = LogisticRegression().fit(X := X.astype(np.float64), y)
    scores = outputs(model, X, zipmap=False, raw_scores=True)[1]
    np.testing.assert_allclose(scores, model.decision_function(X), atol=1e-12)


SCRIPT = """
import importlib.util, sys, numpy
{first}
from oddsmith.sklearn import LogisticRegression
X = numpy.arange(4, dtype="float32")[:, None]
model = LogisticRegression().fit(X, [0, 1, 0, 1])
assert importlib.util.find_spec("skl2onnx")
print("skl2onnx" in sys.modules, "onnx" in sys.modules)
from skl2onnx import to_onnx
print(to_onnx(model, X).graph.node[0].op_type)
"""


@pytest.mark.parametrize("is_first", [True, False])
def test_either_may_be_imported_first_and_ours_does_not_import_theirs(is_first):
    script = SCRIPT.format(first="import skl2onnx" * is_first)
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == [str(is_first), str(is_first), "LinearClassifier"]
