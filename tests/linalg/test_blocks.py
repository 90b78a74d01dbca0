"""Every kind of block, alone and side by side, against the dense matrix that it stands for."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.linalg.sparse import Codes, Sparse

ROWS = 333


def build(kind, compiled):
    random = np.random.default_rng(0)
    values = random.standard_normal((ROWS, 19)).astype("f4" if "float32" in kind else "f8")
    center = random.standard_normal(19)
    dense = Dense(np.asarray(values, order="F" if "columns" in kind else "C"), True, center)
    others, expected = [], [np.ones((ROWS, 1)), values - center]
    if "codes" in kind:
        first, second = random.integers(4, size=ROWS), random.integers(200, size=ROWS)
        others.append(Codes.beside([(first.astype("i1"), 4, True), (second, 200, False)]))
        expected += [np.eye(4)[first, 1:], np.eye(200)[second]]
    if "sparse" in kind:
        share = 0.3 if "full" in kind else 0.02
        expected.append(random.random((ROWS, 30)) * (random.random((ROWS, 30)) < share))
        others.append(Sparse(sparse.csr_array(expected[-1])))
    matrix = np.hstack(expected)
    dense, *others = (replace(block, compiled=compiled) for block in (dense, *others))
    return Design(dense, tuple(others), np.arange(matrix.shape[1])), matrix


VIEWS = {
    "whole": lambda design, Z: (design, Z),
    "slice": lambda design, Z: (design.take(slice(40, 300)), Z[40:300]),
    "rows": lambda design, Z: (design.take(np.arange(1, ROWS, 3)), Z[1::3]),
    "columns": lambda design, Z: (design.select(np.arange(0, Z.shape[1], 2)), Z[:, ::2]),
    "both, and no intercept": lambda design, Z: (
        design.take(np.arange(1, ROWS, 3)).select(np.arange(3, Z.shape[1])),
        Z[1::3, 3:],
    ),
}
KINDS = [
    "rows",
    "columns",
    "float32 rows",
    "codes",
    "sparse",
    "full sparse",
    "codes sparse columns",
]


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("kind", KINDS)
def test_products(kind, view, compiled):
    design, Z = VIEWS[view](*build(kind, compiled))
    groups, values = np.arange(len(Z)) % 7, np.linspace(-1, 2, len(Z))
    by_group = (Z.T * values) @ np.eye(7)[groups]
    np.testing.assert_allclose(design.totals_by(groups, 7, values), by_group, atol=1e-11)
    moments = np.hstack([block.moments(values) for block in design.blocks])
    np.testing.assert_allclose(moments, [values @ Z**2, values @ Z], atol=1e-11)
    random = np.random.default_rng(1)
    weights = random.random(len(Z))
    np.testing.assert_array_equal(design.array(), Z)
    for classes in (), (3,), (11,):
        B, R = random.random((*classes, Z.shape[1])), random.random((*classes, len(Z)))
        np.testing.assert_allclose(design.predict(B), B @ Z.T, atol=1e-12)
        np.testing.assert_allclose(design.totals(R), R @ Z, atol=1e-11)
    np.testing.assert_allclose(design.gram(weights), Z.T * weights @ Z, atol=1e-11)
    np.testing.assert_allclose(design.gram(weights, precise=False), Z.T * weights @ Z, atol=1e-2)


def test_a_slice_of_sparse_rows_is_not_a_copy():
    block = Sparse(sparse.random_array((100, 50), density=0.2, format="csr", rng=0))
    assert np.shares_memory(block.take(slice(10, 20)).values.data, block.values.data)
