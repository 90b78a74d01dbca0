"""Folds for cross-validation. A row's fold comes from a hash of its values, not its position."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import compress, pairwise
from typing import Any, TypeAlias

import numpy as np

from oddsmith.glm.dataset import Dataset, RowSource, Shares
from oddsmith.glm.families import Family
from oddsmith.glm.families.base import ClassFamily
from oddsmith.linalg.arrays import Floats, Mask, to_host

# A table of a few categories has at most so many kinds of row, made of so many values, and its
# typical row occurs at least so often.
_FEW_KINDS, _FEW_VALUES, _OFTEN = 64, 16, 3
# So many keys of each class are listed, and dealt evenly. Among more, chance is even enough.
_LISTED = 2**15
_OUTCOME_BITS = np.uint64(24)
# A kind of row is rare or common by these shares of the cases. A common one must also have so many
# times the usual number of equal rows.
_RARE_KIND, _COMMON_KIND, _MANY_TIMES = 2**-12, 0.02, 10

_KeySample: TypeAlias = list[tuple[Any, Floats]]
"""For each class, its smallest keys and the cases that have each."""
# On average, the fit that judges a held-out row must have seen this share of its class.
_LEAST_KNOWN = 0.4


@dataclass(frozen=True)
class Fold:
    """The share of each row's weight that is fitted, and the share that is held out.

    Both are functions of a whole part of the rows that were dealt, as `reweighted` gives them.
    """

    fitted: Shares
    held_out: Shares
    looks_forward: bool = False
    """Whether it fits only earlier rows. A random fold fits all that it does not hold out."""


def scrambled(keys: Any) -> Any:
    """The finaliser of SplitMix64: every bit of a key moves every bit of the result."""
    keys = (keys ^ keys >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ keys >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return keys ^ keys >> np.uint64(31)


def bits(values: Floats) -> Any:
    return (np.asarray(values, dtype=np.float64) + 0.0).view(np.uint64)  # Adding 0 turns -0 to 0.


def _leading_bits(values: Floats) -> Any:
    """The bits of single precision. The rest depend on the order in which a term added up rows."""
    return (bits(values) + np.uint64(2**28)) & ~np.uint64(2**29 - 1)


def row_keys(data: Dataset) -> Any:
    """A hash of each row's predictors that is the same from any storage: zeros add nothing."""

    def of_batch(batch: Dataset) -> Any:
        rows = batch.to_host().design.uncentered().matrix()
        factors = scrambled(batch.design.positions.astype(np.uint64) + np.uint64(1)) | np.uint64(1)
        if isinstance(rows, np.ndarray):
            return (scrambled(_leading_bits(rows)) * factors).sum(axis=1, dtype=np.uint64)
        running = np.zeros(rows.nnz + 1, np.uint64)
        np.cumsum(scrambled(_leading_bits(rows.data)) * factors[rows.indices], out=running[1:])
        return np.diff(running[rows.indptr])

    return data.collect(of_batch)


def case_keys(part: Dataset) -> Any:
    """A key that equal rows share."""
    return part.once(row_keys) + scrambled(bits(outcomes(part)))


def unit_keys(part: Dataset) -> Any:
    """What is kept together: a group, else a cluster, else equal rows that are `Copies`."""
    keys = part.clusters if part.groups is None else part.groups
    return case_keys(part) if keys is None else keys


def is_grouped(data: RowSource) -> bool:
    return data.sample.groups is not None or data.sample.clusters is not None


@dataclass(frozen=True)
class Copies:
    """Which equal rows are copies of one case, and so stay together in a fold or a resample.

    A copy that was held out from its twin would leak. But many people may look alike, as those with
    no record do, and a fit that lacked them all would be unlike the model.
    """

    are_any: bool
    kinds: Any = None
    """The `row_keys` of the predictors that are shared by separate cases all the same."""
    are_marked: bool = False
    """Whether the rows' groups are `marked_keys`, made before the rows were arranged."""

    @classmethod
    def of(cls, data: RowSource, family: Family) -> "Copies":
        if is_grouped(data):
            return cls(True)
        return cls(False) if _repeat_by_nature(data, family) else cls(True, _common_kinds(data))

    def apart(self, part: Dataset) -> Mask:
        """The rows that are separate cases from any that equal them."""
        if self.are_marked:
            return is_apart(part.groups)
        if self.kinds is None:
            return np.full(part.design.rows, not self.are_any)
        return np.isin(part.once(row_keys), self.kinds)

    def marked_keys(self, part: Dataset) -> Any:
        return _marked(scrambled(unit_keys(part)), self.apart(part))


