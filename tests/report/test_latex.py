"""LaTeX tables, compiled in a document that loads no package, and read back from the PDF."""

import re
import shutil
import subprocess
import unicodedata

import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith.report.tables import PrintedTable, Row
from oddsmith.report.tables.documents import write_document
from oddsmith.report.tables.latex_text import letters_of
from tests.report.cohorts import OWN, fitted

pytestmark = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")),
    reason="It needs texlive-latex-base and poppler-utils.",
)
every_page = pytest.mark.parametrize("options", ["", "twocolumn", "12pt,a4paper"])
LONG = "Systolic blood pressure at the first visit after the operation, seated (mmHg)"


def printed(folder, options="", engine="pdflatex"):
    """The text on the paper, once LaTeX has found nothing too wide, too tall or unknown."""
    if not shutil.which(engine):
        pytest.skip(f"It needs {engine}.")
    page = rf"\documentclass[{options}]{{article}}\begin{{document}}\input{{t.tex}}\end{{document}}"
    (folder / "paper.tex").write_text(page)
    command = [engine, "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper"]
    done = subprocess.run(command, cwd=folder, capture_output=True)
    log = (folder / "paper.log").read_text("latin-1")
    assert done.returncode == 0, log[-2000:]
    assert not re.findall(r"(?:Overfull|Float too large|Missing character).*", log)
    text = subprocess.check_output(["pdftotext", "-raw", "paper.pdf", "-"], cwd=folder).decode()
    return " ".join(unicodedata.normalize("NFKC", text).split())


def of_labels(folder, labels, **options):
    rows = [Row(label, [str(at)]) for at, label in enumerate(labels)]
    table = PrintedTable(["", "n"], rows, title=labels[0], notes=labels[:1])
    write_document(folder / "t.tex", [table])
    return printed(folder, **options)


@every_page
def test_long_labels_stay_on_the_paper(options, tmp_path):
    name = "number_of_positive_lymph_nodes_that_the_pathologist_found_at_the_operation"
    labels = {"age": LONG, "nodes": name, "relapse": LONG, "grade3": "W" * 90}
    model = fitted("relapse ~ age + nodes + grade3 + size", labels=labels)
    model.table(tmp_path / "t.tex", OWN, by="menopause")
    text = printed(tmp_path, options)
    assert f"{LONG}, per 1" in text
    assert text.replace(" ", "").count("W" * 90) == 3
    assert "(continued)" not in text
    for ratio in model.odds_ratios(OWN).dropna(subset="lower").query("lower > 1.1").itertuples():
        assert f"{ratio.odds_ratio:.2f} ({ratio.lower:.2f} to {ratio.upper:.2f})" in text


@every_page
def test_every_cell_of_a_long_and_wide_table_is_printed_once(options, tmp_path):
    header = ["Site", *(f"The outcome at one year: class {at}" for at in range(14))]
    rows = [
        Row(
            f"site {row} {LONG * (row % 7 == 0)}",
            [f"{row}.{at:02} (1 to 2)" for at in range(14)],
            indented=True,
        )
        for row in range(150)
    ]
    table = PrintedTable(header, [Row("Place"), *rows], title="Sites", notes=["A note."])
    write_document(tmp_path / "t.tex", [table])
    text = printed(tmp_path, options)
    cells = re.findall(r"\d+\.\d\d \(1 to 2\)", text)
    assert sorted(cells) == sorted(cell for row in rows for cell in row.cells)
    assert set(re.findall(r"Table \d+", text)) == {"Table 1"}
    assert "Place (continued)" in text
    assert text.count("A note.") == 1


def test_more_pages_than_latex_can_keep_waiting(tmp_path):
    labels = [f"row{at}" for at in range(3000)]
    assert set(re.findall(r"row\d+", of_labels(tmp_path, labels, options="twocolumn"))) == set(
        labels
    )


def test_a_label_that_is_longer_than_a_page(tmp_path):
    words = [f"word{at}" for at in range(1500)]
    assert re.findall(r"word\d+", of_labels(tmp_path, ["Title", " ".join(words)])) == words


def test_ten_classes(command, tmp_path):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"x": random.normal(1e4, 3e3, 2000), "y": [*"ABCDEFGHIJ"] * 200})
    rows.to_csv("rows.csv", index=False)
    assert command("describe", "rows.csv", "--by", "y", "--out", "t.tex")[2] == 0
    assert re.findall(r"y: (\w)", printed(tmp_path)) == [*"ABCDEFGHIJ"]
    oddsmith.fit(rows, "y").table("t.tex", rows)
    assert printed(tmp_path).count(" against ") >= 9


@pytest.mark.parametrize("engine", ["pdflatex", "lualatex"])
def test_a_papers_signs_are_printed(engine, tmp_path):
    labels = [
        "Age≥65",
        "BMI≤30",
        "5±2",
        "2\u00d73",
        "μg",
        "βλΣ",
        "1\u20132—3",
        "“so”",
        "Größe",
        "café",
    ]
    others = {"10\xa0mg": "10 mg", "kg/m²": "kg/m2", "CO₂": "CO2", "\N{MICRO SIGN}mol": "μmol"}
    text = of_labels(tmp_path, [*labels, *others], engine=engine).replace(" ", "")
    assert [each for each in [*labels, *others.values()] if each.replace(" ", "") not in text] == []


@pytest.mark.parametrize("engine", ["pdflatex", "lualatex"])
def test_every_letter_that_draws_no_warning_compiles(engine, tmp_path):
    every = (chr(code) for code in range(0x20000))
    known = [each for each in every if each.isprintable() and not letters_of(each)[0].is_rare]
    assert set("°€‰½±\u00b5ąșệĐþ«ΩΆώ⁻⁹→") <= set(known)
    of_labels(
        tmp_path, ["".join(known[at : at + 12]) for at in range(0, len(known), 12)], engine=engine
    )


def test_text_is_never_a_command(tmp_path):
    labels = [r"\input{none} 5% #1 a&b", "[1em] a", "* b", "a--b <c> |d|", r"}\end{document}"]
    text = of_labels(tmp_path, [*labels, "^^5cundefined $x_1$ ~ \\", "last"])
    assert [each for each in [*labels, "last"] if each not in text] == []


@pytest.mark.parametrize("engine", ["pdflatex", "lualatex"])
def test_letters_that_no_font_has_are_announced_and_shown_by_their_codes(engine, tmp_path):
    with pytest.warns(oddsmith.OddsmithWarning, match="cannot set some letters of '年龄 age'"):
        text = of_labels(tmp_path, ["年龄 age", "血压" * 60], engine=engine)
    assert text.count("[U+5E74][U+9F84] age") == 3
    assert text.count("[U+8840]") == 60
