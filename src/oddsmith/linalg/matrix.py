"""The design matrix: dense, coded and sparse blocks side by side, known by its products.

Rows and columns are always the last axis. A leading axis, such as one entry for each class, is
carried through every product.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, combinations, pairwise
from typing import Any, Protocol, Self

import numpy as np

from oddsmith import native
from oddsmith.linalg import storage
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.dense import Dense, about_zero
from oddsmith.linalg.sparse import Codes, Sparse, blocks_of
from oddsmith.linalg.tabulated import Tabulated
from oddsmith.util.caching import cached_property

# From this many entries a pass is dear, so a fit does more to need fewer of them.
LARGE = 2**21
# A category with more columns than this is eliminated from the Hessian before that is factorised.
_MANY_LEVELS = 200
# Enough rows to place a column's middle within about a twentieth of its standard deviation.
# A wide design makes do with fewer.
_SAMPLE_ROWS, _FEWEST_SAMPLE_ROWS, _SAMPLE_ENTRIES = 512, 64, 2**16
# Beyond so many columns, much of a compiled fit's work is BLAS's too.
_NARROW = 256
# The product of a dense block with another is found so many entries at a time.
_CROSSED_ENTRIES = 2**17


class Block(Protocol):
    """Some columns of the design, `Z`. A block only ever reads the arrays that it is given."""

    @property
    def compiled(self) -> bool:
        """Whether it uses compiled kernels."""

    @property
    def rows(self) -> int: ...

    @property
    def width(self) -> int: ...

    @property
    def stored(self) -> int:
        """The entries that a product reads."""

    def predict(self, coefficients: Floats) -> Floats:
        """`coefficients @ Z.T`."""

    def totals(self, values: Floats) -> Floats:
        """`values @ Z`."""

    def gram(self, weights: Floats, precise: bool) -> Floats:
        """`Z.T @ diag(weights) @ Z`. Unless `precise`, six digits will do."""

    def moments(self, weights: Floats) -> Floats:
        """`weights @ Z**2` and `weights @ Z`, stacked."""

    def squared(self) -> Self:
        """With every entry squared."""

    def typical_sizes(self, rows: slice) -> Floats:
        """The typical size of each column's non-zero entries in these rows, or 0."""

    def matrix(self) -> Any:
        """`Z` in float64: a SciPy CSR array if the block is sparse, otherwise a NumPy array."""

    def write(self, zeros: Floats, columns: Indices) -> None:
        """Put `Z` into these columns of an array of zeros."""

    def take(self, rows: slice | Indices) -> Self: ...

    def select(self, columns: Indices) -> Self:
        """Some columns, in ascending order."""


