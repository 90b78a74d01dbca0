"""What the engine hands back: numbers in the user's units, and how they were reached."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from oddsmith.design.arrays import Floats
from oddsmith.engine.separation import Separation

Method: TypeAlias = Literal["ml", "firth", "penalized"]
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
    """The intercept comes first. An aliased column has 0."""
    covariance: Floats | None
    """For a unit dispersion. `None` where the method supports no standard errors."""
    loss: float
    """The weighted sum of the rows' losses, without any penalty."""
    method: Method
    convergence: Convergence
    aliased: tuple[int, ...] = ()
    separation: Separation | None = None
