import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddsmith import OddsmithError, log_loss, logit, sigmoid


def test_known_values():
    assert sigmoid(math.log(3)) == pytest.approx(0.75, rel=1e-15)
    assert logit(0.2) == pytest.approx(-math.log(4), rel=1e-15)
    assert log_loss([1, 0], [0.8, 0.4]) == pytest.approx(-math.log(0.8 * 0.6) / 2, rel=1e-15)
    assert log_loss([1, 0], [0.8, 0.4], [2, 1]) == pytest.approx(-math.log(0.64 * 0.6) / 3)


def test_extreme_values_keep_their_digits():
    assert sigmoid(-700) == pytest.approx(math.exp(-700), rel=1e-14, abs=0)
    assert sigmoid([-1e300, 1e300]).tolist() == [0, 1]
    assert logit(1e-300) == pytest.approx(-300 * math.log(10), rel=1e-15)
    assert logit([0, 1]).tolist() == [-np.inf, np.inf]
    assert log_loss([0], [1e-200]) == pytest.approx(1e-200, rel=1e-14, abs=0)
    assert log_loss([1], [1e-200]) == pytest.approx(200 * math.log(10), rel=1e-14)
    assert (log_loss([0, 1], [0, 1]), log_loss([1], [0])) == (0, np.inf)


@given(st.floats(-700, 5))
def test_logit_undoes_sigmoid(z):
    assert logit(sigmoid(z)) == pytest.approx(z, rel=1e-12, abs=1e-12)


@pytest.mark.parametrize(
    "call",
    [
        lambda: logit(50),
        lambda: sigmoid("high"),
        lambda: log_loss([0, 1], [0.5]),
        lambda: log_loss([], []),
        lambda: log_loss([2], [0.5]),
        lambda: log_loss([1], [np.nan]),
        lambda: log_loss([1], [0.5], [-1]),
    ],
)
def test_bad_arguments(call):
    with pytest.raises(OddsmithError):
        call()
