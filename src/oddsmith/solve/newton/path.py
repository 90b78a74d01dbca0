"""Newton along a path of penalties, with each fit starting from those before it.

Under L1 most coefficients stay at zero, so Newton works on a set of columns that might not. The
set is chosen for several penalties at a time, and one pass then checks all their solutions against
every other column.
"""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from math import sqrt

import numpy as np

from oddsmith.glm.dataset import Dataset
from oddsmith.glm.penalties import Penalty
from oddsmith.glm.sums import pass_sums
from oddsmith.linalg.arrays import Floats, Indices, Mask, namespace, to_host
from oddsmith.linalg.dense import Dense
from oddsmith.solve.newton.large.coordinate_descent import suits_descent
from oddsmith.solve.newton.loop import Optimum, Progress, Start, minimize
from oddsmith.solve.newton.safeguards import IllConditioned, NonFiniteError, too_little
from oddsmith.solve.newton.start import cold_start, warm_start
from oddsmith.solve.objective import Objective

# With no more coefficients than this, choosing among them costs more than it saves.
# It saves no reading and takes more passes, so rows that must be fetched need five times as many.
_TOO_FEW_TO_SCREEN = 200
# A working set may always grow by so many columns, or by so many times as many sparse ones.
_FEWEST_ADDED, _SPARSE_FACTOR = 100, 20
# The most penalties in a run, which is those that share a working set.
_LONGEST_RUN = 24
# A step of this share of the root of the loss lowers the loss by a two-hundredth.
_SLIGHT = 0.1
# A set is solved only to so many standard errors, until it lacks at most this share of columns.
_UNTRIED, _FEW_MISSING = 0.1, 0.05
# When a set is made again, a column belongs in it from this pressure.
_PRESSING, _PRUNED_ATTEMPTS = 0.8, 10
# A run's columns may exceed those in use by this many, plus this share: a wider set makes every
# step dearer, and a narrower one needs more Hessians and checks.
_ROOM, _GROWTH = 250, 0.3
# How far, for each unit of the fall in the penalty, a gradient may stray from its forecast.
_MARGIN = 0.4


@dataclass(frozen=True)
class Solution:
    coefficients: Floats
    """Those of the objective's centred columns."""
    loss: float
    last_step: float


