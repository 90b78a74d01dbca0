"""`oddsmith test`, `contrast`, `effects`, `compare` and `sample-size`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import oddsmith
from oddsmith.cli.arguments import (
    DataFile,
    Json,
    Memory,
    ModelFile,
    UnseenLevels,
    load_model,
    pairs_of,
    reads_a_table,
)
from oddsmith.cli.output import print_frame, print_json, print_text
from oddsmith.io.dialect import Dialect

Level = Annotated[float, Option(help="The confidence level of the intervals.")]


@reads_a_table
def term_tests(
    dialect: Dialect,
    model_file: ModelFile,
    data: DataFile,
    proportional_odds: Annotated[
        bool,
        Option(
            "--proportional-odds", help="Test instead that each has the same effect at every cut."
        ),
    ] = False,
    as_json: Json = False,
    memory: Memory = None,
) -> None:
    """Test each term of a model, on its training rows."""
    model, opened = load_model(model_file, dialect, memory)
    method = model.proportional_odds_test if proportional_odds else model.term_tests
    print_frame(method(opened(data)), as_json)


def contrast(
    model_file: ModelFile,
    values: Annotated[
        list[str], Option(help="The values to compare, such as age=60.", metavar="A=VALUE")
    ],
    against: Annotated[
        list[str], Option(help="What they are compared with, such as age=47.", metavar="A=VALUE")
    ],
    at: Annotated[
        list[str] | None,
        Option(
            help="The values of other columns. By default they are typical ones.", metavar="B=VALUE"
        ),
    ] = None,
    level: Level = 0.95,
    unseen: UnseenLevels = "auto",
    as_json: Json = False,
) -> None:
    """Print the effect of having some values rather than others."""
    sides = pairs_of(values, "--values"), pairs_of(against, "--against"), pairs_of(at, "--at")
    found = oddsmith.load(model_file).contrast(*sides, level, unseen=unseen)
    print_frame(found if found.ndim > 1 else found.to_frame().T, as_json)


@reads_a_table
def effects(
    dialect: Dialect,
    model_file: ModelFile,
    data: DataFile,
    scale: Annotated[
        Literal["difference", "ratio"], Option(help="How the two mean predictions are compared.")
    ] = "difference",
    level: Level = 0.95,
    unseen: UnseenLevels = "auto",
    as_json: Json = False,
    memory: Memory = None,
) -> None:
    """Print the average marginal effects over some rows."""
    model, opened = load_model(model_file, dialect, memory)
    print_frame(model.marginal_effects(opened(data), level, scale=scale, unseen=unseen), as_json)


@reads_a_table
def compare(
    dialect: Dialect,
    model_file: ModelFile,
    other: Annotated[Path, Argument(help="A model of the same rows, with fewer terms or more.")],
    data: DataFile,
    as_json: Json = False,
    memory: Memory = None,
) -> None:
    """Test the larger of two nested models against the smaller, on their training rows."""
    model, opened = load_model(model_file, dialect, memory)
    print_frame(
        model.compare(oddsmith.load(other), opened(data)).to_frame().T.infer_objects(), as_json
    )


def sample_size(
    parameters: Annotated[int, Option(help="How many coefficients all the candidate terms have.")],
    prevalence: Annotated[float, Option(help="The share of rows that will be events.")],
    auc: Annotated[float | None, Option(help="The AUC that the model is expected to have.")] = None,
    r2: Annotated[
        float | None, Option(help="Its expected Cox-Snell R-squared, in place of an AUC.")
    ] = None,
    shrinkage: Annotated[float, Option(help="The least acceptable calibration slope.")] = 0.9,
    as_json: Json = False,
) -> None:
    """Print how many rows a risk model needs, by Riley's criteria."""
    found = oddsmith.sample_size(
        parameters=parameters, prevalence=prevalence, auc=auc, r2=r2, shrinkage=shrinkage
    )
    if as_json:
        print_json(vars(found))
    else:
        print_text(str(found))
