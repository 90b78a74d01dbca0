"""What a calculator tells its reader: which model it is, and what each of its figures is of."""

import math

from scipy.special import logit

from oddsmith.report.facts import facts_of
from oddsmith.report.summary import risk_title
from oddsmith.result.file import content_of
from oddsmith.result.result import Result

_CHECKSUM_DIGITS = 12
_FACTS = (
    "Formula",
    "Rows",
    "Method",
    "Population",
    "Points",
    "Grades",
    "Threshold",
    "Among",
    "Imputations",
)


def heading(model: Result) -> str:
    target = model.label_of(model.target)
    if model.distribution.has_event:
        return risk_title(model, model.event)
    if model.outcome.counted:
        return risk_title(model, model.outcome.counted[1])
    if not model.distribution.has_classes:
        return f"Predicted {target}"
    return f"Probability of each {'level' if model.outcome.is_ordered else 'class'} of {target}"


def meaning(model: Result, with_groups: bool) -> str:
    """What the result is, in the terms of the data."""
    target = model.label_of(model.target)
    if model.outcome.counted:
        return (
            "This is the risk among cases with the values given. The model multiplies risks, so it "
            "overstates the highest ones."
        )
    if not model.distribution.has_classes:
        return f"The result is the mean of {target} among cases with the values given."
    if not model.distribution.has_event:
        return "The probabilities are among cases with the values given, and add up to 100%."
    event = _event(model)
    if model.roles.others is not None:
        event += " in one trial"
    elif event.startswith("that"):
        event += f" and not {next(label for label in model.classes if label != model.event)}"
    text = f"This is the probability {event}, among cases with the values given."
    if groups := model.random_intercept:
        text += f" It is averaged over the groups of {model.label_of(groups.column)}"
        text += ", unless one is chosen." if with_groups else "."
    return text


def identity(model: Result) -> str:
    kind = "scorecard" if model.scale else model.distribution.title
    kind = "random-intercept logistic regression" if model.random_intercept else kind
    # A derived model counts only the rows by which it was last changed.
    made = "derived from another model with" if model.derivation else "fitted on"
    origin = f"{made} {model.rows:,} rows" if model.rows else "made from a given equation"
    checksum = content_of(model)["checksum"][:_CHECKSUM_DIGITS]
    return f"Model {checksum}: {'an' if kind[0] in 'aeiou' else 'a'} {kind}, {origin}."


def facts(model: Result) -> dict[str, str]:
    return {key: fact for key, fact in facts_of(model).items() if key in _FACTS}


def comparison(model: Result) -> str:
    """What the figure beside each value is a ratio or a difference of."""
    target = model.label_of(model.target)
    outcome = model.outcome
    if not (outcome.ratio or outcome.classes):
        what = f"How much each value adds to {target}"
    elif not outcome.ratio:
        what = f"How much each value adds to the {outcome.scale} {_event(model)}"
    elif outcome.link or not outcome.classes:
        what = f"Each value's {outcome.ratio}"
    elif model.outcome.is_ordered:
        lowest, *_, highest = model.classes
        what = (
            f"Each value's ratio of the odds of a higher level of {target} "
            f"(from {lowest} up to {highest})"
        )
    elif model.distribution.by_class:
        what = "Each value's ratio of those odds"
    else:
        what = f"Each value's ratio of the odds {_event(model)}"
    if groups := model.random_intercept:
        what += f" within one group of {model.label_of(groups.column)}"
    guesses = " Any that are not given are guessed again for each." if model.schema.fills else ""
    return f"{what}, against a typical value and with the others as given.{guesses}"


def decisions(model: Result) -> list[str] | None:
    """The decision's words for each predicted class, if the model is meant to decide."""
    if scale := model.scale:
        rule = ""
        if 0 < model.threshold < 1:
            edge = scale.offset - scale.factor * logit(model.threshold)
            least = f"{math.floor(edge) + 1}" if scale.whole else f"{edge:.2f}"
            is_chosen = model.threshold_choice or model.threshold != 0.5
            rule = f" (the cut-off is {least} points{'' if is_chosen else ', a risk of 50%'})"
        event, other = f"Decline{rule}", f"Approve{rule}"
    elif model.distribution.has_event and (model.threshold_choice or model.threshold != 0.5):
        threshold = f"the threshold of {100 * model.threshold:.3g}%"
        event, other = f"At or above {threshold}", f"Below {threshold}"
    else:
        return None
    return [event if label == model.event else other for label in model.classes]


def _event(model: Result) -> str:
    """The event in words that follow "risk", such as "of relapse"."""
    return risk_title(model, model.event).removeprefix("Risk ")
