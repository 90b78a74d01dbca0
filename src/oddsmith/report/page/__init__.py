"""The report: one page that needs no network, or its tables as a workbook.

Each section has a file of its own, which makes `blocks` from the report's `subject`. `_SECTIONS`
gives their order, and `page.html` lays them out.
"""

from collections.abc import Sequence
from dataclasses import replace

import jinja2

from oddsmith.analysis.performance import performance_of
from oddsmith.errors import quietly
from oddsmith.fitting.frame import ModelFrame
from oddsmith.report.page import (
    effects,
    performance,
    rows,
    samples,
    scorecard,
    specification,
    terms,
)
from oddsmith.report.page.blocks import BulletList, Forest, Paragraph, Section, column_widths
from oddsmith.report.page.opening import Opening, opening_of
from oddsmith.report.page.subject import Subject
from oddsmith.report.tables import PrintedTable, Row, html
from oddsmith.report.tables.documents import require_document_name
from oddsmith.report.tables.excel import excel_document
from oddsmith.util.files import PathLike, ending_of, write_atomically
from oddsmith.util.restating import restated
from oddsmith.version import __version__

_ENDINGS = ".html", ".htm", ".xlsx"
# Each gives `None`, or a section with no blocks, if it has nothing to say of a model.
_SECTIONS = (
    scorecard.card_section,
    terms.terms_section,
    effects.effects_section,
    samples.samples_section,
    performance.performance_section,
    scorecard.cutoffs_section,
    samples.bins_section,
    rows.rows_section,
    scorecard.columns_section,
    specification.specification_section,
    specification.authors_section,
)


def require_report_name(path: PathLike, *data: object) -> None:
    require_document_name(path, *data, endings=_ENDINGS)


def write_report(
    frame: ModelFrame,
    path: PathLike,
    test: ModelFrame | None,
    resamples: int,
    seed: int,
    progress: bool | None,
) -> None:
    subject = Subject(frame, test, performance_of(frame, test, resamples, seed, progress))
    with quietly():
        opening = opening_of(subject)
        made = (make(subject) for make in _SECTIONS)
        sections = [section for section in made if section and section.blocks]
        if ending_of(path, _ENDINGS) == ".xlsx":
            content = excel_document([_summary_sheet(opening, sections), *_sheets(sections)])
        else:
            content = _page(opening, sections).encode()
    write_atomically(path, content)


def _page(opening: Opening, sections: Sequence[Section]) -> str:
    blocks = (block for section in sections for block in section.blocks)
    tables = (block.without_empty_columns() for block in blocks if isinstance(block, PrintedTable))
    loader = jinja2.PackageLoader("oddsmith.report.page", ".")
    template = jinja2.Environment(loader=loader, autoescape=True).get_template("page.html")
    return template.render(
        opening=opening,
        sections=sections,
        html=html,
        restated=restated,
        column_widths=column_widths,
        least_widths=sorted({column_widths(table).least for table in tables}),
        version=__version__,
    )


def _summary_sheet(opening: Opening, sections: Sequence[Section]) -> PrintedTable:
    lines = [Row(name, [fact]) for name, fact in opening.facts.items()]
    lines += (Row(figure.name, [figure.value]) for figure in opening.headline)
    notes = [opening.scope, *opening.cautions]
    for block in (block for section in sections for block in section.blocks):
        if isinstance(block, BulletList) and block.title.startswith("Notes"):
            notes += block.items
    title = f"{opening.title}. {opening.subtitle}" if opening.subtitle else opening.title
    return PrintedTable(["", ""], lines, name="Summary", title=title, notes=notes)


def _sheets(sections: Sequence[Section]) -> list[PrintedTable]:
    """Every table, under a name of its own. A section's paragraphs go under its first table."""
    sheets: dict[str, PrintedTable] = {}
    for section in sections:
        paragraphs = [block.text for block in section.blocks if isinstance(block, Paragraph)]
        for block in section.blocks:
            table = block.table if isinstance(block, Forest) else block
            if not isinstance(table, PrintedTable):
                continue
            name, number = table.name, 1
            while name in sheets:
                number += 1
                name = f"{table.name} {number}"
            sheets[name] = replace(
                table.without_empty_columns(),
                name=name,
                title=table.title or section.title,
                notes=[note for note in (table.scope, *paragraphs, *table.notes) if note],
            )
            paragraphs = []
    return list(sheets.values())
