"""The commands for a model in production."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import oddsmith
from oddsmith.cli.common import (
    Data,
    Json,
    Memory,
    ModelFile,
    column_list,
    load_model,
    print_json,
    print_text,
    protect_inputs,
    reads_a_table,
)
from oddsmith.files import ending_of, require_ending, write_atomically
from oddsmith.tables.dialect import Dialect
from oddsmith.wording import printable

_ENDINGS = {"sql": ".sql", "onnx": ".onnx", "calculator": ".html"}


def export(
    model_file: ModelFile,
    to: Annotated[
        Literal["sql", "onnx", "calculator"] | None, Option(help="By default, as --out ends.")
    ] = None,
    table: Annotated[
        str | None, Option(help="For SQL: the table to score.", metavar="NAME")
    ] = None,
    dialect: Annotated[Literal["duckdb", "sqlite", "postgres"], Option(help="For SQL.")] = "duckdb",
    keep: Annotated[
        list[str] | None, Option(help="For SQL: columns to copy over.", metavar="A,B")
    ] = None,
    out: Annotated[Path | None, Option(help="By default, standard output.", metavar="FILE")] = None,
) -> None:
    """Write a model as a SQL query, an ONNX graph or a calculator in HTML."""
    protect_inputs(out, model_file)
    if to is None and not (out and out.suffix):
        raise oddsmith.OddsmithError("Say what to write, with --to sql, onnx or calculator.")
    ending = ending_of(out, _ENDINGS.values()) if out and to is None else _ENDINGS[str(to)]
    if out is not None:
        require_ending(out, ending)
    model = oddsmith.load(model_file)
    if ending == ".sql":
        if table is None:
            raise oddsmith.OddsmithError("SQL needs the name of the table to score. Add --table.")
        content = f"{model.to_sql(table, dialect, column_list(keep, ()))};\n".encode()
    elif ending == ".html":
        content = model.to_calculator().encode()
    elif out is None and sys.stdout.isatty():
        raise oddsmith.OddsmithError("ONNX is not text. Name a file with --out.")
    else:
        content = model.to_onnx().SerializeToString()
    write_atomically(out, content)
    if out is not None:
        print(f"Wrote {out}.", file=sys.stderr)


@reads_a_table
def drift(
    dialect: Dialect,
    model_file: ModelFile,
    data: Data,
    as_json: Json = False,
    memory: Memory = None,
) -> None:
    """Compare new rows, which need no outcomes, with the training rows."""
    model, opened = load_model(model_file, dialect, memory)
    found = model.drift(opened(data))
    if as_json:
        print_json(found.to_dict("index"))
    else:
        print_text(
            found.rename(index=printable).rename_axis(None).to_string(float_format="{:.3f}".format)
        )
