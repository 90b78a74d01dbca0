"""The lines at the head of a summary or a report: a model's rows, method, design and fit."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy import special

from oddsmith.io.columns import Label
from oddsmith.report import numbers
from oddsmith.report.scorecard import least_approved, overrides_of
from oddsmith.report.terms import is_flexible
from oddsmith.result.inference import coefficient_columns
from oddsmith.result.record import Scale
from oddsmith.result.result import Result
from oddsmith.terms.outcome import Outcome
from oddsmith.util.restating import restated
from oddsmith.util.wording import count, listing, on_time, quote


def facts_of(model: Result) -> dict[str, str]:
    """Each line's text, by its label."""
    facts = {}
    if model.settings.formula:
        facts["Formula"] = " ".join(model.settings.formula.split())
    if not model.rows:  # A published equation says nothing of its rows or its fit.
        return facts | {"Method": str(model.derivation)}
    facts["Rows"] = rows_used(model, lambda share: numbers.percentage(share, 3))
    if model.derivation:
        facts["Method"] = model.derivation
    else:
        facts |= {"Method": method_of(model), "Convergence": _convergence(model)}
    if model.outcome.event_reason not in (None, "familiar"):
        chosen = f"{event_of(model.outcome)}, chosen {model.outcome.why_event}"
        facts["Event"] = restated(f"{chosen}; event= names the other")
    if hams := model.outcome.ham_folders:
        spams = listing(model.outcome.spam_folders, 20)
        facts["Folders"] = f"spam is in {spams}, and good mail in {listing(hams, 20)}"
    if model.roles.offset is not None:
        facts["Offset"] = quote(model.roles.offset.text)
    facts |= _design_facts(model)
    if model.prior:
        rate = numbers.percentage(model.prior.population_rate)
        facts["Population"] = f"risks are corrected to an event rate of {rate}"
        if model.statistics.is_outdated:
            facts["Population"] = f"the training rows stand for an event rate of {rate}"
    if model.scale:
        facts |= _card_facts(model.scale)
        if overrides := overrides_of(model):
            facts["Overrides"] = "; ".join(map(str, overrides))
    if model.threshold_choice or model.threshold != 0.5:
        facts["Threshold"] = _threshold(model)
    complete = model.of_complete_rows
    if not model.statistics.is_outdated:
        facts["Training fit"] = ", ".join(_training_fit(complete))
    if test := _test_of_all_terms(complete):
        facts["All terms"] = test
    if model.statistics.bent and not model.derivation:
        bent = listing(model.statistics.bent, 3)
        facts["Curves"] = restated(f"would predict better for {bent}; try flexible=True")
    return facts


def event_of(outcome: Outcome) -> Label | None:
    """The class whose risk is modelled, if one is, including by a family that is for counts."""
    return outcome.counted[1] if outcome.counted else outcome.event


def rows_used(model: Result, as_share: Callable[[float], str]) -> str:
    seen, roles = model.seen, model.roles
    is_sampled = model.settings.weighting == "sampling"

    def total(value: float) -> str:
        """Sampling weights give estimates, whose fractions say nothing unless they are small."""
        if is_sampled:
            value = round(value, 0 if value >= 100 else 2)
        return f"{value:,.10g}"

    text = f"{model.rows:,} used"
    if roles.others is not None:
        text += f", with {total(seen.total_weight)} trials"
    elif roles.weights is not None:
        meaning = "sampling weights that stand for" if is_sampled else "frequencies that count as"
        text += f", with {meaning} {total(seen.total_weight)}"
    if model.outcome.counts_events and isinstance(seen.mean_response, float):
        noun = "weighted events" if is_sampled else "events"
        text += f"; {total(seen.mean_response * seen.total_weight)} {noun}"
        if event_of(model.outcome) is not None:
            text += f" ({as_share(seen.mean_response)})"
    if model.statistics.incomplete:
        text += f"; {model.statistics.incomplete:,} left out for a missing predictor"
    if model.statistics.rows < model.rows:
        text += f"; the coefficients are those of the {model.statistics.rows:,} complete rows, and "
        text += "the other rows only show what a missing value is worth"
    return text


def interval_method(model: Result) -> str:
    """How the intervals of `coefficients()` are found."""
    if model.smoothing:
        return "from the posterior covariance, given the penalties"
    method = "Wald's, with t" if math.isfinite(model.test_df) else "Wald's"
    groups = model.random_intercept
    if groups and groups.between_df:
        df = min(groups.between_df, model.test_df)
        method += f"; with t on {df:.3g} df for what is constant within the groups"
    return method


