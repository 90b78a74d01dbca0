"""The commands that test, contrast and compare, and that plan a sample."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import oddsmith
from oddsmith.cli.common import (
    Data,
    Json,
    Memory,
    ModelFile,
    UnseenLevels,
    load_model,
    pairs_of,
    print_frame,
    print_json,
    print_text,
    reads_a_table,
)
from oddsmith.io.dialect import Dialect

Level = Annotated[float, Option(help="Of the intervals.")]


@reads_a_table
def term_tests(
    dialect: Dialect,
    model_file: ModelFile,
    data: Data,
    proportional_odds: Annotated[
        bool, Option("--proportional-odds", help="Test instead that each acts alike at every cut.")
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
    values: Annotated[list[str], Option(help="Such as age=60.", metavar="A=VALUE")],
    against: Annotated[list[str], Option(help="Such as age=47.", metavar="A=VALUE")],
    at: Annotated[
        list[str] | None, Option(help="Others, if not typical.", metavar="B=VALUE")
    ] = None,
    level: Level = 0.95,
    as_json: Json = False,
) -> None:
    """The odds ratio, or the difference, of some values against others."""
    sides = pairs_of(values, "--values"), pairs_of(against, "--against"), pairs_of(at, "--at")
    found = oddsmith.load(model_file).contrast(*sides, level)
    print_frame(found if found.ndim > 1 else found.to_frame().T, as_json)


@reads_a_table
def effects(
    dialect: Dialect,
    model_file: ModelFile,
    data: Data,
    scale: Annotated[
        Literal["difference", "ratio"], Option(help="Of the mean risks.")
    ] = "difference",
    level: Level = 0.95,
    unseen: UnseenLevels = "auto",
    as_json: Json = False,
    memory: Memory = None,
) -> None:
    """Average marginal effects over some rows."""
    model, opened = load_model(model_file, dialect, memory)
    print_frame(model.marginal_effects(opened(data), level, scale=scale, unseen=unseen), as_json)


@reads_a_table
def compare(
    dialect: Dialect,
    model_file: ModelFile,
    other: Annotated[Path, Argument(help="A model that holds it, or that it holds.")],
    data: Data,
    as_json: Json = False,
    memory: Memory = None,
) -> None:
    """Test the larger of two nested models against the smaller, on their training rows."""
    model, opened = load_model(model_file, dialect, memory)
    print_frame(
        model.compare(oddsmith.load(other), opened(data)).to_frame().T.infer_objects(), as_json
    )


def sample_size(
    parameters: Annotated[int, Option(help="The coefficients of all the terms to be tried.")],
    prevalence: Annotated[float, Option(help="The share of rows that will be events.")],
    auc: Annotated[float | None, Option(help="That the model is expected to have.")] = None,
    r2: Annotated[float | None, Option(help="Instead, its R-squared of Cox and Snell.")] = None,
    shrinkage: Annotated[float, Option(help="The least calibration slope.")] = 0.9,
    as_json: Json = False,
) -> None:
    """How many rows a risk model needs, by Riley's criteria."""
    found = oddsmith.sample_size(
        parameters=parameters, prevalence=prevalence, auc=auc, r2=r2, shrinkage=shrinkage
    )
    print_json(vars(found)) if as_json else print_text(str(found))
