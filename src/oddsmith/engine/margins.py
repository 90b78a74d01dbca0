"""A row's margins: by how much its own class's predictor exceeds that of each rival.

Two classes are treated as several whose first has a predictor of zero. An array of margins has a
row for each class, and a mask of that shape picks pairs of a row and a rival.
"""

from typing import Any

import numpy as np

from oddsmith.design.arrays import Floats, Mask, namespace
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.rank import ALIASED, Contrast

# Relative to the terms that it sums, a move this small is zero.
_ROUNDING = 1e-9


def members(data: Dataset) -> Floats:
    """Each class's share of each row."""
    response = data.response
    return (
        1.0 * response if response.ndim > 1 else namespace(response).stack([1 - response, response])
    )


def by_class(predictor: Floats) -> Floats:
    if predictor.ndim > 1:
        return predictor
    xp = namespace(predictor)
    return xp.stack([xp.zeros_like(predictor), predictor])


def margins(data: Dataset, predictor: Floats) -> Floats:
    predictor = by_class(predictor)
    return namespace(predictor).sum(members(data) * predictor, axis=0) - predictor


def all_pairs(data: Dataset) -> Mask:
    """Those that count: a row of no weight has no rivals, and one of mixed outcome has one."""
    shares = members(data)
    pairs = shares.argmax(axis=0) != np.arange(len(shares))[:, None]
    return pairs if data.weights is None else pairs & (data.weights > 0)


def contrasts(data: Dataset, pairs: Mask) -> list[tuple[Contrast, int, Any]]:
    """The pairs by own class and rival, each group with its rival and its rows.

    The first class has no coefficients here, as only differences between classes matter.
    """
    own, signs, groups = members(data).argmax(axis=0), np.eye(len(pairs))[:, 1:], []
    for rival, marked in enumerate(pairs):
        rows = np.flatnonzero(marked)
        classes = own[rows]
        for each in np.flatnonzero(np.bincount(classes)):
            chosen = rows[classes == each]
            groups.append((Contrast(data.take(chosen), signs[each] - signs[rival]), rival, chosen))
    return groups


def moves(contrast: Contrast, directions: Floats) -> Any:
    """How far each direction moves each row's margin, as a sparse array without rounding error."""
    from scipy import sparse

    along: Any = contrast.along(directions)
    sizes: Any = Contrast(contrast.data, np.abs(contrast.signs)).along(np.abs(directions))
    # Values were rounded as the user stored them, before any centring.
    least = ALIASED * np.abs(contrast.data.design.center) @ sizes
    used = np.flatnonzero(sizes.any(axis=1))
    if not len(used):
        return sparse.csr_array((contrast.data.design.rows, directions.shape[1]))
    data, along, sizes = contrast.data.select(used), along[used], _ROUNDING * sizes[used]
    if data.design.others:
        along, sizes = sparse.csr_array(along), sparse.csr_array(sizes)

    def of_batch(batch: Dataset) -> Any:
        rows = batch.design.matrix()
        moved = rows @ along
        moved = sparse.csr_array(moved * (abs(moved) > abs(rows) @ sizes))
        moved.data[np.abs(moved.data) <= least[moved.indices]] = 0.0
        moved.eliminate_zeros()
        return moved

    return sparse.vstack(list(data.each(of_batch)), format="csr")
