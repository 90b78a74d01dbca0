"""Which columns overlap, and which rows weigh most on a fit."""

from operator import add

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from oddsmith.analysis.study import Study, require_errors
from oddsmith.covariance.scores import Whitening
from oddsmith.errors import OddsmithError
from oddsmith.solvers.passes.workers import computing
from oddsmith.solvers.rank import triangle
from oddsmith.terms.rows import Rows


def variance_inflation(study: Study) -> pd.DataFrame:
    """Fox and Monette's. `per_df` is its root of degree `df`, comparable with an ordinary VIF."""
    require_errors(model := study.model, "variance inflation factors")
    schema = model.schema
    with computing():
        estimate = study.estimate
    assert estimate.root is not None
    root, kept = estimate.root, np.ones(len(model.names), dtype=bool)
    root = root[:, 1:] - root[:, :1] if root.ndim > 2 else root[:, None]
    kept[: schema.intercept] = kept[list(estimate.aliased)] = False
    # Square roots of the slopes' covariance and of its inverse, so that no digits are squared away.
    upper = triangle(root[..., kept].reshape(len(root), -1))
    inverse, places = solve_triangular(upper, np.eye(len(upper))).T, np.cumsum(kept) - 1

    rows = {}
    for term, span in zip(schema.terms, schema.places, strict=True):
        own = (places[span][kept[span]] + kept.sum() * np.arange(root.shape[1])[:, None]).ravel()
        inflation = np.nan
        if len(own):  # The product of the determinants of its blocks of the two.
            sides = np.array([triangle(each[:, own]).diagonal() for each in (upper, inverse)])
            inflation = np.exp(2 * np.log(np.abs(sides)).sum())
        rows[term.label] = len(own), inflation, inflation ** (1 / max(len(own), 1))
    return pd.DataFrame(
        list(rows.values()), pd.Index(list(rows), name="term"), ["df", "vif", "per_df"]
    )


def influence(study: Study) -> pd.DataFrame:
    """A row counts whole, with all its weight. It is known by its index, or else its position."""
    require_errors(model := study.model, "influence measures")
    if model.distribution.by_class:
        raise OddsmithError(
            "Influence is for logistic and linear models. Fit one class against the rest."
        )
    with computing():
        whitening = Whitening.of(study.family, study.estimate)
    encode, dispersion = study.encode, model.dispersion

    def measures(used: Rows) -> list[pd.DataFrame]:
        places, owner = np.unique(used.one_outcome_each().positions(), return_inverse=True)
        with computing():
            rows, residual, second = whitening(part := encode(used))
            leverage, score, variance = (
                np.bincount(owner, part.weighted(each))
                for each in (second * np.sum(rows**2, axis=0), -residual, second)
            )
            pearson = score / np.sqrt(variance)
            cook = (pearson / (1 - leverage)) ** 2 * leverage / (dispersion * len(rows))
        columns = {"leverage": leverage, "residual": pearson, "cooks_distance": cook}
        return [pd.DataFrame(columns, places)]

    found = pd.concat(study.training.parts.reduce(measures, add))
    index = study.source.header.index if study.source.is_small else None
    return found if index is None else found.set_axis(index[found.index])
