"""The notes on files and columns carry their facts, and not only their words."""

import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith.notes.columns import (
    ColumnLeftOut,
    KnotsPlaced,
    LetterCaseIgnored,
    NumberWithUnit,
    ScalePlaced,
    TitleLinesSkipped,
)
from oddsmith.result.result import result_of

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": RANDOM.normal(5, 2, 200), "y": RANDOM.integers(0, 2, 200)})


def notes_of(kind, data, *target, **options):
    result = result_of(oddsmith.fit(data, *target, **options))
    return [note for note in result.typed_notes if isinstance(note, kind)]


def test_each_column_that_is_left_out_has_its_reason():
    data = TABLE.assign(blank=np.nan, id=np.arange(200), patient_id=np.arange(200) // 4)
    assert notes_of(ColumnLeftOut, data, "y") == [
        ColumnLeftOut("blank", "empty"),
        ColumnLeftOut("id", "record identifier"),
        ColumnLeftOut("patient_id", "shared identifier"),
    ]


def test_the_knots_of_ns_are_the_quantiles():
    (note,) = notes_of(KnotsPlaced, TABLE, formula="y ~ ns(x, 2)")
    assert note.knots == pytest.approx(np.quantile(TABLE.x, [0, 0.5, 1]))


def test_the_scale_is_the_mean_and_the_standard_deviation():
    (note,) = notes_of(ScalePlaced, TABLE, formula="y ~ scale(x)")
    assert (note.mean, note.standard_deviation) == pytest.approx((TABLE.x.mean(), TABLE.x.std()))


def test_how_a_file_was_read(tmp_path):
    weight, smokes = [f"{50 + at % 40} kg" for at in range(200)], ["no", "yes", "no", "No"] * 50
    path = tmp_path / "rows.csv"
    path.write_text("A survey\n" + TABLE.assign(weight=weight, smokes=smokes).to_csv(index=False))
    assert notes_of(TitleLinesSkipped | NumberWithUnit | LetterCaseIgnored, path, "y") == [
        TitleLinesSkipped(1),
        NumberWithUnit("weight", "kg"),
        LetterCaseIgnored("smokes", ("No",)),
    ]
