"""What a reader should know before trusting a result, worked out from the result alone."""

import numpy as np

from oddsmith.covariance.sandwich import POWERS
from oddsmith.result.result import Result
from oddsmith.solve.objective import MOST_FOR_A_MATRIX
from oddsmith.util.wording import quote

_FEWEST_FOR_A_COEFFICIENT = 10


def on_sample_size(model: Result) -> list[str]:
    """Below the usual rule of thumb, an unpenalised fit tends to be too sure of itself."""
    model = model.of_complete_rows
    schema, statistics, mean = model.schema, model.statistics, model.statistics.mean_response
    slopes = len(schema.names) - schema.leading - len(model.aliased_names)
    if model.method == "penalized" or model.derivation or not slopes:
        return []
    what, share = "rows", 1.0
    if model.outcome.is_ordered:  # Ties cost this much of the information (Whitehead, 1993).
        share = 1 - float(np.sum(np.power(mean, 3)))
    elif model.outcome.classes:
        share = min(mean if isinstance(mean, list) else [mean, 1 - mean])
        what = "events" if share == mean else "rows of the rarest class"
    cases = model.rows if model.settings.weighting == "sampling" else statistics.total_weight
    if (each := share * cases / slopes) >= _FEWEST_FOR_A_COEFFICIENT - 1e-9:
        return []
    return [
        f"There are only {each:.1f} {what} for each coefficient. With fewer than 10, a model is "
        "likely to overfit: validate it, use fewer terms, or use l2='cv'."
    ]


def on_lone_clusters(model: Result) -> list[str]:
    """A sandwich sees how clusters differ, so it knows nothing of what one of them decides."""
    name = model.roles.cluster
    levels = (each for term in model.schema.terms for each in term.categories)
    if not (model.settings.clusters and any(each.column == name for each in levels)):
        return []
    if model.settings.covariance in POWERS:
        return [f"Each level of {quote(name)} is one cluster, so its own errors are model-based."]
    return [
        f"Each level of {quote(name)} is one cluster, so the errors of its own coefficients mean "
        "nothing. Those of the others hold. With covariance='HC3' all do."
    ]


def on_missing_errors(model: Result) -> list[str]:
    if model.uncertainty is None:
        return [on_errors(model)]
    if not model.uncertainty.partial:
        return []
    if model.schema.cuts:
        return [
            "With so many levels, the covariance between two cuts is not kept. Each cut has its "
            "standard error, but the risk of a band of levels has no interval."
        ]
    return [
        "Too many clusters cross too many levels to keep the covariance between two levels. Each "
        "has its standard error, but a test or an interval that involves several has none."
    ]


def on_errors(model: Result) -> str:
    """For a model that has none."""
    return f"No standard errors or tests are given, as {_why_no_errors(model)}."


def _why_no_errors(model: Result) -> str:
    if model.derivation:
        return "the coefficients are not those of one fit"
    if model.schema.has_bins:
        return "the bins were scored from the same outcomes"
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
