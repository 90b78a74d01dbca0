"""The summary, tables, plots and report of other links and of Poisson models, by statsmodels."""

import html
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from scipy import stats

import oddsmith
from oddsmith import plots
from tests.report.reading import tables_of, text_of

LINKS = sm.families.links
# By kind: what the formula starts with, our options, statsmodels' family, and an effect's name.
KINDS = {
    "probit": ("ill ~", {"link": "probit"}, sm.families.Binomial(LINKS.Probit()), "coefficient"),
    "cloglog": (
        "ill ~",
        {"link": "cloglog"},
        sm.families.Binomial(LINKS.CLogLog()),
        "hazard ratio",
    ),
    "risk": ("ill ~", {"family": "poisson"}, sm.families.Poisson(), "risk ratio"),
    "count": ("falls ~", {"family": "poisson"}, sm.families.Poisson(), "rate ratio"),
    "rate": (
        "falls ~ offset(log(years)) +",
        {"family": "poisson"},
        sm.families.Poisson(),
        "rate ratio",
    ),
}
every_kind = pytest.mark.parametrize("kind", KINDS)


def cohort(seed):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame({"dose": random.uniform(0, 4, 400), "years": random.uniform(1, 5, 400)})
    rows["arm"] = random.choice(["a", "b"], 400, p=[0.6, 0.4])
    rate = np.exp(-2 + 0.35 * rows.dose + 0.5 * (rows.arm == "b"))
    ill = random.random(400) < -np.expm1(-rate)
    return rows.assign(falls=random.poisson(rate * rows.years), ill=ill.astype(int))


OWN, OTHER = cohort(0), cohort(1)


def offset_of(kind, rows):
    return np.log(rows.years) if kind == "rate" else None


@cache
def fits(kind):
    start, options, family, _ = KINDS[kind]
    theirs = smf.glm(
        f"{start.split()[0]} ~ dose + arm", OWN, family=family, offset=offset_of(kind, OWN)
    )
    covariance = "HC0" if kind == "risk" else "nonrobust"
    ours = oddsmith.fit(OWN, formula=f"{start} dose + arm", **options)
    return ours, theirs.fit(cov_type=covariance, tol=1e-12)


def effect_of_arm(kind):
    """With its interval, as a reader is to see it."""
    theirs = fits(kind)[1]
    values = np.array([theirs.params["arm[T.b]"], *theirs.conf_int().loc["arm[T.b]"]])
    return values if kind == "probit" else np.exp(values)


def numbers_in(text):
    return [float(each) for each in re.findall(r"-?\d+\.\d+", text)]


def axes():
    return Figure().subplots()


@every_kind
def test_the_summary(kind):
    text = str(fits(kind)[0])
    shown = numbers_in(re.search(r"arm\[b\].*", text)[0])
    assert re.findall(r"\w+ ratio(?=  )", text) == ([] if kind == "probit" else [KINDS[kind][3]])
    if kind == "probit":
        shown = [shown[0], *shown[-2:]]
    assert shown[-3:] == pytest.approx(effect_of_arm(kind), rel=5e-3)


def test_a_poisson_summary_has_its_deviance_and_its_events():
    ours, theirs = fits("rate")
    assert f"400 used; {OWN.falls.sum()} events\n" in str(ours)
    assert f"deviance {theirs.deviance:.2f} on 397 df, AIC {theirs.aic:,.2f}" in str(ours)
    assert f"likelihood ratio {theirs.null_deviance - theirs.deviance:.2f} on 2 df" in str(ours)
    assert "R-squared" not in str(ours)
    title, *_ = str(fits("risk")[0]).splitlines()
    assert title == "Poisson regression of ill: the event is 1, against 0"


@every_kind
def test_the_papers_tables(kind, tmp_path):
    fits(kind)[0].table(tmp_path / "t.md", OWN)
    text = (tmp_path / "t.md").read_text()
    _, _, counts, _, _, adjusted, *_ = re.findall(r".*&emsp;b .*", text)[-1].split("|")
    events = OWN[KINDS[kind][0].split()[0]][OWN.arm == "b"]
    assert f"Adjusted {KINDS[kind][3]} (95% CI)" in text
    assert counts.strip() == f"{events.sum()} / {len(events)}"
    assert numbers_in(adjusted) == pytest.approx(effect_of_arm(kind), abs=5e-3)
    assert ("Characteristics, by ill" in text) == (events.name == "ill")
    assert "odds" not in text


@every_kind
def test_the_forest(kind):
    ax = plots.forest(fits(kind)[0], OWN, axes())
    assert ax.get_xlabel() == f"{KINDS[kind][3]} (95% interval)"
    assert ax.get_xscale() == ("linear" if kind == "probit" else "log")
    assert ax.lines[-1].get_xdata()[-1] == pytest.approx(effect_of_arm(kind)[0])


