"""What heads a summary or a report: a model's rows, method, design and fit, a line for each."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from oddsmith.report import numbers as figures
from oddsmith.report.scorecard import least_approved
from oddsmith.result.inference import coefficient_columns
from oddsmith.util.wording import count, on_time, quote

if TYPE_CHECKING:
    from oddsmith.result.result import Result


def facts_of(model: "Result") -> dict[str, str]:
    roles = model.roles
    if not model.rows:
        return {
            "Formula": " ".join(str(model.settings.formula).split()),
            "Method": str(model.derivation),
        }
    rows = rows_used(model, lambda share: f"{100 * share:.3g}%")
    facts = {"Formula": " ".join(model.settings.formula.split())} if model.settings.formula else {}
    facts |= {"Rows": rows, "Method": _method(model), "Convergence": _convergence(model)}
    if model.derivation:
        facts["Method"] = model.derivation
        del facts["Convergence"]
    if model.outcome.event_reason not in (None, "familiar"):
        chosen = f"{model.event}, chosen {model.outcome.why_event}"
        facts["Event"] = f"{chosen}; event= (--event) names the other"
    if roles.offset is not None:
        facts["Offset"] = quote(roles.offset.text)
    facts |= _of_the_design(model)
    if model.prior:
        rate = 100 * model.prior.population_rate
        facts["Population"] = f"risks are corrected to an event rate of {rate:.4g}%"
    if scale := model.scale:
        odds = f"{scale.base_score:g} points at odds of {scale.base_odds:g} to 1 against the event"
        facts["Points"] = f"{odds}; {scale.points_to_double:g} more double the odds"
    if scale and scale.grades:
        cuts, names = scale.bands
        bounds = [
            f"{name} from {cut:g}" for name, cut in zip(names[:0:-1], cuts[::-1], strict=True)
        ]
        facts["Grades"] = ", ".join([*bounds, f"{names[0]} below that"])
    if model.threshold_choice or model.threshold != 0.5:
        facts["Threshold"] = _threshold(model)
    return facts | _fit(model.of_complete_rows)


def rows_used(model: "Result", as_share: Callable[[float], str]) -> str:
    statistics, roles = model.seen, model.roles
    rows = f"{model.rows:,} used"
    sampled = model.settings.weighting == "sampling"

    def total(value: float) -> str:
        """Sampling weights give estimates, whose fractions say nothing unless they are small."""
        return f"{round(value, 0 if value >= 100 else 2) if sampled else value:,.10g}"

    if roles.others is not None:
        rows += f", with {total(statistics.total_weight)} trials"
    elif roles.weights is not None:
        meaning = "sampling weights that stand for" if sampled else "frequencies that count as"
        rows += f", with {meaning} {total(statistics.total_weight)}"
    if model.distribution.has_event and isinstance(statistics.mean_response, float):
        events = statistics.mean_response * statistics.total_weight
        noun = "weighted events" if sampled else "events"
        rows += f"; {total(events)} {noun} ({as_share(statistics.mean_response)})"
    if model.statistics.incomplete:
        rows += f"; {model.statistics.incomplete:,} left out for a missing predictor"
    if model.statistics.rows < model.rows:
        rows += f"; the coefficients are those of the {model.statistics.rows:,} complete rows"
    return rows


def _of_the_design(model: "Result") -> dict[str, str]:
    facts, roles, settings = {}, model.roles, model.settings
    if model.outcome.is_ordered:
        facts["Odds ratios"] = "are of a higher level, and are taken to be the same at every cut"
    if model.random_intercept:
        facts["Intercepts"] = repr(model.random_intercept)
    elif sets := model.sets:
        facts["Sets"] = f"{sets.count:,} of {roles.sets}"
        if sets.uninformative:
            facts["Sets"] += f"; {sets.uninformative:,} have only one outcome, and so tell nothing"
    if roles.subpopulation:
        facts["Among"] = f"the subpopulation {roles.subpopulation.text}"
    if settings.covariance and model.uncertainty:
        is_jackknife = settings.covariance == "HC3" and roles.cluster
        robust = f"{'jackknife' if is_jackknife else 'robust'} ({settings.covariance})"
        errors = ["linearised for a survey" if settings.survey else robust]
        errors += (
            [f"over {settings.clusters:,} clusters of {roles.cluster}"] if roles.cluster else []
        )
        errors += [f"in {settings.strata:,} strata of {roles.strata}"] if settings.strata else []
        errors += [f"with the finite population {roles.fpc}"] if roles.fpc else []
        if (roles.cluster or settings.survey) and not model.pooling:
            errors.append(f"with t on {model.test_df:,.0f} df")
        facts["Errors"] = ", ".join(errors)
    if model.uncertainty:
        facts["Intervals"] = interval_method(model)
    if model.pooling:
        facts["Imputations"] = f"{len(model.pooling.estimates)}, pooled by Rubin's rules"
        if model.uncertainty:
            most = np.nanmax(coefficient_columns(model, 0.95)["fraction_missing"])
            facts["Imputations"] += f"; up to {most:.0%} of a coefficient's information is missing"
    return facts


def interval_method(model: "Result") -> str:
    """That of `coefficients()`."""
    method = "Wald's, with t" if math.isfinite(model.test_df) else "Wald's"
    if (own := model.random_intercept) and own.between_df:
        method += f"; with t on {own.between_df:.3g} df for what is constant within the groups"
    return method


def _threshold(model: "Result") -> str:
    if model.threshold_choice:
        return f"{model.threshold:.4g}, {how_chosen(model)}"
    if not (model.scale and model.scale.whole and 0 < model.threshold < 1):
        return f"{model.threshold:g}"
    least = least_approved(model, model.threshold)
    return f"{model.threshold:.4g}, which approves from {least} points"


def how_chosen(model: "Result") -> str:
    """Of the threshold. Empty if it was given."""
    if (choice := model.threshold_choice) is None:
        return ""
    aim = {
        "miss_cost": f"a miss that costs {choice.value:g} false alarms",
        "sensitivity": f"a sensitivity of {choice.value:.1%}",
    }.get(choice.rule, f"a false-positive rate of {choice.value:.1%}")
    return (
        f"chosen for {aim} on {choice.source}, where it caught "
        f"{choice.sensitivity:.1%} of events with {choice.false_positive_rate:.1%} false positives"
    )


def _method(model: "Result") -> str:
    plain = model.distribution.criterion
    plain += " within bounds" * model.settings.bounded
    if model.method == "firth":
        why = "because the classes are separated" if model.separated_by else "as requested"
        return f"Firth's penalised likelihood, {why}"
    if model.method == "shrunk":
        return f"{plain}, with a weak prior on what would be infinite, as the classes are separated"
    if model.method == "penalized":
        scale = "numeric columns at unit variance" if model.settings.standardize else "raw columns"
        sizes = ("L1", model.l1), ("L2", model.l2)
        penalty = " and ".join(f"an {name} penalty of {size:.4g}" for name, size in sizes if size)
        text = f"{plain} with {penalty} on {scale}"
        if model.tuning:
            chosen = " and ".join(model.tuning.chosen).upper()
            text += f"; {chosen} chosen by {model.tuning.folds}-fold cross-validated loss"
            text += on_time(model.roles.time, model.tuning.looks_forward)
        return text
    return f"{plain}, with no penalty"


def _convergence(model: "Result") -> str:
    convergence = model.convergence
    if convergence.solver == "newton":
        return f"reached the optimum in {count(convergence.steps, 'Newton step')}"
    ending = {
        "tolerance": "converged, with a gradient under tol, after",
        "patience": "stopped early, as validation loss no longer improved, after",
        "max_iter": "did NOT converge in",
    }[convergence.stop]
    text = f"gradient descent {ending} {count(convergence.steps, 'step')}"
    if history := convergence.validation_history:
        text += f"; kept the weights of step {history.index(min(history)):,}"
    return text


def _fit(model: "Result") -> dict[str, str]:
    statistics, family, equations = model.statistics, model.distribution, model.equations
    rank = equations * (len(model.names) - len(model.aliased))
    slopes = rank - equations * model.schema.leading
    explained = 1 - statistics.loss / statistics.null_loss if statistics.null_loss else math.nan
    gain = max(2 * (statistics.null_loss - statistics.loss), 0.0)
    parts = [f"log-likelihood {model.log_likelihood:,.2f}"]
    if model.pooling:
        parts = [f"mean {parts[0]}"]
    elif model.prior:  # The null model is of the sample's rate, so the two are not compared.
        loss = statistics.log_orderings - model.log_likelihood
        parts.append(
            f"log loss {loss / statistics.total_weight:.4f}; both are of the corrected risks, on "
            "the sample as it was drawn"
        )
    elif family.has_classes and family.unit != "group":
        parts.append(f"log loss {statistics.loss / statistics.total_weight:.4f}")
        parts.append(f"McFadden R-squared {explained:.4f}")
    elif not family.has_classes:
        parts.append(f"R-squared {explained:.4f}")
        if model.uncertainty:
            parts.append(f"residual SD {figures.number(math.sqrt(model.dispersion))}")
    # The rest holds only at the maximum of the likelihood.
    at_maximum = model.method == "ml" and model.uncertainty and model.has_likelihood
    if at_maximum and not model.prior:
        parts.append(
            f"AIC {2 * (rank + family.has_dispersion + family.spreads - model.log_likelihood):,.2f}"
        )
    facts = {"Training fit": ", ".join(parts)}
    if family.spreads:  # Its null model is not fitted. `term_tests` and `compare` are for that.
        return facts
    if at_maximum and slopes and not family.has_dispersion:
        p_value = figures.p_value(special.chdtrc(slopes, gain), "= ")
        facts["All terms"] = f"likelihood ratio {gain:,.2f} on {slopes} df, p {p_value}"
    elif at_maximum and slopes and statistics.loss:
        ratio, df = gain / slopes / model.dispersion, model.residual_df
        p_value = figures.p_value(special.fdtrc(slopes, df, ratio), "= ")
        facts["All terms"] = f"F {figures.number(ratio)} on {slopes} and {df:,.10g} df, p {p_value}"
    return facts
