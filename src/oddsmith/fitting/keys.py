"""Hashes of the labels of groups, clusters and strata, alike in every part."""

from hashlib import blake2b

import numpy as np

from oddsmith.design.arrays import Indices
from oddsmith.solvers.tuning.folds import (
    bits,
    scrambled,
)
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


def cluster_keys(rows: Rows) -> Indices | None:
    """A survey's clusters nest in its strata, where a row without one is its own."""
    keys = label_keys(rows.cluster)
    if (strata := label_keys(rows.strata)) is None:
        return keys
    return scrambled(
        (rows.positions().astype(np.uint64) if keys is None else keys) + scrambled(strata)
    )


def _digests(labels: Labels) -> Indices:
    digests = (blake2b(str(level).encode(), digest_size=8).digest() for level in labels.levels)
    return np.frombuffer(b"".join(digests), "<u8")
