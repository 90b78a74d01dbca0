"""Crude and adjusted effects, with their counts, tests for trend and subgroups."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace as changed

from oddsmith.analysis.comparisons import FIGURES, Levelled, Line, Per, figures_of, framed, lines_of
from oddsmith.analysis.effects import linear_forms
from oddsmith.analysis.likelihood import profile_intervals, tested
from oddsmith.analysis.study import Study
from oddsmith.data.sums import added
from oddsmith.design.arrays import Floats, Mask
from oddsmith.errors import OddsmithError
from oddsmith.result.result import Result
from oddsmith.tables.columns import CategoryColumn, label_key
from oddsmith.terms.formula.expression import Expression, Is, Step
from oddsmith.terms.kinds.category import Category
from oddsmith.terms.kinds.curves import Computed
from oddsmith.terms.kinds.interaction import Factor, crossed
from oddsmith.terms.kinds.numbers import Gap, Numeric
from oddsmith.terms.kinds.ranges import Ranges
from oddsmith.terms.learning import learn_schema
from oddsmith.terms.plan import Plan, Wanted
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows
from oddsmith.terms.term import Term
from oddsmith.wording import quote

_MOST_REFITS, _MOST_SUBGROUPS, _MOST_TRENDING = 300, 30, 30


def effects_table(
    study: Study, per: Per, crude: bool, level: float, readable: bool = False, intervals: Any = None
) -> pd.DataFrame:
    """On the scale of the predictor, with reference rows.

    For the study's subgroups, if it has any.
    """
    model = study.model
    if model.schema.has_bins:
        raise OddsmithError("A bin's effect is its points, not its coefficient's. Use scorecard().")
    lines = lines_of(model, *model.weighted_table(study.typical), per, readable)
    if (crude or study.by) and len(model.schema.terms) > _MOST_REFITS:
        raise OddsmithError(
            "Crude effects and subgroups take a fit for each term, and the limit is "
            f"{_MOST_REFITS}. Use crude=False."
        )
    if study.by:
        return _by_subgroup(study, lines, crude, level)
    intervals = penalised_intervals(study, level) if intervals is None else intervals
    columns = _named(figures_of(model, lines, level, intervals))
    if crude:
        columns |= _named(_crude(study, lines, level), "crude_")
    return framed(
        model, lines, columns | _counts(study, lines) | {"trend_p_value": _trends(study, lines)}
    )


def as_odds_ratios(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame[frame["kind"] != "reference"].drop(columns="kind")
    logs = [name for name in map(str, frame) if name.removeprefix("crude_") in FIGURES[:3]]
    with np.errstate(over="ignore"):
        frame = frame.assign(**{name: np.exp(frame[name]) for name in logs})
    return frame.rename(columns={"estimate": "odds_ratio", "crude_estimate": "crude_odds_ratio"})


def penalised_intervals(study: Study, level: float) -> Any:
    """Under a prior Wald's intervals are rough, so the penalised profile takes their place."""
    model = study.model
    is_rough = model.method in ("firth", "shrunk") and model.uncertainty and model.has_likelihood
    return profile_intervals(study, level) if is_rough else None


def _named(figures: Floats, prefix: str = "") -> dict[str, Any]:
    return {prefix + name: figures[..., at] for at, name in enumerate(FIGURES)}


def _plain(term: Term) -> Any:
    """As a fit with no penalty and an intercept has it."""
    if term.factors[1:]:
        return crossed(
            [
                _plain(each) if each.categories and each.categories[0].penalized else each
                for each in term.factors
            ]
        )
    if isinstance(term, Category) and not term.open:
        return changed(term, reference=True, penalized=False)
    return changed(term, reference=True) if isinstance(term, Ranges) else term


def _by_term(lines: list[Line]) -> dict[Term, list[int]]:
    """The places of the lines of each term that is not an interaction."""
    places: dict[Term, list[int]] = {}
    for at, line in enumerate(lines):
        if line.kind != "interaction":
            places.setdefault(line.term, []).append(at)
    return places


