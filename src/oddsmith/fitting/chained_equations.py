"""Imputing by chained equations: each column's gaps are drawn in turn, given all the rest.

Every draw copies the value of a donor, which is a row that has one. So any kind of column is
completed just by taking its rows.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families import LOGISTIC, MULTINOMIAL
from oddsmith.glm.penalties import Penalty
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.solve.default_solver import solve

_DONORS = 5
_FEWEST_ROUNDS, _MOST_ROUNDS = 5, 20
_JUDGED_ROUNDS, _PROPOSALS = 10, 4
Losses: TypeAlias = Callable[[Sequence[Indices], Indices], Floats]
"""The losses of some rows' outcomes, given the donors of every column."""
Judge: TypeAlias = Callable[[Sequence[Indices], np.random.Generator], Losses]
"""It draws a model of the outcome, from the rows as these donors complete them."""
# On columns of unit variance, these only settle collinearity and separation.
_RIDGE_OF_NUMBERS, _RIDGE_OF_LEVELS = 1e-5, 0.05


@dataclass(frozen=True)
class Incomplete:
    """A column with gaps."""

    span: slice
    """Its columns among all the predictors."""
    gaps: Mask
    has_levels: bool = False
    """Whether it is a flag, or a category that has a model of its own.

    Otherwise it is matched as a number.
    """


@dataclass(frozen=True)
class Chains:
    values: Floats
    """A row for each predictor, the first of ones. A gap holds any number."""
    columns: Sequence[Incomplete]
    groups: Indices | None
    """Rows of one group are alike, so its other rows' mean predicts too."""
    outcomes: slice
    """The rows of `values` that hold the outcome."""
    circumstances: slice
    """Those that hold the weight, and the outcomes of the rest of the group."""

    @property
    def context(self) -> Floats:
        return self.values[self.circumstances]

    def donors(self, seed: int, number: int, judge: Judge | None = None) -> list[Indices]:
        """For each column, a donor for each of its gaps. A `judge` may then replace them."""
        random = np.random.default_rng([seed, number])
        filled = _Filled(self.values.copy(), self.groups)
        rows = [(np.flatnonzero(~each.gaps), np.flatnonzero(each.gaps)) for each in self.columns]
        found = [random.choice(known, len(gaps)) for known, gaps in rows]
        for turn in range(self._rounds + 1):
            for at, (column, (known, gaps)) in enumerate(zip(self.columns, rows, strict=True)):
                if turn:
                    if column.has_levels:
                        chosen = filled.drawn(column, known, gaps, random)()
                    else:
                        chosen = _nearby(*filled.means(column, known, gaps, random), random)
                    found[at] = known[chosen]
                filled.copy(column, found[at], gaps)
        return found if judge is None else self._judged(filled.values, found, judge, random)

    def _judged(
        self, values: Floats, found: list[Indices], judge: Judge, random: np.random.Generator
    ) -> list[Indices]:
        """Donors are proposed from the other predictors, and accepted by Metropolis's rule."""
        values[self.outcomes] = 0.0
        filled = _Filled(values, self.groups)
        for _ in range(_JUDGED_ROUNDS):
            losses_of = judge(found, random)
            for at, column in enumerate(self.columns):
                # Which values are missing may go by the outcome, so every row may give its own.
                owners, gaps = np.arange(len(column.gaps)), np.flatnonzero(column.gaps)
                if column.has_levels:
                    propose = filled.drawn(column, owners, gaps, random)
                else:
                    propose = _around(*filled.means(column, owners, gaps, random), random)
                owners[gaps], losses = found[at], losses_of(found, gaps)
                for _ in range(_PROPOSALS):
                    proposed = owners[propose()]
                    own = losses_of([*found[:at], proposed, *found[at + 1 :]], gaps)
                    accepted = own - losses < random.standard_exponential(len(gaps))
                    found[at] = np.where(accepted, proposed, found[at])
                    losses = np.where(accepted, own, losses)
                filled.copy(column, found[at], gaps)
        return found

    @property
    def _rounds(self) -> int:
        """What is left of the random start shrinks each round by about the share of gaps."""
        if len(self.columns) == 1 and self.groups is None:
            return 1
        share = max(float(each.gaps.mean()) for each in self.columns)
        return min(max(math.ceil(math.log(0.01) / math.log(share)), _FEWEST_ROUNDS), _MOST_ROUNDS)


