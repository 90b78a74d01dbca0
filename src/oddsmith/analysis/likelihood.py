"""Intervals and tests that come from refitting under a constraint."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import add
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from oddsmith.analysis.study import Study, require_errors
from oddsmith.design.arrays import Floats, Indices
from oddsmith.errors import ConvergenceError, OddsmithError
from oddsmith.families import LINEAR
from oddsmith.fitting.encoding import dataset
from oddsmith.fitting.training import Training
from oddsmith.fitting.usable import rows_for
from oddsmith.penalties import ElasticNet, Penalty
from oddsmith.progress import progress_bar
from oddsmith.result.result import Result
from oddsmith.solvers.finish import intercept_only
from oddsmith.solvers.firth import FirthObjective
from oddsmith.solvers.newton.loop import IllConditioned, Start, minimize
from oddsmith.solvers.objective import Objective
from oddsmith.solvers.passes.workers import computing
from oddsmith.solvers.shrinkage import ShrunkObjective
from oddsmith.solvers.solve import solve
from oddsmith.solvers.tuning.folds import bits, scrambled
from oddsmith.spec import require_level
from oddsmith.tables.columns import NumberColumn
from oddsmith.terms.kinds.numbers import Numeric
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows
from oddsmith.terms.schema import Schema

_MOST_PROFILE_STEPS = 60


class _Profile:
    """The best objective with some of the user's coefficients held at given values."""

    def __init__(self, study: Study, centred: bool) -> None:
        kept = np.flatnonzero(~np.isin(study.data.design.positions, study.estimate.aliased))
        data = study.data.select(kept)
        # The user's intercept is a coefficient of its own only if no column is centred.
        self._data = data if centred else data.uncentered()
        kind = FirthObjective if study.model.method == "firth" else Objective
        objective = kind.of(self._data, study.family)
        if shrinkage := study.estimate.shrinkage:
            objective = replace(ShrunkObjective.of(self._data, study.family), shrinkage=shrinkage)
        self._objective = replace(objective, exact=True)
        self.lowest = self._objective.evaluate(
            self.working(study.estimate.coefficients), None
        ).value

    def working(self, user: Floats) -> Floats:
        return self._data.design.working(user)

    def held(self, values: Floats, start: Floats) -> tuple[float, Floats, Floats]:
        """Twice the rise in the objective, its gradient, and where it is.

        NaN leaves a value free.
        """
        design = self._data.design
        values = values[..., design.positions]
        bounds = (np.where(np.isnan(values), end, values) for end in (-np.inf, np.inf))
        penalty = ElasticNet(np.zeros(design.width), np.zeros(design.width), *bounds)
        optimum = minimize(self._objective.under(penalty), Start(penalty.feasible(start)))
        point = self._objective.evaluate(optimum.coefficients, None)
        gradient = design.placed(point.gradient, len(values.T) + design.positions.max())
        return max(2 * (point.value - self.lowest), 0.0), gradient, optimum.coefficients


def profile_intervals(study: Study, level: float) -> pd.DataFrame:
    require_level(level)
    _require_likelihood(model := study.model, "profile intervals")
    table = model.coefficients(level)
    ends = table[["lower", "upper"]].to_numpy(copy=True)  # For a linear model, t is the profile.
    if not model.distribution.quadratic:
        width, reach = len(model.names), special.ndtri((1 + level) / 2)
        rows = model.compared_classes if model.distribution.by_class else [None]
        places = [(row, column) for row in rows for column in range(width)]
        with computing(), progress_bar("Profiling", len(places), None) as advance:
            profiles = [_Profile(study, centred) for centred in (False, True)]
            for at, (row, column) in enumerate(places):
                refitted = (
                    model.method == "firth"
                    and model.settings.as_requested().get("firth") is not True
                ) or model.prior
                if np.isnan(ends[at, 0]) or (refitted and column < model.schema.intercept):
                    ends[at] = np.nan
                else:
                    profile = profiles[column >= model.schema.intercept]
                    ends[at] = [_end(study, profile, row, column, side * reach) for side in (-1, 1)]
                advance(None)
    frame = pd.DataFrame(ends, table.index, ["lower", "upper"])
    frame.insert(0, "estimate", table["estimate"])
    if model.distribution.has_classes:
        with np.errstate(over="ignore"):
            frame[["odds_ratio", "odds_ratio_lower", "odds_ratio_upper"]] = np.exp(frame.to_numpy())
    return frame


