"""The report: one HTML page that needs no network, with what a reader needs first at the top."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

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
from oddsmith.spec import Unseen, require_count
from oddsmith.tables.folders import paths_of
from oddsmith.terms.inputs import inputs_of
from oddsmith.version import __version__

_FOLDS, _MOST_CURVES, _MOST_FORESTS = 10, 12, 8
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
    page: dict[str, Any] = {
        "version": __version__,
        "model": model,
        "title": summary.title(model),
        "by": by,
    }
    with quietly():
        try:
            crossed = held_out(study, _FOLDS, seed, progress=progress)
            validation = validate(study, "auto", resamples, _FOLDS, seed, None, progress, crossed)
            parts, where = crossed.parts, f"predictions from {crossed.folds}-fold cross-validation"
        except NotValidated as error:
            page["unvalidated"], validation = str(error), None
            parts, where = study.own, "the training rows, which flatter the model"
        parts, settings = in_population(parts, model), {"on_training_rows": not validation}
        scored = overall(parts, model.outcome, threshold=model.threshold, **settings)
        page |= report_tables.tables(study, validation, scored, tested)
        page["subgroups"] = by and report_tables.subgroups(scored, by_subgroup(parts, scored))
        page |= {"where": where, "validation": validation, "equation": "\n".join(equation(model))}
        page |= _pictures(study, scored)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("oddsmith.output", "."), autoescape=True
    )
    write_atomically(path, environment.get_template("report.html").render(page).encode())


def _picture(
    caption: str, draw: Callable[[Axes], object], size: tuple[float, float] = (3.7, 3.1)
) -> dict[str, str] | None:
    """`None` if the rows cannot give it."""
    with rc_context(_STYLE), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # Of letters that only the reader's own fonts have.
        figure, content = Figure(size, layout="constrained"), io.BytesIO()
        try:
            draw(figure.subplots())
        except OddsmithError:
            return None
        figure.savefig(
            content,
            format="svg",
            metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]),
            dpi=150,
        )
    encoded = base64.b64encode(content.getvalue()).decode()
    return {"caption": caption, "source": f"data:image/svg+xml;base64,{encoded}"}


def _pictures(study: Study, scored: Any) -> dict[str, Any]:
    model, table = study.model, study.typical
    forests = []
    for label in (
        [model.classes[at] for at in model.compared_classes][:_MOST_FORESTS]
        if model.distribution.by_class
        else [None]
    ):
        names = [] if model.scale else plots.forest_lines(effect_summary(model, table, label))
        height = 0.7 + 0.22 * len(names)
        caption = "" if label is None else f"{model.target} = {label}"
        if len(names):
            forests.append(
                _picture(
                    caption, partial(plots.forest, model, table, of_class=label), (5.6, height)
                )
            )

    numbers = [
        each for each in list(inputs_of(model.schema).values())[:300] if each.kind == "number"
    ]
    measured = [each.name for each in numbers if len(np.unique(each.values(table))) > 4]
    curved = {name for term in model.schema.terms if len(term.names) > 2 for name in term.columns}
    measured.sort(key=lambda name: name not in curved)
    curves = [
        _picture("", partial(plots.effect_curve, model, table, name), (3.7, 2.6))
        for name in measured[:_MOST_CURVES]
    ]

    captions = {
        plots.calibration: "Calibration. The curve should follow the dashed line.",
        plots.roc: "Discrimination. The higher the curve, the better rows are ranked.",
        plots.decision_curve: "Usefulness. The model helps where it is above both grey lines.",
        plots.residuals: "Errors. They should show no pattern.",
    }
    performance = [
        _picture(caption, partial(plot, scored, None)) for plot, caption in captions.items()
    ]
    if model.scale:
        performance.append(
            _picture("The points of each class.", partial(plots.score_distribution, model, scored))
        )
    groups = {"forests": forests, "curves": curves, "performance_plots": performance}
    return {name: list(filter(None, pictures)) for name, pictures in groups.items()}