class _Filled:
    """The predictors as they are filled in for now. Their Gram matrix is kept up to date."""

    def __init__(self, values: Floats, groups: Indices | None) -> None:
        self.values, self._groups, self._gram = values, groups, values @ values.T

    def copy(self, column: Incomplete, donors: Indices, gaps: Indices) -> None:
        values, span = self.values, column.span
        rows = values[:, gaps]
        before = rows[span] @ rows.T
        values[span, gaps] = rows[span] = values[span, donors]
        self._gram[span] += rows[span] @ rows.T - before
        self._gram[:, span] = self._gram[span].T

    def drawn(
        self, column: Incomplete, known: Indices, gaps: Indices, random: np.random.Generator
    ) -> Callable[[], Indices]:
        others = np.vstack([np.delete(self.values, column.span, 0), self._of_groups(column)])
        return _drawn(others, _levels_of(self.values[column.span]), known, gaps, random)

    def means(
        self, column: Incomplete, known: Indices, gaps: Indices, random: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """The predictive means of the known rows, and of the gaps under drawn coefficients."""
        values, more, target = self.values, self._of_groups(column), column.span.start
        gram, lacking = self._gram, np.vstack([values[:, gaps], more[:, gaps]])
        if len(more):
            gram = np.block([[gram, (cross := values @ more.T)], [cross.T, more @ more.T]])
        if len(known) < values.shape[1]:
            gram = gram - lacking @ lacking.T
        others = np.delete(np.arange(len(gram)), column.span)
        inner = gram.take(others, 0).take(others, 1)
        inner[np.diag_indices(len(inner))] += _RIDGE_OF_NUMBERS * len(known)
        factor, best = cho_factor(inner), np.zeros(len(gram))
        best[others] = cho_solve(factor, gram[others, target])
        fitted = (best[: len(values)] @ values + best[len(values) :] @ more)[known]
        errors = values[target, known] - fitted
        scale = math.sqrt(errors @ errors / random.chisquare(max(len(known) - len(inner), 1)))
        best[others] += scale * solve_triangular(factor[0], random.standard_normal(len(others)))
        return fitted.astype(np.float32), best @ lacking

    def _of_groups(self, column: Incomplete) -> Floats:
        """The column's mean in the rest of each row's group, if there are groups."""
        if self._groups is None:
            return self.values[:0]
        return np.array([mean_of_the_rest(own, self._groups) for own in self.values[column.span]])


def _levels_of(indicators: Floats) -> Indices:
    """Each row's level. A centred indicator is above 0 where it is set, and level 0 has none."""
    return np.arange(1, len(indicators) + 1) @ (indicators > 0)


def mean_of_the_rest(values: Floats, groups: Indices) -> Floats:
    """The mean of each row's group, without that row. It is 0 for a row that is alone."""
    others = np.maximum(np.bincount(groups) - 1, 1)[groups]
    return (np.bincount(groups, values)[groups] - values) / others


def _around(offered: Floats, wanted: Floats, random: np.random.Generator) -> Callable[[], Indices]:
    """Each call draws a donor for every wanted value from many near it, so that calls differ."""
    order = (shuffled := random.permutation(len(offered)))[offered[shuffled].argsort(kind="stable")]
    ranked, reach = offered[order], max(math.isqrt(len(offered)), _DONORS)
    above = np.minimum(ranked.searchsorted(wanted), len(ranked) - 1)
    below = np.maximum(above - 1, 0)
    nearest = np.where(wanted - ranked[below] < ranked[above] - wanted, below, above)
    first, last = (ranked.searchsorted(ranked[nearest], side) for side in ("left", "right"))
    spare = np.maximum(reach - (last - first), 0) // 2  # Many that tie need no others.
    ends = np.maximum(first - spare, 0), np.minimum(last + spare, len(ranked))
    return lambda: order[random.integers(*ends)]


def _nearby(offered: Floats, wanted: Floats, random: np.random.Generator) -> Indices:
    """For each of the wanted values, one of the few nearest on offer, at random."""
    order = np.argsort(offered)
    ranked = offered[order]
    has_ties = 2 * np.count_nonzero(np.diff(ranked)) < len(ranked)
    if has_ties:
        # With many ties the regression adds no uncertainty, so the donors are bootstrapped.
        order = order[np.sort(random.integers(len(order), size=len(order)))]
        ranked = offered[order]
    line, turns = np.r_[-np.inf, ranked, np.inf], np.argsort(wanted)
    wanted = wanted[turns]
    above = np.searchsorted(line, wanted)
    below, chosen = above - 1, np.empty(len(wanted), np.intp)
    ranks = random.integers(min(_DONORS, len(ranked)), size=len(wanted))
    for rank in range(min(_DONORS, len(ranked))):
        is_below = wanted - line[below] < line[above] - wanted
        np.copyto(chosen, np.where(is_below, below, above) - 1, where=ranks == rank)
        below, above = below - is_below, above + ~is_below
    if has_ties:
        tied = ranked[chosen]
        chosen = random.integers(ranked.searchsorted(tied), ranked.searchsorted(tied, "right"))
    found = np.empty_like(chosen)
    found[turns] = order[chosen]
    return found


def _drawn(
    others: Floats, levels: Indices, known: Indices, gaps: Indices, random: np.random.Generator
) -> Callable[[], Indices]:
    """Each call draws levels from a regression that the Bayesian bootstrap has drawn."""
    present, firsts, places = np.unique(levels[known], return_index=True, return_inverse=True)
    if len(present) == 1:
        return lambda: np.zeros(len(gaps), np.intp)
    family = LOGISTIC if len(present) == 2 else MULTINOMIAL
    design = Design.of(Dense(others[1:, known].T, intercept=True))
    weights = random.standard_exponential(len(known))
    data = Dataset(design, family.response(places, len(present), 1), weights)
    ridge = _RIDGE_OF_LEVELS * (np.arange(design.width) > 0)
    predictor = solve(data, family, Penalty(ridge)).coefficients @ others[:, gaps]
    reached = np.cumsum(family.probabilities(predictor, 1), axis=1)[:, :-1]
    return lambda: firsts[(reached < random.random((len(gaps), 1))).sum(axis=1)]
