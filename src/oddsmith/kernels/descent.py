"""Coordinate descent on a quadratic plus L1.

One loop serves two ways of knowing the Hessian `H`. Each keeps a `state` that is linear in the step
so far: `pull` reads an entry of `H @ step` from it, `push` adds a move to it, and `energy` is
`step @ H @ step`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from oddsmith.kernels.declaring import FLOATS, Array, called, kernel, summing
from oddsmith.kernels.scratch import add_times, release, zero_indices, zeros
from oddsmith.linalg.arrays import Floats, Indices

# One sweep in so many visits the coefficients that are at zero too.
_FULL_SWEEP = 4
# After so many sweeps the order is shuffled. In a fixed order, columns that share a factor take
# far more (Sun and Ye, 2021). Sparse columns seldom do, and gain more from steady momentum.
_IN_ORDER = 3
_PRIME = 2**31 - 1

_PROBLEM: Any = *[FLOATS] * 7, float, int, int
_SINGLES = Array("float32")


@summing
def _matrix_pull(known: Any, state: Floats, column: int, step: float) -> Any:
    return state[column]


@summing
def _matrix_push(known: Any, state: Floats, column: int, move: float) -> None:
    add_times(state, np.float32(move), known[column])


@summing
def _matrix_energy(known: Any, state: Floats, step: Floats) -> float:
    total = 0.0
    for column in range(len(step)):
        total += step[column] * state[column]
    return total


@summing
def _columns_pull(known: Any, state: Floats, column: int, step: float) -> Any:
    """The state is the change in each row's predictor and, last, their weighted mean."""
    rows, bounds, values, weights, means, ridge, weight = known
    total = ridge[column] * step - weight * means[column] * state[-1]
    for entry in range(np.uintp(bounds[column]), np.uintp(bounds[column + 1])):
        row = np.uintp(rows[entry])
        total += values[entry] * weights[row] * state[row]
    return total


@summing
def _columns_push(known: Any, state: Floats, column: int, move: float) -> None:
    rows, bounds, values, _, means, _, _ = known
    state[-1] += move * means[column]
    for entry in range(np.uintp(bounds[column]), np.uintp(bounds[column + 1])):
        state[np.uintp(rows[entry])] += move * values[entry]


@summing
def _columns_energy(known: Any, state: Floats, step: Floats) -> float:
    weights, ridge, total = known[3], known[5], 0.0
    for row in range(len(weights)):
        total += weights[row] * (state[row] - state[-1]) ** 2
    for column in range(len(step)):
        total += ridge[column] * step[column] ** 2
    return total


@summing
def _carry_on(now: Floats, before: Floats, momentum: float) -> None:
    for at in range(len(now)):
        now[at], before[at] = now[at] + momentum * (now[at] - before[at]), now[at]


@called
def _shuffle(order: Indices, draw: int) -> int:
    """With the numbers that follow `draw` in Lehmer's generator. It gives the last of them."""
    for place in range(1, len(order)):
        draw = draw * 48271 % _PRIME
        other = draw * (place + 1) >> 31
        order[place], order[other] = order[other], order[place]
    return draw


def _descent(pull: Any, push: Any, energy: Any, shuffles: bool) -> Callable[..., bool]:
    @called
    def descend(
        known: Any,
        state: Floats,
        last_state: Floats,
        point: Floats,
        curvatures: Floats,
        start: Floats,
        gradient: Floats,
        lasso: Floats,
        lower: Floats,
        upper: Floats,
        accuracy: float,
        fewest: int,
        sweeps: int,
    ) -> bool:
        """Write the minimum in `point`, and say whether it is near enough. Both states are zeros.

        It ends once the last third of its sweeps made under `accuracy` of the whole gain.
        Where columns nearly stand in for each other, plain sweeps creep. So each starts some way
        beyond the last, as in Nesterov's method, and that momentum is dropped if it leads uphill.
        """
        last_point, step, values = zeros(len(start)), zeros(len(start)), zeros(sweeps + 1)
        for column in range(len(start)):
            point[column] = last_point[column] = start[column]
        order = zero_indices(len(start))
        for column in range(len(start)):
            order[column] = column
        count, run, draw, is_done = 0, 0, 1, False
        for sweep in range(sweeps):
            momentum = max(run - 1, 0) / (run + 2)
            _carry_on(point, last_point, momentum)
            _carry_on(state, last_state, momentum)
            value, is_full = 0.0, sweep % _FULL_SWEEP == 0 or not run
            if shuffles and sweep >= _IN_ORDER:
                draw = _shuffle(order, draw)
            for column in order:
                old, first, curvature = point[column], start[column], curvatures[column]
                if curvature > 0 and (is_full or old or last_point[column]):
                    slope = gradient[column] + pull(known, state, column, old - first)
                    target = old - slope / curvature
                    size = max(abs(target) - lasso[column] / curvature, 0.0)
                    new = min(max(size if target > 0 else 0.0 - size, lower[column]), upper[column])
                    if new != old:
                        point[column] = new
                        push(known, state, column, new - old)
                step[column] = point[column] - first
                value += gradient[column] * step[column]
                value += lasso[column] * (abs(point[column]) - abs(first))
            value += energy(known, state, step) / 2
            if run > 1 and not value <= values[count]:
                _carry_on(point, last_point, -1.0)
                _carry_on(state, last_state, -1.0)
                run = 0
                continue
            run, count = run + 1, count + 1
            values[count] = value
            if count >= fewest and values[count * 2 // 3] - value <= accuracy * abs(value):
                is_done = True
                break
        release(last_point, step, values, order)
        return is_done

    return descend


_on_matrix = _descent(_matrix_pull, _matrix_push, _matrix_energy, shuffles=True)
_on_columns = _descent(_columns_pull, _columns_push, _columns_energy, shuffles=False)


@kernel((Array("float32", 2), _SINGLES, _SINGLES, *_PROBLEM))
def on_matrix(hessian: Floats, *others: Any) -> bool:
    """The float32 `hessian` is read once a sweep, so it pays to have it half the size."""
    return _on_matrix(hessian, *others)


_COLUMNS: Any = *[FLOATS] * 4, float, FLOATS, FLOATS, *_PROBLEM


@kernel(*((Array(index), Array(index), *_COLUMNS) for index in ("int32", "int64")))
def on_columns(
    rows: Indices,
    bounds: Indices,
    values: Floats,
    weights: Floats,
    means: Floats,
    ridge: Floats,
    weight: float,
    *others: Any,
) -> bool:
    """Where the Hessian is `ridge` plus the Gram matrix of some CSC columns about their `means`.

    It is never formed, so a sweep costs what the columns' entries do.
    """
    return _on_columns((rows, bounds, values, weights, means, ridge, weight), *others)
