"""A model's coefficients in scikit-learn's layout: one for each numeric feature."""

from collections.abc import Sequence

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.terms.inputs import inputs_of
from oddsmith.terms.schema import Schema


def slopes_of(
    schema: Schema, features: Sequence[str], estimates: Floats
) -> tuple[list[str], Floats]:
    """The numeric features, and their coefficients. One that had no values gets 0."""
    if schema.plain_columns is not None and len(schema.plain_columns) == len(features):
        return list(features), estimates[..., 1:].copy()
    labelled = {name for name, each in inputs_of(schema).items() if each.kind != "number"}
    names = [name for name in features if name not in labelled]
    places = {name: place for place, name in enumerate(schema.names) if place}
    found = np.array([places.get(name, 0) for name in names], dtype=np.intp)
    return names, np.where(found > 0, estimates[..., found], 0.0)
