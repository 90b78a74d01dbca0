"""A derived model keeps the notes that still hold, whether it was fitted here or opened."""

import json

import pytest

import oddsmith
from oddsmith.notes.fit import Aliased, FewCases
from oddsmith.notes.rows import CompleteRowsFitted, GapsInColumn, RowsLeftOut
from oddsmith.result.file import checksum
from oddsmith.result.result import result_of
from tests.samples import patients

ROWS = patients()[:70][["sick", "age", "marker", "arm"]]
ROWS = ROWS.assign(
    twice=2 * ROWS.marker,
    age=ROWS.age.mask(ROWS.index % 7 == 1),
    sick=ROWS.sick.mask(ROWS.index < 1),
)


def test_a_note_holds_its_facts():
    notes = {type(note): note for note in result_of(oddsmith.fit(ROWS, "sick")).typed_notes}
    assert notes[RowsLeftOut].rows == 1
    assert (notes[GapsInColumn].column, notes[GapsInColumn].rows) == ("age", 10)
    assert notes[Aliased].names == ("twice",)
    assert {FewCases, CompleteRowsFitted} < notes.keys()


@pytest.mark.parametrize("source", ["fitted", "opened", "opened without topics"])
def test_notes_on_rows_and_errors_do_not_outlive_the_fit(source, tmp_path):
    model, path = oddsmith.fit(ROWS, "sick"), tmp_path / "model.json"
    model.save(path)
    if source == "opened without topics":
        content = json.loads(path.read_text())
        del content["note_topics"], content["checksum"]
        path.write_text(json.dumps(content | {"checksum": checksum(content)}))
    model = model if source == "fitted" else oddsmith.load(path)
    gaps, aliased, errors = model.shrink(ROWS, 0.9).notes
    assert gaps.startswith("'age' is missing in 10 rows")
    assert aliased.startswith("Aliased, so left out: 'twice'")
    assert errors.endswith("the coefficients are not those of one fit.")
