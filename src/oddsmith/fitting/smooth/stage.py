"""One stage of a smooth fit: some terms on some rows, and the search for their strengths.

What a stage finds passes to the next by the names of coefficients, as the terms change.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from oddsmith.fitting.frame import ModelFrame
from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.penalties import Penalty
from oddsmith.glm.penalties.blocks import BlockKind, LearntBlock, WeakPrior
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.solve.marginal.search import Rules, Search
from oddsmith.solve.newton.start import cold_start
from oddsmith.solve.objective import Objective
from oddsmith.terms.kinds.numbers import Gap
from oddsmith.terms.kinds.smooth import Smooth
from oddsmith.terms.kinds.surface import Surface
from oddsmith.terms.kinds.tfidf import TfIdf
from oddsmith.terms.term import Term

PValues: TypeAlias = dict[str, float | None]

FIRST_VARIANCES: dict[BlockKind, float] = {"line": 0.1, "levels": 0.2, "gap": 0.5}
"""Blocks of these kinds are always in the model. Any other must wait to be admitted."""
_UNUSED = 0.03


@dataclass(frozen=True)
class Known:
    """What has been found so far, by the names of coefficients."""

    coefficients: Mapping[str, Floats] = field(default_factory=dict)
    variances: Mapping[str, float] = field(default_factory=dict)
    """Of each block, under the name of its first coefficient."""
    aliased: frozenset[str] = frozenset()
    weak_prior: WeakPrior | None = None
    prior_names: tuple[str, ...] = ()
    """The coefficients that the weak prior is on."""
    held: frozenset[str] = frozenset()
    """The labels of terms that are too wide for the search. They stay as they are in it."""


class Stage:
    def __init__(self, frame: ModelFrame, rules: Rules, known: Known) -> None:
        self.frame, self._known, schema = frame, known, frame.schema
        self._places = {name: place for place, name in enumerate(schema.names)}
        data, is_left_out = frame.arranged, np.zeros(len(schema.names), dtype=bool)
        start = self._known_coefficients(data)
        for term, span in zip(schema.terms, schema.places, strict=True):
            is_left_out[span] = term.label in known.held
        if known.held:
            data = _holding(data, start * is_left_out)
        is_left_out[[self._places[name] for name in known.aliased]] = True
        if is_left_out.any():
            data = data.select(np.flatnonzero(~is_left_out[data.design.positions]))
        self._positions = positions = data.design.positions
        self._columns = np.full(len(schema.names), -1)
        self._columns[positions] = np.arange(len(positions))

        penalty = Penalty.none(len(positions))
        if known.weak_prior:
            places = np.array([self._places[name] for name in known.prior_names])
            penalty = penalty.with_blocks([replace(known.weak_prior, positions=places)], positions)
        objective = Objective.of(data, frame.family, penalty)
        self.blocks = [each for each in learnt_blocks(frame) if not is_left_out[each.positions[0]]]
        self._firsts = [schema.names[each.positions[0]] for each in self.blocks]
        variances = [
            known.variances.get(name, FIRST_VARIANCES.get(each.kind, 0.0))
            for name, each in zip(self._firsts, self.blocks, strict=True)
        ]
        self.search = Search(
            objective,
            rules,
            [self._columns[each.positions] for each in self.blocks],
            [each.kind for each in self.blocks],
            [each.leading for each in self.blocks],
            np.array(variances),
            data.design.working(start)
            if known.coefficients
            else cold_start(replace(objective, allows_matrix=False)),
        )

    def _known_coefficients(self, data: RowSource) -> Floats:
        """In the model's order, with zero for any that is new."""
        known, nothing = self._known.coefficients, np.zeros(data.shape[:-1])
        return np.array([known.get(name, nothing) for name in self._places]).T

    @property
    def known(self) -> Known:
        search, names, before = self.search, self.frame.schema.names, self._known
        user = search.objective.to_user(search.coefficients)
        found = zip(map(names.__getitem__, self._positions.tolist()), user.T, strict=True)
        variances = zip(self._firsts, search.variances.tolist(), strict=True)
        return replace(
            before,
            coefficients={**before.coefficients, **dict(found)},
            variances={**before.variances, **dict(variances)},
        )

    def columns_named(self, names: Iterable[str]) -> Indices:
        return self._columns[[self._places[name] for name in names]]

    def by_term(self) -> dict[str, Indices]:
        """The columns of the search that each term has."""
        pairs = zip(self.frame.schema.terms, self.frame.schema.places, strict=True)
        return {each.label: self._columns[span][self._columns[span] >= 0] for each, span in pairs}

    def terms_in_use(self) -> list[Term]:
        """Without the parts of curves, and the pairs that were tried, that still wait."""
        schema = self.frame.schema
        is_used: Mask = np.ones(len(self._columns), dtype=bool)
        for place in np.flatnonzero(self.search.variances == 0).tolist():
            is_used[self.blocks[place].positions] = False
        for block, columns in zip(self.blocks, self.search.blocks, strict=True):
            # A curve loses its bends from the first that has next to no freedom.
            if block.kind == "curve" and is_used[block.positions[0]]:
                freedom = self.search.freedom[columns[1:]]
                is_spent = np.logical_or.accumulate((freedom > 0) & (freedom < _UNUSED))
                is_used[block.positions[1:]] = ~is_spent
        terms: list[Term] = []
        for term, span in zip(schema.terms, schema.places, strict=True):
            if isinstance(term, Smooth):
                terms.append(term.keeping(is_used[span].tolist()))
            elif not is_found(term) or is_used[span].any():
                terms.append(term)
        return terms


def is_found(term: Term) -> bool:
    return isinstance(term, Surface) and term.found


def with_terms(frame: ModelFrame, terms: Sequence[Term]) -> ModelFrame:
    return frame.with_schema(frame.schema.changed(terms=terms))


def learnt_blocks(frame: ModelFrame) -> list[LearntBlock]:
    """Those of its terms, and of any text. A flexible fit also shrinks what each gap is worth."""
    schema = frame.schema
    blocks = [each for each in schema.penalty_blocks if isinstance(each, LearntBlock)]
    for term, span in zip(schema.terms, schema.places, strict=True):
        if isinstance(term, TfIdf) and term.width:
            blocks.append(LearntBlock.of(range(span.start, span.stop), "levels"))
        elif isinstance(term, Gap) and frame.spec.flexible:
            blocks.append(LearntBlock.of([span.start], "gap"))
    return blocks


def _holding(data: RowSource, coefficients: Floats) -> RowSource:
    """With the effect of these coefficients added to the offset."""

    def held(part: Dataset) -> Dataset:
        return replace(part, offset=part.predictor(part.design.working(coefficients)))

    return data.redesigned(held)
