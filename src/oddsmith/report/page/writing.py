"""The sections of a report in their order, and the file that they make."""

import jinja2

from oddsmith.analysis.performance import performance_of
from oddsmith.analysis.study import Study
from oddsmith.errors import quietly
from oddsmith.fitting.frame import ModelFrame
from oddsmith.report.documents import require_document_name
from oddsmith.report.page import card
from oddsmith.report.page.blocks import Table, at_underscores, in_pieces
from oddsmith.report.page.effects import effects
from oddsmith.report.page.opening import opening_of
from oddsmith.report.page.performance import performance
from oddsmith.report.page.rows import rows
from oddsmith.report.page.sheets import sheets_of
from oddsmith.report.page.specification import for_the_authors, specification
from oddsmith.report.page.subject import Subject
from oddsmith.report.workbook import workbook_of
from oddsmith.util.files import PathLike, ending_of, write_atomically
from oddsmith.version import __version__

_ENDINGS = ".html", ".htm", ".xlsx"
_SECTIONS = (
    *(card.the_card, effects, performance, card.decisions, rows, card.selection),
    *(specification, for_the_authors),
)


def require_report_name(path: PathLike, *data: object) -> None:
    require_document_name(path, *data, endings=_ENDINGS)


def write_report(
    study: Study,
    path: PathLike,
    test: ModelFrame | None,
    resamples: int,
    seed: int,
    progress: bool | None,
) -> None:
    subject = Subject(study, test, performance_of(study, test, resamples, seed, progress))
    with quietly():
        opening = opening_of(subject)
        sections = [each for make in _SECTIONS if (each := make(subject)) and each.blocks]
        if ending_of(path, _ENDINGS) == ".xlsx":
            content = workbook_of(sheets_of(opening, sections))
        else:
            blocks = (block for section in sections for block in section.blocks)
            tables = [block for block in blocks if isinstance(block, Table)]
            loader = jinja2.PackageLoader("oddsmith.report.page", ".")
            template = jinja2.Environment(loader=loader, autoescape=True).get_template("page.html")
            content = template.render(
                opening=opening,
                sections=sections,
                in_pieces=in_pieces,
                at_underscores=at_underscores,
                least_widths=sorted({each.least_widths for each in tables}),
                version=__version__,
            ).encode()
    write_atomically(path, content)
