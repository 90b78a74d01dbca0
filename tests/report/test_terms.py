"""Importance, the line and the picture for each term, and the hint that curves would help."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy.special import expit

import oddsmith
from oddsmith import plots

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
RANDOM, COUNT = np.random.default_rng(0), 3000
ROWS = pd.DataFrame(
    {
        "wave": RANDOM.uniform(-3, 3, COUNT),
        "line": RANDOM.normal(100, 10, COUNT),
        "region": RANDOM.choice(["north", "south", "$west"], COUNT, p=[0.6, 0.3, 0.1]),
        "times": RANDOM.integers(1, 4, COUNT),
    }
)
STRAIGHT = (ROWS["line"] - 100) / 20 + 0.6 * (ROWS["region"] == "south")
ROWS["y"] = 1 * (RANDOM.random(COUNT) < expit(2 * np.cos(ROWS["wave"]) + STRAIGHT))


@pytest.fixture(autouse=True)
def _closing_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def flexible():
    return oddsmith.fit(ROWS, "y", exclude="times", flexible=True)


@pytest.mark.parametrize(
    "options",
    [
        {"target": "y", "flexible": True},
        {"target": "y", "l2": 0.01},
        {"formula": "y ~ spline(wave) + line * region"},
    ],
)
def test_importance_is_the_spread_of_each_terms_part(options):
    model = oddsmith.fit(ROWS, weights="times", **options)
    parts = model.explain(ROWS.loc[ROWS.index.repeat(ROWS["times"])]).drop(columns="Intercept")
    expected = parts.std(ddof=0).sort_values(ascending=False)
    for found in model.importance(), model.importance(ROWS):
        pd.testing.assert_series_equal(found["importance"], expected, check_names=False)
    shrunk = model.shrink(ROWS, 0.5).importance()["importance"]
    pd.testing.assert_series_equal(shrunk, expected / 2, check_names=False)


def test_an_equation_needs_rows_for_its_importance():
    model = oddsmith.from_equation("y ~ line", {"Intercept": -5, "line": 0.05})
    with pytest.raises(oddsmith.OddsmithError, match="Give rows"):
        model.importance()
    assert model.importance(ROWS).loc["line"].tolist() == pytest.approx(
        [0.05 * ROWS["line"].std(ddof=0), 1]
    )


def test_the_summary_has_a_line_for_each_term(flexible):
    lines = str(flexible).splitlines()[-3:]
    assert [each.split()[0] for each in lines] == ["wave", "line", "region"]
    assert lines[0].endswith("rises, then falls")
    assert "bend" not in str(flexible)


def test_so_has_a_plain_model_of_many_coefficients():
    random = np.random.default_rng(1)
    rows = pd.DataFrame({"x": random.normal(size=9000), "firm": np.arange(9000) % 1500})
    rows["y"] = rows["x"] + np.sin(rows["firm"]) + random.normal(size=9000)
    lines = str(oddsmith.fit(rows, formula="y ~ x + C(firm)")).splitlines()
    (own,) = (each.split() for each in lines if each.startswith("firm"))
    assert own[2:] == ["1,499.0", "<0.0001", "1,500", "levels"]
    assert any(each.startswith("x ") for each in lines)


def test_a_plain_summary_says_where_curves_would_help():
    assert "would predict better for 'wave'; try flexible=True" in str(oddsmith.fit(ROWS, "y"))
    assert "flexible" not in str(oddsmith.fit(ROWS, formula="y ~ spline(wave) + line"))
    straight = ROWS.assign(y=1 * (RANDOM.random(COUNT) < expit(STRAIGHT)))
    assert "flexible" not in str(oddsmith.fit(straight, "y"))


def test_the_pictures_show_each_terms_part_on_one_scale(flexible):
    panels = plots.effects(flexible).axes
    assert [each.get_title() for each in panels] == ["wave", "line", "region"]
    assert len({each.get_ylim() for each in panels}) == 1
    along, drawn = panels[0].lines[1].get_data()
    rows = ROWS[: len(along)].assign(wave=along)
    np.testing.assert_allclose(drawn, flexible.explain(rows)["wave"], atol=1e-12)
    np.testing.assert_allclose(
        drawn, 2 * np.cos(along) - 2 * np.cos(ROWS["wave"]).mean(), atol=0.45
    )
    assert len(panels[0].collections) == 1
    with pytest.raises(oddsmith.OddsmithError, match="Did you mean 'wave'"):
        plots.effects(flexible, "wav")


@pytest.mark.parametrize(
    "formula", ["y ~ s(wave, line) + s(wave, by=region)", "y ~ log(line) * region + wave:line"]
)
def test_pairs_are_drawn(formula):
    model = oddsmith.fit(ROWS, formula=formula)
    figure = plots.effects(model)
    figure.canvas.draw()
    assert sum(bool(each.get_title()) for each in figure.axes) == len(model.importance())


def test_the_terms_of_one_number_make_one_curve():
    model = oddsmith.fit(ROWS, formula="y ~ wave + I(wave^2)")
    (panel,) = plots.effects(model).axes
    along, drawn = panel.lines[1].get_data()
    np.testing.assert_allclose(np.diff(drawn), np.diff(model.predict_log_odds({"wave": along})))


def test_the_notebook_and_the_report_have_the_pictures(flexible, tmp_path):
    assert flexible._repr_html_().count("<img") == 3
    flexible.report(tmp_path / "report.html", ROWS, resamples=2)
    page = (tmp_path / "report.html").read_text()
    assert "What each term does" in page
    assert "rises, then falls" in page
