"""What all plots share: their colours, the ticks on their axes, and legends that cover nothing."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from matplotlib.transforms import ScaledTranslation

from oddsmith.report.numbers import percentage
from oddsmith.util.wording import printable

INK, GUIDE, EVENT = "#1f5f8b", "#8a8f98", "#c2571a"
DASHED: Any = {"linestyle": "--", "color": GUIDE, "linewidth": 1}
MOST_CLASSES_DRAWN = 12
_COLOURS = INK, EVENT, "#2a9d6f", "#9a4fa8", "#c9a100", "#333333"
# In inches: the room under the axes for their ticks and title.
_UNDER_THE_AXES = 0.45
# By the most decades that a log scale spans.
_STEPS_IN_A_DECADE = {1.0: (1, 1.5, 2, 3, 5), 1.6: (1, 2, 5), 2.5: (1, 3), np.inf: (1,)}


def axes_or_new(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # This chooses a backend, which the report does without.

    ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def class_style(place: int) -> dict[str, Any]:
    """A few colours that are easy to tell apart, and then the same again as dashes or dots."""
    turn, at = divmod(place, len(_COLOURS))
    return {"color": _COLOURS[at], "linestyle": ("-", "--", ":")[turn % 3]}


def band(ax: Axes, along: Any, lower: Any, upper: Any, color: Any) -> None:
    ax.fill_between(along, lower, upper, color=color, alpha=0.15, linewidth=0)


def legend(ax: Axes, handles: Sequence[Any], names: Sequence[Any]) -> None:
    """Put a legend under the axes, as a curve may pass anywhere within them."""
    figure: Any = ax.figure
    texts = [
        textwrap.fill(shortened(name, 200), 40, break_long_words=False, break_on_hyphens=False)
        for name in names[: len(handles)]
    ]
    longest = max((len(line) for text in texts for line in text.splitlines()), default=1)
    letters_across = 12 * ax.bbox.width / figure.dpi
    below = ax.transAxes + ScaledTranslation(0, -_UNDER_THE_AXES, figure.dpi_scale_trans)
    # The names are set afterwards. Matplotlib would read their dollar signs as mathematics, and
    # skip any that starts with an underscore.
    key = ax.legend(
        handles,
        ["."] * len(handles),
        frameon=False,
        fontsize="small" if len(texts) > 4 else None,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=max(int(letters_across // (longest + 8)), 1),
    )
    for text, name in zip(key.get_texts(), texts, strict=True):
        text.set(text=name, parse_math=False)
    if figure.get_figure().get_layout_engine() is None:  # Nothing else will make room for it.
        box = ax.get_position()
        room = min(key.get_window_extent().height / figure.bbox.height + 0.03, 0.7 * box.height)
        ax.set_position((box.x0, box.y0 + room, box.width, box.height - room))


def forest_axes(
    ax: Axes, labels: Sequence[str], texts: Sequence[str], neutral: float | None, has_ratios: bool
) -> None:
    """A line for each label from the top down, with its text on the right."""
    if neutral is not None:
        ax.axvline(neutral, color=GUIDE, linewidth=1, zorder=1)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.set_yticks(range(len(labels)), labels, parse_math=False, ha="left")
    # The labels are set flush left, so they must start as far out as the widest is long.
    width = max((label.get_window_extent().width for label in ax.get_yticklabels()), default=0.0)
    ax.tick_params(axis="y", length=0, pad=72 * width / ax.figure.dpi + 6)
    ax.spines[["left", "top", "right"]].set_visible(False)
    for at, text in enumerate(texts):
        if text:
            ax.text(1.03, at, text, transform=ax.get_yaxis_transform(), va="center")
    if has_ratios:
        ax.set_xscale("log")
        as_ratios(ax.xaxis)


def shortened(name: object, most: int) -> str:
    """A user's name in at most so many letters, with no control characters."""
    text = printable(str(name))
    return text if len(text) <= most else f"{text[: most - 3]}..."


def round_ticks(steps: int) -> MaxNLocator:
    """Ticks at round numbers, with at most so many steps between them."""
    return MaxNLocator(steps, steps=[1, 2, 5, 10])


def as_percentages(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_locator(round_ticks(6))
        axis.set_major_formatter(FuncFormatter(lambda value, _: percentage(value, 6)))


def as_amounts(axis: Axis) -> None:
    """Fewer ticks where their numbers are long, so that they do not run into each other."""
    largest = np.abs(axis.get_view_interval()).max()
    axis.set_major_locator(round_ticks(6 if 0.1 < largest < 1000 else 4))


def as_ratios(axis: Axis) -> None:
    """Plain numbers, rather than powers of ten, on a log scale."""
    axis.set_major_locator(_RatioTicks())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


class _RatioTicks(LogLocator):
    """They are chosen when the axis is drawn, as only then is its range known."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        decades = abs(np.log10(vmax / vmin))
        if decades < 0.7:
            return [at for at in round_ticks(7).tick_values(vmin, vmax) if at > 0]
        steps = next(each for most, each in _STEPS_IN_A_DECADE.items() if decades <= most)
        return LogLocator(subs=steps, numticks=8).tick_values(vmin, vmax)
