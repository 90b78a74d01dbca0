"""Folds for cross-validation that depend on what the rows hold, not on where they stand."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.families import Family


@dataclass(frozen=True)
class Fold:
    """The share of each row's weight that is fitted, and the share that is held out."""

    fitted: Floats
    held_out: Floats


def scrambled(keys: Any) -> Any:
    """The finaliser of SplitMix64: every bit of a key moves every bit of the result."""
    keys = (keys ^ keys >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ keys >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return keys ^ keys >> np.uint64(31)


def bits(values: Floats) -> Any:
    return (np.asarray(values, dtype=np.float64) + 0.0).view(np.uint64)  # Adding 0 mends -0.


def row_keys(data: Dataset) -> Any:
    """A hash of each row's predictors that is the same from any storage: zeros add nothing."""

    def of_batch(batch: Dataset) -> Any:
        rows = batch.design.uncentered().matrix()
        factors = scrambled(batch.design.positions.astype(np.uint64) + np.uint64(1)) | np.uint64(1)
        if isinstance(rows, np.ndarray):
            return (scrambled(bits(rows)) * factors).sum(axis=1, dtype=np.uint64)
        running = np.zeros(rows.nnz + 1, np.uint64)
        np.cumsum(scrambled(bits(rows.data)) * factors[rows.indices], out=running[1:])
        return np.diff(running[rows.indptr])

    return data.collect(of_batch)


def make_folds(
    data: Dataset, family: Family, count: int, seed: int, groups: Any = None
) -> list[Fold]:
    """Stratified by class. Identical rows share a fold, or those of one key in `groups`."""
    weights = data.weighted(np.ones(data.design.rows))
    outcome = data.response.argmax(axis=0) if data.response.ndim > 1 else data.response
    strata = (
        np.zeros(len(weights), np.intp) if family.quadratic else np.rint(outcome).astype(np.intp)
    )
    repeats_by_nature = False
    if groups is None:
        patterns = row_keys(data)
        groups = patterns + scrambled(bits(outcome))
        repeats_by_nature = _mostly_ambiguous(patterns, groups, weights)
    salt = scrambled(np.array([seed], np.uint64) + np.uint64(1))
    _, member = np.unique(scrambled(groups ^ salt), return_inverse=True)
    sizes = np.bincount(member, weights)

    if repeats_by_nature:
        units = np.maximum(np.rint(sizes / min(data.lightest, 1.0)), 1).astype(np.int64)
        dealt = np.random.default_rng(seed).multinomial(units, np.full(count, 1 / count))
        held_out = [(each / units)[member] for each in dealt.T]
    else:
        # A group goes by the rarest class that it holds, so rare classes are spread evenly.
        rarity = np.argsort(np.argsort(np.bincount(strata, weights), kind="stable"))
        stratum = np.full(len(sizes), len(rarity))
        np.minimum.at(stratum, member, rarity[strata])
        fold = np.argsort(np.argsort(stratum, kind="stable")) % count
        held_out = [1.0 * (fold[member] == each) for each in range(count)]
    return usable([Fold(1 - shares, shares) for shares in held_out], data, family)


def usable(folds: list[Fold], data: Dataset, family: Family) -> list[Fold]:
    """A class that a fold would leave with no rows to fit stays among the fitted."""
    classes: Any = [] if family.quadratic else np.atleast_2d(data.response)
    classes = [classes[0], 1 - classes[0]] if len(classes) == 1 else classes
    kept = []
    for fold in folds:
        for members in classes:
            if not fold.fitted @ members > 0:
                fold = Fold(np.maximum(fold.fitted, members > 0), fold.held_out * (members == 0))
        if fold.held_out.any() and fold.fitted.any():
            kept.append(fold)
    return kept


def _mostly_ambiguous(patterns: Any, rows: Any, weights: Floats) -> bool:
    """Whether most rows share their predictors with a row of another outcome.

    Then equal rows are separate cases, not copies, as when all the columns are a few categories.
    Holding each kind out whole would teach that no column predicts anything.
    """
    _, pattern = np.unique(patterns, return_inverse=True)
    outcomes = np.bincount(pattern[np.unique(rows, return_index=True)[1]])
    return bool(weights[outcomes[pattern] > 1].sum() > weights.sum() / 2)
