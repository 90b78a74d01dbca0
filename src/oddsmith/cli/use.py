"""The commands that use a saved model."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

import oddsmith
from oddsmith.cli.common import (
    Data,
    Json,
    Memory,
    ModelFile,
    PopulationRate,
    Resamples,
    Subgroups,
    TestRows,
    UnseenLevels,
    column_list,
    load_model,
    print_json,
    print_model,
    print_text,
    protect_inputs,
    reads_a_table,
)
from oddsmith.errors import warn
from oddsmith.io.dialect import Dialect
from oddsmith.util.files import ending_of, writing
from oddsmith.util.wording import count, printable

if TYPE_CHECKING:
    from oddsmith.io.table import Table

Threshold = Annotated[float | None, Option(help="In place of the model's own threshold.")]


@reads_a_table
def predict(
    dialect: Dialect,
    model_file: ModelFile,
    data: Data,
    out: Annotated[
        Path | None, Option(help="A .csv, .tsv, .parquet or .xlsx file.", metavar="FILE")
    ] = None,
    keep: Annotated[list[str] | None, Option(help="Columns to copy over.", metavar="A,B")] = None,
    threshold: Threshold = None,
    reasons: Annotated[
        int | None, Option(help="Add so many adverse reasons; 4 for a scorecard.")
    ] = None,
    interval: Annotated[bool, Option("--interval", help="Add a 95% confidence interval.")] = False,
    unseen: UnseenLevels = "auto",
    on_error: Annotated[
        Literal["error", "null"],
        Option(help="null gives a row that cannot be scored a problem in place of a prediction."),
    ] = "error",
    memory: Memory = None,
) -> None:
    """Write a row of predictions for each row of a table."""
    from oddsmith.analysis.predictions import prediction_table
    from oddsmith.analysis.scoring import each_table
    from oddsmith.io.writing import write_csv, write_parquet
    from oddsmith.report.workbook import write_workbook
    from oddsmith.result.holder import result_of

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
    parts = list(parts) if source.is_small else parts  # Then an error comes before any output.
    with writing(out) as file:
        write(parts, file)
    if unscored:
        warn(f"{count(unscored, 'row')} could not be scored. The column 'problem' says why.")
    if out is not None:
        print(f"Wrote {count(rows - unscored, 'prediction')} to {out}.", file=sys.stderr)


@reads_a_table
def evaluate(
    dialect: Dialect,
    model_file: ModelFile,
    data: Data,
    as_json: Json = False,
    threshold: Threshold = None,
    by: Subgroups = None,
    against: Annotated[
        Path | None, Option(help="Test its AUC against this one's.", metavar="MODEL")
    ] = None,
    population_rate: PopulationRate = None,
    unseen: UnseenLevels = "auto",
    memory: Memory = None,
) -> None:
    """Measure a model on rows whose outcomes are known."""
    from oddsmith.analysis.evaluation import evaluate_by
    from oddsmith.fitting.frame import ModelFrame
    from oddsmith.result.holder import result_of

    model, opened = load_model(model_file, dialect, memory)
    frame = ModelFrame(result_of(model), opened(data), by, unseen, population_rate)
    other = result_of(oddsmith.load(against)) if against else None
    metrics, groups = evaluate_by(frame, threshold, other)
    if as_json:
        parts = {"by": groups.rename(index=str).to_dict("index")} if by else {}
        print_json(metrics.as_data() | parts)
        return
    print_text(str(metrics))
    if by:
        approvals = ["approval_rate", "adverse_impact_ratio"] * bool(model.scale)
        figures = groups[["rows", *metrics.VALIDATED, *approvals]].rename(
            index=lambda level: printable(str(level))
        )
        print_text(f"\n{figures.to_string(float_format='{:z.4f}'.format)}")


@reads_a_table
def validate(
    dialect: Dialect,
    model_file: ModelFile,
    data: Data,
    as_json: Json = False,
    method: Annotated[
        Literal["auto", "bootstrap", "cv"], Option(help="auto goes by the model's size.")
    ] = "auto",
    resamples: Resamples = 200,
    folds: Annotated[int, Option(help="For cross-validation.")] = 10,
    seed: Annotated[int, Option(help="Of the resamples or folds.")] = 0,
    memory: Memory = None,
) -> None:
    """Estimate performance on new rows, by repeating the whole fit on its training rows."""

    model, opened = load_model(model_file, dialect, memory)
    found = model.validate(opened(data), method, resamples=resamples, folds=folds, seed=seed)
    if as_json:
        print_json(vars(found) | {"table": found.table.to_dict("index")})
    else:
        print_text(str(found))


@reads_a_table
def report(
    dialect: Dialect,
    model_file: ModelFile,
    data: Data,
    out: Annotated[Path, Option(help="The .html page or .xlsx workbook to write.", metavar="FILE")],
    test: TestRows = None,
    population_rate: PopulationRate = None,
    by: Subgroups = None,
    resamples: Resamples = 200,
    seed: Annotated[int, Option(help="Of the resamples and folds.")] = 0,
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
