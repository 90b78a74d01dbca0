"""The report: one HTML page that needs no network, with what a reader needs first at the top."""

import base64
import io
import re
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

import jinja2
import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from oddsmith.analysis.performance import Performance, performance_of
from oddsmith.analysis.quantities import Quantities
from oddsmith.analysis.ratios import penalised_intervals
from oddsmith.analysis.study import Study
from oddsmith.errors import OddsmithError, quietly
from oddsmith.files import PathLike, ending_of, write_atomically
from oddsmith.fitting.frame import ModelFrame
from oddsmith.metrics.binary import Binary
from oddsmith.output import plots, report_tables
from oddsmith.output.card_tables import as_text, card_sheets, points_sheet
from oddsmith.output.documents import Sheet, require_document_name, write_document
from oddsmith.output.equation import equation
from oddsmith.output.forest import draw_forest, forest_frame, forest_rows
from oddsmith.result import summary
from oddsmith.result.result import Result
from oddsmith.version import __version__

Picture: TypeAlias = dict[str, str]

_ENDINGS = ".html", ".htm", ".xlsx"
_MOST_CURVES, _MOST_FORESTS = 12, 8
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
    require_document_name(path, *data, endings=_ENDINGS)


def write_report(
    study: Study,
    path: PathLike,
    test: ModelFrame | None,
    resamples: int,
    seed: int,
    progress: bool | None,
) -> None:
    model, by = study.model, (test or study).by
    found = performance_of(study, test, resamples, seed, progress)
    with quietly():
        intervals = penalised_intervals(study.complete, 0.95)
        page = report_tables.tables(study, found, intervals)
        sheets = card_sheets(study, found, test) if model.scale else []
        if ending_of(path, _ENDINGS) == ".xlsx":
            write_document(path, _workbook(study, found, page, sheets))
            return
        page["sheets"] = [(sheet, as_text(sheet)) for sheet in sheets]
        page |= {
            "model": model,
            "title": summary.title(model),
            "by": by and model.label_of(by),
            "found": found,
        }
        page["equation"] = "\n".join(equation(model))
        page["forests"] = [] if model.schema.has_bins else list(_forests(study.complete, intervals))
        page["curves"] = [] if model.scale else list(_curves(study.complete))
        page["performance_plots"] = list(_performance(model, found))
    loader = jinja2.PackageLoader("oddsmith.output", ".")
    template = jinja2.Environment(loader=loader, autoescape=True).get_template("report.html")
    write_atomically(path, template.render(page, version=__version__).encode())


def _workbook(
    study: Study, found: Performance, page: dict[str, Any], more: list[Sheet]
) -> list[Sheet]:
    """The page's tables, without its pictures."""
    model, where = study.model, [f"On {found.where}."]
    facts = [
        ["", ""],
        *page["facts"],
        *([name, _as_number(value)] for name, value, _ in page["headline"]),
    ]
    how = (
        f"Performance is validated by {found.validation.description}."
        if found.validation
        else where[0]
    )
    titles = {
        "performance": ("Performance", [how, *(page["at_threshold"] or ())]),
        "gains": ("Gains", where),
        "subgroups": ("Subgroups", where),
        "columns": ("Data", []),
        **({} if model.scale else {"coefficients": ("Coefficients", []), "tests": ("Tests", [])}),
    }
    own = [
        Sheet(
            name,
            name,
            [page[key][0], *([row[0], *map(_as_number, row[1:])] for row in page[key][1:])],
            notes,
        )
        for key, (name, notes) in titles.items()
        if page[key]
    ]
    first = Sheet("Summary", summary.title(model), facts, [how, *page["cautions"], *page["notes"]])
    return [first, *([points_sheet(study)] if model.scale else []), *own[:1], *more, *own[1:]]


def _as_number(text: str) -> Any:
    return float(text.replace(",", "")) if re.fullmatch(r"-?[\d,]+\.?\d*", text) else text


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


def _forests(study: Study, intervals: Any) -> Iterator[Picture]:
    model = study.model
    classes = [model.classes[at] for at in model.compared_classes[:_MOST_FORESTS]]
    for label in classes if model.distribution.by_class else [None]:
        frame = forest_frame(study, None, label, intervals)
        if len(frame):
            caption = "" if label is None else f"{model.target} = {label}"
            size = 7.4, 0.7 + 0.22 * len(forest_rows(frame))
            yield from _picture(caption, partial(draw_forest, model, frame), size)


def _curves(study: Study) -> Iterator[Picture]:
    """A curved term's are odds ratios, as one number cannot say what it does."""
    model, inputs = study.model, list(study.inputs.values())[:300]
    numbers = (each for each in inputs if each.kind == "number")
    measured = [each.name for each in numbers if len(np.unique(study.amounts(each.name))) > 4]
    curved = {key for key, each in Quantities(study).by_key.items() if not each.is_straight}
    for name in sorted(measured, key=lambda name: name not in curved)[:_MOST_CURVES]:
        plot = plots.odds_ratio_curve if name in curved and model.classes else plots.effect_curve
        yield from _picture("", partial(plot, model, study, name), (3.7, 2.6))


def _performance(model: Result, found: Performance) -> Iterator[Picture]:
    def draw(plot: Any, ax: Axes) -> None:
        plot(found.scored, None, ax)
        # The curve's own area would be a second AUC beside the validated one.
        if plot is plots.roc and isinstance(found.scored, Binary) and (legend := ax.get_legend()):
            legend.remove()

    for plot, caption in _CAPTIONS.items():
        if not (model.scale and plot is plots.decision_curve):
            yield from _picture(caption, partial(draw, plot))
    if model.scale:
        yield from _picture(
            "The points of each class.", partial(plots.score_distribution, model, found.scored)
        )
