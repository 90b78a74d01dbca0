"""Encoding a frame's rows as the arrays that the solvers see."""

from dataclasses import dataclass, replace
from hashlib import blake2b
from math import prod

import numpy as np

from oddsmith.data import Data, InMemory
from oddsmith.fitting.first_pass import FirstPass, first_pass
from oddsmith.fitting.row_selection import usable_rows
from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.device import moved
from oddsmith.glm.families.base import Family
from oddsmith.glm.stream import Outline, Stream, Totals
from oddsmith.io.columns import Column, Labels
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.options import Missing, Spec, Unseen
from oddsmith.solve.objective import MOST_FOR_A_MATRIX
from oddsmith.solve.tuning.folds import Copies, bits, is_grouped, scrambled
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows, read_groups
from oddsmith.terms.schema import Schema
from oddsmith.util.memory import require_memory
from oddsmith.util.threads import available_threads

TOO_SMALL_FOR_THREADS = 2**14
_OUTLINED_ROWS, _LONG_PART = 256, 2**13


@dataclass(frozen=True)
class Encoder:
    """It encodes one part at a time. It holds next to no rows, so it can go to another process."""

    schema: Schema
    outcome: Outcome
    is_sampled: bool
    missing: Missing
    like: Design | None = None
    """A design whose blocks and centres every part is to have."""
    unseen: Unseen = "error"
    takes_matrix: bool = False
    """Whether a table's array is taken as its design, without being looked through."""

    def __call__(self, used: Rows) -> Dataset:
        rows = used.one_outcome_each()
        if self.takes_matrix:
            design = Design.of(Dense(rows.table.matrix, intercept=True), whole=self.like)
        else:
            reader = Reader(rows.table, self.missing, self.unseen)
            design = self.schema.design(reader, like=self.like)
        design = design if self.like is None else design.stored_like(self.like)
        return self.with_design(design, rows, used)

    def matching(self, sample: Dataset, count: int) -> "Encoder":
        """One that lays out every part as the `sample` is. There are `count` rows in all."""
        return replace(self, like=Outline.like(sample.design.take(slice(0, _OUTLINED_ROWS)), count))

    def with_design(self, design: Design, rows: Rows, used: Rows, threads: int = 1) -> Dataset:
        """`rows` are those `used`, with one outcome each."""
        links = label_keys(rows.sets)
        numbered = used.others is not None or rows.table.positions is not None
        return Dataset(
            design,
            self.outcome.response(rows.target),
            rows.weight_values(),
            rows.offset_values(),
            threads,
            clusters=cluster_keys(rows),
            groups=label_keys(rows.groups) if links is None else links,
            cases=used.sampled_cases() if self.is_sampled else None,
            owners=rows.positions() if numbered else None,
            copies=None if rows.copies is None else rows.copies.numbers(),
            strata=label_keys(rows.strata),
            links=links,
            times=_times(rows),
        )


def _times(rows: Rows) -> Floats | None:
    """A group takes the time of its last row, so no fold splits it or is fitted to the future."""
    times = rows.time_values()
    if times is None or rows.sets is None:
        return times
    groups = read_groups(rows.sets)
    latest = np.full(groups.max() + 1, -np.inf)
    np.maximum.at(latest, groups, times)
    return latest[groups]


def sample_design_matrix(schema: Schema, sample: Rows, spec: Spec) -> Design:
    design = schema.design(Reader(sample.table, spec.missing), spec.threads or available_threads())
    return design.centered(design.medians())


def encoded_rows(
    encoder: Encoder, parts: Data[Rows], counted: FirstPass, design: Design, spec: Spec
) -> RowSource:
    """All the rows of a fit, given the `design` of their sample."""
    threads = spec.threads or 1
    if spec.threads is None and design.stored > TOO_SMALL_FOR_THREADS:
        threads = available_threads()
    used = parts.part if isinstance(parts, InMemory) else counted.sample
    sample = encoder.with_design(design, counted.sample, used, threads)
    size = prod(sample.shape)
    # Secants and each batch's sums; vectors over the rows; and any Hessians and their factors.
    numbers = 60 * size + 4 * sample.response.size
    if size <= MOST_FOR_A_MATRIX:
        numbers += 6 * size**2
    what = f"A fit of {size:,} coefficients to {counted.totals.rows:,} rows"
    require_memory(8 * numbers, what, "Use fewer columns, levels, classes or rows.")
    if isinstance(parts, InMemory):
        return moved(sample, spec.device) if spec.on_device or design.dense.on_device else sample
    stream, device = _stream(parts, encoder, sample, counted), spec.device
    return stream.map(lambda part: moved(part, device)) if spec.on_device else stream


