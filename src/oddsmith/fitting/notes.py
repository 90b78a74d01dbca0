"""Plain words for what the fit did. Anything but the plain fit also raises one warning."""

import numpy as np

from oddsmith.errors import ConvergenceWarning, OddsmithWarning, SeparationWarning, warn
from oddsmith.fitting.training import Training
from oddsmith.solvers.estimate import Estimate
from oddsmith.solvers.separation.proof import Separation
from oddsmith.spec import Spec
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.schema import Schema
from oddsmith.wording import count, listing

# Past this share of the rows, leaving the incomplete ones out deserves a warning.
_MANY_INCOMPLETE = 0.1


def separation_remedy(spec: Spec, robust: bool) -> str:
    prior = ["leave firth out, for a weak prior"] * (spec.firth is False)
    ridge = ["use l2='cv'"] * (not robust)
    remedies = [*prior, *ridge, "leave out or regroup the columns concerned."]
    return ", or ".join(remedies).capitalize()


def why_no_plain_fit(training: Training) -> str | None:
    """What is known, before any fit, to rule out maximum likelihood."""
    if training.schema.has_text:
        return "Free text has too many words for a plain fit."
    coefficients, rows = len(training.schema.names), training.count
    if coefficients > rows:  # A row may hold many trials, or stand for many rows.
        weights = training.sample.weight_values()
        rows = max(rows, training.sample.table.rows, 0 if weights is None else round(weights.sum()))
    if coefficients > rows:
        return f"There are more coefficients ({coefficients:,}) than rows ({rows:,})."
    return None


def on_gaps(training: Training, spec: Spec) -> list[str]:
    """What became of missing values and special codes."""
    given = training.count + training.incomplete
    if spec.missing == "auto" and training.incomplete > _MANY_INCOMPLETE * given:
        warn(
            f"Left out {training.incomplete:,} of {count(given, 'row')} for a missing predictor, "
            "as R does. To keep them, use missing='fill'."
        )
    return training.schema.gap_notes()


def describe(separation: Separation, schema: Schema, outcome: Outcome) -> str:
    separating = schema.briefly([schema.names[place] for place in separation.columns])
    names = listing(separating) or "the columns together"
    kind = "Complete" if separation.complete else "Quasi-complete"
    rows = "some rows" if separation.rows is None else count(separation.rows, "row")
    found = f"the outcome of {'every row' if separation.complete else rows} is predicted perfectly"
    if len(outcome.classes) > 2 and not separation.complete:
        found = f"for {rows}, some class is ruled out"
    return f"{kind} separation: {found} by {names}, so no maximum-likelihood estimate exists."


def on_method(
    estimate: Estimate, schema: Schema, outcome: Outcome, reason: str | None, separated: bool
) -> list[str]:
    """`reason` is why the automatic rule chose a penalty, if it did."""
    notes = []
    if reason is not None:
        used = "Used an L2 penalty, chosen by cross-validation. For a fit without it, use l2=0."
        notes.append(f"{reason} {used}")
        warn(notes[-1], SeparationWarning if separated else OddsmithWarning)
    if estimate.aliased:
        aliased = listing((schema.names[place] for place in estimate.aliased), most=20)
        notes.append(f"Aliased, so left out: {aliased} (constant, or fixed by earlier columns).")
    if estimate.separation:
        notes.append(describe(estimate.separation, schema, outcome))
        if estimate.shrinkage:
            notes[-1] += (
                f" Gave {listing(estimate.shrinkage.names)} a weak prior centred on no effect: "
                "half a row of each class. Check that no column gives the outcome away."
            )
            warn(notes[-1], SeparationWarning)
        if estimate.method == "firth":
            notes.append(
                "These intervals and p-values are Wald's, which are rough for separating columns. "
                "profile_intervals, term_tests and the report give better ones."
            )
    if estimate.convergence.stop == "max_iter":
        history = estimate.convergence.loss_history
        remedy = "Lower learning_rate" if np.diff(history).max() > 0 else "Raise max_iter"
        notes.append(
            f"Gradient descent ran out of steps: it did not converge in {len(history) - 1:,}. "
            f"{remedy}, scale the columns, or use the default solver."
        )
        warn(notes[-1], ConvergenceWarning)
    return notes
