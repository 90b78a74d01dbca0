"""The forest plot: the rows of the table of effects, drawn."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from oddsmith.analysis.comparisons import FIGURES, Comparisons, Per, framed
from oddsmith.errors import OddsmithError
from oddsmith.fitting.frame import ModelFrame
from oddsmith.io.columns import match_labels
from oddsmith.linalg.arrays import Floats
from oddsmith.report.documents import INDENT
from oddsmith.report.drawing import GUIDE, INK, as_ratios
from oddsmith.report.manuscript import laid_out
from oddsmith.report.numbers import effect, shortened
from oddsmith.result.result import Result
from oddsmith.util.wording import printable, quote, suggestion

_WORDS_EACH_WAY, _LINE = 10, 44
# Past so many lines, a category shows only the clearest of its levels.
_MOST_LINES, _MOST_LEVELS = 400, 30


def forest_frames(rows: ModelFrame, per: Per, intervals: Any) -> dict[Any, pd.DataFrame]:
    """By class, or under `None` for a model of one equation."""
    model, lines = rows.model, (shown := Comparisons(rows, per, readable=True)).lines
    found = shown.figures(model, lines, 0.95, intervals)
    frame = framed(model, lines, {name: found[..., at] for at, name in enumerate(FIGURES)})
    if not model.distribution.by_class:
        return {None: frame}
    return {
        model.classes[at]: frame.iloc[place * len(lines) :][: len(lines)]
        for place, at in enumerate(model.compared_classes)
    }


def word_frame(model: Result, coefficients: Floats) -> pd.DataFrame:
    """The most telling words of any free text, with the columns of a forest's frame."""
    words = [
        (size, np.nan, np.nan, np.nan, model.label_of(term.label), word, "", "level")
        for term, place in zip(model.schema.terms, model.schema.places, strict=True)
        for word, size in term.telling_words(coefficients[place], _WORDS_EACH_WAY) or ()
    ]
    return pd.DataFrame(words, columns=[*FIGURES, "variable", "comparison", "condition", "kind"])


def shortlist(frame: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Every line, unless nobody could read so many. With a sentence on any that are left out."""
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


def forest_frame(
    rows: ModelFrame, per: Per, of_class: Any, intervals: Any
) -> tuple[pd.DataFrame, str]:
    """The `shortlist` of one equation, and its words."""
    model, frames = rows.model, forest_frames(rows, per, intervals)
    coefficients, chosen = model.estimates, -1
    if model.distribution.by_class:
        (place,) = [-1] if of_class is None else match_labels([of_class], list(frames))
        if place is None:
            hint = suggestion(str(of_class), list(map(str, frames)), "classes")
            raise OddsmithError(f"The model has no equation for {quote(of_class)}. {hint}")
        coefficients, chosen = coefficients[model.compared_classes[place]], place
    frame, on_the_rest = shortlist(list(frames.values())[chosen])
    records = [*frame.to_dict("records"), *word_frame(model, coefficients).to_dict("records")]
    return pd.DataFrame(records, columns=frame.columns), on_the_rest


def effect_text(model: Result, row: Any) -> str:
    if row.kind == "reference":
        return "reference"
    return effect(row.estimate, row.lower, row.upper, model.distribution.has_classes)


def forest_rows(frame: pd.DataFrame) -> list[tuple[str, Any]]:
    """A long label takes several rows, and is broken only between words."""
    rows: list[tuple[str, Any]] = []
    for label, row in laid_out(frame):
        indent = "\N{EM SPACE}" * label.startswith(INDENT)
        text = shortened(printable(label.strip()), 3 * _LINE)
        *above, last = textwrap.wrap(
            text,
            _LINE,
            initial_indent=indent,
            subsequent_indent=f"{indent}\N{EN SPACE}",
            break_long_words=False,
            break_on_hyphens=False,
        ) or [""]
        rows += [*((line, None) for line in above), (last, row)]
    return rows


def draw_forest(model: Result, frame: pd.DataFrame, ax: Axes) -> Axes:
    rows, odds = forest_rows(frame), model.distribution.has_classes
    places = np.array([at for at, (_, row) in enumerate(rows) if row is not None], np.intp)
    shown: Any = frame[["estimate", "lower", "upper"]].astype(float)
    shown = np.exp(shown.clip(-50, 50)) if odds else shown
    is_reference = (frame["kind"] == "reference").to_numpy()
    ax.axvline(1 if odds else 0, color=GUIDE, linewidth=1)
    ax.hlines(places, shown["lower"], shown["upper"], color=INK)
    ax.plot(
        shown["estimate"][is_reference],
        places[is_reference],
        "o",
        color=GUIDE,
        fillstyle="none",
        markersize=4,
    )
    ax.plot(shown["estimate"][~is_reference], places[~is_reference], "s", color=INK, markersize=4.5)
    ax.set(
        ylim=(len(rows) - 0.4, -0.6),
        xlabel=("odds ratio" if odds else "difference")
        + " (95% interval)" * bool(model.uncertainty),
    )
    ax.set_yticks(range(len(rows)), [text for text, _ in rows], parse_math=False, ha="left")
    width = max((label.get_window_extent().width for label in ax.get_yticklabels()), default=0.0)
    ax.tick_params(axis="y", length=0, pad=72 * width / ax.figure.dpi + 6)
    ax.spines[["left", "top", "right"]].set_visible(False)
    for at, (_, row) in enumerate(rows):
        if row is not None:
            text = effect_text(model, row)
            ax.text(1.03, at, text, transform=ax.get_yaxis_transform(), va="center")
    if odds:
        ax.set_xscale("log")
        as_ratios(ax.xaxis)
    return ax
