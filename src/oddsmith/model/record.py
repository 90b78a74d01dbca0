"""What a model knows about its own fit. These records are stored as they are in a model file."""

from dataclasses import dataclass

from oddsmith.options import Missing


@dataclass(frozen=True, kw_only=True)
class Settings:
    l2: float
    standardize: bool
    missing: Missing
    weights: str | None
    offset: str | None


@dataclass(frozen=True, kw_only=True)
class Statistics:
    rows: int
    total_weight: float
    mean_response: float
    """The event rate, or the mean of a measurement."""
    loss: float
    """Summed over the rows, without any penalty."""
    null_loss: float
    """The same for a model with the intercept and any offset alone."""
