"""Aliased columns: those that the others determine, and the directions that move no row.

A Gram matrix proposes the answer and the rows confirm it. Where it has too few digits, QR decides.
"""

import operator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, cast

import numpy as np
from scipy.linalg import blas, cho_solve, lapack

from oddsmith.data import Data
from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.linalg.arrays import Floats, Indices, beside, namespace, to_host
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design

# A column is aliased when what the earlier ones leave of it is this small beside the terms that
# cancelled. Fifteen printed digits leave 1e-15; a raw tenth-degree polynomial leaves 1e-10.
ALIASED = 1e-13
# Below this share of its largest term, an entry of a dependency is rounding error.
_NEGLIGIBLE, _NEGLIGIBLE_ONCE_REFINED = 1e-8, 1e-11
# With this ridge on a Gram matrix of unit diagonal, a dependent column's inflation is its inverse.
_RIDGE, _SUSPECT_INFLATION = 1e-12, 1e9
_MIXES_OF_A_ROW = 4


def triangle(*parts: Any) -> Floats:
    """The R of the QR factorisation of some rows, stacked."""
    xp = namespace(parts[0])
    rows = xp.concat(parts, axis=0) if parts[1:] else parts[0]
    upper: Any = np.linalg.qr(rows, mode="r") if xp is np else to_host(xp.linalg.qr(rows)[1])
    return upper


@dataclass(frozen=True)
class Contrast:
    """The rows of `kron(signs, Z)`: a sum or difference of several predictors on the same rows."""

    data: Dataset
    signs: Floats

    def along(self, directions: Floats) -> Floats:
        """From directions of all the predictors' coefficients to those of this contrast's."""
        blocks = directions.reshape(len(self.signs), self.data.design.width, -1)
        return reduce(np.add, (self.signs[at] * blocks[at] for at in np.flatnonzero(self.signs)))


@dataclass(frozen=True)
class Dependencies:
    aliased: Indices
    """The columns that earlier columns, in the user's order, determine."""
    directions: Floats
    """For each of them, a column `v` with 1 in its place and `Z @ v = 0`."""


def find_dependencies(data: RowSource) -> Dependencies:
    """Test the columns in order against the earlier ones, so that the later one goes, as in R."""
    return null_space(data.parts.map(lambda part: [Contrast(part, np.ones(1))]), 1, data.design)


def aliased_beside(data: RowSource, levels: Any) -> Indices:
    """The aliased columns, where a slice of `levels` is too wide for a matrix and goes first."""
    every = np.arange(data.design.width)
    rest, own = np.delete(every, levels), every[levels]

    def sums(batch: Dataset) -> Floats:
        levels = batch.design.select(own)
        rows = np.column_stack(
            [batch.design.select(rest).array(), levels.predict(np.ones(len(own)))]
        )
        return levels.totals(batch.weighted(rows.T))

    totals = data.total(sums, operator.add)
    means = totals[:-1] / np.where(totals[-1] > 0, totals[-1], 1.0)

    def within(part: Dataset) -> Dataset:
        design, shared = part.design.select(rest), part.design.select(own).predict(means).T
        left = design.array() - shared
        left[abs(left) <= _NEGLIGIBLE_ONCE_REFINED * abs(shared)] = 0.0
        return part.with_design(Design(Dense(left), (), design.positions))

    aliased = find_dependencies(data.redesigned(within)).aliased
    return np.r_[rest[aliased], own[totals[-1] == 0]]


def null_space(contrasts: Data[list[Contrast]], predictors: int, whole: Design) -> Dependencies:
    """The dependencies that hold in all these contrasts of rows from the `whole` design."""
    firsts, spread = whole.width * np.arange(predictors), whole.spread
    order = (firsts[:, None] + np.argsort(whole.positions)).ravel()
    levelled = contrasts.map(lambda part: [_levelled(each, spread) for each in part])
    if found := _from_gram(levelled, whole.center, order):
        return found

    def triangle_of(part: list[Contrast]) -> Floats:
        triangles = (np.kron(each.signs, _triangle(each.data, spread)) for each in part)
        return reduce(triangle, triangles) if part else np.zeros((1, len(order)))

    return _from_triangle(contrasts.reduce(triangle_of, triangle), whole.center, order)


def _row_scales(batch: Dataset, rows: Any, spread: Floats) -> Any:
    """Scaling a row changes no dependency, and keeps one wild row from hiding the others."""
    sizes = abs(rows) @ beside(batch.response, 1 / spread)
    xp = namespace(sizes)
    return xp.sign(batch.weighted(sizes)) / xp.clip(sizes, min=1e-300)


