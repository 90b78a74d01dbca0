r"""Tables to `\input` into a manuscript. They need no package, and stay on the paper.

Without packages a table cannot break, so it is laid out here: long cells wrap, and further rows and
columns go to further floats. Lengths are in points, for the page of the class `article`.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from oddsmith.errors import warn
from oddsmith.report.latex_text import RARE_LETTER, Letter, letters_of
from oddsmith.util.wording import listing

if TYPE_CHECKING:
    from oddsmith.report.documents import Sheet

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


class _Block(NamedTuple):
    source: str
    lines: int


def latex_of(sheets: Sequence["Sheet"]) -> str:
    lines = []
    for number, table in enumerate(chain.from_iterable(map(_floats, sheets)), start=1):
        lines += [*table, *[r"\clearpage"] * (number % _MOST_FLOATS == 0), ""]
    if rare := _rare_texts(sheets):
        warn(
            f"pdfLaTeX cannot set some letters of {listing(rare, 3)}, and will print their codes, "
            "such as [U+4E2D]. Give other labels, or use XeLaTeX or LuaLaTeX with a font that has "
            "them."
        )
        lines.insert(0, RARE_LETTER)
    return "\n".join(lines)


def _rare_texts(sheets: Sequence["Sheet"]) -> list[str]:
    cells = (cell for sheet in sheets for _, row in sheet.texts for cell in row)
    texts = dict.fromkeys(chain(cells, *((each.caption, each.footnote) for each in sheets)))
    return [text for text in texts if any(letter.is_rare for letter in letters_of(text))]


def _floats(sheet: "Sheet") -> Iterator[list[str]]:
    """`table*` is as wide as the page, whether that has one column of text or two."""
    (_, header), *rows = sheet.texts
    header, rows = list(map(_shortened, header)), list(chain.from_iterable(map(_pieces, rows)))
    caption = _paragraph(_shortened(sheet.caption), _PAGE_WIDTH / _CAPTION_SCALE - 40)
    notes = _paragraph(sheet.footnote, _PAGE_WIDTH)
    room = (_PAGE_HEIGHT - caption.lines * _CAPTION_LINE) // _LINE - notes.lines

    tabulars = []
    for widths in _panels(header, rows):
        titles = _row(False, header, widths, is_header=True)
        opening = rf"\begin{{tabular}}{{@{{}}l{'r' * (len(widths) - 1)}@{{}}}}"
        tabulars += [
            [opening, _RULE, titles.source, _RULE, *page, _RULE, r"\end{tabular}"]
            for page in _pages(rows, widths, room - titles.lines)
        ]
    for at, tabular in enumerate(tabulars):
        title = r"\tablename~\thetable{} (continued)" if at else rf"\caption{{{caption.source}}}"
        lines = [r"\begin{table*}[tp]", *_TYPE, title + r"\par\smallskip", *tabular]
        if sheet.footnote and tabular is tabulars[-1]:
            lines += [r"\par\smallskip", notes.source + r"\par"]
        yield [*lines, r"\end{table*}"]


def _shortened(text: str) -> str:
    """In the middle, as headers may differ only at their ends."""
    half = _LONGEST // 2
    return text if len(text) <= _LONGEST else f"{text[:half]}…{text[-half:]}"


def _pieces(row: tuple[bool, list[str]]) -> Iterator[tuple[bool, list[str]]]:
    """The row, or several if it could be taller than a page."""
    indented, cells = row
    cut = [re.findall(rf".{{1,{_LONGEST}}}(?: |$)|.{{{_LONGEST}}}", cell) for cell in cells]
    for at in range(max(1, *map(len, cut))):
        yield indented, ["".join(each[at : at + 1]) for each in cut]


def _panels(header: list[str], rows: list[tuple[bool, list[str]]]) -> Iterator[dict[int, float]]:
    """The widths, by place, of as many columns at a time as fit beside the labels."""
    filled = [(False, header), *(row for row in rows if any(row[1][1:]))]
    labels = max(_width(cells[0]) + _INDENT * indented for indented, cells in filled) or _INDENT
    whole, wrapped = {}, {}
    for place, title in enumerate(header[1:], start=1):
        cells = {cells[place] for _, cells in rows}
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
            count = -(-len(places) // -(-len(places) // count))
        own, places = places[:count], places[count:]
        widths = whole if left_by(own, whole) >= needed else wrapped
        # What the labels do not need goes to the headers, so that fewer of those wrap.
        spare = max(left_by(own, widths) - labels, 0.0) / max(len(own), 1)
        widths = {place: widths[place] + spare for place in own}
        yield {0: left_by(own, widths)} | widths
        if not places:
            return


def _pages(
    rows: list[tuple[bool, list[str]]], widths: dict[int, float], room: float
) -> Iterator[list[str]]:
    """A heading stays with its first level, and is said again above any later ones."""
    blocks = [_row(indented, cells, widths) for indented, cells in rows]
    page: list[str] = []
    used, heading = 0, ""
    for at, ((indented, cells), block) in enumerate(zip(rows, blocks, strict=True)):
        kept = 0 if any(cells[1:]) else sum(each.lines for each in blocks[at + 1 : at + 2])
        if page and used + block.lines + kept > room:
            yield page
            page, used = [], 0
            if indented and heading:
                again = _row(False, [f"{heading} (continued)"], widths)
                page, used = [again.source], again.lines
        page.append(block.source)
        used, heading = used + block.lines, heading if indented else cells[0]
    yield page


def _row(
    indented: bool, cells: list[str], widths: dict[int, float], is_header: bool = False
) -> _Block:
    indent, left = r"\quad " * indented, _INDENT * indented
    if not any(cells[1:]):
        heading = _cell(cells[0], sum(widths.values()) - left, "raggedright")
        source = rf"\multicolumn{{{len(widths)}}}{{@{{}}l@{{}}}}{{{indent}{heading.source}}} \\"
        return _Block(source, heading.lines)
    blocks = [
        _cell(cells[place], width, "raggedleft", are_figures=not is_header)
        if place
        else _cell(cells[0], width - left, "raggedright")
        for place, width in widths.items()
    ]
    source = indent + " & ".join(each.source for each in blocks) + r" \\"
    return _Block(source, max(each.lines for each in blocks))


def _cell(text: str, width: float, alignment: str, are_figures: bool = False) -> _Block:
    """A box that wraps is a share of the page, so it wraps less on a wider one."""
    if _fits(_width(text), width):
        return _Block(_source(letters_of(text)), 1)
    source, lines = _paragraph(text, width, are_figures)
    box = rf"\parbox[t]{{{width / _PAGE_WIDTH:.3f}\textwidth}}"
    return _Block(rf"{box}{{\{alignment}\strut {source}\strut}}", lines)


def _paragraph(text: str, width: float, are_figures: bool = False) -> _Block:
    """With places to break in any word that is wider than a line."""
    sources, lines, used = [], 1, 0.0
    for word in _words(text, are_figures):
        parts = list(_parts(word.replace(" ", "\N{NO-BREAK SPACE}"), width))
        for size in map(_size, parts):
            lines, used = (lines, used) if _fits(used + size, width) else (lines + 1, 0.0)
            used += size
        used += _SPACE
        sources.append(r"\allowbreak{}".join(map(_source, parts)))
    return _Block(" ".join(sources), lines)


def _words(text: str, are_figures: bool) -> list[str]:
    """Figures break only before a bracket, so that an interval stays whole."""
    return re.split(r" (?=\()" if are_figures else " ", text)


def _parts(word: str, width: float) -> Iterator[list[Letter]]:
    """Each fits on a line. A long name breaks after its punctuation, if it has any."""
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
