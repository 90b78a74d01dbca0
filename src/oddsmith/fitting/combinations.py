"""Every combination of options that a fit refuses, each with its reason.

There is a table for each moment at which more is known, and a combination is in the first that can
tell. So all that needs no rows is refused before a large file is read. A combination that is not
listed here works.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from oddsmith.errors import OddsmithError
from oddsmith.fitting.encoding import has_splitter
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.scorecard import can_be_binned, is_card
from oddsmith.options import Spec
from oddsmith.result.record import Scale
from oddsmith.solve.objective import MOST_FOR_A_MATRIX
from oddsmith.terms.formula.expansion import Formula
from oddsmith.terms.kinds.category import Category
from oddsmith.terms.kinds.tfidf import TfIdf
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.schema import Schema
from oddsmith.util.wording import quote

Known = TypeVar("Known")


@dataclass(frozen=True)
class _Refusal(Generic[Known]):
    applies: Callable[[Known], object]
    reason: str | Callable[[Known], str]
    """The error's message, with a remedy."""


def _check(refusals: Iterable[_Refusal[Known]], known: Known) -> None:
    for refusal in refusals:
        if refusal.applies(known):
            reason = refusal.reason
            raise OddsmithError(reason if isinstance(reason, str) else reason(known))


# 1. The options alone.


def check_options(spec: Spec, has_validation_table: bool = False) -> None:
    _check(_OPTIONS, spec)
    if has_validation_table:
        _check(_WITH_A_VALIDATION_TABLE, spec)


def _against_smoothing(spec: Spec) -> str:
    """Why these options rule out strengths from the marginal likelihood, or nothing."""
    has_own_errors = spec.covariance or spec.cluster or spec.is_survey
    reasons = {
        "finds its own penalties, so it takes no l1=, l2= or penalty_weights=": spec.penalized
        or spec.penalty_weights is not None,
        "is shrunk already, so it takes no firth": spec.firth is True,
        "takes no bounds, as its coefficients are the parts of curves": spec.bounded,
        "needs Newton's method, so it takes no solver='gd'": spec.solver == "gd",
        "is searched for on the processor, so it takes no device": spec.on_device,
        "has its own place for a gap, so it takes no missing='impute'": spec.missing == "impute",
        "has curves in place of a scorecard's bins": spec.asks_for_bins,
        "has the posterior's intervals, so it takes no covariance, cluster or survey design. A "
        "category of the clusters gives each a shrunk effect": has_own_errors,
    }
    return next((reason for reason, applies in reasons.items() if applies), "")


def _beyond_a_plain_fit(spec: Spec) -> str:
    """The first option that asks for more than a plain fit of single rows, or nothing."""
    options = {
        "penalty": spec.penalized,
        "bounds": spec.bounded,
        "firth": spec.firth is True,
        "flexible=True": spec.flexible,
        "solver='gd'": spec.solver == "gd",
        "device": spec.on_device,
        "bins": spec.asks_for_bins,
    }
    return next((name for name, is_given in options.items() if is_given), "")


_OPTIONS: list[_Refusal[Spec]] = [
    _Refusal(
        lambda spec: spec.correlation and not spec.cluster,
        "correlation= is between the rows of a cluster. Name that column with cluster=.",
    ),
    _Refusal(
        lambda spec: spec.correlation and _beyond_a_plain_fit(spec),
        lambda spec: (
            f"A fit with a correlation solves its own equations, so it takes no "
            f"{_beyond_a_plain_fit(spec)}. Leave one of them out."
        ),
    ),
    _Refusal(
        lambda spec: (
            spec.is_survey
            and (spec.weighting == "frequency" or spec.covariance or spec.firth is True)
        ),
        "strata=, fpc= and subpopulation= describe a survey, which has sampling weights and errors "
        "of its own. Leave out weighting=, covariance= and firth=.",
    ),
    _Refusal(
        lambda spec: spec.covariance and spec.penalized,
        "Robust errors are for the plain fit, as a penalty biases the estimates. Leave one out.",
    ),
    _Refusal(
        lambda spec: spec.firth is True and (spec.covariance or spec.cluster),
        "Robust and clustered errors are for the plain fit, not for Firth's. Leave one out.",
    ),
    _Refusal(
        lambda spec: spec.firth is True and (spec.penalized or spec.bounded or spec.solver == "gd"),
        "firth=True is a method of its own, and does not combine with a penalty, bounds or "
        "solver='gd'. Leave one of them out.",
    ),
    _Refusal(
        lambda spec: spec.solver == "gd" and (spec.l1 or spec.bounded),
        "Gradient descent takes a fixed l2 only, as L1 and bounds have no gradient at their "
        "corners. For those, use the default solver.",
    ),
    _Refusal(
        lambda spec: (
            sum([spec.moves_threshold, bool(spec.threshold_rule), spec.cutoff is not None]) > 1
        ),
        "Give a threshold, a cutoff or a rule that chooses one, not both.",
    ),
    _Refusal(
        lambda spec: spec.pairs is not None and not spec.flexible,
        "pairs= is for a flexible model. Give flexible=True, or leave it out.",
    ),
    _Refusal(
        lambda spec: spec.flexible and _against_smoothing(spec),
        lambda spec: f"A flexible model {_against_smoothing(spec)}. Leave one of them out.",
    ),
    _Refusal(
        lambda spec: spec.order is not None and spec.family not in (None, "ordinal"),
        lambda spec: f"order= is for an ordinal model, not a {spec.family} one. Leave one out.",
    ),
]

