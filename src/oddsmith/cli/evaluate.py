"""`oddsmith evaluate`, `validate` and `drift`, which measure a saved model on rows."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import oddsmith
from oddsmith.cli.arguments import (
    DataFile,
    Json,
    Memory,
    ModelFile,
    PopulationRate,
    Resamples,
    Subgroups,
    Threshold,
    UnseenLevels,
    load_model,
    reads_a_table,
)
from oddsmith.cli.output import print_frame, print_json, print_text
from oddsmith.cli.studies import Tables, give_out, picture_option
from oddsmith.io.dialect import Dialect


@reads_a_table
def evaluate(
    dialect: Dialect,
    model_file: ModelFile,
    data: DataFile,
    as_json: Json = False,
    threshold: Threshold = None,
    by: Subgroups = None,
    against: Annotated[
        Path | None,
        Option(help="Test the model's AUC against that of this model.", metavar="MODEL"),
    ] = None,
    population_rate: PopulationRate = None,
    unseen: UnseenLevels = "auto",
    memory: Memory = None,
) -> None:
    """Measure a model on rows whose outcomes are known."""
    from oddsmith.analysis.evaluation import evaluate_by
    from oddsmith.fitting.frame import ModelFrame
    from oddsmith.result.result import result_of

    model, opened = load_model(model_file, dialect, memory)
    frame = ModelFrame(result_of(model), opened(data), by, unseen, population_rate)
    other = result_of(oddsmith.load(against)) if against else None
    metrics, groups = evaluate_by(frame, threshold, other)
    if as_json:
        parts = {"by": groups.rename(index=str).to_dict("index")} if by else {}
        print_json(metrics.as_data() | parts)
        return
    print_text(str(metrics))
    if by:
        approvals = ["approval_rate", "adverse_impact_ratio"] if model.scale else []
        print_text("")
        print_frame(groups[["rows", *metrics.VALIDATED, *approvals]], as_json=False)


@reads_a_table
def validate(
    dialect: Dialect,
    model_file: ModelFile,
    data: DataFile,
    as_json: Json = False,
    method: Annotated[
        Literal["auto", "bootstrap", "cv"],
        Option(help="How to resample. With auto, the model's size decides."),
    ] = "auto",
    by: Annotated[
        str | None, Option(help="Hold out each centre of this column in turn.", metavar="COLUMN")
    ] = None,
    out: Tables = None,
    forest: Annotated[Path | None, picture_option("the centres' AUCs")] = None,
    resamples: Resamples = 200,
    folds: Annotated[int, Option(help="How many folds cross-validation uses.")] = 10,
    seed: Annotated[int, Option(help="The random seed of the resamples or folds.")] = 0,
    memory: Memory = None,
) -> None:
    """Estimate performance on new rows, by repeating the whole fit on its training rows."""
    if by is None and (out or forest):
        raise oddsmith.OddsmithError("--out and --forest are for centres. Name them with --by.")
    model, opened = load_model(model_file, dialect, memory)
    study = partial(
        model.validate, opened(data), method, by=by, resamples=resamples, folds=folds, seed=seed
    )
    give_out(study, as_json, out, {"forest": forest}, model_file, data)


@reads_a_table
def drift(
    dialect: Dialect,
    model_file: ModelFile,
    data: DataFile,
    by: Annotated[
        str | None,
        Option(
            help="Compare each value of this column, or each month of a date.", metavar="COLUMN"
        ),
    ] = None,
    as_json: Json = False,
    memory: Memory = None,
) -> None:
    """Compare new rows, which need no outcomes, with the training rows."""
    model, opened = load_model(model_file, dialect, memory)
    found = model.drift(opened(data), by)
    if as_json and by:
        print_frame(found, as_json)
    elif as_json:
        print_json(found.to_dict("index"))
    elif by:
        marks = found["verdict"].map({"moved": "*", "shifted": "**"}).fillna("")
        indices = (found["psi"].map("{:.3f}".format) + marks).unstack(0, sort=False)
        indices.loc["(rows)"] = found["rows"].groupby(level=0).first().map("{:,}".format)
        print_frame(indices, as_json)
        print_text("\nEach is a population stability index: * has moved, and ** has shifted.")
    else:
        print_frame(found.assign(psi=found["psi"].map("{:.3f}".format)), as_json)
