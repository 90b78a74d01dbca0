"""QR on the rows, for when the Gram matrix has too few digits to show which columns count."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import blas

from oddsmith.design.arrays import Floats, Indices, beside, namespace, to_host
from oddsmith.engine.dataset import Dataset

# A column is aliased when what the earlier ones leave of it is this small beside the terms that
# cancelled. Fifteen printed digits leave 1e-15; a raw tenth-degree polynomial leaves 1e-10.
ALIASED = 1e-13
# Below this share of its largest term, an entry of a dependency is rounding error.
_NEGLIGIBLE = 1e-8
_MIXES_OF_A_ROW = 4


def triangle(*parts: Any) -> Floats:
    """The R of the QR factorisation of some rows, stacked."""
    xp = namespace(parts[0])
    rows = xp.concat(parts, axis=0) if parts[1:] else parts[0]
    upper: Any = np.linalg.qr(rows, mode="r") if xp is np else to_host(xp.linalg.qr(rows)[1])
    return upper


@dataclass(frozen=True)
class Dependencies:
    aliased: Indices
    """The columns that earlier columns, in the user's order, determine."""
    directions: Floats
    """For each of them, a column `v` with 1 in its place and `Z @ v = 0`."""


def find_dependencies(data: Dataset, spread: Floats) -> Dependencies:
    """Test the columns in order against the earlier ones, so that the later one goes, as in R."""
    width, order = data.design.width, np.argsort(data.design.positions)

    def reduced(batch: Dataset) -> Any:
        # Scaling a row changes no dependency, and keeps one wild row from hiding the others.
        rows = batch.design.matrix()
        sizes = abs(rows) @ beside(batch.response, 1 / spread)
        xp = namespace(sizes)
        scales = xp.sign(batch.weighted(sizes)) / xp.clip(sizes, min=1e-300)
        return triangle(_mixed(rows, scales) if batch.design.others else rows * scales[:, None])

    columns = data.total(reduced, triangle, width**2 * bool(data.design.others))
    lengths = np.linalg.norm(columns, axis=0)
    # Values were rounded as the user stored them, before any centring.
    stored_lengths = np.linalg.norm(columns + np.outer(columns[:, 0], data.design.center), axis=0)

    orthonormal = np.zeros((len(columns), len(columns)), order="F")
    upper = np.zeros(len(columns) * (len(columns) + 1) // 2)  # Packed column after column.
    kept: list[int] = []
    aliased, directions = [], []
    for column in order.tolist():
        rank = len(kept)
        rest, along = columns[:, column], np.zeros(rank)
        for _ in range(2):  # Gram-Schmidt needs a second round to be accurate.
            share = orthonormal[:, :rank].T @ rest
            rest, along = rest - orthonormal[:, :rank] @ share, along + share
        direction = np.zeros(width)
        direction[column] = 1.0
        if kept:
            direction[kept] = -blas.dtpsv(rank, upper, along)
        length = np.linalg.norm(rest)
        if rank < len(columns) and length > ALIASED * (np.abs(direction) @ stored_lengths):
            orthonormal[:, rank] = rest / length
            upper[rank * (rank + 1) // 2 :][: rank + 1] = np.append(along, length)
            kept.append(column)
        else:
            terms = np.abs(direction) * lengths
            direction[terms <= _NEGLIGIBLE * terms.max()] = 0.0
            direction[column] = 1.0
            aliased.append(column)
            directions.append(direction)
    return Dependencies(np.array(aliased, dtype=np.intp), np.reshape(directions, (-1, width)).T)


def _mixed(rows: Any, scales: Floats) -> Floats:
    """A few random sums of many sparse rows. They have the same dependencies, and QR costs less."""
    from scipy import sparse

    count, sums = rows.shape[0], 2 * rows.shape[1] + 64
    if count <= sums:
        return rows.toarray() * scales[:, None]
    random, entries = np.random.default_rng(0), count * _MIXES_OF_A_ROW
    shares = random.standard_normal(entries) * scales.repeat(_MIXES_OF_A_ROW)
    bounds = np.arange(0, entries + 1, _MIXES_OF_A_ROW)
    mixer = sparse.csc_array((shares, random.integers(sums, size=entries), bounds), (sums, count))
    return (mixer.tocsr() @ rows).toarray()
