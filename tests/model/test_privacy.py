"""What describes a few people reaches no file that a model writes."""

import numpy as np
import pandas as pd
import pytest

import oddsmith
from tests.samples import patients

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")


def with_label(label, rows=1):
    table = patients().assign(followup=np.tile(["seen", "lost"], 300))
    table.loc[: rows - 1, "followup"] = label
    return table


def written(model, table, folder, **options):
    model.save(folder / "model.json")
    model.report(folder / "report.html", table, resamples=2, **options)
    files = [each.read_text() for each in folder.iterdir()]
    return "\n".join([*files, model.to_calculator(), model.to_sql("patients"), str(model)]).lower()


@pytest.mark.parametrize(
    ("label", "rows", "secret"),
    [
        ("moved to her sister in Kirkwall", 1, "kirkwall"),
        ("Mr Quillfeather", 6, "quillfeather"),
        ("Oluwaseun Adeyemi", 2, "adeyemi"),
        ("DOB 12/03/1961", 1, "1961"),
        ("write to ann@example.org", 3, "ann@"),
    ],
)
def test_a_rare_label_is_pooled(tmp_path, label, rows, secret):
    model = oddsmith.fit(table := with_label(label, rows), "sick")
    assert "followup[(other)]" in model.names
    assert secret not in written(model, table, tmp_path)
    same_but_new = pd.concat([table[:1], table[:1].assign(followup="never met")])
    assert model.predict_proba(same_but_new)[1].nunique() == 1


@pytest.mark.parametrize("options", [{"scorecard": True}, {"formula": "sick ~ age"}])
def test_nor_does_it_come_by_way_of_subgroups_or_an_unused_column(tmp_path, options):
    table = with_label("moved to her sister in Kirkwall")
    model = oddsmith.fit(table, None if "formula" in options else "sick", **options)
    assert "kirkwall" not in written(model, table, tmp_path, by="followup")
    assert list(oddsmith.describe(table, by="followup")) == [
        "Overall",
        "lost",
        "seen",
        "(other)",
        "SMD",
    ]


def test_a_rare_level_of_a_fixed_list_is_kept():
    assert "followup[unwell]" in oddsmith.fit(with_label("unwell", 4), "sick").names


def test_naming_the_column_keeps_its_labels():
    model = oddsmith.fit(with_label("Mr Quillfeather", 6), "sick", categorical=["followup"])
    assert "followup[Mr Quillfeather]" in model.names


def test_a_name_among_numbers_is_not_saved_as_a_code():
    table = patients().astype({"marker": str})
    table.loc[:1, "marker"] = "see Dr Jones"
    with pytest.raises(oddsmith.OddsmithError, match="'marker' has 'see Dr Jones' in row 1"):
        oddsmith.fit(table, "sick")


def test_groups_that_are_people_are_known_but_not_spelt(tmp_path):
    table = patients().assign(person=[f"p{at % 60}@example.org" for at in range(600)])
    table["sick"] |= 1 * (table.index % 60 < 15)
    model = oddsmith.fit(table, formula="sick ~ age + (1 | person)")
    assert "example.org" not in written(model, table, tmp_path)
    two = pd.DataFrame({"age": 60, "person": ["p0@example.org", "a stranger"]})
    known, stranger = oddsmith.load(tmp_path / "model.json").predict_proba(two)[1]
    assert known > stranger + 0.2
