"""Running the engine on encoded rows, and making a model of its numbers."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.descent import Schedule, descend
from oddsmith.engine.device import moved
from oddsmith.engine.estimate import Estimate
from oddsmith.engine.families import FAMILIES
from oddsmith.engine.finish import intercept_only
from oddsmith.engine.objective import MOST_FOR_A_MATRIX, Objective
from oddsmith.engine.separation import Separation
from oddsmith.engine.solve import Separated, solve
from oddsmith.engine.tuning import tune
from oddsmith.engine.workers import available_threads, own_threads
from oddsmith.errors import OddsmithError, SeparationError, device_memory
from oddsmith.fitting import explaining
from oddsmith.fitting.penalties import for_a_penalty, unit_penalty
from oddsmith.fitting.robust import sandwich_root
from oddsmith.fitting.splits import folds_for
from oddsmith.fitting.training import Training
from oddsmith.memory import require_memory
from oddsmith.model.model import Model
from oddsmith.model.record import Settings, Statistics, Tuning
from oddsmith.options import Covariance, Options
from oddsmith.progress import progress_bar
from oddsmith.schema.outcome import Outcome
from oddsmith.schema.reader import Reader
from oddsmith.schema.rows import Roles, Rows, read_groups

_DESCENT_STEPS = 1000
_TOO_SMALL_FOR_BLAS_THREADS = 2**14


@dataclass(frozen=True)
class _Fit:
    training: Training
    data: Dataset
    estimate: Estimate
    l2: float
    l1: float
    tuning: Tuning | None


def fit_model(
    training: Training,
    outcome: Outcome,
    roles: Roles,
    options: Options,
    validation: Rows | None = None,
) -> Model:
    """Apply the automatic rule."""
    _check(training, outcome, options, validation)
    automatic = options.l2 == "auto" and options.firth == "auto" and options.solver == "auto"
    reason = None
    separating: tuple[str, ...] = ()
    if automatic and not options.penalized:
        reason = explaining.why_no_plain_fit(training)
    # The engine checks its own results, so NumPy's warnings on trial steps would only be noise.
    tiny = training.count * len(training.schema.names) < _TOO_SMALL_FOR_BLAS_THREADS
    place = training.whole.place if training.whole else "on a device" if options.on_device else None
    with (
        nullcontext() if tiny and outcome.family != "multinomial" else own_threads(),
        np.errstate(all="ignore"),
        device_memory(),
    ):
        if reason is None:
            try:
                fit = _fit(training, outcome, options, validation)
            except Separated as separated:
                reason = explaining.describe(separated.separation, training.schema)
                if not automatic and not place:
                    raise SeparationError(f"{reason} {explaining.SEPARATION_REMEDY}") from None
                separating = _names(separated.separation, training)
        if reason is not None and place:
            kind = SeparationError if "separation:" in reason else OddsmithError
            raise kind(
                f"{reason} Neither Firth's estimate nor cross-validation can run {place}. Give "
                "l2 a number, such as 1e-6, or fit in the host's memory."
            )
        if reason is not None:
            fit = _fit(training, outcome, replace(options, l2="cv"), None)
        return _model(fit, outcome, roles, options, reason, separating)


def dataset(training: Training, outcome: Outcome, options: Options) -> Dataset:
    if training.whole:
        return training.whole.data
    rows, design = training.rows, training.design(options)
    response, threads = outcome.response(rows.target), options.threads or 1
    if options.threads is None and design.stored > _TOO_SMALL_FOR_BLAS_THREADS:
        threads = available_threads()
    data = Dataset(design, response, rows.weight_values(), rows.offset_values(), threads)
    size = prod(data.shape)
    # Secants and each batch's sums; vectors over the rows; and any Hessians and their factors.
    needed = 8 * (60 * size + 4 * response.size + (size <= MOST_FOR_A_MATRIX) * 6 * size**2)
    what = f"A fit of {size:,} coefficients to {design.rows:,} rows"
    require_memory(needed, what, "Use fewer columns, levels, classes or rows.")
    return moved(data, options.device) if options.on_device else data


def require_supported(
    options: Options, cluster: object, place: str, validation: object, **more: object
) -> None:
    """Refuse, by name, what needs all the rows in the host's memory."""
    asked = {
        "Choosing a penalty by cross-validation": "cv" in (options.l1, options.l2),
        "Firth's estimate": options.firth is True,
        "A robust or clustered covariance": options.covariance or cluster,
        "A validation set": validation is not None,
        "L1 or a bound": place == "on a device" and (options.l1 or options.bounded),
    }
    for what, wanted in (asked | more).items():
        if wanted:
            raise OddsmithError(
                f"{what} cannot run {place}. Leave it out, or fit in the host's memory."
            )


