"""The forest plot: the rows of the table of effects, drawn."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from oddsmith.analysis.comparisons import FIGURES, Comparisons, Per, framed
from oddsmith.errors import OddsmithError
from oddsmith.fitting.frame import ModelFrame
from oddsmith.output.documents import INDENT
from oddsmith.output.manuscript import laid_out, with_interval
from oddsmith.result.figures import shortened
from oddsmith.result.result import Result
from oddsmith.tables.columns import match_labels
from oddsmith.wording import printable, quote, suggestion

INK, GUIDE = "#1f5f8b", "#8a8f98"
_MOST_ROWS, _WORDS_EACH_WAY, _LINE = 40, 10, 44


def forest_frame(rows: ModelFrame, per: Per, of_class: Any, intervals: Any) -> pd.DataFrame:
    """Of very many rows, those with the largest effects."""
    model, lines = rows.model, (shown := Comparisons(rows, per, readable=True)).lines
    found = shown.figures(model, lines, 0.95, intervals)
    frame = framed(model, lines, {name: found[..., at] for at, name in enumerate(FIGURES)})
    coefficients = model.estimates
    if model.distribution.by_class:
        compared = [model.classes[place] for place in model.compared_classes]
        (chosen,) = [-1] if of_class is None else match_labels([of_class], compared)
        if chosen is None:
            hint = suggestion(str(of_class), list(map(str, compared)), "classes")
            raise OddsmithError(f"The model has no equation for {quote(of_class)}. {hint}")
        frame, coefficients = (
            frame.iloc[chosen % len(compared) * len(lines) :][: len(lines)],
            coefficients[model.compared_classes[chosen]],
        )
    frame = frame[frame["estimate"].notna()]
    if len(frame) > _MOST_ROWS:
        frame = frame[frame["estimate"].abs().rank(ascending=False, method="first") <= _MOST_ROWS]
    words = [
        {
            "estimate": effect,
            "variable": term.label,
            "comparison": word,
            "condition": "",
            "kind": "level",
        }
        for term, place in zip(model.schema.terms, model.schema.places, strict=True)
        for word, effect in term.telling_words(coefficients[place], _WORDS_EACH_WAY) or ()
    ]
    return pd.DataFrame([*frame.to_dict("records"), *words], columns=frame.columns)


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
            text = (
                "reference"
                if row.kind == "reference"
                else with_interval(model, row.estimate, row.lower, row.upper)
            )
            ax.text(1.03, at, text, transform=ax.get_yaxis_transform(), va="center")
    if odds:
        ax.set_xscale("log")
        as_ratios(ax.xaxis)
    return ax


def as_ratios(axis: Axis) -> None:
    """Plain numbers on a log scale."""
    span = np.ptp(np.log10(axis.get_view_interval()))
    marks = (
        (1,)
        if span > 2.5
        else (1, 3)
        if span > 1.6
        else (1, 2, 5)
        if span > 0.7
        else (1, 1.2, 1.5, 2, 3, 5, 7, 8)
    )
    axis.set_major_locator(LogLocator(subs=marks, numticks=8))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
