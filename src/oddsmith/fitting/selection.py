"""Which binned columns a card keeps. Validation repeats it, as it is part of learning the terms."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.linalg.arrays import Floats
from oddsmith.notes.fit import BinsLeftOut
from oddsmith.options import Spec
from oddsmith.terms.kinds.bins import Bins
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows
from oddsmith.terms.schema import Schema
from oddsmith.util.wording import quote


def selected(schema: Schema, sample: Rows, spec: Spec, notes: list[Any]) -> Schema:
    if not (schema.has_bins or schema.unused):
        raise OddsmithError(
            "min_iv, max_correlation and max_terms are for bins. Use scorecard=True."
        )
    ranked = sorted(schema.bins.values(), key=lambda term: -term.information_value)
    why = {
        term.column: f"its information value is under {spec.min_iv:g}"
        for term in ranked
        if term.information_value < spec.min_iv
    }
    ranked = [term for term in ranked if term.column not in why]
    if ranked[1:] and (spec.max_correlation < 1 or spec.max_terms):
        reader = Reader(sample.table)
        values = np.array([term.encode(reader).columns[0] for term in ranked])
        covariance = np.cov(values, aweights=sample.weight_values(), ddof=0)
        errors = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
        correlation, kept = covariance / errors / errors[:, None], list[int]()
        for at, term in enumerate(ranked):
            twin = max(kept, key=lambda other: abs(correlation[at, other]), default=None)
            if twin is None or abs(correlation[at, twin]) <= spec.max_correlation + 1e-12:
                kept.append(at)
            else:
                why[term.column] = (
                    f"it is correlated with {quote(ranked[twin].column)}, at "
                    f"{correlation[at, twin]:.2f}"
                )
        if spec.max_terms and len(kept) > spec.max_terms:
            # An information value is the distance between the two classes' mean evidence.
            gaps = np.array([ranked[at].information_value for at in kept]) / errors[kept]
            chosen = _forward(correlation[np.ix_(kept, kept)], gaps, spec.max_terms)
            rest = (ranked[at].column for place, at in enumerate(kept) if place not in chosen)
            why |= dict.fromkeys(rest, f"it adds less than the {len(chosen)} that max_terms keeps")
    if why:
        notes.append(BinsLeftOut(tuple(why)))
    return without(schema, why)


def without(schema: Schema, why: Mapping[str, str]) -> Schema:
    """With these binned columns unused, for these reasons."""
    gone = [term for term in schema.bins.values() if term.column in why]
    unused = (term.unused(why[term.column]) for term in gone)
    kept = [term for term in schema.terms if not (isinstance(term, Bins) and term.column in why)]
    return schema.changed(terms=kept, unused=(*schema.unused, *unused)) if gone else schema


def _forward(correlation: Floats, gaps: Floats, most: int) -> list[int]:
    """One at a time, whichever best tells the classes apart beyond those that are already in."""
    chosen: list[int] = []
    while len(chosen) < most:
        own = correlation.diagonal()
        gains = np.where(own > 1e-9, gaps / np.sqrt(np.maximum(own, 1e-9)), -np.inf)
        gains[chosen] = -np.inf
        if gains[at := int(gains.argmax())] == -np.inf:
            break
        chosen.append(at)
        shares = correlation[at] / own[at]
        gaps, correlation = (
            gaps - shares * gaps[at],
            correlation - np.outer(shares, correlation[at]),
        )
    return chosen
