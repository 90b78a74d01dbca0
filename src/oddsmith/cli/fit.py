"""`oddsmith fit`."""

import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import oddsmith
from oddsmith.cli.common import (
    Data,
    Json,
    Labels,
    Memory,
    Resamples,
    Subgroups,
    TestRows,
    UnseenLevels,
    column_list,
    number_or_word,
    pairs_of,
    print_model,
    protect_inputs,
    reads_a_table,
)
from oddsmith.io.dialect import Dialect
from oddsmith.options import Covariance, FamilyAsked, Missing, Solver, Weighting
from oddsmith.util.files import require_ending, together

_LONG_FILE = 2**25
_PAIR = re.compile(r"(.+?)=([^,=]*)(?:,|$)")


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
    report: Annotated[Path | None, _text("Write a validated report.", "HTML")] = None,
    test: TestRows = None,
    unseen: UnseenLevels = "auto",
    by: Subgroups = None,
    resamples: Resamples = 200,
    as_json: Json = False,
    family: Annotated[FamilyAsked | None, Option(help="By default, from the target.")] = None,
    event: Annotated[
        str | None, _text("The class to model. By default as the labels suggest.", "CLASS")
    ] = None,
    reference_class: Annotated[str | None, _text("Of a multinomial model.", "CLASS")] = None,
    order: Annotated[
        list[str] | None, _text("The levels of an ordinal target.", "LOW,HIGH")
    ] = None,
    exclude: Annotated[list[str] | None, _text("Columns to leave out.", "A,B")] = None,
    categorical: Annotated[list[str] | None, _text("Columns to read as categories.", "A,B")] = None,
    text: Annotated[list[str] | None, _text("Columns to read as free text.", "A,B")] = None,
    labels: Labels = None,
    weights: Annotated[str | None, _text("How many rows each stands for.", "COLUMN")] = None,
    weighting: Annotated[
        Weighting, Option(help="auto takes whole numbers as frequencies, and others as sampling.")
    ] = "auto",
    offset: Annotated[str | None, _text("Added to the linear predictor.", "COLUMN")] = None,
    missing: Annotated[
        Missing, Option(help="auto drops incomplete rows from a formula, and else fills.")
    ] = "auto",
    imputations: Annotated[int, Option(help="For --missing impute: how many to pool.")] = 20,
    missing_values: Annotated[
        list[str] | None, _text("Codes or words that mean missing.", "CODE|A=CODE")
    ] = None,
    l2: Annotated[str, _text("Add l2 * sum(w**2) to the mean loss.", "NUMBER|cv")] = "auto",
    l1: Annotated[str, _text("Add l1 * sum(abs(w)) to the mean loss.", "NUMBER|cv")] = "0",
    penalty_weights: Annotated[
        list[str] | None, _text("0 leaves a column free.", "A=0,B=2")
    ] = None,
    lower_bounds: Annotated[list[str] | None, _text("On coefficients.", "NUMBER|A=0,B=0")] = None,
    upper_bounds: Annotated[list[str] | None, _text("On coefficients.", "NUMBER|A=0,B=0")] = None,
    cv: Annotated[int, Option(help="The folds that choose a penalty.")] = 5,
    groups: Annotated[str | None, _text("Keep these rows together in a fold.", "COLUMN")] = None,
    seed: Annotated[int, Option(help="Of the folds and the imputations.")] = 0,
    standardize: Annotated[bool, Option(help="Penalise numeric columns at unit variance.")] = True,
    firth: Annotated[
        bool | None,
        Option(help="Use Firth's estimate, or refuse separation. By default it gets a weak prior."),
    ] = None,
    threshold: Annotated[float, Option(help="Predict the event from this probability.")] = 0.5,
    miss_cost: Annotated[
        float | None, Option(help="Choose it: a miss costs so many alarms.")
    ] = None,
    sensitivity: Annotated[float | None, Option(help="Choose it to catch this share.")] = None,
    false_positive_rate: Annotated[
        float | None, Option(help="Choose it within this budget.")
    ] = None,
    covariance: Annotated[Covariance | None, Option(help="Robust standard errors.")] = None,
    cluster: Annotated[str | None, _text("Cluster standard errors on this.", "COLUMN")] = None,
    time: Annotated[
        str | None, _text("Folds run forward in it. For mail, date.", "COLUMN|none")
    ] = None,
    strata: Annotated[str | None, _text("A survey's strata.", "COLUMN")] = None,
    fpc: Annotated[str | None, _text("The size of each stratum's population.", "COLUMN")] = None,
    subpopulation: Annotated[
        str | None, _text("The rows of a survey to fit.", "COLUMN|TEST")
    ] = None,
    scorecard: Annotated[
        bool, Option("--scorecard", help="Cut every column into bins with points.")
    ] = False,
    directions: Annotated[
        list[str] | None, _text("Of risk: increasing, decreasing, peak, valley or none.", "A=WORD")
    ] = None,
    special: Annotated[
        list[str] | None,
        _text("Codes that are no amounts. By default, such as -999.", "none|CODE|A=CODE"),
    ] = None,
    min_bin_size: Annotated[float, Option(help="As a share of the rows.")] = 0.02,
    bins: Annotated[
        list[str] | None,
        _text("Cuts such as age=25,35, or groups such as use=car|van,home.", "A=LIST"),
    ] = None,
    max_bins: Annotated[int, Option(help="Of a column, besides its codes and gaps.")] = 8,
    min_bin_events: Annotated[float, Option(help="And as many other rows.")] = 5,
    min_iv: Annotated[float, Option(help="The least information value of a column.")] = 0.0,
    max_correlation: Annotated[float, Option(help="Between two columns' evidence.")] = 1.0,
    max_terms: Annotated[int | None, Option(help="The most columns of a card.")] = None,
    whole_points: Annotated[bool, Option(help="Round the points, and follow them.")] = True,
    grades: Annotated[list[str] | None, _text("Each grade's least points.", "A=600,B=560")] = None,
    reason_codes: Annotated[list[str] | None, _text("What reasons are called.", "A=CODE")] = None,
    cutoff: Annotated[float | None, Option(help="The least points that are approved.")] = None,
    base_score: Annotated[float, Option(help="The points at the base odds.")] = 600,
    base_odds: Annotated[float, Option(help="So many to 1 against the event.")] = 50,
    points_to_double: Annotated[
        float, Option("--points-to-double", "--pdo", help="The odds.")
    ] = 20,
    population_rate: Annotated[
        float | None, Option(help="Correct risks to this event rate.")
    ] = None,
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
    memory: Memory = None,
    scheduler: Annotated[str | None, _text("Fit on this Dask cluster.", "ADDRESS")] = None,
    device: Annotated[str | None, _text("Fit on a GPU, by PyTorch or CuPy.", "cuda")] = None,
) -> None:
    """Fit a model to a table and print its summary."""
    given = dict(locals())
    for output in out, report:
        protect_inputs(output, data, validation, test)
    if out and report and out.resolve() == report.resolve():
        raise oddsmith.OddsmithError("The model and the report need a file each. Rename one.")
    if out is not None:
        require_ending(out, ".json")
    if report is not None:
        from oddsmith.report.page import require_report_name

        require_report_name(report)
    if not report and (test or by):
        raise oddsmith.OddsmithError("--test and --by are for the report. Add --report.")
    from oddsmith.fitting.request import names_asked
    from oddsmith.io.streams.sources import Supply

    dialect = replace(dialect, wanted=names_asked(target, formula))
    source = Supply.of(
        data, dialect, memory, scheduler=scheduler, threads=threads, progress=progress
    )
    with _engine_loading(data):
        table = source.header
        table.look_ahead()

    # Most options go to `fit` as they are, under the same names.
    options = {name: given[name] for name in given.keys() & signature(oddsmith.fit).parameters}
    options["time"] = False if time == "none" else time
    for name in "exclude", "categorical", "text":
        options[name] = column_list(given[name], table.names)
    for name in "penalty_weights", "lower_bounds", "upper_bounds", "directions":
        options[name] = _by_name(given[name])
    options |= {"l1": number_or_word(l1), "l2": number_or_word(l2)}
    options["labels"] = pairs_of(labels, "--labels") or None
    options["reason_codes"] = pairs_of(reason_codes, "--reason-codes") or None
    options["bins"] = {name: _bins(each) for name, each in pairs_of(bins, "--bins").items()} or None
    named = "=" in "".join(grades or ())
    options["grades"] = _by_name(grades) if named else _codes(grades) or None
    options["order"] = order and (order if order[1:] else column_list(order, ()))
    options["missing_values"] = _codes(missing_values)
    word = ",".join(special or ["auto"])
    options["special"] = {"auto": "auto", "none": []}.get(word, _codes(special))
    options |= {"data": source, "firth": "auto" if firth is None else firth}
    options["validation"] = validation and Supply.of(validation, dialect, memory)
    model = oddsmith.fit(**options)
    with together():
        if report is not None:
            other = test and Supply.of(test, dialect, memory)
            shared = {
                name: given[name] for name in ("by", "resamples", "seed", "progress", "unseen")
            }
            model.report(report, source, test=other, **shared)
        if out is not None:
            model.save(out)
        print_model(model, as_json)
    for what, path in ("Saved the model in", out), ("Wrote the report to", report):
        if path is not None:
            print(f"{what} {path}.", file=sys.stderr)


@contextmanager
def _engine_loading(data: str) -> Iterator[None]:
    """While Arrow parses a long file, which needs no Python, import what will fit it."""

    def load() -> None:
        import_module("oddsmith.solve.passes.fused").prepare()
        import_module("oddsmith.api")

    if not Path(data).is_file() or Path(data).stat().st_size < _LONG_FILE:
        yield
        return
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
        return number_or_word(text) if text else None
    pairs = _PAIR.findall(text)
    return {name.strip(): number_or_word(value) for name, value in pairs}


def _bins(text: str) -> list[Any]:
    cuts = [number_or_word(each) for each in text.split(",")]
    are_cuts = all(isinstance(each, float) for each in cuts)
    return (
        cuts
        if are_cuts
        else [[level.strip() for level in each.split("|")] for each in text.split(",")]
    )


def _codes(values: list[str] | None) -> Any:
    """From `-1,-9`, or from pairs such as `age=-1,age=-9`."""
    text, named = ",".join(values or ()), dict[str, list[Any]]()
    for name, code in _PAIR.findall(text):
        named.setdefault(name.strip(), []).append(number_or_word(code))
    return named or [number_or_word(code) for code in text.split(",") if code]
