"""Learning the outcome from the target: which family it calls for, and its classes or levels."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.glm.families import FAMILIES
from oddsmith.glm.families.ordinal import FEW_LEVELS
from oddsmith.io.columns import (
    CategoryColumn,
    Column,
    Label,
    Labels,
    label_key,
    match_labels,
)
from oddsmith.io.formats.mail.folders import is_doubtful, names_ham, names_spam, names_unwanted
from oddsmith.linalg.arrays import Floats
from oddsmith.options import FamilyName
from oddsmith.terms.event import choose_event
from oddsmith.terms.outcome import Outcome, class_labels, numbers_for
from oddsmith.util.wording import listing, quote

# So few whole numbers may as well be classes as a measurement.
_FEW = 10
MOST_CLASSES = 1000
_IDLE_MARKS = re.compile(r"""[\s_'"]|[.,;:!](?!\d)|(?<=[^\W\d])-(?=[^\W\d])""")
_ANSWERS = dict.fromkeys(["yes", "y", "true", "t", "1"], True)
_ANSWERS |= dict.fromkeys(["no", "n", "false", "f", "0"], False)
_BANDS = 10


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
        if lowest == 0 and _has_two_classes(column, has_offset, event, target):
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
                + ("." if event is None else " and leave event= out.")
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


def mail_outcome(column: Column, event: Label | None) -> Outcome | None:
    """Spam against ham. The `event` may list the folders of spam, or else their names tell."""
    labels = class_labels(column)
    folders = tuple(map(str, compress(labels.levels, labels.counts().tolist())))
    if event is not None and names_ham(event):
        return None
    spams = _spam_folders(column.name, folders, event)
    hams = tuple(name for name in folders if name not in spams)
    if not (hams and spams):
        return None
    classes, spam = (folders, spams[0]) if len(folders) == 2 else (("ham", "spam"), "spam")
    two = Outcome(column.name, "logistic", classes, spam, event_reason="familiar")
    return replace(two, ham_folders=hams, spam_folders=spams)


def _spam_folders(target: str, folders: tuple[str, ...], event: Label | None) -> tuple[str, ...]:
    if event is not None and (event != "spam" or event in folders):
        named = [event] if event in folders else map(str.strip, str(event).split(","))
        return tuple(dict.fromkeys(str(_class_named(each, folders, target)) for each in named))
    spams = tuple(filter(names_spam, folders))
    if not spams and len(folders) == 2 and any(map(names_ham, folders)):
        spams = tuple(filter(names_unwanted, folders))
    # Of two folders, the one that mentions spam is the spam.
    if (doubtful := list(filter(is_doubtful, folders))) and (len(folders), len(spams)) != (2, 1):
        raise OddsmithError(
            f"The name of {listing(doubtful)} does not tell whether it holds spam. List the "
            "folders that do, as in event='Junk,Quarantine'."
        )
    return spams


def _has_two_classes(column: Column, has_offset: bool, event: Label | None, target: str) -> bool:
    """Whether the target is two classes. Beside an offset it is always the counts of a rate."""
    if has_offset:
        if event is not None or not _is_numeric(column):
            raise OddsmithError(
                f"{target} is the count of a rate, as the model has an offset, so it has no "
                "classes or event. Give it as 0 and 1, as in I(status == 'dead') ~ age."
            )
        return False
    if column.kind() != "number" or event is not None:
        return True
    values = column.numbers()
    return bool(np.isin(values, (0, 1)).all() and np.ptp(values))


def _is_numeric(column: Column) -> bool:
    """True and false count as 1 and 0."""
    return column.kind() == "number" or all(isinstance(e, bool) for e in column.labels().levels)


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
            "or classes? For a measurement, use family='linear'. For counts, use "
            "family='poisson'. For grades in order, use family='ordinal'. For unordered ones, use "
            "family='multinomial'. Or make "
            "them two" + (" with a formula such as I(y > 0) ~ ." if formulas else ".")
        )
    return True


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
                f"{target} has {listing(strangers)}, which order= does not list. Add or correct "
                "each, from the lowest level to the highest."
            )
        if len(set(places)) < len(places) or len(set(map(str, order))) < len(order):
            raise OddsmithError("order= lists a level twice, or the target spells one in two ways.")
        return [at or 0 for at in places]
    is_declared = column.coded or (isinstance(column, CategoryColumn) and column.ordered)
    if column.kind() != "category" or is_declared:
        return np.arange(len(found)).tolist()
    numbers = [key for key in map(label_key, found) if not isinstance(key, str)]
    if len(numbers) == len(found):
        return numbers
    raise OddsmithError(
        f"{target} has the labels {listing(found)}, whose order cannot be guessed. Give it from "
        "the lowest, as in order=['low', 'medium', 'high']."
    )
