"""The evaluation of all the rows from those of their parts, whole or by subgroup."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from oddsmith.data.protocol import Data
from oddsmith.errors import OddsmithError
from oddsmith.metrics.evaluation import Evaluation
from oddsmith.tables.columns import Column
from oddsmith.wording import quote

if TYPE_CHECKING:
    import pandas as pd

# Past this many predictions they are pooled into a quarter as many, but a subgroup keeps its floor.
_MOST_KEPT, _LEAST_ROOM = 2**20, 2**12
_MOST_SUBGROUPS = 1000


@dataclass(frozen=True)
class Predicted:
    """Of one part of the rows."""

    evaluation: Evaluation
    subgroups: Column | None = None
    """With a value for each of its rows."""

    def changed(self, **fields: Any) -> "Predicted":
        return Predicted(replace(self.evaluation, **fields), self.subgroups)


@dataclass(frozen=True)
class _Pile:
    """By level, evaluations that wait to be joined, as joining at every merge would copy them."""

    levels: dict[Any, list[Evaluation]]
    waiting: int
    """The predictions that have come since the last were pooled."""
    column: str = ""

    def __post_init__(self) -> None:
        if len(self.levels) > _MOST_SUBGROUPS + 1:
            raise OddsmithError(
                f"{quote(self.column)} has more than {_MOST_SUBGROUPS:,} values, which is the "
                "limit for subgroups. Group them first."
            )

    @classmethod
    def whole(cls, part: Predicted) -> "_Pile":
        return cls({None: [part.evaluation]}, part.evaluation.predictor.size)

    @classmethod
    def split(cls, part: Predicted) -> "_Pile":
        evaluation, column = part.evaluation, part.subgroups
        assert column is not None
        labels = column.labels()
        pile = cls({level: [] for level in (*labels.levels, None)}, 0, column.name)
        for code, level in [*enumerate(labels.levels), (-1, None)]:
            if len(rows := np.flatnonzero(labels.codes == code)):
                count = len(rows if column.origin is None else np.unique(column.origin[rows]))
                pile.levels[level].append(evaluation.take(rows, count))
        return cls(pile.levels, evaluation.predictor.size, column.name)

    def merge(self, other: "_Pile") -> "_Pile":
        names = list(self.levels)
        if other.levels.keys() - names:  # Numbers, as every part knows all of a category's levels.
            names = [*sorted((self.levels | other.levels).keys() - {None}), None]
        levels = {name: self.levels.get(name, []) + other.levels.get(name, []) for name in names}
        pile = _Pile(levels, self.waiting + other.waiting, self.column)
        if pile.waiting <= _MOST_KEPT:
            return pile
        return _Pile({level: [] for level in levels} | pile.pooled(), 0, self.column)

    def pooled(self) -> dict[Any, list[Evaluation]]:
        return {level: [each.pooled(self._room)] for level, each in self.joined().items()}

    def joined(self) -> dict[Any, Evaluation]:
        return {level: parts[0].joined(parts[1:]) for level, parts in self.levels.items() if parts}

    @property
    def _room(self) -> int:
        return max(_MOST_KEPT // 4 // len(self.levels), _LEAST_ROOM)


def overall(parts: Data[Predicted]) -> Any:
    return parts.reduce(_Pile.whole, _Pile.merge).joined()[None]


def by_subgroup(parts: Data[Predicted]) -> "pd.DataFrame":
    """The figures for each level."""
    import pandas as pd

    pile = parts.reduce(_Pile.split, _Pile.merge)
    found = {
        "(missing)" if level is None else level: Evaluation.as_data(each)
        for level, each in pile.joined().items()
    }
    return pd.DataFrame(list(found.values()), pd.Index(list(found), name=pile.column))