def how_threshold_was_chosen(model: Result) -> str:
    """Empty if the user gave the threshold."""
    choice = model.threshold_choice
    if choice is None:
        return ""
    aim = {
        "miss_cost": f"a miss that costs {choice.value:g} false alarms",
        "sensitivity": f"a sensitivity of {choice.value:.1%}",
    }.get(choice.rule, f"a false-positive rate of {choice.value:.1%}")
    return (
        f"chosen for {aim} on {choice.source}, where it caught "
        f"{choice.sensitivity:.1%} of events with {choice.false_positive_rate:.1%} false positives"
        + ("" if choice.before_updates is None else "; updates have since moved it with the scores")
    )


def _threshold(model: Result) -> str:
    if model.threshold_choice:
        return f"{model.threshold:.4g}, {how_threshold_was_chosen(model)}"
    if model.outcome.ham_folders and model.threshold == model.outcome.usual_threshold:
        return f"{model.threshold:g}, as a blocked good message counts for three missed spams"
    if model.scale and model.scale.whole and 0 < model.threshold < 1:
        least = least_approved(model, model.threshold)
        return f"{model.threshold:.4g}, which approves from {least} points"
    return f"{model.threshold:g}"


def _design_facts(model: Result) -> dict[str, str]:
    facts, roles = {}, model.roles
    if model.outcome.is_ordered:
        label = f"{model.outcome.ratio or 'effect'}s".capitalize()
        facts[label] = "are of a higher level, and are taken to be the same at every cut"
    if model.random_intercept:
        facts["Intercepts"] = repr(model.random_intercept)
    elif sets := model.sets:
        facts["Sets"] = f"{sets.count:,} of {roles.sets}"
        if sets.uninformative:
            facts["Sets"] += f"; {sets.uninformative:,} have only one outcome, and so tell nothing"
    if roles.subpopulation:
        facts["Among"] = f"the subpopulation {roles.subpopulation.text}"
    if model.settings.covariance and model.uncertainty:
        facts["Errors"] = ", ".join(_errors(model))
    if model.uncertainty:
        facts["Intervals"] = interval_method(model)
    if model.pooling:
        facts["Imputations"] = f"{len(model.pooling.estimates)}, pooled by Rubin's rules"
        if model.uncertainty:
            most = np.nanmax(coefficient_columns(model, 0.95)["fraction_missing"])
            facts["Imputations"] += f"; up to {most:.0%} of a coefficient's information is missing"
    return facts


def _errors(model: Result) -> Iterator[str]:
    roles, settings = model.roles, model.settings
    if settings.survey:
        yield "linearised for a survey"
    elif settings.covariance == "HC3" and roles.cluster:
        yield f"jackknife ({settings.covariance})"
    else:
        yield f"robust ({settings.covariance})"
    if roles.cluster:
        yield f"over {settings.clusters:,} clusters of {roles.cluster}"
    if settings.strata:
        yield f"in {settings.strata:,} strata of {roles.strata}"
    if roles.fpc:
        yield f"with the finite population {roles.fpc}"
    if (roles.cluster or settings.survey) and not model.pooling:
        yield f"with t on {model.test_df:,.0f} df"


def _card_facts(scale: Scale) -> dict[str, str]:
    odds = f"{scale.base_score:g} points at odds of {scale.base_odds:g} to 1 against the event"
    facts = {"Points": f"{odds}; {scale.points_to_double:g} more double the odds"}
    if scale.grades:
        cuts, (lowest, *names) = scale.bands
        grades = [f"{name} from {cut:g}" for name, cut in zip(names, cuts, strict=True)]
        facts["Grades"] = ", ".join([*reversed(grades), f"{lowest} below that"])
    return facts


def method_of(model: Result) -> str:
    if own := model.correlation:
        kind = "an AR(1)" if own.structure == "ar1" else "an exchangeable"
        order = f", in the order of {model.roles.visit or 'the rows'}" * (own.structure == "ar1")
        correlation = f"{kind} working correlation of {own.estimate:.3f}"
        return f"generalised estimating equations, with {correlation}{order}"
    criterion = model.distribution.criterion
    if model.settings.bounded:
        criterion += " within bounds"
    if model.method == "firth":
        why = "because the classes are separated" if model.separated_by else "as requested"
        return f"Firth's penalised likelihood, {why}"
    if model.method == "shrunk":
        why = "the classes are separated"
        if not model.distribution.has_classes:
            why = "some kinds of row have no events"
        return f"{criterion}, with a weak prior on what would be infinite, as {why}"
    if model.smoothing:
        what = "curves, shrunk levels and pairs" if is_flexible(model) else "smooth terms"
        return f"{criterion} with {what}, whose penalties maximise the marginal likelihood"
    if model.method == "penalized":
        return f"{criterion} with {_penalty(model)}"
    return f"{criterion}, with no penalty"


