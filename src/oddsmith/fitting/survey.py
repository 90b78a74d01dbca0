"""Counting a survey's strata and clusters. A subpopulation's errors depend on all the rows."""

from functools import partial

import numpy as np

from oddsmith.covariance.survey import SampleDesign
from oddsmith.data import Data, KeyedSums
from oddsmith.errors import OddsmithError
from oddsmith.fitting.encoding import cluster_keys, label_keys
from oddsmith.terms.rows import Rows, read_groups
from oddsmith.util.wording import quote

_Found = tuple[KeyedSums, dict[int, tuple[str, float, float]]]
"""For each cluster, its stratum's key in two halves and a count, all summed over the parts; and for
each stratum its name, and its least and greatest `fpc`."""


def sample_design(given: Data[Rows], sample: Rows) -> SampleDesign:
    """From all the rows that were given. The `sample` is of those that are used."""
    clusters, strata = given.reduce(_of, _merged)
    totals = clusters.items()[1]
    high, low = np.rint(totals[:, :2].T / totals[:, 2]).astype(np.uint64)
    keys, sizes = np.unique(high << np.uint64(32) | low, return_counts=True)
    names, least, most = zip(*(strata[key] for key in keys.tolist()), strict=True)
    fractions = np.array(list(map(partial(_fraction, sample), names, least, most, sizes)))
    if sample.weights is None and np.ptp(fractions) > 1e-9:
        raise OddsmithError(
            "The strata were sampled at different rates, so their rows need weights. Give weights=."
        )
    return SampleDesign(keys, sizes, fractions, names)


def has_design(rows: Rows) -> bool:
    """Whether rows that a fit leaves out still bear on its errors."""
    return bool(rows.cluster or rows.strata or rows.fpc or rows.subpopulation)


def _of(rows: Rows) -> _Found:
    unplaced = [each.labels().codes < 0 for each in (rows.cluster, rows.strata) if each]
    if np.any(unplaced):  # It is an error only in a row that is used.
        rows = rows.take(np.flatnonzero(~np.any(unplaced, axis=0)))
    clusters, strata = cluster_keys(rows), label_keys(rows.strata)
    clusters = rows.positions().astype(np.uint64) if clusters is None else clusters
    clusters, firsts = np.unique(clusters, return_index=True)
    strata = np.zeros(rows.table.rows, np.uint64) if strata is None else strata
    own = strata[firsts]
    halves = np.column_stack([own >> np.uint64(32), own & np.uint64(2**32 - 1), 0 * own + 1])
    keys, chosen = np.unique(own, return_index=True)
    names, least, most = [""] * len(keys), np.full(len(keys), np.nan), np.full(len(keys), np.nan)
    if rows.strata:
        levels = rows.strata.labels().levels
        names = [str(levels[at]) for at in read_groups(rows.strata)[firsts[chosen]]]
    if rows.fpc:
        np.fmin.at(least, places := np.searchsorted(keys, strata), rows.fpc.numbers())
        np.fmax.at(most, places, rows.fpc.numbers())
    found = dict(zip(keys.tolist(), zip(names, least, most, strict=True), strict=True))
    return KeyedSums.distinct(clusters, halves.astype(np.float64)), found


def _merged(one: _Found, other: _Found) -> _Found:
    strata = dict(one[1])
    for key, (name, least, most) in other[1].items():
        known = strata.get(key, (name, least, most))
        strata[key] = name, np.fmin(least, known[1]), np.fmax(most, known[2])
    return one[0] + other[0], strata


def _fraction(sample: Rows, name: str, least: float, most: float, size: int) -> float:
    """The share of a stratum's clusters that were drawn."""
    if not sample.fpc:
        return 0.0
    where = quote(sample.fpc.name)
    if sample.strata:
        where += f" in the stratum {quote(name)}"
    if not least == most > 0 or 1 < most < size:
        raise OddsmithError(
            f"{where} runs from {least:g} to {most:g}, with {size:,} drawn. fpc needs one value: "
            "the number of clusters (or rows) in the population, or the share that were drawn."
        )
    return size / most if most > 1 else most
