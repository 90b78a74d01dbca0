"""Whether some direction fits some rows perfectly and leaves the rest alone.

Newton supplies the suspects: the rows that it already predicts almost surely. Any separating
direction must leave all other rows unchanged, so it lies in their null space. Only within that
space is a linear program needed, so it is small, and its tolerances cannot mistake a thin overlap
for none. Newton then goes on without the decided rows, until it shows that no more can be.
"""

import operator
from contextlib import suppress
from dataclasses import dataclass, replace
from math import sqrt

import numpy as np
from scipy.special import softmax

from oddsmith.design.arrays import Floats, Indices, Mask, namespace, to_host
from oddsmith.design.codes import Codes
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.factor import DampedFactor
from oddsmith.engine.margins import all_pairs, by_class, contrasts, margins, members, moves
from oddsmith.engine.newton import MOST_EXACT_STEPS, IllConditioned, Start, line_search, minimize
from oddsmith.engine.objective import MOST_FOR_A_MATRIX, Objective
from oddsmith.engine.rank import Dependencies, null_space
from oddsmith.engine.separable import separable_rows
from oddsmith.engine.start import cold_start
from oddsmith.engine.sums import EXACT
from oddsmith.errors import ConvergenceError
from oddsmith.memory import require_memory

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
# A fit that still has a row on the wrong side after so short a step, or so many, always will.
_FLAT, _MOST_WIDE_STEPS = 0.01, 1000
_MOST_NAMED = 32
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
class _Proof:
    decided: Mask
    """For each class, the rows in which some separating direction rules it out."""
    directions: Floats | None
    """Columns that span the null space of the other pairs. `None` if there are no others."""


def is_provable(objective: Objective) -> bool:
    """Whether `find_separation` is affordable."""
    return objective.size <= MOST_FOR_A_MATRIX and objective.data.on_host


def one_sided_columns(data: Dataset) -> Separation | None:
    """Columns that separate on their own, such as a level with no events. One pass finds them."""

    def counts(batch: Dataset) -> Floats:
        rows, shares = batch.design.uncentered().matrix(), batch.weighted(members(batch))
        xp = namespace(shares)
        sides = (
            (rows > 0, rows < 0) if batch.design.others else (abs(rows) + rows, abs(rows) - rows)
        )
        return to_host(xp.stack([shares @ side for side in sides]))

    above, below = data.total(counts, operator.add)
    # Moving one class's coefficient must help that class's rows, and hurt it in all the others.
    one_sided = ((above == 0) & (below == below.sum(axis=0))) | (
        (below == 0) & (above == above.sum(axis=0))
    )
    columns = np.flatnonzero(one_sided.any(axis=0) & (above + below).any(axis=0))
    return Separation(_named(data, columns), None, complete=False) if len(columns) else None


def lacking_levels(data: Dataset) -> Mask | None:
    """Suspects that need no fit: the rows of a level or sparse column, and a class it lacks."""
    if not data.design.others:
        return None
    shares = data.weighted(members(data))
    suspects = np.zeros(shares.shape, dtype=bool)
    for block in data.design.others:
        squared = block.squared()
        totals = squared.totals(shares)
        if (lacking := (totals == 0) & totals.any(axis=0)).any():
            suspects |= squared.predict(1.0 * lacking) > 0
        for codes in block.codes.T if isinstance(block, Codes) else ():
            reference = np.flatnonzero(codes == block.width)
            suspects[np.ix_(~shares[:, reference].any(axis=1), reference)] = True
    return suspects if suspects.any() else None


