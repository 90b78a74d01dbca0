"""The folds that choose a penalty, as the option `cv` asks for them."""

import operator
from dataclasses import replace
from typing import Any

import numpy as np

from oddsmith.data import InMemory
from oddsmith.errors import OddsmithError
from oddsmith.fitting.encoding import has_splitter
from oddsmith.fitting.frame import ModelFrame
from oddsmith.glm.dataset import Dataset, RowSource, Shares
from oddsmith.glm.families import Family
from oddsmith.linalg.arrays import Indices
from oddsmith.solve.tuning.folds import (
    Copies,
    Fold,
    is_grouped,
    make_folds,
    outcomes,
    usable,
)
from oddsmith.terms.rows import Rows, read_groups

# The share of its weight that a held-out row keeps in an ordinal model's fold.
_TRACE = 1e-4

EVERY_ROW = Fold(lambda part: np.ones(part.design.rows), lambda part: np.zeros(part.design.rows))
"""The one fold where a validation table judges the fit."""


def folds_for(frame: ModelFrame) -> list[Fold]:
    data, family, spec = frame.arranged, frame.family, frame.spec
    if not has_splitter(spec):
        # See `_keyed_for_folds` in encoding.py.
        is_keyed = frame.outcome.is_ordered and not is_grouped(frame.encoded)
        copies = Copies(True, are_marked=True) if is_keyed else None
        folds = make_folds(data, family, int(spec.cv), int(spec.seed), copies)
        if not folds and is_grouped(data):
            raise OddsmithError("Cross-validation needs two or more groups. Check the groups.")
    else:
        folds = usable(_from_splitter(frame), data, family)
    return list(map(_with_every_level, folds)) if frame.outcome.is_ordered else folds


def _from_splitter(frame: ModelFrame) -> list[Fold]:
    """A splitter numbers the rows as the user gave them, with any that were later left out.

    Those are gone unless the rows are in memory, so elsewhere it sees the rows that are used.
    """
    splits, is_ordered = frame.spec.cv, frame.outcome.is_ordered
    given = frame.given.part if isinstance(frame.given, InMemory) else None
    used, target, labels = _of_given(given, frame.family) if given else _gathered(frame.encoded)
    origin, is_splitter = frame.sample.target.origin, hasattr(splits, "split")

    def shares(rows: Any) -> Shares:
        # An ordinal model has two rows for a case. See `_keyed_for_folds` in encoding.py.
        rows = np.asarray(rows)
        if given:
            found = 1.0 * np.bincount(used[rows], minlength=len(used))
            found = found if origin is None else found[origin]
            return lambda part: found[part.owners] if is_ordered else found
        counts = np.bincount(used[rows] if is_splitter else rows, minlength=used[-1] + 1)
        return lambda part: 1.0 * counts[part.groups if is_ordered else part.owners]

    try:
        if is_splitter:
            splits = splits.split(used[:, None], target, labels)
        folds = [Fold(shares(fitted), shares(held_out)) for fitted, held_out in splits]
    except (TypeError, ValueError, IndexError) as error:
        raise OddsmithError(f"cv gave no splits of the rows ({error}). Check it.") from None
    if not folds:
        raise OddsmithError(
            "cv gave no splits. Pass a splitter or a list, not a used-up generator."
        )
    return folds


def _with_every_level(fold: Fold) -> Fold:
    """A trace of the held-out rows keeps apart the cuts on either side of a level that it lacks."""
    return replace(fold, fitted=lambda part: np.maximum(fold.fitted(part), _TRACE))


def _of_given(given: Rows, family: Family) -> tuple[Indices, Any, Any]:
    """What a splitter looks at: each row's number, its target and its group."""
    labelled = family.has_classes and given.others is None
    target = given.target.labels().codes if labelled else given.target.numbers()
    return np.arange(given.table.rows), target, given.groups and read_groups(given.groups)


def _gathered(data: RowSource) -> tuple[Indices, Any, Any]:
    """The same for rows in parts. A splitter needs them all at once, though none of the design."""

    def of(part: Dataset) -> list[tuple[Any, ...]]:
        return [(part.owners, outcomes(part), part.owners if part.groups is None else part.groups)]

    found = zip(*data.parts.reduce(of, operator.add), strict=True)
    owners, target, groups = map(np.concatenate, found)
    used, first = np.unique(owners, return_index=True)
    return used, target[first], None if data.sample.groups is None else groups[first]
