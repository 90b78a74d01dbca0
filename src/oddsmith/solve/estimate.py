"""What the engine hands back: numbers in the user's units, and how they were reached."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from oddsmith.linalg.arrays import Floats
from oddsmith.util.documented import Documented

if TYPE_CHECKING:  # Loading a model needs no solver.
    from oddsmith.glm.penalties.blocks import WeakPrior
    from oddsmith.linalg.hessian import Inverse
    from oddsmith.linalg.matrix import Design
    from oddsmith.solve.separation.proof import Separation

Method: TypeAlias = Literal["ml", "shrunk", "firth", "penalized"]
Stop: TypeAlias = Literal["optimum", "tolerance", "patience", "max_iter"]


@dataclass(frozen=True)
class Convergence(Documented):
    """How the solver ended, as `Model.convergence` holds it.

    Attributes:
        solver: "newton" for Newton's method, or "gd" for gradient descent.
        steps: How many steps it took.
        stop: Why it ended: at the "optimum", or by gradient descent's "tolerance", "patience" or
            "max_iter".
        last_step: The length of Newton's last step in standard errors, except for least squares.
        loss_history: Gradient descent's objective at the start and after each step.
        validation_history: Its loss on the validation rows, at the same steps.

    Examples:
        >>> model.convergence.solver, model.convergence.stop
        ('newton', 'optimum')
    """

    solver: Literal["newton", "gd"]
    steps: int
    stop: Stop
    last_step: float | None = None
    loss_history: tuple[float, ...] = ()
    validation_history: tuple[float, ...] = ()


@dataclass(frozen=True)
class Trial:
    """A pair of strengths that cross-validation tried."""

    l2: float
    l1: float
    loss: float
    """The mean loss of the held-out rows."""


@dataclass(frozen=True)
class Estimate:
    coefficients: Floats
    """In the user's order, with a row for each class if there are several. An aliased one is 0."""
    root: Floats | None
    """Arrays like `coefficients`, whose outer products sum to the covariance at unit dispersion.

    `None` where the method supports no standard errors.
    """
    loss: float
    """The weighted sum of the rows' losses, without any penalty."""
    method: Method
    convergence: Convergence
    aliased: tuple[int, ...] = ()
    separation: "Separation | None" = None
    weak_prior: "WeakPrior | None" = None
    diagonal: Floats | None = None
    """A diagonal to add to the covariance, where a category's levels were eliminated."""
    partial: bool = False
    """Whether that leaves out some covariance between the levels, as it does between cuts."""

    def for_weights_times(self, factor: float) -> "Estimate":
        """The same estimate, as if every row's weight had been multiplied by this."""
        root = None if self.root is None else self.root / factor**0.5
        diagonal = None if self.diagonal is None else self.diagonal / factor
        return replace(self, root=root, diagonal=diagonal, loss=self.loss * factor)

    @classmethod
    def of(
        cls,
        design: "Design",
        width: int,
        coefficients: Floats,
        inverse: "Inverse | None",
        **rest: Any,
    ) -> "Estimate":
        """From the columns of `design`, which are those of the user's `width` that were kept."""
        if design.width < width:
            rest["aliased"] = tuple(np.delete(np.arange(width), design.positions).tolist())
        root = None if inverse is None else design.placed(inverse.root, width)
        if inverse is not None and inverse.diagonal is not None:
            rest["diagonal"] = design.placed(inverse.diagonal, width)
            rest["partial"] = inverse.exactly is not None
        return cls(design.placed(coefficients, width), root, **rest)
