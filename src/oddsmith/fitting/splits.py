"""The folds that the options `cv` and `groups` ask for."""

from hashlib import blake2b
from typing import Any

import numpy as np

from oddsmith.design.arrays import Indices
from oddsmith.engine.dataset import Source
from oddsmith.engine.folds import Fold, bits, is_grouped, make_folds, scrambled, usable
from oddsmith.errors import OddsmithError
from oddsmith.families import Family
from oddsmith.fitting.training import Training
from oddsmith.options import Options
from oddsmith.schema.rows import read_groups
from oddsmith.tables.columns import Column, Labels, NumberColumn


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


def folds_for(data: Source, family: Family, training: Training, options: Options) -> list[Fold]:
    given, rows = training.given, training.rows
    if isinstance(options.cv, int | np.integer):
        folds = make_folds(data, family, int(options.cv), int(options.seed))
        if not folds and is_grouped(data):
            raise OddsmithError("Cross-validation needs two or more groups. Check the groups.")
        return folds

    # A splitter numbers the rows as the user gave them, with any that were later left out.
    used = slice(None) if rows.target.origin is None else rows.target.origin
    assert given is not None
    everyone, splits = np.arange(given.table.rows), options.cv

    def shares(part: Any) -> Any:
        found = 1.0 * np.bincount(everyone[np.asarray(part)], minlength=len(everyone))[used]
        return lambda _: found

    try:
        if hasattr(splits, "split"):
            counted = family.quadratic or given.others is not None
            target = given.target.numbers() if counted else given.target.labels().codes
            labels = None if given.groups is None else read_groups(given.groups)
            splits = splits.split(everyone[:, None], target, labels)
        folds = [Fold(shares(fitted), shares(held_out)) for fitted, held_out in splits]
    except (TypeError, ValueError, IndexError) as error:
        raise OddsmithError(f"cv gave no splits of the rows ({error}). Check it.") from None
    if not folds:
        raise OddsmithError(
            "cv gave no splits. Pass a splitter or a list, not a used-up generator."
        )
    return usable(folds, data, family)
