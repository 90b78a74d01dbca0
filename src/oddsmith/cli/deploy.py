"""The commands for a model in production."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import oddsmith
from oddsmith.cli.common import (
    Data,
    Json,
    ModelFile,
    column_list,
    open_table,
    print_json,
    print_text,
    protect_inputs,
    reads_a_table,
)
from oddsmith.files import write_atomically
from oddsmith.tables.dialect import Dialect
from oddsmith.wording import printable


def export(
    model_file: ModelFile,
    to: Annotated[Literal["sql", "onnx"], Option(help="What to write.")],
    table: Annotated[
        str | None, Option(help="For SQL: the table to score.", metavar="NAME")
    ] = None,
    dialect: Annotated[Literal["duckdb", "sqlite", "postgres"], Option(help="For SQL.")] = "duckdb",
    keep: Annotated[
        list[str] | None, Option(help="For SQL: columns to copy over.", metavar="A,B")
    ] = None,
    out: Annotated[Path | None, Option(help="By default, standard output.", metavar="FILE")] = None,
) -> None:
    """Write a model as a SQL query or an ONNX graph."""
    protect_inputs(out, model_file)
    model = oddsmith.load(model_file)
    if to == "sql":
        if table is None:
            raise oddsmith.OddsmithError("SQL needs the name of the table to score. Add --table.")
        content = f"{model.to_sql(table, dialect, column_list(keep, ()))};\n".encode()
    elif out is None and sys.stdout.isatty():
        raise oddsmith.OddsmithError("ONNX is not text. Name a file with --out.")
    else:
        content = model.to_onnx().SerializeToString()
    if out is None:
        sys.stdout.buffer.write(content)
    else:
        write_atomically(out, content)
        print(f"Wrote {out}.", file=sys.stderr)


@reads_a_table
def drift(dialect: Dialect, model_file: ModelFile, data: Data, as_json: Json = False) -> None:
    """Compare new rows, which need no outcomes, with the training rows."""
    found = oddsmith.load(model_file).drift(open_table(data, dialect))
    if as_json:
        print_json(found.to_dict("index"))
    else:
        print_text(
            found.rename(index=printable).rename_axis(None).to_string(float_format="{:.3f}".format)
        )
