"""One model from fits to several imputations, by Rubin's rules."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from oddsmith.covariance.forms import LowRank, Triangle, Uncertainty
from oddsmith.errors import OddsmithError
from oddsmith.linalg.arrays import Floats
from oddsmith.result.groups import GroupEffects
from oddsmith.result.record import Pooling
from oddsmith.result.result import Result
from oddsmith.util.wording import listing


def pooled(models: Sequence[Result]) -> Result:
    _require_alike(models)
    first, count = models[0], len(models)
    estimates = np.array([each.estimates for each in models])
    mean, flat = estimates.mean(axis=0), estimates.reshape(count, -1)
    between = (flat - mean.ravel()) * np.sqrt((1 + 1 / count) / (count - 1))
    known = [each.uncertainty for each in models if each.uncertainty]
    total = _total(known, between) if len(known) == count else None
    whole = first.test_df if np.isfinite(first.test_df) else _residual_df(first)
    pooling, df = Pooling(tuple(map(tuple, flat.tolist())), max(float(whole), 1.0)), None
    if total:  # A figure that involves several coefficients gets the fewest that any has.
        share = np.nanmax(pooling.missing_share(total.errors), initial=0.0)
        df = max(float(pooling.degrees_of_freedom(share)), 1.0)
    losses = np.mean([(each.statistics.loss, each.statistics.null_loss) for each in models], axis=0)
    statistics = replace(
        first.statistics, loss=float(losses[0]), null_loss=float(losses[1]), test_df=df
    )
    correlations = [each.correlation.estimate for each in models if each.correlation]
    shrunk = [each for each in models if each.method == "shrunk"]
    return replace(
        first,
        estimates=mean,
        uncertainty=total,
        statistics=statistics,
        pooling=pooling,
        method=(shrunk or models)[0].method,
        typed_notes=(shrunk or models)[0].typed_notes,
        separating_names=tuple(dict.fromkeys(n for each in models for n in each.separating_names)),
        random_intercept=first.random_intercept and _mean_effects(models),
        correlation=first.correlation and replace(first.correlation, estimate=fmean(correlations)),
    )


def _residual_df(model: Result) -> float:
    """The residual degrees of freedom as in R, which for matched sets counts only the events."""
    if model.outcome.grouping != "matched":
        return model.residual_df
    statistics = model.statistics
    return model.residual_df - statistics.total_weight * (1 - np.sum(statistics.mean_response))


def _total(within: list[Uncertainty], between: Floats) -> Uncertainty:
    thin = [each for each in within if isinstance(each, LowRank) and not each.subtracted]
    if len(thin) == len(within):
        root = np.vstack([*(each.root / np.sqrt(len(thin)) for each in thin), between])
        diagonal = np.mean([each.diagonal for each in thin], axis=0)
        return LowRank(root, diagonal, partial=any(each.partial for each in thin))
    return Triangle.of(sum(each.matrix for each in within) / len(within) + between.T @ between)


def _mean_effects(models: Sequence[Result]) -> GroupEffects:
    each = [own for model in models if (own := model.random_intercept)]
    inflation = (len(each) + 1) / (len(each) - 1)
    sds, modes = np.array([own.sd for own in each]), np.array([own.modes for own in each])
    variances = np.mean([own.variances for own in each], axis=0) + inflation * modes.var(axis=0)
    within = np.mean([(own.sd_error or 0.0) ** 2 for own in each])
    return replace(
        each[0],
        sd=float(sds.mean()),
        sd_error=float(np.sqrt(within + inflation * sds.var())) or None,
        modes=tuple(modes.mean(axis=0).tolist()),
        variances=tuple(variances.tolist()),
    )


def _require_alike(models: Sequence[Result]) -> None:
    if len(models) < 2 or not all(isinstance(each, Result) and not each.pooling for each in models):
        raise OddsmithError("pool needs two or more models, each fitted to one completed table.")
    first = models[0]
    if first.schema.has_bins or first.schema.has_text:
        raise OddsmithError("Bins and words differ from table to table, so they cannot be pooled.")

    def traits(model: Result) -> dict[str, object]:
        schema, own = model.schema, model.random_intercept
        return {
            "target or family": model.outcome,
            "coefficients": model.names,
            "knots or polynomials": [term.definitions() for term in schema.terms],
            "aliased columns": model.aliased,
            "number of rows": model.rows,
            "groups": own and own.levels,
            "offset": model.roles.offset,
            "weights": (model.roles.weights, model.settings.weighting),
            "clusters or strata": (model.roles.cluster, model.roles.strata, model.roles.fpc),
            "subpopulation": model.roles.subpopulation,
            "kind of errors": model.settings.covariance,
            "working correlation": model.correlation and model.correlation.structure,
            "penalty": (model.l1, model.l2),
            "use of Firth's estimate": model.method == "firth",
            "population_rate": model.prior and model.prior.population_rate,
            "derivation": bool(model.derivation),
        }

    wanted = traits(first)
    for number, model in enumerate(models[1:], start=2):
        if differing := [name for name, each in traits(model).items() if each != wanted[name]]:
            raise OddsmithError(
                f"The fit to table {number} differs from the first in its {listing(differing)}, so "
                "they cannot be pooled. Fit one formula to the same rows, with any knots given, or "
                "use missing='impute'."
            )
