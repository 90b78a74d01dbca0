"""`oddsmith predict`."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from oddsmith.cli.arguments import (
    DataFile,
    Memory,
    ModelFile,
    Threshold,
    UnseenLevels,
    column_list,
    load_model,
    reads_a_table,
)
from oddsmith.cli.output import (
    protect_inputs,
)
from oddsmith.errors import warn
from oddsmith.io.dialect import Dialect
from oddsmith.util.files import ending_of, writing
from oddsmith.util.wording import count

if TYPE_CHECKING:
    from oddsmith.io.table import Table


@reads_a_table
def predict(
    dialect: Dialect,
    model_file: ModelFile,
    data: DataFile,
    out: Annotated[
        Path | None, Option(help="The .csv, .tsv, .parquet or .xlsx file to write.", metavar="FILE")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(help="Columns to copy into the output.", metavar="A,B")
    ] = None,
    threshold: Threshold = None,
    reasons: Annotated[
        int | None, Option(help="How many adverse reasons to add. A scorecard adds 4 by default.")
    ] = None,
    interval: Annotated[bool, Option("--interval", help="Add a 95% confidence interval.")] = False,
    unseen: UnseenLevels = "auto",
    on_error: Annotated[
        Literal["error", "null"],
        Option(help="With null, a row that cannot be scored gets its problem, not a prediction."),
    ] = "error",
    memory: Memory = None,
) -> None:
    """Write a row of predictions for each row of a table."""
    from oddsmith.analysis.predictions import each_table, prediction_table
    from oddsmith.io.writing import write_csv, write_parquet
    from oddsmith.report.tables.excel import write_workbook
    from oddsmith.result.result import result_of

    writers: dict[str, Any] = {
        ".csv": write_csv,
        ".txt": write_csv,
        ".tsv": partial(write_csv, delimiter="\t"),
        ".parquet": write_parquet,
        ".xlsx": write_workbook,
    }
    protect_inputs(out, model_file, data)
    write = write_csv if out is None else writers[ending_of(out, writers)]
    model, opened = load_model(model_file, dialect, memory)
    rows = unscored = 0

    def scored(table: "Table") -> Any:
        nonlocal rows, unscored
        results = prediction_table(
            result_of(model),
            table,
            keep=column_list(keep, table.names),
            threshold=threshold,
            reasons=reasons,
            interval=interval,
            unseen=unseen,
            on_error=on_error,
        )
        rows, unscored = rows + table.rows, unscored + results["prediction"].null_count
        return results

    source = opened(data)
    parts: Any = each_table(source.tables(), scored)
    if source.is_small:
        parts = list(parts)  # Scoring it all first lets an error come before any output.
    with writing(out) as file:
        write(parts, file)
    if unscored:
        warn(f"{count(unscored, 'row')} could not be scored. The column 'problem' says why.")
    if out is not None:
        print(f"Wrote {count(rows - unscored, 'prediction')} to {out}.", file=sys.stderr)
