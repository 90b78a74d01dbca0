import gzip
import io

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

import oddsmith
from oddsmith import OddsmithError
from tests.samples import groups, risk_of_a_gap, simulate, three_sites


@pytest.fixture
def fit_text(tmp_path):
    def fit(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return oddsmith.fit(tmp_path / name, "y", **options)

    return fit


def doses():
    data = groups("dose", {0.5: (2, 10), 1.5: (6, 10)})
    return data.assign(größe=["süß", "weiß"] * 10)


def workbook(**sheets):
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="openpyxl") as writer:
        for name, data in sheets.items():
            data.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
            writer.sheets[name]["A1"] = "Trial export"
    return content.getvalue()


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
    "padded quotes": doses().to_csv(index=False, quoting=1).replace(",", ", "),
    "old line ends": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "excel": workbook(cover=pd.DataFrame({"about": ["nothing"]}), data=doses()),
    "json lines": doses().to_json(orient="records", lines=True),
    "json": doses().to_json(orient="records"),
    "letter case": CLEAN.replace("süß", "SÜSS", 2).replace("weiß", "Weiß", 1),
    "decomposed accents": CLEAN.replace("sü", "su\u0308", 3),
    "currency": CLEAN.replace("0.5", "$0.50").replace("1.5", "$1.50"),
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
    model = fit_text(groups("x", {0: (2, 10), 1: (6, 10), marker: (3, 12)}).to_csv(index=False))
    np.testing.assert_allclose(
        model.predict_proba({"x": [0, 1, None]})[1],
        [0.2, 0.6, risk_of_a_gap(np.log(0.25 * 1.5) / 2, 3, 12)],
    )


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
        ("x;y\n1,234;0\n2,345;1\n", "decimals or thousands.*decimal="),
        ("x,y\n5%,0\n6%,0\n8%,1\n7kg,1\n", "'7kg' in row 4"),
        ("1,0\n2,1\n", "no header.*columns="),
        (gzip.compress(CLEAN.encode())[:-20], "not sound gzip"),
        (b"PK\x03\x04 and then nothing", "not sound Excel"),
        (workbook(old=doses(), new=doses()), "'old' and 'new'.*sheet="),
        ('{"x": 1, "y": 0}\n{"x": 2,\n', "Line 2 of"),
        ("1 1:0.5 99999999:1\n0 1:2\n", "limit is 5,000,000"),
        ("x," * 100_000 + "y\n", "limit is 100,000"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_bad_file_names_the_cause(fit_text, content, message):
    with pytest.raises(OddsmithError, match=message):
        fit_text(content)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN.partition("\n")[2], {"columns": "dose,y,größe"}),
        (CLEAN, {"columns": ["dose", "y", "größe"]}),
        (CLEAN.replace(",", ":"), {"delimiter": ":"}),
        (CLEAN.encode("cp850"), {"encoding": "cp850"}),
        (CLEAN.replace(",", ";").replace(".5", ",500"), {"decimal": ","}),
        (workbook(old=doses()[::-2], new=doses()), {"sheet": "new"}),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_option_settles_what_the_file_leaves_open(fit_text, content, options):
    assert fit_text(content, **options).coefficients().equals(fit_text(CLEAN).coefficients())


def column_of(tmp_path, content, name, **options):
    (tmp_path / "data").write_text(content, encoding="utf-8", newline="")
    return oddsmith.read(tmp_path / "data", **options).column(name)


@pytest.mark.parametrize(
    "texts",
    [
        ['"Hi" she said', "plain", '"never closed', "swallowed?", '5" pipe'],
        ["first", '"opens here', "swallowed?", 'closes here"', '"😀" last'],
    ],
)
@pytest.mark.parametrize("mark", "\t,")
def test_stray_quotes_lose_no_row_and_no_character(tmp_path, texts, mark):
    content = "".join(f"ham{mark}{text}\n" for text in texts)
    labels = column_of(tmp_path, content, "message", columns="label,message").labels()
    assert [labels.levels[code] for code in labels.codes] == texts


def test_a_quoted_paragraph_is_one_value(tmp_path):
    texts = ["Dear all,\nwell, then", 'say "no", twice', "one\r\ntwo"]
    content = pd.DataFrame({"y": [0, 1, 0], "note": texts}).to_csv(index=False)
    labels = column_of(tmp_path, content, "note").labels()
    assert [labels.levels[code] for code in labels.codes] == texts


def test_a_type_that_changes_late_is_not_rounded(tmp_path):
    assert column_of(tmp_path, "x,y\n" + "1,0\n" * 900_000 + "1.5,1\n", "x").numbers()[-1] == 1.5


def test_the_other_columns_show_what_a_mark_means(tmp_path):
    assert column_of(tmp_path, "x;z\n1.234;0,5\n2.000;1\n", "x").numbers().tolist() == [1234, 2000]
    assert column_of(tmp_path, 'x,z\n"1,234",0.5\n', "x").numbers().tolist() == [1234]
    assert column_of(tmp_path, "x;z\n1 234,5;0\n", "x").numbers().tolist() == [1234.5]


def test_the_models_types_decide_at_prediction(fit_text, tmp_path):
    model = fit_text(three_sites(["01", "1", "x"]).to_csv(index=False))
    (tmp_path / "new.csv").write_text("SITE\n1\n1\n")
    np.testing.assert_allclose(model.predict_proba(tmp_path / "new.csv")[1], [0.5, 0.5])


def test_number_coded_categories_sort_as_numbers(fit_text):
    data = groups("site", {"2.0": (2, 8), "10": (4, 8), "?": (9, 12)})
    model = fit_text(data.to_csv(index=False), categorical="site")
    assert model.names[1:] == ["site[10]", "site[missing]"]


def test_letter_case_can_be_kept(fit_text):
    assert len(fit_text(three_sites("aAb").to_csv(index=False), keep_case=True).names) == 3


def test_libsvm(tmp_path):
    X, y = simulate(100, 4)
    X[X < 0] = 0
    dump_svmlight_file(X, 2 * y - 1, str(tmp_path / "train"), zero_based=False)
    model, expected = (
        oddsmith.fit(tmp_path / "train", "label"),
        oddsmith.LogisticRegression().fit(X, y),
    )
    np.testing.assert_allclose(model.estimates, expected.model_.estimates)
    (tmp_path / "new").write_text("1 2:3\n-1 1:1 77:5\n")
    log_odds = expected.decision_function([[0, 3, 0, 0], [1, 0, 0, 0]])
    np.testing.assert_allclose(model.predict_log_odds(tmp_path / "new"), log_odds)
    assert model.evaluate(tmp_path / "train").accuracy == expected.score(X, y)


def test_a_point_among_semicolons_may_mark_thousands(tmp_path):
    (path := tmp_path / "data.csv").write_text("amount;y\n950;0\n1.169;1\n12.000;0\n")
    with pytest.raises(OddsmithError, match=r"'1.169' in row 2.*decimal="):
        oddsmith.read(path).column("amount").numbers()
    for mark, expected in (",", [950, 1169, 12000]), (".", [950, 1.169, 12]):
        assert oddsmith.read(path, decimal=mark).column("amount").numbers().tolist() == expected
