"""The report's section on a model with smooth terms: a line and a picture for each term."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from html import escape

from matplotlib.axes import Axes

from oddsmith.analysis.shapes import Shape
from oddsmith.report.page.blocks import Pictures, Section
from oddsmith.report.page.pictures import Picture, picture
from oddsmith.report.page.subject import Subject
from oddsmith.report.plots.term_plots import (
    common_scale,
    draw_shape,
    scale_title,
    shapes_of,
    title_of,
)
from oddsmith.report.terms import term_table
from oddsmith.result.result import Result

_MOST_PICTURES, _IN_A_NOTEBOOK = 24, 6


def terms_section(subject: Subject) -> Section | None:
    model = subject.model
    if not (model.smoothing and (table := term_table(model))):
        return None
    notes = [
        f"Importance is the standard deviation of a term's part of the {model.outcome.scale}.",
        "The edf, its effective degrees of freedom, is about 1 for a line and more for a curve.",
    ]
    rows = [row._replace(name=subject.labelled_term(row.name)) for row in table.rows]
    header = [
        "Term",
        *(each[0].upper() + each[1:] if each != "edf" else each for each in table.header[1:]),
    ]
    table = replace(table, header=header, rows=rows, notes=notes, word_columns=["Shape"])
    scope = [f"Each is the term's {scale_title(model)}, against its average, on one scale."]
    if model.uncertainty:
        scope.append("Bands are 95% intervals. On a surface, dots edge where it leaves out zero.")
    scope.append("A pair adds to what its two columns do alone.")
    pictures = Pictures(
        "What each term does", " ".join(scope), term_pictures(model, _MOST_PICTURES)
    )
    return Section("Terms", [table, pictures])


def term_pictures(model: Result, most: int) -> Iterator[Picture]:
    shapes = shapes_of(model, None, most)
    scale = common_scale(shapes)

    def draw(shape: Shape, ax: Axes) -> None:
        draw_shape(model, shape, scale, ax)

    for shape in shapes:
        yield from picture(title_of(model, shape), "", partial(draw, shape), height=2.3)


def notebook_figures(model: Result) -> str:
    """The most important terms' pictures as HTML."""

    def figure(each: Picture) -> str:
        key = (f'<b style="color: {colour}">{escape(name)}</b>' for name, colour, _ in each.legend)
        return (
            '<figure style="display: inline-block; margin: 0.5em; vertical-align: top">'
            f"<figcaption>{escape(each.title)}</figcaption>"
            f'<img src="{each.source}" alt="{escape(each.title)}"><br>{", ".join(key)}</figure>'
        )

    return "".join(map(figure, term_pictures(model, _IN_A_NOTEBOOK)))
