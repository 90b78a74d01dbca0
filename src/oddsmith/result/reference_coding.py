"""A penalised model's coefficients, restated against the reference level and the reference class.

A penalty gives every level and every class a coefficient, and only their differences are odds
ratios. The restated coefficients give the same predictions.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from oddsmith.linalg.arrays import Floats
from oddsmith.terms.schema import Schema
from oddsmith.terms.term import Term

if TYPE_CHECKING:
    from oddsmith.result.result import Result


@dataclass
class _Block:
    """A term's coefficients, with an axis for the classes and one for each factor."""

    factors: dict[str, Term]
    values: Floats
    """The coefficients, with a place for every level, even one that has none."""

    def absorbs(self, labels: list[str]) -> bool:
        """Whether it can stand in for a term of these factors: its others' levels sum to 1."""
        others = (factor for label, factor in self.factors.items() if label not in labels)
        return self.factors.keys() >= {*labels} and all(each.categories for each in others)

    def add(self, labels: list[str], values: Floats) -> None:
        order = [1 + labels.index(label) for label in self.factors if label in labels]
        spread = [1 + axis for axis, label in enumerate(self.factors) if label not in labels]
        self.values += np.expand_dims(values.transpose(0, *order), spread)


def against_references(model: "Result") -> Floats:
    """The restated coefficients, in the shape of `model.estimates`."""
    estimates = model.estimates
    if model.distribution.by_class:
        estimates = estimates - estimates[model.outcome.reference_place]
    if not (model.l2 or model.l1) or model.schema.plain_columns is not None:
        return estimates
    return _against_first_levels(model.schema, np.atleast_2d(estimates)).reshape(estimates.shape)


def _against_first_levels(schema: Schema, estimates: Floats) -> Floats:
    positions = np.arange(estimates.shape[1])
    blocks = [_Block({}, estimates[:, 0].copy())] * schema.has_constant
    places = [np.array(0 if schema.intercept else -1)] * schema.has_constant
    for term, span in zip(schema.terms, schema.places, strict=True):
        # The first factor varies fastest, so it has the last axis.
        factors = term.factors[::-1]
        if not (term.categories or any(term.measurements)):
            continue
        # No interaction holds a number's indicator.
        shape = [each.width if each.categories else sum(each.measurements) for each in factors]
        own = positions[span][: np.prod(shape)].reshape(shape)
        omitted = [(sum(own.reference for own in each.categories), 0) for each in factors]
        own = np.pad(own, omitted, constant_values=-1) if np.any(omitted) else own
        values = np.where(own >= 0, estimates[:, own], 0.0)
        blocks.append(_Block({each.label: each for each in factors}, values))
        places.append(own)

    # What a term gives its first level moves to the earlier term that lacks only that factor.
    result = estimates.copy()
    while blocks:
        block, own = blocks.pop(), places.pop()
        for axis, (label, factor) in enumerate(block.factors.items(), start=1):
            rest = [other for other in block.factors if other != label]
            hosts = (each for each in blocks if each.absorbs(rest))
            if factor.categories and (host := next(hosts, None)):
                first = np.moveaxis(block.values, axis, 0)[0].copy()
                host.add(rest, first)
                block.values -= np.expand_dims(first, axis)
        result[:, own[own >= 0]] = block.values[:, own >= 0]
    return result
