"""What a result's errors and tests cannot be trusted for, worked out from the result alone."""

import numpy as np

from oddsmith.covariance.sandwich import POWERS
from oddsmith.errors import OddsmithError
from oddsmith.notes import Note
from oddsmith.notes.fit import FewCases, LoneClusters, NoErrors, PartialCovariance
from oddsmith.result.result import Result
from oddsmith.solve.objective import MOST_FOR_A_MATRIX

_FEWEST_FOR_A_COEFFICIENT = 10
GIVEN_THE_BINS = "conditional on the bins"


def cautions_of(model: Result) -> list[Note]:
    found = _missing_errors(model), few_cases(model), _lone_clusters(model)
    return [note for note in found if note]


def few_cases(model: Result) -> FewCases | None:
    """Below the usual rule of thumb, an unpenalised fit tends to be too sure of itself."""
    model = model.of_complete_rows
    schema, statistics, mean = model.schema, model.statistics, model.statistics.mean_response
    slopes = len(schema.names) - schema.leading - len(model.aliased_names)
    if model.method == "penalized" or model.derivation or not slopes:
        return None
    what, share = "rows", 1.0
    if model.outcome.is_ordered:  # Ties cost this much of the information (Whitehead, 1993).
        share = 1 - float(np.sum(np.power(mean, 3)))
    elif model.outcome.target_classes:
        share = min(mean if isinstance(mean, list) else [mean, 1 - mean])
        what = "events" if share == mean else "rows of the rarest class"
    elif model.distribution.lowest == 0 and np.sum(mean) < 1:  # Rare counts tell only of events.
        what, share = "events", float(np.sum(mean))
    cases = model.rows if model.settings.weighting == "sampling" else statistics.total_weight
    each = share * cases / slopes
    return FewCases(each, what) if each < _FEWEST_FOR_A_COEFFICIENT - 1e-9 else None


def _lone_clusters(model: Result) -> LoneClusters | None:
    """A sandwich measures how clusters differ, so it fails for what one cluster determines."""
    name = model.roles.cluster
    if model.settings.clusters and any(each.column == name for each in model.schema.categories):
        return LoneClusters(name, is_corrected=model.settings.covariance in POWERS)
    return None


def _missing_errors(model: Result) -> Note | None:
    if model.uncertainty is None:
        return no_errors(model)
    return PartialCovariance(bool(model.schema.cuts)) if model.uncertainty.partial else None


def no_errors(model: Result) -> NoErrors:
    """Why a model that has no standard errors has none."""
    return NoErrors(_why_no_errors(model))


def _why_no_errors(model: Result) -> str:
    if model.derivation:
        return "the coefficients are not those of one fit"
    if model.schema.has_bins:
        return "the bins were scored from the same outcomes"
    if model.smoothing:
        return "free text, or so many levels, must be shrunk by cross-validation"
    if model.method == "penalized":
        return "a penalty biases the estimates"
    if model.method == "firth":
        return "robust errors need the maximum-likelihood estimate"
    if model.estimates.size > MOST_FOR_A_MATRIX:
        return (
            f"there are more than {MOST_FOR_A_MATRIX:,} coefficients; nor were aliased columns "
            "looked for"
        )
    if model.convergence.solver == "gd":
        return "the weights are not at a unique optimum"
    if model.settings.bounded:
        return "the bounds restrict the estimates"
    return "no rows are left over for them"


def is_tested_given_bins(model: Result) -> bool:
    """Whether it can be tested by taking its bins as given, though they came from the outcomes."""
    is_plain = model.method in ("ml", "shrunk") and model.has_likelihood and not model.derivation
    return model.schema.has_bins and is_plain


def require_errors(model: Result, what: str) -> None:
    if model.uncertainty is None:
        raise OddsmithError(f"This model supports no {what}. {no_errors(model)}")


def require_unshrunk(model: Result, what: str) -> None:
    """For what fits the model's columns again with no penalty."""
    require_errors(model, what)
    if model.smoothing:
        raise OddsmithError(
            f"A model with smooth terms supports no {what}, which would need a fit without their "
            "penalties. Use term_tests(), or write the curves as spline() in a formula."
        )


def require_likelihood(model: Result, what: str) -> None:
    require_unshrunk(model, what)
    if not model.has_likelihood:
        kind = "survey" if model.settings.survey else "model with robust errors"
        kind = "model that is pooled over imputations" if model.pooling else kind
        raise OddsmithError(
            f"A {kind} supports no {what}, as it has no likelihood to trust. Use "
            "coefficients() and term_tests(), which are Wald's."
        )
