"""The report's section on what each column does: the forest, a text's words, and the curves."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from oddsmith.analysis.comparisons import PROFILE
from oddsmith.analysis.odds_ratios import penalised_intervals
from oddsmith.analysis.quantities import Quantities
from oddsmith.report import numbers
from oddsmith.report.effects import (
    class_heading,
    effect_lines,
    effect_text,
    effect_title,
    effects_by_class,
    interval_note,
    is_in_own_units,
    scale_note,
    shortlist,
    word_effects,
)
from oddsmith.report.page.blocks import Block, Forest, ForestMark, Paragraph, Pictures, Section
from oddsmith.report.page.pictures import Picture, picture
from oddsmith.report.page.subject import Subject
from oddsmith.report.plots.drawing import MOST_CLASSES_DRAWN, round_ticks
from oddsmith.report.plots.effect_plots import MOST_BANDS, effect_curve, odds_ratio_curve
from oddsmith.report.tables import PrintedTable, Row
from oddsmith.result.result import Result

_MOST_CURVED, _MOST_STRAIGHT, _MOST_FORESTS = 24, 12, 30
# A number with fewer distinct values than this gets no curve.
_FEWEST_VALUES = 5
# An axis reaches at most this far past the estimates. A longer interval ends in an arrow.
_REACH = math.log(20)
_LETTERS_ON_A_PHONE = 19


class _Axis(NamedTuple):
    """The two ends of a forest's axis, on the scale of the predictor."""

    least: float
    most: float

    def place(self, value: float) -> float:
        """In hundredths of the axis."""
        share = np.clip((value - self.least) / (self.most - self.least), 0, 1)
        return round(100 * float(share), 2)


def effects_section(subject: Subject) -> Section | None:
    model = subject.model
    if model.scale or not model.schema.terms:
        return None
    blocks: list[Block] = [*_forests(subject), *_words(subject)]
    if not model.smoothing:  # Its curves are in the section on its terms.
        blocks += _curves(subject)
    if model.outcome.ratio and any(isinstance(block, Forest) for block in blocks):
        return Section(f"{model.outcome.ratio.capitalize()}s", blocks)
    return Section("Effects", blocks)


def _forests(subject: Subject) -> Iterator[Paragraph | Forest]:
    """One for each class but the reference, all on one axis."""
    complete = subject.frame.complete
    model, intervals = complete.model, penalised_intervals(complete, 0.95)
    frames = effects_by_class(complete, None, intervals)
    if model.distribution.by_class:
        frames.pop(model.outcome.reference, None)
    frames = {label: frame for label, frame in frames.items() if len(frame)}
    if not frames:
        return
    yield Paragraph(" ".join(_how_to_read(subject, next(iter(frames.values())))))
    shown = {label: shortlist(frame) for label, frame in list(frames.items())[:_MOST_FORESTS]}
    axis = _axis(model, pd.concat(frame for frame, _ in shown.values()))
    for label, (frame, on_the_rest) in shown.items():
        title = "" if label is None else class_heading(model, label)
        yield _forest(model, frame, axis, "Effects", title, on_the_rest)
    if len(frames) > _MOST_FORESTS:
        rest = f"These are the first {_MOST_FORESTS} of {len(frames):,} classes"
        yield Paragraph(f"{rest}. odds_ratios() has them all.", "soft")
    if model.uncertainty:
        methods = [] if intervals is None else [PROFILE, "Wald"]
        yield Paragraph(interval_note(model, methods), "soft")


