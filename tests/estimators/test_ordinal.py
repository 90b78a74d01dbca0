"""An ordinal estimator keeps scikit-learn's conventions, whatever its classes are called."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score

from oddsmith import LogisticRegression, OrdinalRegression
from tests.samples import ROOT

PATIENTS = pd.read_csv(ROOT / "examples/rotterdam.csv")
ORDER = ["up to 20", "21 to 50", "over 50"]
X, WORDS = PATIENTS[["age", "nodes"]], PATIENTS["size"]
RANKS = WORDS.map(ORDER.index)


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc_ovr", "accuracy"])
def test_words_score_as_their_ranks_do(scoring):
    expected = cross_val_score(OrdinalRegression(), X, RANKS, scoring=scoring, cv=KFold(3))
    found = cross_val_score(OrdinalRegression(order=ORDER), X, WORDS, scoring=scoring, cv=KFold(3))
    assert_allclose(found, expected)


def test_the_classes_are_sorted_and_the_order_is_kept():
    fitted, ranked = OrdinalRegression(order=ORDER).fit(X, WORDS), OrdinalRegression().fit(X, RANKS)
    assert (fitted.classes_.tolist(), fitted.order_.tolist()) == (sorted(ORDER), ORDER)
    by_word = pd.DataFrame(fitted.predict_proba(X), columns=fitted.classes_)
    assert_allclose(by_word[ORDER], ranked.predict_proba(X))
    assert_allclose(np.exp(fitted.predict_log_proba(X)), by_word)
    assert (fitted.classes_[fitted.decision_function(X).argmax(axis=1)] == fitted.predict(X)).all()


def test_of_two_classes_the_score_is_that_of_the_second():
    words = np.where(RANKS > 0, "large", "small")
    fitted = OrdinalRegression(order=["small", "large"]).fit(X, words)
    expected = LogisticRegression().fit(X, words).decision_function(X)
    assert_allclose(fitted.decision_function(X), expected, atol=1e-6)


def test_it_can_be_calibrated():
    found = CalibratedClassifierCV(OrdinalRegression()).fit(X, RANKS).predict_proba(X)
    assert_allclose(found.mean(axis=0), np.bincount(RANKS) / len(RANKS), atol=0.01)


def test_a_selector_keeps_all_that_the_lasso_kept():
    features = PATIENTS[["age", "nodes", "pgr", "grade3", "menopause"]]
    selector = SelectFromModel(LogisticRegression(l1=0.01)).fit(features, PATIENTS.relapse)
    assert (selector.get_support() == (selector.estimator_.coef_[0] != 0)).all()
    assert selector.get_support().sum() > 2


def test_recoded_labels_are_explained():
    with pytest.raises(ValueError, match="recode labels"):
        cross_val_predict(OrdinalRegression(order=ORDER), X, WORDS, method="predict_proba")
