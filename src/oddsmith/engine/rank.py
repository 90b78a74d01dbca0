"""QR on the rows, for when the Gram matrix has too few digits to show which columns count."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from oddsmith.design.arrays import Floats, Indices
from oddsmith.design.base import Design
from oddsmith.engine.dataset import Dataset

# A column is aliased when what the earlier ones leave of it is this small beside the terms that
# cancelled. Fifteen printed digits leave 1e-15; a raw tenth-degree polynomial leaves 1e-10.
ALIASED = 1e-13
# Below this share of its largest term, an entry of a dependency is rounding error.
_NEGLIGIBLE = 1e-8


def triangle(data: Dataset, rows_of: Callable[[Dataset], Floats], extra_rows: Floats) -> Floats:
    """The R of the QR factorisation of every batch's rows, stacked on some extra rows."""
    stacked: Any = extra_rows
    for part in data.map(lambda batch: np.linalg.qr(rows_of(batch), mode="r")):
        stacked = np.linalg.qr(np.vstack([stacked, part]), mode="r")
    return stacked


def centering(design: Design) -> Floats:
    """The matrix that turns coefficients of the centred columns into those of the user's."""
    matrix = np.eye(design.width)
    matrix[0, 1:] = -design.center
    return matrix


@dataclass(frozen=True)
class Dependencies:
    aliased: Indices
    """The columns that earlier columns determine. The intercept is column 0."""
    directions: Floats
    """For each of them, a column `v` with 1 in its place and `Z @ v = 0`."""


def find_dependencies(data: Dataset, spread: Floats) -> Dependencies:
    """Test the columns in order against the earlier ones, so that the later one goes, as in R."""

    def balanced_rows(batch: Dataset) -> Floats:
        # Scaling a row changes no dependency, and keeps one wild row from hiding the others.
        rows = batch.design.dense()
        return rows / np.abs(rows / spread).max(axis=1, keepdims=True)

    width, center = data.design.width, np.r_[0.0, data.design.center]
    columns = triangle(data, balanced_rows, np.empty((0, width)))
    lengths = np.linalg.norm(columns, axis=0)
    # Values were rounded as the user stored them, before any centring.
    stored_lengths = np.linalg.norm(columns + np.outer(columns[:, 0], center), axis=0)

    orthonormal = np.zeros((len(columns), len(columns)), order="F")
    upper = np.zeros((len(columns), len(columns)), order="F")
    kept: list[int] = []
    aliased, directions = [], []
    for column in range(width):
        rank = len(kept)
        rest, along = columns[:, column], np.zeros(rank)
        for _ in range(2):  # Gram-Schmidt needs a second round to be accurate.
            share = orthonormal[:, :rank].T @ rest
            rest, along = rest - orthonormal[:, :rank] @ share, along + share
        direction = np.zeros(width)
        direction[column] = 1.0
        if kept:
            direction[kept] = -solve_triangular(upper[:rank, :rank], along, check_finite=False)
        length = np.linalg.norm(rest)
        if rank < len(columns) and length > ALIASED * (np.abs(direction) @ stored_lengths):
            orthonormal[:, rank] = rest / length
            upper[:rank, rank], upper[rank, rank] = along, length
            kept.append(column)
        else:
            terms = np.abs(direction) * lengths
            direction[terms <= _NEGLIGIBLE * terms.max()] = 0.0
            direction[column] = 1.0
            aliased.append(column)
            directions.append(direction)
    return Dependencies(np.array(aliased, dtype=np.intp), np.reshape(directions, (-1, width)).T)
