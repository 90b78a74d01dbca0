"""SHIM: use frame.with_rows(parts), with its count, total_weight and mean_response."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from oddsmith.fitting.first_pass import first_pass


def surveyed(parts: Any, notes: Any) -> Any:
    totals, targets, *_ = first_pass(parts)
    weights = targets.weight_values()

    def mean(outcome: Any) -> Any:
        return np.average(outcome.response(targets.target), axis=-1, weights=weights).tolist()

    weight = totals.cases if weights is None else float(weights.sum())
    return [SimpleNamespace(rows=totals.rows, total_weight=weight, mean_response=mean)]
