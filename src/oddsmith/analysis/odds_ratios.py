"""Crude and adjusted effects, with their counts, tests for trend and subgroups."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace as changed

from oddsmith.analysis.comparisons import (
    FIGURES,
    Comparisons,
    Line,
    Per,
    framed,
)
from oddsmith.analysis.profiles import profile_intervals
from oddsmith.analysis.quantities import Quantity
from oddsmith.analysis.term_tests import p_value_of_terms
from oddsmith.covariance.sandwich import POWERS
from oddsmith.data import added
from oddsmith.errors import OddsmithError
from oddsmith.fitting.fit import refit
from oddsmith.fitting.frame import ModelFrame
from oddsmith.io.columns import CategoryColumn
from oddsmith.linalg.arrays import Floats, Mask
from oddsmith.result.inference import coefficient_frame
from oddsmith.terms.formula.expression import Expression, HasLabel, Step
from oddsmith.terms.formula.plan import Factor, Plan
from oddsmith.terms.kinds import Crossable
from oddsmith.terms.kinds.category import Category
from oddsmith.terms.kinds.curve import Computed
from oddsmith.terms.kinds.interaction import crossed
from oddsmith.terms.kinds.numbers import Gap, Numeric
from oddsmith.terms.kinds.ranges import Ranges
from oddsmith.terms.kinds.smooth import Smooth
from oddsmith.terms.learn.schema import learn_schema
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows
from oddsmith.terms.term import Term
from oddsmith.util.wording import a_or_an, quote

_MOST_REFITS, _MOST_SUBGROUPS, _MOST_TRENDING = 300, 30, 30


def effects_table(
    frame: ModelFrame, per: Per, crude: bool, level: float, readable: bool = False
) -> pd.DataFrame:
    """Each comparison's effect on the scale of the predictor, with rows for the references.

    If the frame has subgroups, there is a table for each.
    """
    model = frame.model
    if model.schema.has_bins:
        raise OddsmithError("A bin's effect is its points, not its coefficient's. Use scorecard().")
    shown = Comparisons(frame, per, readable)
    if (crude or frame.by) and len(model.schema.terms) > _MOST_REFITS:
        raise OddsmithError(
            "Crude effects and subgroups take a fit for each term, and the limit is "
            f"{_MOST_REFITS}. Use crude=False."
        )
    if frame.by:
        return _by_subgroup(frame, shown, crude, level)
    intervals, lines = penalised_intervals(frame, level), shown.lines
    columns = _named(shown.figures(model, lines, level, intervals))
    if crude:
        columns |= _named(_crude(frame, shown, level), "crude_")
    columns |= _counts(frame, shown, lines) | {"trend_p_value": _trends(frame, shown)}
    return framed(model, lines, columns | {"interval": shown.methods(lines, intervals)})


def ratios_table(frame: ModelFrame, per: Per, crude: bool, level: float) -> pd.DataFrame:
    """The `effects_table` as odds ratios, or whichever ratios the link gives."""
    outcome = frame.model.outcome
    if (ratio := outcome.ratio_column) is None:
        raise OddsmithError(
            f"The effects of {a_or_an(outcome.distribution.title)} are differences, not odds "
            "ratios. Use coefficients() or marginal_effects()."
        )
    return _as_ratios(effects_table(frame, per, crude, level), ratio)


def _as_ratios(frame: pd.DataFrame, ratio: str = "odds_ratio") -> pd.DataFrame:
    frame = frame[frame["kind"] != "reference"].drop(columns="kind")
    logs = [name for name in map(str, frame) if name.removeprefix("crude_") in FIGURES[:3]]
    with np.errstate(over="ignore"):
        frame = frame.assign(**{name: np.exp(frame[name]) for name in logs})
    return frame.rename(columns={"estimate": ratio, "crude_estimate": f"crude_{ratio}"})


def penalised_intervals(frame: ModelFrame, level: float) -> Any:
    """Under a prior Wald's intervals are rough, so the penalised profile takes their place."""
    model = frame.model
    is_rough = model.method in ("firth", "shrunk") and model.uncertainty and model.has_likelihood
    return profile_intervals(frame, level) if is_rough else None


def _named(figures: Floats, prefix: str = "") -> dict[str, Any]:
    return {prefix + name: figures[..., at] for at, name in enumerate(FIGURES)}


