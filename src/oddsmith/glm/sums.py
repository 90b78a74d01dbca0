"""One pass over the rows: the summed loss and its derivatives, which add up over any batches."""

from dataclasses import dataclass, replace
from functools import reduce
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.hessians import hessian_of
from oddsmith.linalg.arrays import Floats, namespace, to_host
from oddsmith.linalg.tabulated import ROWS_AT_ONCE

if TYPE_CHECKING:
    from oddsmith.glm.families.base import Family


@dataclass(frozen=True)
class HessianRequest:
    """A request for the Hessian: exact, sketched from the rows that weigh most, or its diagonal.

    A row's length is `sum(scales * row**2)`. With `scales` the inverse diagonal of an earlier
    Hessian, length times curvature is close to the row's leverage. A sketch takes each row with
    probability `rate` times that, and weights it by the inverse, so rare flags are never missed.
    """

    scales: Floats | None = None
    rate: float = np.inf
    """About how many rows a sketch takes for each coefficient. 0 asks for the diagonal alone."""
    renews: bool = True
    """Whether it is to replace the preconditioner in use, or only to check it."""
    sweeps: int = 0
    """If not 0, no matrix is formed, and a step takes at least so many sweeps of the columns."""

    @property
    def exact(self) -> bool:
        return self.rate == np.inf

    @property
    def has_moments(self) -> bool:
        return not self.rate


EXACT, DIAGONAL = HessianRequest(), HessianRequest(rate=0.0)


@dataclass
class Sums:
    loss: float
    gradient: Floats
    worst_loss: float
    """The largest loss of any one row, unweighted."""
    longest_row: float | None = None
    """At least the length of every row, as `HessianRequest` defines it."""
    gram: Floats | None = None
    """The loss's Hessian. With several classes it has a block for each pair."""
    moments: Floats | None = None
    """The Hessian's diagonal and its first row, if those were asked for in its place."""

    def absorbing(self, other: "Sums") -> "Sums":
        """Add other sums to these in place, on a device if that is where they are."""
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
        """The sums on the host. From a device they come in one transfer, so a pass waits once."""
        if (xp := namespace(self.gradient)) is not np:
            parts = {name: each for name, each in vars(self).items() if each is not None}
            flat = to_host(xp.concat([xp.reshape(each, (-1,)) for each in parts.values()]))
            for name, each in parts.items():
                size = prod(each.shape)
                vars(self)[name], flat = flat[:size].reshape(tuple(each.shape))[()], flat[size:]
        self.loss, self.worst_loss = float(self.loss), float(self.worst_loss)
        return self


class Pass(NamedTuple):
    """What a pass asks of each share of the rows."""

    coefficients: Floats
    request: HessianRequest | None
    levels: slice | None = None
    """Columns beside which the Hessian is as `bordered_gram` gives it."""
    sketched_share: float = 1.0
    """About the share of the rows that a sketch takes."""


def pass_sums(
    data: RowSource,
    family: "Family",
    coefficients: Floats,
    request: HessianRequest | None,
    levels: slice | None = None,
) -> Sums:
    """The sums of all the rows, which the family must have `arranged`."""
    rate = 0.0 if request is None else request.rate
    # Leverages add up to the number of coefficients.
    asked = Pass(coefficients, request, levels, rate * coefficients.size / (data.design.rows or 1))
    if isinstance(data, Dataset) and data.is_one_batch:
        return family.sums(data, asked).fetched()
    side = coefficients.size - (levels.stop - levels.start if levels else 0)
    entries = side * coefficients.size if rate else 0
    return data.total(lambda rows: family.sums(rows, asked), Sums.absorbing, entries).fetched()


def row_sums(rows: Dataset, family: "Family", asked: Pass) -> Sums:
    """The sums of rows that each have a loss of their own."""
    coefficients, request, levels, share = asked
    if rows.design.tabulated:
        # With many levels a piece's Gram matrix is large, and would cost more than its rows.
        size = min(max(ROWS_AT_ONCE, 4 * rows.design.width * bool(levels)), 4 * ROWS_AT_ONCE)
        pieces = rows.cut(size) if rows.design.rows > 2 * size else [rows]
        written = (replace(e, design=e.design.written_out(), is_batch=True) for e in pieces)
        return reduce(Sums.absorbing, (row_sums(each, family, asked) for each in written))
    if rows.is_one_batch or family.has_kernel(rows):
        sums, coupling, lengths = _batch_sums(rows, family, coefficients, request)
    else:
        batches = [_batch_sums(batch, family, coefficients, request) for batch in rows.batches]
        parts, *by_row = zip(*batches, strict=True)
        sums = reduce(Sums.absorbing, parts)
        coupling, lengths = (namespace(each[0]).concat(each, axis=-1) for each in by_row)
    if request and request.rate:
        sums.gram = hessian_of(rows, coupling, lengths, request.rate, share, levels)
    return sums


def _batch_sums(
    batch: Dataset, family: "Family", coefficients: Floats, request: HessianRequest | None
) -> tuple[Sums, Floats, Floats]:
    """All the sums but the Hessian, and the coupling and length of each row, which that needs."""
    design = batch.design
    scales = None if request is None else request.scales
    moments = request is not None and request.has_moments
    terms = family.derivatives(batch, coefficients, request)
    sums = Sums(terms.loss, design.totals(terms.residual, terms.gradient), terms.worst_loss)
    lengths = terms.lengths
    if scales is not None:
        sums.longest_row = terms.longest_row
        if design.others:
            lengths = lengths + design.squared_others().predict_others(scales)
            sums.longest_row = lengths.max()
    if moments:
        others = [block.moments(terms.second) for block in design.others]
        sums.moments = np.concatenate([terms.moments, *others], -1) if others else terms.moments
    return sums, terms.coupling, lengths


class Derivatives(NamedTuple):
    """Of each row's loss in its predictor, and the dense block's share of their sums."""

    loss: float
    worst_loss: float
    residual: Floats
    """Weighted, as is `second`."""
    second: Floats
    coupling: Floats
    """What the Hessian is built from: `second`, or for several classes their probabilities."""
    lengths: Floats
    """This and what follows are of the dense block alone, and mean nothing unless asked for."""
    longest_row: float
    gradient: Floats
    moments: Floats


_UNASKED = np.empty(0)


def row_derivatives(
    batch: Dataset, family: "Family", coefficients: Floats, request: HessianRequest | None
) -> Derivatives:
    """If asked, also the rows' lengths, and the moments `second @ Z**2` and `second @ Z`."""
    design, scales = batch.design, None if request is None else request.scales
    moments = request is not None and request.has_moments
    dense, span = design.dense.loaded(), slice(design.dense.width)
    predictor = dense.predict(coefficients[..., span])
    if design.others:
        predictor += design.predict_others(coefficients)
    if batch.offset is not None:
        predictor += batch.offset
    loss, residual, coupling = family.loss_derivatives(predictor, batch.response)
    residual = batch.weighted(residual)
    second = batch.weighted(family.diagonal(coupling)) if request else _UNASKED
    xp = namespace(loss)
    total: Any = xp.sum(loss) if batch.weights is None else loss @ batch.weights
    counted = loss if batch.weights is None else loss * xp.sign(batch.weights)
    lengths = _UNASKED if scales is None else dense.squared().predict(scales[..., span])
    return Derivatives(
        total,
        xp.max(counted),
        residual,
        second,
        coupling if coupling.ndim > 1 else second,
        lengths,
        0.0 if scales is None else xp.max(lengths),
        dense.totals(residual),
        dense.moments(second) if moments else _UNASKED,
    )
