"""Knowing when most of some rows are a model's training rows, without keeping any of them.

Each distinct row is hashed to a bucket and to a vote of yes or no, and the model keeps each
bucket's majority. A new row votes with its bucket half the time, and a training row at most about
three times in four. So one row's vote proves nothing, and those of a hundred do.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from operator import add
from typing import Any

import numpy as np

from oddsmith.data import Data
from oddsmith.io.table import Table
from oddsmith.linalg.arrays import Floats
from oddsmith.metrics.scored import Scored
from oddsmith.result.record import Sketch
from oddsmith.result.result import Result
from oddsmith.solve.tuning.folds import bits, scrambled
from oddsmith.terms.column_types.rules import incomplete_rows
from oddsmith.terms.planning import plan_of
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows
from oddsmith.terms.schema import inputs_of

_ROWS_TO_A_BUCKET, _MOST_BUCKETS = 2, 4096
# In standard errors: new rows pass it less than once in 100,000 tables.
_CERTAIN = 4.3
# Fewer rows could not reach that.
_FEWEST_ROWS = 48
_MOST_TESTED, _MOST_LISTED, _MOST_ESTIMATES, _MOST_UPDATES = 100_000, 2**22, 1000, 8


def sketch_of(
    scores: Floats, response: Floats, counts: Floats | None, coverage: float
) -> Sketch | None:
    """A sketch of some rows, or `None` if they are too few.

    `scores` are the linear predictor without any offset, and `counts` are frequency weights.
    """
    rows, line = response.shape[-1], _one_line(scores)
    if rows < _FEWEST_ROWS or not 0 < (spread := float(line.std())) < math.inf:
        return None
    # Fine enough to tell rows apart, and coarse enough to survive a trip through a text file.
    step = 2.0 ** round(math.log2(spread / (100 * rows)))
    keys, sizes = _keys(line, response, counts, step)
    if len(keys) < _FEWEST_ROWS:
        return None
    size = min(len(keys) // _ROWS_TO_A_BUCKET, _MOST_BUCKETS) // 8 * 8
    buckets, votes = _ballots(keys, size)
    tallies = np.bincount(buckets, votes, size)
    # A tie goes by a coin that only all the rows together could foretell.
    coins = _ballots(scrambled(np.arange(size, dtype=np.uint64) + keys.sum()), size)[1]
    return Sketch(
        np.packbits(2 * tallies + coins > 0).tobytes().hex(),
        step,
        float(np.abs(tallies).sum() / len(keys)),
        # Twice the share of repeats is Good and Turing's estimate. However common a kind of row
        # is, the chance that a sample holds it exactly so many times is at most 1/e.
        min(2 * int(np.count_nonzero(sizes != 1)) / len(keys), 1 / math.e),
        coverage,
    )


@dataclass(frozen=True)
class Clues:
    """What may show that some rows, each with one outcome, are training rows."""

    scored: Scored
    scores: Floats
    """The rows' scores, made as the sketch's were."""
    fittable: Floats
    """The weights, but 0 for a row that the fit would have left out for a gap."""

    @classmethod
    def of(cls, model: Result, rows: Rows, scored: Scored) -> "Clues":
        weights = scored.weights
        if model.settings.missing == "drop":
            weights = weights * ~incomplete_rows(plan_of(model.schema), rows.table)
        sketch, offset = model.statistics.sketch, rows.offset_values()
        scores = scored.predictor if offset is None else scored.predictor - offset
        if sketch and (sketch.by_bins or sketch.estimates):
            scores = _scores_for(sketch, model, rows)
        return cls(scored, scores, weights)


def bin_scores(model: Result, table: Table) -> Floats:
    """A hash of each row's bins, as a number. Rows with other bins almost never share it."""
    reader, bins = Reader(table, "fill", "average"), model.schema.bins.items()
    return sum(
        (
            np.sin(1.0 + at) * np.sqrt(2 + term.positions(reader) + at / math.pi)
            for at, term in bins
        ),
        np.zeros(table.rows),
    )


def inherited_sketch(model: Result) -> Sketch | None:
    """The sketch for a model that is derived from this one, and so rests on the same rows."""
    sketch = model.statistics.sketch
    if sketch is None or sketch.by_bins or sketch.estimates:
        return sketch
    if model.scale or model.schema.has_text or model.estimates.size > _MOST_ESTIMATES:
        return None
    return replace(sketch, estimates=tuple(model.estimates.ravel().tolist()))


def sketch_with(model: Result, rows: Rows, coverage: float) -> Sketch | None:
    """The inherited sketch with these rows added. They are a share, `coverage`, of an update's."""
    if (sketch := inherited_sketch(model)) is None:
        return None
    counts = None if model.settings.weighting == "sampling" else rows.weight_values()
    response = model.outcome.judged_response(rows.target)
    own = sketch_of(_scores_for(sketch, model, rows), response, counts, coverage)
    return replace(sketch, later=(*sketch.later, own)[-_MOST_UPDATES:]) if own else sketch


def _scores_for(sketch: Sketch, model: Result, rows: Rows) -> Floats:
    """The scores by which the sketch knows rows, if they are not the model's own predictions."""
    if sketch.by_bins:
        return bin_scores(model, rows.table)
    earlier = np.reshape(sketch.estimates, model.estimates.shape)
    scores = model.schema.predictor(Reader(rows.table, "fill", "average"), earlier)
    if not model.outcome.link:
        return scores
    offset = 0.0 if (given := rows.offset_values()) is None else given
    return model.outcome.distribution.canonical_predictor(scores + offset) - offset