def find_separation(
    objective: Objective, coefficients: Floats, width: int, suspects: Mask | None = None
) -> Separation | None:
    """All the separation, if the point where Newton has got to, or the `suspects`, lead to any.

    The user's coefficients number `width` for each class.
    """
    data, pairs = objective.source, all_pairs(objective.source)
    if suspects is None:
        suspects = margins(data, _predictor(objective.data, coefficients)) > _SUSPECT_LOG_ODDS
    if not (proof := _prove(objective, coefficients, suspects)):
        return None
    proof, coefficients = _extended(objective, coefficients, proof)
    rows = int(proof.decided.any(axis=0).sum())
    if proof.directions is None:
        return Separation(_named(data, _sufficient(objective, coefficients, pairs)), rows, True)

    directions = proof.directions.T.reshape(-1, len(pairs) - 1, data.design.width).copy()
    center, intercepts = data.design.center, directions[..., 0]
    rounding = _ROUNDING * (np.abs(intercepts) + np.abs(directions) @ np.abs(center))
    intercepts -= directions @ center
    intercepts[np.abs(intercepts) <= rounding] = 0.0
    columns = _named(data, np.flatnonzero(directions.any(axis=(0, 1))))
    several = data.response.ndim > 1
    directions = np.pad(directions, ((0, 0), (1, 0), (0, 0))) if several else directions[:, 0]
    return Separation(columns, rows, False, data.design.placed(directions, width))


def separates_completely(objective: Objective) -> bool:
    """For rows in memory that are too wide for a proof: whether a fit gets them all right."""
    data = objective.data
    weights = None if data.weights is None else np.sign(data.weights)
    plain = replace(objective, data=replace(data, weights=weights, offset=None))

    def on_drift(objective: Objective, coefficients: Floats) -> None:
        if _is_complete(objective, coefficients):
            raise _Complete

    start = Start(cold_start(plain), cold=True)
    try:
        with suppress(ConvergenceError):
            minimize(plain, start, on_drift=on_drift, most_steps=_MOST_WIDE_STEPS, rough=_FLAT)
    except _Complete:
        return True
    return False


class _Complete(Exception):
    pass


def _is_complete(objective: Objective, coefficients: Floats) -> bool:
    """Whether these coefficients put every row's own class first, so that larger ones do better."""
    data = objective.data
    ahead = margins(data, _predictor(replace(data, offset=None), coefficients)) > 0
    return bool(np.all((ahead & (members(data) == 0))[all_pairs(data)]))


def _predictor(data: Dataset, coefficients: Floats) -> Floats:
    return data.collect(lambda batch: batch.predictor(coefficients))


def _named(data: Dataset, columns: Indices) -> Indices:
    return np.unique(data.design.positions[columns[columns >= data.design.intercept]])


def _reached(objective: Objective, coefficients: Floats) -> Floats:
    """As those of the centred columns, with a row for each class but the first."""
    reached = by_class(objective.centred(objective.to_user(coefficients)))
    return reached[1:] - reached[0]


def _prove(objective: Objective, coefficients: Floats, suspects: Mask) -> _Proof | None:
    """The suspects that can be decided without moving any other pair."""
    data, pairs = objective.source, all_pairs(objective.source)
    suspects = suspects & pairs & (members(data) == 0)
    if _is_complete(objective, coefficients):
        return _Proof(pairs, None)
    reached = _reached(objective, coefficients).ravel()
    while suspects.any():
        if others := [contrast for contrast, *_ in contrasts(data, pairs & ~suspects)]:
            free = null_space(others, data.design)
        else:
            free = Dependencies(np.arange(len(reached)), np.eye(len(reached)))
        if not len(free.aliased):
            return None
        moved, suspects = _separable(data, suspects, free.directions, reached[free.aliased])
        # A suspect that moves but cannot gain must be held still, which narrows the null space.
        if suspects.any() and np.array_equal(moved, suspects):
            return _Proof(suspects, None if np.array_equal(suspects, pairs) else free.directions)
    return None


def _separable(
    data: Dataset, pairs: Mask, directions: Floats, guess: Floats | None = None
) -> tuple[Mask, Mask]:
    """Of these pairs, those that the directions move, and those that a mix of them decides."""
    from scipy import sparse

    groups, parts, entries = contrasts(data, pairs), [], 0
    for contrast, *_ in groups:
        parts.append(moves(contrast, directions))
        entries += parts[-1].nnz
        require_memory(60 * entries, "The test for separation", "Add an l2 penalty.")
    stacked = sparse.vstack(parts, format="csr")
    places = np.concatenate([rival * pairs.shape[1] + rows for _, rival, rows in groups])
    moved, separable = np.zeros((2, *pairs.shape), dtype=bool)
    moved.flat[places] = np.diff(stacked.indptr) > 0
    separable.flat[places] = separable_rows(stacked, guess)
    return moved, separable


