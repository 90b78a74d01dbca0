"""Choosing a threshold by a rule, from predictions on rows that the model has not seen."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import bdtrik, expit

from oddsmith.analysis.evaluation import evaluate
from oddsmith.analysis.resampling import correction_of
from oddsmith.analysis.validation import held_out
from oddsmith.errors import OddsmithError, warn
from oddsmith.fitting.frame import ModelFrame, NotTheTrainingRows
from oddsmith.linalg.arrays import Floats, Mask
from oddsmith.metrics.auc import Ranking
from oddsmith.metrics.binary import Binary
from oddsmith.metrics.merging import overall
from oddsmith.metrics.scored import Scored
from oddsmith.options import THRESHOLD_RULES, require
from oddsmith.result.record import ThresholdChoice
from oddsmith.result.result import Result
from oddsmith.util.restating import option_named

_FOLDS = 10
# With a time column, how sure it must be that a rate is within its budget.
_SURE = 0.95
# Shares that differ by less than this differ by rounding.
_SLACK = 1e-12


def rule_among(given: Mapping[str, Any]) -> tuple[str, float]:
    """The name and value of the one rule that was asked for."""
    if len(asked := [name for name in THRESHOLD_RULES if given[name] is not None]) != 1:
        rules = ", ".join(map(option_named, THRESHOLD_RULES))
        raise OddsmithError(f"Choose the threshold by exactly one of {rules}.")
    name, value = asked[0], given[asked[0]]
    top = np.inf if name == "miss_cost" else 1
    sound = isinstance(value, Real) and 0 < float(value) < top
    require(sound, name, value, "a number above 0" if top > 1 else "a share between 0 and 1")
    return name, value


def choose_threshold(frame: ModelFrame, rule: tuple[str, float], seed: int) -> Result:
    model = frame.model
    if not model.distribution.has_event:
        raise OddsmithError(
            "Only a logistic model, of any link, has a threshold. Leave the rule out."
        )
    model.distribution.require_risks("threshold")
    model.outcome.require_sure_event("A threshold rule")
    name, value = rule
    scored, own, source = _predictions(frame, seed)
    if not scored.ranking.has_both:
        raise OddsmithError("A threshold needs rows of both classes. Give more rows.")

    # Each fold's fit scores equal rows a little differently, so a cut among held-out scores may
    # take in only part of a tie that the model will call whole. Its own scores show that, and they
    # flatter it otherwise, so each cut is judged by the worse of the two.
    rankings = [scored.ranking, own.ranking]
    own_cuts = _cuts(own.ranking)
    cuts = np.union1d(_cuts(scored.ranking), own_cuts)[::-1]
    caught = np.min([_shares_called(each, each.events, cuts) for each in rankings], axis=0)
    alarms = np.max([_shares_called(each, each.others, cuts) for each in rankings], axis=0)
    # A new row may fall on either side of all these, so one more row is counted against the rule.
    row = _share_of_one(scored.scored, scored.response == (name == "sensitivity"))
    rate = 1 - value if name == "sensitivity" else value
    allowed = max(rate * (1 + row) - row, 0)
    if name != "miss_cost":
        needed = 1 / rate
        if model.roles.time:
            allowed, needed = _surely_within(rate, 1 / row), np.log(1 - _SURE) / np.log1p(-rate)
        if row * needed > 1 + _SLACK:
            warn(
                f"A rate of {rate:.3g} cannot be seen in {1 / row:,.0f} held-out rows of that "
                f"class, so the threshold may not keep to it. That needs "
                f"{np.ceil(needed - 1e-9):,.0f} of them or more."
            )
    if name == "miss_cost":
        costs = value * (1 - caught) * own.ranking.events.sum() + alarms * own.ranking.others.sum()
        cheapest = np.flatnonzero(costs <= costs.min() * (1 + _SLACK))
        choice = cheapest[np.abs(cuts[cheapest] - 1 / (1 + value)).argmin()]
    elif name == "sensitivity":
        choice = np.argmax(caught >= 1 - allowed - _SLACK)
    else:
        choice = np.flatnonzero(alarms <= allowed + _SLACK)[-1]
    # Midway between the model's own scores is clear of both ties, if it does no worse there.
    middle = np.argmax(cuts == own_cuts[np.sum(expit(own.ranking.scores) >= cuts[choice])])
    if caught[middle] >= caught[choice] - _SLACK and alarms[middle] <= alarms[choice] + _SLACK:
        choice = middle
    record = ThresholdChoice(
        name, float(value), source, float(caught[choice]), float(alarms[choice])
    )
    return replace(model, threshold=float(cuts[choice]), threshold_choice=record)


def _surely_within(budget: float, rows: float) -> float:
    """The highest share of so many rows whose one-sided upper limit is within the budget."""
    errors = np.floor(np.nan_to_num(bdtrik(1 - _SURE, np.floor(rows + 1e-6), budget)))
    return max(float(errors), 0.0) / rows


def _predictions(frame: ModelFrame, seed: int) -> tuple[Binary, Binary, str]:
    """Held-out predictions for the rows, the model's own, and where the first come from."""
    model = frame.model
    try:
        if model.derivation:
            raise NotTheTrainingRows
        training = ModelFrame.of_training_rows(model, frame.source, population_rate=frame.rate)
    except NotTheTrainingRows:
        scored = evaluate(frame)
        if scored.on_training_rows and not model.derivation:
            raise OddsmithError(
                "Most of these rows are among those that the model was fitted on, so a threshold "
                "chosen on them would not hold on new rows. Give exactly the training rows, which "
                "are then cross-validated, or only other rows."
            ) from None
        return scored, scored, "its own rows" if scored.on_training_rows else "held-out rows"
    if model.tuning is not None:
        # A threshold is for scores on this model's scale, which another strength would change.
        chosen = model.settings
        training.spec = replace(
            training.spec, l2=chosen.l2, l1=chosen.l1, standardize=chosen.standardize
        )
    held = held_out(training, _FOLDS, seed)
    fitted = training.fitted_scores.map(correction_of(training))
    crossed, own = (overall(parts, model.outcome) for parts in (held.parts, fitted))
    return crossed, own, f"{held.folds}-fold cross-validation{held.timing}"


def _cuts(ranking: Ranking) -> Floats:
    """The possible thresholds, falling. The k-th calls the k highest distinct scores events."""
    risks = expit(ranking.scores)
    return np.r_[1.0, risks[:-1] / 2 + risks[1:] / 2, 0.0]


def _shares_called(ranking: Ranking, side: Floats, cuts: Floats) -> Floats:
    return ranking.called(side, cuts) * (cuts < 1) / side.sum()


def _share_of_one(scored: Scored, side: Mask) -> float:
    """The share of its class's weight that one typical case has."""
    weights = scored.weights[side]
    if scored.cases is None:
        return float(min(weights.min(), 1.0) / weights.sum())
    return float(np.sum((weights / weights.sum()) ** 2 / scored.cases[side]))
