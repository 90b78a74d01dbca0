"""How much each term matters: the spread of its part of the predictor."""

from collections.abc import Iterator
from math import nan
from typing import NamedTuple

import numpy as np

from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.matrix import Design
from oddsmith.result.result import Result
from oddsmith.terms.kinds.category import Category
from oddsmith.terms.term import Term


class Ranked(NamedTuple):
    term: Term
    span: slice
    importance: float
    """NaN if the model did not keep it."""
    edf: float


def by_importance(model: Result, spreads: tuple[float, ...] | None = None) -> list[Ranked]:
    """Its terms, the most important first. `spreads` stand in for those of the training rows."""
    schema, differences = model.schema, _differences(model)
    spreads = spreads or model.statistics.spreads or (nan,) * len(schema.terms)
    found = [
        Ranked(term, span, spread * float(np.linalg.norm(differences[:, span])), edf)
        for term, span, spread, edf in zip(
            schema.terms, schema.places, spreads, _freedom(model), strict=True
        )
    ]
    return sorted(found, key=lambda each: -float(f"{np.nan_to_num(each.importance):.9g}"))


def spreads_of(
    model: Result, design: Design, weights: Floats | None, are_own: bool
) -> tuple[float, ...]:
    """`Statistics.spreads`, in these rows. If they `are_own`, a category knows its shares."""
    schema, differences = model.schema, _differences(model)
    shares = np.full(design.rows, 1 / design.rows) if weights is None else weights / weights.sum()
    columns = np.full(len(schema.names), -1)
    columns[design.positions[design.positions < len(columns)]] = np.arange(design.width)
    # The intercept is no term, so the dense entries can be read where they lie.
    dense, columns = design.dense.about(None).entries(), columns - design.intercept
    singles = [columns[span.start] for span in schema.places if span.stop == span.start + 1]
    singles = [each for each in singles if each < dense.shape[1]]
    alone = dict(zip(singles, np.sqrt(_variances(dense.T[singles], shares)).tolist(), strict=True))

    def spread(term: Term, span: slice) -> float:
        own, coefficients = columns[span], differences[:, span]
        if len(own) == 1 and own[0] in alone:
            return float(alone[own[0]])
        if not (length := float(np.linalg.norm(coefficients))):
            return 0.0
        if are_own and isinstance(term, Category):
            effects: Floats = np.zeros((len(coefficients), len(term.levels)))
            effects[:, term.reference :] = coefficients
            return float(np.sqrt(_variances(effects, np.array(term.shares)).sum())) / length
        order = np.argsort(own)
        if own[order[-1]] < dense.shape[1]:
            effects = coefficients @ dense[:, own].T
        else:
            effects = design.select(own[order] + design.intercept).predict(coefficients[:, order])
        return float(np.sqrt(_variances(effects, shares).sum())) / length

    with np.errstate(all="ignore"):
        found = [spread(*each) for each in zip(schema.terms, schema.places, strict=True)]
    return tuple(each if np.isfinite(each) else 0.0 for each in found)


def _variances(lines: Floats, shares: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.square(lines - (lines @ shares)[:, None]) @ shares


def _differences(model: Result) -> Floats:
    """A row of coefficients for each equation.

    Those of several classes are scaled so that their squares add up to the mean square of the log
    odds of one class against another.
    """
    estimates = model.estimates
    if estimates.ndim == 1:
        return estimates[None]
    return (estimates - estimates.mean(axis=0)) * np.sqrt(2 / (len(estimates) - 1))


def _freedom(model: Result) -> Iterator[float]:
    """Without a penalty, a term's count of coefficients. A ridge's is not worked out."""
    aliased = set(model.aliased_names)
    for term, span in zip(model.schema.terms, model.schema.places, strict=True):
        if model.smoothing:
            fit = model.smoothing.terms.get(term.label)
            yield fit.edf if fit else nan
        elif model.l2:
            yield nan
        elif model.l1:
            yield float(np.count_nonzero(model.estimates[..., span]))
        else:
            lost = len(aliased.intersection(term.names)) if aliased else 0
            yield float(model.equations * (term.width - lost))
