"""Choosing a penalty's strength by cross-validated loss.

The folds walk down a grid together, from a penalty that leaves almost nothing of the data, until
the held-out loss has clearly turned or has gone flat. So the grid widens as far as it needs to.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from oddsmith.data import Data
from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.penalties import ElasticNet
from oddsmith.glm.stream import Lockstep
from oddsmith.glm.sums import DIAGONAL, pass_sums
from oddsmith.linalg.arrays import Floats, to_host
from oddsmith.linalg.matrix import LARGE
from oddsmith.linalg.moments import Moments
from oddsmith.solve.estimate import Trial
from oddsmith.solve.newton.loop import Progress
from oddsmith.solve.newton.path import Path
from oddsmith.solve.null_model import intercept_only
from oddsmith.solve.objective import MOST_FOR_A_MATRIX, Objective
from oddsmith.solve.tuning.folds import Fold
from oddsmith.util.threads import in_order


class _Grid(NamedTuple):
    ratio: float
    """Each strength over the one before."""
    at_once: int
    """How many strengths are tried together, so that they can share a working set."""
    patience: int
    """How many strengths must fail to improve on the best before the search ends."""


_L2_GRID, _L1_GRID = _Grid(10**-0.5, 1, 2), _Grid(10**-0.1, 3, 5)
# A change in held-out loss below this share of the null model's is no reason to go on.
_FLAT = 1e-4
# Without a matrix, weaker penalties are ever dearer. So once only a little of the null model's loss
# is left, a larger change is no reason to go on either.
_NEARLY_FLAT, _LITTLE_LEFT = 5e-3, 0.25
# With both strengths to choose, L2 is tried at these multiples of what it would be alone.
_L2_BESIDE_L1 = (1.0, 0.1, 0.01, 0.001)
# How near to its optimum a large fold is solved, in standard errors. Held-out loss changes far less
# over this than from one strength to the next.
_FOLD_ACCURACY = 0.3
# A fold of more entries than this takes long enough to be given a thread.
_WORTH_A_THREAD = 2**17


@dataclass(frozen=True)
class ChosenPenalty:
    l2: float
    l1: float
    trials: tuple[Trial, ...]
    start: Floats | None
    """The mean of the folds' coefficients at the best trial, if the fit is long enough to care."""
    held_out: Callable[[], Floats]
    """Each sampled row's score at the best trial, by a fold that lacked it, in standard units."""


