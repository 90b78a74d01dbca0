"""What a fit to matched sets or a random intercept adds: the count of groups, and their effects."""

from dataclasses import replace
from functools import partial
from itertools import compress
from operator import add, or_
from typing import Any

import numpy as np
from scipy.special import stdtridf, stdtrit

from oddsmith.errors import OddsmithError, SeparationError
from oddsmith.fitting.encoding import label_keys
from oddsmith.fitting.frame import ModelFrame
from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.families.grouped import predicted
from oddsmith.glm.families.random_intercept import RandomIntercept
from oddsmith.io.columns import Label, has_value_labels
from oddsmith.linalg.arrays import Floats
from oddsmith.result.groups import GroupEffects, Sets
from oddsmith.result.result import Result
from oddsmith.terms.rows import Rows, read_groups
from oddsmith.util.wording import quote

# The loss is flat at a standard deviation of zero, so the solver only comes this near to it.
_NO_SPREAD = 1e-5


def require_informative_sets(frame: ModelFrame) -> None:
    """Refuse groups that could tell nothing."""
    outcome, name = frame.outcome, quote(frame.sample.sets and frame.sample.sets.name)
    sets = _counted_sets(frame)
    if outcome.grouping == "matched" and frame.totals.has_fractions and not frame.is_sampled:
        raise OddsmithError("In a matched set a weight counts rows, so it must be a whole number.")
    if sets.uninformative < sets.count:
        return
    if outcome.grouping == "matched":
        raise OddsmithError(
            f"No set of {name} has both an event and another row, so the sets tell nothing. Check "
            "that it is the column that matches cases with their controls."
        )
    raise SeparationError(
        f"The outcome never varies within a group of {name}, so the random intercept's variance "
        f"has no finite estimate. Use cluster={name} in its place."
    )


def _counted_sets(frame: ModelFrame) -> Sets:
    outcome, is_sampled = frame.outcome, frame.is_sampled

    def counted(used: Rows) -> Floats:
        rows = used.one_outcome_each()
        assert rows.sets is not None
        codes = read_groups(rows.sets)
        sizes, events = np.bincount(codes), np.bincount(codes, outcome.response(rows.target))
        if is_sampled:
            _require_one_in_each_set(used, used.weights)
        if used.cluster is not None:
            _require_one_in_each_set(used, used.cluster)
        is_constant = (sizes > 0) & (events % np.maximum(sizes, 1) == 0)
        return np.array([np.count_nonzero(sizes), np.count_nonzero(is_constant)])

    return Sets(*frame.parts.reduce(counted, add).tolist())


def _require_one_in_each_set(rows: Rows, column: Any) -> None:
    assert rows.sets is not None
    sets, values = read_groups(rows.sets), column.labels().codes
    last = np.empty(sets.max() + 1, values.dtype)
    last[sets] = values
    if (differs := values != last[sets]).any():
        remedy = "A set or a group is drawn whole, so give its rows one weight and one cluster."
        raise column.error(differs, "another value than the rest of its set", remedy)


def with_groups(
    model: Result, frame: ModelFrame, data: RowSource, coefficients: Floats, sd_error: float | None
) -> Result:
    """With its sets counted, and any random intercept. Its sd is the last coefficient."""
    sets = _counted_sets(frame)
    if not model.distribution.variance_components:
        return replace(model, sets=sets)
    sd = float(coefficients[-1]) if abs(coefficients[-1]) > _NO_SPREAD else 0.0
    of_batch = partial(_effects, RandomIntercept(abs(sd)), data.design.working(coefficients))
    found = dict(data.total(of_batch, add))
    names = frame.parts.reduce(_names, or_)
    effects, variances = zip(*map(found.__getitem__, names), strict=True)
    between = []
    if model.uncertainty:  # Only its tests need to know.
        is_constant = data.design.placed(data.total(_varies, or_), len(coefficients)) == 0
        between = [name for name in compress(model.names, is_constant) if name not in model.aliased]
    own = GroupEffects(
        str(model.roles.sets),
        abs(sd),
        sd_error if sd else None,
        tuple(names.values()),
        effects,
        variances,
        tuple(between),
        _between_df(sets.count, len(between), 1 - np.mean(variances) / sd**2 if sd else 0.0),
        keeps_case=True,
    )
    return replace(model, sets=sets, random_intercept=own)


def _between_df(groups: int, coefficients: int, share: float) -> float:
    """The degrees of freedom for the coefficients of what is constant within the groups.

    They are the groups less those coefficients, and fewer still for the bias of maximum likelihood.
    That underestimates the groups' variance by the coefficients' share of the groups, and that
    variance is this `share` of a group's whole error. Student's t with the result gives the 95%
    interval that the unbiased variance would.
    """
    left = max(groups - coefficients, 1)
    reach = stdtrit(left, 0.975) * np.sqrt(1 + max(share, 0.0) * coefficients / left)
    return float(np.clip(stdtridf(0.975, reach), 1, left))


def _varies(batch: Dataset) -> Any:
    """For each column, whether it differs within any group."""
    values, is_same = batch.design.array(), np.diff(np.asarray(batch.owners)) == 0
    return np.asarray((values[1:] != values[:-1])[is_same].any(axis=0))


def _effects(
    family: RandomIntercept, coefficients: Floats, batch: Dataset
) -> list[tuple[int, tuple[float, float]]]:
    found, links = list[Any](), np.asarray(batch.links)
    for rows, stack, predictor in predicted(family, batch, coefficients):
        keys = links[rows[:, 0]].tolist()
        found += zip(
            keys, map(tuple, np.transpose(family.effects(stack, predictor)).tolist()), strict=True
        )
    return found


def _names(rows: Rows) -> dict[int, Label]:
    """Each group's label by its key, in the order of the labels."""
    assert rows.sets is not None
    codes, levels = read_groups(rows.sets), rows.sets.labels().levels
    levels = list(map(str, levels)) if has_value_labels(levels) else levels  # As they are saved.
    by_row = np.asarray(label_keys(rows.sets))
    keys, used = np.zeros(len(levels), by_row.dtype), np.flatnonzero(np.bincount(codes))
    keys[codes] = by_row
    return {key: levels[code] for key, code in zip(keys[used].tolist(), used.tolist(), strict=True)}
