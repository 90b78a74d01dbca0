"""A report's tables as the sheets of a workbook."""

from collections.abc import Sequence

from oddsmith.report.documents import INDENT, Sheet
from oddsmith.report.page.blocks import Forest, Items, Section, Table, Text
from oddsmith.report.page.opening import Opening


def sheets_of(opening: Opening, sections: Sequence[Section]) -> list[Sheet]:
    figures = [[name, value] for name, value, *_ in opening.headline]
    blocks = [block for section in sections for block in section.blocks]
    listed = (each for each in blocks if isinstance(each, Items) and each.title == "Notes")
    notes = [opening.scope, *opening.cautions, *(note for each in listed for note in each.items)]
    title = f"{opening.title}. {opening.subtitle}" if opening.subtitle else opening.title
    sheets = {"Summary": Sheet("Summary", title, [["", ""], *opening.facts, *figures], notes)}
    for section in sections:
        said = [each.text for each in section.blocks if isinstance(each, Text)]
        for block in section.blocks:
            table = block.table if isinstance(block, Forest) else block
            if isinstance(table, Table):
                name, number = table.name, 1
                while name in sheets:
                    name = f"{table.name} {(number := number + 1)}"
                notes = [each for each in (table.scope, *said, *table.notes) if each]
                sheets[name], said = (
                    Sheet(name, table.title or section.title, _rows(table), notes),
                    [],
                )
    return list(sheets.values())


def _rows(table: Table) -> list[list[str]]:
    header, *rows = table.filled
    if not table.heading_column:
        return [header, *rows]
    flat, heading = [[table.heading_column, *header]], ""
    for name, *cells in rows:
        if not cells:
            heading = name
        elif name.startswith(INDENT):
            flat.append([heading, name.removeprefix(INDENT), *cells])
        else:
            flat.append([name, "", *cells])
    return flat
