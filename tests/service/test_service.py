"""`oddsmith serve`, as a process on a port of its own."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver import Keys

import oddsmith
from tests.browsers import PHONE
from tests.samples import loans
from tests.service.serving import COMMAND, serving

LOANS = loans()
RECORDS = json.loads(LOANS.drop(columns="bad")[:20].to_json(orient="records"))


@pytest.fixture(scope="module")
def card():
    return oddsmith.fit(LOANS, "bad", scorecard=True)


@pytest.fixture(scope="module")
def server(card, tmp_path_factory):
    with serving(card, tmp_path_factory.mktemp("served"), "--max-body", "20kB") as running:
        yield running


def test_it_answers_what_predict_writes(server, tmp_path):
    LOANS[:20].to_csv(tmp_path / "rows.csv", index=False)
    files = [server.path, tmp_path / "rows.csv", "--out", tmp_path / "scores.parquet"]
    subprocess.run([*COMMAND, "predict", *files], check=True)
    written, answers = pd.read_parquet(tmp_path / "scores.parquet"), server.predict(RECORDS)
    found = pd.DataFrame(answers)
    assert found.pop("problem").isna().all()
    pd.testing.assert_frame_equal(found, written[found.columns], check_dtype=False)
    assert [server.predict(record) for record in RECORDS] == answers


def test_a_bad_record_spoils_no_other(server):
    good = RECORDS[0]
    bad = [good | {"months": "soon"}, good | {"housing": "boat"}, good | {"months": [1]}, {}, 7]
    first, *middle, last = server.predict([good, *bad, good])
    assert first == last == server.predict(good)
    assert all(each["points"] is None for each in middle)
    for answer, word in zip(middle, ["soon", "boat", "months", "lacks", "object"], strict=True):
        assert word in answer["problem"]


def test_refusals(server):
    assert server.ask("/predict", b"{")[0] == server.ask("/predict", b"[" * 5000)[0] == 400
    # The body never comes, so only a refusal that does not read it can be in time.
    assert server.ask("/predict", b"", **{"Content-Length": "1000000"})[0] == 413
    assert server.ask("/predict", RECORDS[0], Host="elsewhere.example")[0] == 403


def test_a_small_request_cannot_ask_for_a_huge_answer(tmp_path):
    with serving(oddsmith.fit(LOANS, formula="age ~ months", family="ordinal"), tmp_path) as server:
        request = server.ask("/openapi.json")[1]["paths"]["/predict"]["post"]["requestBody"]
        most = request["content"]["application/json"]["schema"]["oneOf"][1]["maxItems"]
        assert len(json.dumps(server.predict([{"months": 6}] * most))) < 16_000_000
        status, answer = server.ask("/predict", [{"months": 6}] * (most + 1))
    assert (status, f"{most:,} records" in answer["problem"]) == (413, True)


def test_a_person_signs_in_to_the_calculator_and_to_nothing_else(card, browser, tmp_path):
    with serving(card, tmp_path, ODDSMITH_TOKEN="sésame\n") as server:
        browser.open(f"http://127.0.0.1:{server.port}/", PHONE)
        for token, expected in ("sesame", "not the token"), ("sésame", "Enter the values"):
            assert "months" not in browser.driver.page_source
            browser.find("#token").send_keys(token, Keys.ENTER)
            browser.wait_for(expected)
            assert browser.overflowing() == []
        (cookie,) = browser.driver.get_cookies()
        browser.driver.delete_all_cookies()
        header = {"Cookie": f"{cookie['name']}={cookie['value']}"}
        assert server.ask("/", **header)[0] == 200
        assert server.ask("/predict", RECORDS[0], **header)[0] == 401
        assert server.ask("/", Cookie=f"{cookie['name']}=guess")[0] == 401
    assert server.log == ""


def test_the_description_and_the_calculator(server):
    schemas = server.ask("/openapi.json")[1]["components"]["schemas"]
    assert schemas["Record"]["properties"]["months"]["type"] == ["number", "null"]
    assert list(schemas["Answer"]["properties"]) == list(server.predict(RECORDS[0]))
    assert b"months" in server.ask("/")[1]


def test_a_token_is_required_and_no_record_is_logged(tmp_path):
    model = oddsmith.fit(LOANS, formula="housing ~ spline(age) + tenure")
    with serving(model, tmp_path, ODDSMITH_TOKEN="sesame") as server:
        assert server.ask("/predict", RECORDS[0])[0] == 401
        assert server.ask("/predict", RECORDS[0], Authorization="Bearer sesam")[0] == 401
        assert server.ask("/health")[0] == 200
        records = [RECORDS[0], RECORDS[0] | {"tenure": "private matter"}]
        good, bad = server.ask("/predict", records, Authorization="Bearer sesame")[1]
    expected = model.predict_proba(LOANS[:1]).iloc[0]
    np.testing.assert_allclose([good[f"p_{label}"] for label in expected.index], expected)
    assert "private matter" in bad["problem"]
    assert server.log == ""


def test_a_new_file_is_served_and_a_damaged_one_is_not(card, tmp_path):
    other = oddsmith.fit(LOANS, "bad", scorecard=True, base_score=800)
    old, new = (each.points(LOANS[:1])[0] for each in (card, other))
    with serving(card, tmp_path) as server, ThreadPoolExecutor(1) as pool:

        def until_it_changes():
            seen = [server.predict(RECORDS[0])["points"]]
            while seen[-1] == old and len(seen) < 100_000:
                seen.append(server.predict(RECORDS[0])["points"])
            return seen

        asking = pool.submit(until_it_changes)
        server.path.write_text(server.path.read_text()[:500])
        server.wait_for(stale=True)
        assert server.predict(RECORDS[0])["points"] == old
        other.save(server.path)
        assert asking.result()[-1] == new
        server.wait_for(stale=False, loads=2)