class Path:
    """It remembers its last solutions, so it can be followed a few penalties at a time.

    A column's pressure is the loss's pull on it over L1's. Above 1, it would leave zero.
    """

    def __init__(
        self,
        objective: Objective,
        progress: Progress = lambda _: None,
        rough: float = 0.0,
        most_steps: int | None = None,
        near: Floats | None = None,
    ) -> None:
        """It may be given coefficients that are `near` its first solution."""
        self._objective, self._near = objective, near
        self._progress, self._rough, self._most_steps = progress, rough, most_steps
        # The last two solutions and their gradients, each beside the size of its penalty.
        self._past: list[tuple[float, Floats]] = []
        self._gradients: list[tuple[float, Floats]] = []
        self._last: Optimum | None = None
        self._loss = 0.0

    def strongest(self) -> float:
        """The multiple of the objective's L1 from which every penalised coefficient is zero."""
        unit = self._objective.penalty.scaled(0.0, 1.0)
        self._begin(unit)
        return float(unit.threshold_ratios(self._gradients[0][1]).max(initial=0.0))

    def follow(self, penalties: Sequence[Penalty]) -> Iterator[Solution]:
        pending = list(penalties)
        too_few = _TOO_FEW_TO_SCREEN * (5 if self._objective.data.is_fetched else 1)
        while pending:
            if pending[0].screened.any() and self._objective.size > too_few:
                solutions = self._screened(pending)
            else:
                solutions = [self._solve(self._objective, None, pending[0], None, self._accuracy)]
            yield from solutions
            del pending[: len(solutions)]

    @property
    def _accuracy(self) -> float:
        """Where next to no loss is left, a fixed accuracy would be met without moving."""
        if self._objective.family.quadratic or not self._loss:
            return self._rough
        return min(self._rough, _SLIGHT * sqrt(self._loss))

    def _begin(self, penalty: Penalty) -> None:
        """Fit the columns that no strength of L1 holds at zero."""
        columns = np.flatnonzero(~penalty.screened)
        coefficients = np.zeros(self._objective.data.shape)
        if len(columns):
            narrow = replace(self._objective, penalty=penalty).select(columns)
            narrow = replace(narrow, penalty=narrow.penalty.scaled(1.0, 1.0))
            coefficients[..., columns] = self._minimize(
                narrow, Start(cold_start(narrow), cold=True), self._rough
            ).coefficients
        self._past = [(np.inf, coefficients)]
        self._gradients = [(np.inf, self._full_gradients([coefficients])[0])]

    def _screened(self, pending: list[Penalty]) -> list[Solution]:
        """The solutions for one or more of the first penalties, from a working set of columns."""
        if not self._gradients:
            self._begin(pending[0])
        run, chosen, is_short = self._plan(pending)
        starts: Sequence[Floats | None] = [None] * len(run)
        accepted: list[Solution] = []
        # No earlier solution hints at a first set, and a check costs little beside many steps.
        is_untried = len(pending) == 1 and self._past[-1][0] == np.inf
        is_untried &= self._objective.data.on_host and not self._objective.family.quadratic
        narrow = None
        attempts = count()
        while True:
            columns, past = np.flatnonzero(chosen), self._past
            if narrow is None:
                narrow, self._last = self._narrowed(columns), None
            # A set that is known to be too small need only show which columns to add.
            rough = max(self._rough, _SLIGHT * sqrt(self._loss)) if is_short else self._rough
            rough = max(rough, _UNTRIED) if is_untried else rough
            solutions = [
                self._solve(narrow, columns, penalty, start, rough)
                for penalty, start in zip(run, starts, strict=True)
            ]
            gradients = self._full_gradients([each.coefficients for each in solutions])
            for penalty, solution, gradient in zip(run, solutions, gradients, strict=True):
                pressure = penalty.threshold_ratios(gradient) * ~chosen
                if pressure.max() > 1 + 1e-9 or rough > self._rough:
                    break
                accepted.append(solution)
                past = [*past[-1:], (penalty.size, solution.coefficients)]
                self._gradients = [*self._gradients[-1:], (penalty.size, gradient)]
            self._past = past
            if accepted:
                self._last = None
                return accepted
            run, starts = run[:1], [solutions[0].coefficients]
            if is_untried and pressure.max() <= 1:
                is_untried = is_short = False
                continue
            # Not even the first holds, so let in the columns that press hardest and solve it again.
            added = self._hardest(pressure, _PRESSING, chosen.sum())
            if next(attempts) < _PRUNED_ATTEMPTS:  # Later it only grows, so the search ends.
                chosen &= ~penalty.screened | (penalty.threshold_ratios(gradient) > _PRESSING)
                chosen |= np.atleast_2d(solution.coefficients).any(axis=0)
            chosen, is_short, narrow = chosen | added, bool(np.any(pressure * ~added > 1)), None
            is_untried &= bool(np.count_nonzero(pressure > 1) > _FEW_MISSING * len(columns))

    def _narrowed(self, columns: Indices) -> Objective:
        """With only these columns. A few from long rows each cost a cache line, so are copied."""
        narrow = self._objective.select(columns)
        design, dense = narrow.data.design, narrow.data.design.dense
        if not (narrow.large and narrow.data.on_host):
            return narrow
        row_step, column_step = map(abs, dense.values.strides)
        if row_step < column_step or 3 * dense.width > dense.values.shape[1]:
            return narrow
        values = narrow.data.sample.collect(
            lambda batch: batch.design.dense.about(None).loaded().values, axis=0
        )
        copied = Dense(values, dense.intercept, dense.center, compiled=dense.compiled)
        return replace(narrow, data=narrow.data.sample.with_design(replace(design, dense=copied)))

    def _plan(self, pending: list[Penalty]) -> tuple[list[Penalty], Mask, bool]:
        """As many penalties as one set of columns can serve without growing too much.

        The set is short if it lacks columns that even the first of them seems to need.
        """
        chosen = np.atleast_2d(self._past[-1][1]).any(axis=0) | ~pending[0].screened
        room, (size, gradient) = int(chosen.sum()), self._gradients[-1]
        drift = 0.0 * gradient
        if self._gradients[1:] and np.inf > self._gradients[0][0] > size:
            drift = (gradient - self._gradients[0][1]) / (size - self._gradients[0][0])
        run: list[Penalty] = []
        added = np.zeros_like(chosen)
        for penalty in pending[:_LONGEST_RUN]:
            if not penalty.screened.any():
                break
            # Like the strong rule, but about where the gradient is heading and not where it was.
            ratio = penalty.size / size if size < np.inf else 1.0
            ahead = gradient + (drift * (ratio - 1) * size if size < np.inf else 0.0)
            pressure = penalty.threshold_ratios(ahead) * ~chosen
            bar = min(max(1 - _MARGIN * (1 / ratio - 1), 0.7), 0.98)
            if run and (added | (pressure > bar)).sum() > _ROOM + _GROWTH * room:
                break
            run.append(penalty)
            added |= self._hardest(pressure, bar, room + _ROOM * bool(run[1:]))
            if np.any(pressure * ~added > 1):
                return run, chosen | added, not run[1:]
        return run, chosen | added, False

    def _hardest(self, pressure: Floats, bar: float, present: int) -> Mask:
        """The columns whose pressure is over the bar, but so few that the set at most doubles.

        Sparse columns cost far less to fit than to pick out, so they come in greater numbers.
        """
        most = max(_FEWEST_ADDED, present) * (
            _SPARSE_FACTOR if suits_descent(self._objective) else 1
        )
        if np.count_nonzero(pressure > bar) > most:
            return pressure >= np.partition(pressure, -most)[-most]
        return pressure > bar

    def _solve(
        self,
        narrow: Objective,
        columns: Indices | None,
        penalty: Penalty,
        start: Floats | None,
        rough: float,
    ) -> Solution:
        chosen = slice(None) if columns is None else columns
        objective = narrow.under(penalty if columns is None else penalty.select(columns))
        last = self._last
        first: Start | Optimum
        if last and objective.penalty.has_curvature_of(last.objective.penalty):
            first = last
        elif start is None and not self._past:
            first = warm_start(objective, self._near)
        else:
            start = self._extrapolated(penalty) if start is None else start
            diagonal = last.preconditioner.diagonal if last else None
            first = Start(start[..., chosen], diagonal=diagonal)
        optimum = self._minimize(objective, first, rough)
        # Secants take much memory, and serve only a next penalty that differs in its L1.
        self._last = replace(optimum, memory=None) if penalty.is_smooth else optimum
        coefficients = np.zeros(self._objective.data.shape)
        coefficients[..., chosen] = optimum.coefficients
        self._past = [*self._past[-1:], (penalty.size, coefficients)]
        return Solution(coefficients, optimum.loss, optimum.last_step)

    def _minimize(self, objective: Objective, start: Start | Optimum, rough: float) -> Optimum:
        try:
            optimum = minimize(
                objective, start, self._progress, rough=rough, most_steps=self._most_steps
            )
        except IllConditioned:
            raise too_little() from None
        self._loss = optimum.before.sums.loss
        return optimum

    def _extrapolated(self, penalty: Penalty) -> Floats:
        """A start on the line through the last two solutions, but with the last one's signs."""
        size, last = self._past[-1]
        if not self._past[1:] or not np.inf > self._past[0][0] > size > penalty.size > 0:
            return last
        earlier_size, earlier = self._past[0]
        share = min(np.log(size / penalty.size) / np.log(earlier_size / size), 1.0)
        ahead = last + share * (last - earlier)
        return np.clip(ahead, *penalty.face(last))

    def _full_gradients(self, solutions: list[Floats]) -> Floats:
        """The loss's gradient in every column at each solution, from one pass."""
        objective, family = self._objective, self._objective.family
        if family.unit == "group":  # A row's residual then depends on the rest of its group.
            passes = (pass_sums(objective.data, family, each, None) for each in solutions)
            return np.array([sums.gradient for sums in passes])
        stacked = np.vstack(solutions)
        used = np.flatnonzero(stacked.any(axis=0))

        def of_batch(batch: Dataset) -> Floats:
            if batch.design.others:
                predictors = batch.design.predict(stacked)
            else:
                predictors = batch.design.select(used).predict(stacked[:, used])
            predictors = predictors if batch.offset is None else predictors + batch.offset
            xp = namespace(predictors)
            each = xp.reshape(predictors, (len(solutions), *batch.response.shape))
            residuals = [
                family.loss_derivatives(each[at, ...], batch.response)[1]
                for at in range(len(solutions))
            ]
            rows = xp.reshape(xp.stack(residuals), predictors.shape)
            return batch.design.totals(batch.weighted(rows))

        gradients = to_host(objective.data.total(of_batch, operator.add))
        if not np.isfinite(gradients).all():  # Its column would seem never to press.
            raise NonFiniteError()
        return gradients.reshape(-1, *objective.data.shape)
