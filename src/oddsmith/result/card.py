"""A scorecard's points: the log odds on another scale, so nothing is lost by adding them."""

from typing import TYPE_CHECKING, Any

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.result.record import Scale
from oddsmith.result.result import Result

if TYPE_CHECKING:
    import pandas as pd


BASE = "Base points"

USUAL_REASONS = 4
"""How many reasons a scorecard gives unless it is told."""


def scale_of(model: Result) -> Scale:
    if model.scale is None:
        raise OddsmithError(
            "This model is not a scorecard. Fit it with scorecard=True (--scorecard)."
        )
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


def reason_keys(model: Result) -> tuple[dict[int, Indices], list[str | None]]:
    """For each term, a number for each of its `values`; and what each number is called.

    A row's reasons are its greatest numbers. They rise with the points that are lost against the
    column's best real value, and in a tie the earlier column has the greater. 0 is for no loss.
    """
    scale, bins, losses = scale_of(model), model.schema.bins, []
    for place, term in bins.items():
        lost = np.round(scale.factor * term.shortfalls(model.estimates[place]), 7)
        code = (scale.reason_codes or {}).get(term.column)
        names = (code or f"{term.column}: {name}" for name in term.slot_names)
        losses += [(lost[at], -place, at, name) for at, name in enumerate(names) if lost[at] > 0]
    keys: dict[int, Indices] = {
        place: np.zeros(len(term.values), np.intp) for place, term in bins.items()
    }
    for key, (_, place, at, _) in enumerate(losses := sorted(losses), start=1):
        keys[-place][at] = key
    return keys, [None, *(name for *_, name in losses)]


def selection(model: Result) -> "pd.DataFrame":
    """Each binned column with its information value, whether it is kept, and if not why.

    The best comes first.
    """
    import pandas as pd

    kept = [(term, True, "") for term in model.schema.bins.values()]
    unused = [(term, False, term.left_out or "it came to one bin") for term in model.schema.unused]
    found = (
        (term.column, term.information_value, is_kept, why) for term, is_kept, why in kept + unused
    )
    columns = ["column", "information_value", "kept", "reason"]
    ranked = sorted(found, key=lambda record: -record[1])
    return pd.DataFrame(ranked, columns=columns).set_index("column")
