"""The accuracy of a diagnostic test, alone or against another on the same people."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import expit, logit, stdtr, stdtrit

from oddsmith.analysis.studies.estimates import LOG, LOGIT, PLAIN, Estimates
from oddsmith.analysis.studies.frames import as_target, cases_of, completed, in_formula, study_frame
from oddsmith.analysis.studies.markers import Direction, Marker, youden_threshold
from oddsmith.errors import OddsmithError
from oddsmith.fitting.encoding import cluster_keys
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.gathering import gathered
from oddsmith.io.columns import Label
from oddsmith.io.streams.sources import DataSource
from oddsmith.linalg.arrays import Floats
from oddsmith.metrics import intervals
from oddsmith.metrics.auc import AucDifference, Pairs, Ranking
from oddsmith.metrics.scored import Scored, quantile_cells
from oddsmith.notes import Note
from oddsmith.notes.rows import RowsLeftOut
from oddsmith.options import Spec
from oddsmith.terms.outcome import Outcome
from oddsmith.util.wording import quote

Figures: TypeAlias = dict[str, Sequence[float]]
"""By name: the estimate, the ends of its interval and, for a difference, its p-value."""
COLUMNS = ["estimate", "lower", "upper", "p_value"]
# A resample of more distinct results than this draws cells of neighbouring ones.
_MOST_CELLS = 2048
# Resamples draw about so many units in all, as there is little optimism to find in many rows.
_ALL_DRAWS, _FEWEST_RESAMPLES = 2_000_000, 100


@dataclass(frozen=True)
class Asked:
    outcome: str
    tests: Sequence[str]
    cutoffs: Sequence[Label | None]
    directions: Sequence[Direction]
    prevalence: float | None
    specificities: tuple[float, float] | None
    resamples: int
    level: float


@dataclass(frozen=True)
class Judged:
    """One test."""

    marker: Marker
    figures: pd.DataFrame
    counts: Floats
    """Positive and negative results, by events and other rows."""
    optimism: Floats | None
    """Of the sensitivity and the specificity, if the threshold was chosen from these rows."""
    ranking: Ranking


@dataclass(frozen=True)
class Found:
    outcome: Outcome
    tests: list[Judged]
    differences: pd.DataFrame
    rows: float
    events: float
    clusters: int | None
    is_sampled: bool
    imputations: int
    notes: list[Note]


def accuracy(source: DataSource, spec: Spec, asked: Asked) -> Found:
    header = source.header
    target, tests = as_target(header, asked.outcome), [in_formula(header, e) for e in asked.tests]
    if len({target, *tests}) <= len(tests):
        raise OddsmithError("The outcome and each test need a column of their own.")
    formula = f"{target} ~ {' + '.join(tests)}"
    frame = study_frame(source, replace(spec, formula=formula, family="logistic", l2=0.0))
    markers = [Marker.of(frame, name) for name in asked.tests]
    tables = [_scored(each, markers) for each in completed(frame)]
    first, notes = tables[0][0], list(frame.typed_notes)
    if not Ranking.of(first).has_both:
        raise OddsmithError(
            f"The rows that have a result all have the same {quote(asked.outcome)}."
        )
    if first.count:
        notes.append(RowsLeftOut(first.count, "with a code in place of a result"))

    judged, signed = [], []
    for marker, cutoff, direction, *own in zip(
        markers, asked.cutoffs, asked.directions, *tables, strict=True
    ):
        marker = marker.settled(Scored.joined(own), cutoff, direction)
        signed.append([replace(rows, predictor=marker.sign * rows.predictor) for rows in own])
        judged.append(_judged(marker, signed[-1], asked, int(spec.seed)))
    differences: list[Figures] = [{}]
    if len(judged) > 1:
        thresholds = [each.marker.threshold for each in judged]
        differences = [
            _differences(pair, thresholds, asked.level) for pair in zip(*signed, strict=True)
        ]
    cases = first.cases_or_weights
    return Found(
        frame.outcome,
        judged,
        _pooled(differences, asked.level),
        float(cases.sum()),
        float(cases @ first.response),
        None if first.clusters is None else len(np.unique(first.clusters)),
        frame.is_sampled,
        len(tables),
        notes,
    )


def _scored(frame: ModelFrame, markers: list[Marker]) -> list[Scored]:
    """For each test, the rows that have every result. Their `count` is of those that do not."""
    used = gathered(frame.parts, "A test's accuracy").part
    rows, weights, cases = cases_of(used, frame.is_sampled)
    scores, response = (
        [each.scores(rows.table) for each in markers],
        frame.outcome.response(rows.target),
    )
    known = np.flatnonzero(~np.isnan(scores).any(axis=0))
    if not len(known):
        raise OddsmithError("No row has a result. Check the test's column.")
    whole = Scored(
        response, scores[0], weights, cases if frame.is_sampled else None, cluster_keys(rows)
    )
    return [
        replace(whole, predictor=own, count=len(own) - len(known)).take(known) for own in scores
    ]


def _judged(marker: Marker, tables: list[Scored], asked: Asked, seed: int) -> Judged:
    each, optimisms = [], []
    for number, rows in enumerate(tables):
        ranking = Ranking.of(rows)
        figures = _at_threshold(rows, marker.threshold, asked.prevalence, asked.level)
        figures["auc"] = ranking.auc, *Pairs.of(rows, ranking).auc_interval(rows, asked.level)
        span = None if marker.is_yes_or_no else asked.specificities
        if marker.is_chosen or span:
            random = np.random.default_rng([seed, number])
            drawn = list(
                _resamples(rows, max(asked.resamples // len(tables), _FEWEST_RESAMPLES), random)
            )
            optimisms += [_optimism(own, ranking) for own in drawn if marker.is_chosen]
            if span:
                figures["partial_auc"] = _partial_auc(ranking, drawn, span, asked.level)
        each.append(figures)
    rows = Scored.joined(tables)
    called, classes = (
        rows.predictor >= marker.threshold,
        np.array([rows.response, 1 - rows.response]),
    )
    counts = np.array([called, ~called]) * rows.weights @ classes.T / len(tables)
    optimism = np.mean(optimisms, axis=0) if optimisms else None
    ranking = ranking if len(tables) == 1 else Ranking.of(rows)
    return Judged(marker, _pooled(each, asked.level), counts, optimism, ranking)


def _at_threshold(
    rows: Scored, threshold: float, prevalence: float | None, level: float
) -> Figures:
    event, called = rows.response, 1.0 * (rows.predictor >= threshold)

    def share(values: Floats, among: Floats) -> Floats:
        total = rows.weights @ among
        estimate = rows.weights @ (values * among) / total if total else np.nan
        return np.array([estimate, *intervals.of_share(rows, values, among, level)])

    sensitivity, specificity = share(called, event), share(1 - called, 1 - event)
    missed, alarms = (1 - each[[0, 2, 1]] for each in (sensitivity, specificity))
    positive = _likelihood_ratio(rows, called, sensitivity, alarms, level)
    negative = _likelihood_ratio(rows, 1 - called, missed, specificity, level)
    if prevalence is None:
        values = share(event, called), share(1 - event, 1 - called)
    else:  # By Bayes's rule, which gives the logit intervals of Mercaldo and others (2007).
        with np.errstate(divide="ignore"):
            after = [logit(prevalence) + np.log(each) for each in (positive, negative)]
        values = expit(after[0]), expit(-after[1])[[0, 2, 1]]
    found: dict[str, Any] = {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "positive_predictive_value": values[0],
        "negative_predictive_value": values[1],
        "positive_likelihood_ratio": positive,
        "negative_likelihood_ratio": negative,
    }
    return found


def _likelihood_ratio(
    rows: Scored, result: Floats, of_events: Floats, of_others: Floats, level: float
) -> Floats:
    """With the log interval of Simel and others (1991), from each share and its interval."""
    with np.errstate(all="ignore"):
        outermost = of_events / of_others[[0, 2, 1]]
    if not 0 < (ratio := outermost[0]) < np.inf:  # An empty cell has no log.
        return outermost
    sides = rows.weights * rows.response, rows.weights * (1 - rows.response)
    first, second = (
        side / side.sum() * (result / share[0] - 1)
        for side, share in zip(sides, (of_events, of_others), strict=True)
    )
    error, df = _root_sum_of_squares(rows, first - second)
    error *= np.sqrt(1 + 1 / df)
    return np.asarray(ratio * np.exp(np.array([0, -1, 1]) * stdtrit(df, (1 + level) / 2) * error))


def _root_sum_of_squares(rows: Scored, values: Floats) -> tuple[float, float]:
    """Over the independent units, with the degrees of freedom that any clusters leave."""
    if rows.clusters is None:
        return float(np.sqrt(np.sum(values**2 / rows.cases_or_weights))), np.inf
    totals = np.bincount(np.unique(rows.clusters, return_inverse=True)[1], values)
    return float(np.linalg.norm(totals)), len(totals) - 1 or np.nan


def _differences(pair: Sequence[Scored], thresholds: Sequence[float], level: float) -> Figures:
    """The first test's figures less the second's, by DeLong's test and McNemar's."""
    versus = AucDifference.of(*pair)
    found: Figures = {"auc_difference": (versus.estimate, *versus.interval(level), versus.p_value)}
    one, other = (1.0 * (rows.predictor >= at) for rows, at in zip(pair, thresholds, strict=True))
    for name, outcome, gains in ("sensitivity", 1, one - other), ("specificity", 0, other - one):
        places = np.flatnonzero(pair[0].response == outcome)
        rows, gains = pair[0].take(places), gains[places]
        mean, (error, df) = rows.weights @ gains, _root_sum_of_squares(rows, rows.weights * gains)
        p_value = 2 * stdtr(df, -abs(mean) / error) if error else 1.0
        mean /= rows.weights.sum()
        ends = np.clip(intervals.of_mean(rows, gains, float(mean), level), -1, 1)
        found[f"{name}_difference"] = float(mean), *ends, p_value
    return found


def _resamples(rows: Scored, count: int, random: np.random.Generator) -> Iterator[Ranking]:
    """Bootstrap samples, in which each case or cluster is drawn a Poisson number of times."""
    cells = np.unique(-rows.predictor, return_inverse=True)[1]
    if cells.max() >= _MOST_CELLS:
        say = (
            rows.weights
            / np.bincount(rows.response.astype(np.intp), rows.weights)[
                rows.response.astype(np.intp)
            ]
        )
        cells = np.unique(quantile_cells(-rows.predictor, say, _MOST_CELLS), return_inverse=True)[1]
    ranked, ends = np.sort(rows.predictor)[::-1], np.bincount(cells).cumsum()
    scores = (ranked[np.append(0, ends[:-1])] + ranked[ends - 1]) / 2
    cells, size = 2 * cells + rows.response.astype(np.intp), 2 * len(scores)
    if rows.clusters is None:
        totals = np.bincount(cells, rows.weights, size)
        squares = np.bincount(cells, rows.weights**2 / rows.cases_or_weights, size)
        # Rounded, as the order of a sum must not change what is drawn.
        cases = np.round(totals**2 / np.where(squares > 0, squares, 1.0), 6)
        draws = (random.poisson(cases) * totals / np.maximum(cases, 1e-300) for _ in range(count))
    else:
        members = np.unique(rows.clusters, return_inverse=True)[1]
        times = (random.poisson(1.0, members.max() + 1)[members] for _ in range(count))
        draws = (np.bincount(cells, rows.weights * each, size) for each in times)
    most = max(_ALL_DRAWS // (size if rows.clusters is None else len(cells)), _FEWEST_RESAMPLES)
    for drawn in islice(draws, most):
        others, events = drawn[::2], drawn[1::2]
        kept = np.flatnonzero(others + events)
        if (ranking := Ranking(scores[kept], events[kept], others[kept])).has_both:
            yield ranking


def _optimism(resample: Ranking, whole: Ranking) -> Floats:
    """How much better a resample's own best threshold does there than on all the rows."""
    threshold = youden_threshold(resample)

    def rates(ranking: Ranking) -> Floats:
        above = len(ranking.scores) - np.searchsorted(ranking.scores[::-1], threshold)
        found = ranking.sensitivity[above - 1], -ranking.false_positive_rate[above - 1]
        return np.array(found) * (above > 0)

    return rates(resample) - rates(whole)


