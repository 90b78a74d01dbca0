"""The commands that test, compare and pool models."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import oddsmith
from oddsmith.cli.common import (
    Data,
    Json,
    Memory,
    ModelFile,
    load_model,
    print_frame,
    print_model,
    protect_inputs,
    reads_a_table,
)
from oddsmith.files import require_ending
from oddsmith.tables.dialect import Dialect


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


def pool(
    model_files: Annotated[list[Path], Argument(metavar="MODELS", help="One for each imputation.")],
    out: Annotated[
        Path | None, Option(help="Save the model in this file.", metavar="MODEL")
    ] = None,
    as_json: Json = False,
) -> None:
    """Pool fits to several imputations by Rubin's rules."""
    protect_inputs(out, *model_files)
    if out is not None:
        require_ending(out, ".json")
    model = oddsmith.pool(map(oddsmith.load, model_files))
    if out is not None:
        model.save(out)
    print_model(model, as_json)
