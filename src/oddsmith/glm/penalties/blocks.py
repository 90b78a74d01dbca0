"""Smooth penalties on some of the coefficients: what any block must answer, and the quadratic ones.

A block's methods are given `values`: its own coefficients, with a row for each class if there are
several. Its value is added to the summed loss.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self, TypeAlias

import numpy as np

from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.util.caching import cached_property


@dataclass(frozen=True, eq=False)
class PenaltyBlock(ABC):
    positions: Indices
    """Of its coefficients among the model's. If one is the intercept, no column may be centred."""

    shrinks: ClassVar[bool]
    """Whether it keeps its curvature however large the coefficients are."""

    @abstractmethod
    def value(self, values: Floats) -> float: ...

    @abstractmethod
    def gradient(self, values: Floats) -> Floats: ...

    @abstractmethod
    def root(self, values: Floats) -> Floats:
        """Rows whose outer products add up to the Hessian.

        Each is shaped like the `values`, or like one class's if all classes have the same Hessian.
        """

    def hessian(self, values: Floats) -> Floats:
        """With the axes of a row of the `root`, twice."""
        root = self.root(values)
        return np.tensordot(root, root, (0, 0))

    def moments(self, values: Floats) -> tuple[Floats, Floats | float]:
        """For steps without a matrix: the Hessian's diagonal and, if it matters, its first row."""
        return np.sum(self.root(values) ** 2, axis=0), 0.0

    def worst_loss(self, values: Floats) -> float:
        """If it stands for some rows, the largest loss of any, which no step may raise too far."""
        return 0.0

    def keeps_class_sums(self, is_smooth: Mask) -> Mask:
        """The columns whose sum over the classes can stay as it starts.

        Adding the same to every class changes no probability, so that is every column that
        `is_smooth`, unless the block itself pulls on the sum.
        """
        return is_smooth

    @abstractmethod
    def times(self, factor: float) -> Self:
        """With its value multiplied, as the loss is by weights."""

    def shifted(self, by: int) -> Self:
        """For a model that has so many more coefficients before these."""
        return replace(self, positions=self.positions + by)


@dataclass(frozen=True, eq=False, kw_only=True)
class QuadraticBlock(PenaltyBlock):
    """`strength * d @ form @ d / 2`, where `d` is the coefficients less the `center`.

    That is a normal prior. One form may serve each of several classes, and then any centre must
    add up to zero over them.
    """

    strength: float = 1.0
    center: Floats | float = 0.0

    shrinks: ClassVar[bool] = True

    def times(self, factor: float) -> Self:
        return replace(self, strength=factor * self.strength)

    def keeps_class_sums(self, is_smooth: Mask) -> Mask:
        """If L1 or a bound moves the sum in one column, the form carries that to the others."""
        return is_smooth & is_smooth.all()


@dataclass(frozen=True, eq=False)
class DiagonalBlock(QuadraticBlock):
    weights: Floats
    """The form's diagonal."""

    def value(self, values: Floats) -> float:
        return float(np.vdot(self.gradient(values), values - self.center)) / 2

    def gradient(self, values: Floats) -> Floats:
        return self.strength * self.weights * (values - self.center)

    def root(self, values: Floats) -> Floats:
        return np.sqrt(self.hessian(values))

    def hessian(self, values: Floats) -> Floats:
        return np.diag(self.strength * self.weights)

    def moments(self, values: Floats) -> tuple[Floats, Floats | float]:
        return self.strength * self.weights, 0.0


BlockKind: TypeAlias = Literal["line", "curve", "detail", "step", "levels", "gap", "pair"]


@dataclass(frozen=True, eq=False)
class LearntBlock(DiagonalBlock):
    """A ridge whose strength the fit finds, by the marginal likelihood. Its weights are all 1."""

    kind: BlockKind
    """Blocks of one kind are expected to have similar strengths."""
    leading: int | None = None
    """How many of its first coefficients are enough to tell whether it is worth anything."""

    @classmethod
    def of(cls, positions: Iterable[int], kind: BlockKind, leading: int | None = None) -> Self:
        own = np.fromiter(positions, np.intp)
        return cls(own, np.ones(len(own)), kind, leading)

    def shifted(self, by: int) -> Self:
        """There may be hundreds, and `replace` is slow."""
        return type(self)(self.positions + by, self.weights, self.kind, self.leading)


