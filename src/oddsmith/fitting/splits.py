"""The folds that the options `cv` and `groups` ask for."""

import operator
from hashlib import blake2b
from typing import Any

import numpy as np

from oddsmith.design.arrays import Indices
from oddsmith.errors import OddsmithError
from oddsmith.families import Family
from oddsmith.fitting.training import Training
from oddsmith.solvers.passes.dataset import Dataset, Shares, Source
from oddsmith.solvers.tuning.folds import (
    Fold,
    bits,
    is_grouped,
    make_folds,
    outcomes,
    scrambled,
    usable,
)
from oddsmith.spec import Spec
from oddsmith.tables.columns import Column, Labels, NumberColumn
from oddsmith.terms.rows import Rows, read_groups


def label_keys(column: Column | None) -> Indices | None:
    """A hash of each row's group or cluster, which is the same in every part."""
    if column is None:
        return None
    codes, labels = read_groups(column), column.labels()
    if isinstance(column, NumberColumn):
        return scrambled(bits(np.array(labels.levels)))[codes]
    return labels.once(_digests)[codes]


def _digests(labels: Labels) -> Indices:
    digests = (blake2b(str(level).encode(), digest_size=8).digest() for level in labels.levels)
    return np.frombuffer(b"".join(digests), "<u8")


def folds_for(data: Source, family: Family, training: Training, spec: Spec) -> list[Fold]:
    given = training.given
    if isinstance(spec.cv, int | np.integer):
        folds = make_folds(data, family, int(spec.cv), int(spec.seed))
        if not folds and is_grouped(data):
            raise OddsmithError("Cross-validation needs two or more groups. Check the groups.")
        return folds

    # A splitter numbers the rows as the user gave them, with any that were later left out.
    # Elsewhere than in memory those are gone, so it sees the rows that are used.
    splits, origin = spec.cv, training.sample.target.origin
    used, target, labels = _of_given(given, family) if given else _gathered(data)

    def shares(rows: Any) -> Shares:
        rows = np.asarray(rows)
        if given:
            found = 1.0 * np.bincount(used[rows], minlength=len(used))
            return lambda _: found if origin is None else found[origin]
        positions = used[rows] if hasattr(spec.cv, "split") else rows
        counts = np.bincount(positions, minlength=used[-1] + 1)
        return lambda part: 1.0 * counts[part.owners]

    try:
        if hasattr(splits, "split"):
            splits = splits.split(used[:, None], target, labels)
        folds = [Fold(shares(fitted), shares(held_out)) for fitted, held_out in splits]
    except (TypeError, ValueError, IndexError) as error:
        raise OddsmithError(f"cv gave no splits of the rows ({error}). Check it.") from None
    if not folds:
        raise OddsmithError(
            "cv gave no splits. Pass a splitter or a list, not a used-up generator."
        )
    return usable(folds, data, family)


def _of_given(given: Rows, family: Family) -> tuple[Indices, Any, Any]:
    """What a splitter looks at: each row's number, its target and its group."""
    labelled = family.has_classes and given.others is None
    target = given.target.labels().codes if labelled else given.target.numbers()
    return np.arange(given.table.rows), target, given.groups and read_groups(given.groups)


def _gathered(data: Source) -> tuple[Indices, Any, Any]:
    """The same for rows in parts. A splitter needs them all at once, though none of the design."""

    def of(part: Dataset) -> list[tuple[Any, ...]]:
        return [(part.owners, outcomes(part), part.owners if part.groups is None else part.groups)]

    found = zip(*data.parts.reduce(of, operator.add), strict=True)
    owners, target, groups = map(np.concatenate, found)
    used, first = np.unique(owners, return_index=True)
    return used, target[first], None if data.sample.groups is None else groups[first]
