"""What one pass learns from some rows. Sums from any rows add up to those of the whole."""

from dataclasses import dataclass
from functools import cache, partial, reduce
from itertools import combinations
from math import ceil, comb, prod
from typing import Any

import numpy as np

from oddsmith.glm.families import Family
from oddsmith.glm.families.grouped import Grouped
from oddsmith.linalg.arrays import Floats, Indices, beside, namespace, to_host
from oddsmith.linalg.matrix import Design
from oddsmith.solve.passes.cuts import Gaps, add_curvature, gap_residuals
from oddsmith.solve.passes.dataset import Dataset, Source
from oddsmith.solve.passes.derivatives import Curvature, plain_terms
from oddsmith.solve.passes.groups import group_terms

_GOLDEN = (5**0.5 - 1) / 2
_PAIRED_ENTRIES, _FEW_CLASSES = 2**16, 6


# A row of a group has no loss of its own. This sets off no rule that looks at the worst.
_UNKNOWN_LOSS = 1.0

EXACT, DIAGONAL = Curvature(), Curvature(rate=0.0)


@dataclass
class Sums:
    loss: float
    gradient: Floats
    worst_loss: float
    """The largest loss of any one row, unweighted."""
    longest_row: float | None = None
    """At least the length of every row, as `Curvature` defines it."""
    gram: Floats | None = None
    """The loss's Hessian. With several classes it has a block for each pair."""
    moments: Floats | None = None
    """In place of it, its diagonal and its first row."""

    def absorbing(self, other: "Sums") -> "Sums":
        """Adds in place, and on a device if that is where the sums are."""
        xp = namespace(self.gradient)
        self.loss += other.loss
        self.gradient += other.gradient
        self.worst_loss = xp.maximum(self.worst_loss, other.worst_loss)
        if self.longest_row is not None:
            self.longest_row = xp.maximum(self.longest_row, other.longest_row)
        if self.gram is not None and other.gram is not None:
            self.gram += other.gram
        if self.moments is not None and other.moments is not None:
            self.moments += other.moments
        return self

    def fetched(self) -> "Sums":
        """On the host. From a device they come in one transfer, so a pass waits only once."""
        if (xp := namespace(self.gradient)) is not np:
            parts = {name: each for name, each in vars(self).items() if each is not None}
            flat = to_host(xp.concat([xp.reshape(each, (-1,)) for each in parts.values()]))
            for name, each in parts.items():
                size = prod(each.shape)
                vars(self)[name], flat = flat[:size].reshape(tuple(each.shape))[()], flat[size:]
        self.loss, self.worst_loss = float(self.loss), float(self.worst_loss)
        return self


def pass_sums(
    data: Source,
    family: Family,
    coefficients: Floats,
    curvature: Curvature | None,
    levels: slice | None = None,
) -> Sums:
    """One pass over the rows. Beside any `levels` the Hessian is as `bordered_gram` gives it."""
    rate = 0.0 if curvature is None else curvature.rate
    # Leverages add up to the number of coefficients, so a sketch takes about this share of rows.
    expected = rate * coefficients.size / (data.design.rows or 1)

    def of_share(share: Dataset) -> Sums:
        if isinstance(family, Grouped):
            terms, gradient = group_terms(family, share, coefficients, bool(rate))
            return Sums(terms.loss, gradient, _UNKNOWN_LOSS, gram=terms.hessian)
        sums = of_rows(share, family.rowwise)
        return _with_gaps(sums, share, coefficients, levels) if family.unit == "cuts" else sums

    def of_rows(share: Dataset, family: Family) -> Sums:
        if share.is_one_batch:
            sums, coupling, lengths = _first(share, family, coefficients, curvature)
        else:
            batches = [_first(batch, family, coefficients, curvature) for batch in share.batches]
            parts, *by_row = zip(*batches, strict=True)
            sums = reduce(Sums.absorbing, parts)
            coupling, lengths = (namespace(each[0]).concat(each, axis=-1) for each in by_row)
        if rate and coupling.ndim == 1:
            design, weights = _sketch(share.design, coupling, lengths, rate, expected)
            own = partial(design.bordered_gram, levels=levels) if levels else design.gram
            sums.gram = own(weights, rate == np.inf)
        elif rate:
            at_once = pairs_at_once(share.design, coupling.shape[0], rate)
            of_pairs = _all_pairs if at_once else _pair_by_pair
            sums.gram = of_pairs(share, coupling, lengths, rate, expected)
        return sums

    if isinstance(data, Dataset) and data.is_one_batch:
        return of_share(data).fetched()
    side = coefficients.size - (levels.stop - levels.start if levels else 0)
    return data.total(of_share, Sums.absorbing, side * coefficients.size * bool(rate)).fetched()


