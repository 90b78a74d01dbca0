"""Real tables, with what R makes of them by `tests/reference/studies.R`."""

import json

import numpy as np
import pandas as pd

from tests.samples import ROOT

R = json.loads((ROOT / "tests" / "reference" / "studies.json").read_text())


def path_of(name):
    return ROOT / "examples" / ("" if name == "rotterdam" else "studies") / f"{name}.csv"


def table(name):
    return pd.read_csv(path_of(name))


def repeated(rows, name):
    return rows.loc[rows.index.repeat(rows[name])].drop(columns=name).reset_index(drop=True)


def with_gaps(rows, name, share=0.2):
    return rows.assign(
        **{name: rows[name].mask(np.random.default_rng(0).random(len(rows)) < share)}
    )
