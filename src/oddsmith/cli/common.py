"""What the commands share."""

import json
import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import oddsmith
from oddsmith.io.dialect import DateOrder, Decimal, Dialect
from oddsmith.options import Unseen
from oddsmith.util.files import (
    remember_inputs,
    require_ending,
    require_writable,
    together,
    write_atomically,
)
from oddsmith.util.wording import printable

if TYPE_CHECKING:
    from oddsmith.io.streams.sources import Supply
    from oddsmith.model import Model

Data = Annotated[
    str,
    typer.Argument(help="A file (CSV, Parquet, Excel, Stata, R and more), folder, pattern or -."),
]
Columns = Annotated[
    str | None, typer.Option(help="Names for a file with no header.", metavar="A,B")
]
HeaderRow = Annotated[int | None, typer.Option(help="The row of names; 1 is the first.")]
Sheet = Annotated[
    str | None, typer.Option(help="Of a workbook; or an R data frame.", metavar="NAME")
]
Delimiter = Annotated[str | None, typer.Option(help="If not , ; | or tab.", metavar="MARK")]
Encoding = Annotated[
    str | None, typer.Option(help="If not UTF-8, UTF-16 or cp1252.", metavar="NAME")
]
DecimalMark = Annotated[Decimal | None, typer.Option(help="For numbers such as 1,234.")]
Dates = Annotated[DateOrder | None, typer.Option(help="For dates such as 01/02/2024.")]
KeepCase = Annotated[bool, typer.Option("--keep-case", help="Take Yes and yes as two levels.")]
Subgroups = Annotated[
    str | None, typer.Option(help="Also measure each level of this.", metavar="COLUMN")
]
Resamples = Annotated[int, typer.Option(help="For validation by the bootstrap.")]
TestRows = Annotated[
    str | None, typer.Option(help="Other rows for the report to measure on.", metavar="DATA")
]
UnseenLevels = Annotated[
    Unseen,
    typer.Option(
        help="For a level that training never saw. auto refuses it, but not under a penalty."
    ),
]
PopulationRate = Annotated[
    float | None,
    typer.Option(
        help="If these rows were sampled on their outcome: the event rate to weight them to."
    ),
]
Memory = Annotated[
    str | None,
    typer.Option(
        help="Stream files that need more. By default, half of what is free.", metavar="1GB"
    ),
]
Labels = Annotated[
    list[str] | None, typer.Option(help="What tables and plots call a column.", metavar="A=TEXT")
]
ModelOut = Annotated[
    Path | None, typer.Option(help="Save the model in this file.", metavar="MODEL")
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file saved by fit --out.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def reads_a_table(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that say how a file is written. The command gets them as `dialect`."""
    options = {
        "columns": Columns,
        "header_row": HeaderRow,
        "sheet": Sheet,
        "delimiter": Delimiter,
        "encoding": Encoding,
        "decimal": DecimalMark,
        "dates": Dates,
        "keep_case": KeepCase,
    }
    own = [each for each in signature(command).parameters.values() if each.name != "dialect"]
    added = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=getattr(Dialect, name), annotation=kind)
        for name, kind in options.items()
    ]

    @wraps(command)
    def run(**given: Any) -> None:
        _spare_pandas()
        command(dialect=Dialect.among(given), **{each.name: given[each.name] for each in own})

    run.__signature__ = Signature([*own, *added])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in [*own, *added]}
    return run


def load_model(
    path: Path, dialect: Dialect, memory: str | None
) -> tuple["Model", Callable[[str], "Supply"]]:
    """With a function that opens data for it, looking for the model's columns."""
    from oddsmith.io.streams.sources import Supply
    from oddsmith.result.holder import result_of

    model = oddsmith.load(path)
    dialect = replace(dialect, wanted=result_of(model).dialect_for(path).wanted)
    return model, lambda data: Supply.of(data, dialect, memory)


def _spare_pandas() -> None:
    """Arrow imports pandas to see whether its first input is a Series, a fifth of a short job.

    Once it has failed to, it tries again only when it is asked for a pandas object.
    """
    import pyarrow as pa

    sys.meta_path.insert(0, finder := _WithoutPandas())
    try:
        pa.array([0])
    finally:
        sys.meta_path.remove(finder)


class _WithoutPandas:
    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        if name == "pandas":
            raise ImportError(name)


def column_list(values: Sequence[str] | None, known: Sequence[str]) -> list[str]:
    """From an option that may be repeated or hold commas. A column's own commas are kept."""
    return [
        name.strip()
        for value in values or ()
        for name in ([value] if value in known else value.split(","))
    ]


def pairs_of(values: Sequence[str] | None, option: str) -> dict[str, str]:
    """From `a=1,b=2`, which may be repeated. A value may hold commas, if no = follows them."""
    parts = [part for value in values or () for part in re.split(r",(?=[^,=]+=)", value)]
    if wrong := [part for part in parts if "=" not in part]:
        raise oddsmith.OddsmithError(f"{option} cannot be {wrong[0]!r}. Write it as NAME=VALUE.")
    return {
        name.strip(): value.strip() for name, _, value in (part.partition("=") for part in parts)
    }


def number_or_word(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return text


def deliver(make: Callable[[], "Model"], out: Path | None, as_json: bool, *inputs: Any) -> None:
    """Print the model that a command makes, and save it."""
    protect_inputs(out, *inputs)
    if out is not None:
        require_ending(out, ".json")
    model = make()
    with together():
        if out is not None:
            model.save(out)
        print_model(model, as_json)
    if out is not None:
        print(f"Saved the model in {out}.", file=sys.stderr)


def protect_inputs(output: Path | None, *inputs: Path | str | None) -> None:
    """Refuse, before any work, an output that cannot be written or that is one of the inputs."""
    if output is None:
        return
    from oddsmith.io.folders import paths_of

    remember_inputs(path for each in inputs for path in paths_of(each) or ())
    require_writable(output)


def print_text(text: str) -> None:
    # A console that lacks some letter of a column's name should still show the rest.
    lines = f"{text}\n".replace("\n", os.linesep)
    encoding = getattr(sys.stdout, "encoding", "ascii")
    write_atomically(None, lines.encode(encoding, "backslashreplace"))


def print_json(content: Any) -> None:
    from oddsmith.result.summary import finite_or_none

    print_text(json.dumps(finite_or_none(content), indent=2, allow_nan=False))


def print_model(model: "Model", as_json: bool) -> None:
    from oddsmith.result.holder import result_of
    from oddsmith.result.summary import as_data

    if as_json:
        print_json(as_data(result_of(model)))
    else:
        print_text(str(model))


def print_frame(frame: Any, as_json: bool) -> None:
    """As a list of records with its index, or as text with four digits."""
    if as_json:
        named = frame.reset_index(drop=not any(frame.index.names))
        print_json(named.astype(object).where(named.notna(), None).to_dict("records"))
        return
    shown = frame.rename(
        index=lambda name: printable(str(name)), columns=lambda name: printable(str(name))
    )
    shown = shown.map(lambda cell: printable(cell) if isinstance(cell, str) else cell)
    print_text(
        shown.to_string(float_format="{:z.4g}".format, na_rep="", index=any(frame.index.names))
    )