def _how_to_read(subject: Subject, frame: pd.DataFrame) -> Iterator[str]:
    model, outcome, kinds = subject.model, subject.model.outcome, set(frame["kind"])
    yield "From the model's equation." if model.derivation else f"From {subject.own_rows}."
    if len(model.schema.terms) > 1:
        yield "Each is adjusted for the other terms."
    if not outcome.ratio:
        yield scale_note(model)
    if outcome.is_ordered:
        yield f"Above {1 if outcome.ratio else 0}, higher levels of {subject.target} are likelier."
    if outcome.grouping:
        yield f"They compare two rows with the same {model.label_of(model.roles.sets or '')}."
    if "curve" in kinds:
        where = "above" if model.smoothing else "below"
        yield f"A curved effect is given between two of its values, and drawn {where}."
    if "interaction" in kinds and outcome.ratio:
        yield f"An interaction's line is a ratio of {outcome.ratio}s."
    if "curve" in set(frame["kind"][frame["condition"] != ""]):
        yield "An interaction with a curve has no line, as no one number gives it."
    if model.method == "penalized" and not model.uncertainty:
        yield "A penalty shrinks them, so they have no intervals."
    yield "These are associations, which need not be causes."


def _words(subject: Subject) -> Iterator[Forest | PrintedTable]:
    model, title = subject.model, "The most telling words"
    if not model.schema.has_text:
        return
    if not model.distribution.by_class:
        frame = word_effects(model, model.estimates)
        frame = frame.sort_values(["variable", "estimate"], ascending=[True, False])
        if len(frame):
            note = "Each is the effect of a text of that word alone, against a text with none."
            yield _forest(model, frame, _axis(model, frame), "Words", title, note)
        return
    header, rows = ["Class", "Words that speak most for it"], []
    for at in model.compared_classes:
        frame = word_effects(model, model.estimates[at])
        words = frame[frame["estimate"] > 0].sort_values("estimate", ascending=False)
        rows.append(Row(str(model.classes[at]), [", ".join(words["comparison"])]))
    yield PrintedTable(header, rows, name="Words", title=title, word_columns=header[1:])


def _axis(model: Result, frame: pd.DataFrame) -> _Axis:
    drawn = (each for each in frame.itertuples() if _is_drawn(model, each))
    no_effect = 0.0, 0.0, 0.0
    values = np.array([no_effect, *((each.estimate, each.lower, each.upper) for each in drawn)])
    least, most = np.nanmin(values), np.nanmax(values)
    if not is_in_own_units(model.outcome):
        least = max(least, values[:, 0].min() - _REACH)
        most = min(most, values[:, 0].max() + _REACH)
    margin = 0.06 * (most - least) or 0.5
    return _Axis(float(least - margin), float(most + margin))


def _is_drawn(model: Result, effect: Any) -> bool:
    return effect is not None and effect_text(model, effect) != numbers.NOT_ESTIMABLE


def _forest(
    model: Result, frame: pd.DataFrame, axis: _Axis, name: str, title: str, note: str
) -> Forest:
    rows, marks = [], []
    for line in effect_lines(frame):
        effect = line.effect
        cells = [effect_text(model, effect), numbers.p_value(effect.p_value)] if effect else []
        rows.append(line.with_cells(cells))
        marks.append(_mark(effect, axis) if _is_drawn(model, effect) else None)
    header = ["", effect_title(model).capitalize(), "p-value"]
    table = PrintedTable(header, rows, name=name, title=title, notes=[note] if note else [])
    ticks = [(axis.place(at), text) for at, text in _ticks(axis, bool(model.outcome.ratio))]
    return Forest(table.without_empty_columns(), marks, ticks, no_effect=axis.place(0.0))


def _mark(effect: Any, axis: _Axis) -> ForestMark:
    low, high = (effect.estimate if math.isnan(at) else at for at in (effect.lower, effect.upper))
    styles = []
    if effect.kind == "reference":
        styles.append("reference")
    if low < axis.least:
        styles.append("below")
    if high > axis.most:
        styles.append("above")
    places = axis.place(effect.estimate), axis.place(low), axis.place(high)
    return ForestMark(*places, style=" ".join(styles))