def _with_marks(study: Study, term: Term) -> list[Term]:
    """With the indicators of its column's gaps and codes, without which a fill would bias it."""
    marks = [each for each in study.model.schema.terms if isinstance(each, Gap) and each != term]
    return [_plain(term), *(each for each in marks if each.column in term.columns)]


def _crude(study: Study, lines: list[Line], level: float) -> Floats:
    model = study.model
    count = len(model.compared_classes) if model.distribution.by_class else 1
    found = np.full((count, len(lines), 4), np.nan)
    for term, places in _by_term(lines).items():
        with suppress(OddsmithError):  # Such as a column that the sets were matched on.
            alone = study.fitted(_with_marks(study, term))
            own = figures_of(alone, [lines[at] for at in places], level)
            kept = (
                [model.compared_classes.index(at) for at in alone.compared_classes]
                if count > 1
                else [0]
            )
            found[np.ix_(kept, places)] = own
    return found


def _counts(
    study: Study, lines: list[Line], among: Callable[[Rows], Mask] | None = None
) -> dict[str, Any]:
    """The rows of each line's level, or that have its flag or its number, and their events."""
    outcome, is_sampled = study.model.outcome, study.training.is_sampled(study.spec)
    by_term = _by_term(lines)

    def counted(used: Rows) -> Floats:
        rows = used.one_outcome_each()
        reader, weights = (
            Reader(rows.table, keeps_gaps=True, unseen="average"),
            rows.weight_values(),
        )
        cases = used.sampled_cases() if is_sampled or weights is None else weights
        cases = cases * among(rows) if among else cases
        events = outcome.response(rows.target) if outcome.distribution.has_event else np.nan
        sides, found = np.array([cases, cases * events]), np.full((2, len(lines)), np.nan)
        for term, places in by_term.items():
            if isinstance(term, Levelled):
                codes = term.codes(reader)[0]
                found[:, places] = [
                    np.bincount(codes, each, len(places))[: len(places)] for each in sides
                ]
                continue
            columns = term.encode(reader).columns  # type: ignore[union-attr]
            for at, values in zip(places, columns, strict=False):
                found[:, at] = sides @ (
                    values == 1 if lines[at].kind in ("flag", "level") else ~np.isnan(values)
                )
        return found

    rows, events = study.training.parts.reduce(counted, added)
    return {"rows": rows, "events": events}


def _trends(study: Study, lines: list[Line]) -> Floats:
    """For levels in an order: the test of their ranks as one number, beside the other terms."""
    model, found = study.model, np.full(len(lines), np.nan)
    if model.uncertainty is None or model.distribution.by_class:
        return found
    for term, places in _by_term(lines).items():
        if not lines[places[0]].condition and (ranks := _ranks(term, study)):
            with suppress(OddsmithError):
                refit = study.fitted(
                    [ranks if each == term else each for each in model.schema.terms]
                )
                found[places] = refit.coefficients()["p_value"][ranks.label]
    return found


def _ranks(term: Term, study: Study) -> Computed | None:
    if not (isinstance(term, Levelled) and 2 < len(term.level_names) <= _MOST_TRENDING):
        return None
    steps: list[Step] = [0.0]
    if isinstance(term, Ranges):
        for lowest in term.insides[1:]:
            steps += [*term.expression.steps, lowest, ">=", "+"]
    elif None in term.levels or (term.expected and not study.model.pooling):
        return None
    else:
        column, keys = (
            study.training.sample.table.column(term.column),
            list(map(label_key, term.level_names)),
        )
        if not any(isinstance(key, str) for key in keys):
            order = sorted(term.level_names, key=label_key)
        elif term.ordered:
            order = term.level_names
        elif isinstance(column, CategoryColumn) and column.ordered:
            order = [str(each) for each in column.labels().levels if str(each) in term.levels]
        else:
            return None
        for rank, name in enumerate(order):
            steps += [Is(term.column, name), float(rank), "*", "+"]
    return Computed(f"trend({term.label})", Expression(term.label, tuple(steps)))


