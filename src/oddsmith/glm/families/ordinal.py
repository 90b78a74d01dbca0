"""Ordered classes, by proportional odds: logit P(Y <= j) = cut[j] - predictor.

With `a` and `b` the cuts above and below a row's class, less its predictor, its likelihood is
`expit(a) * expit(-b) * (1 - exp(b - a))`. That is two logistic rows, and a factor for the gap
between two cuts. So the solvers fit it as a logistic model, with a term for the gaps.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import log_expit

from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.families.base import Family, Residuals
from oddsmith.glm.families.binomial import Logistic
from oddsmith.glm.sums import Pass, Sums
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.util.caching import cached_property
from oddsmith.util.memory import require_memory

FEW_LEVELS = 20
"""With more, each level is so unlikely that the outcome is better taken as a measurement."""
# The loss of cuts that are out of order. It is finite, so that a step is shortened gently.
_CROSSED = 1e200
# Up to so many cuts are quickest as dense columns. Past so many, they are eliminated as a chain.
_FEW_CUTS, MANY_CUTS = 12, 500


@dataclass(frozen=True)
class Ordinal(Logistic):
    """The response is the position of the class. Predictions need the fitted `cuts`."""

    cuts: Floats = field(default_factory=lambda: np.empty(0), compare=False)

    name, unit = "ordinal", "cuts"
    has_event = has_firth = False

    @property
    def rowwise(self) -> Family:
        return Logistic()

    def arranged(self, part: Dataset, classes: int, is_robust: bool, is_penalized: bool) -> Dataset:
        """A sandwich needs the whole of the cuts' covariance, which a chain would not keep."""
        return at_cuts(classes - 1, not is_robust, part)

    def sums(self, rows: Dataset, asked: Pass) -> Sums:
        sums, gaps = self.rowwise.sums(rows, asked), rows.once(_gaps_of)
        loss, gradient, curved = gaps.derivatives(asked.coefficients)
        sums.loss, sums.gradient = sums.loss + loss, sums.gradient + gradient
        if sums.gram is not None:
            extra = curved @ gaps.rows
            sums.gram = _plus_curvature(sums.gram, extra, asked.levels, rows.design.has_chain)
        if sums.moments is not None:
            sums.moments[0] += (curved * gaps.rows.T).sum(axis=1)
        return sums

    def residuals(self, batch: Dataset, coefficients: Floats) -> Residuals:
        predictor, firsts = batch.predictor(coefficients), _pairs(batch)
        _, slope, curvature = self.loss_derivatives(predictor, batch.response)
        of_gaps = _gap_loss(predictor[firsts] - predictor[firsts + 1])[1]
        slope[firsts] += of_gaps
        slope[firsts + 1] -= of_gaps
        return Residuals(slope, curvature)

    def joint_curvature(self, batch: Dataset, coefficients: Floats) -> tuple[Indices, Floats]:
        predictor, paired = batch.predictor(coefficients), _pairs(batch)
        firsts = np.flatnonzero(np.diff(np.asarray(batch.owners), prepend=-1))
        has_two = np.isin(firsts, paired)
        places = np.column_stack([firsts, np.where(has_two, firsts + 1, -1)])
        own = np.append(self.loss_derivatives(predictor, batch.response)[2], 0.0)
        hessians = own[places][..., None] * np.eye(2)
        of_gaps = _gap_loss(predictor[paired] - predictor[paired + 1])[2]
        hessians[has_two] += of_gaps[:, None, None] * np.array([[1, -1], [-1, 1]])
        return places, hessians

    def null_fit(self, data: RowSource) -> tuple[Floats, float] | None:
        if data.has_offset:
            return None
        weights = class_weights(data)
        return np.zeros(()), float(weights @ np.log(weights.sum() / weights))

    def null_model(self, data: RowSource) -> tuple[Family, RowSource]:
        is_cut = data.design.positions < len(class_weights(data)) - 1
        return self, data.select(np.flatnonzero(is_cut))

    def own_start(self, data: RowSource, coefficients: Floats) -> Floats:
        """Cuts must start in order."""
        return marginal_cuts(data, data.median_offset)

    def risk_slopes(self, predictor: Floats, bounding: Indices) -> Floats:
        """The derivatives of each band's risk in the cut below it and in the cut above.

        `bounding` are the cuts between the bands. The derivative in the predictor is minus the sum.
        """
        densities = np.pad(self.link.slope(self.cuts[bounding, None] - predictor), ((1, 1), (0, 0)))
        return np.stack([-densities[:-1], densities[1:]], axis=1)

    def response(self, places: Indices, classes: int, event: int) -> Any:
        return places.astype(np.float64)

    def probabilities(self, predictor: Any, event: int) -> Any:
        return np.exp(self.log_probabilities(predictor, event))

    def log_probabilities(self, predictor: Any, event: int) -> Any:
        size = 24 * len(predictor) * len(self.cuts)
        require_memory(size, "A risk for every level of each row", "Score fewer rows at a time.")
        ends, found = self.cuts[:, None] - predictor, np.zeros((len(self.cuts) + 1, len(predictor)))
        found[:-1] = log_expit(ends)
        found[1:] += found[:-1] - ends
        found[1:-1] -= _gap_loss(np.diff(self.cuts))[0][:, None]
        return found.T

    def predicted(self, predictor: Any, event: int, threshold: float) -> Any:
        """The likeliest of a few levels, and the median of many."""
        if len(self.cuts) < FEW_LEVELS:
            return self.log_probabilities(predictor, event).argmax(axis=1)
        return np.searchsorted(self.cuts, predictor, side="right")


