"""Which effects get a prior under separation: those that would be infinite, and no others."""

from contextlib import suppress

import numpy as np
from scipy.linalg import null_space

from oddsmith.data import Data
from oddsmith.errors import ConvergenceError
from oddsmith.fitting.frame import ModelFrame
from oddsmith.glm.penalties import Penalty
from oddsmith.glm.penalties.blocks import WeakPrior
from oddsmith.linalg.arrays import Floats, Mask
from oddsmith.solve.default_solver import Separated, solve_with_weak_prior
from oddsmith.solve.estimate import Estimate
from oddsmith.solve.newton.loop import Progress
from oddsmith.terms.learners import Observations
from oddsmith.terms.rows import Rows

# Relative to the terms that it sums, a change this small is rounding error.
_ROUNDING = 1e-8


def with_weak_prior(
    frame: ModelFrame, penalty: Penalty, separated: Separated, progress: Progress = lambda _: None
) -> Estimate:
    """The fit of separated rows, with a prior on as few effects as keeps them all finite."""
    # Imported here because most fits need no sparse matrices.
    from oddsmith.terms.contrasts import contrasts_of

    separation, schema = separated.separation, frame.schema
    groups = list(contrasts_of(schema, _by_class(frame), Observations(frame.sample)))
    names, rows = [n for each in groups for n in each.names], np.vstack([e.rows for e in groups])
    rows[:, list(separated.aliased)] = 0.0
    # A level without some class has nothing finite to say, of its own risk or of its own slopes.
    lacking = {e.levels[at] for e in groups if not e.number for at in np.flatnonzero(e.lacking)}
    proven = separation.columns if separation.directions is None else ()
    named = {schema.names[at] for at in proven}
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
        contrasts = rows[places] * np.array([steps[owner] for owner in owners[places]])[:, None]
        positions = np.flatnonzero(contrasts.any(axis=0))
        prior = WeakPrior(
            positions,
            contrasts[:, positions],
            tuple(names[at] for at in places),
            frame.case_weight,
        )
        return solve_with_weak_prior(
            frame.arranged,
            frame.family,
            penalty,
            prior,
            Separated(separation, separated.aliased),
            may_drift=not chosen.all(),
            most_steps=frame.spec.max_iter,
            progress=progress,
        )

    if chosen.any() and not separation.complete:
        # These may be too few where the directions are unknown, or are lost in rounding.
        with suppress(Separated, ConvergenceError):
            return fit(chosen)
    return fit(np.ones_like(chosen))


def _by_class(frame: ModelFrame) -> Data[Observations]:
    """The rows, with a response for each class that a level must have if it is to be finite."""
    outcome = frame.outcome

    def members(rows: Rows) -> Floats:
        if outcome.classes:
            return outcome.members(rows.target)
        return outcome.distribution.members(outcome.response(rows.target))

    return frame.parts.map(lambda rows: Observations(rows.one_outcome_each(), response_of=members))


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
