"""The effect of a treatment, in a trial or a cohort: from the question to its figures."""

import re
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add, itemgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from oddsmith.analysis.studies import balance
from oddsmith.analysis.studies.arms import (
    ArmMeans,
    Cases,
    Comparison,
    Estimand,
    Method,
    WorkingModel,
)
from oddsmith.analysis.studies.estimates import Estimates
from oddsmith.analysis.studies.frames import (
    as_target,
    cases_of,
    completed,
    in_formula,
    levels_of,
    study_frame,
)
from oddsmith.covariance.cluster import FEW_CLUSTERS
from oddsmith.data import Data, KeyedSums, added
from oddsmith.errors import OddsmithError, warn
from oddsmith.fitting.encoding import cluster_keys
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.notes import separating_names
from oddsmith.fitting.preparation import with_terms_learnt
from oddsmith.fitting.request import request_of
from oddsmith.fitting.row_selection import filtered
from oddsmith.io.columns import Label, NumberColumn, match_labels
from oddsmith.io.streams.sources import DataSource
from oddsmith.linalg.arrays import Floats
from oddsmith.notes import Note
from oddsmith.notes.studies import OutcomeSeparated, PoorOverlap
from oddsmith.options import Spec
from oddsmith.solve.objective import MOST_FOR_A_MATRIX
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.formula.plan import Plan
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.rows import Rows
from oddsmith.util.threads import computing
from oddsmith.util.wording import listing, quote

_MOST_ARMS, _MOST_SUBGROUPS = 10, 30
# Overlap is called poor if more than this share of the target population lacks it.
_LITTLE = 0.02
# Words that name a reference arm, from the surest.
_CONTROLS = (
    *("placebo", "pbo", "sham", "vehicle", "control", "ctrl", "untreated", "unexposed", "usual"),
    *("standard", "soc", "conventional", "none", "no", "not", "non", "never"),
)


@dataclass(frozen=True)
class Question:
    outcome: str
    treatment: str
    adjust: str
    propensity: str
    """These two are right sides of formulas."""
    method: Method
    estimand: Estimand
    reference: Label | None
    by: str | None = None


@dataclass(frozen=True)
class Answer:
    """Arrays have a row for each subgroup and a column for each arm, as `means` do when shaped."""

    outcome: Outcome
    arms: list[Label]
    subgroups: list[Label]
    means: Estimates
    rows: Floats
    events: Floats
    """The sum of the outcome, without any sampling weights."""
    units: Floats
    """The clusters, or else the rows."""
    effective_rows: Floats
    balance: pd.DataFrame
    clusters: int | None
    is_jackknifed: bool
    is_survey: bool
    imputations: int
    notes: list[Note]


class _OfOneTable(NamedTuple):
    means: Estimates
    effective_rows: Floats
    balance: pd.DataFrame
    without_overlap: float
    plan: Comparison


def answer(source: DataSource, spec: Spec, question: Question) -> Answer:
    frame, of_outcome, of_treatment = _frame_and_plans(source, spec, question)
    plan = _comparison(frame, question)
    arms = [levels_of(frame, plan.treatment)[at] for at in plan.order]
    subgroups = levels_of(frame, plan.subgroups) if plan.subgroups else []
    rows, events, units, clusters = _tallies(frame, plan, arms, subgroups)
    is_jackknifed = clusters is not None and len(clusters) < FEW_CLUSTERS and not frame.is_survey

    def of_table(table: ModelFrame) -> _OfOneTable:
        frames = _frames(table, plan, of_outcome, of_treatment)
        fitted = _with_models(plan, *frames)
        parts = table.parts.map(lambda used: (used, Cases.of(fitted, used))).kept()
        cases: Data[Cases] = parts.map(itemgetter(1))
        means, df = ArmMeans.of(cases), _degrees_of_freedom(table, clusters)
        if is_jackknifed:
            covariance = _jackknife(fitted, frames, clusters, means.values)
        else:
            covariance = means.totals(fitted, cases).variances(plan.survey)
        return _OfOneTable(
            Estimates(means.values, covariance, df),
            balance.effective_rows(cases),
            balance.balance(fitted, frames[1], parts),
            balance.share_without_overlap(cases),
            fitted,
        )

    tables = completed(frame)
    with computing():
        found = list(map(of_table, tables))
    differences = reduce(add, (each.balance for each in found)) / len(found)
    return Answer(
        frame.outcome,
        arms,
        subgroups,
        Estimates.pooled([each.means for each in found]),
        rows,
        events,
        units,
        np.mean([each.effective_rows for each in found], axis=0),
        differences,
        len(clusters) if frame.roles.cluster else None,
        is_jackknifed,
        frame.is_survey,
        len(found),
        [*frame.typed_notes, *_cautions(found, differences)],
    )


