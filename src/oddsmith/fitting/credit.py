"""The options that cut columns into bins, or correct a model for how its sample was drawn."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from msgspec.structs import replace as changed
from scipy.special import logit

from oddsmith.errors import OddsmithError
from oddsmith.fitting.census import Census
from oddsmith.glm.families import LOGISTIC
from oddsmith.io.columns import plain_number
from oddsmith.io.table import is_many, name_key
from oddsmith.linalg.arrays import Floats
from oddsmith.options import Spec
from oddsmith.result.record import Prior
from oddsmith.result.result import Result
from oddsmith.solve.passes.dataset import Source
from oddsmith.solve.passes.sums import pass_sums
from oddsmith.terms.kinds.binning import Binning, binning_from
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.plan import Plan, Wanted
from oddsmith.terms.rows import Rows
from oddsmith.util.wording import quote


def binned(plan: Plan, spec: Spec) -> Plan:
    """The options fill in whatever a formula's own `bins()` leaves unsaid."""
    scorecard, unsaid = spec.scorecard, Binning()
    ways, given = (_by_key(each) for each in (spec.directions, spec.bins))
    codes = _by_key(spec.special) if isinstance(spec.special, Mapping) else {}
    everywhere = () if isinstance(spec.special, Mapping | str | None) else spec.special

    def with_bins(term: tuple[Wanted, ...]) -> tuple[Wanted, ...]:
        wanted, own, key = term[0], term[0].binning or unsaid, name_key(term[0].label)
        is_column = wanted.column and wanted.form in ("plain", "category") and not term[1:]
        if scorecard and not is_column:
            label = quote(":".join(each.label for each in term))
            raise OddsmithError(
                f"A scorecard has only bins of columns, and {label} is not one. Leave it out."
            )
        if not (is_column and (scorecard or wanted.binning or key in given)):
            return term
        asked = binning_from(
            ways.get(key, "auto") if own.direction == "auto" else own.direction,
            own.special,
            given.get(key) if own.cuts is None else own.cuts,
            spec.min_bin_size if own.min_size == unsaid.min_size else own.min_size,
            spec.max_bins if own.max_bins == unsaid.max_bins else own.max_bins,
            spec.min_bin_events,
        )
        listed = codes.get(key, everywhere)
        labels = (
            str(plain_number(e) if isinstance(e, float) else e)
            for e in (listed if is_many(listed) else [listed])
        )
        form = "category" if asked.groups else wanted.form
        return (replace(wanted, form=form, binning=changed(asked, codes=tuple(labels))),)

    plan = replace(plan, terms=tuple(map(with_bins, plan.terms)))
    if ways and not any(each.binning for each in plan.factors):
        raise OddsmithError("directions is for bins. Use scorecard=True, or bins() in a formula.")
    return plan


def _by_key(by_column: Mapping[str, Any] | None) -> dict[str, Any]:
    return {name_key(str(name)): each for name, each in (by_column or {}).items()}


def events(rows: Rows, outcome: Outcome) -> Floats:
    if not outcome.distribution.has_event:
        raise OddsmithError(
            "Bins weigh events against other rows, so they need a target of two classes."
        )
    return outcome.response(rows.target)


def corrected(model: Result, population_rate: float | None, data: Source, drawn: Census) -> Result:
    """Sampling on the outcome changes only the intercept, so only that is moved back."""
    if population_rate is None:
        return model
    if not model.distribution.has_event or not model.schema.intercept:
        raise OddsmithError(
            "population_rate corrects the intercept of a logistic model. Leave it out."
        )
    model.outcome.require_sure_event("population_rate")
    shift = float(logit(population_rate) - logit(drawn.mean_response(model.outcome)))
    estimates = model.estimates.copy()
    estimates[0] += shift
    loss = pass_sums(data, LOGISTIC, data.design.working(estimates), None).loss
    return replace(model, estimates=estimates, prior=Prior(float(population_rate), shift, loss))
