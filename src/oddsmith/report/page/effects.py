"""What each column does: the forest, the telling words of a text, and the curves."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from oddsmith.analysis.comparisons import PROFILE
from oddsmith.analysis.quantities import Quantities
from oddsmith.analysis.ratios import penalised_intervals
from oddsmith.report import plots
from oddsmith.report.forest import effect_text, forest_frames, shortlist, word_frame
from oddsmith.report.manuscript import laid_out, on_intervals
from oddsmith.report.numbers import NOT_ESTIMABLE
from oddsmith.report.page import numbers
from oddsmith.report.page.blocks import Forest, Pictures, Section, Table, Text, holding
from oddsmith.report.page.pictures import Picture, picture
from oddsmith.report.page.subject import Subject
from oddsmith.result.result import Result

_MOST_CURVED, _MOST_STRAIGHT, _MOST_FORESTS, _FEWEST_VALUES = 24, 12, 30, 5
# An axis reaches this far past the estimates, in log odds. A longer interval ends in an arrow.
_REACH = math.log(20)
_LETTERS_ON_A_PHONE = 19


@dataclass(frozen=True)
class Mark:
    """In hundredths of the axis."""

    at: float
    low: float
    high: float
    looks: str
    """`reference`, or the ends at which the interval runs off the axis."""


def effects(subject: Subject) -> Section | None:
    model = subject.model
    if model.scale or not model.schema.terms:
        return None
    blocks: list[Any] = [*_forests(subject), *_words(subject), *_curves(subject)]
    has_ratios = model.distribution.has_classes and any(each.kind == "forest" for each in blocks)
    return Section("Odds ratios" if has_ratios else "Effects", blocks)


def _forests(subject: Subject) -> Iterator[Text | Forest]:
    study = subject.study.complete
    model, intervals = study.model, penalised_intervals(study, 0.95)
    frames = forest_frames(study, None, intervals)
    if model.distribution.by_class:
        frames.pop(model.outcome.reference, None)
    if not (frames := {label: frame for label, frame in frames.items() if len(frame)}):
        return
    yield Text(" ".join(_on_reading(subject, next(iter(frames.values())))))
    shown = {label: shortlist(frame) for label, frame in list(frames.items())[:_MOST_FORESTS]}
    axis = _axis(model, pd.concat(frame for frame, _ in shown.values()))
    for label, (frame, on_the_rest) in shown.items():
        title = (
            "" if label is None else f"{subject.target}: {label} against {model.outcome.reference}"
        )
        yield _forest(model, frame, axis, "Effects", title, on_the_rest)
    if len(frames) > _MOST_FORESTS:
        rest = f"These are the first {_MOST_FORESTS} of {len(frames):,} classes"
        yield Text(f"{rest}. odds_ratios() has them all.", "soft")
    if model.uncertainty:
        yield Text(on_intervals(model, [] if intervals is None else [PROFILE, "Wald"]), "soft")


def _on_reading(subject: Subject, frame: pd.DataFrame) -> list[str]:
    kinds, crossed = set(frame["kind"]), set(frame["kind"][frame["condition"] != ""])
    model, odds = subject.model, subject.model.distribution.has_classes
    group = model.label_of(model.roles.sets or "")
    return holding(
        {
            f"From {subject.own_rows}.": not model.derivation,
            "From the model's equation.": model.derivation,
            "Each is adjusted for the other terms.": len(model.schema.terms) > 1,
            f"Each is a difference in {subject.target}.": not odds,
            f"Above 1, higher levels of {subject.target} are likelier.": model.outcome.is_ordered,
            f"They compare two rows with the same {group}.": model.outcome.grouping,
            "A curved effect is given between two of its values, and drawn below.": "curve"
            in kinds,
            "An interaction's line is a ratio of odds ratios.": "interaction" in kinds and odds,
            "An interaction with a curve has no line, as no one number gives it.": "curve"
            in crossed,
            "A penalty shrinks them, so they have no intervals.": model.method == "penalized",
            "These are associations, which need not be causes.": True,
        }
    )


def _words(subject: Subject) -> Iterator[Forest | Table]:
    model = subject.model
    if not model.schema.has_text:
        return
    title = "The most telling words"
    if not model.distribution.by_class:
        frame = word_frame(model, model.estimates)
        if len(frame := frame.sort_values(["variable", "estimate"], ascending=[True, False])):
            note = "Each is the effect of a text of that word alone, against a text with none."
            yield _forest(model, frame, _axis(model, frame), "Words", title, note)
        return
    rows = [["Class", "Words that speak most for it"]]
    for at in model.compared_classes:
        frame = word_frame(model, model.estimates[at])
        words = frame[frame["estimate"] > 0].sort_values("estimate", ascending=False)
        rows.append([str(model.classes[at]), ", ".join(words["comparison"])])
    yield Table("Words", title, "", rows, words=rows[0][1:])


def _axis(model: Result, frame: pd.DataFrame) -> tuple[float, float]:
    """Its two ends, on the scale of the predictor."""
    drawn = [row for row in frame.itertuples() if effect_text(model, row) != NOT_ESTIMABLE]
    figures = np.array([(0.0, 0.0, 0.0), *((row.estimate, row.lower, row.upper) for row in drawn)])
    least, most = np.nanmin(figures), np.nanmax(figures)
    if model.distribution.has_classes:
        least = max(least, figures[:, 0].min() - _REACH)
        most = min(most, figures[:, 0].max() + _REACH)
    margin = 0.06 * (most - least) or 0.5
    return float(least - margin), float(most + margin)


def _forest(
    model: Result, frame: pd.DataFrame, axis: tuple[float, float], name: str, title: str, note: str
) -> Forest:
    odds, lines, (least, most) = model.distribution.has_classes, laid_out(frame), axis

    def place(value: float) -> float:
        return round(100 * float(np.clip((value - least) / (most - least), 0, 1)), 2)

    def mark(row: Any) -> Mark:
        low, high = (row.estimate if math.isnan(end) else end for end in (row.lower, row.upper))
        looks = {"reference": row.kind == "reference", "below": low < least, "above": high > most}
        return Mark(place(row.estimate), place(low), place(high), " ".join(holding(looks)))

    header = ("Odds ratio" if odds else "Difference") + " (95% interval)" * bool(model.uncertainty)
    rows = [["", header, "p-value"]]
    marks: list[Mark | None] = []
    for label, row in lines:
        cells = [effect_text(model, row), numbers.p_value(row.p_value)] if row else []
        rows.append([label, *cells])
        marks.append(mark(row) if cells and cells[0] != NOT_ESTIMABLE else None)
    ticks = [(place(at), text) for at, text in _ticks(least, most, odds)]
    return Forest(Table(name, title, "", rows, [note] * bool(note)), marks, ticks, place(0.0))


def _ticks(least: float, most: float, odds: bool) -> list[tuple[float, str]]:
    """Round values, the roundest first, of which those are kept that have room on a phone."""
    locator = MaxNLocator(8, steps=[1, 2, 5, 10])
    values = sorted(locator.tick_values(least, most), key=abs)
    wanted = [(at, f"{at:z,.6g}") for at in values]
    if odds:
        ratios = [10.0**power for power in sorted(range(-6, 7), key=abs)]
        ratios += [2, 0.5, 5, 0.2, 20, 0.05, 3, 0.3, 1.5, 0.7]
        if most - least < 1:  # So narrow an axis is nearly linear.
            ratios += sorted(
                locator.tick_values(*np.exp([least, most])), key=lambda at: abs(at - 1)
            )
        wanted = [(math.log(each), f"{each:g}") for each in ratios if each > 0]
    letter = (most - least) / _LETTERS_ON_A_PHONE
    kept: list[tuple[float, str]] = []
    for at, text in wanted:
        half = letter * len(text) / 2
        fits = all(abs(at - other) > half + letter * (len(own) / 2 + 1.5) for other, own in kept)
        if fits and (not kept or least <= at - half + letter / 2 <= most + letter - 2 * half):
            kept.append((at, text))
    return kept


def _curves(subject: Subject) -> Iterator[Pictures]:
    study = subject.study.complete
    model = study.model
    inputs = (
        each for each in subject.described if each.kind == "number" and each.name in study.inputs
    )
    names = [
        each.name for each in inputs if len(np.unique(study.amounts(each.name))) >= _FEWEST_VALUES
    ]
    curved = {key for key, each in Quantities(study).by_key.items() if not each.is_straight}
    held = (
        "The other columns are at their medians and commonest levels. "
        + "Bands are 95% intervals. "
        * bool(model.uncertainty and len(model.outcome.judged.classes) <= plots.MOST_BANDS)
        + f"Marks on the axis show where the {subject.kind_of_rows} rows lie."
    )

    def drawn(plot: Callable[..., Axes], name: str, ax: Axes) -> None:
        plot(model, study, name, ax).set_xlabel("")
        if not model.distribution.has_classes:
            ax.set_ylabel("predicted value")
        elif plot is plots.odds_ratio_curve:
            ax.set_ylabel("odds ratio")

    def each_of(plot: Callable[..., Axes], names: list[str]) -> Iterator[Picture]:
        for name in names:
            yield from picture(model.label_of(name), "", partial(drawn, plot, name), 2.2)

    def block(title: str, plot: Any, names: list[str], most: int) -> Iterator[Pictures]:
        rest = f" These are the first {most} of {len(names):,}." * (len(names) > most)
        if len(model.outcome.judged.classes) > plots.MOST_LINES:
            rest += f" Only the first {plots.MOST_LINES} classes are drawn."
        if names:
            yield Pictures(title, held + rest, each_of(plot, names[:most]))

    if not model.distribution.has_classes:
        names.sort(key=lambda name: name not in curved)
        most = max(_MOST_STRAIGHT, min(len(curved), _MOST_CURVED))
        yield from block(f"Predicted {subject.target}", plots.effect_curve, names, most)
        return
    bent, straight = (
        [name for name in names if (name in curved) == each] for each in (True, False)
    )
    yield from block(
        "Curved effects, against the median", plots.odds_ratio_curve, bent, _MOST_CURVED
    )
    if model.outcome.grouping != "matched":
        title = "Predicted risk" + " in a new group" * bool(model.random_intercept)
        yield from block(title, plots.effect_curve, straight, _MOST_STRAIGHT)
