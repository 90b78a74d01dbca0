"""What the logistic models share whose groups each have an intercept that is not estimated.

The intercept is integrated out: over the real line if it is random, and round a circle in the
complex plane if the group's events are conditioned on. Either way the likelihood is a sum over
nodes, so its Hessian comes from the mean of theirs and the variance of their scores (Louis, 1982).
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np

from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families.base import Family, Residuals
from oddsmith.glm.families.binomial import Logistic
from oddsmith.glm.sums import Pass, Sums
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.util.memory import require_memory

# With a value at each node, so many rows are still in the cache.
_STACKED_ROWS = 2**13
# Groups whose sizes are within this ratio share a stack, as each stack costs some hundred calls.
_ALIKE = 1.3
# A row of a group has no loss of its own. This value sets off no rule that looks at the worst.
_UNKNOWN_LOSS = 1.0
# A group's key holds its kind in so many values, and its size above them.
_KINDS = 4

WIDEST_PENALIZED_HESSIAN = 300
"""A penalised fit of more columns forms no Hessian, and so keeps any sparse ones sparse."""


class Stack(NamedTuple):
    """Groups of one kind. The first axis is of groups, and the second of their rows.

    Shorter groups are padded with their last row, which there has a count and a response of zero.
    """

    columns: Floats
    """The design's, on a third axis. A sparse design gives none, unless a Hessian is wanted."""
    response: Floats
    counts: Floats
    """How many rows of its group each row stands for."""
    weights: Floats
    """How many groups each group stands for."""
    kind: int


class StackSums(NamedTuple):
    """Arrays by row have the row's count, but not its group's weight."""

    loss: float
    residual: Floats
    """The derivative in each row's predictor."""
    curvature: Floats
    """At least the second derivative. It serves steps that have no Hessian."""
    hessian: Floats | None = None
    sd_residual: Floats | None = None
    """Each row's part of the derivative in the standard deviation, if there is one."""
    sd_curvature: float = 0.0
    """At least the second derivative in it."""


class Grouped(Logistic):
    unit, has_firth, step_tolerance = "group", False, 5e-6

    only_differences_count: ClassVar[bool]
    """Whether adding the same to every row of a group leaves its likelihood as it is."""

    @property
    def rowwise(self) -> Family:
        return Logistic()

    def kinds(self, events: Floats, rows: Floats) -> Indices:
        """A kind for each group, from its counts. Those of one kind are worked out together."""
        return np.zeros(len(events), np.intp)

    @abstractmethod
    def stack_sums(
        self, stack: Stack, predictor: Floats, parameters: Floats, with_hessian: bool
    ) -> StackSums:
        """`parameters` are the coefficients and then any variance component."""

    def arranged(self, part: Dataset, classes: int, is_robust: bool, is_penalized: bool) -> Dataset:
        return in_groups(self, part, is_penalized)

    def sums(self, rows: Dataset, asked: Pass) -> Sums:
        parameters, request, design = asked.coefficients, asked.request, rows.design
        with_hessian = bool(request and request.rate)
        with_moments = bool(request and request.has_moments)
        sums = Sums(0.0, np.zeros(design.width), _UNKNOWN_LOSS)
        sums.gram = np.zeros((design.width, design.width)) if with_hessian else None
        sums.moments = np.zeros((2, design.width)) if with_moments else None
        residual, curvature = np.zeros((2, design.rows))
        for places, stack, predictor in predicted(self, rows, parameters, with_hessian):
            found = self.stack_sums(stack, predictor, parameters, with_hessian)
            weights = stack.weights[:, None]
            sums.loss += found.loss
            if design.others:
                _put(residual, places, stack, found.residual * weights)
            else:
                weighted = (found.residual * weights).ravel()
                sums.gradient += weighted @ stack.columns.reshape(len(weighted), -1)
            if found.sd_residual is not None:
                sums.gradient[-1] += np.sum(stack.weights @ found.sd_residual)
            if sums.gram is not None and found.hessian is not None:
                sums.gram += found.hessian
            if sums.moments is not None:
                _put(curvature, places, stack, found.curvature * weights)
                sums.moments[0, -1] += found.sd_curvature
        if design.others:
            sums.gradient += design.totals(residual)
        if sums.moments is not None:
            sums.moments += [design.squared().totals(curvature), design.totals(curvature)]
        return sums

    def residuals(self, batch: Dataset, coefficients: Floats) -> Residuals:
        """Each is for one of the cases that its row stands for."""
        slope, curvature, sd_slope = np.zeros((3, batch.design.rows))
        for places, stack, predictor in predicted(self, batch, coefficients):
            found = self.stack_sums(stack, predictor, coefficients, False)
            _put(slope, places, stack, found.residual)
            _put(curvature, places, stack, found.curvature)
            if found.sd_residual is not None:
                _put(sd_slope, places, stack, found.sd_residual)
        latent = sd_slope / np.where(slope == 0, 1.0, slope) if self.variance_components else None
        cases = np.asarray(batch.cases)
        return Residuals(slope / cases, curvature / cases, latent)


def gram(stack: Stack, curvature: Floats) -> Floats:
    """The Gram matrix of the columns, from each row's curvature with its count."""
    columns = stack.columns.reshape(curvature.size, -1)
    return (columns.T * (curvature * stack.weights[:, None]).ravel()) @ columns