def _extended(objective: Objective, coefficients: Floats, proof: _Proof) -> tuple[_Proof, Floats]:
    """Fit the undecided pairs, and prove any more that drift, until none does."""
    tried, last_drifting, point = proof.decided, proof.decided, None
    for _ in range(MOST_EXACT_STEPS):
        if proof.directions is None:
            break
        if point is None:
            rest = replace(objective, data=_without(objective.data, proof.decided))
            point, pairs = rest.evaluate(coefficients, EXACT), all_pairs(rest.data) & ~proof.decided
        assert point.hessian is not None
        # The Hessian is singular along the directions found so far, but nothing pulls that way.
        step = -DampedFactor(point.hessian).solve(point.gradient.ravel()).reshape(rest.data.shape)
        slope = float(np.vdot(point.gradient, step))
        predictor = _predictor(rest.data, coefficients)
        chances = softmax(by_class(predictor), axis=0)
        change = by_class(_predictor(replace(rest.data, offset=None), step))
        drifting = pairs & (chances > 0) & ((chances * change).sum(axis=0) - change > _DRIFTING)
        suspects = drifting | proof.decided | (margins(rest.data, predictor) > _SUSPECT_LOG_ODDS)
        settled = not drifting.any() or -slope < (_SETTLED * sqrt(rest.data.lightest)) ** 2
        if (settled or np.array_equal(drifting, last_drifting)) and (suspects & ~tried).any():
            wider, tried = _prove(objective, coefficients, suspects), suspects
            if wider and wider.decided.sum() > proof.decided.sum():
                proof, point = wider, None
                continue
        if not drifting.any() or not slope < 0:
            break
        try:
            point = line_search(rest, point, step, slope, EXACT)
        except IllConditioned:
            break
        coefficients, last_drifting = point.coefficients, drifting
    return proof, coefficients


def _without(data: Dataset, decided: Mask) -> Dataset:
    """The rows as they are in the limit, where the decided rivals have no probability."""
    weights = data.weighted(np.where((all_pairs(data) & ~decided).any(axis=0), 1.0, 0.0))
    if data.response.ndim == 1:
        return replace(data, weights=weights)
    return replace(data, weights=weights, offset=-_RULED_OUT * decided)


def _sufficient(objective: Objective, coefficients: Floats, pairs: Mask) -> Indices:
    """A few columns that separate the classes on their own, or else all of them.

    Under complete separation no coefficient has an estimate, but it helps nobody to list fifty
    columns when one of them gives the answer away.
    """
    data, design = objective.source, objective.source.design

    def moments(batch: Dataset) -> Floats:
        shares = batch.weighted(np.ones(batch.design.rows)) / data.total_weight
        return np.stack([batch.design.totals(shares), batch.design.squared().totals(shares)])

    means, squares = data.total(moments, operator.add)
    effects = np.ptp(np.pad(_reached(objective, coefficients), ((1, 0), (0, 0))), axis=0)
    sizes = effects**2 * (squares - design.intercept * means**2)
    always = np.arange(design.intercept)
    order = np.argsort(-sizes[len(always) :], kind="stable") + len(always)
    # A few rows refute most sets of columns, and those nearest to the boundary refute the most.
    gaps = np.where(pairs, margins(data, _predictor(objective.data, coefficients)), np.inf)
    closest = pairs & (gaps <= np.sort(gaps, axis=None)[:_CLOSEST_ROWS][-1])

    def separate(count: int) -> bool:
        narrow = data.select(np.sort(np.r_[always, order[:count]]))
        directions = np.eye((len(pairs) - 1) * narrow.design.width)
        stages = [pairs] if np.array_equal(closest, pairs) else [closest, pairs]
        return all(np.array_equal(_separable(narrow, each, directions)[1], each) for each in stages)

    too_few, enough = 0, 1
    while enough < len(order) and not separate(enough):
        too_few, enough = enough, 2 * enough
        if enough > _MOST_NAMED:
            return order
    enough = min(enough, len(order))
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if separate(middle) else (middle, enough)
    return order[:enough]
