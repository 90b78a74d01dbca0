"""Generalised estimating equations (Liang and Zeger, 1986), with the moment estimates of geepack.

Within each cluster the rows and their Pearson residuals are decorrelated. A step is then least
squares, and the covariance is that of a clustered linear model.
"""

from dataclasses import dataclass
from functools import partial
from operator import add
from typing import NamedTuple, Self

import numpy as np

from oddsmith.data import Data, added
from oddsmith.errors import ConvergenceError, OddsmithError
from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families import Family
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.hessian import Hessian
from oddsmith.linalg.matrix import Design
from oddsmith.options.table import Correlation

_MOST_STEPS = 200
# In standard errors.
_LAST_STEP = 1e-7
# Rows that are further apart say next to nothing of the correlation between neighbours.
_MOST_LAGS = 200
_HIGHEST = 0.99


class Moments(NamedTuple):
    """Weighted sums of the Pearson residuals."""

    squares: float
    cases: float
    products: Floats
    pairs: Floats
    """These two have an entry for each lag, or one for all the pairs of exchangeable rows."""


@dataclass(frozen=True)
class Clusters:
    """Some whole clusters, each with its rows together and in order."""

    columns: Floats
    """With the rows on the last axis, in coordinates in which the first fit has unit covariance."""
    predictor: Floats
    """That of the first fit."""
    rows: Dataset
    counts: Floats
    """How many cases of its cluster each row is."""
    starts: Indices
    sizes: Indices
    weights: Floats
    """Each cluster's sampling weight."""

    @classmethod
    def of(cls, part: Dataset, visits: Floats | None, coefficients: Floats, root: Floats) -> Self:
        keys, design = np.asarray(part.clusters), part.design
        order = np.argsort(keys, kind="stable") if visits is None else np.lexsort((visits, keys))
        is_first = np.append(True, keys[order][1:] != keys[order][:-1])
        if visits is not None and (np.diff(visits[order])[~is_first[1:]] == 0).any():
            raise OddsmithError(
                "Two rows of one cluster have the same time, so 'ar1' cannot order them. Check "
                "those two columns, or use correlation='exchangeable'."
            )
        starts, weights = np.flatnonzero(is_first), part.weighted(np.ones(design.rows))[order]
        counts = weights if part.cases is None else part.cases[order]
        sizes, own = np.diff(starts, append=len(order)), weights / counts
        if not np.allclose(own, np.repeat(own[starts], sizes), 1e-9, 0):
            raise OddsmithError(
                "With a correlation, a sampling weight must be the whole cluster's, as weights "
                "that vary within it would bias the estimates. Leave correlation= out."
            )
        columns = design.predict(design.working(root)).take(order, axis=-1)
        predictor = part.predictor(design.working(coefficients))[order]
        rows = part.with_design(design.select(np.arange(0))).take(order)
        return cls(columns, predictor, rows, counts, starts, sizes, own[starts])

    def pearson(self, family: Family, change: Floats) -> "Pearson":
        predictor = self.predictor + change @ self.columns
        _, slope, information = family.loss_derivatives(predictor, self.rows.response)
        scale = np.sqrt(np.maximum(information, 1e-300))
        return Pearson(self, -slope / scale, scale)

    def moments(self, structure: Correlation, residuals: Floats) -> Moments:
        weights, sums = self.weights, partial(np.add.reduceat, indices=self.starts)
        squares, cases = sums(self.counts * residuals**2), sums(self.counts)
        if structure == "exchangeable":
            products = np.array([weights @ (sums(self.counts * residuals) ** 2 - squares)])
            pairs = np.array([weights @ (cases * (cases - 1))])
        else:
            products, pairs = self._by_lag(residuals)
        return Moments(float(weights @ squares), float(weights @ cases), products, pairs)

    def _by_lag(self, residuals: Floats) -> Floats:
        found, weights = np.zeros((2, _MOST_LAGS)), np.repeat(self.weights, self.sizes)
        later = np.repeat(self.starts + self.sizes, self.sizes) - np.arange(len(weights)) - 1
        rows, weighted = np.arange(len(weights)), weights * residuals
        for lag in range(1, min(self.sizes.max(), _MOST_LAGS + 1)):
            rows = rows[later[rows] >= lag]
            found[:, lag - 1] = weighted[rows] @ residuals[rows + lag], weights[rows].sum()
        return found

    def decorrelated(self, at: "Pearson", structure: Correlation, correlation: float) -> Dataset:
        """The rows of a linear model of the residuals, whose errors should be independent."""
        values, own = np.empty((len(self.columns) + 1, len(at.scale))), self.starts
        np.multiply(self.columns, at.scale, out=values[:-1])
        values[-1] = at.residuals
        if structure == "exchangeable":
            cases = np.add.reduceat(self.counts, own)
            kept = np.sqrt((1 - correlation) / (1 + (cases - 1) * correlation))
            shared = np.add.reduceat(values * self.counts, own, axis=1) * ((1 - kept) / cases)
            values -= np.repeat(shared, self.sizes, axis=1)
            variance = 1 - correlation
        else:
            variance = 1 - correlation**2
            firsts = values[:, own] * np.sqrt(variance)
            values[:, 1:] -= correlation * values[:, :-1]
            values[:, own] = firsts
        values *= np.sqrt(self.counts * np.repeat(self.weights, self.sizes) / variance)
        design, rows = Design.of(Dense(values[:-1].T)), self.rows
        return Dataset(design, values[-1], clusters=rows.clusters, strata=rows.strata)


