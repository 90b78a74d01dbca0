"""The two cohorts of the examples, and what R reports of them."""

import pandas as pd

import oddsmith
from tests.samples import ROOT, reference

R = reference("papers")
OWN, OTHER = (pd.read_csv(ROOT / "examples" / f"{name}.csv") for name in ("rotterdam", "gbsg"))


def fitted(formula=R["formula"], **options):
    return oddsmith.fit(OWN, formula=formula, family="binomial", **options)
