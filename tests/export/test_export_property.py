"""Random models and awkward rows: every target gives Python's number or none, and no error."""

import unicodedata
from functools import cache

import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith import OddsmithError
from oddsmith.result.result import result_of
from tests.export.targets import DIALECTS, in_python, scored

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")

ROWS, MODELS, SHARE_TRIED = 240, 12, 0.35
CITIES = ["İstanbul", "Diyarbakır", "ΒΟΛΟΣ", "Zürich", "Gießen", "Việt Trì", "서울", "O'Neil 5%"]  # noqa: RUF001
RESPELLINGS = [
    *(str.upper, str.lower, str.title, " {}\t".format, "{}\N{NO-BREAK SPACE}".format),
    lambda text: unicodedata.normalize("NFD", text),
    lambda text: unicodedata.normalize("NFD", text.upper()),
    lambda text: text.replace("Z", "\N{FULLWIDTH LATIN CAPITAL LETTER Z}"),
]
CODES = [[1.0, 2.0, 10.0], [0.1, 0.1 + 0.2, 2.5, 1e-5], ["01", "1", "2.50", "x"], [True, False]]
AMOUNTS = [
    "{:.2f}".format,
    "${:,.2f}".format,
    lambda value: f"{value:,.1f} €".translate(str.maketrans(",.", ".,")),
    lambda value: f"{value:.2f}".replace(".", ","),
    lambda value: f"{value:,.0f}".replace(",", " "),
    lambda value: "<5" if value < 200 else f"{value:.1f} {'Months' if value % 2 else 'month'}",
    lambda value: "not done" if value % 9 == 0 else f"{value / 1000}%",
]
DATES = ["%d/%m/%Y", "%m/%d/%Y %I:%M %p", "%d.%m.%Y", "%Y-%m-%dT%H:%M:%S-03:30", "%b %d, %Y"]
DATES += ["%b-%Y", "%d%b%Y:%H:%M:%S", "%m/%d/%y", "%Y%m%dT%H%M%S", "%A, %d %B %Y"]
TERMS = [
    *("x", "spline(x)", "poly(x, 3)", "log(abs(x) + 1)", "x:z", "I(x^2 / z > 1)", "exp(z)"),
    *("city:x", "code:z", "I(city == 'İstanbul')", "I(city == 'Gießen')", "I(city != 'Zürich')"),
]
MARKERS = [None, "", " ", "NA", "n/a", "?", "None", "-", "unknown", " UNKNOWN", "-99", "-99.0"]
AWKWARD = {
    "x": [np.nan, np.inf, -np.inf, 1e308, -1e200, 1e150, 5e-324, 1e-200, 0.0, -99.0, 7.0],
    "z": [np.nan, np.inf, 1e299, 800.0, -800.0, 1e-320, 0.0, -99.0],
    "city": [
        *MARKERS,
        *("Köln", "Zurich", "GIESSEN", "ISTANBUL", "istanbul", "βολοσ", "Βόλος", "ⓩürich", "1"),
        *(
            "Vie\u0302\u0323t Trì",
            "Viê\u0323t Trì",
            "\u2003Zürich",
            "\x0bZürich",
            "서\u110b\u116e\u11af",
        ),
    ],
    "code": [*MARKERS, "1", "1.0", "01", "1e0", "+1", "TRUE", "false", "2.5", ".10", "٢", "7", "X"],
    "amount": [
        *MARKERS,
        *("12k", "1e999", "1e-999", "inf", "0x10", "1_000", "1,2,3", "$", "--5", "1e", "٣", "1 2"),
        *(" 12 ", "+5", "5.", "1E3", "1.5", "1,5", "1,234.5", "1.234,5", "-$5", "5 €", "1 234"),
        *("<5", "Not Done", "5 MONTHS", "5 years", "5%", "%", "1 234,567", "1.234", "1,234", "$-5"),
    ],
    "opened": [
        *MARKERS,
        *(
            "31/02/2021",
            "2021-02-29",
            "2020-02-29",
            "13/13/2020",
            "25/12/2020",
            "12/25/2020",
            "now",
        ),
        *("03/04/2020", "03.04.2020", "3 March 2020", "2020-1-2 3:04:05.25Z", "2020-01-02 25:00"),
        *("2020-01-02 12:30 am", "2020-01-02 10:00+0530", "2020-01-02 x", "5/6/70", "1899-12-31"),
        *("2020-01-02 10:00:00.1.2", "2459000", "infinity", "2020-01-02T10:00+5", "1/2/3/4"),
        *(
            "Dec-11",
            "Dec 2011",
            "2011-12",
            "12/2011",
            "2011m12",
            "2011Q4",
            "Q5 2011",
            "3rd May 2020",
        ),
        *("07Jun14", "2011 Dec", "1 Mayhem 2020", "2020", "20200102", "Sept. 3, 2020", "1-Jan-35"),
    ],
}


def training_rows(rng, seed):
    """The rows as they were written, and the same with numbers for what ONNX takes as numbers."""
    z, place = rng.normal(size=ROWS), rng.integers(len(CITIES), size=ROWS)
    x = np.where(rng.random(ROWS) < 0.1, 7.0, z + rng.normal(size=ROWS))
    amounts = rng.integers(-3000, 2_000_000, ROWS) // rng.choice([1, 1000], ROWS)
    moments = pd.Timestamp("2019-06-01") + pd.to_timedelta(rng.integers(20_000, size=ROWS), "h")
    style = (*DATES, None, "Europe/Paris")[seed % 12]
    if style in DATES:
        opened = moments.strftime(style)
    else:
        opened = moments if style is None else moments.tz_localize("UTC").tz_convert(style)
    codes = CODES[seed % len(CODES)]
    rows = pd.DataFrame(
        {
            "x": x,
            "z": z,
            "city": [
                rng.choice(RESPELLINGS)(CITIES[at]) if rng.random() < 0.4 else CITIES[at]
                for at in place
            ],
            "code": [codes[at] for at in rng.integers(len(codes), size=ROWS)],
            "amount": list(map(AMOUNTS[seed % len(AMOUNTS)], amounts)),
            "opened": opened,
        }
    )
    signal = z + place / 3 + (amounts > 1000) + 2 * (moments.year > 2020) + rng.logistic(size=ROWS)
    return rows, signal


