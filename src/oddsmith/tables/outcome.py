"""The target: which family it calls for, which class is the event, and its values as numbers."""

from dataclasses import dataclass

import numpy as np

from oddsmith.design.arrays import Floats, Mask
from oddsmith.errors import OddsmithError
from oddsmith.options import FamilyName
from oddsmith.tables.columns import (
    CategoryColumn,
    Column,
    Label,
    Labels,
    NumberColumn,
    is_missing_marker,
    match_labels,
)
from oddsmith.wording import listing, quote

# In each pair the second is the event.
_PAIRS = [("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t")]
# So few whole numbers may as well be classes as a measurement.
_FEW = 10


@dataclass(frozen=True)
class Outcome:
    column: str
    family: FamilyName
    classes: tuple[Label, ...] = ()
    event: Label | None = None

    def response(self, column: Column) -> Floats:
        """The measurement, or 1 for the event and 0 for the other class. NaN where missing."""
        if self.family == "linear":
            return column.numbers()
        labels = _class_labels(column)
        matches = match_labels(labels.levels, self.classes)
        if None in matches and (strangers := labels.recoded([m is None for m in matches], 0)).any():
            position = int(strangers.argmax())
            raise column.error(
                position,
                f"the class {quote(labels.levels[labels.codes[position]])}",
                f"The model knows only {listing(self.classes)}. Correct or remove that row.",
            )
        event = self.classes.index(self.event)
        return np.array([*(match == event for match in matches), np.nan])[labels.codes]


def lacks_target(column: Column) -> Mask:
    return (
        np.isnan(column.numbers()) if column.kind() == "number" else _class_labels(column).codes < 0
    )


def learn_outcome(
    column: Column, weights: Floats | None, family: FamilyName | None, event: Label | None
) -> Outcome:
    """From rows that all have a target."""
    target = f"The target {quote(column.name)}"
    if family == "linear" or (family is None and _is_measurement(column, target)):
        if event is not None:
            raise OddsmithError(f"{target} is a measurement, which has no event. Leave event out.")
        return Outcome(column.name, "linear")

    labels = _class_labels(column)
    counts = labels.counts(weights)[:-1]
    classes = tuple(labels.levels[place] for place in np.flatnonzero(counts))
    require_two_classes(classes, target)
    if event is not None:
        (place,) = match_labels([event], classes)
        if place is None:
            raise OddsmithError(
                f"{target} has no class {quote(event)}. Choose the event from {listing(classes)}."
            )
        return Outcome(column.name, "logistic", classes, classes[place])
    spellings = [str(label).casefold() for label in classes]
    for pair in _PAIRS:
        if set(spellings) == set(pair):
            return Outcome(column.name, "logistic", classes, classes[spellings.index(pair[1])])
    first, second = counts[counts > 0]
    return Outcome(column.name, "logistic", classes, classes[int(second <= first)])


def require_two_classes(classes: tuple[Label, ...], target: str) -> None:
    if len(classes) == 1:
        raise OddsmithError(
            f"{target} has only one class, {quote(classes[0])}, in the rows used. A model needs "
            "rows of both outcomes: check the column and any filter on the rows."
        )
    if len(classes) > 2:
        raise OddsmithError(
            f"{target} has {len(classes):,} classes: {listing(classes)}. Logistic regression "
            "needs two. Correct any misspelt ones, or recode them as one class against the rest."
        )


def _is_measurement(column: Column, target: str) -> bool:
    if column.kind() != "number":
        return False
    values = column.numbers()
    distinct = np.unique(values)
    if len(distinct) <= 2:
        return False
    whole = len(distinct) <= _FEW and (distinct == np.rint(distinct)).all()
    if whole and (len(distinct) < len(values) or np.ptp(distinct) < _FEW):
        raise OddsmithError(
            f"{target} has the values {listing(map(int, distinct), _FEW)}. Are they a measurement "
            "or classes? For a measurement, use family='linear' (--family linear). For classes, "
            "recode them as two, such as zero against the rest, for a logistic model."
        )
    return True


def _class_labels(column: Column) -> Labels:
    if column.kind() == "number" and not isinstance(column, NumberColumn):
        column = NumberColumn(column.name, column.origin, column.numbers())
    labels = column.labels()
    # "NA" beside two classes marks a missing target. Beside one, it is a class.
    real = [not is_missing_marker(level) for level in labels.levels]
    if all(real) or sum(real) < 2 or isinstance(column, CategoryColumn):
        return labels
    codes = [place if keep else -1 for place, keep in enumerate(real)]
    return Labels(labels.recoded(codes), labels.levels)
