"""What only an ordinal model has: each level's risk, and the test of proportional odds."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from oddsmith.errors import OddsmithError
from oddsmith.fitting.frame import ModelFrame
from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.families.ordinal import Ordinal, at_cuts
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.result.cautions import require_likelihood
from oddsmith.result.result import Result
from oddsmith.solve.newton.loop import Start, minimize
from oddsmith.solve.newton.start import cold_start
from oddsmith.solve.objective import Objective
from oddsmith.solve.rank import find_dependencies
from oddsmith.util.memory import require_memory
from oddsmith.util.threads import computing

# In standard errors. Only the likelihood is wanted, which has a limit where a coefficient has none.
_ROUGH = 1e-4


def level_risks(model: Result, predictor: Floats) -> tuple[Floats, Floats]:
    """The risk of each level or band, and its slopes in the cut below it and the cut above.

    Its slope in the predictor is minus their sum.
    """
    family = model.distribution
    assert isinstance(family, Ordinal)
    risks = np.exp(model.judged_predictor(predictor))
    return risks, family.risk_slopes(predictor, model.outcome.band_cuts)


def with_cuts(model: Result, level: int, slopes: Floats, gradients: Any) -> Floats:
    """Rows of gradients in the other coefficients, with a level's two `slopes` put in."""
    for side, at in enumerate((level - 1, level)):
        if 0 <= at < len(places := model.outcome.band_cuts):
            gradients[..., places[at]] = slopes[side]
    return gradients


def proportional_odds_test(frame: ModelFrame) -> pd.DataFrame:
    """Each term is given its own coefficients at every cut, as by R's `nominal_test`."""
    model = frame.model
    require_likelihood(model, "test of proportional odds")
    cuts, schema = len(model.outcome.band_cuts), model.schema
    estimated = np.flatnonzero(~np.isin(model.names, model.aliased))
    rows = frame.encoded.select(np.flatnonzero(np.isin(frame.encoded.design.positions, estimated)))
    found = {}
    with computing():
        data = rows.map(partial(_in_bands, model.outcome.band_cuts, schema.leading))
        null = Objective.of(data, frame.family)
        best = minimize(null, Start(cold_start(null)), rough=_ROUGH)
        for term, span in zip(schema.terms, schema.places, strict=True):
            own = estimated[(estimated >= span.start) & (estimated < span.stop)]
            wide = data.redesigned(partial(_varying, cuts, own - schema.leading + cuts))
            found[term.label] = _gain(wide, frame, best) if len(own) and cuts > 1 else (0, np.nan)
    table = pd.DataFrame(found.values(), pd.Index(list(found), name="term"), ["df", "statistic"])
    return table.assign(p_value=chdtrc(table["df"], table["statistic"]))


def _gain(wide: RowSource, frame: ModelFrame, null: Any) -> tuple[int, float]:
    wide = wide.select(np.delete(np.arange(wide.design.width), find_dependencies(wide).aliased))
    extra = wide.design.width - len(null.coefficients)
    start = Start(np.pad(null.coefficients, (0, extra)))
    try:
        best = minimize(replace(Objective.of(wide, frame.family), large=True), start, rough=_ROUGH)
    except OddsmithError:
        return extra, np.nan
    return extra, max(2 * (null.loss - best.loss), 0.0)


def _in_bands(ends: Indices, leading: int, part: Dataset) -> Dataset:
    design = replace(part.design, positions=part.design.positions - leading + len(ends))
    banded = replace(part, design=design, response=1.0 * np.searchsorted(ends, part.response))
    return at_cuts(len(ends), False, banded)


def _varying(cuts: int, positions: Indices, part: Dataset) -> Dataset:
    """The design with those columns repeated for each cut but the first.

    The distance between two cuts then differs from case to case.
    """
    design, size = part.design, part.design.width + cuts * len(positions)
    require_memory(24 * design.rows * size, "The test of proportional odds", "Group rare levels.")
    values = design.array()
    own = values[:, np.isin(design.positions, positions)]
    at_each = -values[:, (design.positions > 0) & (design.positions < cuts)]
    values = np.hstack([values, (at_each[:, :, None] * own[:, None]).reshape(design.rows, -1)])
    return replace(part, design=Design.of(Dense(values)), links=part.owners)
