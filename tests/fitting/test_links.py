"""Other links and counts through every way of fitting, against statsmodels and formulas."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import special, stats
from sklearn import metrics

import oddsmith

POISSON = sm.families.Poisson()
MODELS = {
    "probit": ("y", {"link": "probit"}, sm.families.Binomial(sm.families.links.Probit())),
    "cloglog": ("y", {"link": "cloglog"}, sm.families.Binomial(sm.families.links.CLogLog())),
    "counts": ("n", {"family": "poisson"}, POISSON),
    "risks": ("y", {"family": "poisson"}, POISSON),
}
every_model = pytest.mark.parametrize("name", MODELS)
both_links = pytest.mark.parametrize("name", ["probit", "cloglog"])


def visits(rows=800, seed=0):
    random = np.random.default_rng(seed)
    x, kind = random.normal(size=rows).round(3), random.choice(list("abc"), rows)
    years = random.uniform(0.5, 3, rows).round(2)
    score = 0.5 * x + 0.4 * (kind == "b")
    return pd.DataFrame(
        {
            "x": x,
            "kind": kind,
            "years": years,
            "y": 1 * (random.random(rows) < special.ndtr(score - 0.6)),
            "n": random.poisson(years * np.exp(score)),
            "bursts": random.poisson(3 * np.exp(score) * random.gamma(1, 1, rows)),
        }
    )


TABLE = visits()


def glm(formula, family, table=TABLE, cov_type="nonrobust", **more):
    return smf.glm(formula, table, family=family, **more).fit(tol=1e-12, cov_type=cov_type)


def by_name(values, model):
    return values.rename(lambda name: name.replace("[T.", "["))[model.names].to_numpy()


def test_risk_ratios_have_robust_errors():
    model = oddsmith.fit(TABLE, formula="y ~ x + kind", family="poisson")
    expected = glm("y ~ x + kind", POISSON, cov_type="HC0")
    np.testing.assert_allclose(
        model.coefficients()["std_error"], by_name(expected.bse, model), rtol=1e-6
    )


@pytest.mark.parametrize("offset", ["", " + offset(0 * arm)"])
def test_a_table_of_trials_gives_the_textbook_error_of_a_risk_ratio(offset):
    table = pd.DataFrame({"arm": [0, 1], "ill": [30, 18], "well": [70, 102]})
    model = oddsmith.fit(table, formula="cbind(ill, well) ~ arm" + offset, family="poisson")
    found = model.coefficients().loc["arm"]
    assert found["estimate"] == pytest.approx(np.log(18 / 120 / (30 / 100)))
    assert found["std_error"] == pytest.approx(np.sqrt(1 / 30 - 1 / 100 + 1 / 18 - 1 / 120))


@pytest.mark.parametrize("memory", [None, "20kB"])
def test_the_log_likelihood_of_counts_is_whole(memory, tmp_path):
    table = TABLE.assign(w=1 + TABLE.index % 3)
    table.to_csv(path := tmp_path / "rows.csv", index=False)
    formula = "n ~ x + offset(log(years))"
    model = oddsmith.fit(path, formula=formula, family="poisson", weights="w", memory=memory)
    expected = glm("n ~ x", POISSON, exposure=table.years, freq_weights=table.w)
    assert model.log_likelihood == pytest.approx(expected.llf, rel=1e-9)


def test_only_overdispersed_counts_under_model_based_errors_are_noted():
    def noted(formula, **options):
        model = oddsmith.fit(TABLE, formula=formula, family="poisson", **options)
        return [note for note in model.notes if "overdispersed" in note]

    expected = glm("bursts ~ x + kind", POISSON)
    (note,) = noted("bursts ~ x + kind")
    assert f"{expected.pearson_chi2 / expected.df_resid:.1f} times" in note
    assert "covariance='HC0'" in note
    assert not noted("bursts ~ x + kind", covariance="HC0")
    assert not noted("n ~ x + kind + offset(log(years))")


def fitted(name, table=TABLE, terms="x + kind", **options):
    target, own, _ = MODELS[name]
    return oddsmith.fit(table, formula=f"{target} ~ {terms}", **own, **options)


def outside(name, table=TABLE, terms="x + kind", **more):
    target, _, family = MODELS[name]
    return glm(f"{target} ~ {terms}", family, table, **more)


def means(model, table):
    return np.asarray(model.predict_proba(table)[1] if model.classes else model.predict(table))


@every_model
def test_gaps_are_set_apart_or_imputed(name):
    table = TABLE.assign(x=TABLE.x.mask(TABLE.index % 8 == 0))
    model, complete = fitted(name, table, missing="fill"), outside(name, table.dropna())
    np.testing.assert_allclose(means(model, table.dropna()), complete.fittedvalues, rtol=1e-6)
    gaps = table[table.x.isna()]
    assert means(model, gaps).mean() == pytest.approx(gaps[MODELS[name][0]].mean(), abs=0.03)
    imputed, whole = fitted(name, table, missing="impute", imputations=5), outside(name)
    errors = by_name(whole.bse, imputed)
    assert (abs(imputed.estimates - by_name(whole.params, imputed)) < errors).all()
    for each in model, imputed:
        assert each.validate(table, "cv", folds=3).failed == 0


@every_model
def test_a_ridge_is_tuned_by_the_models_own_loss(name):
    target, _, family = MODELS[name]
    first, second = np.arange(400), np.arange(400, 800)
    model = fitted(name, terms="x", l2="cv", cv=[(first, second)], standardize=False)
    trial, X, y = model.tuning.trials[2], sm.add_constant(TABLE.x), TABLE[target]
    ridge = sm.GLM(y[first], X[:400], family).fit_regularized(
        alpha=np.array([0, 2 * trial.l2]), L1_wt=0
    )
    deviance = family.deviance(y[second], ridge.predict(X[400:]))
    assert trial.loss == pytest.approx(deviance / 2 / 400, rel=1e-4)


@every_model
def test_the_automatic_rule_gives_a_level_without_events_a_weak_prior(name):
    table = TABLE.copy()
    table.loc[table.kind == "c", ["y", "n"]] = 0
    with pytest.warns(oddsmith.SeparationWarning, match="kind.c"):
        model = fitted(name, table)
    rest = outside(name, table[table.kind != "c"])
    assert model.method == "shrunk"
    assert model.coefficients()["estimate"]["x"] == pytest.approx(rest.params["x"], rel=0.03)


@every_model
@pytest.mark.parametrize("labels", [None, ["no", "yes"]])
def test_validation_scores_held_out_rows_on_the_right_scale(name, labels):
    table, held_out = TABLE.assign(day=TABLE.index), []
    for start in 400, 600:
        held_out += outside(name, table[:start]).predict(table[start : start + 200]).tolist()
    actual = table[MODELS[name][0]][400:]
    table = table.assign(y=np.array(labels)[table.y]) if labels else table
    found = fitted(name, table, time="day").validate(table, folds=2)
    resampled = fitted(name, table).validate(table, "bootstrap", resamples=30)
    if name in ("counts", "risks"):
        figure, expected = "deviance", metrics.mean_poisson_deviance(actual, held_out)
    else:
        figure, expected = "log_loss", metrics.log_loss(actual, held_out)
    assert getattr(found, figure) == pytest.approx(expected, rel=1e-6)
    # Optimism is about the coefficients over the rows, as the AIC has it.
    assert resampled.failed == 0
    assert abs(resampled.table["optimism"][figure]) < 0.03
    assert abs(resampled.table["optimism"]["calibration_slope"]) < 0.08


@both_links
def test_a_cross_validated_threshold_is_a_risk(name):
    model = fitted(name, sensitivity=0.8)
    caught = outside(name).fittedvalues[TABLE.y == 1] >= model.threshold
    assert 0.8 <= caught.mean() < 0.85


@pytest.mark.parametrize("name", ["probit", "cloglog", "counts"])
def test_profile_intervals_and_comparisons_use_the_models_likelihood(name):
    model, best = fitted(name), outside(name)
    ends = model.profile_intervals(TABLE)
    ratios = {"probit": [], "cloglog": ["hazard_ratio"], "counts": ["rate_ratio"]}[name]
    assert [column for column in ends if column.endswith("_ratio")] == ratios
    for end in ends.loc["x", ["lower", "upper"]]:
        held = outside(name, terms="kind", offset=end * TABLE.x)
        assert held.deviance - best.deviance == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-4)
    found = model.compare(fitted(name, terms="x"), TABLE)["statistic"]
    assert found == pytest.approx(outside(name, terms="x").deviance - best.deviance)


@every_model
def test_recalibration_and_shrinkage_are_on_the_models_own_link(name):
    model, others = fitted(name), visits(seed=1)
    others["score"] = outside(name).predict(others, which="linear")
    expected = outside(name, others, "score").fittedvalues
    np.testing.assert_allclose(means(model.recalibrate(others), others), expected, rtol=1e-6)
    held = 0.8 * outside(name).predict(TABLE, which="linear")
    expected = outside(name, terms="1", offset=held).fittedvalues
    np.testing.assert_allclose(means(model.shrink(TABLE, 0.8), TABLE), expected, rtol=1e-6)
    assert 0.9 < model.shrink(TABLE, resamples=20).estimates[1] / model.estimates[1] <= 1


@both_links
def test_a_recalibrated_threshold_calls_the_same_rows(name):
    model, others = fitted(name, sensitivity=0.8), visits(seed=1)
    others = others[(others.y == 0) | (others.index % 3 == 0)]
    assert (model.recalibrate(others).predict(TABLE) == model.predict(TABLE)).all()


@every_model
def test_a_model_knows_most_of_its_rows(name):
    assert fitted(name).evaluate(TABLE[:700]).on_training_rows
    assert not fitted(name).evaluate(visits(seed=1)).on_training_rows


def test_an_equation_of_counts():
    formula = "n ~ x + offset(log(years))"
    model = oddsmith.from_equation(formula, {"Intercept": 0.1, "x": 0.5}, family="poisson")
    np.testing.assert_allclose(model.predict(TABLE), TABLE.years * np.exp(0.1 + 0.5 * TABLE.x))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fitted("probit").recalibrate(TABLE, population_rate=0.1), "needs the logit link"),
        (
            lambda: fitted("probit").compare(fitted("cloglog", terms="x"), TABLE),
            "differ in their link",
        ),
        (lambda: fitted("risks").profile_intervals(TABLE), "robust errors supports no profile"),
        (lambda: fitted("risks", sensitivity=0.8), "has a threshold"),
        (lambda: fitted("counts").recalibrate(TABLE.assign(n=0)), "Every outcome is 0"),
        (lambda: oddsmith.from_equation("y ~ x", {"x": 1}, family="ordinal"), "family cannot be"),
    ],
)
def test_what_a_link_or_a_count_cannot_give_is_named(call, message):
    with pytest.raises(oddsmith.OddsmithError, match=message):
        call()
