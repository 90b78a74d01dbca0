"""Hashes of the labels of groups, clusters and strata, alike in every part."""

from hashlib import blake2b

import numpy as np

from oddsmith.io.columns import Column, Labels
from oddsmith.linalg.arrays import Indices
from oddsmith.solve.tuning.folds import (
    bits,
    scrambled,
)
from oddsmith.terms.rows import Rows, read_groups


def label_keys(column: Column | None) -> Indices | None:
    """A hash of each row's group or cluster, which is the same in every part."""
    if column is None:
        return None
    return column.labels().once(_digests)[read_groups(column)]


def cluster_keys(rows: Rows) -> Indices | None:
    """A survey's clusters nest in its strata, where a row without one is its own."""
    keys = label_keys(rows.cluster)
    if (strata := label_keys(rows.strata)) is None:
        return keys
    return scrambled(
        (rows.positions().astype(np.uint64) if keys is None else keys) + scrambled(strata)
    )


def _digests(labels: Labels) -> Indices:
    """A number has one key, whether it was read as a number or as a label."""
    if len(labels.levels) and not any(isinstance(level, str) for level in labels.levels):
        numbers = np.array(labels.levels)
        is_long = numbers.dtype.kind in "iu" and np.abs(numbers).max() >= 2**53
        return scrambled(numbers.astype(np.uint64) if is_long else bits(numbers))
    digests = (blake2b(str(level).encode(), digest_size=8).digest() for level in labels.levels)
    return np.frombuffer(b"".join(digests), "<u8")
