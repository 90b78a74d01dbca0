"""A model's arithmetic as a list of steps, which `program.js` runs. It is data, never code."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from oddsmith.terms.algebra import Source


class Program:
    """A value is the position of a step, as text. Each step uses only those before it."""

    name = "a calculator"

    def __init__(self) -> None:
        self.steps: list[list[Any]] = []
        self.numbers: dict[str, Source] = {}
        self.levels: dict[str, dict[str, None]] = {}
        self.open: dict[str, bool] = {}
        """By column of labels, whether one that is not listed can be scored."""
        self._places: dict[str, int] = {}

    def place(self, value: Any) -> int:
        return int(value if isinstance(value, str) else self._step("constant", _finite(value)))

    def number(self, source: Source, missing: Any, usual: Any, codes: Mapping[float, Any]) -> str:
        self.numbers[source.column] = source
        special = {**codes, **dict.fromkeys(source.absent_numbers, missing)}
        pairs = [[code, self.place(each)] for code, each in special.items()]
        return self._step(
            "number",
            source.column,
            self.place(missing),
            None if usual is None else self.place(usual),
            pairs,
        )

    def named(self, values: Sequence[Any]) -> Sequence[Any]:
        return values

    def apply(self, operator: str, *operands: Any) -> str:
        return self._step("apply", operator, list(map(self.place, operands)))

    def total(self, parts: Sequence[Any]) -> str:
        return self.weighted([1.0] * len(parts), parts)

    def weighted(self, weights: Any, parts: Sequence[Any]) -> str:
        return self._step("sum", list(map(float, weights)), list(map(self.place, parts)))

    def by_level(self, source: Source, values: dict[str, Any], missing: Any, other: Any) -> str:
        self.levels.setdefault(source.column, {}).update(dict.fromkeys(values))
        scores = isinstance(other, str) or not math.isnan(other)
        self.open[source.column] = self.open.get(source.column, True) and scores
        pairs = [[label, self.place(each)] for label, each in values.items()]
        return self._step("level", source.column, self.place(missing), self.place(other), pairs)

    def by_range(
        self, value: Any, cuts: Sequence[float], values: Sequence[float], codes: dict[float, float]
    ) -> str:
        pairs = [[code, _finite(each)] for code, each in codes.items()]
        return self._step("range", self.place(value), list(cuts), list(map(_finite, values)), pairs)

    def _step(self, *step: Any) -> str:
        if (key := repr(step)) not in self._places:
            self._places[key] = len(self.steps)
            self.steps.append(list(step))
        return str(self._places[key])


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
