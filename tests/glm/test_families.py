import numba
import numpy as np
import pytest

from oddsmith.glm.elementary import exp, exp_of_negative, log, log_one_plus
from oddsmith.glm.families import FAMILIES, LOGISTIC
from oddsmith.kernels import elementary  # noqa: F401  It supplies the compiled forms.

ROW_WISE = [
    family.with_link(link.name).observed
    for family in FAMILIES.values()
    if family.unit == "row" and not family.by_class
    for link in family.links
]


@pytest.mark.parametrize("family", ROW_WISE, ids=lambda family: family.title)
@pytest.mark.parametrize("response", [0.0, 0.3, 1.0])
def test_derivatives_match_differences(family, response):
    predictor, step = np.linspace(-6, 6, 25), 1e-5
    if family.is_bounded:  # A difference must not step across a bound.
        predictor = family.link.predictor(np.linspace(0.1, 0.9, 25))
    _, slope, curvature = family.loss_derivatives(predictor, response)
    above, below = (family.loss_derivatives(predictor + sign * step, response) for sign in (1, -1))
    np.testing.assert_allclose((above[0] - below[0]) / (2 * step), slope, atol=1e-8)
    np.testing.assert_allclose((above[1] - below[1]) / (2 * step), curvature, atol=1e-8)


def test_a_nearly_certain_row_keeps_its_digits():
    loss, slope, curvature = LOGISTIC.loss_derivatives(
        np.array([200.0, -200.0]), np.array([1.0, 0.0])
    )
    np.testing.assert_allclose([loss, np.abs(slope), curvature], np.exp(-200), rtol=1e-14)


def test_compiled_exponential_and_logarithm_match_the_c_library():
    @numba.njit
    def both(values):
        return [exp_of_negative(v) for v in values], [log_one_plus(v / 700) for v in values]

    values = np.r_[0, np.geomspace(1e-200, 1, 500), np.linspace(1, 700, 5000)]
    exponentials, logarithms = both(values)
    np.testing.assert_allclose(exponentials, np.exp(-values), rtol=1e-15)
    np.testing.assert_allclose(logarithms, np.log1p(values / 700), rtol=1e-15)


def test_compiled_forms_of_any_range_match_the_c_library():
    @numba.njit
    def both(exponents, values):
        return [exp(each) for each in exponents], [log(each) for each in values]

    exponents, values = np.linspace(-700, 700, 5001), np.geomspace(1e-290, 1e290, 5001)
    exponentials, logarithms = both(exponents, values)
    np.testing.assert_allclose(exponentials, np.exp(exponents), rtol=1e-15)
    np.testing.assert_allclose(logarithms, np.log(values), rtol=1e-15, atol=1e-15)