def in_groups(family: Grouped, part: Dataset, is_penalized: bool = False) -> Dataset:
    """Rows that hold their groups whole, sorted so that groups of one kind and size are together.

    `cases` then says how many rows of its group each is. The rest of its weight is its group's.
    """
    assert part.links is not None
    rows = part.design.rows
    counts = part.weighted(np.ones(rows)) if part.cases is None else part.cases
    order = np.argsort(part.links)
    starts, sizes = runs(part.links[order])
    ranked = np.lexsort((sizes, _keys(family, part.response[order], counts[order], starts, sizes)))
    starts, sizes = starts[ranked], sizes[ranked]
    owners = np.repeat(np.arange(len(sizes)), sizes)
    firsts = (np.cumsum(sizes) - sizes)[owners]
    order = order[starts[owners] + np.arange(rows) - firsts]
    if is_penalized and part.design.others and part.design.width > WIDEST_PENALIZED_HESSIAN:
        design = _sparse_design(family, part.design, order, firsts)
    else:
        design = _dense_design(family, part.design, order, firsts)
    found = replace(part, design=part.design.select(np.arange(0))).take(order)
    return replace(found, design=design, cases=counts[order], owners=owners, copies=np.ones(rows))


def _dense_design(family: Grouped, design: Design, order: Indices, firsts: Indices) -> Design:
    """The rows in this order, each in one piece of memory, as a stack wants them.

    A variance component multiplies a variable that is integrated out. Its column is left at zero,
    which gives it a place among the coefficients and no part in the predictor.
    """
    rows, extra = design.rows, family.variance_components
    require_memory(32 * rows * design.width, "A model of groups", "Use fewer columns or levels.")
    plain, width = design.uncentered(), design.width - design.intercept
    values, places = np.zeros((rows, width + extra)), np.empty_like(order)
    places[order] = np.arange(rows)
    values[places, :width] = (
        plain.array()[:, plain.intercept :] if plain.others else plain.dense.entries()
    )
    if family.only_differences_count:  # Nothing large then cancels within a group.
        values -= values.take(firsts, axis=0)
    center = np.pad(design.center[1:], (0, extra)) if design.intercept else None
    positions = np.r_[design.positions, design.width + np.arange(extra)]
    return Design.of(Dense(values, design.intercept, center), (), positions)


def _sparse_design(family: Grouped, design: Design, order: Indices, firsts: Indices) -> Design:
    """The same, with the blocks that are not dense kept as they are."""
    from scipy import sparse

    from oddsmith.linalg.sparse import Sparse

    design, extra = design.take(order), family.variance_components
    dense, others = design.dense.about(None).loaded().about(design.dense.center), design.others
    if family.only_differences_count:
        dense = Dense(dense.entries() - dense.entries()[firsts], compiled=dense.compiled)
    if extra:
        others = *others, Sparse(sparse.csr_array((design.rows, extra)))
    return Design(dense, others, np.r_[design.positions, design.width + np.arange(extra)])


def predicted(
    family: Grouped, batch: Dataset, coefficients: Floats, with_columns: bool = False
) -> Iterator[tuple[Indices, Stack, Floats]]:
    """For each stack of the batch: the places of its rows, itself, and its rows' predictors."""
    if batch.design.others:
        whole = batch.predictor(coefficients)
        for places, stack in _stacks(family, batch, with_columns):
            yield places, stack, whole[places]
        return
    for places, stack in _stacks(family, batch, True):
        predictor = stack.columns.reshape(stack.response.size, -1) @ coefficients
        predictor = predictor.reshape(places.shape)
        yield places, stack, predictor if batch.offset is None else predictor + batch.offset[places]


def runs(keys: Indices) -> tuple[Indices, Indices]:
    """Where each run of one key starts, and its length."""
    starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
    return starts, np.diff(starts, append=len(keys))


def _put(by_row: Floats, places: Indices, stack: Stack, values: Floats) -> None:
    """Write a stack's values, without its padding, among those of its batch."""
    by_row[places[0, 0] : places[-1, -1] + 1] = values[stack.counts > 0]


def _keys(
    family: Grouped, response: Floats, counts: Floats, starts: Indices, sizes: Indices
) -> Indices:
    """A number for each group's kind and its size, roughly."""
    events, rows = (np.add.reduceat(each, starts) for each in (response * counts, counts))
    return _KINDS * (np.log(sizes) / np.log(_ALIKE)).astype(np.intp) + family.kinds(events, rows)


def _stacks(family: Grouped, batch: Dataset, with_columns: bool) -> list[tuple[Indices, Stack]]:
    """They are kept with the batch, as every pass needs the same ones."""
    kept: dict[bool, Any] = vars(batch).setdefault("_stacks", {})
    if with_columns not in kept:
        columns = batch.design.array() if with_columns else np.empty((batch.design.rows, 0))
        kept[with_columns] = list(_stacked(family, batch, np.ascontiguousarray(columns)))
    return kept[with_columns]


def _stacked(family: Grouped, batch: Dataset, columns: Floats) -> Iterator[tuple[Indices, Stack]]:
    assert batch.owners is not None
    assert batch.cases is not None
    starts, sizes = runs(batch.owners)
    keys = _keys(family, batch.response, batch.cases, starts, sizes)
    weights = batch.weighted(np.ones(batch.design.rows))[starts] / batch.cases[starts]
    for first, count in zip(*runs(keys), strict=True):
        end = first + count
        for low, high in pairwise([*range(first, end, _STACKED_ROWS // sizes[first] + 1), end]):
            places, own_sizes = np.arange(sizes[low:high].max()), sizes[low:high, None]
            rows = starts[low:high, None] + np.minimum(places, own_sizes - 1)
            is_own = places < own_sizes
            own = columns.take(rows, 0), batch.response[rows] * is_own, batch.cases[rows] * is_own
            yield rows, Stack(*own, weights[low:high], int(keys[first] % _KINDS))
