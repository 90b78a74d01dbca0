"""The pass over a dense block as one compiled loop, which reads each row from memory once."""

from typing import TYPE_CHECKING, Any

import numpy as np

from oddsmith import native
from oddsmith.glm import families
from oddsmith.glm.dataset import Dataset
from oddsmith.glm.sums import Derivatives, HessianRequest
from oddsmith.linalg.arrays import NOTHING, Floats, for_kernel

if TYPE_CHECKING:
    from oddsmith.glm.families.base import Family

_NO_MATRIX = np.empty((0, 0))


def fused_derivatives(
    batch: Dataset, family: "Family", coefficients: Floats, request: HessianRequest | None
) -> Derivatives:
    """The same as `row_derivatives`. The other blocks enter the dense block's loop as an offset."""
    design, offset, response = batch.design, batch.offset, batch.response
    if design.others:
        predicted = design.predict_others(coefficients)
        offset = predicted if offset is None else predicted + offset
    # The kernel always has an intercept, so a design without one gives it a zero.
    width, skipped = design.dense.width, int(not design.intercept)
    nothing = _NO_MATRIX if family.by_class else NOTHING

    def padded(values: Floats) -> Floats:
        values = values[..., :width]
        return for_kernel(np.insert(values, 0, 0.0, axis=-1) if skipped else values)

    def by_row(is_needed: object) -> Floats:
        """Fresh memory costs more than the arithmetic does, so only what is read is written."""
        return np.empty(response.shape) if is_needed else nothing

    scales = None if request is None else request.scales
    moments = request is not None and request.has_moments
    is_measured = request and scales is not None and (design.others or not request.exact)
    residual, lengths = by_row(design.others), by_row(is_measured)
    found = np.empty((4, *response.shape[:-1], width + skipped + 1))
    dense, weights = design.dense.kernel_arguments(), for_kernel(batch.weights)
    factors = padded(coefficients), nothing if scales is None else padded(scales)
    if family.by_class:
        second, coupling = by_row(moments and design.others), by_row(request and request.rate)
        offset = nothing if offset is None else for_kernel(np.broadcast_to(offset, response.shape))
        given: Any = np.ascontiguousarray(response), weights, offset, *factors
        written: Any = residual, second, coupling, lengths
        loss = native.run("classes.derivatives", *dense, *given, *written, moments, found)
    else:
        second = coupling = by_row(request and (request.rate or design.others))
        which = families.COMPILED_LOSSES.index(family.loss_derivatives)
        given = which, for_kernel(response), weights, for_kernel(offset), *factors
        written = residual, second, lengths
        loss = native.run("dense.derivatives", *dense, *given, *written, moments, found)
    by_column = found[0, ..., skipped:-1], found[1:3, ..., skipped:-1]
    worst, longest = found[3].item(0), found[3].item(1)
    return Derivatives(loss, worst, residual, second, coupling, lengths, longest, *by_column)
