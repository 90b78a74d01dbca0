"""Recalibrating a model to new rows, or shrinking it for its overfitting, on its own link."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from operator import add

import numpy as np
from scipy.optimize import brentq
from scipy.special import logit

from oddsmith.analysis.evaluation import warn_if_oversampled
from oddsmith.analysis.validation import validate
from oddsmith.errors import OddsmithError, quietly, warn
from oddsmith.fitting.baseline import with_baseline, with_population_baseline
from oddsmith.fitting.combinations import check_population_rate
from oddsmith.fitting.fit import fit_frame
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.scorecard import with_whole_points
from oddsmith.fitting.scoring import as_cases, own_scores, weight_and_loss
from oddsmith.io.columns import NumberColumn
from oddsmith.io.table import table_of_columns
from oddsmith.linalg.arrays import Floats
from oddsmith.options import Spec, require
from oddsmith.options.entry import SHARE
from oddsmith.result.cautions import no_errors
from oddsmith.result.record import Baseline, Statistics
from oddsmith.result.result import Result
from oddsmith.result.training_rows import inherited_sketch
from oddsmith.terms.kinds.numbers import Numeric
from oddsmith.terms.rows import Rows
from oddsmith.terms.schema import Schema
from oddsmith.util.wording import count

_EARLIER = " before the model was adjusted"
# The most by which an intercept is moved to give a mean risk.
_FURTHEST = 100.0
_TO_A_MEAN = "calibrated to a mean risk of"


def recalibrate(frame: ModelFrame, slope: bool) -> Result:
    _require_one_line(frame, "Recalibration")
    frame.warn_of_rows(needs_weights=True)
    if frame.model.prior and not frame.population:
        warn_if_oversampled(frame.model, frame.mean_response)
    line = _line(frame, None if slope else 1.0, frame.population)
    intercept, factor = line.estimates[0], line.estimates[1] if slope else 1.0
    if not factor > 0 or line.method != "ml":
        raise OddsmithError(
            f"On these rows the calibration slope is {factor:.3g}, so they are too few or the "
            "model does not rank them. Give more rows, or use slope=False."
        )
    how = (
        f"its predictor times {factor:.4g}, plus {intercept:.4g}"
        if slope
        else f"{intercept:.4g} added to its intercept"
    )
    return _rescaled(frame, line, factor, f"recalibrated to {count(frame.count, 'row')}: {how}")


def with_mean_risk(frame: ModelFrame, wanted: float) -> Result:
    """With the intercept that gives the rows this mean risk."""
    SHARE.require("mean_risk", wanted)
    _require_one_line(frame, "Recalibration")
    model, link = frame.model, frame.family.link
    if not frame.family.has_event:
        raise OddsmithError("mean_risk= is for a model of two classes. Leave it out.")
    frame.warn_of_rows(needs_weights=True)

    population = frame.population

    def predicted(used: Rows) -> tuple[Floats, Floats]:
        rows = as_cases(model.outcome, population, used)
        weights = rows.weight_values()
        predictor = model.predictor(rows.table, frame.unseen)
        return predictor, np.ones(len(predictor)) if weights is None else weights

    parts = frame.parts.map(predicted).kept()
    total = parts.reduce(lambda part: part[1].sum(), add)

    def mean_risk(shift: float) -> float:
        with np.errstate(all="ignore"):
            return float(parts.reduce(lambda e: link.mean(e[0] + shift) @ e[1], add) / total)

    if model.prior and not population:
        _warn_if_scored_as_the_sample(model, mean_risk(0), mean_risk(-model.prior.shift))
    if not mean_risk(-_FURTHEST) < wanted < mean_risk(_FURTHEST):
        raise OddsmithError(f"No intercept gives these rows a mean risk of {wanted:g}. Check both.")
    shift = brentq(lambda each: mean_risk(each) - wanted, -_FURTHEST, _FURTHEST, xtol=1e-13)
    how = f"{_TO_A_MEAN} {100 * wanted:.4g}% on {count(frame.count, 'row')}"
    if population:
        how += f", weighted to an event rate of {100 * population[0]:.4g}%"
    if (scale := model.scale) and scale.whole:
        points = round(-shift * scale.factor)
        shift = -points / scale.factor
        how += f": {points} added to its base points, which gives {100 * mean_risk(shift):.4g}%"
    else:
        how += f": {shift:.4g} added to its intercept"
    estimates, statistics = model.estimates.copy(), replace(model.statistics, is_outdated=True)
    estimates[0] += shift
    done = derived(model, estimates, statistics, f"{model.derivation or 'fitted'}; then {how}")
    prior = model.prior and replace(model.prior, shift=model.prior.shift + shift)
    done = replace(done, prior=prior, baseline=_shifted(model.baseline, shift))
    return _with_threshold_of(model, done, 1.0)


def was_given_its_mean(derivation: str | None) -> bool:
    """Whether `with_mean_risk` is among the steps, which a model file keeps only as this text."""
    return _TO_A_MEAN in (derivation or "")


def _warn_if_scored_as_the_sample(model: Result, corrected: float, as_drawn: float) -> None:
    """Rows of the population average its rate, and the sample's average theirs if uncorrected."""
    assert model.prior is not None
    drawn, wanted = float(np.sum(model.seen.mean_response)), model.prior.population_rate
    if abs(logit(as_drawn) - logit(drawn)) < abs(logit(corrected) - logit(wanted)):
        warn(
            "These rows score like the over-sampled training rows, so their mean risk is not the "
            "population's. If they were sampled so, give "
            f"population_rate={wanted:g}, which needs their outcomes."
        )


