"""Validation that holds out each centre in turn, with a random-effects summary of their figures."""

from dataclasses import dataclass, replace
from operator import or_
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq, minimize_scalar
from scipy.special import chdtr, gammaincinv, ndtr, ndtri, roots_sh_legendre, stdtrit

from oddsmith.analysis.resampling import PreparedPart, Procedure
from oddsmith.analysis.studies.estimates import LOG, LOGIT, PLAIN, Scale
from oddsmith.analysis.validation import Dealt, cross_validated
from oddsmith.errors import OddsmithError
from oddsmith.fitting.frame import ModelFrame
from oddsmith.io.columns import Label, Labels
from oddsmith.linalg.arrays import Floats
from oddsmith.metrics.binary import Binary
from oddsmith.metrics.merging import overall, subgroups_of
from oddsmith.terms.columns.markers import without_markers
from oddsmith.util.wording import quote

_MOST_CENTRES, _LEVEL = 200, 0.95
_NODES, _HALVINGS = 100, 45
# The figures that are summarised, with the scale on which each is (Debray and others, 2017).
_SCALES = {
    "auc": LOGIT,
    "rmse": LOG,
    "calibration_slope": PLAIN,
    "calibration_intercept": PLAIN,
    "observed_expected": LOG,
}
_SUMMARY = ["estimate", "lower", "upper", "prediction_lower", "prediction_upper", "tau", "centres"]


@dataclass(frozen=True)
class Centres:
    by_group: pd.DataFrame
    pooled: pd.DataFrame
    failed: list[Label]
    """The centres without which the model could not be fitted."""
    cases: list[float]
    """In each centre. They are its rows, unless those have weights or trials."""
    are_small: bool
    """Whether the summary is of all the held-out rows together, and not by random effects."""


def validate_by(frame: ModelFrame, workers: int | None, progress: bool | None) -> Centres:
    if frame.outcome.grouping == "matched":
        raise OddsmithError(
            "A model of matched sets has no risks to judge by centre. Leave by= out."
        )
    procedure = Procedure.of(frame)
    names = list(procedure.parts.reduce(_present, or_))
    if not 2 <= len(names) <= _MOST_CENTRES:
        raise OddsmithError(
            f"Holding out each centre needs 2 to {_MOST_CENTRES} of them, and {quote(frame.by)} "
            f"has {len(names):,}. To keep many small groups whole in folds, fit with groups=."
        )
    places = {name: at for at, name in enumerate(names)}

    def deal(part: PreparedPart) -> Dealt:
        labels = _centres(part)
        folds = labels.recoded([places.get(level, -1) for level in labels.levels])
        rows = np.flatnonzero(folds >= 0)
        rows = rows[np.argsort(folds[rows], kind="stable")]
        return part, (folds[rows], rows, np.ones(len(rows)))

    held = cross_validated(frame, procedure, deal, [None] * len(names), workers, progress).parts
    # A centre that is one cluster is judged as a sample of its own rows.
    if frame.by in (frame.roles.cluster, frame.roles.sets):
        held = held.map(lambda rows: replace(rows, clusters=None))
    whole = overall(held, frame.model.outcome)
    centres = subgroups_of(held, whole).levels
    figures = [name for name in _SCALES if name in whole.FIGURES]
    rows = [_figures(each, figures) for each in centres.values()]
    by_group = pd.DataFrame(rows, pd.Index(list(centres), name=frame.by))
    cases = [float(each.scored.cases_or_weights.sum()) for each in centres.values()]
    if are_small := _are_small(by_group, sum(cases)):
        as_clusters = held.map(lambda rows: replace(rows, clusters=rows.folds, folds=None))
        together = overall(as_clusters, frame.model.outcome)
        pooled = [_of_all(together, name, len(cases)) for name in figures]
    else:
        pooled = [_summary(by_group, name, _SCALES[name]) for name in figures]
    fitted = held.reduce(lambda rows: set(np.unique(np.asarray(rows.folds)).tolist()), or_)
    failed = [name for name, at in places.items() if at not in fitted]
    summary = pd.DataFrame(pooled, pd.Index(figures, name="name"), _SUMMARY)
    return Centres(by_group, summary, failed, cases, are_small)


def _are_small(by_group: pd.DataFrame, cases: float) -> bool:
    """Whether random effects would give a mean whose bias exceeds its standard error.

    A centre that has more events by chance has both a higher figure and more weight. That raises
    the log of observed over expected by the centres over twice the events.
    """
    if "events" not in by_group:
        return False
    events = float(by_group["events"].sum())
    return len(by_group) ** 2 > 4 * min(events, cases - events)


def _of_all(rows: Any, name: str, centres: int) -> list[float]:
    return [getattr(rows, name), *rows.interval(name, _LEVEL), np.nan, np.nan, np.nan, centres]


def _centres(part: PreparedPart) -> Labels:
    assert part.scored.subgroups is not None
    return without_markers(part.scored.subgroups.labels())


