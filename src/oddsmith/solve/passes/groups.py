"""Rows whose likelihood goes by groups: their order, their stacks, and a plain fit's stand-in."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from oddsmith.glm.families.grouped import Grouped, GroupTerms, Stack
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.solve.passes.dataset import Dataset
from oddsmith.util.memory import require_memory

# With a value at each node, so many rows are still in the cache.
_STACKED_ROWS = 2**13
# Groups whose sizes are within this ratio share a stack, as each stack costs some hundred calls.
_ALIKE = 1.3


def in_groups(family: Grouped, part: Dataset) -> Dataset:
    """From rows that hold their groups whole. Groups of a kind and of like sizes come together.

    `cases` says how many rows of its group each is. The rest of its weight is its group's.
    """
    assert part.links is not None
    design, rows = part.design, part.design.rows
    require_memory(32 * rows * design.width, "A model of groups", "Use fewer columns or levels.")
    counts = part.weighted(np.ones(rows)) if part.cases is None else part.cases
    order = np.argsort(part.links)
    starts, sizes = _runs(part.links[order])
    keys = _keys(family, part.response[order], counts[order], starts, sizes)
    ranked = np.lexsort((sizes, keys))
    owners = np.repeat(np.arange(len(sizes)), sizes := sizes[ranked])
    firsts = (np.cumsum(sizes) - sizes)[owners]
    order = order[starts[ranked][owners] + np.arange(rows) - firsts]
    # By rows, as a stack wants them. A standard deviation has a column of zeros.
    plain, width = design.uncentered(), design.width - design.intercept
    values, places = np.zeros((rows, width + family.spreads)), np.empty_like(order)
    places[order] = np.arange(rows)
    values[places, :width] = (
        plain.array()[:, plain.intercept :] if plain.others else plain.dense.entries()
    )
    if not family.spreads:  # Only differences within a set count, and nothing large cancels there.
        values -= values.take(firsts, axis=0)
    positions = np.r_[design.positions, design.width + np.arange(family.spreads)]
    dense = Dense(
        values, design.intercept, np.r_[design.center[1:], 0.0] if design.intercept else None
    )
    found = replace(part, design=design.select(np.arange(0))).take(order)
    own = {"cases": counts[order], "owners": owners, "copies": np.ones(rows)}
    return replace(found, design=Design.of(dense, (), positions), **own)  # type: ignore[arg-type]


def stacks(family: Grouped, batch: Dataset) -> list[tuple[Indices, Stack]]:
    """With the rows that each is of, in its shape."""
    if "_stacks" not in vars(batch):
        vars(batch)["_stacks"] = list(_stacks(family, batch))
    return vars(batch)["_stacks"]


def predicted(
    family: Grouped, batch: Dataset, coefficients: Floats
) -> Iterator[tuple[Indices, Stack, Floats]]:
    for rows, stack in stacks(family, batch):
        predictor = stack.columns.reshape(stack.response.size, -1) @ coefficients
        predictor = predictor.reshape(rows.shape)
        yield rows, stack, predictor if batch.offset is None else predictor + batch.offset[rows]


def group_terms(
    family: Grouped, batch: Dataset, coefficients: Floats, curved: bool
) -> tuple[GroupTerms, Floats]:
    """Of the whole batch, with the gradient. Each residual is for one of its row's cases."""
    width, residual = len(coefficients), np.empty(batch.design.rows)
    loss, gradient, hessian = 0.0, np.zeros(width), np.zeros((width, width))
    for rows, stack, predictor in predicted(family, batch, coefficients):
        found = family.group_terms(stack, predictor, coefficients[-1:].sum(), curved)
        weighted = (found.residual * stack.weights[:, None]).ravel()
        residual[rows[0, 0] : rows[-1, -1] + 1] = found.residual[stack.counts > 0]
        loss += found.loss
        gradient += weighted @ stack.columns.reshape(len(weighted), -1)
        gradient[-1:] += found.slope
        hessian += 0.0 if found.hessian is None else found.hessian
    return GroupTerms(
        loss, residual / np.asarray(batch.cases), hessian=hessian if curved else None
    ), gradient


def differences(depth: float, part: Dataset) -> Dataset:
    """Each event of a set less so many of its other rows, or the reverse, as logistic rows.

    With every pair they separate just where the sets do, and their fit is near that of the sets.
    """
    assert part.owners is not None
    order = np.argsort(2 * part.owners + part.response.astype(np.intp), kind="stable")
    starts, sizes = _runs(part.owners)
    events = np.add.reduceat(part.response, starts).astype(np.intp)
    others = sizes - events
    longer = np.maximum(events, others)
    counts = longer * np.minimum(sizes - longer, depth).astype(np.intp)
    require_memory(32 * counts.sum() * part.design.width, "The test for separation", "Drop a term.")
    sets = np.repeat(np.arange(len(sizes)), counts)
    turn, place = np.divmod(np.arange(len(sets)) - (np.cumsum(counts) - counts)[sets], longer[sets])
    starts, events, others = starts[sets], events[sets], others[sets]
    event = order[starts + others + (place + turn * (events <= others)) % events]
    other = order[starts + (place + turn * (events > others)) % others]
    response = np.arange(len(sets)) % 2
    one, two = np.where(response, event, other), np.where(response, other, event)
    values = np.ascontiguousarray(part.design.dense.entries())
    design = Design.of(Dense(values.take(one, 0) - values.take(two, 0)), (), part.design.positions)
    offset = None if part.offset is None else part.offset[one] - part.offset[two]
    return Dataset(design, 1.0 * response, None, offset, part.threads)


def _runs(keys: Indices) -> tuple[Indices, Indices]:
    """Where each run of one key starts, and its length."""
    starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
    return starts, np.diff(starts, append=len(keys))


def _keys(
    family: Grouped, response: Floats, counts: Floats, starts: Indices, sizes: Indices
) -> Indices:
    """A number for each group's kind and its size, roughly."""
    events, rows = (np.add.reduceat(each, starts) for each in (response * counts, counts))
    return 4 * (np.log(sizes) / np.log(_ALIKE)).astype(np.intp) + family.kinds(events, rows)


def _stacks(family: Grouped, batch: Dataset) -> Iterator[tuple[Indices, Stack]]:
    assert batch.owners is not None
    assert batch.cases is not None
    columns, (starts, sizes) = np.ascontiguousarray(batch.design.array()), _runs(batch.owners)
    keys = _keys(family, batch.response, batch.cases, starts, sizes)
    weights = batch.weighted(np.ones(batch.design.rows))[starts] / batch.cases[starts]
    for first, count in zip(*_runs(keys), strict=True):
        end = first + count
        for low, high in pairwise([*range(first, end, _STACKED_ROWS // sizes[first] + 1), end]):
            places, own_sizes = np.arange(sizes[low:high].max()), sizes[low:high, None]
            rows = starts[low:high, None] + np.minimum(places, own_sizes - 1)
            is_own = places < own_sizes
            own = columns.take(rows, 0), batch.response[rows] * is_own, batch.cases[rows] * is_own
            yield rows, Stack(*own, weights[low:high], int(keys[first] % 4))