def residuals(batch: Dataset, family: Family, coefficients: Floats) -> tuple[Floats, Floats]:
    """The loss's derivative in each row's predictor, and the row's own curvature, unweighted."""
    predictor = batch.predictor(coefficients)
    _, residual, curvature = family.loss_derivatives(predictor, batch.response)
    if isinstance(family, Grouped):
        residual = group_terms(family, batch, coefficients, False)[0].residual
    elif family.unit == "cuts":
        residual += gap_residuals(batch, predictor)
    return residual, curvature


def _with_gaps(sums: Sums, share: Dataset, coefficients: Floats, levels: slice | None) -> Sums:
    gaps = share.once(_gaps_of)
    loss, gradient, curved = gaps.terms(coefficients)
    sums.loss, sums.gradient = sums.loss + loss, sums.gradient + gradient
    if sums.gram is not None:
        sums.gram = add_curvature(sums.gram, curved @ gaps.rows, levels, share.design.has_chain)
    if sums.moments is not None:
        sums.moments[0] += (curved * gaps.rows.T).sum(axis=1)
    return sums


def _gaps_of(share: Dataset) -> Gaps:
    return Gaps.of(share)


def _first(
    batch: Dataset, family: Family, coefficients: Floats, curvature: Curvature | None
) -> tuple[Sums, Floats, Floats]:
    """Everything but the Hessian, and what that needs of each row."""
    design, terms_of = batch.design, plain_terms
    if design.dense.compiled and family.compiles:
        from oddsmith.solve.passes.fused import fused_terms as terms_of
    scales = None if curvature is None else curvature.scales
    moments = curvature is not None and curvature.has_moments
    terms = terms_of(batch, family, coefficients, curvature)
    sums = Sums(terms.loss, design.totals(terms.residual, terms.gradient), terms.worst_loss)
    lengths = terms.lengths
    if scales is None and not moments:
        return sums, terms.coupling, lengths

    squared = design.squared_others()
    if scales is not None:
        lengths = lengths + squared.predict_others(scales) if design.others else lengths
        sums.longest_row = namespace(lengths).max(lengths)
    if moments:
        sums.moments = namespace(terms.second).stack(
            [squared.totals(terms.second, terms.squares), design.totals(terms.second, terms.firsts)]
        )
    return sums, terms.coupling, lengths


def pairs_at_once(design: Design, classes: int, rate: float) -> bool:
    """Whether one large product is quicker than a Gram matrix for each pair of classes.

    On a device it always is, as starting a small product there takes longer than working it out.
    """
    suits = not design.others and (classes > _FEW_CLASSES or not design.dense.compiled)
    return design.dense.on_device or (suits and rate == np.inf)


def _all_pairs(data: Dataset, shares: Floats, lengths: Floats, rate: float, share: float) -> Floats:
    """What `_pair_by_pair` gives, from one Gram matrix: of the columns times each share."""
    xp, classes, width = namespace(shares), shares.shape[0], data.design.width
    design, weights = data.design, data.weights
    if rate < np.inf:
        leverages = xp.sum(shares * (1 - shares) * lengths, axis=0)
        taken, weights = _drawn(data.weighted(xp.ones_like(leverages)), leverages, rate, share)
        if taken is not None:
            design, shares = design.take(taken), xp.take(shares, taken, axis=1)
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
