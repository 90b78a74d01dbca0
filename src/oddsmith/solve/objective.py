"""The function that a solver minimises: the summed loss of a dataset, plus a penalty."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.linalg import solve_triangular

from oddsmith.glm.dataset import Change, Dataset, RowSource
from oddsmith.glm.families import Family, grouped
from oddsmith.glm.penalties import Penalty
from oddsmith.glm.sums import EXACT, HessianRequest, Sums, pass_sums
from oddsmith.linalg import matrix
from oddsmith.linalg.arrays import Floats, Indices, Mask, namespace
from oddsmith.linalg.dense import Dense, about_zero
from oddsmith.linalg.hessian import Bordered, Chained, Hessian, Inverse
from oddsmith.linalg.matrix import Design
from oddsmith.solve.rank import triangle
from oddsmith.util.caching import cached_property
from oddsmith.util.memory import require_memory

# The most that the last step of a large fit may move a typical row's predictor.
_SETTLED = 1.5e-4
# A column of normal values has at most about half the curvature that typical ones would give.
_HEAVY_TAIL = 10
# A row with this share of a column's curvature counts in full. That is far below one, because
# correlation between columns can multiply its effect.
_INFLUENTIAL = 1e-2
# A stream of so few entries is solved as finely as if it were in memory, for one pass more.
_SHORT_STREAM = 2**14

MOST_FOR_A_MATRIX = 4096
"""No matrix of coefficients by coefficients is ever formed that has a longer side than this."""


class Point(NamedTuple):
    """An objective at some coefficients. The derivatives are those of its smooth part."""

    coefficients: Floats
    value: float
    gradient: Floats
    hessian: Hessian | None
    diagonal: Floats | None
    """The Hessian's diagonal, in the shape of the coefficients."""
    sums: Sums
    """Of the loss, except that its curvature and its worst row include the penalty's blocks."""
    curvature: HessianRequest | None
    """What was asked of the Hessian."""
    rounding: float = 0.0
    """The error in `value`, where that is more than a sum's."""