def _ticks(axis: _Axis, as_ratios: bool) -> list[tuple[float, str]]:
    """Round values and their names. The roundest are kept first, as far as a phone has room."""
    least, most = axis
    if as_ratios:
        ratios = [10.0**power for power in sorted(range(-6, 7), key=abs)]
        ratios += [2, 0.5, 5, 0.2, 20, 0.05, 3, 0.3, 1.5, 0.7]
        if most - least < 1:  # So short an axis is nearly linear.
            evenly_spaced = round_ticks(8).tick_values(math.exp(least), math.exp(most))
            ratios += sorted(evenly_spaced, key=lambda ratio: abs(ratio - 1))
        wanted = [(math.log(ratio), f"{ratio:g}") for ratio in ratios if ratio > 0]
    else:
        values = sorted(round_ticks(8).tick_values(least, most), key=abs)
        wanted = [(at, f"{at:z,.6g}") for at in values]
    letter = (most - least) / _LETTERS_ON_A_PHONE
    kept: list[tuple[float, str]] = []
    for at, text in wanted:
        half = letter * len(text) / 2
        is_clear = all(
            abs(at - other) > half + letter * (len(own) / 2 + 1.5) for other, own in kept
        )
        is_on_the_axis = least <= at - half + letter / 2 <= most + letter - 2 * half
        if is_clear and (is_on_the_axis or not kept):
            kept.append((at, text))
    return kept


def _curves(subject: Subject) -> Iterator[Pictures]:
    """A curved effect is drawn as ratios, if the link has any, and the others as predictions."""
    complete = subject.frame.complete
    model, outcome = complete.model, complete.model.outcome
    inputs = (each for each in subject.described if each.name in complete.inputs)
    names = [each.name for each in inputs if each.kind == "number"]
    names = [name for name in names if len(np.unique(complete.amounts(name))) >= _FEWEST_VALUES]
    bent = {key for key, each in Quantities(complete).by_key.items() if not each.is_straight}
    curved = [name for name in names if name in bent]
    straight = [name for name in names if name not in bent]
    title = f"Predicted {subject.target}"
    if outcome.target_classes:
        title = "Predicted risk in a new group" if model.random_intercept else "Predicted risk"
    if not outcome.ratio:
        most = max(_MOST_STRAIGHT, min(len(bent), _MOST_CURVED))
        yield from _pictures(subject, title, effect_curve, curved + straight, most)
        return
    against = "Curved effects, against the median"
    yield from _pictures(subject, against, odds_ratio_curve, curved, _MOST_CURVED)
    if outcome.grouping != "matched":
        yield from _pictures(subject, title, effect_curve, straight, _MOST_STRAIGHT)


def _pictures(
    subject: Subject, title: str, plot: Callable[..., Axes], names: list[str], most: int
) -> Iterator[Pictures]:
    complete = subject.frame.complete
    model, classes = complete.model, len(complete.model.outcome.judged.classes)

    def draw(name: str, ax: Axes) -> None:
        """The column's and the target's labels are left to the page, where they can wrap."""
        plot(model, complete, name, ax).set_xlabel("")
        if plot is odds_ratio_curve:
            ax.set_ylabel(str(model.outcome.ratio))
        elif is_in_own_units(model.outcome):
            ax.set_ylabel("predicted value")

    def pictures() -> Iterator[Picture]:
        for name in names[:most]:
            yield from picture(model.label_of(name), "", partial(draw, name), height=2.2)

    scope = ["The other columns are at their medians and commonest levels."]
    if model.roles.offset and plot is effect_curve:
        scope.append("The offset is 0.")
    if model.uncertainty and classes <= MOST_BANDS:
        scope.append("Bands are 95% intervals.")
    scope.append(f"Marks on the axis show where the {subject.kind_of_rows} rows lie.")
    if len(names) > most:
        scope.append(f"These are the first {most} of {len(names):,}.")
    if classes > MOST_CLASSES_DRAWN:
        scope.append(f"Only the first {MOST_CLASSES_DRAWN} classes are drawn.")
    if names:
        yield Pictures(title, " ".join(scope), pictures())
