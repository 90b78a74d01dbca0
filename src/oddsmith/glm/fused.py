"""The pass over a dense block as one compiled loop, which reads each row from memory once."""

import numpy as np

from oddsmith import native
from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families import COMPILED_LOSSES, Family
from oddsmith.glm.sums import Derivatives, HessianRequest
from oddsmith.linalg.arrays import NOTHING, Floats, for_kernel


def fused_derivatives(
    batch: Dataset, family: Family, coefficients: Floats, request: HessianRequest | None
) -> Derivatives:
    """The same as `row_derivatives`. The other blocks enter the dense block's loop as an offset."""
    design, offset = batch.design, batch.offset
    if design.others:
        offset = design.predict_others(coefficients) + (0.0 if offset is None else offset)
    # The kernel always has an intercept, so a design without one gives it a zero.
    rows, width, skipped = design.rows, design.dense.width, int(not design.intercept)

    def padded(values: Floats) -> Floats:
        return for_kernel(np.r_[0.0, values[:width]] if skipped else values[:width])

    # Fresh memory costs more than the arithmetic does, so only what will be read is written.
    scales = None if request is None else request.scales
    residual = np.empty(rows) if design.others else NOTHING
    second = np.empty(rows) if request else NOTHING
    lengths = NOTHING if scales is None else np.empty(rows)
    found = np.empty((4, width + skipped))
    loss = native.run(
        "dense.derivatives",
        *design.dense.kernel_arguments(),
        COMPILED_LOSSES.index(family.loss_derivatives),
        for_kernel(batch.response),
        for_kernel(batch.weights),
        for_kernel(offset),
        padded(coefficients),
        NOTHING if scales is None else padded(scales),
        residual,
        second,
        lengths,
        request is not None and request.has_moments,
        found,
    )
    by_column = found[0, skipped:], found[1, skipped:], found[2, skipped:]
    return Derivatives(loss, found[3, 0], residual, second, second, lengths, *by_column)
