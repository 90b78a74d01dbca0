"""Whether new rows are like the training rows, judged from summaries that the model keeps."""

from typing import Any

import numpy as np
from scipy.special import chdtri

from oddsmith.data import added
from oddsmith.errors import OddsmithError, warn
from oddsmith.fitting.baseline import level_sizes, numbers_of, scores_of, sizes_of
from oddsmith.fitting.frame import ModelFrame
from oddsmith.io.columns import Column, Labels, label_key
from oddsmith.io.table import Table
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.result.record import Baseline, Histogram
from oddsmith.terms.kinds.bins import Bins
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows
from oddsmith.terms.schema import inputs_of
from oddsmith.util.restating import only_in_python

# An empty part counts as this share, or the index would be infinite.
_LEAST_SHARE = 1e-4
_MOST_PERIODS = 1000
_VERDICTS = ((0.25, "shifted"), (0.1, "moved"), (-1.0, "stable"))


def drift(frame: ModelFrame) -> Any:
    """The stability index of the score and of each column.

    The rows are taken to be of the population, unless they are like the sample that was drawn.
    """
    model = frame.model
    if (baseline := model.baseline) is None:
        raise OddsmithError(
            "This model keeps no summaries of its training rows. Fit it again with oddsmith.fit()"
            f"{only_in_python(', or add them with model.with_baseline(training_rows)')}."
        )
    if not baseline.scores:
        warn(
            "The score is left out, as its points were edited after the training rows were scored. "
            "A report with test= compares the scores of two samples."
        )
    found, rows = _against(frame, baseline, None)
    if not (baseline.population and model.prior):
        return found
    in_population = _against(frame, baseline.population, model.prior.population_rate)[0]
    index = found["psi"].iloc[0]
    is_sample = index < min(_noise(baseline.scores[0], rows), in_population["psi"].iloc[0])
    return found if is_sample and frame.by is None else in_population


def _against(frame: ModelFrame, baseline: Baseline, event_rate: float | None) -> tuple[Any, int]:
    """The table against one baseline, and the count of the rows.

    A binned column is compared over its own bins.
    """
    import pandas as pd

    model, by = frame.model, frame.by
    inputs = inputs_of(model.schema)
    score = "(score)" if "score" in inputs else "score"
    by_class = model.distribution.by_class
    names = [f"{score}[{label}]" for label in model.classes] if by_class else [score]
    scores, numbers = dict(zip(names, baseline.scores, strict=False)), baseline.columns
    columns = [each for each in inputs.values() if each.name in numbers or each.shares]

    levels = baseline.levels
    bins = {term.column: term for term in model.schema.bins.values()}

    def of(table: Table, weights: Floats | None) -> list[Any]:
        """For each column, the weight in its bins, and its missing, unseen and outlying rows."""
        found = [
            (sizes_of(values, then.cuts, weights), (0, 0, 0))
            for then, values in zip(scores.values(), scores_of(model, table), strict=False)
        ]
        for each in columns:
            if then := numbers.get(each.name):
                sizes, counts = _of_numbers(then, numbers_of(each, table), weights)
                if each.name in levels:  # Each code apart from the gaps.
                    sizes = np.append(sizes[:-1], level_sizes(each, table, weights)[0][:-1])
            else:
                sizes, missing, unseen = level_sizes(each, table, weights)
                counts = missing, unseen, 0
            if term := bins.get(each.name):
                places = term.positions(Reader(table, unseen="average"))
                sizes = 1.0 * np.bincount(places, weights, len(term.values))
            found.append((sizes, counts))
        return [table.rows, found]

    def of_periods(part: Rows) -> dict[Any, list[Any]]:
        table, weights = part.table, part.weight_values()
        if by is None:
            return {None: of(table, weights)}
        periods = _periods(table.column(by)).items()
        return {
            name: of(table.take(rows), None if weights is None else weights[rows])
            for name, rows in periods
        }

    def framed(rows: int, tallies: list[Any]) -> Any:
        found = {}
        for name, (sizes, counts) in zip(
            [*scores, *(c.name for c in columns)], tallies, strict=True
        ):
            now = sizes / sizes.sum()
            if term := bins.get(name):
                index = _stability_index(np.append(_bin_shares(term, event_rate), 0), now)
            elif name in numbers and name in levels:
                index = _stability_index([*numbers[name].shares[:-1], *levels[name][:-1]], now)
            elif then := scores.get(name) or numbers.get(name):
                index = _stability_index(_expected_shares(then, now, rows), now)
            else:
                # Rare levels are compared as one, as each alone would be mostly noise.
                before = np.array(levels.get(name) or [*inputs[name].shares, 0.0, 0.0])
                lots = np.where((before > 0) & (before < 0.01), len(before), np.arange(len(before)))
                index = _stability_index(np.bincount(lots, before), np.bincount(lots, now))
            found[name] = index, next(word for least, word in _VERDICTS if index > least), *counts
        titles = ["psi", "verdict", "missing", "unseen", "out_of_range"]
        return pd.DataFrame(list(found.values()), pd.Index(list(found), name="column"), titles)

    totals = frame.parts.reduce(of_periods, _merged)
    if by is None:
        return framed(*totals[None]), totals[None][0]
    names = sorted(totals, key=lambda name: (isinstance(key := label_key(name), str), key))
    frames = [framed(*totals[name]).assign(rows=totals[name][0]) for name in names]
    return pd.concat(frames, keys=names, names=[by]), sum(rows for rows, _ in totals.values())


