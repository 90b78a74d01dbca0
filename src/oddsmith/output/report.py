"""The report: one HTML page that needs no network, with what a reader needs first at the top."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

import jinja2
import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from oddsmith.analysis.evaluation import evaluate
from oddsmith.analysis.overview import effect_summary
from oddsmith.analysis.study import Study
from oddsmith.analysis.validation import NotValidated, held_out, in_population, validate
from oddsmith.errors import OddsmithError, quietly
from oddsmith.files import PathLike, ending_of, remember_inputs, require_writable, write_atomically
from oddsmith.metrics.merging import by_subgroup, overall
from oddsmith.output import plots, report_tables
from oddsmith.output.equation import equation
from oddsmith.result import summary
from oddsmith.result.result import Result
from oddsmith.spec import Unseen, require_count
from oddsmith.tables.folders import paths_of
from oddsmith.tables.table import Table
from oddsmith.terms.inputs import inputs_of
from oddsmith.version import __version__

Picture: TypeAlias = dict[str, str]

_FOLDS, _MOST_CURVES, _MOST_FORESTS = 10, 12, 8
_CAPTIONS = {
    plots.calibration: "Calibration. The curve should follow the dashed line.",
    plots.roc: "Discrimination. The higher the curve, the better rows are ranked.",
    plots.decision_curve: "Usefulness. The model helps where it is above both grey lines.",
    plots.residuals: "Errors. They should show no pattern.",
}
_STYLE: Any = {
    "svg.fonttype": "none",  # Text stays text, and the browser finds a font for any script.
    "svg.hashsalt": "oddsmith",
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9.5,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a8f98",
}


def require_report_name(path: PathLike, *data: Any) -> None:
    remember_inputs(file for each in data for file in paths_of(each) or ())
    require_writable(path)
    ending_of(path, [".html", ".htm"])


def write_report(
    study: Study,
    path: PathLike,
    test: Any,
    resamples: int,
    seed: int,
    progress: bool | None,
    unseen: Unseen,
) -> None:
    model, by = study.model, study.by
    require_count("seed", seed, 0, 2**32)
    tested = None if test is None else evaluate(model, test, unseen)
    if tested is not None and tested.on_training_rows:
        raise OddsmithError(
            "All or most of the test rows are the training rows. Give only other rows, or leave "
            "test out."
        )
    page: dict[str, Any] = {"model": model, "title": summary.title(model), "by": by}
    with quietly():
        try:
            crossed = held_out(study, _FOLDS, seed, progress=progress)
            validation = validate(study, "auto", resamples, _FOLDS, seed, None, progress, crossed)
            parts, where = crossed.parts, f"predictions from {crossed.folds}-fold cross-validation"
        except NotValidated as error:
            page["unvalidated"], validation = str(error), None
            parts, where = study.own, "the training rows, which flatter the model"
        parts, own = in_population(parts, model), not validation
        scored = overall(parts, model.outcome, threshold=model.threshold, on_training_rows=own)
        page |= report_tables.tables(study, validation, scored, tested)
        page["subgroups"] = by and report_tables.subgroups(scored, by_subgroup(parts, scored))
        page |= {"where": where, "validation": validation, "equation": "\n".join(equation(model))}
        page["forests"] = [] if model.scale else list(_forests(model, study.typical))
        page["curves"] = list(_curves(model, study.typical))
        page["performance_plots"] = list(_performance(model, scored))
    loader = jinja2.PackageLoader("oddsmith.output", ".")
    template = jinja2.Environment(loader=loader, autoescape=True).get_template("report.html")
    write_atomically(path, template.render(page, version=__version__).encode())


def _picture(
    caption: str, draw: Callable[[Axes], object], size: tuple[float, float] = (3.7, 3.1)
) -> list[Picture]:
    """Or none, if the rows cannot give it."""
    with rc_context(_STYLE), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # Of letters that only the reader's own fonts have.
        figure, content = Figure(size, layout="constrained"), io.BytesIO()
        try:
            draw(figure.subplots())
        except OddsmithError:
            return []
        no_metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        figure.savefig(content, format="svg", metadata=no_metadata, dpi=150)
    encoded = base64.b64encode(content.getvalue()).decode()
    return [{"caption": caption, "source": f"data:image/svg+xml;base64,{encoded}"}]


def _forests(model: Result, table: Table) -> Iterator[Picture]:
    classes = [model.classes[at] for at in model.compared_classes[:_MOST_FORESTS]]
    for label in classes if model.distribution.by_class else [None]:
        if lines := plots.forest_lines(effect_summary(model, table, label)):
            caption = "" if label is None else f"{model.target} = {label}"
            draw = partial(plots.forest, model, table, of_class=label)
            yield from _picture(caption, draw, (5.6, 0.7 + 0.22 * len(lines)))


def _curves(model: Result, table: Table) -> Iterator[Picture]:
    inputs = list(inputs_of(model.schema).values())[:300]
    numbers = (each for each in inputs if each.kind == "number")
    measured = [each.name for each in numbers if len(np.unique(each.values(table))) > 4]
    curved = {name for term in model.schema.terms if len(term.names) > 2 for name in term.columns}
    for name in sorted(measured, key=lambda name: name not in curved)[:_MOST_CURVES]:
        yield from _picture("", partial(plots.effect_curve, model, table, name), (3.7, 2.6))


def _performance(model: Result, scored: Any) -> Iterator[Picture]:
    for plot, caption in _CAPTIONS.items():
        yield from _picture(caption, partial(plot, scored, None))
    if model.scale:
        draw = partial(plots.score_distribution, model, scored)
        yield from _picture("The points of each class.", draw)