@dataclass(frozen=True, eq=False)
class MatrixBlock(QuadraticBlock):
    contrasts: Floats
    """Rows whose outer products add up to the form, such as the differences of neighbours.

    For a form that spans several classes, each has an axis for them, along which it adds up to 0.
    """

    @classmethod
    def from_form(cls, positions: Indices, form: Floats, strength: float = 1.0) -> Self:
        """From a symmetric matrix that has no negative eigenvalue."""
        values, vectors = np.linalg.eigh(form)
        rounding = len(form) * np.finfo(float).eps * np.abs(values).max()
        if values[0] < -rounding:
            raise ValueError("A penalty's quadratic form must have no negative eigenvalue.")
        kept = values > rounding
        return cls(positions, (vectors[:, kept] * np.sqrt(values[kept])).T, strength=strength)

    def value(self, values: Floats) -> float:
        return self.strength * float(np.sum(self._deviations(values) ** 2)) / 2

    def gradient(self, values: Floats) -> Floats:
        return self.strength * np.tensordot(self._deviations(values), self.contrasts, 1)

    def root(self, values: Floats) -> Floats:
        return np.sqrt(self.strength) * self.contrasts

    def hessian(self, values: Floats) -> Floats:
        return self.strength * self._form

    @cached_property
    def _form(self) -> Floats:
        return np.tensordot(self.contrasts, self.contrasts, (0, 0))

    def _deviations(self, values: Floats) -> Floats:
        """The value of each contrast, on the last axis."""
        rows = np.moveaxis(self.contrasts, 0, -1)
        return np.tensordot(values - self.center, rows, rows.ndim - 1)


@dataclass(frozen=True, eq=False)
class UncorrelatedBlock(QuadraticBlock):
    """The curvature of rows whose columns are uncorrelated, once each is about its mean.

    Its first coefficient is the intercept, unless all the means are zero. Each of several classes
    has its own weights and means.
    """

    weights: Floats
    means: Floats

    def value(self, values: Floats) -> float:
        return self.strength * float(np.vdot(self.weights, self._deviations(values) ** 2)) / 2

    def gradient(self, values: Floats) -> Floats:
        pull = self.strength * self.weights * self._deviations(values)
        return pull + self.means * pull[..., :1]

    def root(self, values: Floats) -> Floats:
        scales = np.sqrt(self.strength * self.weights)
        root = np.diag(scales.ravel()).reshape(*scales.shape, *scales.shape)
        for own in np.ndindex(scales.shape[:-1]):
            root[(*own, 0, *own)] += scales[(*own, 0)] * self.means[own]
        return root.reshape(-1, *scales.shape)

    def moments(self, values: Floats) -> tuple[Floats, Floats | float]:
        weights = self.strength * self.weights
        firsts = weights[..., :1] * self.means
        return weights + firsts * self.means, firsts

    def keeps_class_sums(self, is_smooth: Mask) -> Mask:
        return np.zeros_like(is_smooth)

    def _deviations(self, values: Floats) -> Floats:
        """With the change in the mean row's predictor in the intercept's place."""
        deviations = values - self.center
        deviations[..., 0] += np.vecdot(self.means, deviations)
        return deviations


@dataclass(frozen=True, eq=False)
class WeakPrior(PenaltyBlock):
    """A prior that keeps chosen contrasts finite under separation.

    It is log-F(1, 1) (Greenland and Mansournia, 2015): the logistic loss of half a row of each
    class, whose predictor is the contrast. It is the same for every link, and for counts.
    """

    contrasts: Floats
    """A row for each, over the block's coefficients."""
    names: tuple[str, ...]
    row_weight: float = 1.0
    """What one row of the data weighs."""

    shrinks: ClassVar[bool] = False

    def times(self, factor: float) -> Self:
        return replace(self, row_weight=factor * self.row_weight)

    def value(self, values: Floats) -> float:
        return -self.row_weight / 2 * float(self._log_shares(values).sum())

    def gradient(self, values: Floats) -> Floats:
        shares = np.exp(self._log_shares(values))
        pulls = self.row_weight / 2 * (len(shares) * shares - 1) @ self.contrasts
        return pulls if values.ndim > 1 else pulls[1]

    def root(self, values: Floats) -> Floats:
        shares = np.exp(self._log_shares(values))
        factors = np.sqrt(self.row_weight / 2 * len(shares) * shares)
        return self._by_half_row(values, factors[:, None] * _residuals(shares))

    def scores(self, values: Floats) -> Floats:
        """The gradient of each of its half rows."""
        residuals = _residuals(np.exp(self._log_shares(values)))
        return self._by_half_row(values, self.row_weight / 2 * residuals)

    def worst_loss(self, values: Floats) -> float:
        return -float(self._log_shares(values).min(initial=0.0))

    def _log_shares(self, values: Floats) -> Floats:
        """The log probability of each class, by contrast. Of two classes the event is second."""
        scores = values @ self.contrasts.T
        if values.ndim == 1:
            scores = np.stack([np.zeros_like(scores), scores])
        scores = scores - scores.max(axis=0)
        return scores - np.log(np.exp(scores).sum(axis=0))

    def _by_half_row(self, values: Floats, factors: Floats) -> Floats:
        """Each contrast times its factors, which go by the half row's class and by predictor."""
        rows = np.einsum("hkc,cn->hckn", factors, self.contrasts)
        return (rows if values.ndim > 1 else rows[:, :, 1]).reshape(-1, *values.shape)


def _residuals(shares: Floats) -> Floats:
    """For a row of each class, the derivative of its loss in each class's score."""
    return shares - np.eye(len(shares))[..., None]
