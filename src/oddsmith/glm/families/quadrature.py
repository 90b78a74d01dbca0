"""Compiled loops over groups: each one's likeliest intercept, and its integral over a normal one.

Importing this module imports Numba. Intercepts are in units of a `scale` or standard deviation.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from oddsmith.glm import compiled
from oddsmith.glm.elementary import exp_of_negative
from oddsmith.glm.families.grouped import Stack
from oddsmith.glm.links import logit
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.compiling import run_kernel

# The logarithm of the relative error that each group's integral may have.
_DIGITS = 18.0
# Nodes come in whole vectors of so many, which take no longer than a part of one.
_LANES = 8
_MOST_NODES, _MOST_STEPS = 100_000, 200

_terms = logit.logistic_loss
_called = register_jitable(error_model="numpy", fastmath={"contract"})
_summing = register_jitable(error_model="numpy", fastmath={"contract", "reassoc"})


def best_intercepts(
    stack: Stack, predictor: Floats, scale: float, prior: float, close: float
) -> tuple[Floats, Floats]:
    """Each `z` that minimises the loss at `predictor + scale * z`, plus `prior * z**2 / 2`.

    It is found to within `close` standard errors, and comes with the curvature there.
    """
    return _run(_best_intercepts, predictor, stack.response, stack.counts, scale, prior, close)


def integrals(
    stack: Stack, predictor: Floats, sd: float, with_hessian: bool
) -> tuple[float, Floats, Floats]:
    """The loss, some means over the nodes for each row, and the variance of the nodes' scores.

    The means are of the residual and that times the node, and of the curvature and that times the
    node and its square. The variance is worked out only `with_hessian`.
    """
    rows = predictor, stack.response, stack.counts
    return _run(_integrals, *rows, stack.columns, stack.weights, float(sd), with_hessian)


def _run(function: Any, *arguments: Any) -> Any:
    return run_kernel(function, arguments, compiled, logit)


def _best_intercepts(
    predictor: Floats, response: Floats, counts: Floats, scale: float, prior: float, close: float
) -> tuple[Floats, Floats]:
    found, curvature = np.empty(len(predictor)), np.empty(len(predictor))
    for group in range(len(predictor)):
        rows = predictor[group], response[group], counts[group]
        found[group], _, curvature[group] = _mode(rows, scale, prior, close)
    return found, curvature


def _integrals(
    predictor: Floats,
    response: Floats,
    counts: Floats,
    columns: Floats,
    weights: Floats,
    sd: float,
    with_hessian: bool,
) -> tuple[float, Floats, Floats]:
    groups, size, width = columns.shape
    side = width if with_hessian else 0
    loss, means, variance = 0.0, np.zeros((5, groups, size)), np.zeros((side, side))
    for group in range(groups):
        nodes = _nodes((predictor[group], response[group], counts[group]), sd)
        count, own = len(nodes), np.count_nonzero(counts[group])
        shares, residuals, pull = nodes**2 / 2, np.empty((own, count)), np.zeros(count)
        for row in range(own):
            at, outcome, times = predictor[group, row], response[group, row], counts[group, row]
            for node in range(count):
                row_loss, residuals[row, node], _ = _terms(at + sd * nodes[node], outcome)
                shares[node] += times * row_loss
                pull[node] += times * residuals[row, node] * nodes[node]
        least = shares.min()
        for node in range(count):
            shares[node] = exp_of_negative(shares[node] - least)
        total = shares.sum()
        shares /= total
        height = total * (nodes[1] - nodes[0]) / math.sqrt(2 * math.pi)
        loss += weights[group] * (least - np.log(height))
        for row in range(own):
            for kind, mean in enumerate(_means(residuals[row], nodes, shares)):
                means[kind, group, row] = counts[group, row] * mean
        if with_hessian:
            scores = np.zeros((width, count))
            for row in range(own):
                for column in range(width - 1):
                    value = counts[group, row] * columns[group, row, column]
                    for node in range(count):
                        scores[column, node] += value * residuals[row, node]
            scores[-1] = pull
            _add_variance(scores, shares, weights[group], variance)
    return loss, means, variance + np.tril(variance, -1).T


@_called
def _nodes(rows: Any, sd: float) -> Floats:
    """The nodes for one group's integral: evenly spaced, and as many as the accuracy needs.

    The trapezoid rule's error falls exponentially with the spacing, at a rate that the width of
    the peak and the poles of the sigmoid give. So it is bounded beforehand, which Gauss-Hermite's
    is not for the lopsided integrand of a group that has no events.
    """
    mode, least, curvature = _mode(rows, sd, 1.0, 0.3)
    # In the Hessian of a group that says much of its own intercept, more digits cancel.
    digits = _DIGITS + np.log(curvature)
    reach = math.sqrt(2 * digits / curvature)
    low = _end(rows, sd, mode, -reach, least, digits)
    width = _end(rows, sd, mode, reach, least, digits) - low
    wanted = width * math.hypot(math.sqrt(digits * curvature / 2), sd * digits / np.pi) / np.pi + 1
    count = min(wanted, _MOST_NODES) if wanted > _LANES else _LANES  # It may be NaN.
    return np.linspace(low, low + width, math.ceil(count / _LANES) * _LANES)


@_called
def _end(rows: Any, sd: float, mode: float, reach: float, least: float, digits: float) -> float:
    """Where the integrand becomes negligible. The loss is convex, so a tangent bounds that."""
    loss, slope, _ = _at(rows, sd, 1.0, mode + reach)
    away, limit = reach + (digits + least - loss) / slope, math.sqrt(2 * digits)
    return mode + min(max(away if np.isfinite(away) else reach, -limit), limit)


@_called
def _mode(rows: Any, scale: float, prior: float, close: float) -> tuple[float, float, float]:
    """A group's likeliest intercept, its loss and its curvature: by Newton within a bracket."""
    found, low, high = 0.0, -np.inf, np.inf
    for _ in range(_MOST_STEPS):
        loss, slope, curvature = _at(rows, scale, prior, found)
        if not abs(slope) > close * math.sqrt(curvature + 1e-6):
            break
        low, high = (found, high) if slope < 0 else (low, found)
        reach = 2 / max(abs(scale), 0.5) + abs(found)
        ahead = found - min(max(slope / (curvature + 1e-300), -reach), reach)
        found = ahead if low < ahead < high else low / 2 + high / 2
    return found, loss, curvature


