"""What a solver may ask of a penalty, with the answers of one that is smooth."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from oddsmith.glm.penalties.blocks import PenaltyBlock
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.linalg.hessian import Hessian
from oddsmith.util.caching import cached_property


@dataclass(frozen=True, eq=False)
class PlacedBlock:
    """A block among the columns of a design. Any coefficient that has no column is zero."""

    block: PenaltyBlock
    present: Indices
    """Which of the block's coefficients have a column."""
    columns: Indices

    @classmethod
    def among(cls, block: PenaltyBlock, positions: Indices) -> "PlacedBlock":
        """`positions` are those of the design's columns among the model's coefficients."""
        places = _places_in(positions, block.positions)
        return cls(block, np.flatnonzero(places >= 0), places[places >= 0])

    def select(self, columns: Indices) -> "PlacedBlock":
        places = _places_in(columns, self.columns)
        return PlacedBlock(self.block, self.present[places >= 0], places[places >= 0])

    def values(self, coefficients: Floats) -> Floats:
        values = np.zeros((*coefficients.shape[:-1], len(self.block.positions)))
        values[..., self.present] = coefficients[..., self.columns]
        return values

    def add(self, found: Floats | float, total: Floats) -> None:
        """Add what was found for each of the block's coefficients to a total for each column."""
        total[..., self.columns] += np.take(found, self.present, -1) if np.ndim(found) else found


