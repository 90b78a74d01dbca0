"""A scorecard's points: the log odds on another scale, so nothing is lost by adding them."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.linalg.arrays import Floats
from oddsmith.result.record import Scale
from oddsmith.result.result import Result

if TYPE_CHECKING:
    import pandas as pd


BASE = "Base points"

USUAL_REASONS = 4
"""How many reasons a scorecard gives unless it is told."""


def scale_of(model: Result) -> Scale:
    if model.scale is None:
        raise OddsmithError("This model is not a scorecard. Fit it with scorecard=True.")
    return model.scale


def card_records(model: Result) -> list[dict[str, Any]]:
    scale = scale_of(model)
    intercept = float(model.estimates[0]) if model.schema.intercept else 0.0
    records: list[dict[str, Any]] = [
        {"column": BASE, "bin": "", "points": float(scale.points(intercept))}
    ]
    for place, term in model.schema.bins.items():
        points = points_of(model, place).tolist()
        bins = zip(
            term.bin_names, term.sizes.tolist(), term.events, term.evidence, points, strict=False
        )
        records += [
            {
                "column": term.column,
                "bin": name,
                "rows": size,
                "event_rate": events / size,
                "woe": evidence,
                "points": own,
            }
            if size
            else {"column": term.column, "bin": name, "rows": 0.0, "points": own}
            for name, size, events, evidence, own in bins
            if size or own  # An empty bin is neutral, unless it shares a neighbour's evidence.
        ]
    return records


def points_of(model: Result, place: int) -> Floats:
    """The points of each of the `values` of the term whose coefficient is at this place."""
    scale = scale_of(model)
    points = -scale.factor * model.estimates[place] * model.schema.bins[place].values
    return (np.rint(points) if scale.whole else points) + 0.0


class Reason(NamedTuple):
    """One column, or all those that share a code. It counts if their points are under `mark`."""

    places: list[int]
    """Those of the columns' terms."""
    mark: float
    """The sum of their best real values' points, less a sliver by which the earlier wins a tie."""
    names: list[str]
    """What it is called, for each of the `values` of its first column."""


def reasons_in(model: Result) -> list[Reason]:
    """A row's reasons are those of these that it falls furthest under."""
    scale, bins = scale_of(model), model.schema.bins
    codes, sharing = scale.reason_codes or {}, dict[str | int, list[int]]()
    for place, term in bins.items():
        sharing.setdefault(codes.get(term.column) or place, []).append(place)
    decimals = len(str(len(sharing))) + (0 if scale.whole else 7)
    found = []
    for number, (code, places) in enumerate(sharing.items(), start=1):
        first, best = bins[places[0]], sum(best_points(model, at) for at in places)
        names = [
            code if isinstance(code, str) else f"{first.column}: {name}"
            for name in first.slot_names
        ]
        found.append(Reason(places, best - number / 10**decimals, names))
    return found


def best_points(model: Result, place: int) -> float:
    """Those of a column's safest real value. Gaps and codes do not set that mark."""
    is_best = model.schema.bins[place].shortfalls(model.estimates[place]) == 0
    return float(points_of(model, place)[is_best][0])


def selection(model: Result) -> "pd.DataFrame":
    """Each binned column with its information value, whether it is kept, and if not why.

    The best comes first.
    """
    import pandas as pd

    if not (model.schema.bins or model.schema.unused):
        raise OddsmithError("This model has no bins to select among. Fit it with scorecard=True.")
    kept = [(term, True, "") for term in model.schema.bins.values()]
    unused = [(term, False, term.left_out or "it came to one bin") for term in model.schema.unused]
    found = (
        (term.column, term.information_value, is_kept, why) for term, is_kept, why in kept + unused
    )
    columns = ["column", "information_value", "kept", "reason"]
    ranked = sorted(found, key=lambda record: -record[1])
    return pd.DataFrame(ranked, columns=columns).set_index("column")