@dataclass(frozen=True)
class AtCuts(Dataset):
    """A case is an event at the cut below its class, and then no event at the cut above.

    The two rows have one owner, and their link is the class. The cuts are the first coefficients.
    """

    @cached_property
    def total_weight(self) -> float:
        return float(self.by_case.sum())

    @cached_property
    def by_case(self) -> Floats:
        """The weights, with zero on the second row of any case that has two."""
        assert self.owners is not None
        return self.weighted(1.0 * (np.diff(self.owners, prepend=-1) != 0))


def at_cuts(cuts: int, may_chain: bool, part: Dataset) -> AtCuts:
    """Two logistic rows for each of some rows whose response is the position of their class."""
    places, design = part.response.astype(np.intp), part.design
    cases, upper = np.divmod(np.flatnonzero(np.column_stack([places > 0, places < cuts])), 2)
    own, dense = places[cases] - 1 + upper, design.dense
    if cuts <= _FEW_CUTS:
        values = np.empty((cuts + dense.width, len(cases)))
        np.multiply(own == np.arange(cuts)[:, None], -1.0, out=values[:cuts])
        dense.entries().T.take(cases, axis=1, out=values[cuts:], mode="clip")
        others = tuple(block.take(cases) for block in design.others)
        wide = Dense(values.T, compiled=dense.compiled)
        design = Design(wide, others, np.r_[np.arange(cuts), design.positions])
    else:
        from scipy import sparse

        from oddsmith.linalg.sparse import Chain, Sparse

        kind, design = Chain if may_chain and cuts > MANY_CUTS else Sparse, design.take(cases)
        entries = -np.ones(len(own)), own, np.arange(len(own) + 1)
        block = kind(sparse.csr_array(entries, (len(own), cuts)), compiled=dense.compiled)
        design = Design(
            design.dense.loaded(), (*design.others, block), np.r_[design.positions, np.arange(cuts)]
        )
    rows = replace(part, design=part.design.select(np.arange(0))).take(cases)
    given = rows.weighted(np.ones(len(cases))) if rows.copies is None else rows.copies
    changes: dict[str, Any] = {
        "design": design,
        "response": 1.0 - upper,
        "links": places[cases],
        "copies": given,
    }
    changes["owners"] = cases
    return AtCuts(**rows.__getstate__() | changes)


