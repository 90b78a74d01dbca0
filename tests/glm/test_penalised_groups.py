"""Penalised fits of groups from a table: their scale, their folds and their wide designs."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.special import softmax

import oddsmith
from oddsmith.glm.families import grouped

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
SETS, SIZE = 200, 4
RANDOM = np.random.default_rng(8)
WITHIN = RANDOM.normal(0, 3, size=(SETS, SIZE))
CASE = np.arange(SIZE) == (WITHIN / 3 + RANDOM.gumbel(size=WITHIN.shape)).argmax(axis=1)[:, None]
TABLE = pd.DataFrame(
    {
        "set": np.arange(SETS).repeat(SIZE),
        "x": (WITHIN + RANDOM.normal(0, 50, size=(SETS, 1))).ravel(),
        "ward": [f"w{each}" for each in RANDOM.integers(330, size=SETS * SIZE)],
        "y": CASE.ravel(),
    }
)


def test_matched_sets_are_standardised_by_what_varies_within_them():
    variance = WITHIN.var(axis=1).mean()

    def slope(coefficient):
        loss = np.sum((softmax(coefficient * WITHIN, axis=1) - CASE) * WITHIN) / WITHIN.size
        return loss + 2 * 0.1 * variance * coefficient

    model = oddsmith.fit(TABLE, formula="y ~ x + strata(set)", l2=0.1, standardize=True)
    assert model.coefficients().loc["x", "estimate"] == pytest.approx(brentq(slope, 0, 1))


@pytest.mark.parametrize("groups", ["strata(set)", "(1 | set)"])
@pytest.mark.parametrize("penalty", [{"l2": 1e-3}, {"l1": 1e-3}])
def test_sparse_columns_give_the_fit_of_dense_ones(groups, penalty, monkeypatch):
    table = TABLE.assign(y=TABLE.y | (TABLE.set % 3 == 0) & (TABLE.index % 4 > 0))
    found, kept_sparse, design = [], [], grouped._sparse_design
    monkeypatch.setattr("oddsmith.linalg.matrix.LARGE", 1000)
    monkeypatch.setattr(grouped, "_sparse_design", lambda *a: kept_sparse.append(1) or design(*a))
    for widest in 10, 10_000:
        monkeypatch.setattr(grouped, "WIDEST_PENALIZED_HESSIAN", widest)
        model = oddsmith.fit(table, formula=f"y ~ x + C(ward) + {groups}", **penalty)
        found.append(model.coefficients()["estimate"])
    assert len(kept_sparse) == 1
    np.testing.assert_allclose(*found, atol=1e-4)
