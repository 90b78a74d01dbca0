"""Loops over groups: each one's likeliest intercept, and its integral over a normal one.

Intercepts are in units of a `scale` or standard deviation. Arrays are laid out as a `Stack`'s are.
"""

import math
from typing import Any

import numpy as np

from oddsmith.glm.elementary import exp_of_negative, log
from oddsmith.glm.links.logit import logistic_loss as _terms
from oddsmith.kernels.declaring import CUBE, FLOATS, MATRIX, called, kernel, summing
from oddsmith.kernels.scratch import release, zeros
from oddsmith.linalg.arrays import Floats

# The logarithm of the relative error that each group's integral may have.
_DIGITS = 18.0
# Nodes come in whole vectors of so many, which take no longer than a part of one.
_LANES = 8
_MOST_NODES, _MOST_STEPS = 100_000, 200


@kernel((MATRIX, MATRIX, MATRIX, float, float, float, MATRIX))
def best_intercepts(
    predictor: Floats,
    response: Floats,
    counts: Floats,
    scale: float,
    prior: float,
    close: float,
    out: Floats,
) -> None:
    for group in range(len(predictor)):
        rows = predictor[group], response[group], counts[group]
        out[0, group], _, out[1, group] = _mode(rows, scale, prior, close)


@kernel((MATRIX, MATRIX, MATRIX, CUBE, FLOATS, float, CUBE, MATRIX))
def integrals(
    predictor: Floats,
    response: Floats,
    counts: Floats,
    columns: Floats,
    weights: Floats,
    sd: float,
    means: Floats,
    variance: Floats,
) -> float:
    """The loss. It fills `means`, and adds to the lower triangle of `variance` if there is one."""
    loss, size, width = 0.0, counts.shape[1], len(variance)
    for group in range(len(predictor)):
        low, spacing, count = _nodes((predictor[group], response[group], counts[group]), sd)
        own = 0
        while own < size and counts[group, own]:
            own += 1
        nodes, shares, pull = zeros(count), zeros(count), zeros(count)
        residuals, scores = zeros(own * count), zeros(width * count)
        for node in range(count):
            nodes[node] = low + node * spacing
            shares[node] = nodes[node] * nodes[node] / 2
        for row in range(own):
            at, outcome, times = predictor[group, row], response[group, row], counts[group, row]
            residual = residuals[row * count : (row + 1) * count]
            for node in range(count):
                row_loss, residual[node], _ = _terms(at + sd * nodes[node], outcome)
                shares[node] += times * row_loss
                pull[node] += times * residual[node] * nodes[node]
        least, total = _to_shares(shares)
        loss += weights[group] * (least - log(total * spacing / math.sqrt(2 * math.pi)))
        for row in range(own):
            residual = residuals[row * count : (row + 1) * count]
            for kind, mean in enumerate(_means(residual, nodes, shares)):
                means[kind, group, row] = counts[group, row] * mean
            for column in range(width - 1):
                value = counts[group, row] * columns[group, row, column]
                _add_multiple(scores[column * count : (column + 1) * count], value, residual)
        if width:
            _add_multiple(scores[(width - 1) * count :], 1.0, pull)
            _add_variance(scores, shares, weights[group], variance)
        release(nodes, shares, pull, residuals, scores)
    return loss


@summing
def _to_shares(losses: Floats) -> tuple[float, float]:
    """Turn losses into shares in place. It gives the least loss, and the sum relative to that."""
    least, total = np.inf, 0.0
    for node in range(len(losses)):
        least = min(least, losses[node])
    for node in range(len(losses)):
        losses[node] = exp_of_negative(losses[node] - least)
        total += losses[node]
    for node in range(len(losses)):
        losses[node] /= total
    return least, total


@summing
def _add_multiple(total: Floats, factor: float, values: Floats) -> None:
    for place in range(len(values)):
        total[place] += factor * values[place]


@called
def _nodes(rows: Any, sd: float) -> tuple[float, float, int]:
    """The first node of one group's integral, their spacing, and as many as the accuracy needs.

    The trapezoid rule's error falls exponentially with the spacing, at a rate that the width of
    the peak and the poles of the sigmoid give. So it is bounded beforehand, which Gauss-Hermite's
    is not for the lopsided integrand of a group that has no events.
    """
    mode, least, curvature = _mode(rows, sd, 1.0, 0.3)
    # In the Hessian of a group that says much of its own intercept, more digits cancel.
    digits = _DIGITS + log(curvature)
    reach = math.sqrt(2 * digits / curvature)
    low = _end(rows, sd, mode, -reach, least, digits)
    width = _end(rows, sd, mode, reach, least, digits) - low
    wanted = width * math.sqrt(digits * curvature / 2 + (sd * digits / np.pi) ** 2) / np.pi + 1
    count = min(wanted, _MOST_NODES) if wanted > _LANES else _LANES  # It may be NaN.
    count = math.ceil(count / _LANES) * _LANES
    return low, width / (count - 1), count


@called
def _end(rows: Any, sd: float, mode: float, reach: float, least: float, digits: float) -> float:
    """Where the integrand becomes negligible. The loss is convex, so a tangent bounds that."""
    loss, slope, _ = _at(rows, sd, 1.0, mode + reach)
    away, limit = reach + (digits + least - loss) / slope, math.sqrt(2 * digits)
    return mode + min(max(away if np.isfinite(away) else reach, -limit), limit)


@called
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


@summing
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


@summing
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


@summing
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for place in range(len(one)):
        total += one[place] * other[place]
    return total


@called
def _add_variance(scores: Floats, shares: Floats, weight: float, lower: Floats) -> None:
    """Add the weighted variance of the scores to a lower triangle. It overwrites the scores."""
    count = len(shares)
    for column in range(len(lower)):
        own = scores[column * count : (column + 1) * count]
        mean = _dot(own, shares)
        for node in range(count):
            own[node] = (own[node] - mean) * np.sqrt(shares[node])
        for other in range(column + 1):
            lower[column, other] += weight * _dot(own, scores[other * count :])
