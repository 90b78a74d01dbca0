"""A block that is read off tables has the products of the matrix that it stands for."""

import numpy as np
import pytest

from oddsmith.linalg import tabulated
from oddsmith.linalg.tabulated import Lookup, Tabulated, TabulatedColumns, places_among

RANDOM = np.random.default_rng(0)
KNOTS, VALUES = np.array([-1.0, 0.0, 0.1, 2.0]), RANDOM.normal(0, 2, (2, 50))
TABLES = RANDOM.normal(size=(3, 4)), RANDOM.normal(size=(2, 4))
ONE, OTHER = (
    np.array([np.interp(values, KNOTS, row) for row in table])
    for values, table in zip(VALUES, TABLES, strict=True)
)
MATRIX = np.vstack([ONE, *(ONE * each for each in OTHER)]).T


@pytest.mark.parametrize("columns", [np.arange(9), np.array([1, 4, 8]), np.array([5])])
def test_products(either_path, monkeypatch, columns):
    monkeypatch.setattr(tabulated, "ROWS_AT_ONCE", 16)
    pairs = zip(VALUES, TABLES, strict=True)
    one, other = (Lookup(places_among(values, KNOTS), table) for values, table in pairs)
    block = Tabulated((TabulatedColumns((one,)), TabulatedColumns((one, other))), 50)
    rows = np.arange(3, 45)
    block, matrix = block.select(columns).take(rows), MATRIX[rows][:, columns]
    weights, coefficients = RANDOM.random(len(rows)), RANDOM.normal(size=(2, len(columns)))
    for found, expected in (
        (block.matrix(), matrix),
        (block.predict(coefficients), coefficients @ matrix.T),
        (block.squared().predict(coefficients[0]), matrix**2 @ coefficients[0]),
        (block.totals(weights), weights @ matrix),
        (block.gram(weights, True), matrix.T * weights @ matrix),
        (block.moments(weights), [weights @ matrix**2, weights @ matrix]),
    ):
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_a_gap_stays_one_and_a_huge_value_stops_at_the_end(either_path):
    places = places_among(np.array([np.nan, -1e308, 1e308]), KNOTS)
    np.testing.assert_array_equal(Lookup(places, KNOTS[None]).values(), [[np.nan, -1, 2]])
