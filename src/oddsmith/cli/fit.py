"""`oddsmith fit`, and `oddsmith equation`, which makes a model with no rows to fit."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import oddsmith
from oddsmith.cli.arguments import (
    READING_OPTIONS,
    DataFile,
    Json,
    Labels,
    ModelOut,
    Resamples,
    Subgroups,
    TestRows,
    UnseenLevels,
    column_list,
    flag_for,
    number_or_word,
    pairs_of,
    parsed,
    reads_a_table,
    with_flags,
)
from oddsmith.cli.output import (
    print_model,
    protect_inputs,
    save_and_print,
)
from oddsmith.io.dialect import Dialect
from oddsmith.options.entry import options_of
from oddsmith.options.table import FitOptions
from oddsmith.util.files import require_ending, together

_LONG_FILE = 2**25
_FIT_OPTIONS = [
    each for each in options_of(FitOptions).values() if each.name not in READING_OPTIONS
]


@reads_a_table
@with_flags(_FIT_OPTIONS, "flags", dict)
def fit(
    dialect: Dialect,
    flags: dict[str, Any],
    data: DataFile,
    out: ModelOut = None,
    report: Annotated[
        Path | None, Option(help="Write a validated report to this file.", metavar="HTML")
    ] = None,
    test: TestRows = None,
    unseen: UnseenLevels = "auto",
    by: Subgroups = None,
    resamples: Resamples = 200,
    as_json: Json = False,
) -> None:
    """Fit a model to a table and print its summary."""
    validation, memory = flags["validation"], flags["memory"]
    _require_sound_outputs(out, report, data, validation, test)
    if not report and (test or by):
        raise oddsmith.OddsmithError("--test and --by are for the report. Add --report.")
    from oddsmith.fitting.request import names_asked
    from oddsmith.io.streams.sources import DataSource

    dialect = replace(dialect, wanted=names_asked(flags["target"], flags["formula"]))
    resources = {name: flags[name] for name in ("scheduler", "threads", "progress")}
    source = DataSource.of(data, dialect, memory, **resources)
    with _engine_loading(data):
        table = source.header
        table.look_ahead()

    options = parsed(flags, table.names)
    if validation:
        options["validation"] = DataSource.of(validation, dialect, memory)
    model = oddsmith.fit(source, **options)
    with together():
        if report is not None:
            model.report(
                report,
                source,
                test=test and DataSource.of(test, dialect, memory),
                by=by,
                resamples=resamples,
                seed=flags["seed"],
                progress=flags["progress"],
                unseen=unseen,
            )
        if out is not None:
            model.save(out)
        print_model(model, as_json)
    for what, path in ("Saved the model in", out), ("Wrote the report to", report):
        if path is not None:
            print(f"{what} {path}.", file=sys.stderr)


def _require_sound_outputs(out: Path | None, report: Path | None, *inputs: str | None) -> None:
    """Refuse a bad name for either file before any work is done."""
    for output in out, report:
        protect_inputs(output, *inputs)
    if out and report and out.resolve() == report.resolve():
        raise oddsmith.OddsmithError("The model and the report need a file each. Rename one.")
    if out is not None:
        require_ending(out, ".json")
    if report is not None:
        from oddsmith.report.page import require_report_name

        require_report_name(report)


@contextmanager
def _engine_loading(data: str) -> Iterator[None]:
    """Import the solver in another thread while Arrow, which frees the GIL, parses a long file."""

    if not Path(data).is_file() or Path(data).stat().st_size < _LONG_FILE:
        yield
        return
    loader = threading.Thread(target=import_module, args=["oddsmith.api"], daemon=True)
    loader.start()
    try:
        yield
    finally:
        loader.join()


def equation(
    formula: Annotated[str, Argument(help="The equation's formula, such as 'died ~ age + sex'.")],
    coefficients: Annotated[
        list[str],
        Option(
            help="Its coefficients, such as Intercept=-3,age=0.04,sex[male]=0.5.",
            metavar="NAME=NUMBER",
        ),
    ],
    out: ModelOut = None,
    family: Annotated[
        str,
        Option(help="The kind of outcome, such as logistic, linear or poisson.", metavar="NAME"),
    ] = "logistic",
    link: Annotated[str | None, flag_for("link")] = None,
    classes: Annotated[
        list[str] | None,
        Option(help="The target's other class, and then its event.", metavar="0,1"),
    ] = None,
    labels: Labels = None,
    as_json: Json = False,
) -> None:
    """Make a model of a published equation."""
    pairs = pairs_of(coefficients, "--coefficients")
    numbers = {name: number_or_word(value) for name, value in pairs.items()}
    save_and_print(
        lambda: oddsmith.from_equation(
            formula,
            numbers,
            family=family,
            link=link,
            classes=column_list(classes, ()) or (0, 1),
            labels=pairs_of(labels, "--labels"),
        ),
        out,
        as_json,
    )
