"""`oddsmith cutoffs`, `selection` and `set-points`, which are for scorecards."""

import re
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
    UnseenLevels,
    level_or_gap,
    load_model,
    number_or_word,
    reads_a_table,
)
from oddsmith.cli.output import print_frame, save_and_print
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


def set_points(
    model_file: ModelFile,
    points: Annotated[
        list[str],
        Argument(
            help="Such as 'housing[rent]=5'. In the brackets is a bin's name, or a value in it.",
            metavar="COLUMN[BIN]=POINTS...",
        ),
    ],
    out: ModelOut = None,
    as_json: Json = False,
) -> None:
    """Set the points of some of a scorecard's bins by hand."""
    by_column: dict[str, dict[str | None, float]] = {}
    for each in points:
        if not (parts := re.fullmatch(r"(.+?)\[(.*)\] *=([^=]+)", each)):
            raise oddsmith.OddsmithError(f"Cannot read {each!r}. Write it as 'housing[rent]=5'.")
        own, value = by_column.setdefault(parts[1], {}), number_or_word(parts[3])
        if own.setdefault(level_or_gap(parts[2]), value) != value:
            raise oddsmith.OddsmithError(f"{parts[1]}[{parts[2]}] is given twice. Keep one.")
    card = oddsmith.load(model_file)
    save_and_print(lambda: card.with_points(by_column), out, as_json, model_file)
