"""A model's outcome: its family, link and classes, and a target's values as the response."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import compress, pairwise
from typing import Literal

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.glm.families import FAMILIES, GROUPED, Family
from oddsmith.glm.families.base import ClassFamily
from oddsmith.io.columns import (
    CategoryColumn,
    Column,
    Label,
    Labels,
    NumberColumn,
    has_value_labels,
    is_missing_marker,
    match_labels,
)
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.options import FamilyName
from oddsmith.terms.event import EXPLANATIONS, Reason, choose_event
from oddsmith.util.caching import cached_property
from oddsmith.util.wording import listing, quote

# So few whole numbers may as well be classes as a measurement.
_FEW = 10
MOST_CLASSES = 1000
_IDLE_MARKS = re.compile(r"""[\s_'"]|[.,;:!](?!\d)|(?<=[^\W\d])-(?=[^\W\d])""")
_ANSWERS = dict.fromkeys(["yes", "y", "true", "t", "1"], True)
_ANSWERS |= dict.fromkeys(["no", "n", "false", "f", "0"], False)


@dataclass(frozen=True)
class Outcome:
    column: str
    family: FamilyName
    classes: tuple[Label, ...] = ()
    event: Label | None = None
    reference: Label | None = None
    """The class that a multinomial model's others are compared with."""
    event_reason: Reason | None = field(default=None, compare=False)
    """Why that class is the event, if the user did not name it."""
    event_is_guess: bool = field(default=False, compare=False)
    """Whether the user may as well have meant the other class."""

    grouping: Literal["matched", "random"] | None = None
    """For a logistic model of groups, whether they are matched sets or have a random intercept."""
    bands: tuple[int, ...] = ()
    """Many ordered levels are judged in bands. These are the cuts between them, by position."""
    link: str | None = None
    """The name of the link, unless it is the family's usual one."""
    counted: tuple[Label, ...] = ()
    """Where a family for counts models two classes: the class that counts as 0, and then as 1."""

    def __post_init__(self) -> None:
        # A value label carries its code, but a class is the same before and after it is saved.
        if has_value_labels(self.classes):
            event, reference = (each and str(each) for each in (self.event, self.reference))
            classes = tuple(map(str, self.classes))
            vars(self).update(classes=classes, event=event, reference=reference)
        if has_value_labels(self.counted):
            vars(self).update(counted=tuple(map(str, self.counted)))

    @property
    def why_event(self) -> str | None:
        """Why the event is that class, in words that follow "chosen"."""
        return EXPLANATIONS[self.event_reason] if self.event_reason else None

    def require_sure_event(self, what: str) -> None:
        """Refuse a decision if the event is a guess, as the other class would turn it around."""
        if self.event_is_guess:
            first, second = map(quote, self.classes)
            raise OddsmithError(
                f"{what} depends on which class of {quote(self.column)} is the event, the one to "
                f"be caught, and neither the labels nor their counts tell. Fit with event={first} "
                f"or event={second} (--event)."
            )

    @cached_property
    def distribution(self) -> Family:
        """The family itself, of which `family` is the name, with its link."""
        family = GROUPED[self.grouping] if self.grouping else FAMILIES[self.family]
        return family.with_link(self.link)

    def with_link(self, name: str | None) -> "Outcome":
        usual = self.distribution
        return self if usual.with_link(name) is usual else replace(self, link=name)

    @property
    def ratio(self) -> str | None:
        """What a coefficient's exponential is, such as "odds ratio", if it means anything."""
        return "risk ratio" if self.counted else self.distribution.link.ratio

    @property
    def ratio_column(self) -> str | None:
        """The `ratio` as the name of a column, such as `odds_ratio`."""
        return self.ratio and self.ratio.replace(" ", "_")

    @property
    def scale(self) -> str:
        """What a reader calls the linear predictor, such as "log odds"."""
        return "log risk" if self.counted else self.distribution.link.scale

    @property
    def mean_name(self) -> str:
        """What a reader calls a prediction, such as "risk"."""
        return "risk" if self.counted else self.distribution.mean_name

    @property
    def counts_events(self) -> bool:
        """Whether the sum of the response is a number of events."""
        return self.distribution.has_event or self.distribution.lowest == 0

    @property
    def mean_column(self) -> str:
        """What a column of predictions is called."""
        return "risk" if self.classes or self.counted else "prediction"

    def require_logit(self, what: str) -> None:
        """For what rests on log odds."""
        if self.link:
            raise OddsmithError(f"{what} needs the logit link, not {self.link}. Leave link out.")

    @property
    def is_ordered(self) -> bool:
        return self.distribution.unit == "cuts"

    @cached_property
    def cuts(self) -> tuple[str, ...] | None:
        """The names of what takes the place of the intercept, if that has none."""
        if self.is_ordered:
            return tuple(f"{lower}|{upper}" for lower, upper in pairwise(self.classes))
        return () if self.grouping == "matched" else None

    @property
    def band_cuts(self) -> Indices:
        return np.array(self.bands or range(len(self.classes) - 1), np.intp)

    @cached_property
    def judged(self) -> "Outcome":
        """As predictions are evaluated against it.

        That is under the canonical link, and with ordered levels as classes or bands of them.
        """
        if not self.is_ordered:
            return replace(self, link=None) if self.link else self
        ends = pairwise([-1, *self.band_cuts.tolist(), len(self.classes) - 1])
        spans = ((self.classes[before + 1], self.classes[last]) for before, last in ends)
        labels = tuple(low if low == high else f"{low} to {high}" for low, high in spans)
        return Outcome(self.column, "multinomial", labels, reference=labels[0])

    def judged_response(self, column: Column) -> Floats:
        """The response of `judged`. A number that is none of many levels still lies in a band."""
        if not self.is_ordered:
            return self.response(column)
        if self.bands and self._numbers is not None:
            places = np.searchsorted(self._numbers[self.band_cuts], column.numbers())
        else:
            places = np.searchsorted(self.band_cuts, self.response(column))
        return self.judged.class_family.response(places, len(self.judged.classes), 0)

    def members(self, column: Column) -> Floats:
        """A row for each class that some rows must have, or their coefficient would be infinite."""
        response = self.response(column)
        if self.is_ordered:
            return 1.0 * np.array([response > 0, response < len(self.classes) - 1])
        return self.class_family.members(response)

    @cached_property
    def _numbers(self) -> Floats | None:
        """The classes, if they are rising numbers."""
        values = np.array(self.classes)
        return values if values.dtype.kind in "if" and (np.diff(values) > 0).all() else None

    @property
    def class_family(self) -> ClassFamily:
        """The family, for a caller that knows that it has classes."""
        family = self.distribution
        assert isinstance(family, ClassFamily)
        return family

    @property
    def event_place(self) -> int:
        """The event's position among the classes, if there is one."""
        return 0 if self.event is None else self.classes.index(self.event)

    @property
    def reference_place(self) -> int:
        """The reference's position among the classes, if there is one."""
        return 0 if self.reference is None else self.classes.index(self.reference)

    def response(self, column: Column) -> Floats:
        """The measurement; 1 for the event and 0 for the other; or each class's indicators.

        The column must have no gaps.
        """
        if self.counted:
            return self.places(column).astype(np.float64)
        if not self.distribution.has_classes:
            return numbers_for(self.distribution, column)
        return self.class_family.response(self.places(column), len(self.classes), self.event_place)

    def places(self, column: Column) -> Indices:
        """Each row's position among the classes."""
        classes = self.classes or self.counted
        labels = class_labels(column, classes)
        matches = match_labels(labels.levels, classes)
        if None in matches and (strangers := labels.recoded([m is None for m in matches], 0)).any():
            position = int(strangers.argmax())
            raise column.error(
                position,
                f"the class {quote(labels.levels[labels.codes[position]])}",
                f"The model knows only {listing(classes)}. Correct or remove that row.",
            )
        return labels.recoded([-1 if match is None else match for match in matches])


def numbers_for(family: Family, column: Column) -> Floats:
    values = column.numbers()
    if family.lowest > -np.inf and (too_low := values < family.lowest).any():
        remedy = (
            f"A {family.title} needs values from {family.lowest:g}. Correct or remove that row."
        )
        raise column.error(too_low, f"the value {values[too_low.argmax()]:g}", remedy)
    return values


def lacks_target(column: Column, known: tuple[Label, ...] = ()) -> Mask:
    if column.kind() == "number":
        is_complete = column.is_complete
        return np.zeros(len(column.values), bool) if is_complete else np.isnan(column.numbers())
    return class_labels(column, known).codes < 0


def learn_outcome(
    column: Column,
    weights: Floats | None,
    family: FamilyName | None,
    event: Label | None = None,
    reference: Label | None = None,
    formulas: bool = True,
    has_offset: bool = False,
) -> Outcome:
    """The outcome of rows that all have a target.

    An error suggests a formula only if the caller takes `formulas`.
    """
    target = f"The target {quote(column.name)}"
    if family is None and _is_measurement(column, target, formulas):
        family = "linear"
    if family and not FAMILIES[family].has_classes:
        lowest = FAMILIES[family].lowest
        if lowest == 0 and _has_two_classes(column, has_offset, event):
            two = learn_outcome(column, weights, "logistic", event, reference)
            counted = two.classes[1 - two.event_place], two.classes[two.event_place]
            return Outcome(column.name, family, counted=counted)
        if lowest > -np.inf and not (numbers_for(FAMILIES[family], column) > lowest).any():
            raise OddsmithError(
                f"{target} is {lowest:g} in every row used. Check the column and any "
                "filter on the rows."
            )
        if event is not None or reference is not None:
            raise OddsmithError(
                f"{target} is a measurement, so it has no event or reference class. Leave "
                "those out."
            )
        return Outcome(column.name, family)

    labels = class_labels(column)
    classes, counts = present_classes(labels, target), labels.counts(weights)[:-1]
    counts = counts[counts > 0]
    if len(classes) > 2:
        if family == "logistic" or event is not None:
            raise OddsmithError(
                f"{target} has {len(classes):,} classes: {listing(classes)}. A logistic model, "
                "with its event, needs two. Correct any misspelt ones, or use family='multinomial'"
                + ("." if event is None else " and leave event out.")
            )
        if family is None:
            _require_one_spelling(classes, target)
        if family is None and counts.min() == 1:
            raise column.error(
                int(np.argmax(labels.codes == labels.levels.index(classes[counts.argmin()]))),
                f"its only {quote(classes[counts.argmin()])}",
                f"Is that misspelt? If {listing(classes)} are all classes, use "
                "family='multinomial'.",
            )
        return multinomial(column.name, classes, reference)
    if event is None and reference is not None:
        event = classes[1 - classes.index(_class_named(reference, classes, column.name))]
    if event is not None:
        return Outcome(column.name, "logistic", classes, _class_named(event, classes, column.name))
    ordered = isinstance(column, CategoryColumn) and column.ordered
    place, reason, is_guess = choose_event(classes, (counts / counts.sum()).tolist(), ordered)
    return Outcome(column.name, "logistic", classes, classes[place], None, reason, is_guess)


def _has_two_classes(column: Column, has_offset: bool, event: Label | None) -> bool:
    """Whether the target is two classes. Zeros and ones beside an offset are counts."""
    if column.kind() != "number" or event is not None:
        return True
    values = column.numbers()
    return not has_offset and bool(np.isin(values, (0, 1)).all() and np.ptp(values))


def multinomial(name: str, classes: tuple[Label, ...], reference: Label | None) -> Outcome:
    chosen = classes[0] if reference is None else _class_named(reference, classes, name)
    return Outcome(name, "multinomial", classes, reference=chosen)


def present_classes(labels: Labels, target: str) -> tuple[Label, ...]:
    classes = tuple(compress(labels.levels, labels.counts().tolist()))
    if len(classes) == 1:
        raise OddsmithError(
            f"{target} has only one class, {quote(classes[0])}, in the rows used. A model needs "
            "rows of both outcomes: check the column and any filter on the rows."
        )
    if len(classes) > MOST_CLASSES:
        raise OddsmithError(
            f"{target} has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. Check that "
            "it is the right column, or group the rarer classes."
        )
    return classes


def _require_one_spelling(classes: tuple[Label, ...], target: str) -> None:
    """Refuse what looks like one class in two spellings: Yes and Y, or >50K and >50K."""
    # Marks between digits, and signs, can be all that tells two classes apart.
    texts = [_IDLE_MARKS.sub("", str(label)).casefold() for label in classes]
    initials = [text[0] for text in texts if len(text) > 2 and text.isalpha()]
    if all(text in _ANSWERS for text in texts):
        keys = [str(_ANSWERS[text]) for text in texts]
    else:
        keys = [
            text[0] if len(text) > 2 and initials.count(text[0]) == 1 and text.isalpha() else text
            for text in texts
        ]
    key, spellings = Counter(keys).most_common(1)[0]
    if spellings > 1:
        twins = listing(label for label, each in zip(classes, keys, strict=True) if each == key)
        raise OddsmithError(
            f"{target} has the classes {listing(classes)}, among which {twins} look like one. "
            "Spell each class one way, or use family='multinomial' if they all differ."
        )


def _class_named(wanted: Label, classes: tuple[Label, ...], name: str) -> Label:
    (place,) = match_labels([wanted], classes)
    if place is None:
        raise OddsmithError(
            f"The target {quote(name)} has no class {quote(wanted)}. Choose from "
            f"{listing(classes)}."
        )
    return classes[place]


def _is_measurement(column: Column, target: str, formulas: bool) -> bool:
    if column.kind() == "date":
        raise OddsmithError(f"{target} holds dates. Predict a number, such as a count of days.")
    if column.kind() != "number":
        return False
    values = column.numbers()
    if np.all((values == values.min()) | (values == values.max())):
        return False
    distinct = np.unique(values)
    whole = len(distinct) <= _FEW and (distinct == np.rint(distinct)).all()
    if whole and (len(distinct) < len(values) or np.ptp(distinct) < _FEW):
        raise OddsmithError(
            f"{target} has the values {listing(map(int, distinct), _FEW)}. Are they a measurement "
            "or classes? For a measurement, use family='linear' (--family linear). For counts, use "
            "family='poisson'. For grades in order, use family='ordinal'. For classes in none, use "
            "family='multinomial'. Or make "
            "them two" + (" with a formula such as I(y > 0) ~ ." if formulas else ".")
        )
    return True


def class_labels(column: Column, known: tuple[Label, ...] = ()) -> Labels:
    if column.kind() == "number" and not isinstance(column, NumberColumn):
        column = NumberColumn(column.name, column.origin, column.numbers())
    labels = column.labels_like(known) if known else column.labels()
    if not any(map(is_missing_marker, labels.levels)):
        return labels
    # "NA" beside two classes marks a missing target. Beside one, it is a class.
    real = [not is_missing_marker(level) or level in known for level in labels.levels]
    if not known and (sum(real) < 2 or column.declared):
        return labels
    codes = [place if keep else -1 for place, keep in enumerate(real)]
    return Labels(labels.recoded(codes), labels.levels)