def class_weights(data: RowSource) -> Floats:
    """The total weight of each class, from rows that are `AtCuts`."""

    def of(part: Any) -> Any:
        return np.bincount(part.links, part.by_case)

    def merge(one: Floats, other: Floats) -> Floats:
        size = max(len(one), len(other))
        return np.pad(one, (0, size - len(one))) + np.pad(other, (0, size - len(other)))

    return data.parts.reduce(of, merge)


def marginal_cuts(data: RowSource, offset: float) -> Floats:
    """Coefficients that give every row the classes' own shares."""
    weights, positions = class_weights(data), data.design.positions
    cuts = np.log(np.cumsum(weights)[:-1]) - np.log(np.cumsum(weights[::-1])[-2::-1])
    return np.pad(cuts + offset, (0, max(positions.max() + 1 - len(cuts), 0)))[positions]


@dataclass(frozen=True)
class _CutGaps:
    """The likelihood's factors for the gaps between neighbouring cuts.

    A case's two rows differ only in their cuts, so one case stands for all of its class.
    """

    rows: Any
    """For each class, the difference of those two rows in the design. It may be sparse."""
    weights: Floats

    @classmethod
    def of(cls, batch: Dataset) -> "_CutGaps":
        assert batch.links is not None
        firsts, weights = _pairs(batch), batch.weighted(np.ones(batch.design.rows))
        totals: Any = np.bincount(
            batch.links[firsts], np.minimum(weights[firsts], weights[firsts + 1])
        )
        chosen = np.empty(len(totals), np.intp)
        chosen[batch.links[firsts]] = firsts
        chosen, design = chosen[totals > 0], batch.design
        return cls(
            design.take(chosen).matrix() - design.take(chosen + 1).matrix(), totals[totals > 0]
        )

    def derivatives(self, coefficients: Floats) -> tuple[float, Floats, Any]:
        """Their loss, its gradient, and the rows times their curvature."""
        loss, slope, curvature = _gap_loss(self.rows @ coefficients)
        pull = (self.weights * slope) @ self.rows
        return float(self.weights @ loss), pull, self.rows.T * (self.weights * curvature)


def _plus_curvature(gram: Floats, extra: Any, levels: slice | None, chained: bool) -> Floats:
    """Beside any `levels` the matrix is bordered, and for a chain it gains the row of its links."""
    if levels is None and isinstance(extra, np.ndarray):
        return gram + extra
    extra = extra.tocoo()
    rows, columns, values = extra.row, extra.col, extra.data
    if levels and chained:  # Every entry is among the cuts.
        gram = np.insert(gram, -1, 0.0, axis=0)
        kept = columns >= rows
        rows, columns, values = -1 - (columns - rows)[kept], rows[kept], values[kept]
    elif levels:
        rows = rows - (levels.stop - levels.start) * (rows >= levels.stop)
    np.add.at(gram, (rows, columns), values)
    return gram


def _pairs(batch: Dataset) -> Indices:
    """The first row of each case that has two."""
    assert batch.owners is not None
    return np.flatnonzero(batch.owners[1:] == batch.owners[:-1])


def _gap_loss(gaps: Floats) -> tuple[Floats, Floats, Floats]:
    """The loss from the gap between a row's two cuts, and its two derivatives in that gap."""
    safe = np.where(gaps > 0, gaps, 1.0)
    share = -np.expm1(-safe)
    pull = np.exp(-safe) / share
    return np.where(gaps > 0, -np.log(share), _CROSSED), -pull, pull / share


def _gaps_of(rows: Dataset) -> _CutGaps:
    """`Dataset.once` keeps a result for as long as its function lives, which a method does not."""
    return _CutGaps.of(rows)
