"""Rows in many parts, with no file or cluster behind them."""

from dataclasses import dataclass, field, replace
from functools import reduce


@dataclass
class Parted:
    """Lazy, and it counts its passes."""

    parts: list
    passes: list = field(default_factory=list)
    changes: tuple = ()

    def map(self, function):
        return replace(self, changes=(*self.changes, function))

    def reduce(self, of, merge):
        self.passes.append(1)
        steps = *self.changes, of
        return reduce(merge, (reduce(lambda x, f: f(x), steps, part) for part in self.parts))
