"""A term that asks for a penalty gets it in an ordinary fit."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import oddsmith
from oddsmith.glm.penalties.blocks import MatrixBlock
from oddsmith.terms.kinds.category import Category

ROWS, LEVELS, STRENGTH = 500, 8, 25.0
RANDOM = np.random.default_rng(6)
STAGE, X = RANDOM.integers(LEVELS, size=ROWS), RANDOM.normal(size=ROWS)
LATENT = np.sin(STAGE) + X + RANDOM.logistic(size=ROWS)
TABLE = pd.DataFrame({"x": X, "stage": pd.Categorical([f"s{at}" for at in STAGE], ordered=True)})
DESIGN = np.column_stack([np.ones(ROWS), X, STAGE[:, None] == np.arange(1, LEVELS)])
DIFFERENCES = np.diff(np.eye(LEVELS - 1), axis=0)
FORM = np.pad(STRENGTH * DIFFERENCES.T @ DIFFERENCES, (2, 0))


@pytest.fixture(autouse=True)
def _neighbouring_levels_are_held_together(monkeypatch):
    def penalty_blocks(term):
        differences = np.diff(np.eye(term.width), axis=0)
        return (MatrixBlock(np.arange(term.width), differences, strength=STRENGTH),)

    monkeypatch.setattr(Category, "penalty_blocks", penalty_blocks)


def fitted(response, **options):
    formula = "y ~ x + C(stage, Treatment('s0'))"
    return oddsmith.fit(TABLE.assign(y=response, w=0.01), formula=formula, **options)


@pytest.mark.parametrize("is_sampled", [False, True])
def test_least_squares(is_sampled):
    """The scale of sampling weights means nothing, so it does not change the penalty's share."""
    options = {"weights": "w", "weighting": "sampling"} if is_sampled else {}
    expected = np.linalg.solve(DESIGN.T @ DESIGN + FORM, DESIGN.T @ LATENT)
    np.testing.assert_allclose(
        fitted(LATENT, **options).predict(TABLE), DESIGN @ expected, atol=1e-8
    )


@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
def test_classes(cuts):
    classes, count = np.digitize(LATENT, cuts), len(cuts) + 1
    # Of two classes only the event has coefficients. Of more, each has its own.
    free = slice(1 if count == 2 else 0, None)
    coefficients, members = np.zeros((count, DESIGN.shape[1])), np.arange(count)[:, None] == classes
    for _ in range(30):
        shares = softmax(coefficients @ DESIGN.T, axis=0)[free]
        gradient = (shares - members[free]) @ DESIGN + coefficients[free] @ FORM
        weights = shares[:, None] * (np.eye(len(shares))[..., None] - shares)
        hessian = np.einsum("kln,ni,nj->kilj", weights, DESIGN, DESIGN).reshape(gradient.size, -1)
        hessian += np.kron(np.eye(len(shares)), FORM)
        step = np.linalg.lstsq(hessian, gradient.ravel(), rcond=1e-11)[0]
        coefficients[free] -= step.reshape(gradient.shape)
    model = fitted(np.array(["a", "b", "c"])[classes], **({"event": "b"} if count == 2 else {}))
    expected = softmax(coefficients @ DESIGN.T, axis=0).T
    np.testing.assert_allclose(model.predict_proba(TABLE), expected, atol=1e-8)
    with pytest.raises(oddsmith.OddsmithError, match="penalty of its own"):
        model.update(TABLE.assign(y="a"))
