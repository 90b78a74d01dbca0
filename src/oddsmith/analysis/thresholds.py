"""Choosing where to act, from predictions on rows that the model has not seen.

Risks do not change.
"""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import expit

from oddsmith.analysis.study import NotTheTrainingRows, Study
from oddsmith.analysis.validation import held_out
from oddsmith.errors import OddsmithError
from oddsmith.model.model import Model
from oddsmith.model.record import ThresholdChoice
from oddsmith.options import require
from oddsmith.tables.table import as_table

_FOLDS = 10
_RULES = ("miss_cost", "sensitivity", "false_positive_rate")


def rule_among(given: Mapping[str, Any], required: bool = False) -> Any:
    """The name and value of the one rule that was asked for, or `None`."""
    asked = [(name, given[name]) for name in _RULES if given[name] is not None]
    if len(asked) > 1 or (required and not asked):
        raise OddsmithError(f"Choose the threshold by exactly one of {', '.join(_RULES)}.")
    for name, value in asked:
        top = np.inf if name == "miss_cost" else 1
        sound = isinstance(value, Real) and 0 < float(value) < top
        require(sound, name, value, "a number above 0" if top > 1 else "a share between 0 and 1")
    return asked[0] if asked else None


def choose_threshold(model: Model, data: Any, rule: tuple[str, float], seed: int) -> Model:
    if model.family != "logistic":
        raise OddsmithError("Only a logistic model has a threshold. Leave the rule out.")
    table, (name, value) = as_table(data), rule
    try:
        study = Study(model, table)
    except NotTheTrainingRows:
        scored, source = model.evaluate(table), "held-out rows"
    else:
        scored, source = (
            held_out(study, _FOLDS, seed).in_population(model),
            f"{_FOLDS}-fold cross-validation",
        )
    ranking = scored.ranking
    if not ranking.has_both:
        raise OddsmithError("A threshold needs rows of both classes. Give more rows.")

    # Choice k calls the k highest distinct scores events.
    caught, alarms = (np.r_[0, np.cumsum(side)] for side in (ranking.events, ranking.others))
    risks = np.r_[1.0, expit(ranking.scores), 0.0]
    cuts = risks[:-1] / 2 + risks[1:] / 2
    cuts[0], cuts[-1] = 1.0, 0.0
    # A new row may fall on either side of all these, so one more row is counted against the rule.
    side = scored.weights[scored.response == (name == "sensitivity")]
    row = side.min() if model.prior else min(side.min(), 1.0)
    if name == "miss_cost":
        costs = value * (caught[-1] - caught) + alarms
        cheapest = np.flatnonzero(costs <= costs.min() * (1 + 1e-12))
        choice = cheapest[np.abs(cuts[cheapest] - 1 / (1 + value)).argmin()]
    elif name == "sensitivity":
        enough = caught >= min(value * (caught[-1] + row), caught[-1]) * (1 - 1e-12)
        choice = enough.argmax()
    else:
        choice = np.flatnonzero(alarms <= max(value * (alarms[-1] + row) - row, 0) * (1 + 1e-12))[
            -1
        ]
    record = ThresholdChoice(
        name,
        float(value),
        source,
        float(caught[choice] / caught[-1]),
        float(alarms[choice] / alarms[-1]),
    )
    return replace(model, threshold=float(cuts[choice]), threshold_choice=record)
