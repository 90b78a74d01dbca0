"""Likelihood-ratio and Wald tests, of a model's terms and between two models."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import add
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from oddsmith.analysis.profiles import Profile
from oddsmith.analysis.sharing import sharing_passes
from oddsmith.errors import ConvergenceError, OddsmithError
from oddsmith.fitting.fit import exact_estimate
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.row_selection import filtered
from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.families import LINEAR
from oddsmith.glm.penalties import Penalty
from oddsmith.io.columns import NumberColumn
from oddsmith.linalg.arrays import Indices
from oddsmith.result.cautions import (
    GIVEN_THE_BINS,
    is_tested_given_bins,
    require_errors,
    require_likelihood,
)
from oddsmith.result.inference import is_between_groups, with_few_groups
from oddsmith.result.record import Smoothing
from oddsmith.result.result import Result
from oddsmith.solve.default_solver import solve
from oddsmith.solve.null_model import intercept_only
from oddsmith.solve.tuning.folds import bits, scrambled
from oddsmith.terms.kinds.numbers import Numeric
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows
from oddsmith.terms.schema import Schema
from oddsmith.terms.term import Term
from oddsmith.util.threads import computing

_COLUMNS = ["df", "statistic", "p_value", "test"]
# A term of more coefficients leaves so much out that a refit is quicker.
_MOST_NEARBY = 100


@dataclass(frozen=True)
class _Hypothesis:
    name: str
    dropped: Indices
    ignored: Indices
    """The coefficients of the interactions that hold the term, which neither model has."""


def _hypotheses(model: Result) -> Iterator[_Hypothesis]:
    schema, everything = model.schema, np.arange(len(model.names))
    factors = [{each.label for each in term.factors} for term in schema.terms]
    crossed = [place for place, own in enumerate(factors) if len(own) > 1]
    for term, span, own in zip(schema.terms, schema.places, factors, strict=True):
        above = [everything[schema.places[place]] for place in crossed if own < factors[place]]
        columns, ignored = everything[span], np.concatenate([everything[:0], *above])
        yield from (_Hypothesis(name, columns[some], ignored) for name, some in term.hypotheses())


def term_tests(model: Result, training_frame: Callable[[], ModelFrame]) -> pd.DataFrame:
    """Type II: a term is tested beside all others but the interactions that hold it."""
    if not is_tested_given_bins(model):
        require_errors(model, "tests")
    if model.smoothing:
        training_frame()  # It refuses other rows, as for any model.
        return _of_smoothing(model.smoothing)
    hypotheses = list(_hypotheses(model))
    frame: Any = None if model.pooling else training_frame()  # A pooled model has no one table.
    if not model.has_likelihood:
        found: list[Any] = [_wald(model, each) for each in hypotheses]
    else:
        with computing():
            data, size = frame.arranged, exact_estimate(frame).coefficients.size
        test = _likelihood_ratio if exact_estimate(frame).method == "ml" else _penalized_ratio
        profile = _nearby_profile(frame)

        def tested(parts: Any, each: _Hypothesis) -> tuple[int, float, str]:
            nearby = profile and _nearby_ratio(model, profile.over(parts), each)
            return nearby or test(frame, data.over(parts), each)

        found = sharing_passes(tested, data.parts, hypotheses, size, "Testing terms")
    names = pd.Index([each.name for each in hypotheses], name="term")
    results = (
        _test_result(model, df, statistic, test, _residual_df(model, each, *own))
        for each, (df, statistic, test, *own) in zip(hypotheses, found, strict=True)
    )
    table = pd.DataFrame(list(results), names, _COLUMNS)
    return (
        table.assign(test=table["test"] + f", {GIVEN_THE_BINS}") if model.schema.has_bins else table
    )


def _of_smoothing(smoothing: Smoothing) -> pd.DataFrame:
    """These tests were made in the fit, as they need the parts of curves that it then dropped."""
    rows = [(each.edf, np.nan, each.p_value, "score") for each in smoothing.terms.values()]
    table = pd.DataFrame(rows, pd.Index(list(smoothing.terms), name="term"), _COLUMNS)
    return table.astype({"p_value": float})


def _residual_df(model: Result, hypothesis: _Hypothesis, own: float | None = None) -> float | None:
    if not model.random_intercept:
        return own
    is_between = is_between_groups(model)[hypothesis.dropped].any()
    found = with_few_groups(model, own, is_between)
    return None if found is None or np.isinf(found) else float(found)


def _test_result(
    model: Result, df: int, statistic: float, test: str, residual_df: float | None = None
) -> tuple[int, float, float, str]:
    """A row of the table of tests. The `statistic` is given on the scale of chi-squared."""
    if not df:
        return 0, np.nan, np.nan, test
    if residual_df or np.isfinite(model.test_df):
        test = "F" if test == "likelihood ratio" else f"{test} F"
        return (
            df,
            statistic / df,
            float(special.fdtrc(df, residual_df or model.test_df, statistic / df)),
            test,
        )
    return df, statistic, float(special.chdtrc(df, statistic)), test


def _deviance(model: Result, rise_in_loss: float) -> float:
    dispersion = model.dispersion
    return max(2 * rise_in_loss, 0.0) / dispersion if dispersion else np.inf


def _nearby_profile(frame: ModelFrame) -> Profile | None:
    """If the fit is so plain that its own Hessian may serve for every smaller model."""
    estimate, family = exact_estimate(frame), frame.family
    is_plain = family.unit == "row" and not (family.by_class or family.quadratic)
    if not is_plain or estimate.method != "ml" or estimate.aliased or estimate.root is None:
        return None
    with computing():
        return Profile.of(frame, frame.arranged)


def _nearby_ratio(
    model: Result, profile: Profile, hypothesis: _Hypothesis
) -> tuple[int, float, str] | None:
    """Without a new Hessian, which is most of a refit. `None` where that does not converge."""
    both = np.union1d(hypothesis.dropped, hypothesis.ignored)
    if len(both) > _MOST_NEARBY:
        return None
    rise = (profile.nearby_deviance(both) - profile.nearby_deviance(hypothesis.ignored)) / 2
    found = len(hypothesis.dropped), _deviance(model, rise), "likelihood ratio"
    return None if np.isnan(rise) else found


def _likelihood_ratio(
    frame: ModelFrame, data: RowSource, hypothesis: _Hypothesis
) -> tuple[int, float, str]:
    def fit(positions: Indices) -> tuple[int, float]:
        if not len(positions):
            return 0, intercept_only(data.select(positions), frame.family)[1]
        estimate = exact_estimate(frame)
        if len(positions) < data.design.width:
            some = data.select(np.flatnonzero(np.isin(data.design.positions, positions)))
            estimate = solve(
                some.redesigned(_renumbered), frame.family, Penalty.none(len(positions))
            )
        return len(positions) - len(estimate.aliased), estimate.loss

    larger = np.setdiff1d(np.arange(data.design.width), hypothesis.ignored)
    (rank, loss), (less, worse) = fit(larger), fit(np.setdiff1d(larger, hypothesis.dropped))
    df = (rank - less) * frame.model.equations
    return df, _deviance(frame.model, worse - loss), "likelihood ratio"


def _renumbered(part: Dataset) -> Dataset:
    """As if its columns were all that the model has."""
    places = np.argsort(np.argsort(part.design.positions))
    return part.with_design(replace(part.design, positions=places))


def _penalized_ratio(
    frame: ModelFrame, data: RowSource, hypothesis: _Hypothesis
) -> tuple[int, float, str]:
    """Both fits keep the whole model's penalty, or their likelihoods could not be compared."""
    profile, deviances = Profile.of(frame, data), []
    values = np.full(exact_estimate(frame).coefficients.shape, np.nan)
    # Cuts and a standard deviation cannot start from zero.
    places, schema = np.arange(profile.best.shape[-1]), frame.model.schema
    own = (places < len(schema.cuts or ())) | (places >= len(schema.names))
    for positions in hypothesis.ignored, hypothesis.dropped:
        values[..., positions] = 0.0
        try:
            deviances.append(profile.deviance(profile.held(values, own * profile.best))[0])
        except ConvergenceError:
            deviances.append(np.nan)
    df = (
        len(np.setdiff1d(hypothesis.dropped, exact_estimate(frame).aliased)) * frame.model.equations
    )
    return df, max(deviances[1] - deviances[0], 0.0), "penalised likelihood ratio"


