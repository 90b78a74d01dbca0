"""Sums of the products of two tiles' columns, which are kept in blocks that fit the registers."""

import numpy as np

from oddsmith.kernels.declaring import inlined
from oddsmith.kernels.lanes import LANES, PRODUCTS, TALL, WIDE, load, multiply, store
from oddsmith.linalg.arrays import Floats

SPARE = max(TALL, WIDE)
"""A tile needs so many more columns, as the last block may overrun."""


@inlined
def room_for(lefts: int, rights: int) -> int:
    """What the sums take, with so many columns on each side."""
    return place(0, rights + WIDE - 1, lefts) + PRODUCTS


@inlined
def place(left: int, right: int, lefts: int) -> int:
    """Where the sum for two columns is, if there are so many on the left."""
    i, j, tall, wide = np.uintp(left), np.uintp(right), np.uintp(TALL), np.uintp(WIDE)
    block = j // wide * (np.uintp(lefts + TALL - 1) // tall) + i // tall
    return np.intp(block * np.uintp(PRODUCTS) + i % tall * wide + j % wide)  # type: ignore[return-value]


@inlined
def multiply_columns(
    left: tuple[Floats, int], right: tuple[Floats, int], length: int, out: tuple[Floats, int]
) -> None:
    """Each is an array with the index at which its column starts."""
    for row in range(0, length, LANES):
        product = multiply(load(left[0], left[1] + row), load(right[0], right[1] + row))
        store(out[0], out[1] + row, product)