def _check(training: Training, outcome: Outcome, options: Options, validation: Rows | None) -> None:
    if options.on_device:
        require_supported(options, training.rows.cluster, "on a device", validation)
    if options.firth is True and outcome.family != "logistic":
        raise OddsmithError("Firth's estimate is for logistic models. Leave firth out.")
    if options.firth is True and len(training.schema.names) > MOST_FOR_A_MATRIX:
        raise OddsmithError(
            f"Firth's estimate takes at most {MOST_FOR_A_MATRIX:,} coefficients, and this model "
            f"has {len(training.schema.names):,}. Use l2='cv'."
        )
    if outcome.family == "multinomial" and training.rows.offset is not None:
        raise OddsmithError("One offset for all the classes would cancel out. Leave it out.")
    if outcome.family == "multinomial" and options.threshold != 0.5:
        raise OddsmithError(
            "A multinomial model predicts the likeliest class. Leave threshold out."
        )
    if (options.covariance or training.rows.cluster) and (
        options.penalized or options.firth is True
    ):
        raise OddsmithError(
            "Robust and clustered errors are for the plain fit, with no penalty. Leave one out. To "
            "keep rows together in cross-validation, use groups."
        )
    if options.firth is True and training.schema.has_bins:
        raise OddsmithError("Firth's estimate cannot keep points monotone. Leave firth out.")
    if options.solver == "gd" and training.schema.has_bins:
        raise OddsmithError("Gradient descent cannot keep points monotone. Use the default solver.")
    if outcome.family == "multinomial" and options.covariance in ("HC2", "HC3"):
        raise OddsmithError(
            f"{options.covariance} is for one equation. For several classes, use HC1."
        )
    if validation is not None and options.solver != "gd":
        raise OddsmithError(
            "A validation set stops gradient descent early, and the default solver has no use for "
            "one. Use solver='gd', or leave it out and evaluate on it afterwards."
        )


def _fit(training: Training, outcome: Outcome, options: Options, validation: Rows | None) -> _Fit:
    if options.penalized:
        training = for_a_penalty(training, options)
    data, family = dataset(training, outcome, options), FAMILIES[outcome.family]
    unit = unit_penalty(data, training, options, options.penalized)
    l2 = None if options.l2 == "cv" else 0.0 if options.l2 == "auto" else float(options.l2)
    l1 = None if options.l1 == "cv" else float(options.l1)
    tuning, near = (
        None,
        None if training.near is None or options.penalized else data.design.working(training.near),
    )
    if l2 is None or l1 is None:
        folds = folds_for(data, family, training, options)
        with progress_bar("Cross-validating", None, options.progress) as progress:
            choice = tune(Objective.of(data, family, unit), folds, l2, l1, progress)
        near = choice.start
        chosen = tuple(name for name, given in (("l2", l2), ("l1", l1)) if given is None)
        l2, l1, tuning = choice.l2, choice.l1, Tuning(chosen, len(folds), choice.trials)
    penalty = unit.scaled(l2, l1) if unit.kinks else unit

    if options.solver == "gd":
        steps = options.max_iter or _DESCENT_STEPS
        schedule = Schedule(options.learning_rate, steps, options.tol, options.patience)
        held_out = _held_out(validation, training, outcome, options) if validation else None
        with progress_bar("Gradient descent", steps, options.progress) as progress:
            estimate = descend(data, family, penalty, schedule, held_out, progress)
    else:
        with progress_bar("Fitting", None, options.progress) as progress:
            estimate = solve(
                data,
                family,
                penalty,
                firth=options.firth,
                near=near,
                most_steps=options.max_iter,
                progress=progress,
            )
    return _Fit(training, data, estimate, l2, l1, tuning)


