"""A model's outcome: its family, link and classes, and a target's values as the response."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.glm.families import FAMILIES, GROUPED, Family
from oddsmith.glm.families.base import ClassFamily
from oddsmith.io.columns import (
    Column,
    Label,
    Labels,
    NumberColumn,
    has_value_labels,
    is_missing_marker,
    match_labels,
)
from oddsmith.io.formats.mail.folders import is_doubtful, names_ham, names_spam
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.options import FamilyName
from oddsmith.terms.event import EXPLANATIONS, Reason
from oddsmith.util.caching import cached_property
from oddsmith.util.wording import listing, quote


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
    ham_folders: tuple[str, ...] = ()
    spam_folders: tuple[str, ...] = ()
    """For a filter that was fitted on folders of mail, those of each class."""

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
                f"or event={second}."
            )

    @property
    def usual_threshold(self) -> float:
        """To block a good message is taken to cost three times as much as to miss a spam."""
        return 0.75 if self.ham_folders else 0.5

    @cached_property
    def distribution(self) -> Family:
        """The family itself, of which `family` is the name, with its link."""
        family = GROUPED[self.grouping] if self.grouping else FAMILIES[self.family]
        return family.with_link(self.link)

    def with_link(self, name: str | None) -> "Outcome":
        usual = self.distribution
        return self if usual.with_link(name) is usual else replace(self, link=name)

    @property
    def target_classes(self) -> tuple[Label, ...]:
        """The classes that the target holds, whether the family predicts them or counts one."""
        return self.classes or self.counted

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
        return "risk" if self.target_classes else "prediction"

    def require_logit(self, what: str) -> None:
        """For what rests on log odds."""
        if self.link:
            raise OddsmithError(f"{what} needs the logit link, not {self.link}. Leave link= out.")

    @property
    def equations(self) -> int:
        """How many sets of coefficients a plain fit estimates."""
        return len(self.classes) - 1 if self.distribution.by_class else 1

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
        classes = self.target_classes
        labels = class_labels(column, classes)
        matches = match_labels(labels.levels, classes)
        if self.ham_folders:
            matches = self._folder_places(labels.levels)
        if None in matches and (strangers := labels.recoded([m is None for m in matches], 0)).any():
            position = int(strangers.argmax())
            raise column.error(
                position,
                f"the class {quote(labels.levels[labels.codes[position]])}",
                f"The model knows only {listing(classes)}. Write the target as it was in training.",
            )
        return labels.recoded([-1 if match is None else match for match in matches])

    def _folder_places(self, folders: Sequence[Label]) -> list[int | None]:
        """A new folder is ham if it lies beside one of spam. Alone, it might hold either."""
        spam, ham = self.event_place, 1 - self.event_place
        known = {label: at for at, label in enumerate(self.classes)}
        for name in *self.ham_folders, *self.spam_folders:
            known[name] = spam if name in self.spam_folders else ham
        has_spam = any(
            known.get(each, spam if names_spam(each) else ham) == spam for each in folders
        )

        def place(folder: Label) -> int | None:
            if folder in known or is_doubtful(folder):
                return known.get(folder)
            if names_spam(folder):
                return spam
            return ham if has_spam or names_ham(folder) else None

        return list(map(place, folders))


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
