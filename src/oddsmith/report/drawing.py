"""What all plots share: their colours, the marks on their axes, and legends that cover nothing."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from matplotlib.transforms import ScaledTranslation

from oddsmith.report.numbers import shortened
from oddsmith.util.wording import printable

INK, GUIDE, EVENT = "#1f5f8b", "#8a8f98", "#c2571a"
DASHED: Any = {"linestyle": "--", "color": GUIDE, "linewidth": 1}
_COLOURS = INK, EVENT, "#2a9d6f", "#9a4fa8", "#c9a100", "#333333"
_ROUND = [1, 2, 5, 10]
# In inches: the room under the axes for their marks and title.
_UNDER_THE_AXES = 0.45


def class_look(place: int) -> dict[str, Any]:
    """A few colours that are easy to tell apart, and then the same again as dashes or dots."""
    turn, at = divmod(place, len(_COLOURS))
    return {"color": _COLOURS[at], "linestyle": ("-", "--", ":")[turn % 3]}


def band(ax: Axes, along: Any, lower: Any, upper: Any, color: Any) -> None:
    ax.fill_between(along, lower, upper, color=color, alpha=0.15, linewidth=0)


def legend(ax: Axes, handles: Sequence[Any], names: Sequence[Any]) -> None:
    """It goes under the axes, as anywhere within them a curve may pass."""
    figure: Any = ax.figure
    texts = [
        textwrap.fill(plain(name, 200), 40, break_long_words=False, break_on_hyphens=False)
        for name in names[: len(handles)]
    ]
    longest = max((len(line) for text in texts for line in text.splitlines()), default=1)
    letters = 12 * ax.bbox.width / figure.dpi
    below = ax.transAxes + ScaledTranslation(0, -_UNDER_THE_AXES, figure.dpi_scale_trans)
    # Matplotlib would read dollar signs as mathematics, and skip a name that starts with _.
    key = ax.legend(
        handles,
        ["."] * len(handles),
        frameon=False,
        fontsize="small" if texts[4:] else None,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=max(int(letters // (longest + 8)), 1),
    )
    for text, name in zip(key.get_texts(), texts, strict=True):
        text.set(text=name, parse_math=False)
    if figure.get_figure().get_layout_engine() is None:  # Nothing else will make room for it.
        box = ax.get_position()
        room = min(key.get_window_extent().height / figure.bbox.height + 0.03, 0.7 * box.height)
        ax.set_position((box.x0, box.y0 + room, box.width, box.height - room))


def plain(name: object, most: int) -> str:
    return shortened(printable(str(name)), most)


def as_percentages(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_locator(MaxNLocator(6, steps=_ROUND))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:z.6g}%"))


def as_amounts(axis: Axis) -> None:
    """So few that long numbers do not run into each other."""
    largest = np.abs(axis.get_view_interval()).max()
    axis.set_major_locator(MaxNLocator(6 if 0.1 < largest < 1000 else 4, steps=_ROUND))


def as_ratios(axis: Axis) -> None:
    """Plain numbers on a log scale."""
    span = np.ptp(np.log10(axis.get_view_interval()))
    if span < 0.7:
        axis.set_major_locator(MaxNLocator(5, steps=_ROUND))
    else:
        marks = (1,) if span > 2.5 else (1, 3) if span > 1.6 else (1, 2, 5)
        axis.set_major_locator(LogLocator(subs=marks, numticks=8))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