def _end(study: Study, profile: _Profile, row: int | None, column: int, reach: float) -> float:
    """Newton's method on the signed root of the deviance, which is nearly straight."""
    best, root = study.estimate.coefficients, study.estimate.root
    assert root is not None
    values, place = np.full(best.shape, np.nan), (column,) if row is None else (row, column)
    if row is not None:
        reference = study.model.classes.index(study.model.outcome.reference)  # type: ignore[arg-type]
        best, root, values[reference, column] = (
            best - best[reference],
            root - root[:, [reference]],
            0,
        )
    own = root[(slice(None), *place)]
    error, side = float(np.linalg.norm(own)), np.sign(reach)
    # Along this line the other coefficients follow as they would if the likelihood were normal.
    trend = profile.working(np.tensordot(own, root, axes=1)) / error
    inside, outside, distance = 0.0, np.inf, abs(reach)
    start, reached = profile.working(best), 0.0
    for _ in range(_MOST_PROFILE_STEPS):
        values[place] = best[place] + side * distance * error
        try:
            deviance, gradient, start = profile.held(
                values, start + side * (distance - reached) * trend
            )
        except (IllConditioned, OddsmithError):
            outside, distance = distance, (inside + distance) / 2
            continue
        found, reached = np.sqrt(deviance), distance
        inside, outside = (distance, outside) if found < abs(reach) else (inside, distance)
        step = (abs(reach) - found) * found / (side * gradient[place] * error)
        if abs(step) < 1e-5:
            return float(values[place] + side * step * error)
        fallback = min((inside + outside) / 2, 2 * distance)
        distance = (
            distance + step if inside < distance + step < min(outside, 4 * distance) else fallback
        )
    return np.nan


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
    hypotheses, rows = list(_hypotheses(model)), {}
    test = _wald if model.settings.covariance else _ratio if model.method == "ml" else _penalized
    with computing(), progress_bar("Testing terms", len(hypotheses), None) as advance:
        for hypothesis in hypotheses:
            rows[hypothesis.name] = _verdict(model, *test(study, hypothesis))
            advance(None)
    columns = ["df", "statistic", "p_value", "test"]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="term"), columns)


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


def _ratio(study: Study, hypothesis: _Hypothesis) -> tuple[int, float, str]:
    def fit(positions: Indices) -> tuple[int, float]:
        if not len(positions):
            return 0, intercept_only(study.data.select(positions), study.family)[1]
        whole = len(positions) == len(study.model.names)
        estimate = study.estimate if whole else study.refit(positions)
        return len(positions) - len(estimate.aliased), estimate.loss

    larger = np.setdiff1d(np.arange(len(study.model.names)), hypothesis.ignored)
    (rank, loss), (less, worse) = fit(larger), fit(np.setdiff1d(larger, hypothesis.dropped))
    df = (rank - less) * study.model.equations
    return df, _deviance(study.model, worse - loss), "likelihood ratio"


def _penalized(study: Study, hypothesis: _Hypothesis) -> tuple[int, float, str]:
    """Both fits keep the whole model's penalty, or their likelihoods could not be compared."""
    profile, deviances = _Profile(study, centred=True), []
    values = np.full(study.estimate.coefficients.shape, np.nan)
    for positions in hypothesis.ignored, hypothesis.dropped:
        values[..., positions] = 0.0
        try:
            deviances.append(
                profile.held(values, profile.working(0 * study.estimate.coefficients))[0]
            )
        except (IllConditioned, ConvergenceError):
            deviances.append(np.nan)
    df = len(np.setdiff1d(hypothesis.dropped, study.estimate.aliased)) * study.model.equations
    return df, max(deviances[1] - deviances[0], 0.0), "penalised likelihood ratio"


def _wald(study: Study, hypothesis: _Hypothesis) -> tuple[int, float, str]:
    """The part of the joint statistic with the interactions that those alone do not give."""
    model = study.model
    joint, above = (
        wald_statistic(model, each)
        for each in (np.union1d(hypothesis.dropped, hypothesis.ignored), hypothesis.ignored)
    )
    return joint[0] - above[0], joint[1] - above[1], "Wald"


def wald_statistic(model: Result, positions: Indices) -> tuple[int, float]:
    assert model.covariance is not None
    kept = [at for at in positions.tolist() if model.schema.names[at] not in model.aliased_names]
    classes = model.compared_classes if model.distribution.by_class else [0]
    places = [row * len(model.names) + at for row in classes for at in kept]
    errors = np.sqrt(model.covariance.diagonal()[places])
    scores = model.estimates.ravel()[places] / errors
    correlation = model.covariance[np.ix_(places, places)] / errors / errors[:, None]
    if places and not (errors.all() and np.linalg.eigvalsh(correlation)[0] > 1e-12):
        return len(places), np.nan  # Fewer clusters than coefficients.
    return len(places), float(scores @ np.linalg.solve(correlation, scores))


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
    return pd.Series(verdict, ["df", "statistic", "p_value", "test"])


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