class _Validator:
    """Fits every fold at the strengths that it is asked for, and keeps their held-out losses."""

    def __init__(
        self,
        objective: Objective,
        folds: Sequence[Fold],
        progress: Progress,
        held_out: Data[Dataset] | None,
    ) -> None:
        self._objective, self._progress, data = objective, progress, objective.source
        self._lockstep = Lockstep(data.parts) if data.is_fetched else None
        shared = data.over(self._lockstep.parts) if self._lockstep else data
        self._fitted = [_within(objective, shared.reweighted(fold.fitted)) for fold in folds]
        if held_out is None:
            self._held_out = data.parts.map(lambda part: [_held_out(part, fold) for fold in folds])
        else:
            self._held_out = held_out.map(lambda part: [part])
        self._null = intercept_only(data, objective.family)[1] / data.total_weight
        self._flat, self._is_wide = _FLAT * self._null, objective.size > MOST_FOR_A_MATRIX
        self.trials: list[Trial] = []
        self.best: list[Floats] = []  # Each fold's coefficients at the best trial.

    @property
    def start(self) -> Floats | None:
        long = self._objective.data.design.stored > _WORTH_A_THREAD
        return np.mean(self.best, axis=0) if long and self.best else None

    def descend(
        self,
        strengths_at: Callable[[float], tuple[float, float]],
        top: float,
        grid: _Grid,
        deep: float,
    ) -> float:
        """The best strength. `deep` is where the penalty has begun to leave every column alone."""
        # Small fits are solved in full, so that weights and repeated rows choose alike.
        rough = _FOLD_ACCURACY * (self._objective.data.design.stored > _WORTH_A_THREAD)
        paths = [Path(fitted, rough=rough) for fitted in self._fitted]
        losses: list[float] = []
        while True:
            strengths = top * grid.ratio ** np.arange(len(losses), len(losses) + grid.at_once)
            losses += self._losses(paths, [strengths_at(each) for each in strengths])
            if self._has_gone_far_enough(losses, grid, strengths[-1] / deep):
                break
        # If the strongest ridge did best, a stronger one may do better still.
        while grid is _L2_GRID and np.argmin(losses) == 0 and losses[1] - losses[0] > self._flat:
            top /= grid.ratio
            starts = zip(self._fitted, self.best, strict=True)
            paths = [Path(fitted, rough=rough, near=best) for fitted, best in starts]
            losses[:0] = self._losses(paths, [strengths_at(top)])
        return float(top * grid.ratio ** _place_of_minimum(losses))

    def _has_gone_far_enough(self, losses: list[float], grid: _Grid, depth: float) -> bool:
        """`depth` is the last strength over the one that begins to leave every column alone."""
        best, last = int(np.argmin(losses)), losses[-1]
        is_overdue = len(losses) - 1 - best >= grid.patience
        has_risen = last > (1.01 if is_overdue else 1.02) * losses[best]
        if (has_risen and best > 0) or (is_overdue and (has_risen or depth < 1)):
            return True
        is_costly = self._is_wide and grid is _L2_GRID and last < _LITTLE_LEFT * self._null
        if is_costly and best > 0 and losses[-2] - last < _NEARLY_FLAT * self._null:
            return True
        is_flat = len(losses) > grid.patience and np.ptp(losses[-1 - grid.patience :]) < self._flat
        return bool((is_flat and (depth < 1 or last < 10 * self._flat)) or depth < 1e-8)

    def _losses(self, paths: list[Path], strengths: list[tuple[float, float]]) -> list[float]:
        unit, total = self._objective.penalty, self._objective.data.total_weight

        def of_fold(fold: int) -> list[Floats]:
            share = self._fitted[fold].data.total_weight / total
            penalties = [unit.scaled(share * l2, share * l1) for l2, l1 in strengths]
            return [solution.coefficients for solution in paths[fold].follow(penalties)]

        # Mid-sized fits gain most from a fold to a thread. Larger ones share out their rows.
        data, family = self._objective.data.sample, self._objective.family
        is_mid_sized = data.design.stored > _WORTH_A_THREAD and len(data.batches) < 8
        threads = data.threads if is_mid_sized else 1
        each = self._lockstep.each if self._lockstep else partial(in_order, threads=threads)
        found = list(each(of_fold, range(len(paths))))

        def held_out_sums(folds: list[Dataset]) -> Floats:
            sums = np.zeros(len(strengths) + 1)
            for rows, fits in zip(folds, found, strict=True):
                if rows.design.rows:
                    losses = (pass_sums(rows, family, each, None).loss for each in fits)
                    sums += rows.total_weight, *losses
            return sums

        sums = self._held_out.reduce(held_out_sums, operator.add)
        losses = sums[1:] / sums[0]
        lowest = min((trial.loss for trial in self.trials), default=np.inf)
        if losses.min() < lowest:
            self.best = [fits[losses.argmin()] for fits in found]
        for pair, loss in zip(strengths, losses.tolist(), strict=True):
            self.trials.append(Trial(float(pair[0]), float(pair[1]), loss))
            self._progress(loss)
        return losses.tolist()


def _place_of_minimum(losses: list[float]) -> float:
    """The bottom of the parabola through the least loss and its neighbours."""
    best = int(np.argmin(losses))
    if not 0 < best < len(losses) - 1:
        return best
    before, here, after = losses[best - 1 : best + 2]
    return best + 0.5 * (before - after) / ((before - 2 * here + after) or 1.0)


def _within(objective: Objective, source: RowSource) -> Objective:
    """A weight of zero leaves a row out, so no fold needs a copy of large data."""
    if objective.large:
        return replace(objective, source=source, data=source)
    data = source.sample.with_design(objective.data.design)
    if data.design.others and data.weights is not None:
        data = data.take(np.flatnonzero(data.weights))
    return replace(objective, source=source, data=data)


def _held_out(part: Dataset, fold: Fold) -> Dataset:
    rows = part.reweighted(fold.held_out).take(np.flatnonzero(fold.held_out(part)))
    return rows.with_design(rows.design.loaded()) if part.design.stored < LARGE else rows


def _without_offset(part: Dataset) -> Dataset:
    return replace(part, offset=None)


