"""Whether new rows are like the training rows, judged from summaries that the model keeps."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import chdtri

from oddsmith.design.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.fitting.baseline import numbers_of, scores_of, shares_of, with_baseline
from oddsmith.result.record import Baseline, Histogram
from oddsmith.result.result import Result
from oddsmith.schema.inputs import inputs_of
from oddsmith.tables.columns import is_missing_marker, match_labels
from oddsmith.tables.table import Table

# An empty part counts as this share, or the index would be infinite.
_LEAST_SHARE = 1e-4
_VERDICTS = ((0.25, "shifted"), (0.1, "moved"), (-1.0, "stable"))


def baseline_from(model: Result, data: Any) -> Result:
    return with_baseline(model, *model.weighted_table(data))


def drift(model: Result, data: Any) -> Any:
    import pandas as pd

    if model.baseline is None:
        raise OddsmithError(
            "This model keeps no summaries of its training rows. Add them with "
            "model.with_baseline(training_rows), or fit it again with oddsmith.fit."
        )
    table, weights = model.weighted_table(data)
    found = []
    for name, before, now, *counts in _comparisons(model, model.baseline, table, weights):
        index = _stability_index(before, now)
        found.append(
            (name, index, next(word for least, word in _VERDICTS if index > least), *counts)
        )
    columns = ["column", "psi", "verdict", "missing", "unseen", "out_of_range"]
    return pd.DataFrame(found, columns=columns).set_index("column")


def _stability_index(before: Any, now: Floats) -> float:
    before, now = np.maximum(before, _LEAST_SHARE), np.maximum(now, _LEAST_SHARE)
    return float((now - before) @ np.log(now / before))


def _expected_shares(then: Histogram, now: Floats, rows: int) -> tuple[float, ...]:
    """Those of held-out scores, unless these could be the training rows, which score otherwise."""
    if then.own_shares is None:
        return then.shares
    # The index of a random sample, times its rows, is chi-squared.
    noise = chdtri(max(len(then.cuts), 1), 0.01) / rows
    alike = _stability_index(then.own_shares, now) < min(noise, _stability_index(then.shares, now))
    return then.own_shares if alike else then.shares


def _comparisons(
    model: Result, baseline: Baseline, table: Table, weights: Floats | None
) -> Iterator[tuple[str, Any, Floats, int, int, int]]:
    """A name, the shares then and now, and the rows that are missing, unseen and out of range."""

    def of_numbers(
        name: str, then: Histogram, values: Floats
    ) -> tuple[str, Any, Floats, int, int, int]:
        outside = int(np.sum((values < then.low) | (values > then.high)))
        now, missing = shares_of(values, then.cuts, weights), int(np.isnan(values).sum())
        return name, _expected_shares(then, now, table.rows), now, missing, 0, outside

    inputs = inputs_of(model.schema)
    score = "(score)" if "score" in inputs else "score"
    names = (
        [f"{score}[{label}]" for label in model.classes] if model.distribution.by_class else [score]
    )
    for name, then, values in zip(names, baseline.scores, scores_of(model, table), strict=False):
        yield *of_numbers(name, then, values)[:5], 0
    for each in inputs.values():
        if each.name in baseline.columns:
            yield of_numbers(each.name, baseline.columns[each.name], numbers_of(each, table))
        elif each.shares:
            labels, levels = table.column(each.name).labels(), each.levels
            missing, unseen = levels.index(None) if None in levels else len(levels), len(levels) + 1
            pairs = zip(labels.levels, match_labels(labels.levels, levels), strict=True)
            places = [
                at if at is not None else missing if is_missing_marker(label) else unseen
                for label, at in pairs
            ]
            codes = labels.recoded(places, missing)
            # Rare levels are compared as one, as each alone would be mostly noise.
            before = np.array([*each.shares, 0.0, 0.0])
            lots = np.where((before > 0) & (before < 0.01), len(before), np.arange(len(before)))
            now = np.bincount(lots[codes], weights, len(before) + 1)
            counts = int(np.sum(codes == missing)), int(np.sum(codes == unseen)), 0
            yield each.name, np.bincount(lots, before, len(before) + 1), now / now.sum(), *counts
