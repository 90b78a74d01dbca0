"""The proof of separation: whether some direction fits some rows perfectly and moves no other.

Newton supplies the suspects: the rows that it already predicts almost surely. Any separating
direction must leave all other rows unchanged, so it lies in their null space. Only within that
space is a linear program needed, so it is small, and its tolerances cannot mistake a thin overlap
for none. Newton then goes on without the decided rows, until it shows that no more can be.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from oddsmith.data import Data, InMemory
from oddsmith.glm.dataset import Change, Dataset
from oddsmith.glm.families import Family
from oddsmith.glm.sums import EXACT
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.linalg.matrix import Design
from oddsmith.solve.newton.plain import MOST_EXACT_STEPS
from oddsmith.solve.newton.safeguards import IllConditioned, line_search
from oddsmith.solve.objective import Objective
from oddsmith.solve.rank import Contrast, null_space
from oddsmith.solve.separation.linear_program import (
    Rule,
    all_pairs,
    contrasts,
    moves,
    separable_rows,
    stacked,
)

_SUSPECT_LOG_ODDS = np.log(99)
# Newton's step is a proof that nothing separates if it takes less than all of every rival's
# probability, to first order (Stiemke's lemma). Half leaves room for rounding.
_DRIFTING = 0.5
# So short a step, in standard errors, leaves few rows drifting that are not separated.
_SETTLED = 0.3
# Lowering a class's predictor by this much leaves it no probability at all.
_RULED_OUT = 1e30
# Relative to the terms that it sums, an intercept this small is zero.
_ROUNDING = 1e-10
# So many moves are gathered in one pass, which spares the linear program several.
_MOST_GATHERED = 2**20
# The search for a few columns to name stops at so many, or at so many unknowns over all classes.
_MOST_NAMED, _MOST_UNKNOWNS = 32, 64
_CLOSEST_ROWS = 1000


@dataclass(frozen=True)
class Separation:
    columns: Indices
    """The user's positions of the columns responsible, without the intercept. May be unknown."""
    rows: int | None
    """How many rows they decide, if that is known."""
    complete: bool
    directions: Floats | None = None
    """Arrays like the user's coefficients, which span all that move none of the undecided rows.

    Of several classes the first is zero. `None` if they are unknown, or separation is complete.
    """


@dataclass(frozen=True)
class _Part:
    """Some rows, and what is known of their pairs. Parts that are fetched work it out again."""

    family: Family
    source: Dataset
    working: Dataset
    """In the objective's coordinates."""
    members: Floats
    pairs: Mask
    """Each pair of a row and a rival class that counts. The other masks are of these."""
    suspects: Mask
    tried: Mask
    """Those that have been suspects in a proof already."""
    decided: Mask
    """Those whose rival some separating direction rules out."""
    doubtful: int = 0
    """How many suspects drift, or in a proof, how many move but cannot gain."""

    @classmethod
    def of(cls, family: Family, working: Change, source: Dataset) -> "_Part":
        members = family.members(source.response)
        pairs, none = all_pairs(source, members), np.zeros(members.shape, dtype=bool)
        return cls(family, source, working(source), members, pairs, none, none, none)

    def margins(self, coefficients: Floats) -> Floats:
        """In log odds, whatever the link."""
        predictor = self.family.canonical_predictor(_predictor(self.working, coefficients))
        return self.family.margins(predictor, self.source.response)

    def rest(self) -> Dataset:
        """The rows as they are in the limit, where the decided rivals have no probability."""
        rows = self.working.reweighted(
            lambda _: np.where((self.pairs & ~self.decided).any(0), 1.0, 0)
        )
        return replace(rows, offset=-_RULED_OUT * self.decided) if self.family.by_class else rows

    def counts(self) -> Indices:
        masks = self.pairs, self.suspects, self.suspects & ~self.tried, self.decided
        return np.array([*map(np.count_nonzero, (*masks, self.decided.any(axis=0))), self.doubtful])


class _Counts(NamedTuple):
    pairs: int
    suspects: int
    untried: int
    decided: int
    decided_rows: int
    doubtful: int

    @classmethod
    def of(cls, parts: Data[_Part]) -> "_Counts":
        return cls(*parts.reduce(_Part.counts, operator.add).tolist())


@dataclass(frozen=True)
class _Proof:
    parts: Data[_Part]
    counts: _Counts
    directions: Floats | None
    """Columns that span the null space of the undecided pairs. `None` if there are none."""


