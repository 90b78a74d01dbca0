"""Where the search for strengths starts: terms that have no penalty, and any too wide for it."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oddsmith.fitting.folds import folds_for
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.smooth.stage import FIRST_VARIANCES, Known, learnt_blocks, with_terms
from oddsmith.glm.penalties import Penalty
from oddsmith.glm.penalties.blocks import DiagonalBlock
from oddsmith.solve.default_solver import solve
from oddsmith.solve.estimate import Estimate
from oddsmith.solve.objective import Objective
from oddsmith.solve.separation.proof import Separation
from oddsmith.solve.tuning.search import tune
from oddsmith.terms.kinds.category import Category
from oddsmith.terms.kinds.interaction import crossed
from oddsmith.terms.kinds.smooth import LINE, Smooth
from oddsmith.terms.kinds.surface import Surface
from oddsmith.terms.kinds.tfidf import TfIdf
from oddsmith.terms.term import Term

# The search inverts a matrix many times, so it takes no more shrunk levels than this.
_MOST_LEVELS = 1200


class Separating(NamedTuple):
    separation: Separation
    names: tuple[str, ...]
    """Those of the coefficients that its columns are counted among."""

    def among(self, names: list[str]) -> Separation:
        columns = [names.index(self.names[at]) for at in self.separation.columns]
        return replace(self.separation, columns=np.array(columns, np.intp), directions=None)


def from_free_terms(
    frame: ModelFrame, plain: Callable[[ModelFrame], Estimate]
) -> tuple[Known, Separating | None]:
    """The plain fit of the columns that have no penalty, which finds any aliasing or separation."""
    schema = frame.schema
    is_free = np.ones(len(schema.names), dtype=bool)
    for block in learnt_blocks(frame):
        is_free[block.positions] = False
    pairs = zip(schema.terms, schema.places, strict=True)
    terms = [_as_lines(term) for term, span in pairs if is_free[span].any()]
    if not (terms or (frame.sample.offset and schema.has_constant)):
        return Known(), None
    free = with_terms(frame, terms)
    estimate, names = plain(free), free.schema.names
    prior, separation = estimate.weak_prior, estimate.separation
    known = Known(
        dict(zip(names, estimate.coefficients.T, strict=True)),
        aliased=frozenset(names[at] for at in estimate.aliased),
        weak_prior=prior,
        prior_names=tuple(names[at] for at in prior.positions) if prior else (),
    )
    return known, Separating(separation, tuple(names)) if separation else None


def with_wide_terms_held(frame: ModelFrame, known: Known, unit: float) -> Known:
    """Free text, and levels past the limit, share one ridge, which cross-validation chooses."""
    if not (held := _too_wide(frame)):
        return known
    terms = (each for each in frame.schema.terms if not isinstance(each, Surface))
    frame = with_terms(frame, list(map(_as_lines, terms))).with_spec(replace(frame.spec, l2="cv"))
    data, schema = frame.arranged, frame.schema
    is_held = np.zeros(len(schema.names), dtype=bool)
    for term, span in zip(schema.terms, schema.places, strict=True):
        is_held[span] = term.label in held
    blocks = learnt_blocks(frame)
    others = (
        DiagonalBlock(each.positions, each.weights, strength=unit / FIRST_VARIANCES[each.kind])
        for each in blocks
        if not is_held[each.positions[0]]
    )
    ridge = 2 * data.total_weight * is_held[data.design.positions]
    penalty = Penalty(ridge).with_blocks(others, data.design.positions)
    # Here a plain ridge will do for any ordinary term that is aliased or would be infinite.
    loose = np.flatnonzero(np.isin(schema.names, [*known.aliased, *known.prior_names]))
    if len(loose):
        steadying = DiagonalBlock(loose, np.ones(len(loose)), strength=unit)
        penalty = penalty.with_blocks([steadying], data.design.positions)
    choice = tune(Objective.of(data, frame.family, penalty), folds_for(frame), None, 0.0)
    estimate = solve(data, frame.family, penalty.scaled(choice.l2, 0.0), near=choice.start)
    firsts = (each.positions[0] for each in blocks if is_held[each.positions[0]])
    variance = unit / (2 * data.total_weight * choice.l2)
    return replace(
        known,
        coefficients=dict(zip(schema.names, estimate.coefficients.T, strict=True)),
        variances={schema.names[at]: variance for at in firsts},
        held=held,
    )


def _too_wide(frame: ModelFrame) -> frozenset[str]:
    """With one equation the widest category costs little, as its levels are eliminated."""
    terms, equations = frame.schema.terms, frame.outcome.equations
    categories = [each for each in terms if isinstance(each, Category) and each.shrunk]
    categories.sort(key=lambda each: each.width)
    if frame.family.unit == "row" and equations == 1:
        categories = categories[:-1]
    totals = np.cumsum([each.width * equations for each in categories])
    wide = (each for each, total in zip(categories, totals, strict=True) if total > _MOST_LEVELS)
    return frozenset(each.label for each in [*wide, *(e for e in terms if isinstance(e, TfIdf))])


def _as_lines(term: Term) -> Term:
    """With only the line of any curve in it."""
    return crossed(
        [
            each.keeping([part == LINE for part in each.parts])
            if isinstance(each, Smooth)
            else each
            for each in term.factors
        ]
    )