def _frame_and_plans(
    source: DataSource, spec: Spec, question: Question
) -> tuple[ModelFrame, Plan, Plan]:
    """A frame of every column, and the terms of the outcome's model and of the treatment's.

    Subgroups each get their own effect, and their own model of who is treated.
    """
    header, named = source.header, list(filter(None, [question.treatment, question.by]))
    target, (treatment, *by) = (
        as_target(header, question.outcome),
        [in_formula(header, e) for e in named],
    )
    if len({target, treatment, *by}) < 2 + len(by):
        raise OddsmithError("The outcome, the treatment and any subgroups need a column each.")
    of_outcome = f"{' * '.join([treatment, *by])} + {question.adjust}"
    of_treatment = question.propensity
    if by:
        of_treatment = by[0] if of_treatment == "1" else f"{by[0]} * ({of_treatment})"
    spec = replace(spec, categorical=[*named, *(spec.categorical or ())], l2=0.0)

    def with_terms(terms: str) -> Spec:
        return replace(spec, formula=f"{target} ~ {terms}")

    more = "" if question.propensity == question.adjust else f" + {question.propensity}"
    frame = study_frame(source, with_terms(of_outcome + more), named)
    _require_plain(frame)
    typed = frame.learnt_from
    assert typed is not None
    factors = {each.label: each for each in typed.factors}

    def plan_of(terms: str, without: str | None) -> Plan:
        formula = request_of(with_terms(terms), header).formula
        assert formula is not None
        kept = (
            tuple(factors[each.label] for each in term)
            for term in formula.terms
            if all(e.label in factors and without not in e.expression.columns for e in term)
        )
        return replace(typed, terms=tuple(kept), intercept=True)

    return frame, plan_of(of_outcome, None), plan_of(of_treatment, question.treatment)


def _require_plain(frame: ModelFrame) -> None:
    schema, family = frame.schema, frame.family
    if not frame.outcome.grouping and (
        family.unit != "row" or family.by_class or frame.outcome.counted
    ):
        raise OddsmithError(
            f"A treatment's effect is on two classes, a count or a measurement, and "
            f"{quote(frame.outcome.column)} is taken for a {family.title}. Make it two "
            "classes, as in outcome='I(grade >= 3)', or give numbers family='linear'."
        )
    features = {
        "an offset": frame.roles.offset,
        "strata() or (1 | group)": frame.outcome.grouping,
        "s(), bins() or free text": schema.is_smooth or schema.has_bins or schema.has_text,
        f"over {MOST_FOR_A_MATRIX:,} coefficients": len(schema.names) > MOST_FOR_A_MATRIX,
    }
    if feature := next((name for name, has in features.items() if has), None):
        raise OddsmithError(
            f"A treatment's effect cannot be adjusted by {feature}. Use plain terms, spline() for "
            "a curve, and cluster= for groups."
        )


def _comparison(frame: ModelFrame, question: Question) -> Comparison:
    def levelled(name: str, what: str, most: int) -> Input:
        found = frame.inputs.get(name)
        if found is None or len(found.levels) < 2:
            raise OddsmithError(
                f"{quote(name)} has only one value in the rows used, so there are no {what} to "
                "compare. Check that column, and any filter on the rows."
            )
        if len(found.levels) > most:
            raise OddsmithError(
                f"{quote(name)} has {len(found.levels):,} values, and there may be {most} {what}. "
                "Group them first."
            )
        return found

    treatment = levelled(question.treatment, "arms", _MOST_ARMS)
    subgroups = levelled(question.by, "subgroups", _MOST_SUBGROUPS) if question.by else None
    names = treatment.level_names
    if question.estimand == "att" and len(names) > 2:
        raise OddsmithError(
            f"estimand='att' needs one treated arm, and {quote(treatment.name)} has "
            f"{listing(names)}. Keep two arms, or use 'ate' or 'overlap'."
        )
    first: int | None = names.index(min(names, key=_likeness_to_a_control))
    if question.reference is not None:
        (first,) = match_labels([question.reference], levels_of(frame, treatment))
    if first is None:
        raise OddsmithError(
            f"{quote(treatment.name)} has no arm {quote(question.reference)}. Choose the reference "
            f"from {listing(names)}."
        )
    order = first, *(at for at in range(len(names)) if at != first)
    asked = question.method, question.estimand
    return Comparison(
        treatment, order, subgroups, *asked, frame.outcome, frame.is_sampled, frame.survey_design
    )


def _likeness_to_a_control(name: str) -> tuple[bool, int]:
    """Less is more like one. A first word counts most, as "Tight control" is a treatment."""
    words = re.findall(r"[^\W\d_]+", name.casefold())
    found = ((at > 0, _CONTROLS.index(word)) for at, word in enumerate(words) if word in _CONTROLS)
    return min(found, default=(True, len(_CONTROLS)))