_WITH_A_VALIDATION_TABLE: list[_Refusal[Spec]] = [
    _Refusal(
        lambda spec: spec.solver != "gd" and "cv" not in (spec.l2, spec.l1),
        "A validation set chooses a penalty or stops gradient descent early, and this fit has no "
        "use for one. Use l2='cv' or solver='gd', or leave it out and evaluate on it afterwards.",
    ),
]


# 2. The table's header, and so the formula and the columns that the options name.


class _Header(NamedTuple):
    spec: Spec
    roles: Mapping[str, str]
    """The columns that options name, by option."""
    formula: Formula | None

    @property
    def grouping(self) -> str | None:
        return self.formula.grouping if self.formula else None

    @property
    def has_bins(self) -> bool:
        terms = self.formula.terms if self.formula else ()
        in_formula = any(factor.binning for term in terms for factor in term)
        return bool(self.spec.scorecard or self.spec.bins or in_formula)

    @property
    def unbinnable(self) -> list[str]:
        terms = self.formula.terms if self.formula else ()
        return [":".join(each.label for each in term) for term in terms if not can_be_binned(term)]

    @property
    def shares_a_column(self) -> bool:
        names = [self.roles[role] for role in ("target", "weights", "offset") if role in self.roles]
        return len(set(names)) < len(names)


def asks_for_ordinal(spec: Spec, formula: Formula | None) -> bool:
    if spec.family:
        return spec.family == "ordinal"
    return spec.order is not None or bool(formula and formula.ordered)


def check_header(spec: Spec, roles: Mapping[str, str], formula: Formula | None) -> None:
    _check(_HEADER, _Header(spec, roles, formula))


_HEADER: list[_Refusal[_Header]] = [
    _Refusal(
        lambda asked: asked.shares_a_column,
        "The target, the weights and the offset need a column each.",
    ),
    _Refusal(
        lambda asked: asked.formula and asked.formula.offset and "offset" in asked.roles,
        "The formula has an offset already. Give it in one place.",
    ),
    _Refusal(
        lambda asked: (
            asks_for_ordinal(asked.spec, asked.formula)
            and (asked.spec.event, asked.spec.reference_class) != (None, None)
        ),
        "An ordinal model has no event or reference class. Give order= instead.",
    ),
    _Refusal(
        lambda asked: asked.spec.scorecard and asked.unbinnable,
        lambda asked: (
            f"A scorecard has only bins of columns, and {quote(asked.unbinnable[0])} is not one. "
            "Leave it out."
        ),
    ),
    _Refusal(
        lambda asked: asked.spec.directions and not asked.has_bins,
        "directions= is for bins. Use scorecard=True, or bins() in a formula.",
    ),
    _Refusal(
        lambda asked: asked.spec.missing_points != "own" and not asked.has_bins,
        "missing_points= is for bins. Use scorecard=True, or bins() in a formula.",
    ),
    _Refusal(
        lambda asked: asked.spec.selects and not asked.has_bins,
        "min_iv=, max_correlation= and max_terms= are for bins. Use scorecard=True.",
    ),
    _Refusal(
        lambda asked: asked.has_bins and asked.spec.firth is True,
        "Firth's estimate cannot keep points monotone. Leave firth= out.",
    ),
    _Refusal(
        lambda asked: asked.has_bins and asked.spec.solver == "gd",
        "Gradient descent cannot keep points monotone. Use the default solver.",
    ),
    _Refusal(
        lambda asked: asked.grouping and asked.spec.is_survey,
        lambda asked: _takes_no(
            asked.grouping, "survey design", "a survey's weights and errors are of single rows"
        ),
    ),
    _Refusal(
        lambda asked: asked.grouping == "matched" and asked.spec.population_rate is not None,
        lambda asked: _takes_no(asked.grouping, "population_rate=", "it has no intercept to move"),
    ),
    _Refusal(
        lambda asked: asked.grouping and asked.spec.scorecard,
        lambda asked: _takes_no(
            asked.grouping, "scorecard", "a row's risk is more than its points"
        ),
    ),
]