def _marked(keys: Any, apart: Mask) -> Any:
    """Keys whose last bit says whether equal rows are separate cases."""
    return keys & ~np.uint64(1) | apart


def is_apart(marked_keys: Any) -> Mask:
    return np.asarray(marked_keys & np.uint64(1), dtype=bool)


def _common_kinds(data: RowSource) -> Any:
    """Predictors that come with differing outcomes, or far more often than others do.

    Rarer kinds than one case in a few thousand do no harm if they stay together, so are ignored.
    """

    def frequent(part: Dataset) -> Any:
        keys, member = np.unique(part.once(row_keys), return_inverse=True)
        sizes = np.bincount(member, _cases(part))
        return keys[sizes >= _RARE_KIND * sizes.sum()]

    if not len(keys := data.parts.reduce(frequent, np.union1d)):
        return None

    def tallies(part: Dataset) -> tuple[Any, Floats]:
        """Each kind's cases, then all the others'; and its greatest outcome and minus its least."""
        own, ends = part.once(row_keys), np.full((2, len(keys) + 1), -np.inf)
        places = np.minimum(keys.searchsorted(own), len(keys) - 1)
        places, values = np.where(keys[places] == own, places, len(keys)), 1.0 * outcomes(part)
        np.maximum.at(ends[0], places, values)
        np.maximum.at(ends[1], places, -values)
        return np.bincount(places, _cases(part), len(keys) + 1), ends

    sizes, ends = data.parts.reduce(tallies, lambda a, b: (a[0] + b[0], np.maximum(a[1], b[1])))
    total, sizes, differ = sizes.sum(), sizes[:-1], (ends[0] > -ends[1])[:-1]
    counted = sizes >= _RARE_KIND * total
    # Rows that were too rare to count stand for the usual number of copies, which is then one.
    usual = np.median(sizes[counted]) if 2 * sizes[counted].sum() > total else 1.0
    is_common = sizes >= max(_COMMON_KIND * total, _MANY_TIMES * usual)
    return keys[found] if (found := counted & (differ | is_common)).any() else None


def _repeat_by_nature(data: RowSource, family: Family) -> bool:
    """Whether equal rows are to be expected, as when all the columns are a few categories.

    Holding each kind of row out whole would then teach that no column predicts anything.
    """

    def by_pattern(part: Dataset) -> Any:
        own = scrambled(bits(outcomes(part))) >> np.uint64(64) - _OUTCOME_BITS
        return part.once(row_keys) << _OUTCOME_BITS | own

    sampled, sizes = sample_keys(data, family, by_pattern)
    keys, cases = map(np.concatenate, zip(*sampled, strict=True))
    strata = np.repeat(np.arange(len(sampled)), [len(each) for each, _ in sampled])
    # Up to here every class is listed in full, which makes a random sample of the patterns.
    ceiling = min((each[-1] for each, _ in sampled if len(each) == _LISTED), default=keys.max())
    cases = cases * (keys <= ceiling)
    _, pattern, kinds = np.unique(keys >> _OUTCOME_BITS, return_inverse=True, return_counts=True)
    # Rows that share their predictors with one of another outcome are not copies of it. Where
    # events are rare, only the events show that.
    ambiguous, rarer = kinds[pattern] > 1, cases * (strata != sizes.argmax())
    if any(each @ ambiguous > each.sum() / 2 for each in (cases, rarer)):
        return True

    def values(part: Dataset) -> Floats:
        firsts = part.take(np.unique(part.once(row_keys), return_index=True)[1])
        return np.unique(to_host(firsts.design.uncentered().array()))

    few = len(kinds) <= _FEW_KINDS and np.median(cases) >= _OFTEN
    return bool(few and len(data.parts.reduce(values, np.union1d)) <= _FEW_VALUES)