@dataclass(frozen=True)
class Objective:
    """`sum(weight * loss)` plus the penalty on the user's coefficients, in working coordinates.

    These are the centred columns at first. `rebased` moves to orthonormal ones, in which an
    ill-conditioned problem is an easy one, so the same solver and kernels serve both.
    """

    source: RowSource
    family: Family
    """With the observed curvature, on which Newton's method converges quadratically."""
    penalty: Penalty
    data: RowSource
    """The rows of `source` in working coordinates."""
    large: bool
    """Whether a pass is dear: the rows are many, or are not in this process's memory."""
    basis: Floats | None = None
    """Once rebased, the upper triangle that turns working coefficients into the user's."""
    exact: bool = False
    """Whether every step must have the exact Hessian, whatever it costs."""
    eliminates: bool = True
    """Whether it may leave out of its Hessian the zeros among a category's levels."""
    allows_matrix: bool = True
    """Whether a step may form a Hessian, if that is small enough."""

    has_true_hessian: ClassVar[bool] = True
    """If not, its Hessian only approximates the second derivative of its value."""

    @classmethod
    def of(cls, source: RowSource, family: Family, penalty: Penalty | None = None) -> Self:
        design, data = source.design, source
        large = design.stored >= matrix.LARGE or not source.on_host
        if not (large or design.dense.compiled) and family.unit != "group":
            # A small design is centred and laid out once, rather than inside every product.
            dense = Dense(design.dense.matrix())
            data = source.sample.with_design(Design(dense, design.others, design.positions))
        penalty = penalty or Penalty.none(design.width)
        # A sketch of the Hessian samples rows, so it needs them to be independent, and none to be
        # held at a bound.
        exact, eliminates = family.unit != "row" or family.is_bounded, family.unit != "group"
        return cls(source, family.observed, penalty, data, large, None, exact, eliminates)

    @property
    def size(self) -> int:
        return prod(self.data.shape)

    @cached_property
    def levels(self) -> slice | None:
        """Many columns among which the Hessian is diagonal, so that only its border is formed."""
        suits = self.eliminates and self.penalty.is_smooth and not self.family.by_class
        levels = self.data.sample.design.many_levels if suits else None
        return None if levels and self.penalty.in_blocks[levels].any() else levels

    @cached_property
    def side(self) -> int:
        """The side of the matrix that a step factorises."""
        return self.size - (self.levels.stop - self.levels.start if self.levels else 0)

    @cached_property
    def has_matrix(self) -> bool:
        if self.family.unit == "group":  # Their Hessian needs dense columns, and is dear.
            is_wide = self.size > grouped.WIDEST_PENALIZED_HESSIAN
            if self.data.design.others or (is_wide and self.penalty.shrinks):
                return False
        return self.allows_matrix and self.side * self.size <= MOST_FOR_A_MATRIX**2

    @cached_property
    def infers(self) -> bool:
        """Whether the fit ends on an exact Hessian, for its covariance and its checks."""
        has_covariance = self.penalty.is_prior or not self.penalty.shrinks
        return has_covariance and self.penalty.is_smooth and self.has_matrix

    def tolerance(self, step: Floats, movement: float, diagonal: Floats) -> float:
        """The largest change in any row's predictor that a last exact step may make.

        The covariance comes from the point before that step, so this bounds its relative error,
        which is twice that of a standard error. The coefficients come from the point after, whose
        error is of the order of its square. `movement` is the change in a typical row.
        """
        if self.family.step_tolerance:
            return self.family.step_tolerance
        if not self.large or (self.data.is_fetched and self.data.design.stored < _SHORT_STREAM):
            return 2e-8 if self.infers else 2e-5
        if not self.data.on_host:
            return 2e-5
        # A variance is an average over the rows that its column touches. If those typically move
        # far less than the bound, the few outermost rows may move more.
        spread = self.source.design.spread
        typical = max(movement, float(np.max(np.abs(step) * spread)))
        # That does not hold where those few rows make up a column's curvature.
        is_even = np.all(diagonal <= _HEAVY_TAIL * self._ordinary_weight * spread**2)
        return 2e-3 if typical <= _SETTLED and is_even and self.basis is None else _SETTLED

    def evaluate(self, coefficients: Floats, curvature: HessianRequest | None) -> Point:
        sums = pass_sums(self.data, self.family, coefficients, curvature, self.levels)
        value, gradient, penalty, basis = sums.loss, sums.gradient, self.penalty, self.basis
        if penalty.shrinks or penalty.blocks:
            user = coefficients if basis is None else coefficients @ basis.T
            pull = penalty.gradient(user)
            value += penalty.value(user)
            gradient = gradient + (pull if basis is None else pull @ basis)
            if penalty.blocks:
                self._add_blocks(sums, user)
        hessian, diagonal = self._hessian(sums, coefficients, gradient)
        rounding = self.family.loss_rounding(self.source)
        return Point(coefficients, value, gradient, hessian, diagonal, sums, curvature, rounding)

    def _add_blocks(self, sums: Sums, user: Floats) -> None:
        """Blocks add curvature as more rows would, so no kind of step need know them."""
        sums.worst_loss = max(sums.worst_loss, self.penalty.worst_loss(user))
        if sums.gram is not None:
            self.penalty.add_block_hessians(sums.gram, user, self.basis, self.levels)
        if sums.moments is not None:
            sums.moments = sums.moments + self.penalty.block_moments(user)

    def _hessian(
        self, sums: Sums, coefficients: Floats, gradient: Floats
    ) -> tuple[Hessian | None, Floats | None]:
        """The objective's Hessian and its diagonal, so far as the sums give them."""
        gram, penalty = sums.gram, self.penalty
        if gram is None:
            return None, None if sums.moments is None else sums.moments[0] + penalty.ridge
        if self.levels:
            kind = Chained if self.data.sample.design.has_chain else Bordered
            hessian = kind(gram, self.levels).plus(penalty.ridge)
            return hessian, hessian.diagonal
        diagonal: Floats = gram.diagonal().reshape(coefficients.shape) + penalty.ridge
        if penalty.shrinks:
            penalty.add_ridge_hessian(gram, self.basis)
        if coefficients.ndim > 1:
            _hold_one_class(gram, penalty.zero_sum_columns)
        else:
            self.family.make_convex(gram, gradient, coefficients)
            diagonal = gram.diagonal()
        return Hessian(gram), diagonal

    def inverse_information(self, coefficients: Floats) -> Inverse | None:
        """The inverse of the expected Hessian, or `None` if that is singular."""
        family = self.family.expected_at(self.data, coefficients)
        hessian = replace(self, family=family).evaluate(coefficients, EXACT).hessian
        assert hessian is not None
        return hessian.inverse(self.centers, np.inf)

    def repriced(self, point: Point) -> Point:
        """This objective's value at a point of another, which differs from it in its L1 alone."""
        value = point.sums.loss + self.penalty.value(point.coefficients)
        return point._replace(value=value, hessian=None, diagonal=None, curvature=None)

    @property
    def centers(self) -> Floats:
        return (self.source if self.basis is None else self.data).design.center

    @cached_property
    def ordinary_curvature(self) -> Floats:
        """About the most that each column would have if all its values were typical."""
        return self._ordinary_weight * self.source.design.spread**2 + self.penalty.diagonal

    @cached_property
    def _ordinary_weight(self) -> float:
        """The rows' total curvature, if each had the most that is ordinary for its family."""
        if self.family.has_classes:
            return self.data.total_weight
        typical = self.family.typical_curvature(np.asarray(self.data.mean_response))
        return self.data.total_weight * max(float(typical), 1.0)

    def guessed_diagonal(self) -> Floats:
        """A guess at the Hessian's diagonal, by which a first sketch can choose its rows."""
        design, sample = self.source.design, self.data.sample
        squares = self.data.total_weight * design.spread**2
        if design.others:  # Most of their entries are zeros, and in some columns nearly all.
            weights = sample.weighted(np.ones(sample.design.rows))
            full = 2 if sample.design.tabulated else 1
            for block, span in zip(
                sample.design.blocks[full:], sample.design.spans[full:], strict=True
            ):
                squares[span] = block.squared().totals(weights)
        second = np.atleast_1d(self.family.typical_curvature(np.asarray(self.data.mean_response)))
        second = np.nan_to_num(second)[:, None]  # A sample may lack a class.
        diagonal = 2 * second * squares + self.penalty.diagonal
        return diagonal.reshape(self.data.shape)

    def to_user(self, coefficients: Floats) -> Floats:
        """From working coordinates to the coefficients of the columns as the user gave them."""
        if self.basis is not None:
            return coefficients @ self.basis.T
        return about_zero(coefficients, self.source.design.center)

    def inverse_to_user(self, inverse: Inverse) -> Inverse:
        """Each column of its root becomes a row, in the shape of the user's coefficients."""
        rows = inverse.root.T.reshape(-1, *self.data.shape)
        return inverse._replace(root=self.to_user(rows))

    def centred(self, user: Floats) -> Floats:
        """The user's coefficients as those of the source's centred columns."""
        return about_zero(user, -self.source.design.center)

    def select(self, columns: Indices) -> Self:
        """With every other coefficient held at zero."""
        if len(columns) == self.data.design.width:
            return self
        narrower = self.of(self.source.select(columns), self.family, self.penalty.select(columns))
        return replace(narrower, large=self.large)

    def under(self, penalty: Penalty) -> Self:
        return replace(self, penalty=penalty)

    def largest_change(self, point: Point, step: Floats, enough: float) -> float:
        """How far `step` moves any row's predictor, or any bound on that which is small `enough`.

        Where a predictor is beyond 1 its move is taken relative to it. But an outlier's curvature
        can matter however far out it is, so the move of such a row counts in full.
        """
        sd_change = float(abs(step[-1])) if self.family.variance_components else 0.0
        if sd_change > enough:  # No predictor shows this.
            return sd_change
        bound = change_bound(point, step)
        if bound <= enough:
            return bound

        coefficients, diagonal, family = point.coefficients, point.diagonal, self.family
        # Under L1 a step may add the same to every class, which moves no log odds.
        shifts = family.by_class and not self.penalty.is_smooth

        def largest(batch: Dataset) -> Any:
            change = batch.design.predict(step)
            xp = namespace(change)
            sizes = abs(change - xp.mean(change, axis=0) if shifts else change)
            if xp is np and (most := sizes.max()) <= enough:
                return most
            most = xp.max(sizes / xp.clip(abs(batch.predictor(coefficients)), min=1.0))
            if xp is np and most <= enough and sizes.max() > _SETTLED and diagonal is not None:
                rows = batch.take(np.flatnonzero(np.atleast_2d(sizes).max(axis=0) > enough))
                return max(most, _influential_change(rows, family, coefficients, step, diagonal))
            return most

        return float(
            self.data.total(largest, lambda one, other: namespace(one).maximum(one, other))
        )

    def rebased(self, coefficients: Floats) -> tuple[Self, Floats] | None:
        """The objective and the point, in coordinates where the Hessian there is the identity.

        `None` if the Hessian is singular. This is the one place that copies the design.
        """
        design, user = self.source.design, self.to_user(coefficients)
        family, centred = self.family, self.centred(user)
        source = self.source.hosted()
        require_memory(
            16 * design.rows * design.width * source.on_host,
            "Some columns are so nearly collinear that an exact fit",
            "Centre or drop such columns, or add an l2 penalty.",
        )

        def weighted_rows(batch: Dataset) -> Floats:
            coupling = family.loss_derivatives(batch.predictor(centred), batch.response)[2]
            second = np.atleast_2d(family.diagonal(coupling)).mean(axis=0)
            return triangle(batch.design.array() * np.sqrt(batch.weighted(second))[:, None])

        # A standard deviation has a column of zeros, and stays as it is.
        own = np.arange(design.width) >= design.width - family.variance_components
        rows = source.total(weighted_rows, triangle)
        upper = triangle(rows, self.penalty.root(user), np.eye(design.width)[own])
        if not upper.diagonal().all() or not np.isfinite(upper).all():
            return None
        basis = solve_triangular(upper, np.eye(len(upper)))
        basis[0] -= design.center @ basis
        if not basis.diagonal().all() or not np.isfinite(basis).all():
            return None
        data = source.rebased(basis)
        return replace(self, data=data, basis=basis, exact=True), solve_triangular(basis, user.T).T

    def to_working(self) -> Change:
        """From a part of the source on the host to the same rows in working coordinates."""
        basis, at_hand = self.basis, self.data.sample if self.data.on_host else None
        return lambda part: at_hand or (part if basis is None else part.rebased(basis))