def is_the_sample(frame: ModelFrame) -> bool:
    """Whether these are the over-sampled training rows, with the outcomes that show it."""
    with suppress(OddsmithError):  # They may have none.
        return frame.population is not None
    return False


def _shifted(baseline: Baseline | None, shift: float) -> Baseline | None:
    if baseline is None:
        return None
    scores = (
        replace(
            each,
            cuts=tuple(cut + shift for cut in each.cuts),
            low=each.low + shift,
            high=each.high + shift,
        )
        for each in baseline.scores
    )
    return replace(baseline, scores=tuple(scores), population=_shifted(baseline.population, shift))


def shrink(frame: ModelFrame, factor: float | None, resamples: int, seed: int) -> Result:
    """Every slope times the validated calibration slope, and the intercept fitted again."""
    _require_one_line(frame, "Shrinkage")
    basis = "as asked"
    if factor is None:
        slope, basis = (
            _heuristic_slope(frame.model)
            if frame.roles.offset
            else _validated_slope(frame, resamples, seed)
        )
        factor = min(slope, 1.0)
        if not factor > 0:
            raise OddsmithError(
                "On held-out rows the model predicts nothing, so shrinkage would leave none of it."
            )
    require(
        isinstance(factor, float | int) and 0 < factor <= 1,
        "factor",
        factor,
        "a number above 0, up to 1",
    )
    return _rescaled(
        frame, _line(frame, factor, None), factor, f"shrunk by a factor of {factor:.4g}, {basis}"
    )


def _validated_slope(frame: ModelFrame, resamples: int, seed: int) -> tuple[float, str]:
    validation = validate(frame, "auto", resamples, 10, seed, None, None)
    slope = validation.calibration_slope
    if frame.outcome.link:  # The slope is of log odds, so is not 1 even on the training rows.
        slope /= float(validation.table["apparent"]["calibration_slope"])
    return slope, f"by {validation.description}"


def _heuristic_slope(model: Result) -> tuple[float, str]:
    """Van Houwelingen and le Cessie's: 1 less the slopes' count over their chi-squared.

    A calibration slope is that of the whole predictor. An offset is part of that and is never
    overfitted, so it would hide how much the slopes are.
    """
    complete = model.of_complete_rows
    statistics, family = complete.statistics, complete.distribution
    if model.uncertainty is None or not model.has_likelihood:
        raise OddsmithError(
            "With an offset, the factor comes from the likelihood of a plain fit, which this model "
            "is not. Give the factor."
        )
    fitted, null = (
        family.log_likelihood(loss, statistics.total_weight)
        for loss in (statistics.loss, statistics.null_loss)
    )
    slopes = len(complete.names) - len(complete.aliased) - 1
    slope = 1 - slopes / (2 * (fitted - null)) if fitted > null else 0.0
    return slope, "from its likelihood-ratio statistic"


def _require_one_line(frame: ModelFrame, what: str) -> None:
    model, family = frame.model, frame.family
    if family.unit != "row" or family.by_class or not model.schema.intercept:
        raise OddsmithError(
            f"{what} is for a plain logistic or linear model, or one for counts, that has an "
            "intercept."
        )
    if frame.rate is not None:
        check_population_rate(model.outcome)


