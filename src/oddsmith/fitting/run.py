"""Running the engine on encoded rows, by the automatic rule."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from math import prod

import numpy as np

from oddsmith.covariance.sandwich import POWERS
from oddsmith.data import Data
from oddsmith.errors import OddsmithError, SeparationError, device_memory
from oddsmith.fitting import notes
from oddsmith.fitting.assembly import Fit, model_of
from oddsmith.fitting.baseline import with_population_baseline, with_summaries
from oddsmith.fitting.curvature import with_curvature
from oddsmith.fitting.designs import require_suitable, with_design
from oddsmith.fitting.encoding import TOO_SMALL_FOR_THREADS, arranged, dataset, held_out
from oddsmith.fitting.gaps import LevelsLost, around_gaps
from oddsmith.fitting.imputation import imputed
from oddsmith.fitting.listed import with_names
from oddsmith.fitting.penalties import for_a_penalty, unit_penalty
from oddsmith.fitting.points import scaled
from oddsmith.fitting.request import Request
from oddsmith.fitting.scoring import with_scored_loss
from oddsmith.fitting.shrinking import shrunk
from oddsmith.fitting.splits import folds_for
from oddsmith.fitting.target_codes import CodedTarget, without_codes
from oddsmith.fitting.training import Training, with_training
from oddsmith.glm.penalties import Penalty
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.matrix import Process
from oddsmith.notes import Note
from oddsmith.notes.fit import WouldOverfit
from oddsmith.options import Spec
from oddsmith.result.record import Tuning
from oddsmith.result.result import Result
from oddsmith.solve.descent import Schedule, descend
from oddsmith.solve.estimate import Estimate
from oddsmith.solve.newton.loop import Progress
from oddsmith.solve.objective import MOST_FOR_A_MATRIX, Objective
from oddsmith.solve.passes.dataset import Source
from oddsmith.solve.passes.device import selected
from oddsmith.solve.solve import Separated, solve
from oddsmith.solve.tuning.folds import look_forward
from oddsmith.solve.tuning.search import tune
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.rows import Roles, Rows
from oddsmith.util.progress import progress_bar
from oddsmith.util.threads import own_threads
from oddsmith.util.wording import quote

_DESCENT_STEPS = 1000
# So few coefficients are there to be read, and a weak prior steadies them well enough.
_FEW_COEFFICIENTS = 20
# With less loss (minus the log-likelihood) than this for each coefficient, a ridge predicts better.
_LOSS_FOR_A_COEFFICIENT = 5


def fit_rows(
    given: Data[Rows], request: Request, spec: Spec, validation: Data[Rows] | None = None
) -> Result:
    """The one way from rows to a result, wherever they are."""

    def work(training: Training, outcome: Outcome) -> Result:
        if request.features:
            named = with_names(spec, training, request.predictors)
            result = fit_model(training, outcome, request.roles, named, validation)
            return with_scored_loss(result, training.parts)
        result = fit_model(training, outcome, request.roles, spec, validation, to_update=True)
        _require_known_weighting(result, training, spec)
        result = with_scored_loss(result, training.parts)
        result = with_summaries(scaled(result, spec, training), training)
        return with_population_baseline(result, training.parts)

    try:
        return with_training(given, request, spec, work)
    except CodedTarget as found:
        return fit_rows(*without_codes(given, request, found.codes), spec, validation)
    except LevelsLost:
        return fit_rows(given, request, replace(spec, missing="drop"), validation)


def _require_known_weighting(model: Result, training: Training, spec: Spec) -> None:
    census = training.census
    if spec.weighting == "auto" and census.may_be_rounded and model.uncertainty is not None:
        raise OddsmithError(
            f"The weights in {quote(model.roles.weights)} are whole numbers that average "
            f"{census.weight / census.rows:,.0f}, so as counts they would make "
            f"{census.weight:,.0f} observations, with intervals to match. For a survey's weights, "
            "give weighting='sampling' (--weighting sampling). If each row counts that many cases, "
            "give weighting='frequency'."
        )


def fit_model(
    training: Training,
    outcome: Outcome,
    roles: Roles,
    spec: Spec,
    validation: Data[Rows] | None = None,
    to_update: bool = False,
) -> Result:
    def fit(training: Training, spec: Spec, why_penalized: Note | None) -> Result:
        ruled = by_the_rule(training, outcome, roles, spec, validation, why_penalized)
        with ruled as (fit, reason, separating):
            model = with_design(model_of(fit, outcome, roles, spec, reason, separating), fit)
            return with_curvature(model, fit) if to_update else model

    require_suitable(training, outcome, spec)
    return (imputed if spec.missing == "impute" else around_gaps)(training, outcome, spec, fit)


@contextmanager
def by_the_rule(
    training: Training,
    outcome: Outcome,
    roles: Roles,
    spec: Spec,
    validation: Data[Rows] | None = None,
    why_penalized: Note | None = None,
) -> Iterator[tuple[Fit, Note | None, tuple[str, ...] | None]]:
    """The fit that the automatic rule chooses, why it has a penalty, and what separates the rows.

    A fold or a resample needs no more than this. Its threads and device last as long as the block.
    """
    _check(training, outcome, spec, validation)
    fit, separation, schema = None, None, training.schema
    if outcome.grouping:  # These take no penalty.
        spec = replace(spec, l2=0.0)
    reason = (why_penalized or notes.why_no_plain_fit(training)) if spec.is_automatic else None
    # The plain fit is blind to units, so its stand-in is too.
    standardize = True if why_penalized and spec.standardize == "auto" else spec.standardize
    # The engine checks its own results, so NumPy's warnings on trial steps would only be noise.
    tiny = max(training.count, 8 * len(schema.names)) * len(schema.names) < TOO_SMALL_FOR_THREADS
    with (
        nullcontext() if tiny and not outcome.distribution.by_class else own_threads(),
        np.errstate(all="ignore"),
        device_memory(),
        selected(spec.device if spec.on_device else None),
    ):
        if reason is None:
            try:
                fit = _fit(training, outcome, spec, validation)
                separation = fit.estimate.separation
                reason = _why_overfitted(fit, outcome, roles, spec)
            except Separated as separated:
                separation = separated.separation
                reason = notes.describe(separation, schema, outcome)
                if not spec.is_automatic:
                    remedy = notes.separation_remedy(
                        spec, bool(spec.covariance or roles.cluster or roles.sets)
                    )
                    raise SeparationError(f"{reason} {remedy}") from None
            standardize = True if standardize == "auto" else standardize
        if reason or fit is None:
            tuned = replace(spec, l2="cv", standardize=standardize)
            fit = _fit(training.whole or training, outcome, tuned, None)
        separating = notes.separating_names(separation, schema) if separation else None
        Process.has_fitted = True
        yield fit, reason, separating


def _why_overfitted(fit: Fit, outcome: Outcome, roles: Roles, spec: Spec) -> Note | None:
    """A formula, or a request for robust errors, asks about the coefficients themselves."""
    asks = spec.formula or spec.covariance or roles.cluster or spec.is_survey
    size = _size(fit.data, fit.estimate.aliased) - len(outcome.cuts or ())
    if (
        asks
        or size <= _FEW_COEFFICIENTS
        or not outcome.distribution.has_classes
        or not spec.is_automatic
    ):
        return None
    loss = fit.estimate.loss / fit.training.row_weight(spec, fit.data)
    if _LOSS_FOR_A_COEFFICIENT * size <= loss:
        return None
    return WouldOverfit(size, loss)


def _size(data: Source, aliased: Collection[int]) -> int:
    """The coefficients that a plain fit estimates."""
    return max(prod(data.shape[:-1]) - 1, 1) * (data.design.width - len(aliased))


def solved(
    training: Training,
    data: Source,
    outcome: Outcome,
    penalty: Penalty,
    spec: Spec,
    near: Floats | None = None,
    progress: Progress = lambda _: None,
) -> Estimate:
    """With a weak prior under separation, where that will do. Elsewhere it raises `Separated`."""
    # Firth's penalty is worth so many rows, whatever the scale of their sampling weights.
    unit = (
        training.row_weight(spec, data) if spec.firth is True and training.is_sampled(spec) else 1
    )
    try:
        found = solve(
            data
            if unit == 1
            else data.reweighted(lambda part: np.full(part.design.rows, 1 / unit)),
            outcome.distribution,
            penalty,
            firth=spec.firth is True,
            near=near,
            most_steps=spec.max_iter,
            progress=progress,
        )
        return found if unit == 1 else found.for_weights_times(unit)
    except Separated as separated:
        many = _size(data, separated.aliased) - len(outcome.cuts or ()) > _FEW_COEFFICIENTS
        tunes = spec.is_automatic and separated.separation.complete and many
        if tunes or not spec.firth or prod(data.shape) > MOST_FOR_A_MATRIX:
            raise
        return shrunk(training, data, outcome, penalty, spec, separated, progress)


def _check(training: Training, outcome: Outcome, spec: Spec, validation: Data[Rows] | None) -> None:
    if spec.firth is True and not outcome.distribution.has_event:
        raise OddsmithError("Firth's estimate is for logistic models. Leave firth out.")
    if spec.firth is True and len(training.schema.names) > MOST_FOR_A_MATRIX:
        raise OddsmithError(
            f"Firth's estimate takes at most {MOST_FOR_A_MATRIX:,} coefficients, and this model "
            f"has {len(training.schema.names):,}. Use l2='cv'."
        )
    if outcome.distribution.by_class and training.sample.offset is not None:
        raise OddsmithError("One offset for all the classes would cancel out. Leave it out.")
    if outcome.distribution.by_class and spec.threshold != 0.5:
        raise OddsmithError(
            "A multinomial model predicts the likeliest class. Leave threshold out."
        )
    if (spec.covariance or training.sample.cluster) and (spec.penalized or spec.firth is True):
        raise OddsmithError(
            "Robust and clustered errors are for the plain fit, with no penalty. Leave one out. To "
            "keep rows together in cross-validation, use groups."
        )
    if spec.firth is True and training.schema.has_bins:
        raise OddsmithError("Firth's estimate cannot keep points monotone. Leave firth out.")
    if spec.solver == "gd" and training.schema.has_bins:
        raise OddsmithError("Gradient descent cannot keep points monotone. Use the default solver.")
    if outcome.distribution.by_class and spec.covariance in POWERS and not training.sample.cluster:
        raise OddsmithError(
            f"{spec.covariance} is for one equation, or for clusters. For several classes, use HC1."
        )
    if validation is not None and spec.solver != "gd":
        raise OddsmithError(
            "A validation set stops gradient descent early, and the default solver has no use for "
            "one. Use solver='gd', or leave it out and evaluate on it afterwards."
        )


def _fit(training: Training, outcome: Outcome, spec: Spec, validation: Data[Rows] | None) -> Fit:
    if spec.penalized:
        plain, training = training.schema, for_a_penalty(training, spec)
        training = training if training.schema is plain else replace(training, ready=None)
    data = arranged(dataset(training, outcome, spec), training, outcome, spec)
    family = outcome.distribution
    unit = unit_penalty(data, training, spec, spec.penalized)
    l2 = None if spec.l2 == "cv" else 0.0 if spec.l2 == "auto" else float(spec.l2)
    l1 = None if spec.l1 == "cv" else float(spec.l1)
    tuning, near = (
        None,
        None
        if training.near is None or spec.penalized or family.spreads
        else data.design.working(training.near),
    )
    if l2 is None or l1 is None:
        folds = folds_for(data, family, training, spec)
        with progress_bar("Cross-validating", None, spec.progress) as progress:
            choice = tune(Objective.of(data, family, unit), folds, l2, l1, progress)
        near = choice.start
        if family.unit == "row":
            training.held_out[training.schema] = choice.held_out
        chosen = tuple(name for name, given in (("l2", l2), ("l1", l1)) if given is None)
        l2, l1, tuning = (
            choice.l2,
            choice.l1,
            Tuning(chosen, len(folds), choice.trials, look_forward(folds)),
        )
    penalty = unit if unit.is_smooth else unit.scaled(l2, l1)

    if spec.solver == "gd":
        steps = spec.max_iter or _DESCENT_STEPS
        schedule = Schedule(spec.learning_rate, steps, spec.tol, spec.patience)
        stopper = (
            None if validation is None else held_out(validation, training.schema, outcome, spec)
        )
        with progress_bar("Gradient descent", steps, spec.progress) as progress:
            estimate = descend(data, family, penalty, schedule, stopper, progress)
    else:
        with progress_bar("Fitting", None, spec.progress) as progress:
            estimate = solved(training, data, outcome, penalty, spec, near, progress)
    return Fit(training, data, estimate, l2, l1, spec.standardizes, tuning, penalty.ridge)
