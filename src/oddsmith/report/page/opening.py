"""The top of a report: what the model is, how well it does, and what to beware of."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from oddsmith.metrics.binary import Binary
from oddsmith.metrics.designs import Ordered
from oddsmith.metrics.evaluation import TITLES
from oddsmith.report import summary
from oddsmith.report.facts import facts_of, rows_used
from oddsmith.report.page import numbers
from oddsmith.report.page.performance import shown_figure
from oddsmith.report.page.subject import Subject
from oddsmith.report.scorecard import least_approved
from oddsmith.result.cautions import on_sample_size
from oddsmith.result.result import Result
from oddsmith.util.wording import count, listing

_MANY_LEFT_OUT, _TOO_EXTREME = 0.1, 0.9
_MEANINGS = {
    "auc": "0.5 is chance, 1 is perfect ranking",
    "gini": "0 is chance, 1 is perfect ranking",
    "ks": "the widest gap between the classes",
    "rmse": "typical size of an error",
    "r2": "share of the variance explained",
    "calibration_slope": "1 is ideal; less means too extreme",
    "observed_expected": "1 is ideal; more means risks too low",
    "brier": "mean squared error of the risks",
    "accuracy": "share given the right class",
}
# These facts of the summary are for whoever fits the model, or have a place further down.
_NOT_AT_THE_TOP = "Formula", "Convergence", "Training fit", "All terms", "Intervals", "Threshold"


@dataclass(frozen=True)
class Opening:
    title: str
    subtitle: str
    headline: list[tuple[str, str, str, str]]
    """Each figure's name, value, interval and meaning."""
    scope: str
    cautions: list[str]
    facts: list[list[str]]


def opening_of(subject: Subject) -> Opening:
    model = subject.model
    named = replace(model, outcome=replace(model.outcome, column=subject.target))
    title, subtitle = summary.title(named), ""
    is_risk = model.distribution.has_event and model.outcome.grouping != "matched"
    if is_risk and not model.scale and model.roles.others is None:
        title, subtitle = summary.risk_title(model, model.event), title
    elif (ending := f"{subject.target}: ") in title:
        kind, _, details = title.partition(ending)
        title, subtitle = kind + subject.target, details.replace("the event is", "The event is")
    cautions = [*_on_the_rows(subject), *_on_performance(subject), *on_the_fit(subject)]
    cautions = list(map(subject.sentence, cautions))
    return Opening(title, subtitle, _headline(subject), _scope(subject), cautions, _facts(subject))


def _headline(subject: Subject) -> list[tuple[str, str, str, str]]:
    model, found = subject.model, subject.found
    names = {*found.scored.VALIDATED}
    if model.scale:
        names = {"gini", "ks", "calibration_slope"}
    if found.is_external and "observed_expected" in found.scored.FIGURES:
        names.add("observed_expected")
    figures = ((name, *shown_figure(found, name)) for name in _MEANINGS if name in names)
    within = " within sets" * (model.outcome.grouping == "matched")
    return [
        (TITLES[name] + within * (name == "auc"), value, ends, _MEANINGS[name])
        for name, value, ends in figures
        if value != numbers.NONE
    ]


def _scope(subject: Subject) -> str:
    model, found = subject.model, subject.found
    if not (validation := found.validation):
        return f"Measured on {found.where}."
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