def _hold_one_class(gram: Floats, columns: Mask) -> None:
    """Make a Hessian of several classes invertible, in place.

    Adding the same to every class changes no probability, so holding one class still in each of
    these columns alters no step. An outlier ties some classes tightly together, and only holding
    one of those leaves the others their digits.
    """
    width = len(columns)
    held = gram.diagonal().reshape(-1, width).argmax(axis=0) * width + np.arange(width)
    gram[held, held] *= 1 + columns


def change_bound(point: Point, step: Floats) -> float:
    """At least the change in any row's predictor, by Cauchy-Schwarz and without a pass."""
    if point.curvature is None or point.curvature.scales is None or point.sums.longest_row is None:
        return np.inf
    return float(np.sqrt(point.sums.longest_row * np.sum(step**2 / point.curvature.scales)))


def _influential_change(
    rows: Dataset, family: Family, coefficients: Floats, step: Floats, diagonal: Floats
) -> float:
    """The largest change in log odds among those rows that make up some column's curvature."""
    coupling = family.loss_derivatives(rows.predictor(coefficients), rows.response)[2]
    change, squared = rows.design.predict(step), rows.design.squared()
    if change.ndim > 1:
        change -= (coupling * change).sum(axis=0)
    lengths = squared.predict(1 / np.where(diagonal > 0, diagonal, np.inf))
    leverage = rows.weighted(family.diagonal(coupling)) * lengths
    rounding = 2 * np.finfo(float).eps * np.sqrt(squared.predict(coefficients**2))
    return float(np.max((np.abs(change) - rounding) * np.minimum(leverage / _INFLUENTIAL, 1.0)))