def _bin_shares(bins: Bins, event_rate: float | None) -> Floats:
    if event_rate is None:
        return bins.sizes / bins.sizes.sum()
    events, others = (np.divide(side, sum(side)) for side in (bins.events, bins.others))
    return event_rate * events + (1 - event_rate) * others


def _periods(column: Column) -> dict[Any, Indices]:
    """The rows of each value, or for dates of each month."""
    labels = column.labels()
    if column.kind() == "date":
        days = column.days(None)[0]
        months = np.floor(np.nan_to_num(days)).astype("datetime64[D]").astype("datetime64[M]")
        levels, codes = np.unique(months, return_inverse=True)
        labels = Labels(np.where(np.isnan(days), -1, codes), list(map(str, levels)))
    present, names = np.unique(labels.codes), [*labels.levels, "(missing)"]
    _require_few(len(present))
    return {names[code]: np.flatnonzero(labels.codes == code) for code in present.tolist()}


def _merged(one: dict[Any, Any], other: dict[Any, Any]) -> dict[Any, Any]:
    both = one | {
        name: added(one[name], own) if name in one else own for name, own in other.items()
    }
    _require_few(len(both))
    return both


def _require_few(periods: int) -> None:
    if periods > _MOST_PERIODS:
        raise OddsmithError(f"by= takes at most {_MOST_PERIODS:,} periods. Group them first.")


def _stability_index(before: Any, now: Any) -> float:
    before, now = np.maximum(before, _LEAST_SHARE), np.maximum(now, _LEAST_SHARE)
    return float((now - before) @ np.log(now / before))


def _expected_shares(then: Histogram, now: Floats, rows: int) -> tuple[float, ...]:
    """The shares of held-out scores, or of the training rows' own if these may be those rows."""
    if then.own_shares is None:
        return then.shares
    noise = _noise(then, rows)
    alike = _stability_index(then.own_shares, now) < min(noise, _stability_index(then.shares, now))
    return then.own_shares if alike else then.shares


def _noise(then: Histogram, rows: int) -> float:
    """The largest index that chance would give.

    The index of a random sample, times its rows, is chi-squared.
    """
    return float(chdtri(max(len(then.cuts), 1), 0.01) / rows)


def _of_numbers(then: Histogram, values: Floats, weights: Floats | None) -> Any:
    outside = np.count_nonzero((values < then.low) | (values > then.high))
    return sizes_of(values, then.cuts, weights), (np.count_nonzero(np.isnan(values)), 0, outside)
