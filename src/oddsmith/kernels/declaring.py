"""How a module says which of its functions are kernels, and what they take.

Nothing here imports Numba or changes a function, so a plain kernel can also run as Python.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


class Array(NamedTuple):
    """An array in C order. An integer type stands for its unsigned twin too."""

    dtype: str
    dimensions: int = 1


class AnyMatrix:
    """A float32 or float64 matrix in any memory order. The kernel gets its `Layout`."""


Layout: TypeAlias = tuple[int, int, int, int]
"""A matrix's address, and the bytes to its next row, to its next column and in one entry."""
Signature: TypeAlias = tuple[Array | type, ...]

FLOATS, MATRIX, CUBE = (Array("float64", dimensions) for dimensions in (1, 2, 3))
INDICES = Array("int64")

SIGNATURES: dict[str, tuple[Signature, ...]] = {}
HELPERS: list[tuple[Callable[..., Any], dict[str, Any]]] = []
"""The functions that kernels call, each with Numba's options for it."""


def kernel(*signatures: Signature) -> Callable[[Function], Function]:
    """A call runs the code for the first signature that its arrays fit."""

    def declare(function: Function) -> Function:
        SIGNATURES[f"{function.__module__.rpartition('.')[2]}.{function.__name__}"] = signatures
        return called(function)

    return declare


def called(function: Function) -> Function:
    HELPERS.append((function, {}))
    return function


def inlined(function: Function) -> Function:
    """It becomes part of its caller, so that a loop around it can be vectorised."""
    HELPERS.append((function, {"forceinline": True}))
    return function


def summing(function: Function) -> Function:
    """Its sums may be reordered, which lets them be vectorised."""
    HELPERS.append((function, {"forceinline": True, "fastmath": {"contract", "reassoc"}}))
    return function
