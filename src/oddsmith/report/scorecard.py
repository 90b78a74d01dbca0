"""A card as it is printed: a line for every value, so that a pencil gets `predict`'s points."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from scipy.special import logit

from oddsmith.result.card import BASE, card_records, points_of, scale_of
from oddsmith.terms.kinds.bins import Bins
from oddsmith.terms.kinds.category import OTHER

if TYPE_CHECKING:
    from oddsmith.result.result import Result

REFUSED = "refused"
# A group with more letters than this goes on over several lines, each of which has its points.
_LONGEST_LINE = 200


@dataclass(frozen=True)
class Line:
    name: str
    points: float | None
    """`None` if a row with such a value is refused."""
    seen: tuple[float, float, float] | None = None
    """In training: its rows, their event rate and their weight of evidence."""


def card_lines(model: "Result") -> list[tuple[Bins, list[Line]]]:
    return [(term, list(_lines(model, place, term))) for place, term in model.schema.bins.items()]


def points_digits(model: "Result") -> int:
    return 0 if scale_of(model).whole else 3


def least_approved(model: "Result", threshold: float) -> str:
    """The lowest score whose risk is under the threshold."""
    scale = scale_of(model)
    least = scale.offset - scale.factor * logit(threshold)
    return str(math.floor(least + 1e-9) + 1) if scale.whole else f"{least:.3f}"


def card_rules(model: "Result") -> list[str]:
    """How to use it, in sentences."""
    terms = model.schema.bins.values()
    rules = {
        "Add the base points and the points of one line for each column. A higher score is "
        "safer.": True,
        "A code counts as that code, and not as a number in a range.": any(
            term.asked.special and not term.category for term in terms
        ),
        "A value that is out of range is so far from those of the development rows that it may be "
        "an undeclared code.": any(term.limits != (None, None) for term in terms),
        f'A row that comes to a line with "{REFUSED}" gets no score.': any(
            line.points is None for _, lines in card_lines(model) for line in lines
        ),
        f"With unseen='average' (--unseen average), any other label gets {_neutral(model)} "
        "instead.": any(_refuses_labels(model, term) for term in terms),
        "These points are not whole, and are printed to three decimals.": points_digits(model),
    }
    return [rule for rule, holds in rules.items() if holds]


def card_rows(model: "Result") -> list[list[str]]:
    """For the summary: a header, and then the cells of each row."""
    form = f"z.{points_digits(model)}f"
    rows = [
        ["", "points", "rows", "event rate", "evidence"],
        [BASE, f"{card_records(model)[0]['points']:{form}}"],
    ]
    for term, lines in card_lines(model):
        value = f"information value {term.information_value:.3f}"
        rows.append([f"{model.label_of(term.column)} ({value})"])
        for line in lines:
            seen = "{:,.8g} {:.1%} {:z.3f}".format(*line.seen).split() if line.seen else []
            points = REFUSED if line.points is None else f"{line.points:{form}}"
            rows.append([f"  [{line.name}]", points, *seen])
    return rows


def _lines(model: "Result", place: int, term: Bins) -> Iterator[Line]:
    points, sizes = points_of(model, place).tolist(), term.sizes.tolist()
    gap, neutral = len(sizes) - 1, len(sizes)

    def line(name: str, at: int) -> Line:
        if at == neutral or not sizes[at]:
            return Line(name, points[at])
        return Line(name, points[at], (sizes[at], term.events[at] / sizes[at], term.evidence[at]))

    if (category := term.category) is None:
        yield from (line(name, at) for name, at in term.exact_ranges)
        yield from (line(term.bin_names[at], at) for at in range(term.real, gap))
    else:
        for at, labels in enumerate(term.members):
            for number, text in enumerate(_in_lines(labels)):
                yield Line(text, points[at]) if number else line(text, at)
        yield from (line(text, neutral) for text in _in_lines(list(category.averaged)))
        if _refuses_labels(model, term):
            yield Line("any other label", None)
        else:
            groups = dict(zip(category.levels, term.groups, strict=True))
            at = groups.get(OTHER, neutral) if category.pooled else neutral
            yield Line("any other label", points[at])
    declared = "".join(f", or {each}" for each in model.roles.missing_in(term.column))
    name = term.bin_names[gap] + declared
    yield Line(name, None) if model.settings.missing == "error" else line(name, gap)


def _in_lines(labels: list[str]) -> list[str]:
    lines: list[str] = []
    for label in labels:
        shown = f'"{label}"' if "|" in label else label
        if lines and len(lines[-1]) + len(shown) < _LONGEST_LINE:
            lines[-1] += f" | {shown}"
        else:
            lines.append(shown)
    return lines


def _refuses_labels(model: "Result", term: Bins) -> bool:
    return bool(term.category and not term.category.pooled and model.rule_for("auto") == "error")


def _neutral(model: "Result") -> str:
    """It is 0, but for a card from an older file, where it is the training average."""
    form = f"z.{points_digits(model)}f"
    found = {
        model.label_of(term.column): f"{points_of(model, place)[-1]:{form}}"
        for place, term in model.schema.bins.items()
        if _refuses_labels(model, term)
    }
    if len(distinct := set(found.values())) == 1:
        return f"{distinct.pop()} points"
    return ", ".join(f"{points} points for {label}" for label, points in found.items())