@cache
def case(seed):
    rng = np.random.default_rng(seed)
    rows, signal = training_rows(rng, seed)
    options = {}
    if seed % 6 == 5:
        options["missing"] = "error"
    else:
        for name in "x", "city", "amount", "opened":
            rows.loc[rng.random(ROWS) < rng.choice([0, 0.02, 0.15]), name] = None
        if rng.random() < 0.5:
            options["missing_values"] = [-99, "unknown"]
            rows.loc[:3, "z"], rows.loc[2:5, ["city", "amount"]] = -99, "Unknown"
    if rng.random() < 0.5:
        options["special"] = {"x": [7]}
    if seed % 2:
        options["l2"] = 0.01
    outcome = [signal > 3, signal, np.digitize(signal, [2, 4]).astype(str)][seed % 3]
    if seed % 9 == 0:
        options |= {"target": "y", "scorecard": True, "categorical": "code"}
    else:
        terms = [rng.choice(TERMS[:3]), *rng.choice(TERMS[3:], 3, replace=False)]
        terms += ["z", "code", "amount", "opened", *["city"] * (seed % 5 > 0)]
        options |= {"formula": f"y ~ {' + '.join(terms)}", "categorical": "code"}
    model = oddsmith.fit(rows.assign(y=outcome), **options)

    awkward = rows.astype({"code": object, "opened": object}).map(str).where(rows.notna(), None)
    awkward = awkward.assign(x=rows.x, z=rows.z)
    if hasattr(rows.opened.dtype, "tz"):
        awkward["opened"] = rows.opened.dt.tz_convert(None).dt.strftime("%Y-%m-%d %H:%M")
    changed = [
        awkward.iloc[rng.integers(ROWS)].to_dict() | {name: value}
        for name, values in AWKWARD.items()
        if any(name in term.columns for term in result_of(model).schema.terms)
        for value in values
        if rng.random() < SHARE_TRIED
    ]
    return model, rows, pd.DataFrame(changed)


def alone(model, rows, as_record=False):
    """Each row by itself, as one bad cell stops a table. NaN where Python refuses it."""
    found = []
    for record in rows.astype(object).where(rows.notna(), None).to_dict("records"):
        try:
            found.append(in_python(model, record if as_record else [record]).to_numpy()[0])
        except OddsmithError:
            found.append(np.array([np.nan]))
    return np.array(np.broadcast_arrays(*found))


def for_onnx(model, rows):
    """It takes numbers and dates as such."""
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(-500, 500, len(rows)), "D")
    return rows.assign(amount=rng.choice([np.nan, -99, 5, 1e5], len(rows)), opened=days)


@cache
def wanted_for(seed, onnx):
    model, _, awkward = case(seed)
    awkward = for_onnx(model, awkward) if onnx else awkward
    return awkward, alone(model, awkward)


@pytest.mark.parametrize("target", [*DIALECTS, "onnx"])
@pytest.mark.parametrize("seed", range(MODELS))
def test_pythons_number_or_none(seed, target):
    model, rows, _ = case(seed)
    if target == "onnx" and result_of(model).settings.missing != "error":
        rows = for_onnx(model, rows)
    elif target == "onnx":
        rows = for_onnx(model, rows).fillna({"amount": 1.0})
    wanted = in_python(model, rows)
    found = scored(target, model, rows)[list(wanted)].to_numpy(float)
    same = np.isclose(found, wanted, rtol=1e-9, atol=1e-9).all(axis=1)
    if result_of(model).settings.missing == "drop":  # It never saw those rows' spellings.
        is_unseen = case(seed)[1].isna().any(axis=1) & ~rows.city.isin([*CITIES, None, np.nan])
        same |= is_unseen & np.isnan(found).all(axis=1)
    assert same.all(), rows[~same].to_string()

    awkward, expected = wanted_for(seed, target == "onnx")
    found = scored(target, model, awkward)[list(wanted)].to_numpy(float)
    same = np.isclose(found, expected, rtol=1e-9, atol=1e-9).all(axis=1)
    sound = same | np.isnan(found).all(axis=1)
    assert sound.all(), awkward[~sound].to_string()
    # Where training had dates as such, only their ISO text is read.
    tried = ~awkward.opened.isin(AWKWARD["opened"] * (rows.opened.dtype.kind == "M"))
    assert same[tried].sum() > 0.6 * np.isfinite(expected[tried, 0]).sum()


@pytest.mark.parametrize("seed", range(len(CODES)))
def test_a_record_scores_as_a_table_of_one_row(seed):
    _, rows, awkward = case(seed)
    formula = "y ~ x * city + I(x - x / z > 0) + code"
    model = oddsmith.fit(
        rows.assign(y=rows.index % 3 == 0), formula=formula, categorical="code", l2=0.01
    )
    rows = pd.concat([awkward[:25], rows[:10]], ignore_index=True)[["x", "z", "city", "code"]]
    np.testing.assert_allclose(alone(model, rows, True), alone(model, rows), rtol=1e-9, atol=1e-12)
