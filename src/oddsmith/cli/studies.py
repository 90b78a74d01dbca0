"""`oddsmith treatment-effect` and `accuracy`, and how the result of any study is given out."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

import oddsmith
from oddsmith.cli.arguments import (
    OPTIONS,
    DataFile,
    Json,
    number_or_word,
    parsed,
    reads_a_table,
    with_flags,
)
from oddsmith.cli.output import (
    print_json,
    print_text,
    require_picture_name,
    save_picture,
    say_written,
)
from oddsmith.io.dialect import Dialect

Tables = Annotated[
    Path | None,
    Option(
        help="Also write the tables to this .docx, .xlsx, .tex, .md or .html file.", metavar="FILE"
    ),
]
Outcome = Annotated[
    str,
    Option(
        help="The outcome's column, or events out of trials, as in deaths/patients.",
        metavar="COLUMN",
    ),
]
Level = Annotated[float, Option(help="The confidence level of the intervals.")]
Direction = Literal["auto", "higher", "lower"]
_SHARED = (
    *("event", "weights", "weighting", "cluster", "missing", "missing_values", "imputations"),
    *("seed", "labels", "memory"),
)
_OPTIONS = OPTIONS | {
    "missing": replace(
        OPTIONS["missing"],
        help="What a gap does: it drops its row, is imputed or is an error.",
        annotation=Literal["auto", "drop", "impute", "error"],
        choices=None,
    )
}


def picture_option(what: str) -> Any:
    return Option(help=f"Also draw {what} in this .png, .svg or .pdf file.", metavar="FILE")


def give_out(
    study: Callable[[], Any],
    as_json: bool,
    out: Path | None,
    pictures: dict[str, Path | None],
    *inputs: Any,
) -> None:
    """Check the names of the files, run the study, and print it. `pictures` are by plot."""
    from oddsmith.report.tables.documents import require_document_name

    wanted = {name: path for name, path in pictures.items() if path is not None}
    if len({path.resolve() for path in wanted.values()}) < len(wanted):
        raise oddsmith.OddsmithError("The two plots need a file each. Rename one.")
    for path in wanted.values():
        require_picture_name(path, *inputs)
    if out is not None:
        require_document_name(out, *inputs)
    result = study()
    if as_json:
        print_json(result.as_data())
    else:
        print_text(str(result))
    if out is not None:
        result.write(out)
        say_written(out)
    for name, path in wanted.items():
        save_picture(path, partial(getattr(oddsmith.plots, name), result))


def _run(
    function: str, data: str, dialect: Dialect, flags: dict[str, Any], *columns: str, **more: Any
) -> Any:
    from oddsmith.io.streams.sources import DataSource

    source = DataSource.of(data, replace(dialect, wanted=columns), flags["memory"])
    return getattr(oddsmith, function)(
        source, *columns, **more, **parsed(flags, source.header.names)
    )


@reads_a_table
@with_flags([_OPTIONS[name] for name in (*_SHARED, "family", "strata", "fpc")], "flags", dict)
def treatment_effect(
    dialect: Dialect,
    flags: dict[str, Any],
    data: DataFile,
    outcome: Outcome,
    treatment: Annotated[str, Option(help="The column of the arms.", metavar="COLUMN")],
    adjust: Annotated[
        str | None,
        Option(help="What was known before treatment, as in 'spline(age) + sex'.", metavar="TERMS"),
    ] = None,
    method: Annotated[
        Literal["standardize", "weight", "doubly_robust"],
        Option(help="Adjust by a model of the outcome, by the propensity score, or by both."),
    ] = "standardize",
    estimand: Annotated[
        Literal["ate", "att", "overlap"],
        Option(
            help="Whom the effect is for: all, the treated, or those who could have had any arm."
        ),
    ] = "ate",
    by: Annotated[
        str | None,
        Option(help="Also give the effect in each level of this column.", metavar="COLUMN"),
    ] = None,
    propensity: Annotated[
        str | None,
        Option(
            help="The terms of the model of the treatment, if not those of --adjust.",
            metavar="TERMS",
        ),
    ] = None,
    reference: Annotated[
        str | None, Option(help="The arm that the others are compared with.", metavar="ARM")
    ] = None,
    level: Level = 0.95,
    out: Tables = None,
    forest: Annotated[Path | None, picture_option("the effect in each subgroup")] = None,
    balance: Annotated[Path | None, picture_option("the balance of the covariates")] = None,
    as_json: Json = False,
) -> None:
    """Compare the arms of a trial or a cohort: their risks, difference and ratio."""
    own = {"adjust": adjust, "propensity": propensity, "method": method, "estimand": estimand}
    more: dict[str, Any] = {"by": by, "reference": reference, "level": level}
    study = partial(
        _run, "treatment_effect", data, dialect, flags, outcome, treatment, **own | more
    )
    give_out(study, as_json, out, {"forest": forest, "balance": balance}, data)


@reads_a_table
@with_flags([_OPTIONS[name] for name in _SHARED], "flags", dict)
def accuracy(
    dialect: Dialect,
    flags: dict[str, Any],
    data: DataFile,
    outcome: Outcome,
    test: Annotated[str, Option(help="The column of the test's results.", metavar="COLUMN")],
    cutoff: Annotated[
        str | None,
        Option(
            help="The result from which the test is positive. By default it is Youden's.",
            metavar="RESULT",
        ),
    ] = None,
    direction: Annotated[Direction, Option(help="Which results point to the event.")] = "auto",
    against: Annotated[
        str | None, Option(help="Compare with this test of the same people.", metavar="COLUMN")
    ] = None,
    against_cutoff: Annotated[
        str | None, Option(help="The cut-off of the test that --against names.", metavar="RESULT")
    ] = None,
    against_direction: Annotated[
        Direction, Option(help="Which results of the test that --against names point to the event.")
    ] = "auto",
    prevalence: Annotated[
        float | None, Option(help="Give predictive values at this prevalence.")
    ] = None,
    span: Annotated[
        str | None,
        Option(
            "--partial", help="Give the partial AUC between these specificities.", metavar="0.9,1"
        ),
    ] = None,
    resamples: Annotated[int, Option(help="The most resamples that the bootstrap draws.")] = 1000,
    level: Level = 0.95,
    out: Tables = None,
    roc: Annotated[Path | None, picture_option("the ROC curve")] = None,
    as_json: Json = False,
) -> None:
    """Judge a diagnostic test: its sensitivity, specificity, likelihood ratios and AUC."""
    options: dict[str, Any] = {
        "cutoff": cutoff and number_or_word(cutoff),
        "against_cutoff": against_cutoff and number_or_word(against_cutoff),
        "partial": span and tuple(map(number_or_word, span.split(","))),
    }
    options |= {"direction": direction, "against": against, "against_direction": against_direction}
    options |= {"prevalence": prevalence, "resamples": resamples, "level": level}
    study = partial(_run, "diagnostic_accuracy", data, dialect, flags, outcome, test, **options)
    give_out(study, as_json, out, {"roc": roc}, data)
