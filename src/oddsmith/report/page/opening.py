"""The top of a report: what the model is, how well it does, and what to beware of."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple

from oddsmith.analysis.recalibration import was_given_its_mean
from oddsmith.metrics.binary import Binary
from oddsmith.metrics.evaluation import TITLES
from oddsmith.metrics.multiclass import Ordered
from oddsmith.report import numbers, summary
from oddsmith.report.facts import event_of, facts_of, rows_used
from oddsmith.report.page.performance import figure_and_interval, validated_figures
from oddsmith.report.page.subject import Subject
from oddsmith.report.scorecard import card_cautions, least_approved, overrides_of
from oddsmith.result.cautions import few_cases
from oddsmith.result.file import content_of
from oddsmith.result.result import Result
from oddsmith.util.wording import count, listing

# The share of rows left out, and the calibration slope, beyond which the reader is cautioned.
_MANY_LEFT_OUT, _TOO_EXTREME = 0.1, 0.9
# The figures that may be in the headline, in their order.
_MEANINGS = {
    "auc": "0.5 is chance, 1 is perfect ranking",
    "gini": "0 is chance, 1 is perfect ranking",
    "ks": "the widest gap between the classes",
    "deviance": "mean for a row; less is better",
    "rmse": "typical size of an error",
    "r2": "share of the variance explained",
    "calibration_slope": "1 is ideal; less means too extreme",
    "observed_expected": "1 is ideal; more means {predictions} too low",
    "brier": "mean squared error of the risks",
    "accuracy": "share given the right class",
}
# These facts of the summary are for whoever fits the model, or have a place further down.
_NOT_AT_THE_TOP = "Formula", "Convergence", "Training fit", "All terms", "Intervals", "Threshold"


class HeadlineFigure(NamedTuple):
    name: str
    value: str
    interval: str
    meaning: str


@dataclass(frozen=True)
class Opening:
    title: str
    subtitle: str
    headline: list[HeadlineFigure]
    scope: str
    """A sentence that says which rows the headline is of."""
    cautions: list[str]
    facts: dict[str, str]


def opening_of(subject: Subject) -> Opening:
    cautions = [*_row_cautions(subject), *_performance_cautions(subject), *fit_cautions(subject)]
    cautions += card_cautions(subject.model)
    return Opening(
        *_titles(subject),
        headline=list(_headline(subject)),
        scope=_scope(subject),
        cautions=list(map(subject.labelled_sentence, cautions)),
        facts=_facts(subject),
    )


def _titles(subject: Subject) -> tuple[str, str]:
    """The title and the subtitle. A model of one risk is called by that risk."""
    model, event = subject.model, event_of(subject.model.outcome)
    gives_a_risk = event is not None and model.outcome.grouping != "matched"
    if gives_a_risk and not model.scale and model.roles.others is None:
        return summary.risk_title(model, event), summary.title(model, subject.target)
    name, classes = summary.title_parts(model, subject.target)
    return name, classes.replace("the event is", "The event is", 1)


def _predictions(model: Result) -> str:
    return "risks" if model.outcome.target_classes else "predictions"


def _headline(subject: Subject) -> Iterator[HeadlineFigure]:
    model, performance = subject.model, subject.performance
    names = {"gini", "ks", "calibration_slope"} if model.scale else {*validated_figures(subject)}
    if performance.is_external and "observed_expected" in performance.scored.FIGURES:
        names.add("observed_expected")
    for name in filter(names.__contains__, _MEANINGS):
        value, interval = figure_and_interval(performance, name)
        title = TITLES[name]
        if name == "auc" and model.outcome.grouping == "matched":
            title += " within sets"
        if value != numbers.DASH:
            meaning = _MEANINGS[name].format(predictions=_predictions(model))
            yield HeadlineFigure(title, value, interval, meaning)


def _scope(subject: Subject) -> str:
    model, validation = subject.model, subject.performance.validation
    if not validation:
        return f"Measured on {subject.performance.where}."
    rows = "new rows like"
    if model.outcome.grouping:
        rows = f"new {'groups' if model.random_intercept else 'sets'} like those of"
    elif model.roles.cluster or model.roles.groups:
        column = model.label_of(str(model.roles.groups or model.roles.cluster))
        rows = f"new values of {column}, each held out whole, like those of"
    return (
        f"Expected on {rows} the {count(model.rows, 'development row')}. Validated by "
        f"{validation.procedure}."
    )


def _row_cautions(subject: Subject) -> Iterator[str]:
    """A model recognises most of its own rows, but cannot prove that any others are new to it."""
    model, performance = subject.model, subject.performance
    if performance.why_not_validated:
        yield (
            "These figures are on the development rows, which flatter the model. It could not be "
            f"validated. {performance.why_not_validated}"
        )
    elif performance.scored.on_training_rows:
        yield (
            "The model was developed or adjusted on these rows, so these figures flatter it and "
            "are not a validation. Judge it on fresh rows, with test=."
        )
    elif model.derivation and not model.rows:
        yield (
            "The equation does not say which rows it was developed on. These figures are an "
            "external validation only if none of these rows was among them."
        )
    elif model.derivation and subject.test is None:
        yield (
            "These rows were not recognised as those that the model was developed or adjusted on, "
            "but that check can miss. If any of them were, these figures flatter it."
        )


def _performance_cautions(subject: Subject) -> Iterator[str]:
    model, performance = subject.model, subject.performance
    figures, validation = performance.scored.FIGURES, performance.validation
    if "auc" in figures and model.schema.terms:
        auc, ends = performance.figure("auc")
        if (ends[0] if ends else auc) <= 0.5:
            yield "These rows do not show that the model ranks any better than chance."
        elif performance.scored.auc == 1:
            yield "The model ranks perfectly. Check that no column gives the outcome away."
    if validation and "calibration_slope" in figures:
        slope, _ = performance.figure("calibration_slope")
        if slope < _TOO_EXTREME:
            yield (
                "On new rows the predictions are likely to be too extreme (calibration slope "
                f"{numbers.unitless(slope)}). Fewer terms, more rows or a penalty would help."
            )
    elif performance.is_external and "observed_expected" in figures:
        ratio, ends = performance.figure("observed_expected")
        if ends and not ends[0] <= 1 <= ends[1]:
            remedy = "Recalibration would correct that."
            if was_given_its_mean(model.derivation):
                remedy = "They were calibrated to a given mean, and not to these outcomes."
            yield (
                f"On the test rows the {_predictions(model)} are too "
                f"{'low' if ratio > 1 else 'high'} on the whole (observed / expected "
                f"{numbers.unitless(ratio)}). {remedy}"
            )
    yield from _slope_cautions(subject)
    if validation and validation.failed:
        failed = validation.failed
        yield f"{failed:,} of the validation's fits failed, so its figures may be too kind."


def _slope_cautions(subject: Subject) -> Iterator[str]:
    scored = subject.performance.scored
    if isinstance(scored, Ordered):
        cuts = [each for each in scored.by_class().values() if each.ranking.has_both]
        slopes = [each.calibration_slope for each in cuts]
        if any(map(_has_poor_slope, cuts)) and min(slopes) < 1 < max(slopes):
            yield (
                f"The calibration slopes at the cuts run from {numbers.unitless(min(slopes))} to "
                f"{numbers.unitless(max(slopes))}, and the one above is their mean. The same odds "
                "ratios may not suit every cut."
            )
    elif isinstance(scored, Binary) and subject.performance.is_external and _has_poor_slope(scored):
        slope = scored.calibration_slope
        yield (
            f"On the test rows the risks are too {'extreme' if slope < 1 else 'close together'} "
            f"(calibration slope {numbers.unitless(slope)}). Recalibration would correct that."
        )


def _has_poor_slope(scored: Binary) -> bool:
    """Whether the slope's interval leaves out 1, and the slope is far enough from it to matter."""
    lower, upper = scored.interval("calibration_slope") or (math.nan, math.nan)
    is_far = not _TOO_EXTREME <= scored.calibration_slope <= 1 / _TOO_EXTREME
    return is_far and (upper < 1 or lower > 1)


