"""Which effects get a prior under separation: those that would be infinite, and no others."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.linalg import null_space

from oddsmith.design.arrays import Floats, Mask
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.estimate import Estimate
from oddsmith.engine.newton import Progress
from oddsmith.engine.separation import Separation
from oddsmith.engine.shrinkage import Shrinkage
from oddsmith.engine.solve import Separated, solve_shrunk
from oddsmith.errors import ConvergenceError
from oddsmith.families.base import ClassFamily
from oddsmith.fitting.training import Training
from oddsmith.options import Options
from oddsmith.penalties import Penalty
from oddsmith.schema.category import Category
from oddsmith.schema.numbers import Numeric
from oddsmith.schema.reader import Reader

# Relative to the terms that it sums, a change this small is rounding error.
_ROUNDING = 1e-8


def behind_gaps(training: Training, data: Dataset, family: ClassFamily) -> Separation | None:
    """Separation among the known values of a column, which the fills of its gaps would hide.

    They give every level a sliver of rows of each class, and so an estimate that is merely huge.
    """
    schema, reader = training.schema, Reader(training.rows.table, keeps_gaps=True)
    if schema.plain_columns:
        return None
    members = family.members(data.response)
    columns, decided = [], np.zeros(data.design.rows, dtype=bool)
    for term, span in zip(schema.terms, schema.places, strict=True):
        if isinstance(term, Category) and term.expected and len(term.levels) > 1:
            codes, size = term.codes(reader)[0], len(term.levels)
            counts = np.array([np.bincount(codes, own, size + 1) for own in members])
            lacking = np.append((counts[:, :size] == 0).any(axis=0), False)
            decided |= lacking[codes]
            whole = lacking[0] and term.reference
            columns += list(span.start + np.flatnonzero(lacking[term.reference : -1] | whole))
        elif isinstance(term, Numeric) and (term.expected or term.special) and schema.intercept:
            values = term.variable.values(reader)
            for side in values > np.nanmin(values), values < np.nanmax(values):
                if side.any() and not (members @ side).all():
                    decided |= side
                    columns.append(span.start)
    return Separation(np.unique(columns), int(decided.sum()), False) if columns else None


def shrunk(
    training: Training,
    data: Dataset,
    family: ClassFamily,
    penalty: Penalty,
    options: Options,
    separated: Separated,
    progress: Progress = lambda _: None,
) -> Estimate:
    # Imported here because most fits need no sparse matrices.
    from oddsmith.schema.contrasts import contrasts_of

    separation, hidden = separated.separation, behind_gaps(training, data, family)
    if hidden:
        separation = replace(separation, columns=np.union1d(separation.columns, hidden.columns))
    groups = list(contrasts_of(training.schema, Reader(training.rows.table), data.weights))
    names, rows = [n for each in groups for n in each.names], np.vstack([e.rows for e in groups])
    rows[:, list(separated.aliased)] = 0.0
    # A level without some class has nothing finite to say, of its own risk or of its own slopes.
    members, named = (
        family.members(data.response),
        {training.schema.names[at] for at in separation.columns},
    )
    lacking = {
        level
        for each in groups
        if not each.number
        for level, counts in zip(each.levels, (members @ each.cells).T, strict=True)
        if not counts.all()
    }
    if separation.directions is not None:
        named = {training.schema.names[at] for at in hidden.columns} if hidden else set()
    chosen = np.array(
        [
            level in lacking if level else each.number in named
            for each in groups
            for level in each.levels
        ]
    )
    if separation.directions is not None:
        chosen |= _still_free(rows, chosen, separation.directions)
    owners = np.repeat(np.arange(len(groups)), [len(each.levels) for each in groups])

    def fit(chosen: Mask) -> Estimate:
        places = np.flatnonzero(chosen & rows.any(axis=1))
        steps = {owner: groups[owner].typical_change() for owner in set(owners[places])}
        shrinkage = Shrinkage(
            tuple(names[at] for at in places),
            rows[places] * np.array([steps[owner] for owner in owners[places]])[:, None],
            training.row_weight(options, data),
        )
        return solve_shrunk(
            data,
            family,
            penalty,
            shrinkage,
            Separated(separation, separated.aliased),
            may_drift=not chosen.all(),
            most_steps=options.max_iter,
            progress=progress,
        )

    if chosen.any() and not separation.complete:
        # These may be too few where the directions are unknown, or are lost in rounding.
        with suppress(Separated, ConvergenceError):
            return fit(chosen)
    return fit(np.ones_like(chosen))


def _still_free(rows: Floats, held: Mask, directions: Floats) -> Mask:
    """The contrasts that some separating direction moves while it leaves the `held` ones alone."""
    by_class = directions - directions[:, :1] if directions.ndim > 2 else directions[:, None]
    moves = _exact_product(rows, by_class.transpose(1, 2, 0))
    pinned = moves[:, held].reshape(-1, len(directions))
    sizes = np.abs(pinned).max(axis=0, initial=0.0)
    sizes[sizes == 0] = 1.0
    free = null_space(pinned / sizes, _ROUNDING) if len(pinned) else np.eye(len(sizes))
    free[np.abs(free) < _ROUNDING] = 0.0
    return np.asarray(_exact_product(moves / sizes, free).any(axis=(0, 2)))


def _exact_product(left: Floats, right: Floats) -> Floats:
    """With exact zeros where the terms cancel."""
    product = left @ right
    return np.where(np.abs(product) > _ROUNDING * (np.abs(left) @ np.abs(right)), product, 0.0)