def _partial_auc(
    whole: Ranking, drawn: list[Ranking], span: tuple[float, float], level: float
) -> Sequence[float]:
    """The area between two specificities, with the bootstrap's error on its log odds."""
    width, estimate = span[1] - span[0], whole.partial_auc(*span)
    error, share = np.std([each.partial_auc(*span) for each in drawn]) / width, estimate / width
    if not 1e-9 < share < 1 - 1e-9:
        return estimate, np.nan, np.nan
    reach = stdtrit(np.inf, (1 + level) / 2) * error / (share * (1 - share))
    return estimate, *(width * expit(logit(share) + np.array([-reach, reach])))


def _pooled(tables: list[Figures], level: float) -> pd.DataFrame:
    """The figures of one table, or those of several imputations by Rubin's rules."""
    found = dict(tables[0])
    for name in found if len(tables) > 1 else ():
        each = np.array([table[name][:3] for table in tables])
        scale = LOG if "ratio" in name else PLAIN if "auc" in name or "diff" in name else LOGIT
        if not np.isfinite(errors := scale.errors(each, level)).all():  # Some cell is empty.
            found[name] = np.median(each[:, 0]), each[:, 1].min(), each[:, 2].max()
            continue
        values = scale.to(each[:, :1])
        pooled = Estimates.pooled(list(map(Estimates, values, errors[:, None, None] ** 2)))
        figure = pooled.wald(pooled.values, np.eye(1), level)
        ends = (float(scale.back(figure[column][0])) for column in COLUMNS[:3])
        found[name] = [*ends, figure["p_value"][0]][: len(found[name])]
    rows = [[*figure, np.nan][: len(COLUMNS)] for figure in found.values()]
    return pd.DataFrame(rows, pd.Index(list(found), name="name"), COLUMNS, float)
