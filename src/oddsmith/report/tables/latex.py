r"""Tables to `\input` into a manuscript. They need no package, and stay on the paper.

Without packages a table cannot break, so it is laid out here: long cells wrap, and further rows and
columns go to further floats. Lengths are in points, for the page of the class `article`.
"""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from oddsmith.errors import warn
from oddsmith.report.tables import PrintedTable, Row
from oddsmith.report.tables.latex_text import RARE_LETTER, Letter, letters_of
from oddsmith.util.wording import listing

_PAGE_WIDTH, _PAGE_HEIGHT = 345.0, 500.0
_LINE, _GAP, _INDENT = 10.0, 7.0, 8.5
# The type is fixed, so that the layout holds whatever the manuscript's size and spacing are.
_TYPE = (
    r"\linespread{1}\fontsize{8}{10}\selectfont\centering",
    r"\hyphenpenalty=10000 \exhyphenpenalty=10000 \setlength{\tabcolsep}{3.5pt}",
    r"\renewcommand{\arraystretch}{1}",
)
# A caption is in the manuscript's own type, which may be half as large again, and double spaced.
_CAPTION_SCALE, _CAPTION_LINE = 1.5, 24.0
# Labels are given the first width, or as little as the second if the columns then fit side by side.
_LABELS, _NARROWEST_LABELS = 90.0, 60.0
_WIDEST_COLUMN, _HEADER_LINES = 200.0, 4
_RULE = r"\noalign{\vskip1pt}\hline\noalign{\vskip2pt}"
# In letters. A longer title or header is shortened, and a longer cell goes on in the next row.
_LONGEST = 300
# LaTeX fails if more than a few dozen floats are waiting for a page.
_MOST_FLOATS = 12
_SPACE = letters_of(" ")[0].width


class _Typeset(NamedTuple):
    """Some LaTeX, and how many lines it will take on the page."""

    source: str
    lines: int


def latex_document(tables: Sequence[PrintedTable]) -> str:
    tables = [table.legible() for table in tables]
    lines = []
    for number, source in enumerate(chain.from_iterable(map(_floats, tables)), start=1):
        lines += source
        if number % _MOST_FLOATS == 0:
            lines.append(r"\clearpage")
        lines.append("")
    if rare := _rare_texts(tables):
        warn(
            f"pdfLaTeX cannot set some letters of {listing(rare, 3)}, and will print their codes, "
            "such as [U+4E2D]. Give other labels, or use XeLaTeX or LuaLaTeX with a font that has "
            "them."
        )
        lines.insert(0, RARE_LETTER)
    return "\n".join(lines)


def _rare_texts(tables: Sequence[PrintedTable]) -> list[str]:
    """The texts that have a letter which LaTeX's own fonts lack."""
    cells = (text for table in tables for row in table.grid for text in row.texts)
    texts = dict.fromkeys(chain(cells, *((table.title, table.footnote) for table in tables)))
    return [text for text in texts if any(letter.is_rare for letter in letters_of(text))]


def _floats(table: PrintedTable) -> Iterator[list[str]]:
    """The lines of each `table*`, which spans the page whether that has one column or two."""
    header = Row(_shortened(table.header[0]), list(map(_shortened, table.header[1:])))
    rows = [piece for row in table.rows for piece in _pieces(table.padded(row))]
    caption = _paragraph(_shortened(table.title), _PAGE_WIDTH / _CAPTION_SCALE - 40)
    notes = _paragraph(table.footnote, _PAGE_WIDTH)
    room = (_PAGE_HEIGHT - caption.lines * _CAPTION_LINE) // _LINE - notes.lines

    tabulars = []
    for widths in _panels(header, rows):
        titles = _row(header, widths, is_header=True)
        opening = rf"\begin{{tabular}}{{@{{}}l{'r' * (len(widths) - 1)}@{{}}}}"
        tabulars += [
            [opening, _RULE, titles.source, _RULE, *page, _RULE, r"\end{tabular}"]
            for page in _pages(rows, widths, room - titles.lines)
        ]
    for at, tabular in enumerate(tabulars):
        title = r"\tablename~\thetable{} (continued)" if at else rf"\caption{{{caption.source}}}"
        lines = [r"\begin{table*}[tp]", *_TYPE, title + r"\par\smallskip", *tabular]
        if table.footnote and tabular is tabulars[-1]:
            lines += [r"\par\smallskip", notes.source + r"\par"]
        yield [*lines, r"\end{table*}"]


def _shortened(text: str) -> str:
    """Without its middle, as headers may differ only at their ends."""
    half = _LONGEST // 2
    return text if len(text) <= _LONGEST else f"{text[:half]}…{text[-half:]}"


def _pieces(row: Row) -> Iterator[Row]:
    """The row, or several if it could be taller than a page."""
    cut = [re.findall(rf".{{1,{_LONGEST}}}(?: |$)|.{{{_LONGEST}}}", text) for text in row.texts]
    for at in range(max(1, *map(len, cut))):
        name, *cells = (each[at] if at < len(each) else "" for each in cut)
        yield Row(name, cells, row.indented)


