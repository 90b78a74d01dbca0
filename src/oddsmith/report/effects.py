"""A model's effects, a line for each, as the paper's table and both forests show them.

A frame of effects is on the scale of the predictor. It is shown as ratios if the link has any.
"""

from collections.abc import Collection
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from oddsmith.analysis.comparisons import FIGURES, PROFILE, YES_OR_NO, Comparisons, Per, framed
from oddsmith.fitting.frame import ModelFrame
from oddsmith.glm.links.identity import Identity
from oddsmith.linalg.arrays import Floats
from oddsmith.report import numbers
from oddsmith.report.facts import interval_method
from oddsmith.report.tables import Row
from oddsmith.result.result import Result
from oddsmith.terms.outcome import Outcome

_WORDS_EACH_WAY = 10
# Past so many lines, a category shows only the clearest of its levels.
_MOST_LINES, _MOST_LEVELS = 400, 30


class EffectLine(NamedTuple):
    label: str
    effect: Any = None
    """Its row of the frame. A heading has none."""
    indented: bool = False

    def with_cells(self, cells: list[str]) -> Row:
        return Row(self.label, cells, self.indented)


def is_in_own_units(outcome: Outcome) -> bool:
    """Whether the predictor is the prediction, so that effects are in the outcome's own units."""
    return isinstance(outcome.distribution.link, Identity)


def effect_name(outcome: Outcome) -> str:
    """What a reader calls one effect, such as "hazard ratio"."""
    if outcome.scale == "risk":
        return "risk difference"
    return outcome.ratio or ("difference" if is_in_own_units(outcome) else "coefficient")


def effect_title(model: Result) -> str:
    """The same, for a forest's axis or header."""
    name = effect_name(model.outcome)
    return f"{name} (95% interval)" if model.uncertainty else name


def effect_text(model: Result, effect: Any) -> str:
    if effect.kind == "reference":
        return "reference"
    return numbers.effect(effect.estimate, effect.lower, effect.upper, bool(model.outcome.ratio))


def effects_by_class(rows: ModelFrame, per: Per, intervals: Any) -> dict[Any, pd.DataFrame]:
    """The adjusted effects for each class, or under `None` for a model of one equation."""
    model, comparisons = rows.model, Comparisons(rows, per, readable=True)
    lines = comparisons.lines
    found = comparisons.figures(model, lines, 0.95, intervals)
    frame = framed(model, lines, {name: found[..., at] for at, name in enumerate(FIGURES)})
    if not model.distribution.by_class:
        return {None: frame}
    return {
        model.classes[at]: frame.iloc[place * len(lines) :][: len(lines)]
        for place, at in enumerate(model.compared_classes)
    }


def word_effects(model: Result, coefficients: Floats) -> pd.DataFrame:
    """The most telling words of any free text, as a frame of effects."""
    words = [
        (size, np.nan, np.nan, np.nan, model.label_of(term.label), word, "", "level")
        for term, place in zip(model.schema.terms, model.schema.places, strict=True)
        for word, size in term.telling_words(coefficients[place], _WORDS_EACH_WAY) or ()
    ]
    return pd.DataFrame(words, columns=[*FIGURES, "variable", "comparison", "condition", "kind"])


def shortlist(frame: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Every effect, unless nobody could read so many; and a sentence on any that are left out."""
    if len(frame) <= _MOST_LINES:
        return frame, ""
    frame = frame.reset_index(drop=True)
    is_reference, is_tested = frame["kind"] == "reference", frame["p_value"].notna().any()
    doubt = (frame["p_value"] if is_tested else -frame["estimate"].abs())[~is_reference]
    ranks = doubt.groupby(frame["variable"]).rank(method="first", na_option="bottom")
    # Each term's clearest line comes before any term's second.
    order = pd.DataFrame({"rank": ranks, "doubt": doubt})[ranks <= _MOST_LEVELS]
    kept = frame.index.isin(order.sort_values(["rank", "doubt"]).index[:_MOST_LINES])
    shown = frame[kept | (is_reference & frame["variable"].isin(frame["variable"][kept]))]
    which = "smallest p-values" if is_tested else "largest effects"
    return shown, (
        f"Of {len(frame):,} lines, these are each term's with the {which}. odds_ratios() or "
        "coefficients() has them all."
    )


def effect_lines(frame: pd.DataFrame) -> list[EffectLine]:
    """A column with one effect takes one line. Any other has a heading, and its levels under it."""
    lines = []
    by_column = groupby(frame.itertuples(), key=lambda each: (each.variable, each.condition))
    for (variable, condition), group in by_column:
        effects = list(group)
        first, where = effects[0], f", where {condition}" if condition else ""
        if len(effects) == 1 and first.kind not in ("level", "reference"):
            change = "" if first.comparison == YES_OR_NO else f", {first.comparison}"
            lines.append(EffectLine(f"{variable}{change}{where}", first))
        else:
            lines.append(EffectLine(f"{variable}{where}"))
            lines += (EffectLine(str(each.comparison), each, indented=True) for each in effects)
    return lines


def class_heading(model: Result, label: Any) -> str:
    return f"{model.label_of(model.target)}: {label} against {model.outcome.reference}"


def scale_note(model: Result) -> str:
    """The sentence that says what effects are, where they are not ratios."""
    if is_in_own_units(model.outcome):
        return f"Each is a difference in {model.label_of(model.target)}."
    return f"Each is a difference on the {model.outcome.scale} scale, which has no ratio."


def interval_note(model: Result, methods: Collection[str]) -> str:
    """The sentence that says how the intervals were found, given the method of each."""
    if PROFILE not in methods:
        return f"Intervals are {interval_method(model)}."
    exception = ""
    if "Wald" in methods:
        exception = ", but where an effect rests on several coefficients they are Wald's"
    return f"Adjusted intervals are from the {PROFILE}{exception}. P-values are Wald's."
