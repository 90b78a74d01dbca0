"""What ordered outcomes, groups and imputations refuse, and what their models have besides."""

from dataclasses import replace
from functools import partial
from itertools import compress
from operator import add, or_
from typing import Any

import numpy as np
from scipy.special import stdtridf, stdtrit

from oddsmith.covariance.sandwich import POWERS
from oddsmith.errors import OddsmithError, SeparationError
from oddsmith.fitting.assembly import Fit
from oddsmith.fitting.keys import label_keys
from oddsmith.fitting.training import Training
from oddsmith.glm.families.random_intercept import RandomIntercept
from oddsmith.io.columns import Label, has_value_labels
from oddsmith.linalg.arrays import Floats
from oddsmith.options import Spec
from oddsmith.result.groups import GroupEffects, Sets
from oddsmith.result.result import Result
from oddsmith.solve.objective import MOST_FOR_A_MATRIX
from oddsmith.solve.passes.dataset import Dataset
from oddsmith.solve.passes.groups import predicted
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.rows import Rows, read_groups
from oddsmith.util.wording import quote

# The solver comes this near to a standard deviation of zero, at which the slope is zero too.
_NO_SPREAD = 1e-5


def require_suitable(training: Training, outcome: Outcome, spec: Spec) -> None:
    schema, grouping = training.schema, outcome.grouping
    if spec.missing == "impute" and (schema.has_bins or schema.has_text):
        raise OddsmithError("Bins and free text have their own place for a gap. Leave missing out.")
    if outcome.distribution.unit == "row":
        return
    is_robust = spec.covariance or training.sample.cluster or training.is_sampled(spec)
    is_wide = len(schema.names) > MOST_FOR_A_MATRIX
    refused = {
        "gradient descent": spec.solver == "gd",
        "device": spec.on_device,
        "Firth's estimate": spec.firth is True,
        "threshold": not outcome.distribution.has_event and spec.threshold != 0.5,
        "HC2 or HC3 without clusters": spec.covariance in POWERS and not training.sample.cluster,
        "bins": schema.has_bins,
        f"robust errors past {MOST_FOR_A_MATRIX:,} coefficients": is_robust and is_wide,
        "penalty or bounds": grouping and (spec.penalized or spec.bounded),
        "free text": grouping and schema.has_text,
        f"more than {MOST_FOR_A_MATRIX:,} coefficients": grouping and is_wide,
        "survey design": grouping and spec.is_survey,
        "population_rate": grouping and spec.population_rate is not None,
        "robust errors or sampling weights": grouping == "random" and is_robust,
    }
    model = {"matched": "A model of matched sets", "random": "A random-intercept model"}
    if what := next((what for what, is_asked in refused.items() if is_asked), None):
        raise OddsmithError(
            f"{model.get(grouping or '', 'An ordinal model')} takes no {what}. Leave that out."
        )
    if grouping:
        _require_informative(training, outcome, spec)


def _require_informative(training: Training, outcome: Outcome, spec: Spec) -> None:
    sets, name = (
        sets_of(training, outcome, spec),
        quote(training.sample.sets and training.sample.sets.name),
    )
    if (
        outcome.grouping == "matched"
        and training.census.fractional
        and not training.is_sampled(spec)
    ):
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


def sets_of(training: Training, outcome: Outcome, spec: Spec) -> Sets:
    alike = outcome.grouping == "matched" and training.is_sampled(spec)
    must_agree = training.sample.cluster is not None and outcome.grouping == "matched"

    def counted(used: Rows) -> Floats:
        rows = used.one_outcome_each()
        assert rows.sets is not None
        codes = read_groups(rows.sets)
        sizes, events = np.bincount(codes), np.bincount(codes, outcome.response(rows.target))
        for column in [used.weights] * alike + [used.cluster] * must_agree:
            _require_one_in_each_set(used, column)
        return np.array(
            [np.count_nonzero(sizes), np.sum((sizes > 0) & (events % np.maximum(sizes, 1) == 0))]
        )

    return Sets(*training.parts.reduce(counted, add).tolist())


def _require_one_in_each_set(rows: Rows, column: Any) -> None:
    assert rows.sets is not None
    sets, values = read_groups(rows.sets), column.labels().codes
    last = np.empty(sets.max() + 1, values.dtype)
    last[sets] = values
    if (differs := values != last[sets]).any():
        remedy = (
            "A matched set is drawn whole, so its sampling weight and its cluster are its rows'."
        )
        raise column.error(differs, "another value than the rest of its set", remedy)


def with_design(model: Result, fit: Fit) -> Result:
    """With its sets counted, and any random intercept."""
    if not model.outcome.grouping:
        return model
    sets = sets_of(fit.training, model.outcome, Spec(weighting="frequency"))
    if not model.distribution.spreads:
        return replace(model, sets=sets)
    coefficients, root = fit.estimate.coefficients, fit.estimate.root
    sd = float(coefficients[-1] * (abs(coefficients[-1]) > _NO_SPREAD))
    of_batch = partial(_effects, RandomIntercept(abs(sd)), fit.data.design.working(coefficients))
    found = dict(fit.data.total(of_batch, add))
    names = fit.training.parts.reduce(_names, or_)
    effects, variances = zip(*map(found.__getitem__, names), strict=True)
    error = float(np.linalg.norm(root[:, -1])) if sd and root is not None else None
    is_constant = ~fit.data.design.placed(fit.data.total(_varies, or_), len(coefficients)).astype(
        bool
    )
    between = [name for name in compress(model.names, is_constant) if name not in model.aliased]
    own = GroupEffects(
        str(model.roles.sets),
        abs(sd),
        error,
        tuple(names.values()),
        effects,
        variances,
        tuple(between),
        _between_df(sets.count, len(between), 1 - np.mean(variances) / sd**2 if sd else 0.0),
        keeps_case=True,
    )
    return replace(model, sets=sets, random_intercept=own)


def _between_df(groups: int, coefficients: int, share: float) -> float:
    """The groups less those coefficients, and fewer still for the bias of maximum likelihood.

    That takes the groups' variance to be smaller by the coefficients' share of the groups, and the
    variance is this `share` of a group's whole error. The t that is found gives the 95% interval
    that the unbiased variance would.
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