def _wald(model: Result, hypothesis: _Hypothesis) -> tuple[int, float, str, float | None]:
    """The statistic of the term and its interactions together, less that of those alone."""
    joint, above = (
        wald_statistic(model, each)
        for each in (np.union1d(hypothesis.dropped, hypothesis.ignored), hypothesis.ignored)
    )
    df = None
    if model.pooling and model.uncertainty:
        shares = model.pooling.missing_share(model.uncertainty.errors).reshape(
            model.estimates.shape
        )
        own = shares[..., hypothesis.dropped]
        df = model.pooling.degrees_of_freedom(np.nanmean(own)) if joint[0] > above[0] else None
    return joint[0] - above[0], joint[1] - above[1], "Wald", df


def wald_statistic(model: Result, positions: Indices) -> tuple[int, float]:
    assert model.uncertainty is not None
    kept = [at for at in positions.tolist() if model.schema.names[at] not in model.aliased_names]
    classes = model.compared_classes if model.distribution.by_class else [0]
    places = np.array([row * len(model.names) + at for row in classes for at in kept], np.intp)
    return len(places), model.uncertainty.take(places).wald(model.estimates.ravel()[places])


def p_value_of_terms(larger: Result, smaller: Result | None, terms: Sequence[Term]) -> float:
    """The p-value of the terms that only the larger of two fits has.

    It is that of the likelihood ratio, or Wald's if the smaller fit is not given.
    """
    spans = (larger.schema.places[larger.schema.terms.index(term)] for term in terms)
    own = _Hypothesis("", np.r_[*spans], np.empty(0, np.intp))
    if larger.uncertainty is None:
        return np.nan
    df, statistic, test, residual_df = _wald(larger, own)
    if smaller and larger.method == smaller.method == "ml":
        statistic = _deviance(larger, smaller.statistics.loss - larger.statistics.loss)
    return _test_result(larger, df, statistic, test, _residual_df(larger, own, residual_df))[2]


