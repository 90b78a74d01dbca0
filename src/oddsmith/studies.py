"""`oddsmith.treatment_effect` and `diagnostic_accuracy`: studies, from a table to a result."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from oddsmith.analysis.studies.accuracy import Asked, accuracy
from oddsmith.analysis.studies.arms import Estimand, Method
from oddsmith.analysis.studies.frames import in_formula
from oddsmith.analysis.studies.markers import Direction
from oddsmith.analysis.studies.treatment import Question, answer
from oddsmith.errors import OddsmithError
from oddsmith.io.dialect import Dialect
from oddsmith.io.streams.sources import DataSource
from oddsmith.io.table import Table, is_many, labels_for
from oddsmith.options import (
    Label,
    Missing,
    Spec,
    Weighting,
    require,
    require_choice,
    require_count,
    require_level,
)
from oddsmith.options.entry import SHARE, is_number
from oddsmith.report.studies.accuracy import DiagnosticAccuracy
from oddsmith.report.studies.treatment import TreatmentEffect


def treatment_effect(
    data: Any,
    outcome: str,
    treatment: str,
    adjust: str | Iterable[str] | None = None,
    *,
    method: Method = "standardize",
    estimand: Estimand = "ate",
    by: str | None = None,
    propensity: str | Iterable[str] | None = None,
    reference: Label | None = None,
    event: Label | None = None,
    family: str | None = None,
    weights: str | None = None,
    weighting: Weighting = "auto",
    cluster: str | None = None,
    strata: str | None = None,
    fpc: str | None = None,
    missing: Missing = "auto",
    missing_values: Any = None,
    imputations: int = 20,
    seed: int = 0,
    level: float = 0.95,
    labels: Mapping[str, str] | None = None,
    memory: str | int | None = None,
) -> TreatmentEffect:
    """Compare the arms of a trial or a cohort, as if everyone had been given each.

    Args:
        data: A path, a pattern or a frame.
        outcome: A column, or the left side of a formula, such as "deaths / patients".
        treatment: The column of the arms.
        adjust: What was known before treatment: the right side of a formula, or a list of columns.
        method: "standardize" averages the predictions of a model of the outcome. "weight" weights
            each arm by the propensity score. "doubly_robust" does both, and is right if either is.
        estimand: Whom the effect is for: everyone ("ate"), the treated ("att"), or those who might
            have had any arm ("overlap").
        by: A column of subgroups, each of which also gets its own effect.
        propensity: The terms of the model of the treatment, if they are not those of `adjust`.
        reference: The arm that others are compared with. By default it is one that is named like a
            control or a placebo, or else the first.
        event: The class of the outcome that counts as the event. By default it is chosen as in
            `fit`.
        family: The kind of outcome, such as "logistic" or "linear". By default it is chosen as in
            `fit`.
        weights: A column that says how many rows each row stands for.
        weighting: Whether the weights are frequencies or sampling weights, as in `fit`.
        cluster: A column that groups rows which may be correlated.
        strata: The column of a survey's strata.
        fpc: The column of a survey's finite population correction, as in `fit`.
        missing: What to do with missing values, as in `fit`.
        missing_values: Codes or words that mean "missing", in every column or by column.
        imputations: How many completed tables are pooled when gaps are imputed.
        seed: The random seed of the imputations.
        level: The confidence level of the intervals.
        labels: By column, what tables and plots call it.
        memory: A size such as "1GB". Files that need more are streamed.

    Returns:
        A `TreatmentEffect`, with the arms' `risks`, their `difference` and `ratio`, and the
        `balance()` of the covariates.

    Examples:
        >>> effect = oddsmith.treatment_effect(new_patients, "relapse", "tamoxifen", "age + nodes")
        >>> effect.difference[["estimate", "lower", "upper"]].round(3).tolist()
        [-0.127, -0.206, -0.049]
    """
    spec = Spec.among(locals())
    require_choice("method", method, Method)
    require_choice("estimand", estimand, Estimand)
    require_level(level)
    source = _opened(data, memory, outcome, treatment)
    header = source.header
    of_outcome = _terms(header, "adjust", adjust)
    of_treatment = of_outcome if propensity is None else _terms(header, "propensity", propensity)
    if method != "standardize" and of_treatment == "1":
        raise OddsmithError(f"method={method!r} needs the confounders. Name them in adjust=.")
    if propensity is not None and method == "standardize" and estimand != "overlap":
        raise OddsmithError(
            "Standardising uses no propensity score. Give method='weight' or 'doubly_robust', or "
            "leave propensity= out."
        )
    whole = Question(
        outcome, _column(header, treatment), of_outcome, of_treatment, method, estimand, reference
    )
    overall, question = answer(source, spec, whole), replace(whole, by=by and _column(header, by))
    within = answer(source, spec, replace(question, reference=overall.arms[0])) if by else None
    if within and within.arms != overall.arms:
        raise OddsmithError(f"Some arm has no rows with a value of {by!r}. Check that column.")
    return TreatmentEffect(question, overall, within, level, labels_for(header, labels))


def diagnostic_accuracy(
    data: Any,
    outcome: str,
    test: str,
    *,
    event: Label | None = None,
    cutoff: Label | None = None,
    direction: Direction = "auto",
    against: str | None = None,
    against_cutoff: Label | None = None,
    against_direction: Direction = "auto",
    prevalence: float | None = None,
    partial: tuple[float, float] | None = None,
    weights: str | None = None,
    weighting: Weighting = "auto",
    cluster: str | None = None,
    missing: Missing = "auto",
    missing_values: Any = None,
    imputations: int = 20,
    resamples: int = 1000,
    seed: int = 0,
    level: float = 0.95,
    labels: Mapping[str, str] | None = None,
    memory: str | int | None = None,
) -> DiagnosticAccuracy:
    """Judge a marker, or a test with two results, against a known outcome.

    Args:
        data: A path, a pattern or a frame.
        outcome: The column of the true state, or the left side of a formula.
        test: The column of the results: numbers, ordered grades, or two labels.
        event: The class of the outcome that counts as the event. By default it is chosen as in
            `fit`.
        cutoff: The result from which the test is positive. For two labels, it is the positive one.
            By default a marker gets Youden's, which has the most sensitivity plus specificity.
        direction: Whether "higher" or "lower" results point to the event. By default it is the one
            that gives a marker an AUC of at least a half.
        against: The column of another test of the same people, to compare with.
        against_cutoff: The `cutoff` of that other test.
        against_direction: The `direction` of that other test.
        prevalence: The one at which predictive values are given. By default it is that of the rows.
        partial: Two specificities, such as (0.9, 1), between which the partial AUC is found.
        weights: A column that says how many rows each row stands for.
        weighting: Whether the weights are frequencies or sampling weights, as in `fit`.
        cluster: A column that groups rows which may be correlated.
        missing: What to do with missing values, as in `fit`.
        missing_values: Codes or words that mean "missing", in every column or by column.
        imputations: How many completed tables are pooled when gaps are imputed.
        resamples: The most that the bootstrap draws, for optimism and for the partial AUC.
        seed: The random seed of the resamples and the imputations.
        level: The confidence level of the intervals.
        labels: By column, what tables and plots call it.
        memory: A size such as "1GB". Files that need more are streamed.

    Returns:
        A `DiagnosticAccuracy`, with the `cutoff`, the figures at it and the `auc`. Each figure has
        its interval.

    Examples:
        >>> found = oddsmith.diagnostic_accuracy(patients, "relapse", "nodes", cutoff=4)
        >>> round(found.sensitivity, 2), round(found.specificity, 2), round(found.auc, 2)
        (0.67, 0.61, 0.7)
    """
    spec = Spec.among(locals() | {"cutoff": None})  # That option of `fit` is a scorecard's.
    for each in direction, against_direction:
        require_choice("direction", each, Direction)
    require_level(level)
    require_count("resamples", resamples, 100, 100_000)
    if prevalence is not None:
        SHARE.require("prevalence", prevalence)
    if partial is not None:
        is_pair = (
            is_many(partial) and len(partial) == 2 and all(is_number(e, 0, 1) for e in partial)
        )
        require(
            is_pair and partial[0] != partial[1],
            "partial",
            partial,
            "two specificities, such as (0.9, 1)",
        )
        partial = min(partial), max(partial)
    if against is None and (against_cutoff is not None or against_direction != "auto"):
        raise OddsmithError(
            "against_cutoff= and against_direction= are for a second test. Give against=."
        )
    source = _opened(data, memory, outcome, test)
    tests = [_column(source.header, each) for each in (test, against) if each is not None]
    cutoffs, directions = (
        [cutoff, against_cutoff][: len(tests)],
        [direction, against_direction][: len(tests)],
    )
    asked = Asked(outcome, tests, cutoffs, directions, prevalence, partial, resamples, level)
    return DiagnosticAccuracy(
        asked, accuracy(source, spec, asked), labels_for(source.header, labels)
    )


def _opened(data: Any, memory: str | int | None, *names: object) -> DataSource:
    return DataSource.of(data, Dialect(wanted=list(map(str, names))), memory)


def _column(header: Table, name: str) -> str:
    """As the table spells it."""
    return in_formula(header, name)[1:-1]


def _terms(header: Table, option: str, given: str | Iterable[str] | None) -> str:
    """The right side of a formula."""
    if isinstance(given, str) and not header.has(given):
        return given.strip().removeprefix("~").strip() or "1"
    require(
        given is None or isinstance(given, Iterable), option, given, "terms such as 'age + sex'"
    )
    names = [given] if isinstance(given, str) else list(() if given is None else given)
    return " + ".join(in_formula(header, name) for name in names) or "1"
