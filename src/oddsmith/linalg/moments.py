"""A weighted mean and the squares about it, which merge without losing digits."""

from typing import Any, NamedTuple

from oddsmith.linalg.arrays import namespace, to_host


class Moments(NamedTuple):
    weight: float
    mean: Any
    squares: Any

    @classmethod
    def of(cls, values: Any, weights: Any = None) -> "Moments":
        """The moments along the last axis."""
        xp = namespace(values)
        weight = float(values.shape[-1] if weights is None else xp.sum(weights))
        weights = 1.0 if weights is None else weights
        mean = xp.sum(values * weights, axis=-1) / (weight or 1.0)
        squares = xp.sum((values - mean[..., None]) ** 2 * weights, axis=-1)
        return cls(weight, to_host(mean), to_host(squares))

    def merge(self, other: "Moments") -> "Moments":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / (weight or 1.0)
        squares = self.squares + other.squares + gap**2 * self.weight * share
        return Moments(weight, self.mean + gap * share, squares)