class Pearson(NamedTuple):
    part: Clusters
    residuals: Floats
    scale: Floats
    """The derivative of each row's mean. Like its residual, it is over its standard deviation."""


class Solution(NamedTuple):
    change: Floats
    """From the first fit, in the coordinates of `Clusters.columns`."""
    root: Floats
    """Its rows' outer products sum to the covariance of that, if the working model is right."""
    correlation: float
    is_held: bool
    """Whether the estimate of the correlation was impossible, and so was set aside."""
    dispersion: float
    """Times the mean sampling weight."""
    steps: int
    linear: Data[Dataset]


def solve_equations(parts: Data[Clusters], family: Family, structure: Correlation) -> Solution:
    """Each step estimates the correlation from the residuals, and then the coefficients."""
    rank, largest = parts.reduce(_shape, max)
    lowest = -1 / max(largest - 1, 1) if structure == "exchangeable" else -1.0
    weight = float(np.divide(*parts.reduce(_weight, add)))
    change, correlation, is_held = np.zeros(rank), 0.0, False

    def decorrelated(correlation: float, at: Pearson) -> Dataset:
        return at.part.decorrelated(at, structure, correlation)

    for steps in range(1, _MOST_STEPS + 1):
        points = parts.map(partial(Clusters.pearson, family=family, change=change))
        found = Moments(*points.reduce(lambda at: at.part.moments(structure, at.residuals), added))
        dispersion = found.squares / found.cases
        if not is_held:
            correlation = _correlation(found.products / (dispersion or 1.0), found.pairs)
            if is_held := not _HIGHEST * lowest <= correlation <= _HIGHEST:
                correlation = _HIGHEST if correlation > 0 else 0.0
        linear = points.map(partial(decorrelated, correlation))
        gram, score = linear.reduce(_normal_equations, added)
        if not np.isfinite(gram).all() or (inverse := Hessian(gram).inverted()) is None:
            break
        step = inverse.times(score)
        if step @ score <= _LAST_STEP**2 * dispersion * weight:
            linear = linear.kept()
            return Solution(
                change, inverse.root.T, correlation, is_held, dispersion * weight, steps, linear
            )
        change = change + step
    raise ConvergenceError(
        f"The estimating equations do not settle with correlation={structure!r}. Leave it out: the "
        "clustered errors hold without one."
    )


def _normal_equations(rows: Dataset) -> list[Floats]:
    columns = rows.design.dense.entries()
    return [columns.T @ columns, rows.response @ columns]


def _shape(part: Clusters) -> tuple[int, float]:
    return len(part.columns), np.add.reduceat(part.counts, part.starts).max()


def _weight(part: Clusters) -> Floats:
    return np.array([part.weights.sum(), len(part.weights)])


def _correlation(products: Floats, pairs: Floats) -> float:
    """The number whose powers are nearest to the mean products at each lag, by least squares."""
    if not pairs[0]:
        raise OddsmithError(
            "Every cluster has only one row, so there is no correlation to estimate. Check that "
            "column, or leave correlation= out."
        )
    found, lags = float(products[0] / pairs[0]), np.arange(1, np.count_nonzero(pairs) + 1)
    for _ in range(_MOST_STEPS):
        slopes = lags * found ** (lags - 1)
        misses = products[lags - 1] - pairs[lags - 1] * found**lags
        found += (step := float(slopes @ misses / (slopes**2 @ pairs[lags - 1])))
        if abs(step) < 1e-14 or abs(found) > 1:
            break
    return found