def _penalty(model: Result) -> str:
    strengths = ("L1", model.l1), ("L2", model.l2)
    text = " and ".join(f"an {name} penalty of {size:.4g}" for name, size in strengths if size)
    text += (
        " on numeric columns at unit variance" if model.settings.standardize else " on raw columns"
    )
    if model.tuning:
        chosen = " and ".join(model.tuning.chosen).upper()
        text += f"; {chosen} chosen by {model.tuning.folds}-fold cross-validated loss"
        text += on_time(model.roles.time, model.tuning.looks_forward)
    return text


def _convergence(model: Result) -> str:
    convergence = model.convergence
    if convergence.solver == "newton":
        return f"reached the optimum in {count(convergence.steps, 'Newton step')}"
    ending = {
        "tolerance": "converged, with a gradient under the tolerance, after",
        "patience": "stopped early, as validation loss no longer improved, after",
        "max_iter": "did NOT converge in",
    }[convergence.stop]
    text = f"gradient descent {ending} {count(convergence.steps, 'step')}"
    if history := convergence.validation_history:
        text += f"; kept the weights of step {history.index(min(history)):,}"
    return text


def _training_fit(model: Result) -> Iterator[str]:
    statistics, family = model.statistics, model.distribution
    explained = 1 - statistics.loss / statistics.null_loss if statistics.null_loss else math.nan
    log_likelihood = f"log-likelihood {model.log_likelihood:,.2f}"
    yield f"mean {log_likelihood}" if model.pooling else log_likelihood
    if model.pooling:
        return
    if model.prior:  # The null model has the sample's rate, so the two are not compared.
        loss = (statistics.log_orderings - model.log_likelihood) / statistics.total_weight
        yield f"log loss {loss:.4f}; both are of the corrected risks, on the sample as it was drawn"
        return
    if family.has_dispersion:
        yield f"R-squared {explained:.4f}"
        if model.uncertainty:
            yield f"residual SD {numbers.significant(math.sqrt(model.dispersion))}"
    elif not family.has_classes:
        df = f" on {model.residual_df:,.10g} df" if _is_at_maximum(model) else ""
        yield f"deviance {2 * statistics.loss:,.2f}{df}"
    elif not model.outcome.grouping:
        yield f"log loss {statistics.loss / statistics.total_weight:.4f}"
        yield f"McFadden R-squared {explained:.4f}"
    if model.smoothing and model.uncertainty:
        yield f"{model.smoothing.edf + model.equations * model.schema.leading:,.1f} effective df"
    if (aic := aic_of(model)) is not None:
        yield f"AIC {aic:,.2f}"


def aic_of(model: Result) -> float | None:
    model, family = model.of_complete_rows, model.distribution
    if model.statistics.is_outdated or model.prior or not (model.rows and _is_at_maximum(model)):
        return None
    parameters = _rank(model) + family.has_dispersion + family.variance_components
    return 2 * (parameters - model.log_likelihood)


def _test_of_all_terms(model: Result) -> str:
    """Against the null model. Empty where there is no such test."""
    statistics, family = model.statistics, model.distribution
    slopes = _rank(model) - model.equations * model.schema.leading
    # A random intercept's null model is not fitted. `term_tests` and `compare` are for that.
    if family.variance_components or not (slopes and _is_at_maximum(model)):
        return ""
    gain = max(2 * (statistics.null_loss - statistics.loss), 0.0)
    if not family.has_dispersion:
        p_value = _stated(special.chdtrc(slopes, gain))
        return f"likelihood ratio {gain:,.2f} on {slopes} df, {p_value}"
    if not statistics.loss:
        return ""
    statistic, df = gain / slopes / model.dispersion, model.residual_df
    p_value = _stated(special.fdtrc(slopes, df, statistic))
    return f"F {numbers.significant(statistic)} on {slopes} and {df:,.10g} df, {p_value}"


def _stated(p_value: float) -> str:
    text = numbers.p_value(p_value, decimals=4)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def _is_at_maximum(model: Result) -> bool:
    """Whether the estimates maximise a true likelihood, which AIC and the tests need."""
    return bool(model.method == "ml" and model.uncertainty and model.has_likelihood)


def _rank(model: Result) -> int:
    return model.equations * (len(model.names) - len(model.aliased))
