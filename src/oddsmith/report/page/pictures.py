"""Plots as the page embeds them. All have one width, at which their text is about 9 points."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from oddsmith.errors import OddsmithError
from oddsmith.report.plots.drawing import GUIDE

_WIDTH = 3.35  # In inches: half of A4 within its margins, and about a phone's screen.
_STYLE: Any = {
    "svg.fonttype": "none",  # Text stays text, and the browser finds a font for any script.
    "svg.hashsalt": "oddsmith",
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GUIDE,
}


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    source: str
    """The drawing, as a data URL."""
    legend: list[tuple[str, str, str]]
    """Each entry's name, colour and look: a `solid` or `dashed` line, a `dot` or a `bar`."""


def picture(
    title: str, caption: str, draw: Callable[[Axes], object], height: float = 2.65
) -> Iterator[Picture]:
    """Yield the picture that `draw` makes, or nothing if it refuses these rows.

    The title and the legend are left to the page, where names of any length and script can wrap.
    """
    with rc_context(_STYLE), warnings.catch_warnings(), np.errstate(all="ignore"):
        # Matplotlib warns of letters that its fonts lack, but the reader's browser sets the text.
        warnings.simplefilter("ignore")
        figure, content = Figure((_WIDTH, height), layout="constrained"), io.BytesIO()
        ax = figure.subplots()
        try:
            draw(ax)
        except OddsmithError:
            return
        entries = []
        if legend := ax.get_legend():
            names = (text.get_text().replace("\n", " ") for text in legend.get_texts())
            pairs = zip(names, legend.legend_handles, strict=True)
            entries = [(name, *_colour_and_look(handle)) for name, handle in pairs]
            legend.remove()
        ax.set_title("")
        no_metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        figure.savefig(content, format="svg", metadata=no_metadata, dpi=200)
    encoded = base64.b64encode(content.getvalue()).decode()
    yield Picture(title, caption, f"data:image/svg+xml;base64,{encoded}", entries)


def _colour_and_look(handle: Any) -> tuple[str, str]:
    if not isinstance(handle, Line2D):
        return to_hex(handle.get_facecolor(), keep_alpha=True), "bar"
    look = {"-": "solid", "None": "dot"}.get(str(handle.get_linestyle()), "dashed")
    return to_hex(handle.get_color()), look
