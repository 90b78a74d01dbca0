"""A scorecard as it is printed: a line for every value, so that a pencil gets the same points."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from oddsmith.report import numbers
from oddsmith.report.tables import PrintedTable, Row
from oddsmith.result.card import BASE, best_points, card_records, points_of, scale_of
from oddsmith.result.result import Result
from oddsmith.terms.columns.personal import OTHER
from oddsmith.terms.kinds.bins import Bins
from oddsmith.util.restating import restated
from oddsmith.util.wording import listing, quote

_REFUSED = "refused"
# A group with more letters than this goes on over several lines, each of which has its points.
_LONGEST_LINE = 200


@dataclass(frozen=True)
class _CardLine:
    name: str
    points: float | None
    """`None` if a row with such a value is refused."""
    seen: tuple[float, float, float] | None = None
    """In training: its rows, their event rate and their weight of evidence."""


class Override(NamedTuple):
    """A bin whose points are not those that its own outcomes gave."""

    column: str
    bin: str
    points: str
    how: str

    def __str__(self) -> str:
        return f"{quote(self.column)} [{self.bin}] has {self.points} points, {self.how}"


def overrides_of(model: Result) -> list[Override]:
    found = []
    for place, term in model.schema.bins.items():
        points, gaps = points_of(model, place), len(term.evidence) - 1
        fitted = -scale_of(model).factor * model.estimates[place] * np.array(term.evidence)
        reasons = {gaps: rule} if (rule := _rule_for_gaps(term)) else {}
        for at, _ in term.overrides:
            reasons[at] = f"set by hand in place of {_points(model, fitted[at])}"
        found += [
            Override(term.column, term.bin_names[at], _points(model, points[at]), how)
            for at, how in sorted(reasons.items())
        ]
    return found


def _rule_for_gaps(term: Bins) -> str:
    if term.joined is not None:
        return f"joined to [{term.bin_names[term.joined]}]"
    return {"neutral": "made neutral", "worst": "made the column's worst"}.get(
        str(term.asked.gaps), ""
    )


def card_cautions(model: Result) -> list[str]:
    """They are worked out from the points, so that they hold after any edit."""
    rewarding, turned = [], []
    for place, term in model.schema.bins.items() if model.scale else ():
        *_, gaps, _ = points = points_of(model, place)
        real, evidence = points[: term.real], np.array(term.evidence[: term.real])
        is_best = gaps >= best_points(model, place) and gaps > real.min()
        rewarding += [term.column] * bool(is_best and model.settings.missing != "error")
        if term.overrides and (np.diff(real[np.lexsort((real, evidence))]) < 0).any():
            turned.append(term.column)
    rewards = (
        f"A missing value earns the best points of {listing(rewarding, len(rewarding))}, so an "
        "applicant gains by not answering. missing_points= can make it "
        "'neutral' or 'worst'."
    )
    turns = (
        f"In {listing(turned, len(turned))}, a riskier bin now has more points than a safer one."
    )
    return [rewards] * bool(rewarding) + [turns] * bool(turned)


def card_table(model: Result) -> PrintedTable:
    """The card as the summary has it."""
    rows = base_rows(model)
    for term, bins in bin_rows(model):
        value = numbers.unitless(term.information_value)
        rows.append(Row(f"{model.label_of(term.column)} (information value {value})"))
        rows += (row._replace(name=f"[{row.name}]") for row in bins)
    return PrintedTable(["", "points", "rows", "event rate", "evidence"], rows)


def base_rows(model: Result) -> list[Row]:
    """The points that come from no bin: the base, and those of any offset."""
    rows = [Row(BASE, [_points(model, card_records(model)[0]["points"])])]
    if offset := model.roles.offset:
        # These points are multiplied, and so need more decimals than those that are only added.
        points = numbers.fixed(-scale_of(model).factor, 6)
        rows.append(Row(f"Each unit of {offset.text}", [points]))
    return rows


def bin_rows(model: Result) -> Iterator[tuple[Bins, list[Row]]]:
    """Each column's term and its rows: of points, training rows, event rate and evidence."""
    for place, term in model.schema.bins.items():
        yield term, [_row(model, line) for line in _lines(model, place, term)]


