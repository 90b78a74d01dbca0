"""`oddsmith cutoffs` and `selection`, which are for scorecards."""

from typing import Annotated

from typer import Option

import oddsmith
from oddsmith.cli.arguments import (
    DataFile,
    Json,
    Memory,
    ModelFile,
    PopulationRate,
    UnseenLevels,
    load_model,
    reads_a_table,
)
from oddsmith.cli.output import print_frame
from oddsmith.io.dialect import Dialect


@reads_a_table
def cutoffs(
    dialect: Dialect,
    model_file: ModelFile,
    data: DataFile,
    step: Annotated[int, Option(min=1, help="How many points apart the cut-offs are.")] = 10,
    population_rate: PopulationRate = None,
    unseen: UnseenLevels = "auto",
    as_json: Json = False,
    memory: Memory = None,
) -> None:
    """Print a scorecard's approval and bad rates at each cut-off."""
    model, opened = load_model(model_file, dialect, memory)
    found = model.cutoffs(opened(data), population_rate=population_rate, unseen=unseen)
    print_frame(found[found.index % step == 0], as_json)


def selection(model_file: ModelFile, as_json: Json = False) -> None:
    """Print which columns a scorecard keeps, and why it leaves out others."""
    print_frame(oddsmith.load(model_file).selection(), as_json)
