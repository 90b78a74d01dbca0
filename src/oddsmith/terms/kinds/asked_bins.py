"""Checking the bins, directions and limits that a user asks for."""

from math import inf, isfinite
from numbers import Real
from typing import Any

import numpy as np

from oddsmith.io.table import is_many
from oddsmith.options import Direction, require, require_choice, require_count
from oddsmith.options.table import MissingPoints
from oddsmith.terms.formula.plan import MOST_BINS, Binning

_MOST_CUTS = 1000


def binning_from(
    direction: Any = "auto",
    special: Any = (),
    cuts: Any = None,
    min_size: Any = 0.02,
    max_bins: Any = MOST_BINS,
    min_events: Any = 0.0,
    missing_points: Any = "own",
) -> Binning:
    """Check what a user gave. For a category, `cuts` are groups of its levels."""
    require_choice("A direction", direction, Direction)
    is_share = isinstance(min_size, float | int) and 0 <= min_size <= 0.5
    require(is_share, "A bin's least size", min_size, "a share of the rows, from 0 to 0.5")
    require_count("max_bins", max_bins, 2, MOST_BINS)
    is_count = isinstance(min_events, Real) and 0 <= float(min_events) < inf
    require(is_count, "min_bin_events", min_events, "a number from 0")
    require_choice("missing_points", missing_points, MissingPoints)
    groups = None
    if is_many(cuts):
        cuts, joined = _without_gaps(cuts)
        missing_points = missing_points if joined is None else joined
    if is_many(cuts) and any(map(_is_group, cuts)):
        groups = tuple(tuple(map(str, each if is_many(each) else [each])) for each in cuts)
        levels = [level for group in groups for level in group]
        are_distinct = all(groups) and len(set(levels)) == len(levels)
        require(are_distinct, "bins", cuts, "groups that share no level")
    return Binning(
        direction,
        cuts=None if cuts is None or groups else numbers_from("cuts", cuts),
        special=numbers_from("special", special),
        min_size=float(min_size),
        groups=groups,
        max_bins=int(max_bins),
        min_events=float(min_events),
        gaps=missing_points,
    )


def _is_group(entry: Any) -> bool:
    return is_many(entry) or isinstance(entry, str)


def _without_gaps(given: Any) -> tuple[list[Any], int | None]:
    """The cuts or groups without `None`, and the place of the range or group in which it stood."""
    entries = [list(each) if is_many(each) else [each] for each in given]
    holding = [at for at, entry in enumerate(entries) for each in entry if each is None]
    require(len(holding) < 2, "bins", given, "None in one place only")
    if not holding:
        return list(given), None
    (at,), kept = holding, list(given)
    if rest := [each for each in entries[at] if each is not None]:
        return [*kept[:at], rest, *kept[at + 1 :]], at
    del kept[at]
    if any(map(_is_group, given)):  # Alone among groups, the gaps are one of their own.
        return kept, None
    require(list(numbers_from("cuts", kept)) == kept, "bins", given, "rising cuts around None")
    return kept, at


def numbers_from(option: str, values: Any) -> tuple[float, ...]:
    """One finite number or a list of them, as a user gave it for an option, sorted."""
    listed = list(values) if np.iterable(values) and not isinstance(values, str) else [values]
    finite = all(isinstance(each, Real) and isfinite(each) for each in listed)
    require(finite and len(listed) <= _MOST_CUTS, option, values, f"up to {_MOST_CUTS} numbers")
    return tuple(sorted({float(each) for each in listed}))
