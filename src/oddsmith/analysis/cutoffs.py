"""What scores mean for a lender: who is approved at each cut-off, and each grade's bad rate."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betainc, expit

from oddsmith.linalg.arrays import Floats
from oddsmith.metrics.binary import Binary
from oddsmith.result.record import Scale

_MOST_CUTOFFS = 2000


def cutoffs(scale: Scale, scored: Binary, at: Sequence[float] | None) -> pd.DataFrame:
    """What follows from approving rows with at least so many points. By default, every score."""
    points, sums = _running(scale, scored)
    if at is None:
        step = max(np.ceil(np.ptp(points) / _MOST_CUTOFFS), 1)
        at = np.arange(np.floor(points[0]), points[-1] + 0.5, step).tolist()
    declined = sums[:, np.searchsorted(points, np.asarray(at, float))]
    rows, events, expected = sums[:, -1:] - declined
    with np.errstate(all="ignore"):
        columns = {
            "approved": rows,
            "approval_rate": rows / sums[0, -1],
            "bad_rate": events / rows,
            "expected_bad_rate": expected / rows,
            "declined_bad_rate": declined[1] / declined[0],
            "bads_declined": declined[1] / sums[1, -1],
        }
    return pd.DataFrame(columns, pd.Index(at, name="cutoff"))


def by_grade(scale: Scale, scored: Binary) -> pd.DataFrame:
    """Each grade's size and bad rate, from the safest down, with Jeffreys's one-sided test."""
    scale.require_grades()
    (points, sums), (cuts, names) = _running(scale, scored), scale.bands
    rows, events, expected = np.diff(sums[:, np.searchsorted(points, [-np.inf, *cuts, np.inf])])
    with np.errstate(all="ignore"):
        columns: dict[str, Any] = {
            "from_points": [np.nan, *cuts],
            "rows": rows,
            "share": rows / rows.sum(),
        }
        columns |= {"bads": events, "bad_rate": events / rows, "expected_bad_rate": expected / rows}
        cases = _effective_cases(scale, scored, rows)
        bads = cases * events / rows
        columns["p_value"] = betainc(bads + 0.5, cases - bads + 0.5, expected / rows)
    return pd.DataFrame(columns, pd.Index(names, name="grade"))[::-1]


def _effective_cases(scale: Scale, scored: Binary, weights: Floats) -> Floats:
    """Kish's count for each grade, as a sampling weight is not that many loans."""
    rows = scored.scored
    grades = np.searchsorted(scale.bands[0], scale.points(rows.predictor), "right")
    return weights**2 / np.bincount(grades, rows.weights**2 / rows.cases_or_weights, len(weights))


def _running(scale: Scale, scored: Binary) -> tuple[Floats, Floats]:
    """The distinct scores from the lowest, and the rows, events and expected events below each."""
    ranking = scored.ranking
    sizes = ranking.events + ranking.others
    sums = np.cumsum([sizes, ranking.events, sizes * expit(ranking.scores)], axis=1)
    return scale.points(ranking.scores), np.pad(sums, ((0, 0), (1, 0)))