def _levelled(contrast: Contrast, spread: Floats) -> Contrast:
    scales = contrast.data.collect(lambda batch: _row_scales(batch, batch.design.matrix(), spread))
    return Contrast(replace(contrast.data, weights=scales**2), contrast.signs)


def _from_gram(
    contrasts: Data[list[Contrast]], center: Floats, order: Indices
) -> Dependencies | None:
    """`None` if some column is nearly dependent, but the rows do not show it to be exactly so."""
    gram = contrasts.reduce(partial(_gram, len(order) // len(center), len(center)), operator.add)
    lengths = np.sqrt(gram.diagonal())
    # Values were rounded as the user stored them, before any centring.
    stored_lengths = lengths + np.outer(lengths[:: len(center)], np.abs(center)).ravel()
    present = order[lengths[order] > 0]
    scales = np.maximum(lengths, 1e-7 * stored_lengths)[present]
    unit = gram[np.ix_(present, present)] / scales / scales[:, None]
    sound = np.ones(len(present), dtype=bool)
    if len(present):
        upper, failed = lapack.dpotrf(unit + _RIDGE * np.eye(len(unit)))
        if failed or not np.isfinite(upper.diagonal()).all():
            return None
        root = lapack.dtrtri(upper, overwrite_c=True)[0]
        sound = np.einsum("ij,ij->j", root, root) < _SUSPECT_INFLATION
    kept, scales = present[sound], scales[sound, None]
    aliased = order[~np.isin(order, kept)]
    directions = np.zeros((len(gram), len(aliased)))
    directions[aliased, np.arange(len(aliased))] = 1.0
    if sound.all():
        return Dependencies(aliased, directions)

    upper, failed = lapack.dpotrf(unit[np.ix_(sound, sound)])
    if failed or not len(kept):
        return None
    doubtful, products = lengths[aliased] > 0, gram[:, present[~sound]]
    # The second round corrects the first by its residuals, which makes it as accurate as QR.
    for negligible in _NEGLIGIBLE, _NEGLIGIBLE_ONCE_REFINED:
        trial = directions[:, doubtful]
        trial[kept] -= cho_solve((upper, False), products[kept] / scales) / scales
        terms = np.abs(trial) * lengths[:, None]
        trial[kept] *= terms[kept] > negligible * terms.max(axis=0)
        directions[:, doubtful] = trial
        sums = contrasts.reduce(partial(_residuals, trial), operator.add)
        products, squares = sums[:-1], sums[-1]
        if np.all(np.sqrt(squares) <= ALIASED * (stored_lengths @ np.abs(trial))):
            return Dependencies(aliased, directions)
    return None


def _gram(predictors: int, width: int, contrasts: list[Contrast]) -> Floats:
    blocks = np.zeros((predictors, width, predictors, width))
    for each in contrasts:
        gram = each.data.total(
            lambda batch: to_host(batch.design.gram(cast(Floats, batch.weights))),
            operator.add,
            width**2,
        )
        for one, other in np.argwhere(np.outer(each.signs, each.signs)):
            blocks[one, :, other] += each.signs[one] * each.signs[other] * gram
    return blocks.reshape(predictors * width, -1)


def _residuals(directions: Floats, contrasts: list[Contrast]) -> Floats:
    """The columns' products with each direction's change in the rows, and last its squares."""

    def of_contrast(contrast: Contrast) -> Floats:
        along: Any = contrast.along(directions)
        if contrast.data.design.others:
            from scipy import sparse

            along = sparse.csr_array(along)

        def of_batch(batch: Dataset) -> Floats:
            rows = batch.design.matrix()
            moves = rows @ beside(batch.response, along)
            weighted = batch.weighted(moves.T).T
            products = rows.T @ weighted
            products = products.toarray() if batch.design.others else products
            squares = namespace(batch.response).sum(moves * weighted, axis=0)
            return np.vstack([to_host(products), to_host(squares)])

        sums = contrast.data.total(of_batch, operator.add)
        return np.vstack([np.kron(contrast.signs[:, None], sums[:-1]), sums[-1]])

    return sum(map(of_contrast, contrasts), np.zeros((len(directions) + 1, directions.shape[1])))


def _triangle(data: Dataset, spread: Floats) -> Floats:
    def reduced(batch: Dataset) -> Any:
        rows = batch.design.matrix()
        scales = _row_scales(batch, rows, spread)
        return triangle(_mixed(rows, scales) if batch.design.others else rows * scales[:, None])

    return data.total(reduced, triangle, data.design.width**2 * bool(data.design.others))


def _from_triangle(columns: Floats, center: Floats, order: Indices) -> Dependencies:
    width, lengths = len(order), np.linalg.norm(columns, axis=0)
    stored_lengths = np.linalg.norm(columns + np.kron(columns[:, :: len(center)], center), axis=0)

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