def least_approved(model: Result, threshold: float) -> str:
    """The lowest score whose risk is under the threshold."""
    scale = scale_of(model)
    least = scale.offset - scale.factor * logit(threshold)
    return str(math.floor(least + 1e-9) + 1) if scale.whole else f"{least:.3f}"


def card_rules(model: Result) -> Iterator[str]:
    """The sentences that say how to use the card."""
    bins = model.schema.bins
    yield "Add the base points and the points of one line for each column. A higher score is safer."
    if model.roles.offset:
        yield f"Also add the points for each unit of the offset, {model.roles.offset.text}."
    if any(term.asked.special and not term.category for term in bins.values()):
        yield "A code counts as that code, and not as a number in a range."
    if any(term.limits != (None, None) for term in bins.values()):
        yield (
            "A value that is out of range is so far from those of the development rows that it may "
            "be an undeclared code."
        )
    lines = (line for place, term in bins.items() for line in _lines(model, place, term))
    if any(line.points is None for line in lines):
        yield restated(
            f'A row that comes to a line with "{_REFUSED}" gets no score. It stops a batch, '
            "unless that is scored with on_error='null'."
        )
    if any(_refuses_labels(model, term) for term in bins.values()):
        points = _neutral_points(model)
        yield restated(f"With unseen='average', any other label gets {points} instead.")
    if not scale_of(model).whole:
        yield "These points are not whole, and are printed to three decimals."


def _points(model: Result, points: float) -> str:
    return numbers.fixed(points, 0 if scale_of(model).whole else 3)


def _row(model: Result, line: _CardLine) -> Row:
    cells = [_REFUSED if line.points is None else _points(model, line.points)]
    if line.seen:
        rows, event_rate, evidence = line.seen
        cells += [numbers.whole(rows), numbers.share(event_rate), numbers.unitless(evidence)]
    return Row(line.name, cells, indented=True)


def _lines(model: Result, place: int, term: Bins) -> Iterator[_CardLine]:
    points, sizes = points_of(model, place).tolist(), term.sizes.tolist()
    # The last bin holds the gaps. One more entry of the points is for a value that has no bin.
    gap, neutral = len(sizes) - 1, len(sizes)

    def line(name: str, at: int) -> _CardLine:
        if at == neutral or not sizes[at]:
            return _CardLine(name, points[at])
        seen = sizes[at], term.events[at] / sizes[at], term.evidence[at]
        return _CardLine(name, points[at], seen)

    category = term.category
    if category is None:
        yield from (line(name, at) for name, at in term.exact_ranges)
        yield from (line(term.bin_names[at], at) for at in range(term.real, gap))
    else:
        for at, labels in enumerate(term.members):
            for number, text in enumerate(_joined(labels)):
                yield _CardLine(text, points[at]) if number else line(text, at)
        yield from (line(text, neutral) for text in _joined(list(category.averaged)))
        if _refuses_labels(model, term):
            yield _CardLine("any other label", None)
        else:
            groups = dict(zip(category.levels, term.groups, strict=True))
            at = groups.get(OTHER, neutral) if category.pooled else neutral
            yield _CardLine("any other label", points[at])
    declared = "".join(f", or {each}" for each in model.roles.missing_in(term.column))
    name = term.bin_names[gap] + declared
    yield _CardLine(name, None) if model.settings.missing == "error" else line(name, gap)


def _joined(labels: list[str]) -> list[str]:
    """The labels of one bin with bars between them, on as few lines as hold them."""
    lines: list[str] = []
    for label in labels:
        shown = f'"{label}"' if "|" in label else label
        if lines and len(lines[-1]) + len(shown) < _LONGEST_LINE:
            lines[-1] += f" | {shown}"
        else:
            lines.append(shown)
    return lines


def _refuses_labels(model: Result, term: Bins) -> bool:
    return bool(term.category and not term.category.pooled and model.rule_for("auto") == "error")


def _neutral_points(model: Result) -> str:
    """They are 0, except in a card from an older file, where they are the training average."""
    by_column = {
        model.label_of(term.column): _points(model, points_of(model, place)[-1])
        for place, term in model.schema.bins.items()
        if _refuses_labels(model, term)
    }
    distinct = set(by_column.values())
    if len(distinct) == 1:
        return f"{distinct.pop()} points"
    return ", ".join(f"{points} points for {label}" for label, points in by_column.items())
