"""Labels that stand for something else: a gap, or a plainer character."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from oddsmith.io.columns.labels import (
    MISSING_MARKERS,
    NOT_AVAILABLE,
    Label,
    Labels,
    is_missing_marker,
)
from oddsmith.linalg.arrays import Indices

_REGIONS = frozenset(["EMEA", "APAC", "LATAM"])


def without_markers(labels: Labels) -> Labels:
    """With "NA" and its kin missing, unless it is one of many such codes, as Namibia's is.

    Only training asks this. A model that has the level reads it whatever stands beside it.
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


def rare_characters(labels: Iterable[Label]) -> str:
    """Those that stand for others, such as wide letters. An export must be told to expect them."""
    text = "".join(map(str, labels))
    return "".join(
        each
        for each in ([] if text.isascii() else sorted(set(text)))
        if not each.isascii() and (each.isdecimal() or not unicodedata.is_normalized("NFKC", each))
    )


def markers_among(levels: Iterable[str | None]) -> frozenset[str]:
    """What means a gap if it is no level. Whole numbers have the markers of any numbers."""
    whole = all(level is None or re.fullmatch(r"-?(0|[1-9]\d*)", level) for level in levels)
    return MISSING_MARKERS if whole else NOT_AVAILABLE


FEWEST_GAPS = 10
"""For a coefficient of their own. Fewer would often all have one outcome, and say nothing."""