def find_separation(
    objective: Objective,
    coefficients: Floats,
    width: int,
    suspects: Callable[[Dataset], Mask] | None = None,
) -> Separation | None:
    """All the separation, if the point where Newton has got to, or the `suspects`, lead to any.

    The user's coefficients number `width` for each class.
    """
    design, family, start = objective.source.design, objective.family, coefficients

    def suspected(part: _Part) -> _Part:
        found = suspects(part.source) if suspects else part.margins(start) > _SUSPECT_LOG_ODDS
        return replace(part, suspects=found)

    parts = objective.source.hosted().parts.map(partial(_Part.of, family, objective.to_working()))
    if not (proof := _prove(objective, coefficients, parts.map(suspected))):
        return None
    proof, coefficients = _extended(objective, coefficients, proof)
    rows = proof.counts.decided_rows
    if proof.directions is None:
        return Separation(named(design, _sufficient(objective, coefficients, parts)), rows, True)

    directions = proof.directions.T.reshape(proof.directions.shape[1], -1, design.width).copy()
    center, intercepts = design.center, directions[..., 0]
    rounding = _ROUNDING * (np.abs(intercepts) + np.abs(directions) @ np.abs(center))
    intercepts -= directions @ center
    intercepts[np.abs(intercepts) <= rounding] = 0.0
    columns = named(design, np.flatnonzero(directions.any(axis=(0, 1))))
    several = family.by_class
    directions = np.pad(directions, ((0, 0), (1, 0), (0, 0))) if several else directions[:, 0]
    return Separation(columns, rows, False, design.placed(directions, width))


def is_complete(objective: Objective, coefficients: Floats) -> bool:
    """Whether these coefficients put every row's own class first, so that larger ones do better."""
    family = objective.family

    def all_ahead(batch: Dataset) -> bool:
        members = family.members(batch.response)
        ahead = family.margins(batch.design.predict(coefficients), batch.response) > 0
        return bool(np.all((ahead & (members == 0))[all_pairs(batch, members)]))

    # One row at hand that is not ahead spares a pass.
    data = objective.data.hosted()
    stages = [data] if data.on_host else [data.sample, data]
    return all(each.total(all_ahead, operator.and_) for each in stages)


def named(design: Design, columns: Indices) -> Indices:
    return np.unique(design.positions[columns[columns >= design.intercept]])


def _predictor(data: Dataset, coefficients: Floats) -> Floats:
    return data.collect(lambda batch: batch.predictor(coefficients))


def _reached(objective: Objective, coefficients: Floats) -> Floats:
    """The coefficients of the centred columns, for each class against the first."""
    reached = objective.family.scores(objective.centred(objective.to_user(coefficients)))
    return reached[1:] - reached[0]


def _prove(objective: Objective, coefficients: Floats, parts: Data[_Part]) -> _Proof | None:
    """Find which suspects can be decided without moving any other pair, if any can."""
    if is_complete(objective, coefficients):
        parts = parts.map(lambda part: replace(part, decided=part.pairs))
        return _Proof(parts, _Counts.of(parts), None)
    parts = parts.map(
        lambda part: replace(part, suspects=part.suspects & part.pairs & (part.members == 0))
    )
    reached, counts = _reached(objective, coefficients), _Counts.of(parts)
    while counts.suspects:
        free = null_space(parts.map(_unsuspected), len(reached), objective.source.design)
        if not len(free.aliased):
            return None
        moved = parts.map(partial(_with_moves, free.directions))
        rows = _gathered(moved.map(operator.itemgetter(1)), counts.suspects * len(free.aliased))
        parts = moved.map(partial(_narrowed, separable_rows(rows, reached.ravel()[free.aliased])))
        # A suspect that moves but cannot gain must be held still, which narrows the null space.
        if (counts := _Counts.of(parts)).suspects and not counts.doubtful:
            return _Proof(parts, counts, free.directions if counts.decided < counts.pairs else None)
    return None


def _unsuspected(part: _Part) -> list[Contrast]:
    return [each for each, _ in contrasts(part.source, part.members, part.pairs & ~part.suspects)]


def _with_moves(directions: Floats, part: _Part) -> tuple[_Part, Any, Indices]:
    return part, *moves(part.source, part.members, part.suspects, directions)


def _gathered(rows: Data[Any], entries: int) -> Data[Any]:
    return InMemory(rows.reduce(stacked, stacked)) if entries <= _MOST_GATHERED else rows


def _narrowed(is_separable: Rule, moved: tuple[_Part, Any, Indices]) -> _Part:
    part, rows, places = moved
    separable = np.zeros_like(part.pairs)
    separable.flat[places] = gains = is_separable(rows)
    doubtful = int(np.count_nonzero(np.diff(rows.indptr)[~gains]))
    return replace(part, suspects=separable, decided=separable, doubtful=doubtful)


