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
        (["01/02/2024", "03/04/2024"], "row 1.*--dates"),
        (["13/02/24", "14/02/24"], "century"),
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