@dataclass(frozen=True)
class Design:
    """Its columns go block by block. The dense block is first, and starts with any intercept."""

    dense: Dense
    others: tuple[Block, ...]
    positions: Indices
    """Where each column stands among the user's coefficients."""

    @classmethod
    def of(
        cls,
        dense: Dense,
        others: Sequence[Block] = (),
        positions: Indices | None = None,
        whole: "Design | None" = None,
    ) -> "Design":
        """Store the blocks as `storage` says, and choose between NumPy and compiled kernels.

        If these are only some of the rows, they follow what was chosen for the `whole`.
        """
        width = dense.width + sum(block.width for block in others)
        design = cls(dense, tuple(others), np.arange(width) if positions is None else positions)
        if whole:
            all_dense, compiled = not whole.others, whole.dense.compiled
        else:
            compiled = native.are_ready()
            all_dense = storage.is_small(dense.rows * width, compiled, LARGE)
        if others and all_dense:
            values = np.zeros((dense.rows, width), order="F")
            for block, span in zip(design.blocks, design.spans, strict=True):
                block.write(values, design.positions[span])
            return cls.of(Dense(values[:, dense.intercept :], dense.intercept), whole=whole)
        if dense.on_device or not compiled:
            return design
        dense, *rest = (replace(block, compiled=True) for block in design.blocks)  # type: ignore
        return cls(dense, tuple(rest), design.positions)

    @classmethod
    def of_matrix(cls, matrix: Any, intercept: bool = True) -> "Design":
        """From a dense array, or a CSR array that stores no entry twice."""
        if not hasattr(matrix, "tocsr"):
            return cls.of(Dense(matrix, intercept))
        design = cls.of(*blocks_of(matrix))
        if intercept:
            return design
        design = design.select(np.arange(1, design.width))
        return replace(design, positions=design.positions - 1)

    def stored_like(self, whole: "Design") -> "Design":
        """A part of a stream, with the blocks and the centres of the `whole`.

        A category is coded, sparse or dense as its gaps call for, and parts differ in their gaps.
        """
        design, width = self, whole.dense.width
        if self.dense.width != width or not np.array_equal(self.positions, whole.positions):
            from scipy import sparse

            order = np.argsort(self.positions)[whole.positions - whole.positions.min()]
            columns = sparse.csr_array(self.matrix())[:, order]
            dense = Dense(columns[:, whole.intercept : width].toarray(order="F"), whole.intercept)
            others = [Sparse(columns[:, width:].sorted_indices())] if whole.others else []
            design = Design.of(dense, others, whole.positions, whole)
        return replace(design, dense=design.dense.about(whole.dense.center))

    @property
    def blocks(self) -> tuple[Block, ...]:
        return self.dense, *self.others

    @cached_property
    def spans(self) -> list[slice]:
        ends = accumulate((block.width for block in self.blocks), initial=0)
        return [slice(*bounds) for bounds in pairwise(ends)]

    @property
    def rows(self) -> int:
        return self.dense.rows

    @property
    def width(self) -> int:
        return len(self.positions)

    @cached_property
    def stored(self) -> int:
        return self.dense.stored + sum(block.stored for block in self.others)

    @property
    def intercept(self) -> bool:
        return self.dense.intercept

    @property
    def tabulated(self) -> Tabulated | None:
        """Any such block. It comes just after the dense one."""
        return self.others[0] if self.others and isinstance(self.others[0], Tabulated) else None

    def written_out(self) -> "Design":
        """With the `tabulated` block as more dense columns. It is meant for a batch."""
        assert self.tabulated is not None
        return Design(self.tabulated.after(self.dense), self.others[1:], self.positions)

    @property
    def has_chain(self) -> bool:
        """Whether the last block holds an ordinal model's cuts, whose Hessian is tridiagonal."""
        return getattr(self.blocks[-1], "is_chain", False)

    @cached_property
    def many_levels(self) -> slice | None:
        """The columns of the widest category, if they are many. Their Gram matrix is diagonal."""
        if self.has_chain:
            return self.spans[-1]
        levels = [
            slice(span.start + start, span.start + end)
            for block, span in zip(self.blocks, self.spans, strict=True)
            if isinstance(block, Codes)
            for start, end in pairwise((0, *block.ends))
            if end - start > _MANY_LEVELS
        ]
        return max(levels, key=lambda span: span.stop - span.start, default=None)

    @cached_property
    def center(self) -> Floats:
        """What is subtracted from each column."""
        center = np.zeros(self.width)
        if self.dense.center is not None:
            center[self.intercept : self.dense.width] = self.dense.center
        return center

    def medians(self) -> Floats:
        """The medians of the dense columns in a sample. Each is one of its column's values."""
        rows = self._sampled_rows(
            _SAMPLE_ROWS if self.dense.stored >= LARGE else _FEWEST_SAMPLE_ROWS
        )
        return self.dense.take(rows).medians()

    def centered(self, medians: Floats) -> "Design":
        """Centre on medians, which ignore outliers, and keep constants and flags exact."""
        if not self.intercept:
            return self
        centered = Design(self.dense.about(medians[1:]), self.others, self.positions)
        if self.dense.on_device:
            late = replace(centered, dense=centered.dense.centered_late(centered.spread))
            vars(late)["spread"] = centered.spread  # Finding it again would wait for the device.
            return late
        uses_blas = self.stored >= LARGE or (self.dense.compiled and self.width > _NARROW)
        if uses_blas and not self.others and np.all(abs(medians) <= 3 * centered.spread):
            vars(self)["spread"] = centered.spread
            return self  # Near enough to centred already, so BLAS can read the array where it lies.
        return centered

    def uncentered(self) -> "Design":
        return Design(self.dense.about(None), self.others, self.positions)

    @cached_property
    def spread(self) -> Floats:
        """The typical size of each column's non-zero entries, unmoved by outliers."""
        spread = np.concatenate([each.typical_sizes(self._sampled_rows()) for each in self.blocks])
        return np.where(spread > 0, spread, 1.0)

    def predict(self, coefficients: Floats) -> Floats:
        """`coefficients @ Z.T`."""
        total = self.dense.predict(coefficients[..., : self.dense.width])
        return total + self.predict_others(coefficients) if self.others else total

    def predict_others(self, coefficients: Floats) -> Any:
        parts = zip(self.others, self.spans[1:], strict=True)
        return sum(block.predict(coefficients[..., span]) for block, span in parts)

    def totals(self, values: Floats, dense_totals: Floats | None = None) -> Floats:
        """`values @ Z`. The dense block's part may be known already."""
        first = self.dense.totals(values) if dense_totals is None else dense_totals
        if not self.others:
            return first
        return np.concatenate([first, *(block.totals(values) for block in self.others)], axis=-1)

    def totals_by(self, groups: Indices, count: int, values: Floats) -> Floats:
        """`totals` within each of `count` groups, given each row's, with a column for each."""
        coded = replace(Codes.beside([(groups, count, False)]), compiled=self.dense.compiled)
        return np.vstack([_cross(block, coded, values) for block in self.blocks])

    def gram(self, weights: Floats, precise: bool = True) -> Floats:
        """`Z.T @ diag(weights) @ Z`."""
        if not self.others:
            return self.dense.gram(weights, precise)
        gram = np.empty((self.width, self.width))
        parts = list(zip(self.blocks, self.spans, strict=True))
        for block, span in parts:
            gram[span, span] = block.gram(weights, precise)
        for (left, above), (right, below) in combinations(parts, 2):
            gram[above, below] = _cross(left, right, weights)
            gram[below, above] = gram[above, below].T
        return gram

    def bordered_gram(self, weights: Floats, precise: bool, levels: slice) -> Floats:
        """The Gram matrix without the rows of the `levels`, and then their diagonal, as a row."""
        every = np.arange(self.width)
        rest = np.delete(every, levels)
        gram = np.zeros((len(rest) + 1, self.width))
        if self.width**2 < self.stored:  # The whole costs less than picking the columns apart.
            whole = self.gram(weights, precise)
            gram[:-1], gram[-1, levels] = whole[rest], whole.diagonal()[levels]
            return gram
        others, category = self.select(rest), self.select(every[levels])
        gram[:-1, rest] = others.gram(weights, precise)
        for block, span in zip(others.blocks, others.spans, strict=True):
            gram[span, levels] = _cross(block, category.blocks[-1], weights)
        gram[-1, levels] = category.squared_others().totals(weights)
        return gram

    def squared(self) -> "Design":
        return Design(self.dense.squared(), self.squared_others().others, self.positions)

    def squared_others(self) -> "Design":
        return Design(self.dense, tuple(block.squared() for block in self.others), self.positions)

    def matrix(self) -> Any:
        """`Z` as a NumPy array if it is all dense, otherwise as a CSR array. Meant for a batch."""
        if not self.others:
            return self.dense.matrix()
        from scipy import sparse

        return sparse.hstack([sparse.csr_array(block.matrix()) for block in self.blocks], "csr")

    @cached_property
    def by_column(self) -> Any:
        """`Z` as a CSC array."""
        from scipy import sparse

        blocks = (
            each.by_column if isinstance(each, Sparse) else each.matrix() for each in self.blocks
        )
        return sparse.hstack(list(map(sparse.csc_array, blocks)), "csc")

    def array(self) -> Floats:
        """`Z` as a dense array. It is meant for a batch: check the memory first for all rows."""
        if not self.others:
            return self.dense.matrix()
        values = np.zeros((self.rows, self.width), order="F")
        for block, span in zip(self.blocks, self.spans, strict=True):
            block.write(values, np.r_[span])
        return values

    def take(self, rows: slice | Indices) -> "Design":
        others = tuple(block.take(rows) for block in self.others)
        return Design(self.dense.take(rows), others, self.positions)

    def select(self, columns: Indices) -> "Design":
        """Some columns, in ascending order."""
        dense, *others = (
            block.select(columns[(columns >= span.start) & (columns < span.stop)] - span.start)
            for block, span in zip(self.blocks, self.spans, strict=True)
        )
        assert isinstance(dense, Dense)
        return Design(dense, tuple(b for b in others if b.width), self.positions[columns])

    def placed(self, values: Floats, width: int) -> Floats:
        """A value for each column, in the user's order, with zeros for any that are left out."""
        placed = np.zeros((*values.shape[:-1], width))
        placed[..., self.positions] = values
        return placed

    def working(self, user: Floats) -> Floats:
        """The user's coefficients, in the order of these columns and about their centres."""
        return about_zero(user[..., self.positions], -self.center)

    def loaded(self) -> "Design":
        """With the dense entries picked and centred once, to be read several times."""
        return Design(self.dense.loaded(), self.others, self.positions)

    def _sampled_rows(self, most: int = _SAMPLE_ROWS) -> slice:
        wanted = min(max(_SAMPLE_ENTRIES // max(self.dense.width, 1), _FEWEST_SAMPLE_ROWS), most)
        return slice(None, None, -(-self.rows // wanted))


def _cross(left: Block, right: Block, weights: Floats) -> Floats:
    """`left.T @ diag(weights) @ right`."""
    if isinstance(left, Codes) and isinstance(right, Codes):
        return left.crossed(right, weights)
    if not isinstance(left, Dense | Tabulated):
        return ((left.matrix().T * weights) @ right.matrix()).toarray()
    total = np.zeros((left.width, right.width))
    size = max(_CROSSED_ENTRIES // max(left.width, 1), 8 * right.width)
    for start in range(0, left.rows * bool(left.width), size):
        rows = slice(start, start + size)
        piece = left.take(rows)
        dense = piece if isinstance(piece, Dense) else Dense(piece.matrix())
        weighted = np.empty((dense.width, dense.rows))
        weighted[: dense.intercept] = weights[rows]
        np.multiply(dense.entries().T, weights[rows], out=weighted[dense.intercept :])
        total += right.take(rows).totals(weighted)
    return total