def _extended(objective: Objective, coefficients: Floats, proof: _Proof) -> tuple[_Proof, Floats]:
    """Fit the undecided pairs, and prove any more that drift, until none does."""
    parts = proof.parts.map(lambda part: replace(part, tried=part.decided))
    last_drifting, point = 0, None
    for _ in range(MOST_EXACT_STEPS):
        if proof.directions is None:
            break
        if point is None:
            rest = replace(objective, data=objective.data.hosted().over(parts.map(_Part.rest)))
            point = rest.evaluate(coefficients, EXACT)
        assert point.hessian is not None
        # The Hessian is singular along the directions found so far, but nothing pulls that way.
        step = -point.hessian.solve(point.gradient.ravel()).reshape(rest.data.shape)
        slope = float(np.vdot(point.gradient, step))
        counts = _Counts.of(marked := parts.map(partial(_drifting, coefficients, step)))
        drifting = counts.doubtful
        settled = not drifting or -slope < (_SETTLED * sqrt(objective.data.lightest)) ** 2
        if (settled or drifting == last_drifting) and counts.untried:
            parts = marked.map(lambda part: replace(part, tried=part.suspects))
            wider = _prove(objective, coefficients, parts)
            if wider and wider.counts.decided > proof.counts.decided:
                proof, parts, point = wider, wider.parts, None
                continue
        if not drifting or not slope < 0:
            break
        try:
            point = line_search(rest, point, step, slope, EXACT)
        except IllConditioned:
            break
        coefficients, last_drifting = point.coefficients, drifting
    return proof, coefficients


def _drifting(coefficients: Floats, step: Floats, part: _Part) -> _Part:
    """The part with new suspects: the pairs that Newton's step would nearly decide."""
    rest, family = part.rest(), part.family
    predictor = _predictor(rest, coefficients)
    change = _predictor(replace(rest, offset=None), step)
    falls = family.released(predictor, rest.response, change) > _DRIFTING
    drifting = part.pairs & ~part.decided & falls
    sure = family.margins(family.canonical_predictor(predictor), rest.response) > _SUSPECT_LOG_ODDS
    return replace(part, suspects=drifting | part.decided | sure, doubtful=int(drifting.sum()))


def _sufficient(objective: Objective, coefficients: Floats, parts: Data[_Part]) -> Indices:
    """A few columns that separate the classes on their own, or else all of them.

    Under complete separation no coefficient has an estimate, but it helps nobody to list fifty
    columns when one of them gives the answer away.
    """
    data, design = objective.source.hosted(), objective.source.design

    def moments(batch: Dataset) -> Floats:
        weights = batch.weighted(np.ones(batch.design.rows))
        return np.stack([batch.design.totals(weights), batch.design.squared().totals(weights)])

    means, squares = data.total(moments, operator.add) / data.total_weight
    reached = _reached(objective, coefficients)
    effects = np.ptp(np.pad(reached, ((1, 0), (0, 0))), axis=0)
    sizes = effects**2 * (squares - design.intercept * means**2)
    always, predictors = np.arange(design.intercept), len(reached)
    order = np.argsort(-sizes[len(always) :], kind="stable") + len(always)
    most = min(_MOST_NAMED, max(_MOST_UNKNOWNS // predictors, 1))
    leading = np.sort(np.r_[always, order[:most]])

    def moves_along(columns: Indices, part: _Part, pairs: Mask) -> tuple[Any, Indices]:
        directions = np.eye(predictors * len(columns))
        return moves(part.source.select(columns), part.members, pairs, directions)

    # A few rows refute most sets of columns, and those nearest to the boundary refute the most.
    def closest_of(part: _Part) -> tuple[Any, Floats]:
        gaps = np.where(part.pairs, part.margins(coefficients), np.inf).ravel()
        chosen = np.zeros_like(part.pairs)
        chosen.flat[np.argsort(gaps)[:_CLOSEST_ROWS]] = True
        rows, places = moves_along(leading, part, chosen & part.pairs)
        return rows, gaps[places]

    def closer(one: tuple[Any, Floats], other: tuple[Any, Floats]) -> tuple[Any, Floats]:
        gaps = np.r_[one[1], other[1]]
        kept = np.argsort(gaps)[:_CLOSEST_ROWS]
        return stacked(one[0], other[0])[kept], gaps[kept]

    closest = parts.reduce(closest_of, closer)[0]

    def separate(count: int) -> bool:
        columns = np.sort(np.r_[always, order[:count]])
        few = closest[:, np.flatnonzero(np.tile(np.isin(leading, columns), predictors))]
        return _all_separable(InMemory(few)) and (
            few.shape[0] < _CLOSEST_ROWS
            or _all_separable(parts.map(lambda part: moves_along(columns, part, part.pairs)[0]))
        )

    too_few, enough = 0, 1
    while enough < len(order) and not separate(enough):
        too_few, enough = enough, 2 * enough
        if enough > most:
            return order
    enough = min(enough, len(order))
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if separate(middle) else (middle, enough)
    return order[:enough]


def _all_separable(rows: Data[Any]) -> bool:
    is_separable = separable_rows(rows)
    return rows.reduce(lambda part: bool(is_separable(part).all()), operator.and_)
