"""The commands that use a saved model."""

import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import oddsmith
from oddsmith.cli.common import (
    Data,
    Json,
    column_list,
    open_table,
    print_json,
    print_model,
    print_text,
    protect_inputs,
    reads_a_table,
)
from oddsmith.files import write_atomically
from oddsmith.options import Unseen
from oddsmith.tables.dialect import Dialect
from oddsmith.wording import count, quote

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file saved by fit --out.")]
Threshold = Annotated[float | None, Option(help="In place of the model's own threshold.")]
UnseenLevels = Annotated[Unseen, Option(help="What a level that training never saw leads to.")]


@reads_a_table
def predict(
    dialect: Dialect,
    model_file: ModelFile,
    data: Data,
    out: Annotated[Path | None, Option(help="A CSV or .parquet file.", metavar="FILE")] = None,
    keep: Annotated[list[str] | None, Option(help="Columns to copy over.", metavar="A,B")] = None,
    threshold: Threshold = None,
    unseen: UnseenLevels = "error",
) -> None:
    """Write a row of predictions for each row of a table."""
    from oddsmith.tables.writing import as_csv, as_parquet

    protect_inputs(out, model_file, data)
    model, table = oddsmith.load(model_file), open_table(data, dialect)
    columns: list[tuple[str, Any]] = [
        (name, table.original(name)) for name in column_list(keep, table.names)
    ]
    columns += model.output_columns(table, threshold, unseen)
    name, times = Counter(name for name, _ in columns).most_common(1)[0]
    if times > 1:
        raise oddsmith.OddsmithError(
            f"The output would have two columns named {quote(name)}. Leave it out of --keep."
        )
    if out is None:
        sys.stdout.buffer.write(as_csv(dict(columns)))
        return
    write_atomically(
        out, (as_parquet if out.suffix.lower() == ".parquet" else as_csv)(dict(columns))
    )
    print(f"Wrote {count(table.rows, 'prediction')} to {out}.", file=sys.stderr)


@reads_a_table
def evaluate(
    dialect: Dialect,
    model_file: ModelFile,
    data: Data,
    as_json: Json = False,
    threshold: Threshold = None,
    unseen: UnseenLevels = "error",
) -> None:
    """Measure a model on rows whose outcomes are known."""
    from oddsmith.model.summary import finite_or_none

    metrics = oddsmith.load(model_file).evaluate(
        open_table(data, dialect), threshold, unseen=unseen
    )
    if as_json:
        print_json({key: finite_or_none(value) for key, value in asdict(metrics).items()})
    else:
        print_text(str(metrics))


def show(model_file: ModelFile, as_json: Json = False) -> None:
    """Print the summary of a saved model."""
    print_model(oddsmith.load(model_file), as_json)