def fit_cautions(subject: Subject) -> Iterator[str]:
    model = subject.model
    if note := few_cases(model):
        yield str(note)
    if model.separated_by:
        how = {
            "shrunk": "A weak prior on the coefficients concerned keeps them finite",
            "firth": "Firth's estimate keeps the coefficients finite",
        }.get(model.method, "A penalty keeps the coefficients finite")
        names = listing(map(subject.labelled_term, model.schema.briefly(model.separated_by)))
        yield (
            f"The outcome of some rows is predicted perfectly by {names}. "
            f"{how}, so their size owes as much to that as to the data. Check that no column "
            "gives the outcome away."
        )
    if model.aliased:
        names = listing(map(subject.labelled_term, model.aliased))
        yield f"Left out, as constant or fixed by others: {names}."
    if not model.converged:
        yield "Gradient descent stopped before it reached the best fit."
    left_out = model.statistics.incomplete
    if left_out > _MANY_LEFT_OUT * (model.rows + left_out):
        yield (
            f"{count(left_out, 'row')} of {model.rows + left_out:,} had a missing predictor and "
            "played no part. The model may not hold for such rows."
        )


def _facts(subject: Subject) -> dict[str, str]:
    """The summary's facts, with the rows first and in a reader's words."""
    model, facts = subject.model, {}
    if model.rows:
        last_step = (model.derivation or "").rpartition("; then ")[2]
        name = "Recalibration rows" if last_step.startswith("recalibrated") else "Development rows"
        facts[name] = rows_used(model, numbers.share)
    if subject.performance.is_external:
        facts["Test rows"] = _test_rows(subject)
    printed = facts_of(_with_labelled_roles(model))
    facts |= {key: fact for key, fact in printed.items() if key not in ("Rows", *_NOT_AT_THE_TOP)}
    if "Event" in facts:  # A reader has no use for the advice on options at its end.
        facts["Event"] = facts["Event"].rpartition("; ")[0]
    if model.scale and "Threshold" in printed and 0 < model.threshold < 1:
        facts["Cut-off"] = f"approves from {least_approved(model, model.threshold)} points"
    if "Overrides" in facts:
        facts["Overrides"] = f"{count(len(overrides_of(model)), 'bin')}, listed with the card"
    if model.scale:  # So that a validator can tell which card was approved, and when.
        facts |= {"Written": date.today().isoformat(), "Checksum": content_of(model)["checksum"]}
    return {key: subject.labelled_sentence(fact) for key, fact in facts.items()}


def _test_rows(subject: Subject) -> str:
    tested = subject.makeups["test"]
    if event_of(subject.model.outcome) is None:
        return f"{tested.rows:,}"
    events, weight = tested.outcomes[:, 0]
    rate = numbers.share(weight / tested.total[1])
    if not math.isclose(*tested.total):
        rate = f"weighted, {rate}"
    return f"{tested.rows:,}; {numbers.whole(events)} events ({rate})"


def _with_labelled_roles(model: Result) -> Result:
    """A copy that names its weights, groups and so on by their labels. It cannot predict."""
    named = {role: model.label_of(name) for role, name in model.roles.named.items()}
    groups = model.random_intercept
    return replace(
        model,
        roles=replace(model.roles, **named),  # type: ignore[arg-type]
        random_intercept=groups and replace(groups, column=model.label_of(groups.column)),
    )
