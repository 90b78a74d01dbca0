import numpy as np
import pytest
from scipy.special import expit

import oddsmith
from oddsmith import ConvergenceError, ConvergenceWarning, LinearRegression, LogisticRegression
from oddsmith.result.result import result_of
from tests.samples import INTERCEPT, SLOPE, SLOPE_ERROR, frame_of, simulate, two_groups


@pytest.mark.parametrize(
    ("estimator", "mean"), [(LogisticRegression, expit), (LinearRegression, lambda z: z)]
)
def test_it_takes_the_textbook_steps(estimator, mean, either_path):
    X, y = simulate(50, 3)
    w, b = np.zeros(3), 0.0
    for _ in range(7):
        error = mean(X @ w + b) - y
        w, b = w - 0.001 * (X.T @ error / 50 + 2 * 0.1 * w), b - 0.001 * error.mean()
    with pytest.warns(ConvergenceWarning, match="ran out of steps"):
        fitted = estimator(l2=0.1, solver="gd", learning_rate=0.001, max_iter=7).fit(X, y)
    np.testing.assert_allclose(np.r_[fitted.intercept_, fitted.coef_.ravel()], np.r_[b, w])
    assert len(fitted.loss_history_) == 8
    assert not result_of(fitted.model_).converged
    assert "did NOT converge" in str(fitted.model_)


def test_it_stops_at_a_small_gradient():
    model = oddsmith.fit(two_groups(), "y", solver="gd", learning_rate=3, tol=1e-9)
    np.testing.assert_allclose(model.estimates, [INTERCEPT, SLOPE], atol=1e-7)
    assert model.loss_history[0] == pytest.approx(np.log(2))
    assert model.coefficients().loc["x", "std_error"] == pytest.approx(SLOPE_ERROR)


def test_early_stopping_keeps_the_best_weights():
    X, y = simulate(80, 30)
    data = frame_of((X - X.mean(axis=0)) / X.std(axis=0), y)
    model = oddsmith.fit(data[:40], "y", solver="gd", validation=data[40:], patience=5)
    history = model.validation_history
    assert np.argmin(history) == len(history) - 6
    assert model.evaluate(data[40:]).log_loss == pytest.approx(min(history))
    assert model.coefficients()["p_value"].isna().all()


@pytest.mark.parametrize("estimator", [LogisticRegression, LinearRegression])
def test_divergence_is_an_error(estimator):
    X, y = simulate(50, 3)
    with pytest.raises(ConvergenceError, match=r"diverged.*learning_rate"):
        estimator(solver="gd", learning_rate=50).fit(X * 100, y)


def test_progress_on_request(capsys):
    oddsmith.fit(two_groups(), "y", solver="gd", learning_rate=3, progress=True)
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "Gradient descent" in printed.err
