"""Intervals and tests that come from refitting under a constraint."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress
from operator import add
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from oddsmith.analysis.profiles import Profile, profile_ends
from oddsmith.analysis.sharing import sharing_passes
from oddsmith.analysis.study import Study, require_errors
from oddsmith.design.arrays import Indices
from oddsmith.errors import ConvergenceError, OddsmithError
from oddsmith.families import LINEAR
from oddsmith.fitting.encoding import dataset
from oddsmith.fitting.training import Training
from oddsmith.fitting.usable import rows_for
from oddsmith.penalties import Penalty
from oddsmith.result.result import Result
from oddsmith.solvers.finish import intercept_only
from oddsmith.solvers.passes.dataset import Dataset, Source
from oddsmith.solvers.passes.workers import computing
from oddsmith.solvers.solve import solve
from oddsmith.solvers.tuning.folds import bits, scrambled
from oddsmith.spec import require_level
from oddsmith.tables.columns import NumberColumn
from oddsmith.terms.kinds.numbers import Numeric
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows
from oddsmith.terms.schema import Schema

_VERDICT = ["df", "statistic", "p_value", "test"]


def profile_intervals(study: Study, level: float) -> pd.DataFrame:
    require_level(level)
    _require_likelihood(model := study.model, "profile intervals")
    frame = model.coefficients(level)[["estimate", "lower", "upper"]].copy()
    if not model.distribution.quadratic:  # For a linear model, t is the profile.
        rows = [(at,) for at in model.compared_classes] if model.distribution.by_class else [()]
        places = [(*row, column) for row in rows for column in range(len(model.names))]
        # The intercept of these models is not the one that maximises their likelihood.
        unasked = model.method == "firth" and model.settings.as_requested().get("firth") is not True
        first = model.schema.intercept if unasked or model.prior else 0
        wanted = frame["lower"].notna().to_numpy() & [place[-1] >= first for place in places]
        ends = np.full((len(places), 2), np.nan)
        with computing():
            ends[wanted] = profile_ends(study, list(compress(places, wanted)), level)
        frame[["lower", "upper"]] = ends
    if model.distribution.has_classes:
        with np.errstate(over="ignore"):
            frame[["odds_ratio", "odds_ratio_lower", "odds_ratio_upper"]] = np.exp(frame.to_numpy())
    return frame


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


def term_tests(study: Study) -> pd.DataFrame:
    """Type II: a term is tested beside all others but the interactions that hold it."""
    require_errors(model := study.model, "tests")
    hypotheses = list(_hypotheses(model))
    if model.settings.covariance:
        found = [_wald(model, each) for each in hypotheses]
    else:
        with computing():
            data, size = study.data, study.estimate.coefficients.size
        test = _ratio if model.method == "ml" else _penalized
        found = sharing_passes(
            lambda parts, each: test(study, data.over(parts), each),
            data.parts,
            hypotheses,
            size,
            "Testing terms",
        )
    names = pd.Index([each.name for each in hypotheses], name="term")
    return pd.DataFrame([_verdict(model, *each) for each in found], names, _VERDICT)


def _verdict(model: Result, df: int, statistic: float, test: str) -> tuple[int, float, float, str]:
    """`statistic` is on the scale of chi-squared."""
    if not df:
        return 0, np.nan, np.nan, test
    if np.isfinite(model.test_df):
        test = "F" if test == "likelihood ratio" else f"{test} F"
        return df, statistic / df, float(special.fdtrc(df, model.test_df, statistic / df)), test
    return df, statistic, float(special.chdtrc(df, statistic)), test


def _deviance(model: Result, rise_in_loss: float) -> float:
    dispersion = model.dispersion
    return max(2 * rise_in_loss, 0.0) / dispersion if dispersion else np.inf


def _ratio(study: Study, data: Source, hypothesis: _Hypothesis) -> tuple[int, float, str]:
    def fit(positions: Indices) -> tuple[int, float]:
        if not len(positions):
            return 0, intercept_only(data.select(positions), study.family)[1]
        estimate = study.estimate
        if len(positions) < len(study.model.names):
            some = data.select(np.flatnonzero(np.isin(data.design.positions, positions)))
            estimate = solve(some.redesigned(_renumbered), study.family, Penalty(0.0 * positions))
        return len(positions) - len(estimate.aliased), estimate.loss

    larger = np.setdiff1d(np.arange(len(study.model.names)), hypothesis.ignored)
    (rank, loss), (less, worse) = fit(larger), fit(np.setdiff1d(larger, hypothesis.dropped))
    df = (rank - less) * study.model.equations
    return df, _deviance(study.model, worse - loss), "likelihood ratio"


def _renumbered(part: Dataset) -> Dataset:
    """As if its columns were all that the model has."""
    places = np.argsort(np.argsort(part.design.positions))
    return part.with_design(replace(part.design, positions=places))


def _penalized(study: Study, data: Source, hypothesis: _Hypothesis) -> tuple[int, float, str]:
    """Both fits keep the whole model's penalty, or their likelihoods could not be compared."""
    profile, deviances = Profile.of(study, data), []
    values = np.full(study.estimate.coefficients.shape, np.nan)
    for positions in hypothesis.ignored, hypothesis.dropped:
        values[..., positions] = 0.0
        try:
            deviances.append(profile.deviance(profile.held(values, 0 * profile.best))[0])
        except ConvergenceError:
            deviances.append(np.nan)
    df = len(np.setdiff1d(hypothesis.dropped, study.estimate.aliased)) * study.model.equations
    return df, max(deviances[1] - deviances[0], 0.0), "penalised likelihood ratio"