def compare(one: ModelFrame, other: ModelFrame) -> "pd.Series[Any]":
    for each in one.model, other.model:
        require_likelihood(each, "likelihood-ratio test")
        if each.method != "ml":
            raise OddsmithError("Only maximum-likelihood fits can be compared. Use term_tests().")
    is_one_family = one.outcome.family == other.outcome.family
    if one.model.target == other.model.target and not (
        is_one_family and one.family.link == other.family.link
    ):
        raise OddsmithError(
            f"The two models differ in their {'link' if is_one_family else 'family'}, so neither "
            "is nested in the other. Compare their AIC, or their validated performance."
        )
    inner, outer = sorted(
        (one, other), key=lambda s: s.family.variance_components - s.model.residual_df
    )
    smaller, larger = inner.model, outer.model
    spreads = outer.family.variance_components - inner.family.variance_components
    is_alike = smaller.distribution == (outer.family.rowwise if spreads > 0 else outer.family)
    is_alike &= spreads > 0 or smaller.roles.sets == larger.roles.sets
    if not is_alike or _digest(inner) != _digest(outer):
        raise OddsmithError(
            "The two models differ in their target, rows or weights. Fit both to the same ones, "
            "leaving out first any row with a gap in either's columns."
        )
    with computing():
        _require_nested(inner, outer)
    df = round(smaller.residual_df - larger.residual_df) * larger.equations
    deviance = _deviance(larger, smaller.statistics.loss - larger.statistics.loss)
    result = _test_result(larger, df + spreads, deviance, "likelihood ratio")
    if spreads:  # A variance of zero is on the boundary (Self and Liang, 1987).
        p_value = (result[2] + (float(special.chdtrc(df, deviance)) if df else 0.0)) / 2
        is_same = not df and larger.random_intercept and not larger.random_intercept.sd
        result = *result[:2], 1.0 if is_same else p_value, "likelihood ratio, on the boundary"
    return pd.Series(result, _COLUMNS)


def _digest(frame: ModelFrame) -> int:
    """A hash of which rows are used, with their outcomes and weights."""
    outcome = frame.model.outcome

    def of(used: Rows) -> int:
        rows = used.one_outcome_each()
        keys, weights = rows.positions().astype(np.uint64), rows.weight_values()
        for values in (
            *np.atleast_2d(outcome.response(rows.target)),
            np.ones(1) if weights is None else weights,
        ):
            keys = scrambled(keys) + bits(values)
        return int(scrambled(keys).sum())

    return frame.parts.reduce(of, add) % 2**64


def _require_nested(inner: ModelFrame, outer: ModelFrame) -> None:
    """The larger model must match any prediction of the smaller, so a random one is tried."""
    design, schema, roles = inner.encoded.design, inner.model.schema, inner.model.roles
    mix = np.random.default_rng(0).uniform(1, 2, design.width) / design.spread
    mix[0] -= mix @ design.center
    coefficients = design.placed(mix, len(schema.names))

    def predicted(rows: Rows) -> Rows:
        values = schema.predictor(Reader(roles.cleaned(rows.table)), coefficients)
        if offset := roles.offset_column(rows.table):
            values += offset.numbers()
        return Rows(rows.table, NumberColumn("", None, values), offset=rows.offset)

    # The rows again, with the columns of both.
    offsets = [Numeric(name, 0.0) for name in roles.offset.columns] if roles.offset else []
    both = replace(outer.model, schema=Schema([*outer.model.schema.terms, *schema.terms, *offsets]))
    both = replace(both, statistics=replace(both.statistics, incomplete=0))
    used = np.concatenate(outer.parts.reduce(lambda rows: [rows.positions()], add))
    parts = filtered(
        ModelFrame(both, outer.source).parts, lambda rows: np.isin(rows.positions(), used)
    )
    wide = outer.model.schema
    wide = wide.changed(intercept=wide.has_constant, cuts=None)
    linear = Outcome("", "linear")
    data = ModelFrame.before_fit(parts.map(predicted), linear, roles, outer.spec, wide).encoded
    left = solve(data, LINEAR, Penalty.none(data.design.width)).loss
    if left > 1e-16 * data.total(lambda batch: batch.response @ batch.response, add):
        raise OddsmithError(
            "Neither model is nested in the other, so a likelihood-ratio test does not apply. "
            "Compare their AIC, or their validated performance."
        )
