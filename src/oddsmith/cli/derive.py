"""The commands that make a model from others, or from an equation."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import oddsmith
from oddsmith.cli.common import (
    Data,
    Json,
    Labels,
    Memory,
    ModelFile,
    ModelOut,
    PopulationRate,
    Resamples,
    UnseenLevels,
    column_list,
    deliver,
    load_model,
    number_or_word,
    pairs_of,
    reads_a_table,
)
from oddsmith.io.dialect import Dialect


def pool(
    model_files: Annotated[list[Path], Argument(metavar="MODELS", help="One for each imputation.")],
    out: ModelOut = None,
    as_json: Json = False,
) -> None:
    """Pool fits to several imputations by Rubin's rules."""
    deliver(lambda: oddsmith.pool(map(oddsmith.load, model_files)), out, as_json, *model_files)


@reads_a_table
def recalibrate(
    dialect: Dialect,
    model_file: ModelFile,
    data: Data,
    out: ModelOut = None,
    slope: Annotated[bool, Option(help="Fit the scale too, and not only the intercept.")] = True,
    population_rate: PopulationRate = None,
    unseen: UnseenLevels = "auto",
    as_json: Json = False,
    memory: Memory = None,
) -> None:
    """Fit a model's intercept and scale to new rows."""
    model, opened = load_model(model_file, dialect, memory)
    deliver(
        lambda: model.recalibrate(
            opened(data), slope, population_rate=population_rate, unseen=unseen
        ),
        out,
        as_json,
        model_file,
        data,
    )


@reads_a_table
def update(
    dialect: Dialect,
    model_file: ModelFile,
    data: Data,
    out: ModelOut = None,
    unseen: UnseenLevels = "auto",
    as_json: Json = False,
    memory: Memory = None,
) -> None:
    """Learn from corrections or new rows, without the training rows."""
    model, opened = load_model(model_file, dialect, memory)
    deliver(lambda: model.update(opened(data), unseen=unseen), out, as_json, model_file, data)


@reads_a_table
def shrink(
    dialect: Dialect,
    model_file: ModelFile,
    data: Data,
    out: ModelOut = None,
    factor: Annotated[
        float | None, Option(help="By default, the validated calibration slope.")
    ] = None,
    resamples: Resamples = 200,
    seed: Annotated[int, Option(help="Of the resamples.")] = 0,
    as_json: Json = False,
    memory: Memory = None,
) -> None:
    """Shrink a model's slopes for its overfitting, on its training rows."""
    model, opened = load_model(model_file, dialect, memory)
    deliver(
        lambda: model.shrink(opened(data), factor, resamples=resamples, seed=seed),
        out,
        as_json,
        model_file,
        data,
    )


def equation(
    formula: Annotated[str, Argument(help="Such as 'died ~ age + sex'.")],
    coefficients: Annotated[
        list[str],
        Option(help="Such as Intercept=-3,age=0.04,sex[male]=0.5.", metavar="NAME=NUMBER"),
    ],
    out: ModelOut = None,
    family: Annotated[Literal["logistic", "linear"], Option()] = "logistic",
    classes: Annotated[
        list[str] | None, Option(help="The other class and the event.", metavar="0,1")
    ] = None,
    labels: Labels = None,
    as_json: Json = False,
) -> None:
    """Make a model of a published equation."""
    given = {
        name: number_or_word(each)
        for name, each in pairs_of(coefficients, "--coefficients").items()
    }
    listed, named = column_list(classes, ()) or (0, 1), pairs_of(labels, "--labels")
    deliver(
        lambda: oddsmith.from_equation(formula, given, family=family, classes=listed, labels=named),
        out,
        as_json,
    )
