"""The one kind of table in each format, and what printing a summary loads."""

import subprocess
import sys

import docx
import openpyxl
import pytest

from oddsmith.report import numbers
from oddsmith.report.tables import PrintedTable, Row
from oddsmith.report.tables.documents import write_document
from oddsmith.report.tables.html import table_content
from oddsmith.report.tables.text import text_lines
from tests.report.cohorts import fitted

MARKUP = '"><b>=1+1'
TABLE = PrintedTable(
    ["", "share", "none", MARKUP],
    [
        Row("size"),
        Row("small", [numbers.share(0.12345), numbers.DASH, MARKUP], indented=True),
        Row("  spaced", [numbers.share(1)]),
    ],
    name="Sizes",
)


def test_text_is_aligned_and_cannot_steer_a_terminal():
    table = PrintedTable(["", "n"], [Row("a\x1b"), Row("b", ["1,000"], True), Row("cdef", ["2"])])
    assert text_lines(table) == ["          n", r"a\x1b", "  b   1,000", "cdef      2"]


def test_an_empty_column_is_dropped_and_a_heading_stays_one():
    narrowed = TABLE.without_empty_columns()
    assert narrowed.header == ["", "share", MARKUP]
    assert [row.texts for row in narrowed.rows] == [
        ["size"],
        ["small", "12.3%", MARKUP],
        ["  spaced", "100.0%", ""],
    ]


@pytest.mark.parametrize("inline_styles", [False, True])
def test_html_escapes_its_attributes_too(inline_styles):
    markup = table_content(TABLE, inline_styles)
    assert "<b>" not in markup
    assert 'data-title="&quot;&gt;&lt;b&gt;=1+1"' in markup


def test_a_name_that_starts_with_spaces_is_not_a_level(tmp_path):
    for ending in ".md", ".html", ".tex", ".docx", ".xlsx":
        write_document(tmp_path / f"t{ending}", [TABLE])
    for ending, indent in (".md", "&emsp;"), (".html", 'class="level">'), (".tex", r"\quad "):
        before, after = (tmp_path / f"t{ending}").read_text(encoding="utf-8").split(indent)
        assert after.startswith("small")
        assert "size" in before
    (table,) = docx.Document(tmp_path / "t.docx").tables
    indents = [row.cells[0].paragraphs[0].paragraph_format.left_indent for row in table.rows]
    assert list(map(bool, indents)) == [False, False, True, False]
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx")["Sizes"]
    assert [sheet[f"A{row}"].alignment.indent for row in (4, 5, 6)] == [0, 1, 0]


@pytest.mark.parametrize(
    ("value", "decimals", "expected"),
    [(0.001, 3, "0.001"), (0.00099, 3, "<0.001"), (0.00099, 4, "0.0010"), (9e-5, 4, "<0.0001")],
)
def test_a_small_p_value_is_a_bound(value, decimals, expected):
    assert numbers.p_value(value, decimals) == expected


def test_printing_a_summary_loads_no_heavy_library(tmp_path):
    fitted().save(tmp_path / "model.json")
    script = (
        "import sys, oddsmith; model = oddsmith.load(sys.argv[1]); str(model); model._repr_html_();"
        "print(*{'pandas', 'matplotlib', 'jinja2'} & set(sys.modules))"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model.json"])
    assert loaded.split() == []
