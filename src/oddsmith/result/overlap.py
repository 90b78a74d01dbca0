"""Knowing when most of some rows are a model's training rows, without keeping any of them.

Each distinct row is hashed to a bucket and to a vote of yes or no, and the model keeps each
bucket's majority. A new row votes with its bucket half the time, and a training row at most about
three times in four. So one row's vote proves nothing, and those of a hundred do.
"""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from oddsmith.design.arrays import Floats, Indices
from oddsmith.engine.folds import bits, scrambled
from oddsmith.result.record import Sketch
from oddsmith.schema.inputs import inputs_of
from oddsmith.schema.plan import plan_of
from oddsmith.schema.rows import Rows
from oddsmith.schema.settling import incomplete_rows
from oddsmith.tables.table import Table

if TYPE_CHECKING:
    from oddsmith.result.result import Result

_ROWS_TO_A_BUCKET, _MOST_BUCKETS = 2, 4096
# In standard errors: new rows pass it less than once in 100,000 tables.
_CERTAIN = 4.3
# Fewer rows could not reach that.
_FEWEST_ROWS = 48
_MOST_TESTED = 100_000


def sketch_of(
    scores: Floats, response: Floats, counts: Floats | None, coverage: float
) -> Sketch | None:
    """`scores` are the linear predictor without any offset, and `counts` are frequency weights."""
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


def mostly_training(model: "Result", rows: Rows, response: Floats, predictor: Floats) -> bool:
    """Whether more than half of these rows, which have one outcome each, are the model's own."""
    weights, offset = rows.weight_values(), rows.offset_values()
    if _holds_them_all(model, rows.table, response, predictor, weights):
        return True
    sketch, count = model.statistics.sketch, rows.table.rows
    if sketch is None:
        return False
    if sketch.lead * sketch.coverage * min(count, _MOST_TESTED) ** 0.5 < _CERTAIN / 2:
        return False  # Not even the training rows themselves would show.
    tested = slice(None, None, -(-count // _MOST_TESTED))
    scores = predictor if offset is None else predictor - offset
    counts = None if weights is None or model.settings.weighting == "sampling" else weights[tested]
    keys, _ = _keys(_one_line(scores[..., tested]), response[..., tested], counts, sketch.step)
    majorities = 2.0 * np.unpackbits(np.frombuffer(bytes.fromhex(sketch.votes), np.uint8)) - 1
    buckets, votes = _ballots(keys, len(majorities))
    share = float(votes @ majorities[buckets]) / (sketch.lead * len(keys))
    margin = _CERTAIN / (sketch.lead * len(keys) ** 0.5)
    if share <= max(sketch.coverage / 2, sketch.chance + margin):
        return False
    if not _fills_a_grid(model, rows.table):
        return True
    # An experiment that is run again has the same predictors, and often the same outcome.
    return share > _chance_of_same_outcome(model, response, predictor) + margin


def _holds_them_all(
    model: "Result", table: Table, response: Floats, predictor: Floats, weights: Floats | None
) -> bool:
    """By their exact loss, which serves however few they are: alone, or with fewer rows added."""
    if model.is_training(response, predictor, weights):
        return True
    counts = np.ones(table.rows) if weights is None else weights
    if table.rows <= model.rows:
        return False
    if model.settings.missing == "drop":
        counts = counts * ~incomplete_rows(plan_of(model.schema), table)
    kept = np.flatnonzero(counts)

    def are_its_own(at: Indices) -> bool:
        return model.is_training(response[..., at], predictor[..., at], counts[at])

    if len(kept) < table.rows and are_its_own(kept):
        return True
    ends = (
        (kept[: model.rows], kept[-model.rows :]) if model.rows < len(kept) < 2 * model.rows else ()
    )
    # Rows of only a few kinds could have the same loss by chance.
    return any(
        are_its_own(at) and 2 * len(np.unique(_one_line(predictor)[at])) > len(at) for at in ends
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


def _fills_a_grid(model: "Result", table: Table) -> bool:
    """Whether the rows hold a good part of all the combinations of their predictors' values."""
    cells = 1
    for each in inputs_of(model.schema).values():
        values = each.values(table) if each.kind == "number" else each.parsed(table).labels().codes
        cells *= len(np.unique(values))
        if each.kind == "text" or cells > 4 * table.rows:
            return False
    return True


def _chance_of_same_outcome(model: "Result", response: Floats, predictor: Floats) -> float:
    if not model.distribution.has_classes:
        return float(np.unique(response, return_counts=True)[1].max() / len(response))
    shift = model.prior.shift if model.prior else 0.0
    return float(np.exp(-model.distribution.terms(predictor - shift, response)[0]).mean())
