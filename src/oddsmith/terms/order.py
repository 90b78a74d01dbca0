"""An ordered target: its levels from the lowest, and the bands in which many are judged."""

from collections.abc import Sequence

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.glm.families.ordinal import FEW_LEVELS
from oddsmith.io.columns import CategoryColumn, Column, Label, label_key, match_labels
from oddsmith.linalg.arrays import Floats
from oddsmith.terms.outcome import Outcome, class_labels
from oddsmith.util.wording import listing, quote

_BANDS = 10


def is_ordered(column: Column) -> bool:
    """Whether its source declares an order among three or more levels that occur."""
    is_declared = isinstance(column, CategoryColumn) and column.ordered
    return is_declared and int(np.count_nonzero(column.labels().counts()[:-1])) > 2


def ordinal(column: Column, weights: Floats | None, order: Sequence[Label] | None) -> Outcome:
    labels, target = class_labels(column), f"The target {quote(column.name)}"
    sizes = labels.counts(weights)[:-1]
    present = np.flatnonzero(sizes)
    found = [labels.levels[at] for at in present.tolist()]
    ranked = np.argsort(_ranks(column, found, order, target), kind="stable")
    classes, sizes = tuple(found[at] for at in ranked.tolist()), sizes[present[ranked]]
    if len(classes) == 1:
        raise OddsmithError(
            f"{target} has only one level, {quote(classes[0])}, in the rows used. Check the column "
            "and any filter on the rows."
        )
    bands: tuple[int, ...] = ()
    if len(classes) > FEW_LEVELS:
        ends = np.searchsorted(np.cumsum(sizes), np.arange(1, _BANDS) * sizes.sum() / _BANDS)
        bands = tuple(np.unique(np.minimum(ends, len(classes) - 2)).tolist())
    return Outcome(column.name, "ordinal", classes, bands=bands)


def _ranks(
    column: Column, found: list[Label], order: Sequence[Label] | None, target: str
) -> Sequence[float]:
    if order is not None:
        order = list(order)
        places = match_labels(found, order)
        if strangers := [label for label, at in zip(found, places, strict=True) if at is None]:
            raise OddsmithError(
                f"{target} has {listing(strangers)}, which order does not list. Add or correct "
                "each, from the lowest level to the highest."
            )
        if len(set(places)) < len(places) or len(set(map(str, order))) < len(order):
            raise OddsmithError("order lists a level twice, or the target spells one in two ways.")
        return [at or 0 for at in places]
    is_declared = column.coded or (isinstance(column, CategoryColumn) and column.ordered)
    if column.kind() != "category" or is_declared:
        return np.arange(len(found)).tolist()
    numbers = [key for key in map(label_key, found) if not isinstance(key, str)]
    if len(numbers) == len(found):
        return numbers
    raise OddsmithError(
        f"{target} has the labels {listing(found)}, whose order cannot be guessed. Give it from "
        "the lowest, as in order=['low', 'medium', 'high'] (--order low,medium,high)."
    )
