"""`oddsmith fit`."""

import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import oddsmith
from oddsmith.cli.common import (
    Data,
    Json,
    column_list,
    open_table,
    print_model,
    protect_inputs,
    reads_a_table,
)
from oddsmith.options import FamilyName, Missing, Solver
from oddsmith.tables.dialect import Dialect

_LONG_FILE = 2**25


def _text(help: str, metavar: str) -> Any:
    return Option(help=help, metavar=metavar)


@reads_a_table
def fit(
    dialect: Dialect,
    data: Data,
    target: Annotated[str | None, _text("The column to predict from all others.", "COLUMN")] = None,
    formula: Annotated[
        str | None, _text("In place of a target: 'y ~ age + sex'.", "FORMULA")
    ] = None,
    out: Annotated[Path | None, _text("Save the model in this file.", "MODEL")] = None,
    as_json: Json = False,
    family: Annotated[FamilyName | None, Option(help="By default, from the target.")] = None,
    event: Annotated[
        str | None, _text("The class to model. By default 1, true or yes; else the rarer.", "CLASS")
    ] = None,
    reference_class: Annotated[str | None, _text("Of a multinomial model.", "CLASS")] = None,
    exclude: Annotated[list[str] | None, _text("Columns to leave out.", "A,B")] = None,
    categorical: Annotated[list[str] | None, _text("Columns to read as categories.", "A,B")] = None,
    text: Annotated[list[str] | None, _text("Columns to read as free text.", "A,B")] = None,
    weights: Annotated[str | None, _text("How often each row occurs.", "COLUMN")] = None,
    offset: Annotated[str | None, _text("Added to the linear predictor.", "COLUMN")] = None,
    missing: Annotated[Missing, Option(help="What a missing predictor leads to.")] = "fill",
    l2: Annotated[str, _text("Add l2 * sum(w**2) to the mean loss.", "NUMBER|cv")] = "auto",
    l1: Annotated[str, _text("Add l1 * sum(abs(w)) to the mean loss.", "NUMBER|cv")] = "0",
    penalty_weights: Annotated[
        list[str] | None, _text("0 leaves a column free.", "A=0,B=2")
    ] = None,
    lower_bounds: Annotated[list[str] | None, _text("On coefficients.", "NUMBER|A=0,B=0")] = None,
    upper_bounds: Annotated[list[str] | None, _text("On coefficients.", "NUMBER|A=0,B=0")] = None,
    cv: Annotated[int, Option(help="The folds that choose a penalty.")] = 5,
    groups: Annotated[str | None, _text("Keep these rows together in a fold.", "COLUMN")] = None,
    seed: Annotated[int, Option(help="Of the folds.")] = 0,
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
    validation: Annotated[str | None, _text("For gd: rows to stop early on.", "DATA")] = None,
    patience: Annotated[int, Option(help="For gd: steps without improvement on them.")] = 10,
    progress: Annotated[
        bool | None, Option(help="Show a bar. By default, for long work on a terminal.")
    ] = None,
    threads: Annotated[int | None, Option(help="By default, one for each core.")] = None,
) -> None:
    """Fit a model to a table and print its summary."""
    protect_inputs(out, data, validation)
    with _engine_loading(data):
        table = open_table(data, dialect)
        table.look_ahead()
    model = oddsmith.fit(
        table,
        target,
        formula=formula,
        family=family,
        event=event,
        reference_class=reference_class,
        exclude=column_list(exclude, table.names),
        categorical=column_list(categorical, table.names),
        text=column_list(text, table.names),
        weights=weights,
        offset=offset,
        missing=missing,
        l2=_number_or_word(l2),
        l1=_number_or_word(l1),
        standardize=standardize,
        penalty_weights=_by_name(penalty_weights),
        lower_bounds=_by_name(lower_bounds),
        upper_bounds=_by_name(upper_bounds),
        cv=cv,
        groups=groups,
        seed=seed,
        firth="auto" if firth is None else firth,
        threshold=threshold,
        solver=solver,
        learning_rate=learning_rate,
        max_iter=max_iter,
        tol=tol,
        patience=patience,
        validation=validation and open_table(validation, dialect),
        progress=progress,
        threads=threads,
    )
    if out is not None:
        model.save(out)
    print_model(model, as_json)
    if out is not None:
        sys.stdout.flush()
        print(f"Saved the model in {out}.", file=sys.stderr)


@contextmanager
def _engine_loading(data: str) -> Iterator[None]:
    """While Arrow parses a long file, which needs no Python, import what will fit it."""

    def load() -> None:
        import_module("oddsmith.engine.fused").prepare()
        import_module("oddsmith.fitting.fit")

    if not Path(data).is_file() or Path(data).stat().st_size < _LONG_FILE:
        yield
        return
    import_module("oddsmith.tables.reading")
    loader = threading.Thread(target=load, daemon=True)
    loader.start()
    try:
        yield
    finally:
        loader.join()


def _by_name(values: list[str] | None) -> Any:
    """From one number, or pairs such as `age=0,income=2`. A name may hold commas."""
    text = ",".join(values or ())
    if "=" not in text:
        return _number_or_word(text) if text else None
    pairs = re.findall(r"(.+?)=([^,=]*)(?:,|$)", text)
    return {name.strip(): _number_or_word(value) for name, value in pairs}


def _number_or_word(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return text