# 3. The outcome, and whether the weights are sampling weights.


def check_grouped_outcome(outcome: Outcome, groups: str | None) -> None:
    """Before the outcome is given matched sets or a random intercept."""
    if not outcome.distribution.has_event:
        raise OddsmithError(
            f"strata() and (1 | group) are for a target of two classes, and this model is "
            f"{outcome.family}. Allow for the groups with cluster={quote(groups)}, or "
            f"give each a shrunk effect with s({groups})."
        )
    outcome.require_logit("A model of matched sets or with a random intercept")


def check_outcome(frame: ModelFrame, has_bins: bool) -> None:
    _check(_OUTCOME, frame)
    if frame.family.unit != "row":
        _check(_ORDINAL_OR_GROUPED, frame)
    if has_bins:
        _check(_WITH_BINS, frame)
    if frame.spec.scorecard:  # Points double the odds.
        frame.outcome.require_logit("A scorecard")
    if frame.spec.population_rate is not None:
        check_population_rate(frame.outcome)


def check_population_rate(outcome: Outcome) -> None:
    """Only under the logit does sampling on the outcome leave the slopes as they were."""
    if not outcome.distribution.has_event:
        raise OddsmithError(_POPULATION_RATE)
    outcome.require_logit("population_rate=")
    outcome.require_sure_event("population_rate=")


_POPULATION_RATE = "population_rate= corrects the intercept of a logistic model. Leave it out."

_OUTCOME: list[_Refusal[ModelFrame]] = [
    _Refusal(
        lambda frame: (
            frame.spec.correlation and (frame.family.unit != "row" or frame.family.by_class)
        ),
        "correlation= is for two classes, counts or a measurement, with no strata() or "
        "(1 | group). Leave it out: cluster= alone gives errors that allow for it.",
    ),
    _Refusal(
        lambda frame: frame.family.is_bounded and frame.spec.correlation,
        "Estimating equations cannot keep risks between 0 and 1 under this link. For risk ratios "
        "use family='poisson', and for risk differences family='linear'.",
    ),
    _Refusal(
        lambda frame: frame.family.is_bounded and _beyond_a_plain_fit(frame.spec),
        lambda frame: (
            f"A {frame.family.title} must keep every risk between 0 and 1, so it takes no "
            f"{_beyond_a_plain_fit(frame.spec)}. Use the logit, or leave that out."
        ),
    ),
    _Refusal(
        lambda frame: (
            frame.spec.firth is True and frame.family.unit == "row" and not frame.family.has_firth
        ),
        lambda frame: (
            f"Firth's estimate is for logistic and Poisson models, and this is a "
            f"{frame.family.title}. Leave firth= out."
        ),
    ),
    _Refusal(
        lambda frame: frame.family.by_class and frame.sample.offset is not None,
        "One offset for all the classes would cancel out. Leave it out.",
    ),
    _Refusal(
        lambda frame: frame.family.by_class and frame.spec.moves_threshold,
        "A multinomial model predicts the likeliest class. Leave threshold= out.",
    ),
    _Refusal(
        lambda frame: not frame.family.has_classes and frame.spec.moves_threshold,
        lambda frame: f"A {frame.family.title} predicts a number. Leave threshold= out.",
    ),
]


def _of_design(what: str, why: str) -> Callable[[ModelFrame], str]:
    return lambda frame: _takes_no(frame.outcome.grouping, what, why)


_ORDINAL_OR_GROUPED: list[_Refusal[ModelFrame]] = [
    _Refusal(
        lambda frame: frame.spec.on_device,
        _of_design("device", "its likelihood is summed on the processor"),
    ),
    _Refusal(
        lambda frame: frame.spec.firth is True,
        _of_design("Firth's estimate", "that rests on the leverages of single rows"),
    ),
    _Refusal(
        lambda frame: frame.outcome.is_ordered and frame.spec.moves_threshold,
        _of_design("threshold", "it has no one event"),
    ),
]

_WITH_BINS: list[_Refusal[ModelFrame]] = [
    _Refusal(
        lambda frame: not frame.family.has_event,
        "Bins weigh events against other rows, so they need a target of two classes.",
    ),
]


# 4. The terms.


def check_terms(frame: ModelFrame) -> None:
    _check(_TERMS, frame)
    if len(frame.schema.names) > MOST_FOR_A_MATRIX:
        _check(_WITHOUT_A_HESSIAN, frame)


def _unshrunk_side(frame: ModelFrame) -> int:
    """The coefficients that a search for strengths cannot hold still or eliminate."""
    terms = (each for each in frame.schema.terms if not isinstance(each, TfIdf))
    widths = [each.width for each in terms if not (isinstance(each, Category) and each.shrunk)]
    return sum(widths) * frame.outcome.equations