def make_folds(
    data: RowSource, family: Family, count: int, seed: int, copies: Copies | None = None
) -> list[Fold]:
    """Forward in time, if the rows have times that allow it, and otherwise at random."""
    return _forward(data, family, count) or _at_random(
        data, family, copies or Copies.of(data, family), count, seed
    )


def look_forward(folds: list[Fold]) -> bool:
    return any(fold.looks_forward for fold in folds)


def _forward(data: RowSource, family: Family, count: int) -> list[Fold]:
    """The later half of the rows is cut into periods. Each is held out from a fit to all before it.

    Fits to fewer rows would say little of the fit to them all.
    """
    if (times := data.sample.times) is None:
        return []
    shares = (1 + np.arange(count) / count) / 2 - 1e-12
    cuts = np.unique(np.quantile(times, shares, weights=_cases(data.sample), method="inverted_cdf"))

    def between(start: float, end: float, part: Dataset) -> Floats:
        assert part.times is not None
        return 1.0 * ((start < part.times) & (part.times <= end))

    folds = [
        Fold(partial(between, -np.inf, start), partial(between, start, end), True)
        for start, end in pairwise([*cuts, np.inf])
    ]
    sizes = _sizes(folds, data, family)
    if family.lowest > -np.inf:  # A fit needs no zeros, and the counts may have none.
        sizes = sizes[..., 1:]
    sound: Any = sizes[:, 0].all(axis=1) & sizes[:, 1].any(axis=1)
    # A class that comes only late, as in a folder of junk that is emptied each month, would be
    # held out from fits that have hardly seen it.
    known = sizes[:, 0] / np.maximum(sizes[-1].sum(axis=0), 1e-300)
    is_learnt = (known * sizes[:, 1]).sum(axis=0) >= _LEAST_KNOWN * sizes[:, 1].sum(axis=0)
    is_fair = sizes[sound, 1].any(axis=0).all() and is_learnt.all()
    return list(compress(folds, sound)) if is_fair else []


def _sizes(folds: list[Fold], data: RowSource, family: Family) -> Floats:
    """For each fold, the rows of each class that it fits, and those that it holds out."""

    def sizes(part: Dataset) -> Floats:
        members = _strata(part, family)
        return np.array([[members @ f.fitted(part), members @ f.held_out(part)] for f in folds])

    return data.parts.reduce(sizes, operator.add)


