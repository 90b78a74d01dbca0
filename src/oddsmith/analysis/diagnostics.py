"""Which columns overlap, and which rows weigh most on a fit."""

from operator import add
from typing import Any

import numpy as np
import pandas as pd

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
    if root.ndim > 2:
        root = root[:, 1:] - root[:, :1]
    kept[: schema.intercept] = kept[list(estimate.aliased)] = False

    def log_volume(columns: Any) -> float:
        # Of the confidence ellipsoid of these coefficients, by QR so that no digits are squared
        # away.
        part = root[..., columns].reshape(len(root), -1)
        return 2 * float(np.log(np.abs(triangle(part).diagonal())).sum())

    rows, whole = {}, log_volume(kept)
    for term, span in zip(schema.terms, schema.places, strict=True):
        own = np.zeros_like(kept)
        own[span] = kept[span]
        df = root[0][..., own].size
        inflation = np.exp(log_volume(own) + log_volume(kept & ~own) - whole) if df else np.nan
        rows[term.label] = df, inflation, inflation ** (1 / max(df, 1))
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