def _needs_a_penalty(schema: Schema) -> bool:
    is_wide = len(schema.names) > MOST_FOR_A_MATRIX
    return is_wide or schema.is_smooth or schema.has_text or schema.has_bins


_TERMS: list[_Refusal[ModelFrame]] = [
    _Refusal(
        lambda frame: (
            (frame.spec.correlation or frame.family.is_bounded) and _needs_a_penalty(frame.schema)
        ),
        lambda frame: (
            f"A {'fit with a correlation' if frame.spec.correlation else frame.family.title} takes "
            f"no s(), bins() or free text, and at most {MOST_FOR_A_MATRIX:,} coefficients. For a "
            "curve, use spline()."
        ),
    ),
    _Refusal(
        lambda frame: frame.schema.is_smooth and _against_smoothing(frame.spec),
        lambda frame: f"A model with s() {_against_smoothing(frame.spec)}. Leave one of them out.",
    ),
    _Refusal(
        lambda frame: frame.schema.is_smooth and (frame.outcome.grouping or frame.schema.has_bins),
        "Smooth terms and flexible=True do not combine with bins(), strata() or (1 | group). For a "
        "shrunk effect of each group, write s(group).",
    ),
    _Refusal(
        lambda frame: frame.schema.is_smooth and _unshrunk_side(frame) > MOST_FOR_A_MATRIX,
        lambda frame: (
            f"Besides shrunk levels and words, a model with smooth terms takes at most "
            f"{MOST_FOR_A_MATRIX:,} coefficients, and this one has {_unshrunk_side(frame):,}. Use "
            "fewer columns or classes, or a ridge with l2='cv'."
        ),
    ),
    _Refusal(
        lambda frame: (
            frame.spec.missing == "impute" and (frame.schema.has_bins or frame.schema.has_text)
        ),
        "Bins and free text have their own place for a gap. Leave missing= out.",
    ),
    _Refusal(
        lambda frame: frame.spec.population_rate is not None and not frame.schema.intercept,
        _POPULATION_RATE,
    ),
    _Refusal(
        lambda frame: _asks_for_points(frame.spec) and not is_card(frame),
        "Points are for a scorecard, as are a cut-off and grades. Give scorecard=True. It needs "
        "two classes, the logit link, only bins, and no groups.",
    ),
    _Refusal(
        lambda frame: frame.outcome.grouping and has_splitter(frame.spec) and _is_tuned(frame),
        _of_design("splitter", "its folds must hold whole groups"),
    ),
]

# With this many coefficients, no matrix of coefficients by coefficients is formed.
_WITHOUT_A_HESSIAN: list[_Refusal[ModelFrame]] = [
    _Refusal(
        lambda frame: frame.spec.firth is True,
        lambda frame: (
            f"Firth's estimate takes at most {MOST_FOR_A_MATRIX:,} coefficients, and this model "
            f"has {len(frame.schema.names):,}. Use l2='cv'."
        ),
    ),
    _Refusal(
        lambda frame: frame.outcome.grouping and not (frame.spec.penalized or _is_tuned(frame)),
        _of_design(
            f"more than {MOST_FOR_A_MATRIX:,} coefficients without a penalty",
            "it needs their whole Hessian",
        ),
    ),
    _Refusal(
        lambda frame: frame.outcome.is_ordered and _is_robust(frame) and not frame.spec.penalized,
        _of_design(
            f"robust errors past {MOST_FOR_A_MATRIX:,} coefficients", "they need the whole Hessian"
        ),
    ),
]


def _takes_no(grouping: str | None, what: str, why: str) -> str:
    models = {"matched": "A model of matched sets", "random": "A random-intercept model"}
    model = models[grouping] if grouping else "An ordinal model"
    return f"{model} takes no {what}, as {why}. Leave that out."


def _is_tuned(frame: ModelFrame) -> bool:
    """Whether a model of groups has its penalty chosen, as free text has by the automatic rule."""
    return "cv" in (frame.spec.l2, frame.spec.l1) or (
        frame.spec.is_automatic and frame.schema.has_text
    )


def _is_robust(frame: ModelFrame) -> bool:
    return bool(frame.spec.covariance or frame.sample.cluster or frame.is_sampled)


def _asks_for_points(spec: Spec) -> bool:
    is_given = spec.grades is not None or spec.cutoff is not None
    scale = spec.base_score, spec.base_odds, spec.points_to_double
    is_rescaled = scale != (Scale.base_score, Scale.base_odds, Scale.points_to_double)
    return bool(spec.scorecard or spec.reason_codes or is_given or is_rescaled)
