"""What all of a model's methods share."""

import os
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar, cast

from oddsmith.data import Data
from oddsmith.io.streams.sources import Supply
from oddsmith.linalg.arrays import is_dask
from oddsmith.result.result import Result

if TYPE_CHECKING:
    from oddsmith.analysis.study import Study
    from oddsmith.fitting.frame import ModelFrame

Memory: TypeAlias = str | int | None
Method = TypeVar("Method", bound=Callable[..., Any])


def part_by_part(method: Method) -> Method:
    """Let a method that scores rows stream large files, and be lazy on a Dask frame."""

    @wraps(method)
    def run(self: "Base", data: Any, *others: Any, **named: Any) -> Any:
        in_parts = isinstance(data, (str, os.PathLike, list, tuple)) or is_dask(data)
        if not in_parts or (source := self._source(data, None)).is_small:
            return method(self, data, *others, **named)
        from oddsmith.analysis.scoring import predicted

        return predicted(self, source, lambda part: method(self, part, *others, **named))

    return cast(Method, run)


class Base(Result):
    @classmethod
    def of(cls, result: Result) -> Self:
        vars(model := object.__new__(cls)).update(vars(result))
        return model

    def _source(self, data: Any, memory: Memory) -> Any:
        return data if isinstance(data, Data) else Supply.of(data, self.dialect_for(data), memory)

    def _frame(self, data: Any, memory: Memory, **options: Any) -> "ModelFrame":
        from oddsmith.fitting.frame import ModelFrame

        return ModelFrame(self, self._source(data, memory), **options)

    def _study(self, data: Any, memory: Memory, by: str | None = None, **options: Any) -> "Study":
        from oddsmith.analysis.study import Study

        return Study(self, self._source(data, memory), by, **options)
