"""The Hessian of some rows from their curvatures: exact, or sketched from a sample of them.

A `rate` and the rows' `lengths` are as `HessianRequest` defines them. `share` is about the share of
the rows that a sketch will take.
"""

from functools import cache, partial
from itertools import combinations
from math import ceil, comb
from typing import Any

import numpy as np

from oddsmith import native
from oddsmith.glm.dataset import Dataset
from oddsmith.linalg.arrays import Floats, Indices, beside, for_kernel, namespace
from oddsmith.linalg.matrix import Design

_GOLDEN = (5**0.5 - 1) / 2
_PAIRED_ENTRIES, _FEW_CLASSES, _FEW_COLUMNS = 2**16, 3, 32


def hessian_of(
    data: Dataset,
    coupling: Floats,
    lengths: Floats,
    rate: float,
    share: float,
    levels: slice | None,
) -> Floats:
    """`coupling` is the rows' weighted curvature or, with several classes, their probabilities."""
    if coupling.ndim > 1:
        at_once = pairs_at_once(data.design, coupling.shape[0])
        return (_all_pairs if at_once else _pair_by_pair)(data, coupling, lengths, rate, share)
    design, weights = _sketch(data.design, coupling, lengths, rate, share)
    gram = partial(design.bordered_gram, levels=levels) if levels else design.gram
    return gram(weights, rate == np.inf)


def pairs_at_once(design: Design, classes: int) -> bool:
    """Whether one large product is quicker than a Gram matrix for each pair of classes.

    On a device it always is, as starting a small product there takes longer than working it out.
    """
    is_wide = design.dense.compiled and classes <= _FEW_CLASSES and design.width > _FEW_COLUMNS
    return design.dense.on_device or not (design.others or is_wide)


def _all_pairs(data: Dataset, shares: Floats, lengths: Floats, rate: float, share: float) -> Floats:
    """What `_pair_by_pair` gives, from one product. A sketch takes a row for all its classes."""
    xp, classes, width = namespace(shares), shares.shape[0], data.design.width
    design, weights = data.design, data.weights
    if rate < np.inf:
        leverages = xp.sum(shares * (1 - shares) * lengths, axis=0)
        weights, equations = data.weighted(xp.ones_like(leverages)), classes - 1
        taken, weights = _drawn(weights, leverages, rate / equations, share / equations)
        if taken is not None:
            design, shares = design.take(taken), xp.take(shares, taken, axis=1)
    if design.dense.compiled and design.intercept:
        hessian, given = np.empty((classes * width,) * 2), map(for_kernel, (weights, shares))
        native.run("classes.hessian", *design.dense.kernel_arguments(), *given, hessian)
        return hessian
    # The Gram matrix of the columns times each share has every block between two classes.
    if weights is not None:
        shares = shares * xp.sqrt(weights)
    shares = xp.astype(shares, xp.float64 if rate == np.inf else xp.float32, copy=False)
    # No larger than the cache, or on a device than the batch.
    entries = data.design.stored if design.dense.on_device else _PAIRED_ENTRIES
    total, size = 0.0, max(entries // (classes * width), classes * width)
    for start in range(0, design.rows, size):
        rows = slice(start, min(start + size, design.rows))
        columns = xp.astype(design.take(rows).matrix().T, shares.dtype, copy=False)
        spread = xp.reshape(shares[:, None, rows] * columns, (classes * width, -1))
        total += spread @ spread.T
    same = beside(shares, np.eye(classes)[:, None, :, None])
    blocks = xp.astype(xp.reshape(total, (classes, width, classes, width)), xp.float64) * (same - 1)
    blocks -= same * xp.sum(blocks, axis=2, keepdims=True)
    return xp.reshape(blocks, (classes * width, -1))


def _pair_by_pair(
    data: Dataset, coupling: Floats, lengths: Floats, rate: float, share: float
) -> Floats:
    """For several classes, `diag(p) - p p'` is the sum over pairs of `p_k p_l (e_k - e_l)**2`.

    So the Hessian is a sum of ordinary Gram matrices, with nothing to cancel. A sketch can take
    each row for only the few pairs that it tells apart.
    """
    xp, classes = namespace(coupling), range(coupling.shape[0])
    blocks: list[list[Any]] = [[0.0] * len(classes) for _ in classes]
    for one, other in combinations(classes, 2):
        both: Any = lengths[one, :] + lengths[other, :] if rate < np.inf else None
        weights = data.weighted(coupling[one, :] * coupling[other, :])
        # Twice an even share, as some pairs are far more often confused than others.
        design, weights = _sketch(
            data.design, weights, both, rate, 2 * share / comb(len(classes), 2)
        )
        gram = design.gram(weights, rate == np.inf)
        blocks[one][other] = blocks[other][one] = -gram
        blocks[one][one] += gram
        blocks[other][other] += gram
    return xp.concat([xp.concat(row, axis=1) for row in blocks], axis=0)


def _sketch(
    design: Design, weights: Floats, lengths: Floats, rate: float, share: float
) -> tuple[Design, Floats]:
    """Some rows, and the weights with which they stand for all."""
    if rate == np.inf:
        return design, weights
    taken, weights = _drawn(weights, lengths, rate, share)
    return design if taken is None else design.take(taken), weights


def _drawn(
    weights: Floats, lengths: Floats, rate: float, share: float
) -> tuple[Indices | None, Floats]:
    """The rows of a sketch, or `None` for all, and their weights."""
    xp, rows = namespace(weights), weights.shape[0]
    chances, lots = rate * weights * lengths, _lots(rows, weights)
    if xp is np:
        taken = np.flatnonzero(chances > lots)
    else:
        # Counting them would wait for the device. Priority sampling takes a fixed number instead.
        order = xp.argsort(-chances / lots)[: min(ceil(share * rows) + 1, rows)]
        taken, bar = order[:-1], xp.take(chances / lots, order[-1:])
        chances = xp.where(chances < bar, chances / bar, 1.0)
    if not taken.shape[0]:
        return beside(weights, np.arange(1)), 0.0 * weights[:1]
    if taken.shape[0] > 0.7 * rows:
        return None, weights
    return taken, xp.take(weights, taken) / xp.clip(xp.take(chances, taken), 1e-300, 1.0)


def _lots(count: int, like: Any) -> Any:
    """Multiples of the golden ratio: as even as random draws, and the same in every run."""
    if (xp := namespace(like)) is np:
        return _host_lots(1 << count.bit_length())[:count]
    return xp.arange(1, count + 1, dtype=xp.float64, device=like.device) * _GOLDEN % 1.0


@cache
def _host_lots(count: int) -> Floats:
    return (np.arange(1, count + 1) * _GOLDEN % 1).astype(np.float32)