def _plain(term: Term) -> Any:
    """The term as it is in a fit that has an intercept and no penalty."""
    if term.factors[1:] and not term.is_shrunk:
        return crossed(
            [_plain(each) if getattr(each, "penalized", False) else each for each in term.factors]
        )
    if isinstance(term, Smooth):
        return changed(term, shrunk=False)
    if isinstance(term, Category) and not term.open:
        return changed(term, reference=True, penalized=False, shrunk=False)
    return changed(term, reference=True) if isinstance(term, Ranges) else term


def _by_quantity(shown: Comparisons, lines: Sequence[Line]) -> Iterator[tuple[Quantity, list[int]]]:
    """Each quantity with the places of its lines, other than those of interactions."""
    places: dict[str, list[int]] = {}
    for at, line in enumerate(lines):
        if line.kind != "interaction":
            places.setdefault(line.keys[0], []).append(at)
    return ((shown.quantities.by_key[key], own) for key, own in places.items())


def _alone(frame: ModelFrame, quantity: Quantity) -> list[Term]:
    """The quantity's terms, and the indicators of its gaps and codes, whose fills would bias it."""
    marks = (each for each in frame.model.schema.terms if isinstance(each, Gap))
    return [*map(_plain, quantity.main_terms), *(e for e in marks if e.column in quantity.columns)]


def _crude(frame: ModelFrame, shown: Comparisons, level: float) -> Floats:
    model = frame.model
    count = len(model.compared_classes) if model.distribution.by_class else 1
    found = np.full((count, len(shown.lines), 4), np.nan)
    for quantity, places in _by_quantity(shown, shown.lines):
        if not quantity.main_terms:
            continue
        with suppress(OddsmithError):  # Such as a column that the sets were matched on.
            alone = refit(frame, _alone(frame, quantity))
            intervals = penalised_intervals(frame.of_model(alone), level)
            own = shown.figures(alone, [shown.lines[at] for at in places], level, intervals)
            kept = (
                [model.compared_classes.index(at) for at in alone.compared_classes]
                if count > 1
                else [0]
            )
            found[np.ix_(kept, places)] = own
    return found


def _counts(
    frame: ModelFrame,
    shown: Comparisons,
    lines: Sequence[Line],
    among: Callable[[Rows], Mask] | None = None,
) -> dict[str, Any]:
    """The rows of each line's level, or that have its flag or its number, and their events."""
    outcome, is_sampled = frame.model.outcome, frame.is_sampled
    readers = [(each.values, each.source, places) for each, places in _by_quantity(shown, lines)]
    counted_values = np.array([np.nan if e.counted is None else e.counted for e in lines])

    def counted(used: Rows) -> Floats:
        rows = used.one_outcome_each()
        weights = rows.weight_values()
        cases = used.sampled_cases() if is_sampled or weights is None else weights
        cases = cases * among(rows) if among else cases
        events = outcome.response(rows.target) if outcome.counts_events else np.nan
        sides, found = np.array([cases, cases * events]), np.full((2, len(lines)), np.nan)
        for read, source, places in readers:
            values, wanted = read(rows.table), counted_values[places]
            totals = sides @ ~np.isnan(values)
            for code, has_it in source.codes(rows.table).items() if source.special else ():
                values = np.where(has_it, code, values)
            listed = np.sort(wanted)
            own = np.minimum(listed.searchsorted(values), len(listed) - 1)
            is_listed = listed[own] == values
            sizes = np.array([np.bincount(own, each * is_listed, len(listed)) for each in sides])
            found[:, places] = np.where(
                np.isnan(wanted), totals[:, None], sizes[:, listed.searchsorted(wanted)]
            )
        return found

    rows, events = frame.parts.reduce(counted, added)
    return {"rows": rows, "events": events}


def _trends(frame: ModelFrame, shown: Comparisons) -> Floats:
    """For levels in an order: the test of their ranks as one number, beside the other terms."""
    model, found = frame.model, np.full(len(shown.lines), np.nan)
    if model.uncertainty is None or model.distribution.by_class or model.smoothing:
        return found
    for quantity, places in _by_quantity(shown, shown.lines):
        terms = [each for each in quantity.terms if not isinstance(each, Gap)]
        if len(terms) == 1 and (ranks := _ranks(terms[0], frame)):
            with suppress(OddsmithError):
                ranked = refit(
                    frame, [ranks if each in terms else each for each in model.schema.terms]
                )
                found[places] = coefficient_frame(ranked)["p_value"][ranks.label]
    return found