@_summing
def _at(rows: Any, scale: float, prior: float, z: float) -> tuple[float, float, float]:
    """A group's loss with its prior, and two derivatives."""
    predictor, response, counts = rows
    loss = slope = curvature = 0.0
    for row in range(len(predictor)):
        own = _terms(predictor[row] + scale * z, response[row])
        loss += counts[row] * own[0]
        slope += counts[row] * own[1]
        curvature += counts[row] * own[2]
    return loss + prior * z**2 / 2, scale * slope + prior * z, scale**2 * curvature + prior


@_summing
def _means(residuals: Floats, nodes: Floats, shares: Floats) -> tuple[float, ...]:
    residual = sd_residual = curvature = once = twice = 0.0
    for node in range(len(nodes)):
        wrong = abs(residuals[node])
        own = shares[node] * wrong * (1 - wrong)
        residual += shares[node] * residuals[node]
        sd_residual += shares[node] * residuals[node] * nodes[node]
        curvature += own
        once += own * nodes[node]
        twice += own * nodes[node] ** 2
    return residual, sd_residual, curvature, once, twice


@_summing
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for place in range(len(one)):
        total += one[place] * other[place]
    return total


@_called
def _add_variance(scores: Floats, shares: Floats, weight: float, lower: Floats) -> None:
    """Add the weighted variance of the scores to a lower triangle. It overwrites the scores."""
    roots = np.sqrt(shares)
    for column in range(len(scores)):
        mean = _dot(scores[column], shares)
        for node in range(len(shares)):
            scores[column, node] = (scores[column, node] - mean) * roots[node]
        for other in range(column + 1):
            lower[column, other] += weight * _dot(scores[column], scores[other])
