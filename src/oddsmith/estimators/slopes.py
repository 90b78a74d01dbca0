"""A model's coefficients in scikit-learn's layout: one for each feature."""

from collections.abc import Sequence

import numpy as np

from oddsmith.linalg.arrays import Floats
from oddsmith.terms.schema import Schema


def slopes_of(
    schema: Schema, features: Sequence[str], estimates: Floats
) -> tuple[list[str], Floats]:
    """A coefficient for each feature, and its name. A feature that had no values gets 0.

    A category gets that of its level of the greatest size. Selectors look at sizes, and this one
    is 0 only if the whole category has no effect.
    """
    if schema.plain_columns is not None and len(schema.plain_columns) == len(features):
        return list(features), estimates[..., 1:].copy()
    sizes, places = np.abs(estimates).reshape(-1, estimates.shape[-1]).max(axis=0), {}
    for term, span in zip(schema.terms, schema.places, strict=True):
        if term.inputs() and term.width:
            places[term.label] = span.start + int(sizes[span].argmax() if term.has_levels else 0)
    names = [schema.names[places[name]] if name in places else name for name in features]
    found = np.array([places.get(name, -1) for name in features], dtype=np.intp)
    return names, np.where(found >= 0, estimates[..., found], 0.0)
