"""Plain words for what the fit did. Anything but the plain fit also raises one warning."""

from collections.abc import Iterator

import numpy as np

from oddsmith.errors import ConvergenceWarning, OddsmithWarning, SeparationWarning, warn
from oddsmith.fitting.training import Training
from oddsmith.options import Spec
from oddsmith.solve.estimate import Estimate
from oddsmith.solve.separation.proof import Separation
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.schema import Schema
from oddsmith.util.wording import count, listing, quote

# Past this share of the rows, leaving the incomplete ones out deserves a warning.
_MANY_INCOMPLETE = 0.1
# So many levels, of fewer than so many rows each, are sets that should not be estimated.
_MANY_SETS, _TINY_SET = 15, 10
ON_COMPLETE_ROWS = (
    "The coefficients, intervals and tests are those of the complete rows. What a gap is worth was "
    "then fitted to the others, so that every row is scored. For intervals that use every row, "
    "give missing='impute'."
)


def separation_remedy(spec: Spec, robust: bool) -> str:
    prior = ["leave firth out, for a weak prior"] * (spec.firth is False)
    ridge = ["use l2='cv'"] * (not robust)
    remedies = [*prior, *ridge, "leave out or regroup the columns concerned."]
    return ", or ".join(remedies).capitalize()


def why_no_plain_fit(training: Training) -> str | None:
    """What is known, before any fit, to rule out maximum likelihood."""
    if training.schema.has_text:
        return "Free text has too many words for a plain fit."
    coefficients = len(training.schema.names) - len(training.schema.cuts or ())
    rows = training.count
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
            "as R does. To keep them, use missing='impute'."
        )
    if spec.missing == "impute":
        return []
    whole = training.whole or training
    return list(_gap_notes(whole.schema, training.schema if training.whole else None))


def _gap_notes(schema: Schema, complete: Schema | None) -> Iterator[str]:
    """`complete` is the schema of the complete rows, if the coefficients are theirs."""
    if not any(schema.absences.values()):
        return
    variables = {
        each.column: each for term in (complete or schema).terms for each in term.variables
    }
    categories = {each.column: each for term in schema.terms for each in term.categories}
    names, fitted = set(schema.names), set(complete.names if complete else schema.names)
    for (column, code), rows in schema.absences.items():
        if not rows:
            continue
        if each := variables.get(column):
            what, how = each.notation.spelt(code), f"its median, {each.fill:g}"
        elif column in categories:
            what, how = categories[column].gap_name, "its average level"
        else:
            continue
        mark, note = f"{column}[{what}]", f"{quote(column)} is {what} in {count(rows, 'row')}"
        note += ", which is taken as a code" * (code is not None)
        if mark in fitted and not each:
            note += f": they form the level {mark}."
        else:
            note += f": they count as {how}" + f", plus {mark}" * (mark in names) + "."
        if each and code is not None and what not in each.notation.words:
            note += " If it is an amount, use special=[] (--special none)."
        yield note
    if complete is None:
        return
    for category in {
        e.column: e for t in complete.terms for e in t.categories if e.averaged
    }.values():
        yield (
            f"No complete row has {listing(category.averaged)} in {quote(category.column)}, so "
            "that has no interval."
        )
    yield ON_COMPLETE_ROWS


def on_tiny_sets(training: Training, outcome: Outcome, spec: Spec) -> list[str]:
    """With a coefficient for each pair, odds ratios tend to the squares of the true ones."""
    if not (spec.formula and outcome.distribution.has_event) or outcome.grouping or spec.penalized:
        return []
    sizes = {term.label: term.width for term in training.schema.terms if term.categories == (term,)}
    name = max(sizes, key=sizes.__getitem__, default=None)
    cases = max(training.count, training.census.weight * (not training.is_sampled(spec)))
    if name is None or training.sample.copies or not _MANY_SETS <= sizes[name] > cases / _TINY_SET:
        return []
    note = (
        f"{quote(name)} has a coefficient for each {cases / (sizes[name] + 1):.1f} rows, which "
        f"biases every odds ratio away from 1. For matched sets write strata({name}), and for "
        f"centres or patients (1 | {name})."
    )
    warn(note)
    return [note]


def separating_names(separation: Separation, schema: Schema) -> tuple[str, ...]:
    return tuple(schema.names[at] for at in separation.columns if at >= schema.leading)


def describe(separation: Separation, schema: Schema, outcome: Outcome) -> str:
    separating = schema.briefly(separating_names(separation, schema))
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
