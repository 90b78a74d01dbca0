"""Labels that stand for a gap."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from oddsmith.io.columns.labels import MISSING_MARKERS, NOT_AVAILABLE, Labels, is_missing_marker
from oddsmith.linalg.arrays import Indices

# Beside these, NA is North America.
_REGIONS = frozenset(["EMEA", "APAC", "LATAM"])


def without_markers(labels: Labels) -> Labels:
    """With gaps for "NA" and the like, unless NA is one of many such codes, as Namibia's is.

    Only training asks this. A model that has the level NA reads it whatever stands beside it.
    """
    codes = labels.once(_codes_without_markers)
    return labels if codes is None else replace(labels, codes=codes[labels.codes])


def _codes_without_markers(labels: Labels) -> Indices | None:
    levels = labels.levels
    markers = {at for at, level in enumerate(levels) if is_missing_marker(level)}
    if not markers:
        return None
    present = np.flatnonzero(labels.counts()[:-1]).tolist()
    others = [str(levels[at]) for at in present if at not in markers]

    def shape(label: str) -> tuple[int, bool, bool, bool]:
        return len(label), label.isalpha(), label.isupper(), label.islower()

    def is_code(marker: str) -> bool:
        alike = [each for each in others if shape(each) == shape(marker)]
        many = len(alike) > len(others) / 2 or not _REGIONS.isdisjoint(others)
        return marker.upper() == "NA" and many

    codes = np.append(np.arange(len(levels), dtype=np.int32), np.int32(-1))
    codes[[at for at in markers if not is_code(str(levels[at]))]] = -1
    return codes


def markers_among(levels: Iterable[str | None]) -> frozenset[str]:
    """The labels that mean a gap for a category with these levels, unless they are levels.

    If all the levels are whole numbers, those are the markers of a column of numbers.
    """
    whole = all(level is None or re.fullmatch(r"-?(0|[1-9]\d*)", level) for level in levels)
    return MISSING_MARKERS if whole else NOT_AVAILABLE


FEWEST_GAPS = 10
"""Gaps need this many rows to get a coefficient. Fewer would often all have one outcome."""