def _panels(header: Row, rows: list[Row]) -> Iterator[dict[int, float]]:
    """Split the columns into panels that fit beside the labels. Each gives its widths by place."""
    filled = [header, *(row for row in rows if any(row.cells))]
    labels = max(_width(row.name) + _indent(row) for row in filled) or _INDENT
    # Each column's width if its cells wrap, and if they do not.
    wrapped, whole = {}, {}
    for place, title in enumerate(header.cells, start=1):
        cells = {row.texts[place] for row in rows}
        least = max(_width(title) / _HEADER_LINES, *map(_width, title.split(" ")))
        parts = (part for cell in cells for part in _words(cell, are_figures=True))
        wrapped[place] = min(max([least, _INDENT, *map(_width, parts)]), _WIDEST_COLUMN)
        whole[place] = min(max([wrapped[place], *map(_width, cells)]), _WIDEST_COLUMN)

    def left_by(places: Sequence[int], widths: dict[int, float]) -> float:
        return _PAGE_WIDTH - sum(widths[place] + _GAP for place in places)

    needed, places = min(labels, _LABELS), list(whole)
    if left_by(places, wrapped) >= _NARROWEST_LABELS:
        needed = min(needed, left_by(places, wrapped))
    while True:
        count = len(places)
        while count > 1 and left_by(places[:count], wrapped) < needed:
            count -= 1
        if count < len(places):  # The panels are to be about as wide as each other.
            panels = math.ceil(len(places) / count)
            count = math.ceil(len(places) / panels)
        own, places = places[:count], places[count:]
        widths = whole if left_by(own, whole) >= needed else wrapped
        # What the labels do not need goes to the headers, so that fewer of those wrap.
        spare = max(left_by(own, widths) - labels, 0.0) / max(len(own), 1)
        widths = {place: widths[place] + spare for place in own}
        yield {0: left_by(own, widths)} | widths
        if not places:
            return


def _pages(rows: list[Row], widths: dict[int, float], room: float) -> Iterator[list[str]]:
    """Split the rows into pages of so many lines.

    A heading stays with its first level, and is repeated above those on a later page.
    """
    typeset = [_row(row, widths) for row in rows]
    page: list[str] = []
    used, heading = 0, ""
    for at, (row, own) in enumerate(zip(rows, typeset, strict=True)):
        needed = own.lines
        if not any(row.cells) and at + 1 < len(rows):
            needed += typeset[at + 1].lines
        if page and used + needed > room:
            yield page
            page, used = [], 0
            if row.indented and heading:
                again = _row(Row(f"{heading} (continued)"), widths)
                page, used = [again.source], again.lines
        page.append(own.source)
        used += own.lines
        if not row.indented:
            heading = row.name
    yield page


def _row(row: Row, widths: dict[int, float], is_header: bool = False) -> _Typeset:
    quad = r"\quad " if row.indented else ""
    if not any(row.cells):
        heading = _cell(row.name, sum(widths.values()) - _indent(row), "raggedright")
        source = rf"\multicolumn{{{len(widths)}}}{{@{{}}l@{{}}}}{{{quad}{heading.source}}} \\"
        return _Typeset(source, heading.lines)
    cells = [
        _cell(row.texts[place], width, "raggedleft", are_figures=not is_header)
        if place
        else _cell(row.name, width - _indent(row), "raggedright")
        for place, width in widths.items()
    ]
    source = quad + " & ".join(each.source for each in cells) + r" \\"
    return _Typeset(source, max(each.lines for each in cells))


def _indent(row: Row) -> float:
    return _INDENT if row.indented else 0.0


def _cell(text: str, width: float, alignment: str, are_figures: bool = False) -> _Typeset:
    """Text that is too wide gets a box. Its width is a share of the page, to suit any paper."""
    if _fits(_width(text), width):
        return _Typeset(_source(letters_of(text)), 1)
    source, lines = _paragraph(text, width, are_figures)
    box = rf"\parbox[t]{{{width / _PAGE_WIDTH:.3f}\textwidth}}"
    return _Typeset(rf"{box}{{\{alignment}\strut {source}\strut}}", lines)


def _paragraph(text: str, width: float, are_figures: bool = False) -> _Typeset:
    """Text that wraps, with places to break in any word that is wider than a line."""
    sources, lines, used = [], 1, 0.0
    for word in _words(text, are_figures):
        parts = list(_parts(word.replace(" ", "\N{NO-BREAK SPACE}"), width))
        for size in map(_size, parts):
            if not _fits(used + size, width):
                lines, used = lines + 1, 0.0
            used += size
        used += _SPACE
        sources.append(r"\allowbreak{}".join(map(_source, parts)))
    return _Typeset(" ".join(sources), lines)


def _words(text: str, are_figures: bool) -> list[str]:
    """Figures break only before a bracket, so that an interval stays whole."""
    return re.split(r" (?=\()" if are_figures else " ", text)


def _parts(word: str, width: float) -> Iterator[list[Letter]]:
    """Split a word into parts that each fit on a line, after its punctuation if it has any."""
    if _fits(_width(word), width):
        yield letters_of(word)
        return
    for stretch in filter(None, re.split(r"(?<=[_/\-:.,\xa0])(?![\d\-,])", word)):
        part: list[Letter] = []
        for letter in letters_of(stretch):
            if part and not _fits(_size(part) + letter.width, width):
                yield part
                part = []
            part.append(letter)
        yield part


def _fits(size: float, width: float) -> bool:
    return size <= width + 1e-6


def _width(text: str) -> float:
    return _size(letters_of(text))


def _size(letters: list[Letter]) -> float:
    return sum(letter.width for letter in letters)


def _source(letters: list[Letter]) -> str:
    return "".join(letter.source for letter in letters)