@every_kind
def test_the_curves(kind):
    ours, theirs = fits(kind)
    doses, means = plots.effect_curve(ours, OWN, "dose", axes()).lines[0].get_data()
    assert means == pytest.approx(theirs.predict(pd.DataFrame({"dose": doses, "arm": "a"})).values)
    if kind == "probit":
        with pytest.raises(oddsmith.OddsmithError, match=r"probit regression .* effect_curve"):
            plots.odds_ratio_curve(ours, OWN, "dose", axes())
        return
    ax = plots.odds_ratio_curve(ours, OWN, "dose", axes())
    slopes = np.diff(np.log(ax.lines[0].get_ydata())) / np.diff(doses)
    assert slopes == pytest.approx(theirs.params["dose"])
    assert ax.get_ylabel().startswith(f"{KINDS[kind][3]} against the median, ")


@pytest.mark.parametrize("kind", ["probit", "cloglog", "risk", "count"])
def test_a_reader_of_the_nomogram_gets_the_prediction(kind):
    ours, theirs = fits(kind)
    ax = plots.nomogram(ours, OWN, axes())
    _, dose, arm, total, prediction = (
        {
            text.get_text(): text.get_position()[0]
            for text in ax.texts
            if round(text.get_position()[1]) == row
        }
        for row in range(5)
    )
    points_across = max(map(float, total))
    assert len(prediction) >= 3
    for name, place in prediction.items():
        # The dose at which a row of arm b gets the total that lies above this mark.
        points = place * points_across / 100 - arm["b"]
        needed = 1 + (points - dose["1"]) / (dose["2"] - dose["1"])
        expected = theirs.predict(pd.DataFrame({"dose": [needed], "arm": "b"}))[0]
        assert float(name.replace("%", "e-2")) == pytest.approx(expected)


def test_a_rates_residuals_are_pearsons_and_its_calibration_is_of_counts():
    ours, theirs = fits("rate")
    (dots,) = plots.residuals(ours, OWN, axes()).collections
    expected = np.column_stack([theirs.fittedvalues, theirs.resid_pearson])
    np.testing.assert_allclose(dots.get_offsets(), expected, rtol=1e-6)
    ax = plots.calibration(ours, OWN, axes())
    ends, edges, base = ax.patches[0].get_data()
    sizes = np.histogram(theirs.fittedvalues.clip(edges[0], edges[-1]), edges)[0]
    np.testing.assert_allclose((ends - base) / (ends - base).max(), sizes / sizes.max())
    with pytest.raises(oddsmith.OddsmithError, match="does not apply to a Poisson regression"):
        plots.roc(ours, OWN, axes())


@every_kind
def test_the_report(kind, tmp_path):
    (ours, theirs), name = fits(kind), KINDS[kind][3]
    ours.report(tmp_path / "report.html", OWN, test=OTHER, by="arm")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    tables, means = tables_of(page), theirs.predict(OTHER, offset=offset_of(kind, OTHER))
    header, *_, arm = tables["Effects" if kind == "probit" else f"{name.capitalize()}s"]
    assert header[1] == f"{name.capitalize()} (95% interval)"
    assert numbers_in(arm[1]) == pytest.approx(effect_of_arm(kind), abs=5e-3)

    figures = {row[0]: row[1] for row in tables["Performance"]}
    observed, is_poisson = OTHER[theirs.model.endog_names], "family" in KINDS[kind][1]
    assert figures["Observed / expected"] == f"{observed.sum() / means.sum():.3f}"
    if is_poisson:
        deviance = theirs.family.deviance(observed, means) / len(OTHER)
        assert figures["Mean deviance"] == f"{deviance:.3f}"
    else:
        assert figures["Brier score"] == f"{((observed - means) ** 2).mean():.3f}"
    assert ("RMSE" in figures) == ("<h4>Errors" in page) == (observed.name == "falls")
    assert ("Sensitivity" in page) == ("Decision curve" in page) == (not is_poisson)
    assert not re.search(r"odds ratio|\bnan\b", text_of(page), re.I)

    equation = html.unescape(re.search(r"<pre>(.*)</pre>", page, re.S)[1])
    mean, score = re.match(r"[\w ]+ = ([^,\n]*).*score =(.*)\nwhere", equation, re.S).groups()
    names = {"exp": np.exp, "log": np.log, "Phi": stats.norm.cdf, **OTHER}
    names["score"] = eval("(" + score.replace("arm[b]", "(arm == 'b')") + ")", names)
    np.testing.assert_allclose(eval(mean, names), means, rtol=1e-6)


def test_a_level_with_no_counts_is_explained(tmp_path):
    rows = OWN.assign(falls=OWN.falls.where(OWN.arm == "a", 0))
    with pytest.warns(oddsmith.SeparationWarning):
        model = oddsmith.fit(rows, formula="falls ~ dose + arm", family="poisson")
    assert "some kinds of row have no events" in " ".join(str(model).split())
    model.report(tmp_path / "report.html", rows, resamples=2)
    assert "predicted perfectly by" in (tmp_path / "report.html").read_text(encoding="utf-8")
