"""`oddsmith report`, `show`, `table`, `describe` and `plot`, which write for a reader."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import oddsmith
from oddsmith.cli.arguments import (
    DataFile,
    Json,
    Labels,
    Memory,
    ModelFile,
    PopulationRate,
    Resamples,
    Subgroups,
    TestRows,
    UnseenLevels,
    column_list,
    flag_for,
    load_model,
    number_or_word,
    pairs_of,
    reads_a_table,
)
from oddsmith.cli.output import (
    print_model,
    protect_inputs,
    require_picture_name,
    save_picture,
    say_written,
)
from oddsmith.io.dialect import Dialect

Document = Annotated[
    Path | None,
    Option(
        help="The .docx, .xlsx, .tex, .md or .html file to write. By default the tables are "
        "printed, in Markdown unless to a terminal.",
        metavar="FILE",
    ),
]


Per = Annotated[
    list[str] | None,
    Option(help="The unit that a number's effect is for, such as age=10.", metavar="A=NUMBER"),
]


@reads_a_table
def report(
    dialect: Dialect,
    model_file: ModelFile,
    data: DataFile,
    out: Annotated[Path, Option(help="The .html page or .xlsx workbook to write.", metavar="FILE")],
    test: TestRows = None,
    population_rate: PopulationRate = None,
    by: Subgroups = None,
    resamples: Resamples = 200,
    seed: Annotated[int, Option(help="The random seed of the resamples and folds.")] = 0,
    unseen: UnseenLevels = "auto",
    memory: Memory = None,
) -> None:
    """Write the report of a saved model, from its training rows."""
    from oddsmith.report.page import require_report_name

    require_report_name(out, model_file, data, test)
    model, opened = load_model(model_file, dialect, memory)
    source, other = opened(data), test and opened(test)
    model.report(
        out,
        source,
        test=other,
        population_rate=population_rate,
        by=by,
        resamples=resamples,
        seed=seed,
        unseen=unseen,
    )
    print(f"Wrote the report to {out}.", file=sys.stderr)


def show(model_file: ModelFile, as_json: Json = False) -> None:
    """Print the summary of a saved model."""
    print_model(oddsmith.load(model_file), as_json)


@reads_a_table
def table(
    dialect: Dialect,
    model_file: ModelFile,
    data: DataFile,
    out: Document = None,
    per: Per = None,
    crude: Annotated[bool, Option(help="Give crude effects beside the adjusted.")] = True,
    by: Annotated[
        str | None,
        Option(help="Add the effects within each level of this column.", metavar="COLUMN"),
    ] = None,
    labels: Labels = None,
    memory: Memory = None,
) -> None:
    """Write Table 1 and a model's table of effects, from its training rows."""
    protect_inputs(out, model_file, data)
    model, opened = load_model(model_file, dialect, memory)
    model.table(
        out, opened(data), per=_units(per), crude=crude, by=by, labels=pairs_of(labels, "--labels")
    )
    say_written(out)


@reads_a_table
def describe(
    dialect: Dialect,
    data: DataFile,
    by: Annotated[
        str | None, Option(help="Describe each level of this column separately.", metavar="COLUMN")
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(help="The columns to describe. By default it describes them all.", metavar="A,B"),
    ] = None,
    categorical: Annotated[
        list[str] | None, Option(help="Numeric columns to describe as categories.", metavar="A,B")
    ] = None,
    weights: Annotated[str | None, flag_for("weights")] = None,
    labels: Labels = None,
    out: Document = None,
) -> None:
    """Write Table 1: counts, percentages, means and medians."""
    from oddsmith.io.reading import as_table
    from oddsmith.report.manuscript import description_table
    from oddsmith.report.tables.documents import require_document_name, write_document

    if out is not None:
        require_document_name(out, data)
    table = as_table(data, dialect)
    frame = oddsmith.describe(
        table,
        by,
        columns=column_list(keep, table.names) or None,
        categorical=column_list(categorical, table.names),
        labels=pairs_of(labels, "--labels"),
        weights=weights,
    )
    write_document(out, [description_table(frame)])
    say_written(out)


@reads_a_table
def plot(
    dialect: Dialect,
    kind: Annotated[
        Literal[
            "forest",
            "nomogram",
            "calibration",
            "roc",
            "decision-curve",
            "effect-curve",
            "odds-ratio-curve",
            "residuals",
            "score-distribution",
        ],
        Argument(help="Which figure to draw."),
    ],
    model_file: ModelFile,
    data: DataFile,
    out: Annotated[Path, Option(help="The .png, .svg or .pdf file to write.", metavar="FILE")],
    column: Annotated[str | None, Option(help="The column along which a curve is drawn.")] = None,
    by: Annotated[str | None, Option(help="Draw a curve for each level of this column.")] = None,
    per: Per = None,
) -> None:
    """Draw a figure of a model."""
    from oddsmith.io.reading import as_table

    require_picture_name(out, model_file, data)
    is_curve = kind in ("effect-curve", "odds-ratio-curve")
    if is_curve and column is None:
        raise oddsmith.OddsmithError("A curve of effects needs --column, to say what varies.")
    if not is_curve and (column or by):
        raise oddsmith.OddsmithError("Only a curve of effects takes --column or --by.")
    if per and kind != "forest":
        raise oddsmith.OddsmithError("Only the forest takes --per.")
    model, opened = load_model(model_file, dialect, None)
    source, draw = opened(data), getattr(oddsmith.plots, kind.replace("-", "_"))
    more: dict[str, Any] = {"column": column, "by": by} if is_curve else {}
    if per:
        more["per"] = _units(per)
    save_picture(out, lambda: draw(model, as_table(source.data, source.dialect), **more))


def _units(per: list[str] | None) -> dict[str, float]:
    return {name: number_or_word(size) for name, size in pairs_of(per, "--per").items()}
