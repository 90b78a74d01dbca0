"""The search for the variances of a model's blocks: tuning those in use, and admitting others.

Most curves and pairs turn out to be worth nothing. So they wait, with no variance, until one pass
shows which of them would raise the marginal likelihood, and the many passes are of the rest alone.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise, starmap

import numpy as np

from oddsmith.glm.penalties.blocks import BlockKind
from oddsmith.glm.sums import pass_sums
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.solve.marginal.evidence import Evidence, combined
from oddsmith.solve.marginal.quadratic import Posterior, Quadratic
from oddsmith.solve.objective import Objective

_MOST_ROUNDS, _MOST_HALVINGS = 40, 30
# For each observation: the ridge of a block that waits, and the least ridge of any.
_SHUT, _WEAKEST = 1e5, 1e-10
# Log odds with a prior standard deviation of 5 are as good as free, yet finite under separation.
_LARGEST_VARIANCE = 25.0
# The blocks of these kinds lend each other strength, as if each had more typical coefficients.
_POOLED: tuple[BlockKind, ...] = "line", "levels", "gap"
_LENT = 1.5
# A fit with a smaller deviance than this must settle nearer in proportion.
_SMALL_DEVIANCE = 500
# The bends that all waiting curves show together, and the fewest that each does.
_SHOWN, _FEWEST_SHOWN = 64, 2
# A change of so few degrees of freedom is no reason for another update.
_SMALL_CHANGE = 0.005
# A column is well measured if the prior takes no more than the rest of its degree of freedom.
_WELL_MEASURED = 0.7
# A step this short, in squared standard errors, is not checked.
_SURE_STEP = 4.0


@dataclass(frozen=True)
class Rules:
    unit: float
    """What one independent observation weighs."""
    is_flexible: bool
    """Whether blocks of a kind are pooled, and counts may vary more than Poisson's do."""

    @property
    def updates(self) -> int:
        """The most updates of the variances that share one pass.

        A flexible model predicts no better for variances that are found more finely.
        """
        return 1 if self.is_flexible else 30


