import datetime

import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith import OddsmithError

MOMENTS = pd.to_datetime(["2024-02-29 15:30", "1969-12-31 00:00", "2001-01-13 12:05"])
DAYS = ((MOMENTS - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()


def days(values, **dialect):
    column = oddsmith.read({"when": values}, **dialect).column("when")
    assert column.kind() == "date"
    return column.days(None)[0]


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y", "%B %d, %Y"]
)
@pytest.mark.parametrize("time", ["", " %H:%M", " %I:%M:%S %p", "T%H:%M:%S.000Z"])
def test_written_dates(form, time):
    expected = DAYS if time else np.floor(DAYS)
    np.testing.assert_allclose(days([*MOMENTS.strftime(form + time), "NA"]), [*expected, np.nan])


def test_typed_dates_and_time_zones():
    np.testing.assert_allclose(days(MOMENTS), DAYS)
    np.testing.assert_allclose(days(MOMENTS.tz_localize("UTC").tz_convert("Asia/Tokyo")), DAYS)
    assert days([datetime.date(1970, 1, 3)]) == days(["1970-01-03T05:30+05:30"]) == [2]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["01/02/2024", "03/04/2024"], "row 1.*dates="),
        (["13/02/24", "14/02/24"], "its year may come first"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "row 3.*other way"),
        (["2023-02-28", "2023-02-29"], "row 2.*no such date"),
        (["2023-02-28"] * 5 + ["soon"], "'soon' in row 6"),
    ],
)
def test_a_doubtful_date_is_an_error(values, message):
    with pytest.raises(OddsmithError, match=message):
        days(values)


def test_the_option_settles_it():
    assert days(["01/02/70"], dates="dmy") == [31]
    assert days(["01/02/70"], dates="mdy") == [1]


def test_a_model_remembers_how_its_dates_were_written():
    data = {"when": ["01/13/1970", "01/14/1970", "01/20/1970"], "y": [12.5, 13.5, 19.5]}
    model = oddsmith.fit(data, "y")
    assert model.predict({"when": ["01/02/1970", "1970-01-03"]}).tolist() == pytest.approx(
        [1.5, 2.5]
    )
    with pytest.raises(OddsmithError, match="no date in row 1"):
        model.predict({"when": [25569]})


def since_1970(*moments):
    return np.array(moments, "datetime64[D]").astype(float).tolist()


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *((each, "2011-12-01") for each in ("Dec-2011", "December 2011", "DEC2011", "Dec-11")),
        *((each, "2011-12-01") for each in ("2011-12", "12/2011", "2011m12", "2011-Dec")),
        *((each, "2011-10-01") for each in ("2011Q4", "Q4 2011")),
        *((each, "2014-06-07") for each in ("07Jun2014", "07JUN14", "7-Jun-14", "2014-Jun-07")),
        *((each, "2014-06-07") for each in ("Sat, 7th June 2014", "June 7th, 2014", "Jun-07-2014")),
        *((each, "2014-06-07") for each in ("07JUN2014:00:00:00", "20140607T000000")),
    ],
)
def test_month_names_and_periods(written, meant):
    assert days([written]).tolist() == since_1970(meant)


@pytest.mark.parametrize(
    ("short", "years"),
    [
        (["45", "60", "68", "99"], [1945, 1960, 1968, 1999]),
        (["85", "99", "00", "21"], [1985, 1999, 2000, 2021]),
        (["70", "23", "24"], [1970, 2023, 2024]),
        (["12", "24", "33", "45"], [1912, 1924, 1933, 1945]),
    ],
)
def test_two_digit_years_lie_together_in_the_past(short, years):
    found = days([f"13/01/{each}" for each in short], dates="dmy")
    assert found.tolist() == since_1970(*(f"{year}-01-13" for year in years))


def test_a_saved_model_keeps_its_century(tmp_path):
    years = np.arange(1910, 1950)
    data = {"born": [f"15-Jan-{year % 100}" for year in years], "y": years + 0.0}
    oddsmith.fit(data, "y").save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    assert model.predict({"born": ["15-Jan-12"]}).tolist() == pytest.approx([1912], abs=0.01)


def test_a_model_reads_the_years_just_ahead():
    now = datetime.date.today().year
    years = np.arange(now - 9, now)
    model = oddsmith.fit(
        {"when": [f"Jan-{year % 100:02}" for year in years], "y": years + 0.5}, "y"
    )
    found = model.predict({"when": [f"Jan-{(now + 2) % 100:02}"]})
    assert found.tolist() == pytest.approx([now + 2.5], abs=0.01)