def tune(
    objective: Objective,
    folds: Sequence[Fold],
    l2: float | None,
    l1: float | None,
    progress: Progress = lambda _: None,
    held_out: Data[Dataset] | None = None,
) -> ChosenPenalty:
    """Choose whichever strength is `None`. The objective's penalty is that of strengths of one.

    If other rows are `held_out`, laid out as the objective's are, they judge its only fold.
    """
    validator = _Validator(objective, folds, progress, held_out)
    candidates = [l2 or 0.0]
    if l2 is None:
        low, top = _ridge_ends(objective)
        l2 = low
        if folds:
            l2 = validator.descend(lambda strength: (strength, l1 or 0.0), top, _L2_GRID, low)
        candidates = [l2 * share for share in _L2_BESIDE_L1]
    if l1 is None:
        top, found = strongest_lasso(objective) or 1.0, []
        for each in candidates if folds else ():
            tried = len(validator.trials)
            strength = validator.descend(
                partial(_pair, each), top, _L1_GRID, top * lasso_depth(objective)
            )
            found.append((min(trial.loss for trial in validator.trials[tried:]), each, strength))
        _, l2, l1 = min(found, default=(0.0, l2, top / 10))
    scores = partial(_held_out_scores, objective.source, folds, validator.best)
    return ChosenPenalty(l2, l1, tuple(validator.trials), validator.start, scores)


def _held_out_scores(source: RowSource, folds: Sequence[Fold], fits: list[Floats]) -> Floats:
    """Held-out scores without any offset, standardised by the same fold's scores for its own rows.

    A fold has fewer rows than the final fit, and not quite its strength, so its scores have another
    scale. A row that no fold held out has NaN.
    """
    data = source.sample
    found = np.full(data.response.shape, np.nan)
    for fold, best in zip(folds, fits, strict=False):
        scores = to_host(data.collect(partial(_scores, best)))
        rows, weights = fold.held_out(data) > 0, to_host(data.reweighted(fold.fitted).weights)
        mean, spread = mean_and_spread(scores, weights)
        varies = spread > 1e-12 * np.abs(mean)
        found[..., rows] = (scores[..., rows] - mean) / np.where(varies, spread, np.nan)
    return found


def _scores(coefficients: Floats, batch: Dataset) -> Floats:
    return batch.design.predict(coefficients)


def mean_and_spread(scores: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    weight, mean, squares = Moments.of(scores, weights)
    return mean[..., None], np.sqrt(squares / weight)[..., None]


def _pair(l2: float, l1: float) -> tuple[float, float]:
    return l2, l1


def _strengths_like_the_data(objective: Objective, unit: Floats, power: float) -> Floats:
    """For each penalised column that varies, its curvature to some power over its unit penalty."""
    data, family = objective.data, objective.family
    start = np.zeros(data.shape)
    if objective.source.design.intercept:
        start[..., 0] = family.predictor_at(data.mean_response)
    moments = pass_sums(data.redesigned(_without_offset), family, start, DIAGONAL).moments
    assert moments is not None
    squares, firsts = moments
    own = squares - firsts**2 / firsts[..., :1] if objective.source.design.intercept else squares
    own = np.atleast_2d(own * (own > 1e-12 * squares)).mean(axis=0)
    counted = (unit > 0) & (own > 0)
    return own[counted] ** power / unit[counted] if counted.any() else np.ones(1)


def ridge_range(objective: Objective) -> tuple[float, float]:
    """The strengths of L2 that would halve the least and the most informed coefficient."""
    strengths = _strengths_like_the_data(objective, objective.penalty.ridge, 1.0)
    return float(strengths.min()), float(strengths.max())


def _ridge_ends(objective: Objective) -> tuple[float, float]:
    """A strength of L2 that leaves every column alone, and one that outweighs them all.

    The search starts from the second. Fits without a matrix are dear, so for them it is only the
    strength that would halve the average direction.
    """
    strengths = _strengths_like_the_data(objective, objective.penalty.ridge, 1.0)
    top = 3 * strengths.max()
    if objective.size > MOST_FOR_A_MATRIX:
        top = min(top, strengths.sum() / min(len(strengths), objective.data.design.rows))
    return float(strengths.min()), float(top)


def lasso_depth(objective: Objective) -> float:
    """How far below the strongest L1 the columns in the smallest units come into play."""
    assert isinstance(objective.penalty, ElasticNet)
    strengths = _strengths_like_the_data(objective, objective.penalty.lasso, 0.5)
    return float(0.1 * strengths.min() / strengths.max())


def strongest_lasso(objective: Objective) -> float:
    """The least strength of L1 that holds every penalised coefficient at zero."""
    return Path(objective).strongest()