def _by_subgroup(study: Study, lines: list[Line], crude: bool, level: float) -> pd.DataFrame:
    """Each term in turn is crossed with the subgroups, and the others stay as they are."""
    model, training = study.model, study.training
    name = training.sample.table.column(str(study.by)).name
    plan = Plan(((Wanted.of(name, form="category"),),))
    (groups,) = learn_schema(plan, training.parts.map(Rows.one_outcome_each), training.sample).terms
    assert isinstance(groups, Category)
    if not 2 <= len(groups.levels) <= _MOST_SUBGROUPS:
        raise OddsmithError(
            f"by needs 2 to {_MOST_SUBGROUPS} subgroups, and {quote(name)} has "
            f"{len(groups.levels):,}."
        )
    lines = [each for each in lines if name not in each.term.columns and each.kind != "interaction"]
    lines = [
        replace(each, condition="")
        for each in lines
        if each.name == each.term.names[0] or not isinstance(each.term, Numeric)
    ]
    terms = [_plain(each) for each in model.schema.terms]
    count = model.equations
    found = np.full((2, len(groups.levels), count, len(lines), 4), np.nan)
    tests = np.full(len(lines), np.nan)
    for term, places in _by_term(lines).items():
        factor = (
            Computed(term.label, Expression(term.label, (term.variable,)))
            if isinstance(term, Numeric)
            else _plain(term)
        )
        if not isinstance(factor, Factor):
            continue
        # Its own interactions would make its effect that at some level of another column.
        others = [
            each
            for each in terms
            if not (each.factors[1:] and term.label in (f.label for f in each.factors))
        ]
        for side, base in enumerate([others, _with_marks(study, term)][: 1 + crude]):
            base = base if any(each.label == name for each in base) else [*base, groups]
            with suppress(OddsmithError):
                both = study.fitted([*base, product := crossed([factor, groups])])
                found[side, :, :, places] = np.moveaxis(
                    _within(both, product, [lines[at] for at in places], level), 2, 0
                )
                if not side:
                    tests[places] = tested(
                        both, study.fitted(base) if both.has_likelihood else None, product
                    )
    frames = []
    for at, counts in enumerate(_counts_within(study, groups, lines)):
        columns = _named(found[0, at]) | (_named(found[1, at], "crude_") if crude else {})
        frames.append(
            framed(
                replace(model, method="ml"),
                lines,
                columns | counts | {"interaction_p_value": tests},
            )
        )
    return pd.concat(frames, keys=groups.level_names, names=[name])


def _within(both: Result, product: Term, lines: list[Line], level: float) -> Floats:
    """By subgroup, class, line and figure."""
    groups = product.factors[-1]
    places, size = {name: at for at, name in enumerate(both.names)}, groups.width + 1
    rows = np.zeros((size, len(lines), len(places)))
    for at, line in enumerate(lines):
        for name, times in (
            zip(line.names, line.factors, strict=True) if line.kind != "reference" else ()
        ):
            rows[:, at, places[name]] = times
            rows[np.arange(1, size), at, [places[f"{name}:{each}"] for each in groups.names]] = (
                times
            )
    forms = linear_forms(both, rows.reshape(-1, len(places)), level)
    found = np.stack([forms[name].reshape(-1, size, len(lines)) for name in FIGURES], axis=-1)
    found[:, rows[..., np.isin(both.names, both.aliased)].any(axis=-1)] = np.nan
    found[:, :, [line.kind == "reference" for line in lines], 1:] = np.nan
    return found.swapaxes(0, 1)


def _counts_within(study: Study, groups: Category, lines: list[Line]) -> list[dict[str, Any]]:
    def among(level: int) -> Callable[[Rows], Mask]:
        return lambda rows: groups.codes(Reader(rows.table))[0] == level

    return [_counts(study, lines, among(at)) for at in range(len(groups.levels))]
