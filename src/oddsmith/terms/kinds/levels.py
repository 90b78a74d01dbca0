"""Learning the levels of a `Category`: which there are, their order and their shares."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from oddsmith.data import KeyedSums
from oddsmith.errors import OddsmithError
from oddsmith.io.columns.labels import (
    PADDING,
    Labels,
    has_value_labels,
    is_missing_marker,
    label_key,
    match_labels,
)
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.notes.base import Note
from oddsmith.notes.columns import LetterCaseIgnored, PersonalLabelsPooled, SingleLevel
from oddsmith.options import Label
from oddsmith.terms.columns.markers import (
    FEWEST_GAPS,
    without_markers,
)
from oddsmith.terms.columns.personal import OTHER, private_labels
from oddsmith.terms.formula.plan import Factor
from oddsmith.terms.learners import Learner, LearningContext, Observations
from oddsmith.util.wording import listing, quote, suggestion

MOST_LEVELS = 1_000_000


class LearntLevels(NamedTuple):
    """All but the last are the fields of a `Category` of the same names."""

    levels: tuple[str | None, ...]
    shares: tuple[float, ...]
    expected: bool
    spellings: tuple[str, ...]
    averaged: tuple[str, ...]
    pooled: bool
    class_counts: Floats
    """If the column is to be binned, each level's weight of events and of non-events."""


def learn_levels(
    factor: Factor, context: LearningContext, notes: list[Note]
) -> Learner[LearntLevels]:
    name, reference, binned = factor.label, factor.reference, factor.binning is not None
    whole = context.whole.get(name)
    # A level's totals, like `gaps`, are its rows, its weight, and for bins its weight by class.
    found, gaps, respelt = yield lambda part: _count_levels(part, name, binned)
    keys, totals = found.items()
    declared = context.sample.rows.table.column(name).labels().levels
    if reference is not None:
        (reference,) = _as_labels([reference], declared)

    order = _in_order(keys, declared)
    if any(map(is_missing_marker, keys)) and not is_missing_marker(reference or ""):
        kept = without_markers(Labels(np.arange(len(keys)), keys.tolist())).codes >= 0
        gaps, order = gaps + totals[~kept].sum(axis=0), order[kept[order]]
    levels, totals = keys[order].tolist(), totals[order]

    private = _private(factor, context, levels, totals, gaps)
    if private.any():
        notes.append(PersonalLabelsPooled(name, int(private.sum()), OTHER))
        levels = [*compress(levels, ~private), OTHER]
        totals = np.vstack([totals[~private], totals[private].sum(axis=0)])
    pooled = bool(private.any() or (whole and whole.pooled))
    if pooled:  # Nor may a note quote another spelling of a private label.
        matches = match_labels([each.strip(PADDING) for each in respelt], levels)
        respelt = [label for label, at in zip(respelt, matches, strict=True) if at is not None]

    gap_rows, gap_weight = gaps[:2]
    has_many_gaps = context.marks_gaps and max(gap_rows, gap_weight) >= FEWEST_GAPS
    if gap_rows and (binned or factor.shrunk or not levels or has_many_gaps):
        levels, totals = [*levels, None], np.vstack([totals, gaps])
    if len(levels) > MOST_LEVELS:
        raise OddsmithError(
            f"{quote(name)} has {len(levels):,} levels, and the limit is {MOST_LEVELS:,}. Leave it "
            "out, or group its rare levels."
        )

    if factor.levels:
        order = np.array(_as_listed(name, levels, _as_labels(factor.levels, declared)))
        levels, totals = [levels[at] for at in order], totals[order]
    if reference is not None and not binned:
        order = _reference_first(name, levels, reference, declared)
        levels, totals = [levels[at] for at in order], totals[order]

    if len(levels) == 1:
        notes.append(SingleLevel(name))
    if recased := tuple(each for each in respelt if each == each.strip(PADDING)):
        notes.append(LetterCaseIgnored(name, recased))
    context.absences[name, None] = int(gap_rows)
    return LearntLevels(
        tuple(levels),
        shares=tuple((totals[:, 1] / totals[:, 1].sum()).tolist()),
        expected=bool(gap_rows or (whole and whole.expected)),
        spellings=whole.spellings if whole else tuple(sorted(respelt)),
        averaged=tuple(sorted({*whole.levels} - {*levels, None, OTHER})) if whole else (),
        pooled=pooled,
        class_counts=totals[:, 2:],
    )