@dataclass(frozen=True)
class Penalty:
    """`sum(ridge * b**2) / 2`, with an entry for each column of a design, plus any blocks.

    The ridge is a diagonal block over every column. It is kept apart from the others because there
    may be millions of columns, and because it is the part that cross-validation scales.

    A subclass adds a part that is not smooth. Every gradient and Hessian that its steps are given
    includes the smooth part's, and leaves the other out.
    """

    ridge: Floats
    blocks: tuple[PlacedBlock, ...] = field(default=(), kw_only=True)
    is_prior: bool = field(default=False, kw_only=True)
    """Whether a fit should end on the posterior covariance, although the penalty shrinks."""

    is_smooth: ClassVar[bool] = True

    # Making one.

    @staticmethod
    def none(width: int) -> "Penalty":
        return Penalty(np.zeros(width))

    def with_blocks(self, blocks: Iterable[PenaltyBlock], positions: Indices) -> Self:
        """`positions` are those of its columns among the model's coefficients."""
        placed = tuple(PlacedBlock.among(block, positions) for block in blocks)
        return replace(self, blocks=self.blocks + placed) if placed else self

    def plus_ridge(self, ridge: Floats) -> Self:
        return replace(self, ridge=self.ridge + ridge)

    def scaled(self, l2: float, l1: float) -> "Penalty":
        """With the ridge times `l2`, and any L1 times `l1`. Blocks keep their own strengths."""
        return replace(self, ridge=l2 * self.ridge)

    def select(self, columns: Indices) -> "Penalty":
        """With every other coefficient held at zero."""
        blocks = tuple(each.select(columns) for each in self.blocks)
        return Penalty(self.ridge[columns], blocks=blocks, is_prior=self.is_prior)

    @property
    def smooth_part(self) -> "Penalty":
        return Penalty(self.ridge, blocks=self.blocks, is_prior=self.is_prior)

    # Its value, and the derivatives of its smooth part.

    def value(self, coefficients: Floats) -> float:
        ridge = float(np.vdot(self.ridge * coefficients / 2, coefficients))
        return ridge + self._value_of_blocks(coefficients)

    def _value_of_blocks(self, coefficients: Floats) -> float:
        return sum(each.block.value(each.values(coefficients)) for each in self.blocks)

    def gradient(self, coefficients: Floats) -> Floats:
        gradient = self.ridge * coefficients
        for each in self.blocks:
            each.add(each.block.gradient(each.values(coefficients)), gradient)
        return gradient

    def curvature_along(self, coefficients: Floats, step: Floats) -> float:
        """`step @ hessian @ step`."""
        if self.is_ridge:
            return float(np.vdot(self.ridge * step, step))
        turn = self.gradient(coefficients + step) - self.gradient(coefficients)
        return float(np.vdot(turn, step))

    def worst_loss(self, coefficients: Floats) -> float:
        """The largest loss of any row that a block stands for."""
        losses = (each.block.worst_loss(each.values(coefficients)) for each in self.blocks)
        return max(losses, default=0.0)

    def root(self, coefficients: Floats) -> Floats:
        """Rows whose outer products add up to the Hessian, averaged over any classes."""
        parts = [np.diag(np.sqrt(self.ridge))]
        for each in self.blocks:
            root = each.block.root(each.values(coefficients))
            if root.ndim > 2:
                root = root.reshape(-1, root.shape[-1]) / np.sqrt(len(coefficients))
            parts.append(np.zeros((len(root), len(self.ridge))))
            each.add(root, parts[-1])
        return np.vstack(parts)

    def block_moments(self, coefficients: Floats) -> Floats:
        """The diagonal and the first row of the blocks' Hessian, as a pass gives the loss's."""
        squares, firsts = moments = np.zeros((2, *coefficients.shape))
        for each in self.blocks:
            diagonal, first_row = each.block.moments(each.values(coefficients))
            each.add(diagonal, squares)
            each.add(first_row, firsts)
        firsts[..., 0] = squares[..., 0]
        return moments

    def add_block_hessians(
        self, gram: Floats, coefficients: Floats, basis: Floats | None, levels: slice | None
    ) -> None:
        """Add them in place to the loss's Hessian, which may be that of the columns times a basis.

        Beside any `levels`, on which no block may lie, the matrix is as `bordered_gram` gives it.
        """
        classes, width = coefficients.size // len(self.ridge), len(self.ridge)
        for each in self.blocks:
            values, columns = each.values(coefficients), each.columns
            if basis is None:
                own = each.block.hessian(values)
                own = own.take(each.present, -1).take(each.present, own.ndim // 2 - 1)
            else:  # The product is taken of the root, as the square lacks the digits for it.
                root = each.block.root(values)[..., each.present] @ basis[columns]
                own, columns = np.tensordot(root, root, (0, 0)), np.arange(width)
            if own.ndim == 2 and classes > 1:
                keeps_sums = self.zero_sum_columns[each.columns].all()
                own = np.kron(np.eye(classes) - keeps_sums / classes, own)
            places = rows = (width * np.arange(classes)[:, None] + columns).ravel()
            if levels:
                rows = places - (levels.stop - levels.start) * (places >= levels.stop)
            gram[np.ix_(rows, places)] += own.reshape(len(places), len(places))

    def add_ridge_hessian(self, gram: Floats, basis: Floats | None) -> None:
        """Add it in place to the loss's Hessian, as for the blocks."""
        width = len(self.ridge)
        classes, columns = len(gram) // width, np.arange(width)
        shares = np.ones((1, 1, width))
        if classes > 1:  # Where steps keep a column's sum over the classes, it has no curvature.
            shares = np.eye(classes)[:, :, None] - self.zero_sum_columns / classes
        if basis is None:
            by_class = gram.reshape((classes, width, classes, width), copy=False)
            by_class[:, columns, :, columns] += (shares * self.ridge).T
        else:
            gram += np.kron(shares[..., 0], basis.T * self.ridge @ basis)

    # What it is like.

    @property
    def is_ridge(self) -> bool:
        """Whether the `ridge` is all of its smooth part, as some strategies need."""
        return not self.blocks

    def has_curvature_of(self, other: "Penalty") -> bool:
        """Whether the two have the same smooth part."""
        mine, theirs = ([each.block for each in one.blocks] for one in (self, other))
        return mine == theirs and np.array_equal(self.ridge, other.ridge)

    @cached_property
    def diagonal(self) -> Floats:
        """For each column, the curvature that it adds wherever the coefficients are."""
        diagonal = self.ridge
        for each in self.blocks:
            if each.block.shrinks:
                own = each.block.moments(np.zeros(len(each.block.positions)))[0]
                diagonal = diagonal.copy()
                each.add(np.atleast_2d(own).max(axis=0), diagonal)
        return diagonal

    @cached_property
    def in_blocks(self) -> Mask:
        found = np.zeros(len(self.ridge), dtype=bool)
        for each in self.blocks:
            found[each.columns] = True
        return found

    @cached_property
    def penalized(self) -> Mask:
        return self.diagonal > 0

    @cached_property
    def shrinks(self) -> bool:
        """Whether it keeps the estimate from the likelihood's, by more than a weak prior does."""
        return bool(self.penalized.any())

    @cached_property
    def zero_sum_columns(self) -> Mask:
        """With several classes, those in which a step should add up to zero over the classes."""
        columns = self._unconstrained().copy()
        for _ in self.blocks:  # One block may pass on to another that overlaps it.
            for each in self.blocks:
                columns[each.columns] = each.block.keeps_class_sums(columns[each.columns])
        return columns

    def _unconstrained(self) -> Mask:
        """The columns that have neither L1 nor a bound."""
        return np.ones(len(self.ridge), dtype=bool)

    @property
    def size(self) -> float:
        """Its place along a path."""
        return float(self.ridge.sum())

    # Steps, which a part that is not smooth changes.

    def slope(self, coefficients: Floats, gradient: Floats, step: Floats) -> float:
        """What the step changes in the objective, if its smooth part were linear."""
        return float(np.vdot(gradient, step))

    def subgradient(self, coefficients: Floats, gradient: Floats) -> Floats:
        """The smallest subgradient, which is zero at the optimum and nowhere else."""
        return gradient

    def proximal_step(self, coefficients: Floats, step: Floats, curvature: Floats) -> Floats:
        """What L1 and bounds make of a step that was found with this diagonal curvature."""
        return step

    def newton_step(
        self, coefficients: Floats, gradient: Floats, hessian: Hessian, exactly: bool = False
    ) -> Floats:
        """The step to the minimum of the quadratic plus the part that is not smooth.

        Unless it is wanted `exactly`, it may leave a little for the next step.
        """
        return -hessian.solve(gradient.ravel()).reshape(gradient.shape)

    def face(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """How far each coefficient can go while the penalty stays smooth."""
        return np.array(-np.inf), np.array(np.inf)

    def feasible(self, coefficients: Floats) -> Floats:
        """The nearest coefficients that are within any bounds."""
        return coefficients

    @cached_property
    def screened(self) -> Mask:
        """The columns that L1 holds at zero if it is strong enough. A path may skip them."""
        return np.zeros(len(self.ridge), dtype=bool)

    def threshold_ratios(self, gradient: Floats) -> Floats:
        """For each `screened` column, the loss's pull over L1's. Above 1, it would leave zero."""
        return np.zeros(len(self.ridge))


def _places_in(among: Indices, wanted: Indices) -> Indices:
    """Where each wanted number stands among some distinct ones, or -1."""
    places = np.full(max(among.max(initial=0), wanted.max(initial=0)) + 1, -1)
    places[among] = np.arange(len(among))
    return places[wanted]