def _tallies(
    frame: ModelFrame, plan: Comparison, arms: list[Label], subgroups: list[Label]
) -> tuple[Floats, Floats, Floats, Any]:
    """The cases, events and units of each arm in each subgroup, and the keys of any clusters."""
    size = int(np.prod(plan.shape))

    def sums(used: Rows) -> list[Any]:
        rows, _, cases = cases_of(used, plan.is_sampled)
        cells = plan.groups(rows.table) * len(arms) + plan.arms(rows.table)
        totals = [
            np.bincount(cells, own, size)
            for own in (cases, cases * plan.outcome.response(rows.target))
        ]
        keys = cluster_keys(rows)
        return totals if keys is None else [*totals, KeyedSums.of(keys, np.eye(size)[cells])]

    cases, events, *by_cluster = frame.parts.reduce(sums, added)
    keys, units, unit = None, cases, "row"
    if by_cluster:
        keys, totals = by_cluster[0].items()
        units, unit = np.count_nonzero(totals, axis=0), "cluster" if frame.roles.cluster else "row"
    if units.min() < 2:
        group, arm = divmod(int(units.argmin()), len(arms))
        where = (
            f" where {quote(plan.subgroups.name)} is {quote(subgroups[group])}"
            if plan.subgroups
            else ""
        )
        amount = f"only one {unit}" if units.min() else "no rows"
        raise OddsmithError(
            f"The arm {quote(arms[arm])} has {amount}{where}, so it cannot be compared. Join "
            f"that {'subgroup' if where else 'arm'} to another, or leave its rows out."
        )
    return cases.reshape(plan.shape), events.reshape(plan.shape), units.reshape(plan.shape), keys


def _frames(
    frame: ModelFrame, plan: Comparison, of_outcome: Plan, of_treatment: Plan
) -> tuple[ModelFrame, ModelFrame]:
    """Those of the two models. The second has each row's arm as its target."""

    def with_arms(used: Rows) -> Rows:
        rows = used.one_outcome_each()
        return replace(
            rows, target=NumberColumn("arm", rows.target.origin, 1.0 * plan.arms(rows.table))
        )

    classes, name = tuple(range(len(plan.order))), plan.treatment.name
    arms = Outcome(name, "logistic", classes, 1)
    if len(classes) > 2:
        arms = Outcome(name, "multinomial", classes, reference=0)
    treated = frame.with_rows(frame.parts.map(with_arms))
    treated.outcome = arms
    if plan.method != "weight":
        frame = with_terms_learnt(frame, of_outcome)
    return frame, with_terms_learnt(treated, of_treatment)


def _with_models(plan: Comparison, outcomes: ModelFrame, treatments: ModelFrame) -> Comparison:
    """The model of the treatment is fitted for every method, as it shows whether arms overlap."""
    of_treatment = WorkingModel.of(treatments, plan.of_treatment)
    if (separation := of_treatment.estimate.separation) and separation.complete:
        names = treatments.schema.briefly(separating_names(separation, treatments.schema))
        raise OddsmithError(
            f"The arms do not overlap at all: {listing(names) or 'the columns adjusted for'} can "
            "tell which arm every row is in, so no like rows can be compared. Leave out a column "
            "that only decides the treatment."
        )
    of_outcome = None if plan.method == "weight" else WorkingModel.of(outcomes, plan.of_outcome)
    return replace(plan, of_outcome=of_outcome, of_treatment=of_treatment)


def _jackknife(
    plan: Comparison, frames: tuple[ModelFrame, ModelFrame], keys: Any, whole: Floats
) -> Floats:
    """With few clusters the sandwich is too small, so each is left out in turn."""

    def without(key: Any) -> Floats:
        def is_kept(rows: Rows) -> Any:
            return cluster_keys(rows) != key

        outcomes, treatments = (each.with_rows(filtered(each.parts, is_kept)) for each in frames)
        fitted = _with_models(plan, outcomes, treatments)
        return ArmMeans.of(outcomes.parts.map(partial(Cases.of, fitted))).values

    changes = np.array(list(map(without, keys))) - whole
    return np.asarray(changes.T @ changes * (len(keys) - 1) / len(keys))


def _degrees_of_freedom(frame: ModelFrame, clusters: Any) -> float:
    design = frame.survey_design
    if clusters is None:
        return frame.count - 1.0 if design else np.inf
    return max(len(clusters) - (len(design.sizes) if design else 1), 1)


def _cautions(found: list[_OfOneTable], differences: pd.DataFrame) -> list[Note]:
    notes, plan = list[Note](), found[0].plan
    if (share := float(np.mean([each.without_overlap for each in found]))) > _LITTLE:
        sizes = differences["before"].abs()
        names = tuple(sizes[sizes >= sizes.max() / 2].nlargest(3).index)
        notes.append(PoorOverlap(share, names, plan.estimand == "overlap"))
        warn(str(notes[-1]))
    if (model := plan.of_outcome) and (separation := model.estimate.separation):
        names = tuple(model.schema.briefly(separating_names(separation, model.schema)))
        notes.append(OutcomeSeparated(names))
    return notes