def _reference_first(
    name: str, levels: list[str | None], reference: str, declared: Sequence[Label]
) -> Indices:
    """The order that puts the reference first, and leaves the other levels as they are."""
    (first,) = match_labels([reference], levels)
    if first is None:  # These rows may lack a level that their table knows, which is no error.
        require_level(name, declared, reference)
        return np.arange(len(levels))
    return np.argsort(np.arange(len(levels)) != first, kind="stable")


def _private(
    factor: Factor, context: LearningContext, levels: list[str], totals: Floats, gaps: Floats
) -> Mask:
    """Which of the levels are too personal to be saved."""
    if whole := context.whole.get(factor.label):
        # These are only the complete rows, and that was decided from all of them.
        known = set(whole.levels) - {OTHER}
        return np.array([whole.pooled and level not in known for level in levels], dtype=bool)
    if not factor.guarded:
        return np.zeros(len(levels), dtype=bool)
    column = context.sample.rows.table.column(factor.label)
    # A sampling weight says nothing of how many people a label describes.
    which = 1 if context.sample.row_weight == 1 else 0  # The weights, or else the rows.
    sizes = totals[:, which]
    rows = sizes.sum() + gaps[which]
    private = private_labels(factor.label, levels, sizes, rows, column.declared)
    return private | (private.any() & np.equal(levels, OTHER)) if levels else private


def _as_labels(named: Sequence[str], levels: Sequence[Label]) -> Sequence[str]:
    """A formula may name value labels by their codes."""
    if not has_value_labels(levels):
        return named
    matches = zip(named, match_labels(named, levels), strict=True)
    return [each if at is None else str(levels[at]) for each, at in matches]


def _as_listed(name: str, levels: list[str | None], listed: Sequence[str]) -> list[int]:
    """The order of the levels as the formula lists them, with that of gaps last."""
    named = [level for level in levels if level is not None]
    places = match_labels(named, listed)
    unlisted = [level for level, at in zip(named, places, strict=True) if at is None]
    if unlisted:
        raise OddsmithError(
            f"{quote(name)} has {listing(unlisted)}, which the formula's levels do not list. Add "
            "each, or leave those rows out."
        )
    return [
        *sorted(range(len(named)), key=lambda at: places[at] or 0),
        *range(len(named), len(levels)),
    ]


def _count_levels(
    part: Observations, name: str, by_class: bool
) -> tuple[KeyedSums, Floats, Counter[str]]:
    """The totals of each level that occurs, those of the gaps, and any spellings merged."""
    labels = part.rows.table.column(name).labels()
    weightings: list[Any] = [part.first_copies, part.weights]
    weightings += list(part.class_counts.T) if by_class else []
    totals = np.array(list(map(labels.counts, weightings)), dtype=np.float64).T
    present = np.flatnonzero(totals[:-1, 1])
    keys = np.array([str(labels.levels[at]) for at in present.tolist()], dtype=object)
    return KeyedSums.distinct(keys, totals[present]), totals[-1], Counter(labels.respelt)


def _in_order(found: Any, declared: Sequence[Label]) -> Indices:
    """The order that the column declares or, if it lacks some levels, numbers and then words."""
    ranks: dict[str, Any] = {str(level): place for place, level in enumerate(declared)}
    if not all(level in ranks for level in found):
        ranks = {level: _numbers_first(level) for level in found}
    keys = [ranks[level] for level in found]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.intp)


def _numbers_first(level: str) -> tuple[bool, Any, str]:
    key = label_key(level)
    return isinstance(key, str), key, level


def require_level(column: str, levels: Sequence[Label], level: str) -> None:
    names = list(map(str, levels))
    if match_labels([level], names) == [None]:
        hint = suggestion(level, names, "levels")
        raise OddsmithError(f"Column {quote(column)} has no level {quote(level)}. {hint}")
