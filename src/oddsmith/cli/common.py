"""What the commands share."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oddsmith.errors import OddsmithError

if TYPE_CHECKING:
    from oddsmith.model.model import Model

Data = Annotated[Path, typer.Argument(help="A CSV or Parquet file.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def column_list(values: Sequence[str] | None, known: Sequence[str]) -> list[str]:
    """From an option that may be repeated or hold commas. A column's own commas are kept."""
    return [
        name.strip()
        for value in values or ()
        for name in ([value] if value in known else value.split(","))
    ]


def protect_inputs(output: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any work, an output that cannot be written or that is one of the inputs."""
    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir():
        raise OddsmithError(f"Cannot write {output}. Name a file in a folder that exists.")
    for path in inputs:
        if path and output.is_file() and path.is_file() and output.samefile(path):
            raise OddsmithError(f"Writing {output} would overwrite an input. Choose another name.")


def print_text(text: str) -> None:
    # A console that lacks some letter of a column's name should still show the rest.
    print(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))


def print_json(content: Any) -> None:
    print(json.dumps(content, indent=2, allow_nan=False))


def print_model(model: "Model", as_json: bool) -> None:
    from oddsmith.model.summary import as_data

    if as_json:
        print_json(as_data(model))
    else:
        print_text(str(model))