@dataclass
class Search:
    """Its methods change the `variances` and the `coefficients`."""

    objective: Objective
    """Its penalty holds any blocks whose strengths are fixed."""
    rules: Rules
    blocks: Sequence[Indices]
    """The columns of each."""
    kinds: Sequence[BlockKind]
    leading: Sequence[int | None]
    """As in `LearntBlock`."""
    variances: Floats
    """Of each block's coefficients, in units of the dispersion. It is 0 for a block that waits."""
    coefficients: Floats

    def __post_init__(self) -> None:
        # A column that is in no block belongs to one more, which is free.
        self._owners = np.full(self.objective.data.design.width, len(self.blocks))
        for place, columns in enumerate(self.blocks):
            self._owners[columns] = place
        pools = [_POOLED.index(each) if each in _POOLED else len(_POOLED) for each in self.kinds]
        self._pools = np.array(pools, np.intp)
        self._lent = (self._pools < len(_POOLED)) * float(self.rules.is_flexible) * _LENT
        self._cases = self.objective.data.total_weight / self.rules.unit
        self._largest = 1 / (_WEAKEST * self._cases)
        if not self.objective.family.has_dispersion:
            self._largest = min(self._largest, _LARGEST_VARIANCE)
        self.freedom = np.zeros(len(self._owners))
        """Each column's effective degrees of freedom."""
        self.dispersion, self.steps = 1.0, 0
        self.last_step = np.inf
        """In squared standard errors."""
        self.last_share = 1.0
        """The share of the loss that the last step promised to remove."""
        self._screened: tuple[Quadratic, Indices]

    @property
    def ridge(self) -> Floats:
        """For each column, on the loss in units of one observation."""
        by_block = 1 / np.maximum(self.variances, 1 / (_SHUT * self._cases))
        return np.append(by_block, 0.0)[self._owners]

    @property
    def in_use(self) -> Indices:
        """The columns that do not wait."""
        return np.flatnonzero(np.append(self.variances, 1.0)[self._owners])

    @property
    def residual_df(self) -> float:
        return max(self._cases - self.freedom.sum(), 1.0)

    def settle(self, tolerance: float) -> None:
        """Take Newton steps and tune, until a step is that short in squared standard errors."""
        columns = self.in_use
        objective = self.objective.select(columns)
        for _ in range(_MOST_ROUNDS):
            if max(self.last_step, _SMALL_DEVIANCE * self.last_share) < tolerance:
                return
            quadratic = self._quadratic(objective, columns)
            self._step(objective, quadratic, columns)
            if len(columns) == len(self._owners):
                self._screened = quadratic, columns

    def admit(self, bars: Mapping[BlockKind, float]) -> dict[int, Evidence]:
        """Give a variance to each waiting block whose evidence passes the bar of its kind.

        This takes a Newton step too. It gives the evidence for each block that it admitted.
        """
        waiting = self._waiting()
        shown = np.sort(np.concatenate([self.in_use, *waiting.values()]))
        objective = self.objective.select(shown)
        quadratic = self._quadratic(objective, shown)
        self._screened, admitted = (quadratic, shown), {}
        if waiting:
            posterior = quadratic.under(self.ridge[shown])
            self._take_dispersion(posterior)
            among = {at: shown.searchsorted(columns) for at, columns in waiting.items()}
            admitted = self._admitted(posterior, among, bars)
        used = np.flatnonzero(np.append(self.variances, 1.0)[self._owners[shown]])
        if len(used) < len(shown) and not objective.levels:
            objective, quadratic, shown = (
                objective.select(used),
                quadratic.of_some(used),
                shown[used],
            )
        self._step(objective, quadratic, shown)
        return admitted

    def dismiss(self, kind: BlockKind) -> None:
        """Send back to wait the single columns that only their pool's strength keeps in use.

        Such a column is well measured, and yet within a standard error of zero.
        """
        equations = max(len(np.atleast_2d(self.coefficients)) - 1, 1)
        for place, (column, *_) in enumerate(self.blocks):
            if (
                self.kinds[place] == kind
                and (kept := self.freedom[column] / equations) > _WELL_MEASURED
            ):
                by_chance = self.dispersion * self.variances[place] * kept * (1 - kept) * equations
                if np.sum(self.coefficients[..., column] ** 2) < by_chance:
                    self.variances[place] = self.freedom[column] = 0.0
                    self.coefficients[..., column] = 0.0

    def p_values(self, terms: Iterable[tuple[Indices, bool]]) -> Iterator[float | None]:
        """Of each term beside all the others, by the last pass that had them all.

        A term is given as its columns, and whether the first of them is a line.
        """
        quadratic, shown = self._screened
        posterior, places = quadratic.under(self.ridge[shown]), np.full(len(self._owners), -1)
        places[shown] = np.arange(len(shown))
        df = self.residual_df if self.objective.family.has_dispersion else np.inf
        for every, has_line in terms:
            if not len(columns := places[every][places[every] >= 0]):
                yield None
                continue
            evidence = Evidence.of_term(posterior, columns, self.dispersion)
            found = evidence.p_value(not posterior.ridge[columns].any(), df)
            if has_line and len(columns) > 1:
                # Most effects are nearly lines, for which a test of the whole curve is weak.
                line = evidence.of_some(slice(len(posterior.coefficients)))
                found = combined(found, line.p_value(True, df))
            yield None if np.isnan(found) else found

    def _quadratic(self, objective: Objective, columns: Indices) -> Quadratic:
        at = self.coefficients[..., columns]
        return Quadratic.at(objective, at, self.rules.unit, self.dispersion)

    def _waiting(self) -> dict[int, Indices]:
        """The columns by which each waiting block is judged.

        They hold most of its prior. The more curves there are, the fewer bends each shows.
        """
        depth = max(_SHOWN // max(self.kinds.count("curve"), 1), _FEWEST_SHOWN)
        return {
            at: self.blocks[at][: depth if self.kinds[at] == "curve" else self.leading[at]]
            for at in np.flatnonzero(self.variances == 0).tolist()
        }

    def _admitted(
        self, posterior: Posterior, waiting: Mapping[int, Indices], bars: Mapping[BlockKind, float]
    ) -> dict[int, Evidence]:
        """The strongest is judged first, and each later one by what it adds to those before it."""
        evidence = Evidence.of(posterior, np.concatenate([*waiting.values()]), self.dispersion)
        ends = accumulate((len(posterior.places(each)) for each in waiting.values()), initial=0)
        spans = dict(zip(waiting, starmap(slice, pairwise(ends)), strict=True))

        def margin(at: int) -> tuple[float, float]:
            gain, variance = evidence.of_some(spans[at]).best(self._largest)
            return round(gain - bars.get(self.kinds[at], 0.0), 6), variance

        first, admitted = {at: margin(at) for at in waiting}, dict[int, Evidence]()
        for at in sorted((at for at in waiting if first[at][0] > 0), key=lambda at: -first[at][0]):
            left, variance = margin(at) if admitted else first[at]
            if left > 0:
                self.variances[at] = variance
                admitted[at] = evidence.of_some(spans[at])
                evidence.allow_for(spans[at], variance)
        return admitted

    def _step(self, objective: Objective, quadratic: Quadratic, columns: Indices) -> None:
        """Tune the variances to the quadratic of these columns, and move towards its optimum."""
        posterior = quadratic.under(self.ridge[columns])
        for _ in range(self.rules.updates):
            change = self._update(posterior, columns)
            posterior = quadratic.under(self.ridge[columns])
            if change < _SMALL_CHANGE:
                break
        self._take_dispersion(posterior)
        self.freedom[:], self.steps = 0.0, self.steps + 1
        self.freedom[columns] = posterior.freedom
        unit = self.rules.unit
        start, end = (quadratic.by_class(e.coefficients) for e in (quadratic, posterior))
        self.last_step = posterior.gain / self.dispersion
        self.last_share = posterior.gain / (2 * quadratic.loss or 1.0)
        if self.last_step > _SURE_STEP and not objective.family.quadratic:
            end = _lowering(objective, unit * posterior.ridge, start, unit * quadratic.loss, end)
        self.coefficients = np.zeros_like(self.coefficients)
        self.coefficients[..., columns] = end

    def _update(self, posterior: Posterior, columns: Indices) -> float:
        """Each variance becomes its block's sum of squares over its degrees of freedom.

        That is the update of Wood and Fasiolo (2017). This gives about how far
        it moves any block's degrees of freedom.
        """
        self._take_dispersion(posterior)
        owners, count, lent = self._owners[columns], len(self.blocks), self._lent
        used = self.variances > 0
        freedom = np.bincount(owners, posterior.freedom, count + 1)[:-1].clip(1e-12) * used
        totals = np.bincount(owners, np.sum(posterior.coefficients**2, axis=0), count + 1)[:-1]
        squares: Floats = totals * used / self.dispersion
        found, pools = self.variances + ~used, self._pools
        if self.rules.is_flexible:
            pooled = np.bincount(pools, freedom) + 1e-12
            typical = np.exp(np.bincount(pools, freedom * np.log(found)) / pooled)
            for _ in range(3):
                found = (squares + lent * typical[pools] + 1e-300) / (freedom + lent + 1e-300)
                typical *= np.bincount(pools, squares / found) / pooled
            squares = squares + lent * typical[pools]
        found = (squares / (freedom + lent + 1e-300)).clip(1e-12, self._largest) * used
        change = np.abs(found - self.variances) / (found + self.variances + 1e-300) * freedom
        self.variances = found
        return float(change.max(initial=0.0))

    def _take_dispersion(self, posterior: Posterior) -> None:
        family = self.objective.family
        if family.has_dispersion or (self.rules.is_flexible and not family.has_classes):
            left = max(self._cases - posterior.freedom.sum(), 1.0)
            least = 1e-14 * posterior.gain + 1e-300 if family.has_dispersion else 0.0
            self.dispersion = 2 * max(posterior.loss, least) / left
            self.dispersion = (
                self.dispersion if family.has_dispersion else max(self.dispersion, 1.0)
            )


def _lowering(
    objective: Objective, ridge: Floats, start: Floats, loss: float, end: Floats
) -> Floats:
    """The end of the step, which is halved until it lowers the penalised loss."""
    penalty = replace(objective.penalty, ridge=ridge)
    before = loss + penalty.value(start)
    for _ in range(_MOST_HALVINGS):
        if (
            pass_sums(objective.data, objective.family, end, None).loss + penalty.value(end)
            <= before
        ):
            return end
        end = (start + end) / 2
    return start
