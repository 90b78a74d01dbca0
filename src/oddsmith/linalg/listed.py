"""The products of a block that lists each row's entries: compiled, or else SciPy's."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.util.caching import cached_property


@dataclass(frozen=True)
class Listed(ABC):
    compiled: bool = field(default=False, kw_only=True)
    is_chain: ClassVar[bool] = False
    spare: ClassVar[int]
    """The columns past its width, in which it lists entries that count for nothing."""

    @property
    @abstractmethod
    def rows(self) -> int: ...

    @property
    @abstractmethod
    def width(self) -> int: ...

    @cached_property
    @abstractmethod
    def listing(self) -> tuple[Indices, Indices, Floats | None]:
        """The entries' columns, each row's bounds among them, and their values unless all are 1."""

    @abstractmethod
    def matrix(self) -> Any: ...

    def predict(self, coefficients: Floats) -> Floats:
        if not self.compiled:
            return (self._products[0] @ coefficients.T).T
        if self.spare:
            nothing = np.zeros((*coefficients.shape[:-1], self.spare))
            coefficients = np.concatenate([coefficients, nothing], axis=-1)
        return self._product("predict", coefficients, self.rows)

    def totals(self, values: Floats) -> Floats:
        if not self.compiled:
            return (self._products[1] @ values.T).T
        return self._product("totals", values, self.width + self.spare)[..., : self.width]

    def _gram(self, weights: Floats, strips: int = 1) -> Floats:
        if not self.compiled:
            matrix, transposed = self._products
            return (transposed @ matrix.multiply(weights[:, None])).toarray()
        gram = np.zeros((self.width + self.spare,) * 2)
        self._run("gram", np.ascontiguousarray(weights), strips, gram)
        return gram[: self.width, : self.width]

    @cached_property
    def _products(self) -> tuple[Any, Any]:
        return (matrix := self.matrix()), matrix.T

    def _product(self, name: str, given: Floats, length: int) -> Floats:
        given = np.ascontiguousarray(given, np.float64)
        found = np.empty((*given.shape[:-1], length))
        self._run(name, *((given, found) if given.ndim > 1 else (given[None], found[None])))
        return found

    def _run(self, name: str, *arguments: Any) -> Any:
        from oddsmith.linalg.listed_kernels import run

        return run(name, *self.listing, *arguments)
