"""The commands that write a paper's tables and figures."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import oddsmith
from oddsmith.cli.common import (
    Data,
    Labels,
    Memory,
    ModelFile,
    column_list,
    load_model,
    number_or_word,
    pairs_of,
    protect_inputs,
    reads_a_table,
)
from oddsmith.io.dialect import Dialect
from oddsmith.util.files import ending_of, write_atomically

Document = Annotated[
    Path | None,
    Option(
        help="A .docx, .xlsx, .tex, .md or .html file. By default, Markdown is printed.",
        metavar="FILE",
    ),
]
Per = Annotated[
    list[str] | None, Option(help="The units of numbers, such as age=10.", metavar="A=NUMBER")
]


@reads_a_table
def describe(
    dialect: Dialect,
    data: Data,
    by: Annotated[
        str | None, Option(help="A column for each of its levels.", metavar="COLUMN")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(help="The columns to describe.", metavar="A,B")
    ] = None,
    categorical: Annotated[
        list[str] | None, Option(help="Numbers that are levels.", metavar="A,B")
    ] = None,
    weights: Annotated[str | None, Option(metavar="COLUMN")] = None,
    labels: Labels = None,
    out: Document = None,
) -> None:
    """Write Table 1: counts, percentages, means and medians."""
    from oddsmith.io.table import as_table
    from oddsmith.report.documents import require_document_name, write_document
    from oddsmith.report.manuscript import description_sheet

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
    write_document(out, [description_sheet(frame)])
    _wrote(out)


@reads_a_table
def table(
    dialect: Dialect,
    model_file: ModelFile,
    data: Data,
    out: Document = None,
    per: Per = None,
    crude: Annotated[bool, Option(help="Give crude effects beside the adjusted.")] = True,
    by: Annotated[
        str | None, Option(help="Add the effects in its subgroups.", metavar="COLUMN")
    ] = None,
    labels: Labels = None,
    memory: Memory = None,
) -> None:
    """Write Table 1 and the odds ratios of a model, from its training rows."""
    protect_inputs(out, model_file, data)
    model, opened = load_model(model_file, dialect, memory)
    model.table(
        out, opened(data), per=_units(per), crude=crude, by=by, labels=pairs_of(labels, "--labels")
    )
    _wrote(out)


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
        ],
        Argument(),
    ],
    model_file: ModelFile,
    data: Data,
    out: Annotated[Path, Option(help="A .png, .svg or .pdf file.", metavar="FILE")],
    column: Annotated[str | None, Option(help="For a curve of effects or of odds ratios.")] = None,
    per: Per = None,
) -> None:
    """Draw a figure of a model."""
    import io

    from matplotlib import pyplot

    from oddsmith.io.table import as_table

    protect_inputs(out, model_file, data)
    ending, is_curve = (
        ending_of(out, [".png", ".svg", ".pdf"]),
        kind in ("effect-curve", "odds-ratio-curve"),
    )
    if is_curve != (column is not None) or (per and kind != "forest"):
        raise oddsmith.OddsmithError(
            "A curve of effects needs --column, and only the forest takes --per."
        )
    model, opened = load_model(model_file, dialect, None)
    source, draw = opened(data), getattr(oddsmith.plots, kind.replace("-", "_"))
    pyplot.switch_backend("agg")
    more = {"column": column} if is_curve else {"per": _units(per)} if per else {}
    figure = draw(model, as_table(source.data, source.dialect), **more).figure
    figure.savefig(content := io.BytesIO(), format=ending[1:], dpi=200)
    pyplot.close(figure)
    write_atomically(out, content.getvalue())
    _wrote(out)


def _units(per: list[str] | None) -> dict[str, float]:
    return {name: number_or_word(size) for name, size in pairs_of(per, "--per").items()}


def _wrote(out: Path | None) -> None:
    if out is not None:
        print(f"Wrote {out}.", file=sys.stderr)
