"""Which columns overlap, and which rows weigh most on a fit."""

from collections.abc import Callable
from dataclasses import replace
from operator import add

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from oddsmith.covariance.base import inverse_information
from oddsmith.covariance.forms import LowRank
from oddsmith.covariance.scores import Whitening
from oddsmith.errors import OddsmithError
from oddsmith.fitting.fit import exact_estimate
from oddsmith.fitting.frame import ModelFrame
from oddsmith.glm.dataset import Dataset
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.result.cautions import GIVEN_THE_BINS, is_tested_given_bins, require_unshrunk
from oddsmith.solve.rank import triangle
from oddsmith.terms.rows import Rows
from oddsmith.util.threads import computing


def variance_inflation(frame: ModelFrame) -> pd.DataFrame:
    """Fox and Monette's generalised VIF. `per_df`, its root of degree `df`, is like a plain one."""
    if not is_tested_given_bins(model := frame.model):
        require_unshrunk(model, "variance inflation factors")
    schema = model.schema
    with computing():
        estimate = exact_estimate(frame)
    assert estimate.root is not None
    root = estimate.root[:, 1:] - estimate.root[:, :1] if frame.family.by_class else estimate.root
    kept = np.ones(root.shape[1:], dtype=bool)
    kept[..., : schema.leading] = kept[..., len(schema.names) :] = False
    kept[..., list(estimate.aliased)] = False
    compared = replace(estimate, coefficients=np.zeros(kept.shape), root=root)
    slopes = inverse_information(compared).take(np.flatnonzero(kept))
    given_the_rest, columns = _given_the_rest(slopes), np.nonzero(kept)[-1]

    rows = {}
    for term, span in zip(schema.terms, schema.places, strict=True):
        own, inflation = np.flatnonzero((columns >= span.start) & (columns < span.stop)), np.nan
        if len(own):
            inflation = np.exp(slopes.take(own).log_determinant() - given_the_rest(own))
        rows[term.label] = len(own), inflation, inflation ** (1 / max(len(own), 1))
    table = pd.DataFrame(
        list(rows.values()), pd.Index(list(rows), name="term"), ["df", "vif", "per_df"]
    )
    return table.assign(note=GIVEN_THE_BINS) if schema.has_bins else table


def _given_the_rest(slopes: LowRank) -> Callable[[Indices], float]:
    """The log determinant of some coefficients' covariance, if the others were known."""
    everything = np.arange(len(slopes.diagonal))
    if slopes.diagonal.any():  # Many levels, whose inverse would be their square.
        whole = slopes.log_determinant()
        return lambda own: whole - slopes.take(np.delete(everything, own)).log_determinant()
    # That covariance is the inverse of a block of the inverse, so one factorisation serves all.
    root = solve_triangular(triangle(slopes.root), np.eye(len(everything))).T
    return lambda own: -replace(slopes, root=root).take(own).log_determinant()


def influence(frame: ModelFrame) -> pd.DataFrame:
    """Each row's leverage, Pearson residual and Cook's distance.

    A row counts with all its weight. It is known by its index, or else by its position.
    """
    require_unshrunk(model := frame.model, "influence measures")
    if model.distribution.by_class:
        raise OddsmithError(
            "Influence is for models of one equation. Fit one class against the rest."
        )
    if model.distribution.unit != "row" or model.pooling or model.correlation:
        raise OddsmithError(
            "Influence is for models of single, complete rows, with no ordered levels, groups, "
            "correlation or imputations. Look at it in such a fit."
        )
    with computing():
        whitening = Whitening.of(frame.family, exact_estimate(frame))
    # The scale of sampling weights means nothing, so each is taken against their mean.
    encode, unit = frame.encoder, frame.observations.row_weight
    scale = whitening.rank * (model.dispersion / unit if model.distribution.has_dispersion else 1.0)

    def sums(batch: Dataset) -> list[Floats]:
        rows, residual, second = whitening(batch)
        return [
            batch.weighted(np.array([second * whitening.variances(batch, rows), -residual, second]))
        ]

    def measures(used: Rows) -> list[pd.DataFrame]:
        places, owner = np.unique(used.one_outcome_each().positions(), return_inverse=True)
        with computing():
            by_row = np.hstack(whitening.total(encode(used), sums, add))
            leverage, score, variance = (np.bincount(owner, each) for each in by_row)
            pearson = score / np.sqrt(variance * unit)
            # A row that is fitted exactly, whatever its outcome, has no distance.
            left = np.where(leverage < 1 - 1e-9, 1 - leverage, np.nan)
            cook = (pearson / left) ** 2 * leverage / scale
        columns = {"leverage": leverage, "residual": pearson, "cooks_distance": cook}
        return [pd.DataFrame(columns, places)]

    found = pd.concat(frame.parts.reduce(measures, add))
    index = frame.source.header.index if frame.source.is_small else None
    return found if index is None else found.set_axis(index[found.index])
