"""How commands print their results and protect their inputs from being overwritten."""

import io
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oddsmith.util.files import (
    ending_of,
    remember_inputs,
    require_ending,
    require_writable,
    together,
    write_atomically,
)

if TYPE_CHECKING:
    from oddsmith.model import Model

_PICTURES = ".png", ".svg", ".pdf"


def protect_inputs(output: Path | None, *inputs: Path | str | None) -> None:
    """Refuse, before any work, an output that cannot be written or that is one of the inputs."""
    if output is None:
        return
    from oddsmith.io.folders import paths_of

    remember_inputs(path for each in inputs for path in paths_of(each) or ())
    require_writable(output)


def save_and_print(
    make: Callable[[], "Model"], out: Path | None, as_json: bool, *inputs: Any
) -> None:
    """Print the model that a command makes, and save it."""
    protect_inputs(out, *inputs)
    if out is not None:
        require_ending(out, ".json")
    model = make()
    with together():
        if out is not None:
            model.save(out)
        print_model(model, as_json)
    said = "Saved nothing. To keep it, give --out." if out is None else f"Saved the model in {out}."
    print(said, file=sys.stderr)


def require_picture_name(out: Path, *inputs: Path | str) -> None:
    protect_inputs(out, *inputs)
    ending_of(out, _PICTURES)


def save_picture(out: Path, draw: Callable[[], Any]) -> None:
    """`draw` gives Matplotlib's axes."""
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    figure, content = draw().figure, io.BytesIO()
    figure.savefig(content, format=ending_of(out, _PICTURES)[1:], dpi=200)
    pyplot.close(figure)
    write_atomically(out, content.getvalue())
    say_written(out)


def say_written(out: Path | None) -> None:
    if out is not None:
        print(f"Wrote {out}.", file=sys.stderr)


def print_text(text: str) -> None:
    # A console that lacks some letter of a column's name should still show the rest.
    lines = f"{text}\n".replace("\n", os.linesep)
    encoding = getattr(sys.stdout, "encoding", "ascii")
    write_atomically(None, lines.encode(encoding, "backslashreplace"))


def print_json(content: Any) -> None:
    from oddsmith.report.summary import finite_or_none

    print_text(json.dumps(finite_or_none(content), indent=2, allow_nan=False))


def print_model(model: "Model", as_json: bool) -> None:
    from oddsmith.report.summary import as_data
    from oddsmith.result.result import result_of

    if as_json:
        print_json(as_data(result_of(model)))
    else:
        print_text(str(model))


def print_frame(frame: Any, as_json: bool) -> None:
    """Print it as JSON records that include its index, or as text."""
    if as_json:
        named = frame.reset_index(drop=not any(frame.index.names))
        print_json(named.astype(object).where(named.notna(), None).to_dict("records"))
        return
    from oddsmith.report.frames import frame_text

    print_text(frame_text(frame))