def _at_random(
    data: RowSource, family: Family, copies: Copies, count: int, seed: int
) -> list[Fold]:
    """Stratified by class. Copied rows share a fold, or else the rows of a group or a cluster."""
    salt, lightest = scrambled(np.array([seed], np.uint64) + np.uint64(1)), data.lightest

    def keys_of(part: Dataset) -> Any:
        keys, apart = unit_keys(part), copies.apart(part)
        if apart.any() and part.cases is not None:  # Equal rows differ in weight, so go apart.
            weights = scrambled(bits((to_host(part.weights) / lightest).astype(np.float32)))
            keys = np.where(apart, keys + weights, keys)
        return _marked(scrambled(keys ^ salt), apart)

    sampled, sizes = sample_keys(data, family, keys_of)
    # A group goes by the rarest class that it holds, so rare classes are spread evenly.
    by_rarity = (sampled[at] for at in np.argsort(sizes, kind="stable"))
    keys, cases = map(np.concatenate, zip(*by_rarity, strict=True))
    listed, first = np.unique(keys, return_index=True)
    folds = np.arange(count)[:, None]
    together, unit = ~is_apart(listed), 1.0
    dealt = np.zeros((count, len(listed)), bool if together.all() else float)
    dealt[:, together] = np.argsort(np.argsort(first[together])) % count == folds
    if copies.are_marked or copies.kinds is not None or not copies.are_any:
        unit = min(data.parts.reduce(_smallest_case, min), 1.0)
        dealt[:, ~together] = _split(cases[first[~together]] / unit, count, seed)

    def deal(part: Dataset) -> Floats:
        keys = keys_of(part)
        places = np.minimum(np.searchsorted(listed, keys), len(listed) - 1)
        shares, is_listed, apart = dealt[:, places], listed[places] == keys, is_apart(keys)
        rest = np.flatnonzero(~is_listed & ~apart)
        shares[:, rest] = (keys[rest] // np.uint64(2) % np.uint64(count)).astype(np.intp) == folds
        if len(rest := np.flatnonzero(~is_listed & apart)):
            shares = shares.astype(np.float64)
            shares[:, rest] = _split(_cases(part)[rest] / unit, count, int(keys.sum()))
        return shares

    def held_out(fold: int, part: Dataset) -> Floats:
        return 1.0 * part.once(deal)[fold]

    def fitted(fold: int, part: Dataset) -> Floats:
        return 1.0 - part.once(deal)[fold]

    return usable(
        [Fold(partial(fitted, each), partial(held_out, each)) for each in range(count)],
        data,
        family,
    )


def _split(cases: Floats, count: int, seed: int) -> Floats:
    """For each fold, its share of each row when the cases are dealt one by one."""
    units = np.maximum(np.rint(cases), 1).astype(np.int64)
    return np.random.default_rng(seed).multinomial(units, np.full(count, 1 / count)).T / units


def usable(folds: list[Fold], data: RowSource, family: Family) -> list[Fold]:
    """A class that a fold would leave with no rows to fit stays among the fitted."""

    def keeping(fold: Fold, lacking: Any) -> Fold:
        def stays(part: Dataset) -> Any:
            return _strata(part, family)[lacking].any(axis=0)

        return Fold(
            lambda part: np.maximum(fold.fitted(part), stays(part)),
            lambda part: fold.held_out(part) * ~stays(part),
        )

    return [
        fold if fitted.all() else keeping(fold, fitted == 0)
        for fold, (fitted, held_out) in zip(folds, _sizes(folds, data, family), strict=True)
        if held_out[fitted > 0].any()
    ]


def sample_keys(
    data: RowSource, family: Family, keys_of: Callable[[Dataset], Any]
) -> tuple[_KeySample, Floats]:
    """A sample of each class's keys, and its total cases. The smallest hashes are such a sample."""

    def smallest(keys: Any, cases: Floats) -> tuple[Any, Any]:
        distinct, member = np.unique(keys, return_inverse=True)
        return distinct[:_LISTED].copy(), np.bincount(member, cases)[:_LISTED].copy()

    def of(part: Dataset) -> tuple[_KeySample, Floats]:
        keys, cases, members = keys_of(part), _cases(part), _strata(part, family)
        return [smallest(keys[own], cases[own]) for own in members > 0.5], members @ cases

    def merge(
        one: tuple[_KeySample, Floats], other: tuple[_KeySample, Floats]
    ) -> tuple[_KeySample, Floats]:
        pairs = (zip(*each, strict=True) for each in zip(one[0], other[0], strict=True))
        return [smallest(*map(np.concatenate, each)) for each in pairs], one[1] + other[1]

    return data.parts.reduce(of, merge)


def _cases(part: Dataset) -> Floats:
    if part.cases is not None:
        return part.cases
    return np.ones(part.design.rows) if part.weights is None else to_host(part.weights)


def _smallest_case(part: Dataset) -> float:
    return part.lightest if part.cases is None else float(part.cases[part.cases > 0].min(initial=1))


def outcomes(part: Dataset) -> Any:
    response = to_host(part.response)
    return response.argmax(axis=0) if response.ndim > 1 else response


def members_of(part: Dataset, family: Family) -> Floats:
    """A row of indicators for each class, of which every fold must fit some rows.

    The rows of a measurement, or of ordered levels, are all of one class.
    """
    if isinstance(family, ClassFamily) and family.unit != "cuts":
        return family.members(to_host(part.response))
    return np.ones((1, part.design.rows))


def _strata(part: Dataset, family: Family) -> Floats:
    """The classes. Counts have two, zeros and the rest, as only zeros would have no optimum."""
    if family.lowest == -np.inf:
        return members_of(part, family)
    is_above = to_host(part.response) > family.lowest
    return 1.0 * np.array([~is_above, is_above])
