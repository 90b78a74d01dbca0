"""What someone who comes from scikit-learn tries first."""

import numpy as np
import pytest
from sklearn.datasets import make_multilabel_classification
from sklearn.linear_model import LogisticRegression as Theirs
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier

import oddsmith
from tests.samples import loans

X, Y = loans()[["age", "months", "housing"]], loans()["bad"]


@pytest.mark.parametrize(("name", "remedy"), [("C", "l2="), ("class_weight", "threshold=")])
def test_their_keywords_name_ours(name, remedy):
    for call in oddsmith.LogisticRegression, lambda **more: oddsmith.fit(X, "housing", **more):
        with pytest.raises(TypeError, match=f"{remedy}.*oddsmith.sklearn"):
            call(**{name: 1})


def test_fit_of_x_and_y_names_the_estimator():
    with pytest.raises(oddsmith.OddsmithError, match=r"^oddsmith.fit takes.*\.fit\(X, y\)\.$"):
        oddsmith.fit(X, Y)


@pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
def test_a_level_that_a_fold_lacks_is_scored():
    rows = X.assign(housing=X.housing.mask(X.index < 12, "boat"))
    scores = cross_val_score(oddsmith.LogisticRegression(), rows, Y, scoring="roc_auc")
    assert (scores > 0.55).all()


def test_an_array_of_objects_may_hold_labels():
    from_frame = oddsmith.LogisticRegression().fit(X, Y).predict_proba(X)
    from_array = oddsmith.LogisticRegression().fit(X.to_numpy(), Y).predict_proba(X.to_numpy())
    np.testing.assert_allclose(from_array, from_frame)


@pytest.mark.parametrize("wrapper", [OneVsRestClassifier, MultiOutputClassifier, ClassifierChain])
def test_several_labels_at_once(wrapper):
    features, labels = make_multilabel_classification(400, 6, n_classes=3, random_state=0)
    ours, theirs = (
        wrapper(each).fit(features, labels).predict_proba(features)
        for each in (oddsmith.LogisticRegression(l2=1 / 800), Theirs(solver="newton-cg", tol=1e-10))
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-6)
