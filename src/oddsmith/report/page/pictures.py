"""Plots for the page. All have one size, at which their text prints at about 9 points."""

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
    "axes.edgecolor": "#8a8f98",
}


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    source: str
    legend: list[tuple[str, str, str]]
    """Each entry's name, colour and look: a `solid` or `dashed` line, a `dot` or a `bar`."""


def picture(
    title: str, caption: str, draw: Callable[[Axes], object], height: float = 2.65
) -> Iterator[Picture]:
    """Or none, if the rows cannot give it.

    The title and the legend are left to the page, where names of any length and script can wrap.
    """
    with rc_context(_STYLE), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # Of letters that only the reader's own fonts have.
        figure, content = Figure((_WIDTH, height), layout="constrained"), io.BytesIO()
        try:
            draw(ax := figure.subplots())
        except OddsmithError:
            return
        entries = []
        if legend := ax.get_legend():
            names = (text.get_text().replace("\n", " ") for text in legend.get_texts())
            pairs = zip(names, legend.legend_handles, strict=True)
            entries = [(name, *_key(handle)) for name, handle in pairs]
            legend.remove()
        ax.set_title("")
        no_metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        figure.savefig(content, format="svg", metadata=no_metadata, dpi=200)
    encoded = base64.b64encode(content.getvalue()).decode()
    yield Picture(title, caption, f"data:image/svg+xml;base64,{encoded}", entries)


def _key(handle: Any) -> tuple[str, str]:
    if not isinstance(handle, Line2D):
        return to_hex(handle.get_facecolor(), keep_alpha=True), "bar"
    look = {"-": "solid", "None": "dot"}.get(str(handle.get_linestyle()), "dashed")
    return to_hex(handle.get_color()), look
