"""`oddsmith fit`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import oddsmith
from oddsmith.cli.common import Data, Json, column_list, print_model, protect_inputs
from oddsmith.options import FamilyName, Missing, Solver


def _text(help: str, metavar: str) -> Any:
    return Option(help=help, metavar=metavar)


def fit(
    data: Data,
    target: Annotated[str, _text("The column to predict.", "COLUMN")],
    out: Annotated[Path | None, _text("Save the model in this file.", "MODEL")] = None,
    as_json: Json = False,
    family: Annotated[FamilyName | None, Option(help="By default, from the target.")] = None,
    event: Annotated[
        str | None, _text("The class to model. By default 1, true or yes; else the rarer.", "CLASS")
    ] = None,
    exclude: Annotated[list[str] | None, _text("Columns to leave out.", "A,B")] = None,
    categorical: Annotated[list[str] | None, _text("Columns to read as categories.", "A,B")] = None,
    weights: Annotated[str | None, _text("How often each row occurs.", "COLUMN")] = None,
    offset: Annotated[str | None, _text("Added to the linear predictor.", "COLUMN")] = None,
    missing: Annotated[Missing, Option(help="What a missing predictor leads to.")] = "fill",
    l2: Annotated[str, _text("Add l2 * sum(w**2) to the mean loss.", "NUMBER")] = "auto",
    standardize: Annotated[bool, Option(help="Penalise numeric columns at unit variance.")] = True,
    firth: Annotated[
        bool | None,
        Option(help="Always or never use Firth's estimate. By default, only under separation."),
    ] = None,
    threshold: Annotated[float, Option(help="Predict the event from this probability.")] = 0.5,
    solver: Annotated[Solver, Option(help="gd is plain gradient descent.")] = "auto",
    learning_rate: Annotated[float, Option(help="For gd: the step size.")] = 0.1,
    max_iter: Annotated[int | None, Option(help="The most steps; 1000 for gd.")] = None,
    tol: Annotated[float, Option(help="For gd: stop at a gradient norm under this.")] = 1e-6,
    validation: Annotated[Path | None, _text("For gd: rows to stop early on.", "DATA")] = None,
    patience: Annotated[int, Option(help="For gd: steps without improvement on them.")] = 10,
    progress: Annotated[
        bool | None, Option(help="Show a bar. By default, for long work on a terminal.")
    ] = None,
    threads: Annotated[int | None, Option(help="By default, one for each core.")] = None,
) -> None:
    """Fit a model to a table and print its summary."""
    from oddsmith.tables.table import as_table

    protect_inputs(out, data, validation)
    table = as_table(data)
    model = oddsmith.fit(
        table,
        target,
        family=family,
        event=event,
        exclude=column_list(exclude, table.names),
        categorical=column_list(categorical, table.names),
        weights=weights,
        offset=offset,
        missing=missing,
        l2=_number_or_word(l2),
        standardize=standardize,
        firth="auto" if firth is None else firth,
        threshold=threshold,
        solver=solver,
        learning_rate=learning_rate,
        max_iter=max_iter,
        tol=tol,
        patience=patience,
        validation=validation,
        progress=progress,
        threads=threads,
    )
    if out is not None:
        model.save(out)
    print_model(model, as_json)
    if out is not None:
        sys.stdout.flush()
        print(f"Saved the model in {out}.", file=sys.stderr)


def _number_or_word(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return text
