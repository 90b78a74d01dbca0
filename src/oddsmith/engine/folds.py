"""Folds for cross-validation that depend on what the rows hold, not on where they stand."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.design.arrays import Floats, Indices
from oddsmith.engine.dataset import Dataset
from oddsmith.families import Family

# A table of a few categories has at most so many kinds of row, made of so many values, and its
# typical row occurs at least so often.
_FEW_KINDS, _FEW_VALUES, _OFTEN = 64, 16, 3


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


def copies(data: Dataset, family: Family, cases: Floats) -> tuple[Any, bool]:
    """A key that equal rows share, and whether they are copies of one case.

    They are separate cases where rows repeat by nature, as when all the columns are a few
    categories. Holding each kind out whole would then teach that no column predicts anything.
    """
    patterns = row_keys(data)
    keys = patterns + scrambled(bits(_outcomes(data)))
    _, first, member = np.unique(keys, return_index=True, return_inverse=True)
    _, kinds, pattern = np.unique(patterns, return_index=True, return_inverse=True)
    # Rows that share their predictors with one of another outcome are not copies of it. Where
    # events are rare, only the events show that.
    ambiguous, strata = np.bincount(pattern[first])[pattern] > 1, _strata(data, family)
    rarer = cases * (strata != np.bincount(strata, cases).argmax())
    by_nature = any(each @ ambiguous > each.sum() / 2 for each in (cases, rarer)) or (
        len(kinds) <= _FEW_KINDS
        and np.median(np.bincount(member, cases)) >= _OFTEN
        and len(np.unique(data.design.take(kinds).uncentered().array())) <= _FEW_VALUES
    )
    return keys, not by_nature


def make_folds(
    data: Dataset,
    family: Family,
    count: int,
    seed: int,
    groups: Any = None,
    cases: Floats | None = None,
) -> list[Fold]:
    """Stratified by class. Copied rows share a fold, or those of one key in `groups`.

    `cases` is how many each row is, if its weight does not say.
    """
    weights, strata = data.weighted(np.ones(data.design.rows)), _strata(data, family)
    counts, together = weights if cases is None else cases, True
    if groups is None:
        groups, together = copies(data, family, counts)
    salt = scrambled(np.array([seed], np.uint64) + np.uint64(1))
    _, member = np.unique(scrambled(groups ^ salt), return_inverse=True)
    if not together and cases is not None:  # Equal rows differ in weight, so each is dealt alone.
        member = np.argsort(np.lexsort((weights, member)))
    sizes = np.bincount(member, counts)

    if not together:
        units = np.maximum(np.rint(sizes / min(counts[counts > 0].min(), 1.0)), 1).astype(np.int64)
        dealt = np.random.default_rng(seed).multinomial(units, np.full(count, 1 / count))
        held_out = [(each / units)[member] for each in dealt.T]
    else:
        # A group goes by the rarest class that it holds, so rare classes are spread evenly.
        rarity = np.argsort(np.argsort(np.bincount(strata, counts), kind="stable"))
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


def _outcomes(data: Dataset) -> Any:
    return data.response.argmax(axis=0) if data.response.ndim > 1 else data.response


def _strata(data: Dataset, family: Family) -> Indices:
    if family.quadratic:
        return np.zeros(data.design.rows, np.intp)
    return np.rint(_outcomes(data)).astype(np.intp)
