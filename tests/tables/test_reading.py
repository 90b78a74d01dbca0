import numpy as np
import pytest

import oddsmith
from oddsmith import OddsmithError
from tests.samples import groups, three_sites


@pytest.fixture
def fit_text(tmp_path):
    def fit(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return oddsmith.fit(tmp_path / name, "y", **options)

    return fit


def doses():
    data = groups("dose", {0.5: (2, 10), 1.5: (6, 10)})
    return data.assign(größe=["süß", "weiß"] * 10)


CLEAN = doses().to_csv(index=False)
FORMS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "no final newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.encode("utf-16"),
    "title": "Trial export\n\n" + CLEAN,
    "padded title": "Trial export,,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n", 5) + ",,\n",
    "padded cells": CLEAN.replace(",", " , "),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "all quoted": doses().to_csv(index=False, quoting=1),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_gives_the_clean_model(fit_text, form):
    model, expected = fit_text(FORMS[form]), oddsmith.fit(doses(), "y")
    assert model.rows == 20
    assert model.coefficients().equals(expected.coefficients())


def test_na_is_a_level_among_labels(fit_text):
    model = fit_text(three_sites(["DE", "FR", "NA"]).to_csv(index=False))
    assert (model.rows, model.names) == (12, ["Intercept", "site[FR]", "site[NA]"])


@pytest.mark.parametrize("marker", ["NA", "?", "", "null", "#N/A"])
def test_a_marker_among_numbers_is_missing(fit_text, marker):
    model = fit_text(groups("x", {0: (2, 10), 1: (6, 10), marker: (1, 4)}).to_csv(index=False))
    np.testing.assert_allclose(model.predict_proba({"x": [0, 1, None]})[1], [0.2, 0.6, 0.25])


def test_codes_keep_their_leading_zeros(fit_text):
    model = fit_text(three_sites(["007", "07", "7"]).to_csv(index=False))
    assert model.names[1:] == ["site[07]", "site[7]"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header"),
        ("x,y\n", "no rows"),
        (b"\x00\x01\x02\xff" * 50, "is not text"),
        (b"PAR1 and then nothing", "not sound Parquet"),
        ("x,y\n1,0\n2,1\n3,0,9\n4,1\n", "row 3 has 3 fields"),
        ("x,y\n" + "1.5,0\n2.5,1\n" * 30 + "tall,1\n", "'tall' in row 61"),
        ("x;y\n1,234;0\n2,345;1\n", "decimals or thousands"),
    ],
)
def test_a_bad_file_names_the_cause(fit_text, content, message):
    with pytest.raises(OddsmithError, match=message):
        fit_text(content)