def _wald(model: Result, hypothesis: _Hypothesis) -> tuple[int, float, str]:
    """The part of the joint statistic with the interactions that those alone do not give."""
    joint, above = (
        wald_statistic(model, each)
        for each in (np.union1d(hypothesis.dropped, hypothesis.ignored), hypothesis.ignored)
    )
    return joint[0] - above[0], joint[1] - above[1], "Wald"


def wald_statistic(model: Result, positions: Indices) -> tuple[int, float]:
    assert model.uncertainty is not None
    kept = [at for at in positions.tolist() if model.schema.names[at] not in model.aliased_names]
    classes = model.compared_classes if model.distribution.by_class else [0]
    places = np.array([row * len(model.names) + at for row in classes for at in kept], np.intp)
    return len(places), model.uncertainty.take(places).wald(model.estimates.ravel()[places])


def compare(one: Study, other: Study) -> "pd.Series[Any]":
    for each in one.model, other.model:
        _require_likelihood(each, "likelihood-ratio test")
        if each.method != "ml":
            raise OddsmithError("Only maximum-likelihood fits can be compared. Use term_tests.")
    inner, outer = sorted((one, other), key=lambda s: len(s.model.names) - len(s.model.aliased))
    smaller, larger = inner.model, outer.model
    if smaller.distribution != larger.distribution or _digest(inner) != _digest(outer):
        raise OddsmithError(
            "The two models differ in their target, rows or weights. Fit both to the same ones, "
            "leaving out first any row with a gap in either's columns."
        )
    with computing():
        _require_nested(inner, outer)
    df = round(smaller.residual_df - larger.residual_df) * larger.equations
    deviance = _deviance(larger, smaller.statistics.loss - larger.statistics.loss)
    verdict = _verdict(larger, df, deviance, "likelihood ratio")
    return pd.Series(verdict, _VERDICT)


def _digest(study: Study) -> int:
    """Of which rows are used, with their outcomes and weights."""
    outcome = study.model.outcome

    def of(used: Rows) -> int:
        rows = used.one_outcome_each()
        keys, weights = rows.positions().astype(np.uint64), rows.weight_values()
        for values in (
            *np.atleast_2d(outcome.response(rows.target)),
            np.ones(1) if weights is None else weights,
        ):
            keys = scrambled(keys) + bits(values)
        return int(scrambled(keys).sum())

    return study.training.parts.reduce(of, add) % 2**64


def _require_nested(inner: Study, outer: Study) -> None:
    """Nested means that the larger model can match any prediction of the smaller, such as this."""
    design, schema, roles = inner.data.design, inner.model.schema, inner.model.roles
    mix = np.random.default_rng(0).uniform(1, 2, design.width) / design.spread
    mix[0] -= mix @ design.center
    coefficients = design.placed(mix, design.width)

    def predicted(rows: Rows) -> Rows:
        values = schema.predictor(Reader(roles.cleaned(rows.table)), coefficients)
        if offset := roles.offset_column(rows.table):
            values += offset.numbers()
        return Rows(rows.table, NumberColumn("", None, values), offset=rows.offset)

    # The rows again, with the columns of both.
    offsets = [Numeric(name, 0.0) for name in roles.offset.columns] if roles.offset else []
    both = replace(outer.model, schema=Schema([*outer.model.schema.terms, *schema.terms, *offsets]))
    parts = outer.without_gaps(rows_for(both, outer.source, []))
    training = Training.of(parts.map(predicted), outer.model.schema)
    data = dataset(training, Outcome("", "linear"), outer.spec)
    left = solve(data, LINEAR, Penalty(np.zeros(data.design.width))).loss
    if left > 1e-16 * data.total(lambda batch: batch.response @ batch.response, add):
        raise OddsmithError(
            "Neither model is nested in the other, so a likelihood-ratio test does not apply. "
            "Compare their AIC, or their validated performance."
        )


def _require_likelihood(model: Result, what: str) -> None:
    require_errors(model, what)
    if model.settings.covariance:
        raise OddsmithError(
            f"A model with robust errors supports no {what}, as its likelihood is not trusted. Use "
            "coefficients and term_tests, which are Wald's."
        )
