"""The commands that use a saved model."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

import oddsmith
from oddsmith.cli.common import (
    Data,
    Json,
    Memory,
    ModelFile,
    Resamples,
    Subgroups,
    TestRows,
    UnseenLevels,
    column_list,
    open_table,
    print_json,
    print_model,
    print_text,
    protect_inputs,
    reads_a_table,
)
from oddsmith.errors import quietly
from oddsmith.files import replacing
from oddsmith.tables.dialect import Dialect
from oddsmith.wording import count, printable, quote

if TYPE_CHECKING:
    from oddsmith.tables.table import Table

Threshold = Annotated[float | None, Option(help="In place of the model's own threshold.")]


@reads_a_table
def predict(
    dialect: Dialect,
    model_file: ModelFile,
    data: Data,
    out: Annotated[Path | None, Option(help="A CSV or .parquet file.", metavar="FILE")] = None,
    keep: Annotated[list[str] | None, Option(help="Columns to copy over.", metavar="A,B")] = None,
    threshold: Threshold = None,
    reasons: Annotated[
        int | None, Option(help="Add so many adverse reasons; 4 for a scorecard.")
    ] = None,
    interval: Annotated[bool, Option("--interval", help="Add a 95% confidence interval.")] = False,
    unseen: UnseenLevels = "auto",
    memory: Memory = None,
) -> None:
    """Write a row of predictions for each row of a table."""
    import pyarrow as pa

    from oddsmith.streaming.scoring import each_table
    from oddsmith.streaming.sources import Source
    from oddsmith.tables.writing import write_csv, write_parquet

    protect_inputs(out, model_file, data)
    model = oddsmith.load(model_file)
    most_reasons = (4 if model.scale else 0) if reasons is None else reasons

    def scored(table: "Table") -> Any:
        columns = [(name, table.original(name)) for name in column_list(keep, table.names)]
        columns += model.output_columns(table, threshold, unseen)
        if most_reasons:
            with quietly():
                found = model.reasons(table, most_reasons, unseen=unseen)
            columns += [
                (str(n), pa.array(each.to_numpy(), pa.string())) for n, each in found.items()
            ]
        for key, values in model.predict_interval(table, unseen=unseen).items() if interval else ():
            *label, end = key if isinstance(key, tuple) else (key,)
            if end not in ("risk", "prediction"):
                columns.append(("_".join(map(str, [end, *label])), values.to_numpy()))
        name, times = Counter(name for name, _ in columns).most_common(1)[0]
        if times > 1:
            raise oddsmith.OddsmithError(
                f"The output would have two columns named {quote(name)}. Leave it out of --keep."
            )
        return pa.table(dict(columns))

    source = Source.of(data, dialect, memory)
    parts = each_table(source, scored) if source else [scored(open_table(data, dialect))]
    if out is None:
        write_csv(parts, sys.stdout.buffer)
        return
    with replacing(out) as file:
        rows = (write_parquet if out.suffix.lower() == ".parquet" else write_csv)(parts, file)
    print(f"Wrote {count(rows, 'prediction')} to {out}.", file=sys.stderr)


@reads_a_table
def evaluate(
    dialect: Dialect,
    model_file: ModelFile,
    data: Data,
    as_json: Json = False,
    threshold: Threshold = None,
    by: Subgroups = None,
    unseen: UnseenLevels = "auto",
    memory: Memory = None,
) -> None:
    """Measure a model on rows whose outcomes are known."""
    from oddsmith.model.summary import finite_or_none
    from oddsmith.streaming.scoring import evaluated
    from oddsmith.streaming.sources import Source

    model = oddsmith.load(model_file)
    if source := Source.of(data, dialect, memory):
        metrics = evaluated(model, source, threshold, by, unseen)
    else:
        table = open_table(data, dialect)
        metrics = model.evaluate(table, threshold, unseen=unseen)
    with quietly():
        groups: Any = by and model.evaluate(table, threshold, by=by, unseen=unseen)
    if as_json:
        parts = {"by": groups.rename(index=str).to_dict("index")} if by else {}
        print_json(finite_or_none(metrics.as_data() | parts))
        return
    print_text(str(metrics))
    if by:
        figures = groups[["rows", *metrics.VALIDATED]].rename(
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
) -> None:
    """Estimate performance on new rows, by repeating the whole fit on its training rows."""
    from oddsmith.model.summary import finite_or_none

    model, table = oddsmith.load(model_file), open_table(data, dialect)
    found = model.validate(table, method, resamples=resamples, folds=folds, seed=seed)
    if as_json:
        print_json(finite_or_none(vars(found) | {"table": found.table.to_dict("index")}))
    else:
        print_text(str(found))


@reads_a_table
def report(
    dialect: Dialect,
    model_file: ModelFile,
    data: Data,
    out: Annotated[Path, Option(help="The page to write.", metavar="HTML")],
    test: TestRows = None,
    by: Subgroups = None,
    resamples: Resamples = 200,
    seed: Annotated[int, Option(help="Of the resamples and folds.")] = 0,
    unseen: UnseenLevels = "auto",
) -> None:
    """Write the report of a saved model, from its training rows."""
    protect_inputs(out, model_file, data, test)
    model, table = oddsmith.load(model_file), open_table(data, dialect)
    other = test and open_table(test, dialect)
    model.report(out, table, test=other, by=by, resamples=resamples, seed=seed, unseen=unseen)
    print(f"Wrote the report to {out}.", file=sys.stderr)


def show(model_file: ModelFile, as_json: Json = False) -> None:
    """Print the summary of a saved model."""
    print_model(oddsmith.load(model_file), as_json)
