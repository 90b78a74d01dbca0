"""How any rows fall into a scorecard's bins, and how many of them there are bad."""

import numpy as np

from oddsmith.data import added
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.scoring import as_cases
from oddsmith.linalg.arrays import Floats
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows


def bin_counts(frame: ModelFrame) -> list[Floats]:
    """For each binned column, the weight of the rows and of the events at each of its `values`."""
    model = frame.model

    def of(used: Rows) -> list[Floats]:
        rows = as_cases(model.outcome, frame.population, used).one_outcome_each()
        weights, reader = rows.weight_values(), Reader(rows.table, "fill", "average")
        both = np.array([np.ones(rows.table.rows), model.outcome.response(rows.target)])
        both *= 1.0 if weights is None else weights
        found = ((term.positions(reader), len(term.values)) for term in model.schema.bins.values())
        return [np.array([np.bincount(at, each, size) for each in both]) for at, size in found]

    return list(frame.parts.reduce(of, added))