def _held_out(rows: Rows, training: Training, outcome: Outcome, options: Options) -> Dataset:
    rows = rows.usable([], outcome.classes).one_outcome_each()
    design = training.schema.design(Reader(rows.table, options.missing, "average"))
    response, threads = outcome.response(rows.target), options.threads or available_threads()
    return Dataset(design, response, rows.weight_values(), rows.offset_values(), threads)


def _names(separation: Separation | None, training: Training) -> tuple[str, ...]:
    return (
        () if separation is None else tuple(training.schema.names[at] for at in separation.columns)
    )


def _reported(
    fit: _Fit, outcome: Outcome, options: Options, robust: Covariance | None
) -> tuple[Floats, Floats | None]:
    """The estimates and their covariance."""
    estimate, cluster = fit.estimate, fit.training.rows.cluster
    coefficients, root, dispersion = estimate.coefficients, estimate.root, 1.0
    if root is not None and outcome.family == "linear":
        residual_df = fit.data.total_weight - len(root)
        root, dispersion = (
            (root, 2 * estimate.loss / residual_df) if residual_df > 0 else (None, 1.0)
        )
    if (robust and estimate.method != "ml") or fit.training.schema.has_bins:
        root = None
    elif robust and root is not None:
        clusters = read_groups(cluster) if cluster else None
        root, dispersion = (
            sandwich_root(fit.data, FAMILIES[outcome.family], estimate, robust, clusters),
            1.0,
        )
    if outcome.family == "multinomial" and estimate.method == "ml" and not options.bounded:
        reference = [outcome.classes.index(outcome.reference)]
        coefficients = coefficients - coefficients[reference]
        root = None if root is None else root - root[:, reference]
    elif outcome.family == "multinomial":
        # Any level would do for the intercepts, so they are given the one that sums to zero.
        is_intercept = np.arange(coefficients.shape[1]) < fit.training.schema.intercept
        coefficients, root = coefficients - is_intercept * coefficients.mean(axis=0), None
    covariance = None
    if root is not None:
        root = root.reshape(len(root), -1)
        covariance = dispersion * (root.T @ root)
    if not np.isfinite(coefficients.sum() + (0.0 if covariance is None else covariance.trace())):
        raise OddsmithError(
            "Some columns are too large or too small to compute with. Rescale them."
        )
    return coefficients, covariance


def _model(
    fit: _Fit,
    outcome: Outcome,
    roles: Roles,
    options: Options,
    reason: str | None,
    separating: tuple[str, ...],
) -> Model:
    training, data, estimate = fit.training, fit.data, fit.estimate
    schema = training.schema
    cluster, robust = training.rows.cluster, options.covariance
    if cluster and robust is None:
        robust = "HC1" if outcome.family == "linear" else "HC0"
    estimates, covariance = _reported(fit, outcome, options, robust)
    notes = explaining.on_method(estimate, schema, options, covariance is not None, reason)
    notes += explaining.on_sample_size(data, estimate, outcome)
    return Model(
        outcome=outcome,
        roles=roles,
        schema=schema,
        estimates=estimates,
        covariance=covariance,
        method=estimate.method,
        threshold=float(options.threshold),
        settings=Settings(
            l2=fit.l2,
            l1=fit.l1,
            standardize=options.standardizes,
            bounded=options.bounded,
            missing=options.missing,
            formula=options.formula,
            covariance=robust,
            clusters=len(np.unique(read_groups(cluster))) if cluster else None,
            recipe=options.as_recipe(),
        ),
        statistics=Statistics(
            rows=training.count,
            total_weight=data.total_weight,
            mean_response=data.mean_response.tolist(),
            loss=estimate.loss,
            log_orderings=training.whole.log_orderings
            if training.whole
            else training.used.log_orderings(),
            null_loss=intercept_only(data, FAMILIES[outcome.family])[1],
        ),
        convergence=estimate.convergence,
        tuning=fit.tuning,
        aliased_names=tuple(schema.names[place] for place in estimate.aliased),
        separating_names=separating or _names(estimate.separation, training),
        notes=(*training.notes, *notes),
    )
