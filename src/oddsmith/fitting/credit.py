"""The options that make a model a scorecard, or correct it for how its sample was drawn."""

from dataclasses import replace

from scipy.special import logit

from oddsmith.design.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.families import LOGISTIC
from oddsmith.result.record import Prior, Scale
from oddsmith.result.result import Result
from oddsmith.solvers.passes.dataset import Source
from oddsmith.solvers.passes.sums import pass_sums
from oddsmith.spec import Spec
from oddsmith.tables.table import name_key
from oddsmith.terms.kinds.binning import Binning, binning_from
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.plan import Plan, Wanted
from oddsmith.terms.rows import Rows
from oddsmith.wording import quote


def binned(plan: Plan, spec: Spec) -> Plan:
    """The options fill in whatever a formula's own `bins()` leaves unsaid."""
    scorecard, min_size = spec.scorecard, spec.min_bin_size
    ways = {name_key(str(name)): way for name, way in (spec.directions or {}).items()}

    def with_bins(term: tuple[Wanted, ...]) -> tuple[Wanted, ...]:
        wanted, own = term[0], term[0].binning or Binning()
        is_column = wanted.column and wanted.form in ("plain", "category") and not term[1:]
        if scorecard and not is_column:
            label = quote(":".join(each.label for each in term))
            raise OddsmithError(
                f"A scorecard has only bins of columns, and {label} is not one. Leave it out."
            )
        if term[1:] or not (scorecard or wanted.binning):
            return term
        way = ways.get(name_key(wanted.label), "auto") if own.direction == "auto" else own.direction
        size = min_size if own.min_size == Binning().min_size else own.min_size
        return (replace(wanted, binning=binning_from(way, own.special, own.cuts, size)),)

    plan = replace(plan, terms=tuple(map(with_bins, plan.terms)))
    if ways and not any(each.binning for each in plan.factors):
        raise OddsmithError("directions is for bins. Use scorecard=True, or bins() in a formula.")
    return plan


def events(rows: Rows, outcome: Outcome) -> Floats:
    if not outcome.distribution.has_event:
        raise OddsmithError(
            "Bins weigh events against other rows, so they need a target of two classes."
        )
    return outcome.response(rows.target)


def scaled(model: Result, spec: Spec) -> Result:
    """A model whose terms are all bins has points."""
    scale, scorecard = Scale(spec.base_score, spec.base_odds, spec.points_to_double), spec.scorecard
    only_bins = model.schema.has_bins and len(model.schema.bins) == len(model.schema.terms)
    if model.distribution.has_event and model.roles.offset is None and (only_bins or scorecard):
        model.outcome.require_sure_event("A scorecard")
        return replace(model, scale=scale)
    if scorecard or scale != Scale():
        raise OddsmithError("Points are for a scorecard: two classes, only bins, and no offset.")
    return model


def corrected(model: Result, population_rate: float | None, data: Source) -> Result:
    """Sampling on the outcome changes only the intercept, so only that is moved back."""
    if population_rate is None:
        return model
    if not model.distribution.has_event or not model.schema.intercept:
        raise OddsmithError(
            "population_rate corrects the intercept of a logistic model. Leave it out."
        )
    model.outcome.require_sure_event("population_rate")
    shift = float(logit(population_rate) - logit(model.statistics.mean_response))
    estimates = model.estimates.copy()
    estimates[0] += shift
    loss = pass_sums(data, LOGISTIC, data.design.working(estimates), None).loss
    return replace(model, estimates=estimates, prior=Prior(float(population_rate), shift, loss))