def _line(
    frame: ModelFrame, factor: float | None, population: tuple[float, float] | None
) -> Result:
    """The fit of the outcome to the model's predictor, whose slope may be held at a `factor`.

    The rows are weighted to any `population`. Otherwise it is corrected afterwards, as a fit is.
    """
    model, unseen = frame.model, frame.unseen

    def predicted(rows: Rows) -> Rows:
        count, offset = rows.table.rows, rows.offset_values()
        with quietly():
            values = model.predictor(rows.table, unseen, np.zeros(count))
        table = replace(
            table_of_columns([NumberColumn("x", None, values)], count),
            positions=rows.table.positions,
            part=rows.table.part,
        )
        held = (factor or 0.0) * values + (0.0 if offset is None else offset)
        return Rows(
            table, rows.target, rows.weights, NumberColumn("", None, held), others=rows.others
        )

    parts = frame.parts.map(predicted)
    if population:
        parts = parts.map(partial(as_cases, model.outcome, population))
    rate = frame.population[0] if frame.population and not population else None
    spec = Spec(l2=0.0, weighting="frequency", population_rate=rate)
    schema = Schema([Numeric("x", 0.0)] if factor is None else [])
    line = ModelFrame.before_fit(parts, model.outcome, model.roles, spec, schema)
    if model.outcome.target_classes:
        if np.count_nonzero(line.targets.target.labels().counts()[:-1]) < 2:
            raise OddsmithError("These rows have only one outcome. Give rows of both.")
    elif line.mean_response == line.family.lowest:
        raise OddsmithError(f"Every outcome is {line.family.lowest:g} here. Give more rows.")
    with quietly():
        return fit_frame(line)


def _rescaled(frame: ModelFrame, line: Result, factor: float, how: str) -> Result:
    model, estimates = frame.model, factor * frame.model.estimates
    estimates[0] += line.estimates[0]
    # The model's own statistics are of the rows as they were drawn, beside the intercept alone.
    null = _line(frame, 0.0, None)
    incomplete, spreads = model.statistics.incomplete * frame.is_own, model.statistics.spreads
    statistics = replace(null.statistics, incomplete=incomplete, spreads=spreads)
    done = derived(model, estimates, statistics, f"{model.derivation or 'fitted'}; then {how}")
    done = with_whole_points(done) if done.scale and done.scale.whole else done
    done = _with_threshold_of(model, _with_losses(replace(done, prior=null.prior), frame), factor)
    done = _with_ranges_of(model, with_baseline(done, frame.parts))
    return with_population_baseline(done, frame.parts) if frame.population else done


def _with_threshold_of(first: Result, model: Result, factor: float) -> Result:
    """A rule for a rate chose which rows to call events, and they keep their order.

    One for costs chose a risk, which is now right.
    """
    if not (choice := first.threshold_choice):
        return model
    if choice.rule == "miss_cost":
        return replace(model, threshold=1 / (1 + choice.value))
    link, cut = first.distribution.link, np.float64(first.threshold)
    same_rows = link.mean(_middle(model) + factor * (link.predictor(cut) - _middle(first)))
    choice = replace(choice, source=choice.source.removesuffix(_EARLIER) + _EARLIER)
    return replace(model, threshold=float(same_rows), threshold_choice=choice)


def _with_ranges_of(first: Result, model: Result) -> Result:
    """The slopes come from the first model's rows, so their ranges count as seen too."""
    if first.baseline is None or model.baseline is None:
        return model
    columns = dict(model.baseline.columns)
    for name in columns.keys() & first.baseline.columns.keys():
        own, earlier = columns[name], first.baseline.columns[name]
        columns[name] = replace(
            own, low=min(own.low, earlier.low), high=max(own.high, earlier.high)
        )
    return replace(model, baseline=replace(model.baseline, columns=columns))


def _with_losses(model: Result, frame: ModelFrame) -> Result:
    scored = frame.parts.map(partial(own_scores, model, None))
    statistics = replace(model.statistics, loss=float(weight_and_loss(model, scored)[1]))
    if prior := model.prior:
        corrected = scored.map(lambda rows: replace(rows, predictor=rows.predictor + prior.shift))
        model = replace(
            model, prior=replace(prior, loss=float(weight_and_loss(model, corrected)[1]))
        )
    return replace(model, statistics=statistics)


def _middle(model: Result) -> float:
    """The predictor of a reference row. For a card it is the mean, which rounding leaves alone."""
    bins = model.schema.bins.items()
    parts = (
        model.estimates[at] * np.average(each.values[:-1], weights=each.sizes) for at, each in bins
    )
    return float(model.estimates[0] + sum(parts))


def derived(model: Result, estimates: Floats, statistics: Statistics, how: str) -> Result:
    """The model with other coefficients, and without all that held only for its own fit."""
    settings = replace(model.settings, covariance=None, clusters=None, strata=None, survey=False)
    totals = {name: getattr(statistics, name) for name in ("rows", "total_weight", "mean_response")}
    done = replace(
        model,
        estimates=estimates,
        uncertainty=None,
        derivation=how,
        curvature=None,
        settings=settings,
        statistics=replace(statistics, sketch=inherited_sketch(model)),
        pooling=None,
        tuning=None,
        threshold_choice=None,
        gaps=model.gaps and replace(model.gaps, **totals),
    )
    lasting = [note for note in model.typed_notes if note.outlives_the_fit]
    return replace(done, typed_notes=(*lasting, no_errors(done)))