def encoded_new_rows(
    parts: Data[Rows], schema: Schema, outcome: Outcome, spec: Spec, unseen: Unseen = "average"
) -> RowSource:
    """Other rows than training's, which may have levels that it lacked."""
    parts = usable_rows(parts, [], outcome.classes)
    encoder = Encoder(schema, outcome, False, spec.missing, unseen=unseen)
    counted = first_pass(parts)
    sample = replace(encoder(counted.sample), threads=spec.threads or available_threads())
    return sample if isinstance(parts, InMemory) else _stream(parts, encoder, sample, counted)


def _stream(used: Data[Rows], encoder: Encoder, sample: Dataset, counted: FirstPass) -> Stream:
    counts, weights = counted.totals, counted.targets.weight_values()
    assert weights is not None
    totals = None
    if not encoder.outcome.is_ordered:  # The first pass does not keep every one of many levels.
        response = encoder.outcome.response(counted.targets.target) @ weights
        totals = Totals(float(weights.sum()), counts.lightest, response)
    parts = used.map(encoder.matching(sample, counts.rows))
    # Setting long columns of plain numbers side by side is quicker than writing them out again.
    is_light = encoder.schema.plain_columns and counts.rows >= _LONG_PART * counts.parts
    return Stream(parts if is_light else parts.kept(), sample, counts.cases, totals)


def arranged(rows: RowSource, outcome: Outcome, spec: Spec, is_sampled: bool) -> RowSource:
    """Encoded rows in the units of the likelihood."""
    family = outcome.distribution
    if family.unit == "row":
        return rows
    is_robust = bool(spec.covariance or rows.sample.clusters is not None or is_sampled)
    if outcome.is_ordered and spec.penalized:
        rows = _keyed_for_folds(rows, family, spec)
    classes, is_penalized = len(outcome.classes), spec.penalized
    return rows.map(lambda part: family.arranged(part, classes, is_robust, is_penalized))


def _keyed_for_folds(rows: RowSource, family: Family, spec: Spec) -> RowSource:
    """An ordinal model makes two rows of a case, and numbers the cases afresh in each part.

    So a splitter's folds know a case by its position, and our own by what it holds.
    """
    if has_splitter(spec):
        return rows.map(lambda part: replace(part, groups=part.owners))
    if is_grouped(rows) or "cv" not in (spec.l1, spec.l2):
        return rows
    copies = Copies.of(rows, family)
    return rows.map(lambda part: replace(part, groups=copies.marked_keys(part)))


def has_splitter(spec: Spec) -> bool:
    """Whether `cv` is a splitter or its splits, rather than a number of folds."""
    return not isinstance(spec.cv, int | np.integer)


def label_keys(column: Column | None) -> Indices | None:
    """A hash of each row's group or cluster, which is the same in every part."""
    if column is None:
        return None
    return column.labels().once(_digests)[read_groups(column)]


def cluster_keys(rows: Rows) -> Indices | None:
    """A survey's clusters nest in its strata, where a row without one is its own."""
    keys = label_keys(rows.cluster)
    if (strata := label_keys(rows.strata)) is None:
        return keys
    return scrambled(
        (rows.positions().astype(np.uint64) if keys is None else keys) + scrambled(strata)
    )


def _digests(labels: Labels) -> Indices:
    """A number has one key, whether it was read as a number or as a label."""
    kinds = set(map(type, labels.levels))
    if kinds and not any(issubclass(kind, str) for kind in kinds):
        numbers = np.array(labels.levels)
        is_long = numbers.dtype.kind in "iu" and np.abs(numbers).max() >= 2**53
        return scrambled(numbers.astype(np.uint64) if is_long else bits(numbers))
    digests = (blake2b(str(level).encode(), digest_size=8).digest() for level in labels.levels)
    return np.frombuffer(b"".join(digests), "<u8")
