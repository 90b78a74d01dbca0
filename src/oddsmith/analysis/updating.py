"""A model from another's predictor: recalibrated to new rows, or shrunk for its overfitting."""

from dataclasses import replace
from typing import Any

import numpy as np

from oddsmith.analysis.study import Study
from oddsmith.analysis.validation import validate
from oddsmith.design.arrays import Floats
from oddsmith.errors import OddsmithError, quietly, warn
from oddsmith.fitting.baseline import with_baseline
from oddsmith.fitting.points import with_whole_points
from oddsmith.fitting.run import fit_model
from oddsmith.fitting.training import Training
from oddsmith.fitting.usable import rows_for
from oddsmith.protocol import Data
from oddsmith.result.cautions import on_errors, on_missing_errors, on_sample_size
from oddsmith.result.record import Statistics
from oddsmith.result.result import Result
from oddsmith.spec import Spec, Unseen, require
from oddsmith.tables.columns import NumberColumn
from oddsmith.tables.table import table_of_columns
from oddsmith.terms.kinds.numbers import Numeric
from oddsmith.terms.rows import Rows
from oddsmith.terms.schema import Schema
from oddsmith.wording import count


def recalibrate(model: Result, source: Any, slope: bool, unseen: Unseen) -> Result:
    _require_one_line(model, "Recalibration")
    notes: list[str] = []
    parts = rows_for(model, source, notes)
    if notes:
        warn(" ".join(notes))
    line = _line(model, parts, None if slope else 1.0, unseen)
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
    done = _rescaled(model, line, factor, f"recalibrated to {count(line.rows, 'row')}: {how}")
    return _finished(replace(done, prior=None), source)


def shrink(study: Study, factor: float | None, resamples: int, seed: int) -> Result:
    """Every slope times the validated calibration slope, and the intercept fitted again."""
    _require_one_line(model := study.model, "Shrinkage")
    basis = "as asked"
    if factor is None:
        validation = validate(study, "auto", resamples, 10, seed, None, None)
        factor, basis = min(validation.calibration_slope, 1.0), f"by {validation.description}"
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
    line = _line(model, study.training.parts, factor, "average")
    done = _rescaled(model, line, factor, f"shrunk by a factor of {factor:.4g}, {basis}")
    if model.prior:  # The intercept was fitted to the sample again.
        estimates = done.estimates + model.prior.shift * (np.arange(len(done.estimates)) == 0)
        done = replace(done, estimates=estimates, prior=replace(model.prior, loss=None))
    return _finished(done, study.source)


def _finished(model: Result, source: Any) -> Result:
    return with_baseline(
        with_whole_points(model) if model.scale and model.scale.whole else model, source
    )


def _require_one_line(model: Result, what: str) -> None:
    family = model.distribution
    if family.unit != "row" or family.by_class or not model.schema.intercept:
        raise OddsmithError(
            f"{what} is for a plain logistic or linear model that has an intercept."
        )


def _line(model: Result, parts: Data[Rows], factor: float | None, unseen: Unseen) -> Result:
    """The fit of the outcome to the model's predictor, whose slope may be held at a `factor`."""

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

    training = Training.of(parts.map(predicted), Schema([] if factor else [Numeric("x", 0.0)]))
    classes = training.census.outcomes.target.labels().counts()[:-1]
    if model.distribution.has_classes and np.count_nonzero(classes) < 2:
        raise OddsmithError("These rows have only one outcome. Give rows of both.")
    with quietly():
        return fit_model(training, model.outcome, model.roles, Spec(l2=0.0, weighting="frequency"))


def _rescaled(model: Result, line: Result, factor: float, how: str) -> Result:
    estimates = factor * model.estimates
    estimates[0] += line.estimates[0]
    return derived(model, estimates, line.statistics, f"{model.derivation or 'fitted'}; then {how}")


def derived(model: Result, estimates: Floats, statistics: Statistics, how: str) -> Result:
    settings = replace(model.settings, covariance=None, clusters=None, strata=None, survey=False)
    # What was said of the coefficients' errors and of its own rows no longer holds.
    stale = {*on_sample_size(model), *on_missing_errors(model)}
    done = replace(
        model,
        estimates=estimates,
        uncertainty=None,
        derivation=how,
        curvature=None,
        settings=settings,
        statistics=statistics,
        pooling=None,
        tuning=None,
        threshold_choice=None,
    )
    return replace(
        done, notes=(*(note for note in model.notes if note not in stale), on_errors(done))
    )
