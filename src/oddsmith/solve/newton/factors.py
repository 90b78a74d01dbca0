"""The few directions in which dense columns move together, which a diagonal metric cannot see."""

import operator
from functools import partial

import numpy as np

from oddsmith.linalg.arrays import Floats
from oddsmith.solve.passes.dataset import Dataset

_FACTORS, _FEWEST_ROWS, _ROWS_FOR_A_COLUMN = 16, 1000, 2
_PROBED_ROWS = 64
# So many typical deviations from the centre make an outlier, which must not pass for a factor.
_WILD = 1e3


def loadings(data: Dataset) -> Floats | None:
    """Rows `F`, where `F.T @ F` is the leading part of the columns' correlation matrix.

    They come from Nyström's approximation, along the directions that a few rows suggest.
    """
    design = data.design
    if design.others or not data.on_host or design.width <= design.intercept + 1:
        return None
    step = design.rows // max(_FEWEST_ROWS, _ROWS_FOR_A_COLUMN * design.width) | 1
    data = data if step == 1 else data.take(slice(None, None, step))
    probed = design.take(slice(None, None, design.rows // _PROBED_ROWS | 1)).array()
    probed = (probed - design.intercept * probed.mean(axis=0)) / design.spread
    probed = np.clip(probed, -_WILD, _WILD)
    directions = np.linalg.eigh(probed @ probed.T)[1].T[-min(_FACTORS, design.width) :] @ probed
    directions /= design.spread

    sums = data.total(partial(_products, directions), operator.add) / (data.total_weight or 1.0)
    means, squares, products = sums[0] * design.intercept, sums[1], sums[2:]
    products -= np.outer(directions @ means, means)
    variances, inner = squares - means**2, products @ directions.T
    if not np.isfinite(inner).all():
        return None
    sizes, turns = np.linalg.eigh(inner)
    kept = sizes > 1e-8 * sizes.max()
    deviations = np.sqrt(np.where(variances > 1e-8 * squares, variances, np.inf))
    return (turns[:, kept] / np.sqrt(sizes[kept])).T @ products / deviations


def _products(directions: Floats, batch: Dataset) -> Floats:
    dense, weights = batch.design.dense.loaded(), batch.weighted(np.ones(batch.design.rows))
    along = dense.totals(dense.predict(directions) * weights)
    return np.vstack([dense.totals(weights), dense.squared().totals(weights), along])
