"""Rows as the solvers see them."""

from dataclasses import dataclass, replace
from functools import partial
from math import prod

import numpy as np

from oddsmith.data import Data, InMemory
from oddsmith.fitting.census import Census, surveyed
from oddsmith.fitting.keys import cluster_keys, label_keys
from oddsmith.fitting.training import Training
from oddsmith.fitting.usable import usable
from oddsmith.glm.families.grouped import Grouped
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.options import Missing, Spec, Unseen
from oddsmith.solve.objective import MOST_FOR_A_MATRIX
from oddsmith.solve.passes.cuts import at_cuts
from oddsmith.solve.passes.dataset import Dataset, Source
from oddsmith.solve.passes.device import moved
from oddsmith.solve.passes.groups import in_groups
from oddsmith.solve.passes.stream import Outline, Stream, Totals
from oddsmith.solve.tuning.folds import case_keys
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows
from oddsmith.terms.schema import Schema
from oddsmith.util.memory import require_memory
from oddsmith.util.threads import available_threads

TOO_SMALL_FOR_THREADS = 2**14
_OUTLINED_ROWS, _LONG_PART = 256, 2**13


@dataclass(frozen=True)
class Encoder:
    """Of one part. It holds next to no rows."""

    schema: Schema
    outcome: Outcome
    is_sampled: bool
    missing: Missing
    like: Design | None = None
    """Whose blocks and centres every part is to have."""
    unseen: Unseen = "error"
    takes_matrix: bool = False
    """Whether a table's array is its design, unseen."""

    def __call__(self, used: Rows) -> Dataset:
        rows = used.one_outcome_each()
        if self.takes_matrix:
            design = Design.of(Dense(rows.table.matrix, intercept=True), whole=self.like)
        else:
            reader = Reader(rows.table, self.missing, self.unseen)
            design = self.schema.design(reader, like=self.like)
        design = design if self.like is None else _laid_out(design, self.like)
        return self.around(design, rows, used)

    def matching(self, sample: Dataset, count: int) -> "Encoder":
        """For the parts of so many rows, which are all to be laid out as their sample is."""
        return replace(self, like=Outline.like(sample.design.take(slice(0, _OUTLINED_ROWS)), count))

    def around(self, design: Design, rows: Rows, used: Rows, threads: int = 1) -> Dataset:
        """`rows` are those `used`, with one outcome each."""
        links = label_keys(rows.sets)
        numbered = used.others is not None or rows.table.positions is not None
        # A row of trials is one unit to a sandwich, as in R. But risk ratios rest on the spread of
        # the trials themselves, which a table with a row for each group would hide.
        is_by_trial = bool(self.outcome.counted) and not self.is_sampled
        copies = None if rows.copies is None or is_by_trial else rows.copies.numbers()
        return Dataset(
            design,
            self.outcome.response(rows.target),
            rows.weight_values(),
            rows.offset_values(),
            threads,
            clusters=cluster_keys(rows),
            groups=label_keys(rows.groups) if links is None else links,
            cases=used.sampled_cases() if self.is_sampled else None,
            owners=rows.positions() if numbered and not (is_by_trial and rows.copies) else None,
            copies=copies,
            strata=label_keys(rows.strata),
            links=links,
            times=rows.time_values(),
        )


def _laid_out(design: Design, like: Design) -> Design:
    """A category is coded, sparse or dense as its gaps call for, and parts differ in their gaps."""
    width = like.dense.width
    if design.dense.width != width or not np.array_equal(design.positions, like.positions):
        from scipy import sparse

        from oddsmith.linalg.sparse import Sparse

        order = np.argsort(design.positions)[like.positions - like.positions.min()]
        columns = sparse.csr_array(design.matrix())[:, order]
        dense = Dense(columns[:, like.intercept : width].toarray(order="F"), like.intercept)
        others = [Sparse(columns[:, width:].sorted_indices())] if like.others else []
        design = Design.of(dense, others, like.positions, like)
    return replace(design, dense=design.dense.about(like.dense.center))


def arranged(rows: Source, training: Training, outcome: Outcome, spec: Spec) -> Source:
    """In the units of the likelihood, from a `dataset`."""
    if isinstance(family := outcome.distribution, Grouped):
        return rows.map(partial(in_groups, family))
    if not outcome.is_ordered:
        return rows
    # A sandwich needs the whole of the cuts' covariance.
    is_robust = spec.covariance or rows.sample.clusters is not None or training.is_sampled(spec)
    if spec.penalized and rows.sample.groups is None and rows.sample.clusters is None:
        rows = rows.map(lambda part: replace(part, groups=case_keys(part)))  # For the folds.
    return rows.map(partial(at_cuts, len(outcome.classes) - 1, not is_robust))


def dataset(training: Training, outcome: Outcome, spec: Spec) -> Source:
    design, parts, threads = training.design(spec), training.parts, spec.threads or 1
    if spec.threads is None and design.stored > TOO_SMALL_FOR_THREADS:
        threads = available_threads()
    own = Encoder(training.schema, outcome, training.is_sampled(spec), spec.missing)
    used = parts.part if isinstance(parts, InMemory) else training.sample
    sample = own.around(design, training.sample, used, threads)
    size = prod(sample.shape)
    # Secants and each batch's sums; vectors over the rows; and any Hessians and their factors.
    needed = 8 * (60 * size + 4 * sample.response.size + (size <= MOST_FOR_A_MATRIX) * 6 * size**2)
    what = f"A fit of {size:,} coefficients to {training.count:,} rows"
    require_memory(needed, what, "Use fewer columns, levels, classes or rows.")
    if isinstance(parts, InMemory):
        return moved(sample, spec.device) if spec.on_device or design.dense.on_device else sample
    own = replace(own, takes_matrix=training.ready is not None)
    stream = _stream(parts, own, sample, training.census)
    return stream.map(lambda part: moved(part, spec.device)) if spec.on_device else stream


def held_out(
    parts: Data[Rows], schema: Schema, outcome: Outcome, spec: Spec, unseen: Unseen = "average"
) -> Source:
    """Other rows than training's, which may have levels that it lacked."""
    parts, own = usable(parts, [], outcome.classes), Encoder(schema, outcome, False, spec.missing)
    own = replace(own, unseen=unseen)
    census, drawn = surveyed(parts, [])
    sample = replace(own(drawn), threads=spec.threads or available_threads())
    return sample if isinstance(parts, InMemory) else _stream(parts, own, sample, census)


def _stream(used: Data[Rows], encoder: Encoder, sample: Dataset, census: Census) -> Stream:
    weights = census.outcomes.weight_values()
    assert weights is not None
    totals = None
    if not encoder.outcome.is_ordered:  # A census does not keep every one of many levels.
        response = encoder.outcome.response(census.outcomes.target) @ weights
        totals = Totals(float(weights.sum()), census.lightest, response)
    parts = used.map(encoder.matching(sample, census.rows))
    # Setting long columns of plain numbers side by side is quicker than writing them out again.
    is_light = encoder.schema.plain_columns and census.rows >= _LONG_PART * census.parts
    return Stream(parts if is_light else parts.kept(), sample, census.cases, totals)
