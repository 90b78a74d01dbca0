"""A reader with a pencil gets `predict`'s points from the page, the workbook and the summary."""

import re
import warnings

import numpy as np
import openpyxl
import pandas as pd
import pytest

import oddsmith
from tests.report.reading import tables_of

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")

TOWNS = [f"the town that is numbered {at}" for at in range(60)]
TRIED = {
    "score": [-9, -8, -1e9, 0, 299.9, 659, 659.5, 660, 699.99, 700, 1400, 1400.5, 9999, None],
    "age": [-1, 0, 17.5, 24.5, 25, 44.5, 70, 130, 130.01, 140, 999, None],
    "ratio": [-0.1, 0, 0.29, 0.3, 0.5, 1.5, 2, 2.01, 50, None],
    "town": [*TOWNS, "nowhere", None],
}


def applicants(rows=6000):
    random = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "score": random.integers(300, 851, rows),
            "age": random.integers(18, 76, rows),
            "ratio": random.random(rows).round(2),
            "town": random.choice(TOWNS, rows),
        }
    )
    risk = (575 - data.score) / 150 + (45 - data.age) / 25 + 2 * data.ratio - 2
    data["bad"] = 1 * (risk + data.town.isin(TOWNS[:30]) + random.logistic(size=rows) > 0)
    return data.assign(score=data.score.mask(data.index < 300, -9), age=data.age[:-300])


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    """The card, and for each way to print it, its lines as a column, a bin and its points."""
    folder, data = tmp_path_factory.mktemp("card"), applicants()
    own = {
        "bins": {"score": [500, 660, 700, 900]},
        "special": {"score": [-9]},
        "categorical": ["town"],
    }
    with warnings.catch_warnings(action="ignore"):
        card = oddsmith.fit(data[:5800], "bad", scorecard=True, max_bins=3, **own)
        for name in "card.html", "card.xlsx":
            card.report(folder / name, data[:5800], test=data[5800:])
    page, summary = [], []
    for name, *cells in tables_of((folder / "card.html").read_text())["The card"][1:]:
        if not cells or not page:
            column = name
        page += [(column, name, cells[0])] if cells else []
    sheet = openpyxl.load_workbook(folder / "card.xlsx")["Card"]
    rows = (row[:3] for row in sheet.iter_rows(min_row=4, values_only=True))
    text = str(card)
    summary.append(("Base points", "", re.search(r"Base points +(\d+)", text)[1]))
    for heading, name, points in re.findall(r"(?s)\n(\w+) \(inf|\[(.*?)\] +(\S+)", text):
        column = heading or column
        summary += [(column, " ".join(name.split()), points)] if name else []
    workbook = [row for row in rows if row[2] is not None]
    return card, {"page": page, "summary": summary, "workbook": workbook}


def holds(name, value):
    """What the words of a range say."""
    ends = list(map(float, re.findall(r"-?[\d.]+", name)))
    tests = {
        "under N": lambda: value < ends[0],
        "N to under N": lambda: ends[0] <= value < ends[1],
        "N to N inclusive": lambda: ends[0] <= value <= ends[1],
        "N and over": lambda: value >= ends[0],
        "over N": lambda: value > ends[0],
    }
    return tests[re.sub(r"-?[\d.]+", "N", name.removesuffix(" (out of range)"))]()


def by_pencil(lines, column, value):
    own = {name: points for each, name, points in lines if each == column}
    if value is None or f"code {value}" in own:
        return own["missing" if value is None else f"code {value}"]
    if isinstance(value, str):
        found = [points for name, points in own.items() if value in name.split(" | ")]
        found = found or [own["any other label"]]
    else:
        ranges = (name for name in own if not name.startswith(("code", "missing")))
        found = [own[name] for name in ranges if holds(name, value)]
    assert len(found) == 1, (column, value)
    return found[0]


@pytest.mark.parametrize("way", ["page", "summary", "workbook"])
def test_every_value_has_one_line_with_predicts_points(printed, way):
    card, lines = printed[0], printed[1][way]
    usual = {"score": 600, "age": 40, "ratio": 0.4, "town": TOWNS[0]}
    for row in (usual | {name: value} for name, values in TRIED.items() for value in values):
        points = [lines[0][2], *(by_pencil(lines, *each) for each in row.items())]
        table = {name: [value] for name, value in row.items()}
        if "refused" in points:
            with pytest.raises(oddsmith.OddsmithError, match="never saw"):
                card.points(table)
            points.remove("refused")
        assert sum(map(float, points)) == card.points(table, unseen="average")[0], row
    assert "any other label gets 0 points" in " ".join(str(card).split())


def test_a_card_that_refuses_gaps_says_so():
    data = applicants().dropna()
    card = oddsmith.fit(data, formula="bad ~ bins(age)", scorecard=True, missing="error")
    assert re.search(r"\[missing\] +refused", str(card))
    with pytest.raises(oddsmith.OddsmithError, match="missing value"):
        card.points({"age": [None]})


def test_a_card_with_an_offset_prints_its_points(tmp_path):
    data = applicants(1500).assign(bureau=lambda rows: 2 * rows.ratio)
    formula = "bad ~ town + offset(bureau)"
    card = oddsmith.fit(data[:1200], formula=formula, scorecard=True, categorical=["town"])
    card.report(tmp_path / "card.html", data[:1200], test=data[1200:])
    _, base, offset, _, *bins = tables_of((tmp_path / "card.html").read_text())["The card"]
    (town,) = (row for row in bins if TOWNS[0] in row[0].split(" | "))
    total = float(base[1]) + 1.5 * float(offset[1]) + float(town[1])
    points = card.points({"town": [TOWNS[0]], "bureau": [1.5]})[0]
    assert total == pytest.approx(points, abs=2e-3)
    assert re.search(rf"Each unit of bureau +{offset[1]}", str(card))
