"""What a model keeps of its matched sets, or of the groups that have a random intercept."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtri

from oddsmith.errors import OddsmithError
from oddsmith.glm.elementary import apply_to_arrays
from oddsmith.glm.families.random_intercept import RandomIntercept
from oddsmith.io.columns import CategoryColumn, Column, Label, Labels, label_key
from oddsmith.io.table import table_of_columns
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.terms.algebra import Walk, apply_once
from oddsmith.terms.columns.personal import are_contacts, are_people
from oddsmith.terms.kinds.category import Category
from oddsmith.terms.reader import Reader
from oddsmith.util.caching import cached_property
from oddsmith.util.documented import Documented
from oddsmith.util.wording import quote

if TYPE_CHECKING:
    import pandas as pd

_SAMPLED = 500


@dataclass(frozen=True)
class Sets(Documented):
    """The matched sets or groups of the training rows, as `Model.sets` holds them.

    Attributes:
        count: How many there were.
        uninformative: How many have the same outcome in every row. A matched set of that kind tells
            nothing.

    Examples:
        >>> infert = "examples/studies/infert.csv"
        >>> matched = oddsmith.fit(infert, formula="case ~ spontaneous + strata(stratum)")
        >>> matched.sets
        Sets(count=83, uninformative=0)
    """

    count: int
    uninformative: int


@dataclass(frozen=True, repr=False)
class GroupEffects(Documented):
    """A random intercept, as `Model.random_intercept` holds it.

    A group that training lacked gets the population's average risk.

    Attributes:
        column: The column that names the groups.
        sd: The standard deviation of the groups' intercepts, in log odds.
        sd_error: Its standard error, or None if it is zero or the fit has no covariance.
        icc: The intraclass correlation, which is the share of the latent outcome's variance that
            lies between the groups.
        median_odds_ratio: The median odds ratio of the riskier of two random groups to the other.
        effects: A series of each group's likeliest intercept, as a difference from the typical
            group's.

    Examples:
        >>> women = "examples/studies/contraception.csv"
        >>> own = oddsmith.fit(women, formula="use ~ urban + (1 | district)").random_intercept
        >>> round(own.sd, 2), round(own.icc, 2), len(own.effects)
        (0.45, 0.06, 7)
    """

    column: str
    sd: float
    sd_error: float | None
    levels: tuple[Label, ...]
    modes: tuple[float, ...]
    variances: tuple[float, ...]
    """The variance of each group's intercept, given its rows and the coefficients."""
    between: tuple[str, ...] = ()
    """The coefficients of what is constant within the groups."""
    between_df: float | None = None
    """The degrees of freedom in their tests, which rest on the groups and not on the rows."""
    keeps_case: bool = False
    """Whether a label in other letter case is of another group."""
    salt: str | None = None
    """With this, the levels are salted digests of the labels, which were personal."""

    def __post_init__(self) -> None:
        is_matched = len(self.levels) == len(self.modes) == len(self.variances)
        if not (self.levels and is_matched and 0 <= self.sd <= 100):
            raise ValueError("its groups and their effects do not match")

    @property
    def icc(self) -> float:
        """The share of the latent outcome's variance that lies between the groups."""
        return self.sd**2 / (self.sd**2 + math.pi**2 / 3)

    @property
    def median_odds_ratio(self) -> float:
        """The median odds ratio of the riskier of two random groups to the other."""
        return math.exp(math.sqrt(2) * self.sd * float(ndtri(0.75)))

    @property
    def effects(self) -> "pd.Series[float]":
        """Each group's likeliest intercept, as a difference from the typical group's."""
        import pandas as pd

        return pd.Series(self.modes, pd.Index(self.levels, name=self.column), name="effect")

    def places(self, groups: Column | None, rows: int) -> Indices:
        """Each row's position among the levels. Any other group's is one past them."""
        if groups is None:
            return np.full(rows, len(self.levels))
        if self.salt is not None:
            labels = groups.labels()
            digests = Labels(labels.codes, _digests(labels.levels, self.salt))
            groups = CategoryColumn(groups.name, groups.origin, digests)
        reader = Reader(table_of_columns([groups], rows), unseen="average")
        places = np.minimum(self._category.codes(reader)[0], len(self.levels))
        if not self.keeps_case or groups.kind() != "category":
            return places
        labels = groups.labels_like(known := self._category.levels)
        is_new = [
            isinstance(label_key(each), str) and each not in self._known for each in labels.levels
        ]
        return np.where(np.array([*is_new, True])[labels.codes], len(known), places)

    def as_saved(self) -> "GroupEffects":
        """With digests in place of personal labels, so that a file holds no name or address."""
        some = list(map(str, self.levels[:: len(self.levels) // _SAMPLED + 1]))
        if self.salt is not None or not (are_contacts(some) or are_people(some)):
            return self
        salt = _digests([repr(self.modes)], "")[0]
        return replace(self, levels=tuple(_digests(self.levels, salt)), salt=salt)

    def added(self, predictor: Floats, groups: Column | None, rows: Any = slice(None)) -> Floats:
        """The log odds of rows in these groups, or of some `rows` of them."""
        return self.at(predictor, self.places(groups, len(predictor))[rows])

    def at(self, predictor: Floats, places: Indices) -> Floats:
        found, new = predictor + np.append(self.modes, 0.0)[places], places == len(self.levels)
        if new.any():
            found[new] = RandomIntercept(self.sd).averaged(found[new], apply_to_arrays, sum)
        return found

    def export(self, walk: Walk, predictor: Any) -> Any:
        algebra = walk.algebra
        effect = self._by_group(walk, self.modes, 0.0)
        is_new = self._by_group(walk, [0.0] * len(self.levels), 1.0)
        apply = partial(apply_once, algebra)
        gap = apply(
            "-", RandomIntercept(self.sd).averaged(predictor, apply, algebra.total), predictor
        )
        return algebra.total([predictor, effect, apply("*", is_new, gap)])

    def exported_variance(self, walk: Walk) -> Any:
        return self._by_group(walk, self.variances, 0.0)

    def _by_group(self, walk: Walk, values: Sequence[float], new: float) -> Any:
        """Groups are often people, so an export takes every row for a new one unless asked."""
        if not walk.with_groups:
            return new
        if self.salt is not None:
            raise OddsmithError(
                f"The model file holds no labels of {quote(self.column)}, as they are personal. "
                "Export the model before it is saved, or leave with_groups= out."
            )
        by_label = dict(zip(self._category.level_names, values, strict=True))
        return walk.by_level(self._category, by_label, new, new)

    @cached_property
    def _known(self) -> frozenset[Label]:
        return frozenset(self.levels)

    @cached_property
    def _category(self) -> Category:
        shares = (1 / len(self.levels),) * len(self.levels)
        return Category(self.column, tuple(map(str, self.levels)), shares, False, True)

    def __repr__(self) -> str:
        error = f" (standard error {self.sd_error:.3g})" if self.sd_error else ""
        return (
            f"SD {self.sd:.4g}{error} over {len(self.levels):,} groups of {self.column}; "
            f"intraclass correlation {self.icc:.3f}, median odds ratio {self.median_odds_ratio:.3g}"
        )


def _digests(labels: Iterable[Label], salt: str) -> list[str]:
    return [
        f"#{blake2b(f'{salt}{label}'.encode(), digest_size=10).hexdigest()}" for label in labels
    ]
