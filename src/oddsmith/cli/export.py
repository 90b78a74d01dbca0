"""`oddsmith export`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import oddsmith
from oddsmith.cli.arguments import (
    ModelFile,
    column_list,
)
from oddsmith.cli.output import (
    protect_inputs,
    say_written,
)
from oddsmith.options.table import SqlDialect
from oddsmith.util.files import ending_of, require_ending, write_atomically

_ENDINGS = {"sql": ".sql", "onnx": ".onnx", "pmml": ".pmml", "calculator": ".html"}


def export(
    model_file: ModelFile,
    to: Annotated[
        Literal["sql", "onnx", "pmml", "calculator"] | None,
        Option(help="The format. By default, the ending of --out decides."),
    ] = None,
    table: Annotated[
        str | None, Option(help="The table that the SQL is to score.", metavar="NAME")
    ] = None,
    dialect: Annotated[SqlDialect, Option(help="The database that is to run the SQL.")] = "duckdb",
    keep: Annotated[
        list[str] | None,
        Option(help="Columns that the SQL is to copy into its result.", metavar="A,B"),
    ] = None,
    reasons: Annotated[
        int | None,
        Option(help="How many adverse reasons a scorecard gives. In PMML the default is 4."),
    ] = None,
    with_groups: Annotated[
        bool,
        Option("--with-groups", help="Include a random intercept's groups, with their labels."),
    ] = False,
    out: Annotated[
        Path | None, Option(help="The file to write. By default it is printed.", metavar="FILE")
    ] = None,
) -> None:
    """Write a model as a SQL query, an ONNX graph, PMML or a calculator in HTML."""
    protect_inputs(out, model_file)
    if to is None and not (out and out.suffix):
        raise oddsmith.OddsmithError("Say what to write, with --to sql, onnx, pmml or calculator.")
    ending = ending_of(out, _ENDINGS.values()) if out and to is None else _ENDINGS[str(to)]
    # PMML is XML, so its name may say either.
    if out is not None and (ending, out.suffix) != (".pmml", ".xml"):
        require_ending(out, ending)
    if reasons and ending not in (".sql", ".pmml"):
        raise oddsmith.OddsmithError("--reasons is for SQL and PMML. Leave it out.")
    model = oddsmith.load(model_file)
    if ending == ".sql":
        if table is None:
            raise oddsmith.OddsmithError("SQL needs the name of the table to score. Add --table.")
        kept = column_list(keep, ())
        query = model.to_sql(table, dialect, kept, reasons or 0, with_groups=with_groups)
        content = f"{query};\n".encode()
    elif ending == ".pmml":
        content = model.to_pmml(reasons, with_groups=with_groups).encode()
    elif ending == ".html":
        content = model.to_calculator(with_groups=with_groups).encode()
    elif ending == ".onnx":
        if out is None and sys.stdout.isatty():
            raise oddsmith.OddsmithError("ONNX is not text. Name a file with --out.")
        content = model.to_onnx(with_groups=with_groups).SerializeToString()
    write_atomically(out, content)
    say_written(out)
