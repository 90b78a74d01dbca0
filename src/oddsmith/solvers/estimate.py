"""What the engine hands back: numbers in the user's units, and how they were reached."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from oddsmith.design.arrays import Floats
from oddsmith.design.matrix import Design
from oddsmith.solvers.separation.proof import Separation
from oddsmith.solvers.shrinkage import Shrinkage

Method: TypeAlias = Literal["ml", "shrunk", "firth", "penalized"]
Stop: TypeAlias = Literal["optimum", "tolerance", "patience", "max_iter"]


@dataclass(frozen=True)
class Convergence:
    solver: Literal["newton", "gd"]
    steps: int
    stop: Stop
    """At the optimum, or which of gradient descent's rules ended it before that was shown."""
    last_step: float | None = None
    """The length of Newton's last step for a logistic model, in standard errors."""
    loss_history: tuple[float, ...] = ()
    """Gradient descent's objective at the start and after each step."""
    validation_history: tuple[float, ...] = ()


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
    separation: Separation | None = None
    shrinkage: Shrinkage | None = None

    @classmethod
    def of(
        cls, design: Design, width: int, coefficients: Floats, root: Floats | None, **rest: Any
    ) -> "Estimate":
        """From the columns of `design`, which are those of the user's `width` that were kept."""
        aliased = set(range(width)).difference(design.positions.tolist())
        placed = None if root is None else design.placed(root, width)
        return cls(
            design.placed(coefficients, width), placed, aliased=tuple(sorted(aliased)), **rest
        )
