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
    PopulationRate,
    UnseenLevels,
    column_list,
    load_model,
    print_frame,
    print_json,
    print_text,
    protect_inputs,
    reads_a_table,
)
from oddsmith.io.dialect import Dialect
from oddsmith.util.files import ending_of, require_ending, write_atomically
from oddsmith.util.wording import printable

_ENDINGS = {"sql": ".sql", "onnx": ".onnx", "pmml": ".pmml", "calculator": ".html"}


def export(
    model_file: ModelFile,
    to: Annotated[
        Literal["sql", "onnx", "pmml", "calculator"] | None,
        Option(help="By default, as --out ends."),
    ] = None,
    table: Annotated[
        str | None, Option(help="For SQL: the table to score.", metavar="NAME")
    ] = None,
    dialect: Annotated[Literal["duckdb", "sqlite", "postgres"], Option(help="For SQL.")] = "duckdb",
    keep: Annotated[
        list[str] | None, Option(help="For SQL: columns to copy over.", metavar="A,B")
    ] = None,
    reasons: Annotated[
        int | None, Option(help="For a scorecard in SQL, or in PMML, where it is 4.")
    ] = None,
    with_groups: Annotated[
        bool,
        Option("--with-groups", help="Include a random intercept's groups, with their labels."),
    ] = False,
    out: Annotated[Path | None, Option(help="By default, standard output.", metavar="FILE")] = None,
) -> None:
    """Write a model as a SQL query, an ONNX graph, PMML or a calculator in HTML."""
    protect_inputs(out, model_file)
    if to is None and not (out and out.suffix):
        raise oddsmith.OddsmithError("Say what to write, with --to sql, onnx, pmml or calculator.")
    ending = ending_of(out, _ENDINGS.values()) if out and to is None else _ENDINGS[str(to)]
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
    elif out is None and sys.stdout.isatty():
        raise oddsmith.OddsmithError("ONNX is not text. Name a file with --out.")
    else:
        content = model.to_onnx(with_groups=with_groups).SerializeToString()
    write_atomically(out, content)
    if out is not None:
        print(f"Wrote {out}.", file=sys.stderr)


@reads_a_table
def drift(
    dialect: Dialect,
    model_file: ModelFile,
    data: Data,
    by: Annotated[
        str | None,
        Option(help="For each of its values, or each month of a date.", metavar="COLUMN"),
    ] = None,
    as_json: Json = False,
    memory: Memory = None,
) -> None:
    """Compare new rows, which need no outcomes, with the training rows."""
    model, opened = load_model(model_file, dialect, memory)
    found = model.drift(opened(data), by)
    if by:
        print_frame(found if as_json else found["psi"].unstack(0, sort=False), as_json)
    elif as_json:
        print_json(found.to_dict("index"))
    else:
        print_text(
            found.rename(index=printable).rename_axis(None).to_string(float_format="{:.3f}".format)
        )


@reads_a_table
def cutoffs(
    dialect: Dialect,
    model_file: ModelFile,
    data: Data,
    step: Annotated[int, Option(min=1, help="In points.")] = 10,
    population_rate: PopulationRate = None,
    unseen: UnseenLevels = "auto",
    as_json: Json = False,
    memory: Memory = None,
) -> None:
    """A scorecard's approval and bad rates at each cut-off."""
    model, opened = load_model(model_file, dialect, memory)
    found = model.cutoffs(opened(data), population_rate=population_rate, unseen=unseen)
    print_frame(found[found.index % step == 0], as_json)


def selection(model_file: ModelFile, as_json: Json = False) -> None:
    """Which columns a scorecard keeps, and why it leaves out the others."""
    print_frame(oddsmith.load(model_file).selection(), as_json)


def serve(
    model_file: ModelFile,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any that is free.")] = 8000,
    host: Annotated[str, Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    reasons: Annotated[
        int | None, Option(help="Add so many adverse reasons; 4 for a scorecard.")
    ] = None,
    unseen: UnseenLevels = "auto",
    max_body: Annotated[str, Option(help="Refuse a larger request.", metavar="SIZE")] = "1MB",
) -> None:
    """Score JSON records over HTTP. If ODDSMITH_TOKEN is set, requests must bear it."""
    from oddsmith.service.server import run
    from oddsmith.util.memory import parse_size

    run(model_file, host, port, reasons, unseen, int(parse_size(max_body)))
