"""What one pass learns from some rows. Sums from any rows add up to those of the whole."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.design.matrix import Design
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.families import Family
from oddsmith.engine.rows import plain_terms


@dataclass(frozen=True)
class Curvature:
    """A request for the Hessian: exact, sketched from the rows that weigh most, or its diagonal.

    A row's length is `sum(scales * row**2)`. With `scales` the inverse diagonal of an earlier
    Hessian, length times curvature is close to the row's leverage. A sketch takes each row with
    probability `rate` times that, and weights it by the inverse, so rare flags are never missed.
    """

    scales: Floats | None = None
    rate: float = np.inf
    """About the rows taken for each coefficient. 0 asks for the diagonal alone."""
    renews: bool = True
    """Whether it is to replace the metric in use, or only to check it."""

    @property
    def exact(self) -> bool:
        return self.rate == np.inf


EXACT, DIAGONAL = Curvature(), Curvature(rate=0.0)


@dataclass
class Sums:
    loss: float
    gradient: Floats
    worst_loss: float
    """The largest loss of any one row, unweighted."""
    longest_row: float = np.inf
    """At least the length of every row, as `Curvature` defines it."""
    gram: Floats | None = None
    """The loss's Hessian. With several classes it has a block for each pair."""
    moments: Floats | None = None
    """In place of it, its diagonal and its first row."""

    def absorb(self, other: "Sums") -> None:
        self.loss += other.loss
        self.gradient += other.gradient
        self.worst_loss = max(self.worst_loss, other.worst_loss)
        self.longest_row = max(self.longest_row, other.longest_row)
        if self.gram is not None and other.gram is not None:
            self.gram += other.gram
        if self.moments is not None and other.moments is not None:
            self.moments += other.moments


def added(parts: Iterable[Sums]) -> Sums:
    remaining = iter(parts)
    total = next(remaining)
    for part in remaining:
        total.absorb(part)
    return total


def pass_sums(
    data: Dataset, family: Family, coefficients: Floats, curvature: Curvature | None
) -> Sums:
    """One pass over the rows."""
    rate = 0.0 if curvature is None else curvature.rate

    def of_share(share: Dataset) -> Sums:
        if share.is_one_batch:
            sums, coupling, lengths = _first(share, family, coefficients, curvature)
        else:
            batches = [_first(batch, family, coefficients, curvature) for batch in share.batches]
            parts, *by_row = zip(*batches, strict=True)
            sums, (coupling, lengths) = added(parts), (np.concatenate(each, -1) for each in by_row)
        if rate:
            sums.gram = _hessian(share, coupling, lengths, rate)
        return sums

    if data.is_one_batch:
        return of_share(data)
    return added(data.map(of_share, result_size=coefficients.size**2 if rate else 0))


def _first(
    batch: Dataset, family: Family, coefficients: Floats, curvature: Curvature | None
) -> tuple[Sums, Floats, Floats]:
    """Everything but the Hessian, and what that needs of each row."""
    design, terms_of = batch.design, plain_terms
    if design.dense.compiled and coefficients.ndim == 1:
        from oddsmith.engine.fused import fused_terms as terms_of
    scales = None if curvature is None else curvature.scales
    moments = curvature is not None and not curvature.rate
    terms = terms_of(batch, family, coefficients, scales, moments)
    sums = Sums(terms.loss, design.totals(terms.residual, terms.gradient), terms.worst_loss)
    lengths = terms.lengths
    if scales is None and not moments:
        return sums, terms.coupling, lengths

    squared = Design(design.dense, tuple(b.squared() for b in design.others), design.positions)
    if scales is not None:
        lengths = lengths + squared.predict_others(scales) if design.others else lengths
        sums.longest_row = float(lengths.max())
    if moments:
        sums.moments = np.array(
            [squared.totals(terms.second, terms.squares), design.totals(terms.second, terms.firsts)]
        )
    return sums, terms.coupling, lengths


def _hessian(data: Dataset, coupling: Floats, lengths: Floats, rate: float) -> Floats:
    """For several classes, `diag(p) - p p'` is the sum over pairs of `p_k p_l (e_k - e_l)**2`.

    So the Hessian is a sum of ordinary Gram matrices, with nothing to cancel. A sketch can take
    each row for only the few pairs that it tells apart.
    """
    if coupling.ndim == 1:
        return _gram(data.design, coupling, lengths, rate)
    classes, width = len(coupling), data.design.width
    hessian = np.zeros((classes, width, classes, width))
    for one, other in combinations(range(classes), 2):
        both: Any = lengths[one] + lengths[other] if rate < np.inf else None
        gram = _gram(data.design, data.weighted(coupling[one] * coupling[other]), both, rate)
        hessian[one, :, other] = hessian[other, :, one] = -gram
        hessian[one, :, one] += gram
        hessian[other, :, other] += gram
    return hessian.reshape(classes * width, -1)


def _gram(design: Design, weights: Floats, lengths: Floats, rate: float) -> Floats:
    if rate == np.inf:
        return design.gram(weights)
    chances = rate * weights * lengths
    taken = np.flatnonzero(chances > _lots(1 << design.rows.bit_length())[: design.rows])
    if not len(taken):
        return np.zeros((design.width, design.width))
    if len(taken) > 0.7 * design.rows:
        return design.gram(weights, precise=False)
    return design.take(taken).gram(weights[taken] / np.minimum(chances[taken], 1), precise=False)


@cache
def _lots(count: int) -> Floats:
    """Multiples of the golden ratio: as even as random draws, and the same in every run."""
    return (np.arange(1, count + 1) * (np.sqrt(5) - 1) / 2 % 1).astype(np.float32)
