"""Pairs of a row and a rival class, and how directions move their margins.

An array of margins has a row for each class, and a mask of that shape picks pairs.
"""

from typing import Any

import numpy as np

from oddsmith.glm.dataset import Dataset
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.solve.rank import ALIASED, Contrast
from oddsmith.util.memory import require_memory

# Relative to the terms that it sums, a move this small is zero.
_ROUNDING = 1e-9


def all_pairs(data: Dataset, members: Floats) -> Mask:
    """Those that count: a row of no weight has no rivals, and one of mixed outcome has one."""
    pairs = members.argmax(axis=0) != np.arange(len(members))[:, None]
    return pairs if data.weights is None else pairs & (data.weights > 0)


def contrasts(data: Dataset, members: Floats, pairs: Mask) -> list[tuple[Contrast, Indices]]:
    """The pairs by own class and rival, each group with its places in the flattened mask.

    The first class has no coefficients here, as only differences between classes matter.
    """
    own, signs, groups = members.argmax(axis=0), np.eye(len(pairs))[:, 1:], []
    for rival, marked in enumerate(pairs):
        rows = np.flatnonzero(marked)
        classes = own[rows]
        for each in np.flatnonzero(np.bincount(classes)):
            chosen = rows[classes == each]
            contrast = Contrast(data.take(chosen), signs[each] - signs[rival])
            groups.append((contrast, rival * len(own) + chosen))
    return groups


def moves(data: Dataset, members: Floats, pairs: Mask, directions: Floats) -> tuple[Any, Indices]:
    """How far each direction moves each pair's margin, as a CSR array, and the pairs' places."""
    from scipy import sparse

    found = [sparse.csr_array((0, directions.shape[1]))]
    places: list[Indices] = [np.empty(0, np.intp)]
    for contrast, own in contrasts(data, members, pairs):
        found.append(_moves(contrast, directions))
        places.append(own)
        entries = sum(each.nnz for each in found)
        require_memory(60 * entries, "The test for separation", "Add an l2 penalty.")
    return stacked(*found), np.concatenate(places)


def stacked(*moves: Any) -> Any:
    from scipy import sparse

    some = [each for each in moves if each.shape[0]] or moves[:1]
    return sparse.vstack(some, format="csr") if some[1:] else some[0]


def _moves(contrast: Contrast, directions: Floats) -> Any:
    """With zeros in place of rounding error."""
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

    return stacked(*data.each(of_batch))
