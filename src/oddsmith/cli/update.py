"""`oddsmith update`, `recalibrate`, `shrink` and `pool`, which make a model from others."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import oddsmith
from oddsmith.cli.arguments import (
    DataFile,
    Json,
    Memory,
    ModelFile,
    ModelOut,
    PopulationRate,
    Resamples,
    UnseenLevels,
    load_model,
    reads_a_table,
)
from oddsmith.cli.output import save_and_print
from oddsmith.io.dialect import Dialect


@reads_a_table
def update(
    dialect: Dialect,
    model_file: ModelFile,
    data: DataFile,
    out: ModelOut = None,
    unseen: UnseenLevels = "auto",
    as_json: Json = False,
    memory: Memory = None,
) -> None:
    """Learn from corrections or new rows, without the training rows."""
    model, opened = load_model(model_file, dialect, memory)
    save_and_print(
        lambda: model.update(opened(data), unseen=unseen), out, as_json, model_file, data
    )


@reads_a_table
def recalibrate(
    dialect: Dialect,
    model_file: ModelFile,
    data: DataFile,
    out: ModelOut = None,
    slope: Annotated[bool, Option(help="Fit the scale too, and not only the intercept.")] = True,
    mean_risk: Annotated[
        float | None,
        Option(
            help="Move the intercept to give the rows this mean risk. They need no outcomes, "
            "unless they are to be weighted by --population-rate."
        ),
    ] = None,
    population_rate: PopulationRate = None,
    unseen: UnseenLevels = "auto",
    as_json: Json = False,
    memory: Memory = None,
) -> None:
    """Fit a model's intercept and scale to new rows."""
    model, opened = load_model(model_file, dialect, memory)
    save_and_print(
        lambda: model.recalibrate(
            opened(data), slope, mean_risk=mean_risk, population_rate=population_rate, unseen=unseen
        ),
        out,
        as_json,
        model_file,
        data,
    )


@reads_a_table
def shrink(
    dialect: Dialect,
    model_file: ModelFile,
    data: DataFile,
    out: ModelOut = None,
    factor: Annotated[
        float | None,
        Option(help="What to multiply slopes by. The default is the validated calibration slope."),
    ] = None,
    resamples: Resamples = 200,
    seed: Annotated[int, Option(help="The random seed of the resamples.")] = 0,
    as_json: Json = False,
    memory: Memory = None,
) -> None:
    """Shrink a model's slopes for its overfitting, on its training rows."""
    model, opened = load_model(model_file, dialect, memory)
    save_and_print(
        lambda: model.shrink(opened(data), factor, resamples=resamples, seed=seed),
        out,
        as_json,
        model_file,
        data,
    )


def pool(
    model_files: Annotated[
        list[Path], Argument(metavar="MODELS", help="The saved models, one for each imputation.")
    ],
    out: ModelOut = None,
    as_json: Json = False,
) -> None:
    """Pool fits to several imputations by Rubin's rules."""
    save_and_print(
        lambda: oddsmith.pool(map(oddsmith.load, model_files)), out, as_json, *model_files
    )