def mostly_training(model: Result, clues: Data[Clues], rows: Data[Rows]) -> bool:
    """Whether more than half of these rows are the model's own."""

    def totals(part: Clues) -> Floats:
        loss, both = losses(model, part.scored), (part.scored.weights, part.fittable)
        return np.array([[np.count_nonzero(each), each.sum(), each @ loss] for each in both])

    # The exact loss identifies the training rows however few they are. It also finds them at the
    # start or the end of a table that has fewer other rows.
    (count, *of_all), (fittable, *of_fittable) = clues.reduce(totals, add).tolist()
    if model.is_training_loss(*of_all) or model.is_training_loss(*of_fittable):
        return True
    if model.rows < fittable < min(2 * model.rows, _MOST_LISTED) and _at_an_end(model, clues):
        return True
    sketch = model.statistics.sketch
    if sketch is None:
        return False
    sketches = sketch, *sketch.later
    clearest = max(each.lead * each.coverage for each in sketches)
    if clearest * min(count, _MOST_TESTED) ** 0.5 < _CERTAIN / 2:
        return False  # Not even the training rows themselves would show.

    def tested(part: Clues) -> list[tuple[Scored, Floats]]:
        some = np.arange(0, len(part.fittable), math.ceil(count / _MOST_TESTED))
        return [(part.scored.take(some), _one_line(part.scores)[some])]

    parts, lines = zip(*clues.reduce(tested, add), strict=True)
    some = Scored.joined(parts)
    counts = None if model.settings.weighting == "sampling" else some.weights

    def known_share(sketch: Sketch) -> float:
        """The share of these rows that the sketch knows, or 0 if chance could explain it."""
        keys, _ = _keys(np.concatenate(lines), some.response, counts, sketch.step)
        majorities = 2.0 * np.unpackbits(np.frombuffer(bytes.fromhex(sketch.votes), np.uint8)) - 1
        buckets, votes = _ballots(keys, len(majorities))
        share = float(votes @ majorities[buckets]) / (sketch.lead * len(keys))
        margin = _CERTAIN / (sketch.lead * len(keys) ** 0.5)
        if share <= sketch.chance + margin:
            return 0.0
        # An experiment that is run again has the same predictors, and often the same outcome.
        may_be_rerun = share <= _chance_of_same_outcome(model, some) + margin
        return (
            0.0 if may_be_rerun and _fills_a_grid(model, rows, count) else share / sketch.coverage
        )

    return sum(map(known_share, sketches)) > 0.5


def losses(model: Result, rows: Scored, shifted: bool = True) -> Floats:
    """Each row's loss as it was in the fit, before any correction for the population."""
    shift = model.prior.shift if model.prior and shifted else 0.0
    return model.outcome.judged.distribution.loss_derivatives(
        rows.predictor - shift, rows.response
    )[0]


def _at_an_end(model: Result, clues: Data[Clues]) -> bool:
    """Whether the training rows are the first of these, or the last."""

    def listed(part: Clues) -> list[Floats]:
        columns = part.fittable, losses(model, part.scored), _one_line(part.scored.predictor)
        return [np.array(columns)[:, part.fittable > 0]]

    rows = np.hstack(clues.reduce(listed, add))
    # Rows of only a few kinds could have the same loss by chance.
    return any(
        model.is_training_loss(weights.sum(), weights @ loss)
        and 2 * len(np.unique(line)) > model.rows
        for weights, loss, line in (rows[:, : model.rows], rows[:, -model.rows :])
    )


def _one_line(scores: Floats) -> Floats:
    return scores if scores.ndim == 1 else scores[0] - scores.mean(axis=0)


def _keys(line: Floats, response: Floats, counts: Floats | None, step: float) -> tuple[Any, Any]:
    """A hash of each distinct row's score, outcome and number of cases; and those numbers."""
    several = response.ndim > 1
    outcome = 1.0 * response.argmax(axis=0) if several else np.rint(response / min(step, 0.5))
    keys = scrambled(bits(np.rint(line / step))) + bits(outcome)
    if counts is None:
        distinct, sizes = np.unique(keys, return_counts=True)
    else:
        distinct, member = np.unique(keys, return_inverse=True)
        sizes = np.bincount(member, counts)
    return scrambled(distinct ^ bits(1.0 * sizes) >> np.uint64(20)), sizes


def _ballots(keys: Any, size: int) -> tuple[Any, Floats]:
    """Each key's bucket, and its vote of 1 or -1."""
    buckets = (keys >> np.uint64(1)) % np.uint64(size)
    return buckets.astype(np.intp), 2.0 * (keys & np.uint64(1)) - 1


def _fills_a_grid(model: Result, rows: Data[Rows], count: float) -> bool:
    """Whether the rows hold a good part of all the combinations of their predictors' values."""
    inputs = list(inputs_of(model.schema).values())

    def grid(columns: Iterable[Floats]) -> list[Floats]:
        """The distinct values of each, or nothing if they make too many cells."""
        found, cells = [], 1
        for values in columns:
            found.append(np.unique(values)[:_MOST_TESTED])
            if (cells := cells * len(found[-1])) > 4 * count:
                return []
        return found

    def of(part: Rows) -> list[Floats]:
        return grid(
            each.values(part.table)
            if each.kind == "number"
            else 1.0 * each.parsed(part.table).labels().codes
            for each in inputs
        )

    def merge(one: list[Floats], other: list[Floats]) -> list[Floats]:
        return grid(map(np.append, one, other))

    return not model.schema.has_text and bool(rows.reduce(of, merge))


def _chance_of_same_outcome(model: Result, rows: Scored) -> float:
    if not model.distribution.has_classes:
        return float(np.unique(rows.response, return_counts=True)[1].max() / len(rows.response))
    return float(np.exp(-losses(model, rows)).mean())