def _ranks(term: Term, frame: ModelFrame) -> Computed | None:
    if not (isinstance(term, Category | Ranges) and 2 < len(term.level_names) <= _MOST_TRENDING):
        return None
    steps: list[Step] = [0.0]
    if isinstance(term, Ranges):
        for lowest in term.insides[1:]:
            steps += [*term.expression.steps, lowest, ">=", "+"]
    elif None in term.levels:
        return None
    else:
        # Codes such as 1, 2 and 3 for races are in no order, so it must have been declared.
        column = frame.sample.table.column(term.column)
        if term.ordered:
            order = term.level_names
        elif isinstance(column, CategoryColumn) and column.ordered:
            order = [str(each) for each in column.labels().levels if str(each) in term.levels]
        else:
            return None
        for rank, name in enumerate(order):
            steps += [HasLabel(term.column, name), float(rank), "*", "+"]
    return Computed(f"trend({term.label})", Expression(term.label, tuple(steps)))


def _by_subgroup(frame: ModelFrame, shown: Comparisons, crude: bool, level: float) -> pd.DataFrame:
    """Each quantity in turn is crossed with the subgroups, and the others stay as they are."""
    model = frame.model
    name = frame.sample.table.column(str(frame.by)).name
    if model.smoothing:
        raise OddsmithError(
            "by= is not for a model with smooth terms. For a curve in each subgroup, write "
            f"s(x, by={name}) in a formula."
        )
    if name in model.roles.target.columns:
        raise OddsmithError(
            f"{quote(name)} is the outcome, so nothing can be compared within its levels. Give "
            "another column as by=."
        )
    if name == model.roles.cluster and model.settings.covariance not in POWERS:
        raise OddsmithError(
            f"Each subgroup of {quote(name)} is one cluster, which these errors say nothing about. "
            "Fit with covariance='HC3', or without the cluster."
        )
    plan = Plan(((Factor.of(name, form="category", guarded=True),),))
    (groups,) = learn_schema(plan, frame.parts.map(Rows.one_outcome_each), frame.sample).terms
    assert isinstance(groups, Category)
    if not 2 <= len(groups.levels) <= _MOST_SUBGROUPS:
        raise OddsmithError(
            f"by= needs 2 to {_MOST_SUBGROUPS} subgroups, and {quote(name)} has "
            f"{len(groups.levels):,}."
        )
    (source,), by_key = groups.inputs(), shown.quantities.by_key
    lines = [
        replace(each, condition="")
        for each in shown.lines
        if each.kind != "interaction"
        and name not in by_key[each.keys[0]].columns
        and each.counted not in by_key[each.keys[0]].source.special
    ]
    # The refits have no penalty or bounds, so their classes are against the reference.
    plain = replace(model, method="ml", settings=replace(model.settings, bounded=False))
    found = np.full((2, len(groups.levels), model.equations, len(lines), 4), np.nan)
    tests = np.full(len(lines), np.nan)
    for quantity, places in _by_quantity(shown, lines):
        factors = list(map(_as_factor, quantity.main_terms))
        if not (factors and all(isinstance(each, Crossable) for each in factors)):
            continue
        products = [crossed([each, groups]) for each in factors]
        # Its own interactions would make its effect that at some value of another column.
        shared = [each for each in quantity.terms if each not in quantity.own_terms]
        others = [_plain(each) for each in model.schema.terms if each not in shared]
        for side, base in enumerate([others, _alone(frame, quantity)][: 1 + crude]):
            base = base if any(each.label == name for each in base) else [*base, groups]
            with suppress(OddsmithError):
                both, own = refit(frame, [*base, *products]), [lines[at] for at in places]
                for at in range(len(groups.levels)):
                    found[side, at][:, places] = shown.figures(
                        both, own, level, within=(source, at)
                    )
                if not side:
                    smaller = refit(frame, base) if both.has_likelihood else None
                    tests[places] = p_value_of_terms(both, smaller, products)
    frames = []
    for at, counts in enumerate(_counts_within(frame, shown, groups, lines)):
        columns = _named(found[0, at]) | (_named(found[1, at], "crude_") if crude else {})
        frames.append(framed(plain, lines, columns | counts | {"interaction_p_value": tests}))
    return pd.concat(frames, keys=groups.level_names, names=[name])


def _as_factor(term: Term) -> Any:
    if isinstance(term, Numeric):
        return Computed(term.label, Expression(term.label, (term.variable,)))
    return _plain(term)


def _counts_within(
    frame: ModelFrame, shown: Comparisons, groups: Category, lines: list[Line]
) -> list[dict[str, Any]]:
    def among(level: int) -> Callable[[Rows], Mask]:
        return lambda rows: groups.codes(Reader(rows.table))[0] == level

    return [_counts(frame, shown, lines, among(at)) for at in range(len(groups.levels))]
