"""What a model knows about its own fit. These records are stored as they are in a model file."""

from dataclasses import dataclass

from oddsmith.engine.tuning import Trial
from oddsmith.options import Missing


@dataclass(frozen=True, kw_only=True)
class Settings:
    l2: float
    l1: float = 0.0
    standardize: bool
    bounded: bool = False
    missing: Missing
    formula: str | None = None


@dataclass(frozen=True)
class Tuning:
    chosen: tuple[str, ...]
    """Which of `l2` and `l1` cross-validation chose."""
    folds: int
    trials: tuple[Trial, ...]


@dataclass(frozen=True, kw_only=True)
class Statistics:
    rows: int
    total_weight: float
    mean_response: float | list[float]
    """The event rate, the mean of a measurement, or each class's share."""
    loss: float
    """Summed over the rows, without any penalty."""
    null_loss: float
    """The same for a model with the intercept and any offset alone."""
    log_orderings: float = 0.0
    """For events out of trials, the log of the binomial coefficients."""