def _present(part: PreparedPart) -> dict[Label, None]:
    labels = _centres(part)
    return {labels.levels[at]: None for at in np.flatnonzero(labels.counts()[:-1]).tolist()}


def _figures(centre: Any, names: list[str]) -> dict[str, float]:
    found = {"rows": centre.rows}
    if isinstance(centre, Binary):
        found["events"] = centre.scored.cases_or_weights @ centre.response
    for name in dict.fromkeys([*names, *centre.VALIDATED]):
        found[name] = getattr(centre, name)
        if name in names and (ends := centre.interval(name, _LEVEL)):
            found[f"{name}_lower"], found[f"{name}_upper"] = ends
    return found


def _summary(by_group: pd.DataFrame, name: str, scale: Scale) -> list[float]:
    """By REML, with Hartung and Knapp's modified interval, and one for a new centre.

    Figures that have no errors of their own count equally.
    """
    estimates = by_group[name].to_numpy()
    variances: Floats = np.zeros(len(by_group))
    with np.errstate(all="ignore"):
        values = scale.to(estimates)
        if f"{name}_lower" in by_group:
            figures = by_group[[name, f"{name}_lower", f"{name}_upper"]].to_numpy()
            if scale is LOGIT:  # DeLong's interval is symmetric in the AUC itself.
                variances = (PLAIN.errors(figures, _LEVEL) / (estimates * (1 - estimates))) ** 2
            else:
                variances = scale.errors(figures, _LEVEL) ** 2
    known = np.isfinite(values) & np.isfinite(variances)
    values, variances, count = values[known], variances[known], int(known.sum())
    if count < 2:
        return [*[np.nan] * (len(_SUMMARY) - 1), count]
    between = _between_variance(values, variances)
    weights = 1 / (variances + between + 1e-300)
    mean = float(np.average(values, weights=weights))
    variance = np.average((values - mean) ** 2, weights=weights) / (count - 1)
    # Centres that agree by luck must not give more precision than all their rows hold.
    variance = max(variance, 1 / weights.sum())
    reach = stdtrit(count - 1, (1 + _LEVEL) / 2) * np.sqrt(variance)
    low, high = mean - reach, mean + reach
    least, most = _new_centre(values, variances + 1e-200) if count > 2 else (np.nan, np.nan)
    # A new centre is never better known than the mean of all.
    ends = scale.back(np.array([mean, low, high, np.minimum(least, low), np.maximum(most, high)]))
    return [*ends, np.sqrt(between), count]


def _new_centre(values: Floats, variances: Floats) -> tuple[float, float]:
    """A prediction interval that allows for how little is known of the variance between centres.

    At the true variance, the weighted scatter of the values has a chi-squared distribution. So each
    quantile of that gives one variance, and the normal predictions under them all are mixed.
    Putting in a single estimate, as is usual, covers as little as 85%.
    """

    def pooled(between: Floats) -> tuple[Floats, Floats, Floats]:
        weights = 1 / (variances + between[:, None])
        means = weights @ values / weights.sum(axis=1)
        return means, weights.sum(axis=1), (weights * (values - means[:, None]) ** 2).sum(axis=1)

    if not np.ptp(values) + variances.max() > 1e-100:
        return float(values[0]), float(values[0])
    # With a greater scatter than the values have, the variance is zero.
    freedom = len(values) - 1
    above_zero = float(chdtr(freedom, pooled(np.zeros(1))[2][0]))
    nodes, shares = roots_sh_legendre(_NODES)
    scatters = np.maximum(2 * gammaincinv(freedom / 2, above_zero * nodes), 1e-100)
    low, high = np.zeros(_NODES), np.sqrt(len(values) * values.var() / scatters)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_low = pooled(middle**2)[2] > scatters
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    between, shares = np.append(high**2, 0), np.append(above_zero * shares, 1 - above_zero)
    means, precisions, _ = pooled(between)
    spreads = np.sqrt(between + 1 / precisions)

    def quantile(share: float) -> float:
        own = means + ndtri(share) * spreads
        bracket = own.min() - spreads.max(), own.max() + spreads.max()
        return float(brentq(lambda at: shares @ ndtr((at - means) / spreads) - share, *bracket))

    return quantile((1 - _LEVEL) / 2), quantile((1 + _LEVEL) / 2)


def _between_variance(values: Floats, variances: Floats) -> float:
    """The one that maximises the restricted likelihood."""
    if not (variances.any() and np.ptp(values)):
        return float(values.var(ddof=1))

    def loss(spread: float) -> float:
        weights = 1 / (variances + spread**2)
        gaps = values - np.average(values, weights=weights)
        return float(weights @ gaps**2 - np.log(weights).sum() + np.log(weights.sum()))

    widest = float(np.ptp(values))
    return float(minimize_scalar(loss, bounds=(0, widest), options={"xatol": 1e-9 * widest}).x ** 2)
