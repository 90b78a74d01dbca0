"""The evaluation of all the rows from those of their parts, whole or by subgroup."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from oddsmith.data import Data
from oddsmith.errors import OddsmithError
from oddsmith.linalg.arrays import Floats
from oddsmith.metrics.binary import Binary
from oddsmith.metrics.evaluation import Evaluation
from oddsmith.metrics.matched import WithinSets
from oddsmith.metrics.multiclass import Multiclass, Ordered
from oddsmith.metrics.regression import GeneralizedRegression, Regression
from oddsmith.metrics.scored import Scored
from oddsmith.terms.columns.personal import OTHER, private_labels
from oddsmith.terms.outcome import Outcome
from oddsmith.util.wording import quote

if TYPE_CHECKING:
    import pandas as pd

# Past this many predictions they are pooled into a quarter as many, but a subgroup keeps its floor.
_MOST_KEPT, _LEAST_ROOM = 2**20, 2**12
_MOST_SUBGROUPS = 1000


def _evaluation_for(outcome: Outcome) -> type[Evaluation]:
    family = outcome.distribution
    if outcome.grouping == "matched":
        return WithinSets
    if outcome.is_ordered:
        return Ordered
    if family.has_classes:
        return Binary if family.has_event else Multiclass
    return Regression if family.quadratic else GeneralizedRegression


def overall(parts: Data[Scored], outcome: Outcome, **settings: Any) -> Any:
    """The evaluation of all the rows. `settings` are the other fields of an `Evaluation`."""
    kind: Any = partial(_evaluation_for(outcome), outcome.judged, **settings)
    pile = parts.reduce(lambda rows: _Pile({None: [kind(rows)]}, rows.predictor.size), _Pile.merge)
    return pile.joined()[None]


def subgroups_of(parts: Data[Scored], whole: Evaluation) -> "Subgroups":
    """The evaluation of each subgroup, with the settings of the `whole`."""
    kind, outcome = type(whole), whole.outcome
    settings = whole.threshold, whole.on_training_rows

    def split(rows: Scored) -> _Pile:
        column: Any = rows.subgroups
        labels, owners = column.labels(), column.origin
        levels = *labels.levels, None
        pile = _Pile({at: [] for at in levels}, rows.predictor.size, column.name)
        order = np.argsort(labels.codes, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(labels.codes[order])) + 1):
            some = replace(rows.take(own), subgroups=None, count=len(np.unique(owners[own])))
            pile.levels[levels[labels.codes[own[0]]]].append(kind(outcome, some, *settings))
        return pile

    pile = parts.reduce(split, _Pile.merge)
    groups = pile.pooled().joined().items()
    return Subgroups(pile.column, {"(missing)" if at is None else at: each for at, each in groups})


@dataclass(frozen=True)
class Subgroups:
    column: str
    levels: dict[Any, Any]
    """The evaluation of each subgroup, by its label."""

    def frame(self, with_approvals: bool) -> "pd.DataFrame":
        import pandas as pd

        figures = list(map(Evaluation.as_data, self.levels.values()))
        frame = pd.DataFrame(figures, pd.Index(list(self.levels), name=self.column))
        return frame.assign(**self.approvals()) if with_approvals else frame

    def approvals(self) -> dict[str, Floats]:
        """Each group's approval rate, and its ratio to that of the most approved group.

        A card approves whoever is not predicted to be an event.
        """
        groups = self.levels.values()
        rates = np.array([np.average(~each._called, weights=each.weights) for each in groups])
        return {"approval_rate": rates, "adverse_impact_ratio": rates / (rates.max() or np.nan)}


@dataclass(frozen=True)
class _Pile:
    """Evaluations by level that wait to be joined, as joining at each merge would copy them."""

    levels: dict[Any, list[Evaluation]]
    waiting: int
    """The predictions that have come since the last were pooled."""
    column: str = ""

    def pooled(self) -> "_Pile":
        """With the labels that describe only a few people as one level, as in a model."""
        names = [level for level, own in self.levels.items() if own and level is not None]
        sizes = np.array([sum(each.rows for each in self.levels[name]) for name in names], float)
        private = private_labels(self.column, list(map(str, names)), sizes, sizes.sum(), False)
        levels = dict(self.levels)
        if others := [each for name in compress(names, private) for each in levels.pop(name)]:
            levels[OTHER] = levels.get(OTHER, []) + others
        return replace(self, levels=levels)

    def __post_init__(self) -> None:
        if len(self.levels) > _MOST_SUBGROUPS + 1:
            raise OddsmithError(
                f"{quote(self.column)} has more than {_MOST_SUBGROUPS:,} values, which is the "
                "limit for subgroups. Group them first."
            )

    def merge(self, other: "_Pile") -> "_Pile":
        names = list(self.levels)
        if other.levels.keys() - names:  # Numbers, as every part knows all of a category's levels.
            names = [*sorted((self.levels | other.levels).keys() - {None}), None]
        levels = {name: self.levels.get(name, []) + other.levels.get(name, []) for name in names}
        pile = _Pile(levels, self.waiting + other.waiting, self.column)
        if pile.waiting <= _MOST_KEPT:
            return pile
        room = max(_MOST_KEPT // 4 // len(levels), _LEAST_ROOM)
        pooled = {level: [each._pooled(room)] for level, each in pile.joined().items()}
        return _Pile(levels | pooled, 0, self.column)

    def joined(self) -> dict[Any, Evaluation]:
        return {level: parts[0]._joined(parts[1:]) for level, parts in self.levels.items() if parts}
