"""The example studies, and R's fits to them."""

import numpy as np
import pandas as pd

from tests.samples import ROOT, reference

R = reference("designs")
FITS = R["fits"]


def study(name):
    return pd.read_csv(ROOT / "examples" / "studies" / f"{name}.csv")


def assert_as_in_r(model, name, within=1e-3):
    """Estimates and errors, in R's standard errors."""
    table, expected = model.coefficients(), FITS[name]
    errors = np.array(expected["error"])
    assert np.abs((table["estimate"] - expected["estimate"]) / errors).max() < within
    assert np.abs(table["std_error"] / errors - 1).max() < within


def coverage(fit, truth, runs):
    """The share of seeded runs whose interval holds each true value."""
    hits = []
    for seed in range(runs):
        table = fit(np.random.default_rng(seed)).coefficients().loc[list(truth)]
        hits.append(
            (table["lower"] < list(truth.values())) & (table["upper"] > list(truth.values()))
        )
    return np.mean(hits, axis=0)