def _on_the_rows(subject: Subject) -> Iterator[str]:
    """A model knows most of its own rows again, but cannot prove that any others are new."""
    model, found = subject.model, subject.found
    if found.why_not_validated:
        yield (
            "These figures are on the development rows, which flatter the model. It could not be "
            f"validated. {found.why_not_validated}"
        )
    elif found.scored.on_training_rows:
        yield (
            "The model was developed or adjusted on these rows, so these figures flatter it and "
            "are not a validation. Judge it on fresh rows, with test= (--test)."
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


def _on_performance(subject: Subject) -> Iterator[str]:
    found, has = subject.found, subject.found.scored.FIGURES
    if "auc" in has and subject.model.schema.terms:
        auc, ends = found.figure("auc")
        if (ends[0] if ends else auc) <= 0.5:
            yield "These rows do not show that the model ranks any better than chance."
        elif found.scored.auc == 1:
            yield "The model ranks perfectly. Check that no column gives the outcome away."
    if found.validation and "calibration_slope" in has:
        if (slope := found.figure("calibration_slope")[0]) < _TOO_EXTREME:
            yield (
                "On new rows the predictions are likely to be too extreme (calibration slope "
                f"{numbers.index(slope)}). Fewer terms, more rows or a penalty would help."
            )
    elif found.is_external and "observed_expected" in has:
        ratio, ends = found.figure("observed_expected")
        if ends and not ends[0] <= 1 <= ends[1]:
            yield (
                f"On the test rows the risks are too {'low' if ratio > 1 else 'high'} on the whole "
                f"(observed / expected {numbers.index(ratio)}). Recalibration would correct that."
            )
    yield from _on_slopes(subject)
    if found.validation and (failed := found.validation.failed):
        yield f"{failed:,} of the validation's fits failed, so its figures may be too kind."


def _on_slopes(subject: Subject) -> Iterator[str]:
    """Of those whose interval leaves out 1, and that are far enough from it to matter."""
    scored = subject.found.scored

    def is_off(rows: Binary) -> bool:
        lower, upper = rows.interval("calibration_slope") or (math.nan, math.nan)
        is_far = not _TOO_EXTREME <= rows.calibration_slope <= 1 / _TOO_EXTREME
        return is_far and (upper < 1 or lower > 1)

    if isinstance(scored, Ordered):
        cuts = [each for each in scored.by_class().values() if each.ranking.has_both]
        slopes = [each.calibration_slope for each in cuts]
        if any(map(is_off, cuts)) and min(slopes) < 1 < max(slopes):
            yield (
                f"The calibration slopes at the cuts run from {numbers.index(min(slopes))} to "
                f"{numbers.index(max(slopes))}, and the one above is their mean. The same odds "
                "ratios may not suit every cut."
            )
    elif isinstance(scored, Binary) and subject.found.is_external and is_off(scored):
        slope = scored.calibration_slope
        yield (
            f"On the test rows the risks are too {'extreme' if slope < 1 else 'close together'} "
            f"(calibration slope {numbers.index(slope)}). Recalibration would correct that."
        )


def on_the_fit(subject: Subject) -> Iterator[str]:
    model = subject.model
    yield from on_sample_size(model)
    if model.separated_by:
        how = {
            "shrunk": "A weak prior on the coefficients concerned keeps them finite",
            "firth": "Firth's estimate keeps the coefficients finite",
        }.get(model.method, "A penalty keeps the coefficients finite")
        names = listing(map(subject.term, model.schema.briefly(model.separated_by)))
        yield (
            f"The outcome of some rows is predicted perfectly by {names}. "
            f"{how}, so their size owes as much to that as to the data. Check that no column "
            "gives the outcome away."
        )
    if model.aliased:
        names = listing(map(subject.term, model.aliased))
        yield f"Left out, as constant or fixed by others: {names}."
    if not model.converged:
        yield "Gradient descent stopped before it reached the best fit."
    left_out = model.statistics.incomplete
    if left_out > _MANY_LEFT_OUT * (model.rows + left_out):
        yield (
            f"{count(left_out, 'row')} of {model.rows + left_out:,} had a missing predictor and "
            "played no part. The model may not hold for such rows."
        )


def _facts(subject: Subject) -> list[list[str]]:
    model = subject.model
    facts = facts_of(_with_labelled_roles(model))
    if model.rows:
        rows = rows_used(model, numbers.share)
        last_step = (model.derivation or "").rpartition("; then ")[2]
        name = "Recalibration rows" if last_step.startswith("recalibrated") else "Development rows"
        facts = {name: rows} | {key: fact for key, fact in facts.items() if key != "Rows"}
    if subject.found.is_external:
        tested = subject.makeups["test"]
        rows = f"{tested.rows:,}"
        if model.distribution.has_event:
            events, weight = tested.outcomes[:, 0]
            rate = numbers.share(weight / tested.total[1])
            is_weighted = not math.isclose(*tested.total)
            rows += f"; {numbers.whole(events)} events ({'weighted, ' * is_weighted}{rate})"
        first = {key: fact for key, fact in facts.items() if key.endswith(" rows")}
        facts = first | {"Test rows": rows} | facts
    if "Event" in facts:  # Without the advice on options.
        facts["Event"] = facts["Event"].rpartition("; ")[0]
    if model.scale and "Threshold" in facts and 0 < model.threshold < 1:
        facts["Cut-off"] = f"approves from {least_approved(model, model.threshold)} points"
    return [
        [key, subject.sentence(fact)] for key, fact in facts.items() if key not in _NOT_AT_THE_TOP
    ]


def _with_labelled_roles(model: Result) -> Result:
    """Only to be described: it would no longer find its columns."""
    named = {role: model.label_of(name) for role, name in model.roles.named.items()}
    own = model.random_intercept
    return replace(
        model,
        roles=replace(model.roles, **named),  # type: ignore[arg-type]
        random_intercept=own and replace(own, column=model.label_of(own.column)),
    )
