"""Rows of ordered classes as logistic rows, one for each cut beside the class; and their gaps."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oddsmith.glm.families.ordinal import Ordinal
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.solve.passes.dataset import Dataset, Source
from oddsmith.util.caching import cached_property

# Up to so many cuts are quickest as dense columns. Past so many, they are eliminated as a chain.
_FEW_CUTS, MANY_CUTS = 12, 500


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
        """The weights, with each case's on its first row alone."""
        assert self.owners is not None
        return self.weighted(1.0 * (np.diff(self.owners, prepend=-1) != 0))


def at_cuts(cuts: int, may_chain: bool, part: Dataset) -> AtCuts:
    """From rows whose response is the position of their class."""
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


def class_weights(data: Source) -> Floats:
    def of(part: Any) -> Any:
        return np.bincount(part.links, part.by_case)

    def merge(one: Floats, other: Floats) -> Floats:
        size = max(len(one), len(other))
        return np.pad(one, (0, size - len(one))) + np.pad(other, (0, size - len(other)))

    return data.parts.reduce(of, merge)


def marginal_cuts(data: Source, offset: float) -> Floats:
    """Coefficients that give every row the classes' own shares."""
    weights, positions = class_weights(data), data.design.positions
    cuts = np.log(np.cumsum(weights)[:-1]) - np.log(np.cumsum(weights[::-1])[-2::-1])
    return np.pad(cuts + offset, (0, max(positions.max() + 1 - len(cuts), 0)))[positions]


@dataclass(frozen=True)
class Gaps:
    """A case's two rows differ only in their cuts, so one case stands for all of its class."""

    rows: Any
    """The difference, in whatever columns the rows now have. It may be sparse."""
    weights: Floats

    @classmethod
    def of(cls, batch: Dataset) -> "Gaps":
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

    def terms(self, coefficients: Floats) -> tuple[float, Floats, Any]:
        """Their loss, its gradient, and the rows times their curvature."""
        loss, slope, curvature = Ordinal.gap_terms(self.rows @ coefficients)
        pull = (self.weights * slope) @ self.rows
        return float(self.weights @ loss), pull, self.rows.T * (self.weights * curvature)


def add_curvature(gram: Floats, extra: Any, levels: slice | None, chained: bool) -> Floats:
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


def gap_residuals(batch: Dataset, predictor: Floats) -> Floats:
    """What each case's gap adds to the derivatives in its two predictors."""
    firsts, found = _pairs(batch), np.zeros(len(predictor))
    found[firsts] = Ordinal.gap_terms(predictor[firsts] - predictor[firsts + 1])[1]
    found[firsts + 1] = -found[firsts]
    return found


def _pairs(batch: Dataset) -> Indices:
    """The first row of each case that has two."""
    assert batch.owners is not None
    return np.flatnonzero(batch.owners[1:] == batch.owners[:-1])
