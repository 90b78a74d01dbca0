"""What the engine may ask of a design matrix, however it is stored."""

from typing import Protocol, Self

from oddsmith.design.arrays import Floats, Indices


class Design(Protocol):
    """The matrix `Z = [1, X - center]`: an intercept column, then the user's columns, centred.

    Centring is applied inside each product, so `X` itself is never changed or copied whole.
    """

    @property
    def rows(self) -> int: ...

    @property
    def width(self) -> int:
        """The number of columns of `Z`, the intercept among them."""

    @property
    def center(self) -> Floats: ...

    def predict(self, coefficients: Floats) -> Floats:
        """`Z @ coefficients`, for a vector or for a matrix with one column per predictor."""

    def products(self, residual: Floats, curvature: Floats | None) -> tuple[Floats, Floats | None]:
        """`Z.T @ residual` and, if `curvature` is given, the Gram matrix `Z.T @ diag(it) @ Z`."""

    def dense(self) -> Floats:
        """`Z` as a new float64 array. Meant for one batch of rows at a time."""

    def spread(self) -> Floats:
        """The typical size of each column's non-zero entries, unmoved by outliers."""

    def take(self, rows: slice | Indices) -> Self:
        """Some of the rows, without copying them."""

    def compact(self) -> Self:
        """The same matrix with its rows copied side by side, for a sample that is read often."""

    def select(self, columns: Indices) -> Self:
        """The intercept and some columns of `X`, without copying them."""

    def uncentered(self) -> Self:
        """`[1, X]`, the columns as given."""
