"""Running the engine on encoded rows, and putting names and words to its numbers."""

import warnings

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.descent import Schedule, descend
from oddsmith.engine.estimate import Estimate
from oddsmith.engine.families import FAMILIES
from oddsmith.engine.separation import Separation
from oddsmith.engine.solve import Separated, intercept_only, solve
from oddsmith.engine.workers import available_threads, serial_blas
from oddsmith.errors import ConvergenceWarning, OddsmithError, SeparationError, SeparationWarning
from oddsmith.fitting.training import Rows, Training
from oddsmith.model.model import Model
from oddsmith.model.record import Settings, Statistics
from oddsmith.options import Options
from oddsmith.progress import progress_bar
from oddsmith.tables.outcome import Outcome
from oddsmith.tables.schema import Schema
from oddsmith.tables.terms import Policy
from oddsmith.wording import count, listing

_DESCENT_STEPS = 1000


def fit_model(
    training: Training, outcome: Outcome, options: Options, validation: Rows | None
) -> Model:
    rows, schema, family = training.rows, training.schema, FAMILIES[outcome.family]
    if options.firth is True and outcome.family == "linear":
        raise OddsmithError("Firth's estimate is for logistic models. Leave firth out.")
    if validation is not None and options.solver != "gd":
        raise OddsmithError(
            "A validation set stops gradient descent early, and the default solver has no use for "
            "one. Use solver='gd', or leave it out and evaluate on it afterwards."
        )
    threads = options.threads or available_threads()
    response = outcome.response(rows.target)
    data = Dataset(training.design, response, rows.weight_values(), rows.offset_values(), threads)
    held_out = None
    if validation is not None:
        validation = validation.usable([])
        held_out = Dataset(
            schema.design(validation.table, Policy(options.missing, "average")),
            outcome.response(validation.target),
            validation.weight_values(),
            validation.offset_values(),
            threads,
        )

    # The engine checks its own results, so NumPy's warnings on trial steps would only be noise.
    with serial_blas(), np.errstate(all="ignore"):
        estimate = _estimate(data, held_out, outcome, schema, options)
        null_loss = intercept_only(data, family)[1]

    covariance = estimate.covariance
    if covariance is not None and outcome.family == "linear":
        residual_df = data.total_weight - len(schema.names) + len(estimate.aliased)
        covariance = covariance * (2 * estimate.loss / residual_df) if residual_df > 0 else None
    if not all(
        np.isfinite(part).all() for part in (estimate.coefficients, covariance) if part is not None
    ):
        raise OddsmithError(
            "Some columns are too large or too small to compute with. Rescale them."
        )
    return Model(
        outcome=outcome,
        schema=schema,
        estimates=estimate.coefficients,
        covariance=covariance,
        method=estimate.method,
        threshold=float(options.threshold),
        settings=Settings(
            l2=options.strength,
            standardize=bool(options.standardize),
            missing=options.missing,
            weights=rows.weights.name if rows.weights else None,
            offset=rows.offset.name if rows.offset else None,
        ),
        statistics=Statistics(
            rows=data.design.rows,
            total_weight=data.total_weight,
            mean_response=data.mean_response,
            loss=estimate.loss,
            null_loss=null_loss,
        ),
        convergence=estimate.convergence,
        aliased_names=tuple(schema.names[place] for place in estimate.aliased),
        separating_names=_separating(estimate.separation, schema),
        notes=(*training.notes, *_explain(estimate, schema, options, covariance is not None)),
    )


def _estimate(
    data: Dataset, held_out: Dataset | None, outcome: Outcome, schema: Schema, options: Options
) -> Estimate:
    family, ridge = FAMILIES[outcome.family], _ridge(data, schema, options)
    if options.solver == "gd":
        steps = options.max_iter or _DESCENT_STEPS
        schedule = Schedule(options.learning_rate, steps, options.tol, options.patience)
        with progress_bar("Gradient descent", steps, options.progress) as progress:
            return descend(data, family, ridge, schedule, held_out, progress)
    try:
        with progress_bar("Fitting", None, options.progress) as progress:
            return solve(
                data,
                family,
                ridge,
                firth=options.firth,
                most_steps=options.max_iter,
                progress=progress,
            )
    except Separated as separated:
        raise SeparationError(
            f"{_describe(separated.separation, schema)} Allow Firth's estimate (firth='auto'), add "
            "an l2 penalty, or leave out or regroup those columns."
        ) from None


def _ridge(data: Dataset, schema: Schema, options: Options) -> Floats:
    """The curvature that `l2 * sum(w**2)` on the mean loss adds to the summed loss."""
    ridge = np.full(data.design.width, 2 * options.strength * data.total_weight)
    ridge[0] = 0.0
    if options.strength and options.standardize:
        variance = data.column_variance()
        ridge *= np.where(schema.is_measurement() & (variance > 0), variance, 1.0)
    return ridge


def _separating(separation: Separation | None, schema: Schema) -> tuple[str, ...]:
    return () if separation is None else tuple(schema.names[at] for at in separation.columns)


def _describe(separation: Separation, schema: Schema) -> str:
    names = listing(_separating(separation, schema))
    kind = "Complete" if separation.complete else "Quasi-complete"
    rows = "every row" if separation.complete else count(separation.rows, "row")
    return (
        f"{kind} separation: the outcome of {rows} is predicted perfectly by {names}, so no "
        "maximum-likelihood estimate exists."
    )


def _explain(estimate: Estimate, schema: Schema, options: Options, has_errors: bool) -> list[str]:
    """Notes on the method. Where it is not what was plainly asked for, also one warning."""
    notes = []
    if estimate.aliased:
        aliased = listing((schema.names[place] for place in estimate.aliased), most=20)
        notes.append(f"Aliased, so left out: {aliased} (constant, or fixed by earlier columns).")
    if estimate.separation:
        notes.append(_describe(estimate.separation, schema))
        if options.firth == "auto":
            notes[-1] += (
                " Used Firth's slopes, with the intercept refitted so that the mean predicted risk "
                "equals the observed rate. Check that no column gives the outcome away."
            )
            warnings.warn(notes[-1], SeparationWarning, stacklevel=4)
    if estimate.convergence.stop == "max_iter":
        history = estimate.convergence.loss_history
        remedy = "Lower learning_rate" if np.diff(history).max() > 0 else "Raise max_iter"
        notes.append(
            f"Gradient descent ran out of steps: it did not converge in {len(history) - 1:,}. "
            f"{remedy}, scale the columns, or use the default solver."
        )
        warnings.warn(notes[-1], ConvergenceWarning, stacklevel=4)

    if estimate.method == "firth" and estimate.separation:
        notes.append("Intervals and p-values are Wald's, which are rough for separating columns.")
    elif estimate.method == "penalized":
        notes.append("A penalty biases the estimates, so no standard errors or tests are given.")
    elif not has_errors and options.solver == "gd":
        notes.append("No standard errors are given, as the weights are not at a unique optimum.")
    elif not has_errors:
        notes.append("No standard errors are given, as there are no more rows than coefficients.")
    return notes
