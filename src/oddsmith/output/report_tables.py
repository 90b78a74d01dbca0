"""The report's tables, each a header and then rows of text."""

from dataclasses import replace
from operator import add
from typing import Any, TypeAlias

import numpy as np
from scipy.special import logit

from oddsmith.analysis.comparisons import PROFILE
from oddsmith.analysis.likelihood import term_tests
from oddsmith.analysis.overview import quantiles_of, spelt
from oddsmith.analysis.performance import Performance
from oddsmith.analysis.study import Study
from oddsmith.analysis.validation import Validation
from oddsmith.metrics.binary import Binary
from oddsmith.metrics.evaluation import TITLES, Evaluation
from oddsmith.output.manuscript import on_intervals
from oddsmith.result import card, figures, summary
from oddsmith.result.cautions import on_sample_size
from oddsmith.result.coefficient_table import coefficient_rows
from oddsmith.result.result import Result
from oddsmith.tables.table import Table
from oddsmith.terms.inputs import Input
from oddsmith.terms.rows import Rows
from oddsmith.wording import count, listing

Cells: TypeAlias = list[list[str]]

_MOST_COLUMNS, _MOST_CLASSES = 200, 12
# Rows times coefficients cubed. Beyond it, refitting for each interval and test would take minutes.
_MOST_WORK = 10**9
_MANY_LEFT_OUT, _RARE = 0.1, 0.2


def _is_affordable(model: Result) -> bool:
    return bool(model.uncertainty) and model.rows * model.estimates.size**3 <= _MOST_WORK


def tables(study: Study, found: Performance, intervals: Any) -> dict[str, Any]:
    model, scored = study.model, found.scored
    cautions = _cautions(model, found.validation)
    decided = _deciding(model, scored) if isinstance(scored, Binary) else scored
    return {
        "facts": [fact for fact in summary.facts_of(model).items() if fact[0] != "Training fit"],
        "headline": _headline(found, bool(model.scale)),
        "cautions": cautions,
        "notes": [note for note in model.notes if note not in cautions],
        "performance": _performance(found),
        "confusion": _confusion(decided) if hasattr(scored, "confusion") else None,
        "at_threshold": _at_threshold(model, decided) if isinstance(scored, Binary) else None,
        "subgroups": None
        if found.subgroups is None
        else subgroups(scored, found.subgroups, decided is scored, bool(model.scale)),
        "card": card.card_rows(model) if model.scale else None,
        "gains": _gains(model, scored) if model.scale else None,
        "coefficients": coefficient_rows(model, intervals, grouped=True),
        "on_intervals": model.uncertainty
        and on_intervals(model, [] if intervals is None else [PROFILE]),
        "tests": _tests(study.complete) if _is_affordable(model) and model.schema.terms else None,
        "columns": _columns(study) if model.schema.terms else None,
    }


def _figure(name: str, value: float) -> str:
    if np.isnan(value):
        return "none"
    return figures.number(value) if name in ("rmse", "mae") or abs(value) > 100 else f"{value:z.3f}"


def _headline(found: Performance, is_card: bool) -> list[tuple[str, str, str]]:
    meanings = {
        "auc": "0.5 is chance, 1 is perfect ranking",
        "calibration_slope": "1 is ideal; less means too extreme",
        "brier": "mean squared error of the risks",
        "accuracy": "share given the right class",
        "rmse": "typical size of an error",
        "r2": "share of the variance explained",
    }
    meanings = {
        name: meaning for name, meaning in meanings.items() if name in found.scored.VALIDATED
    }
    if is_card:
        meanings = {
            "gini": "0 is chance, 1 is perfect ranking",
            "ks": "the widest gap between the classes",
            "calibration_slope": meanings["calibration_slope"],
        }
    return [
        (TITLES[name], _figure(name, found.figure(name)[0]), meaning)
        for name, meaning in meanings.items()
    ]


def _cautions(model: Result, validation: Validation | None) -> list[str]:
    cautions = on_sample_size(model)
    if model.separated_by:
        how = {
            "shrunk": "A weak prior on the coefficients concerned keeps them finite",
            "firth": "Firth's estimate keeps the coefficients finite",
        }.get(model.method, "A penalty keeps the coefficients finite")
        names = listing(model.schema.briefly(model.separated_by))
        cautions.append(
            f"The outcome of some rows is predicted perfectly by {names}. "
            f"{how}, so their size owes as much to that as to the data. Check that no column "
            "gives the outcome away."
        )
    if model.aliased:
        cautions.append(f"Left out, as constant or fixed by others: {listing(model.aliased)}.")
    if not model.converged:
        cautions.append("Gradient descent stopped before it reached the best fit.")
    left_out = model.statistics.incomplete
    if left_out > _MANY_LEFT_OUT * (model.rows + left_out):
        cautions.append(
            f"{count(left_out, 'row')} of {model.rows + left_out:,} had a missing predictor and "
            "played no part. These figures may not hold for such rows."
        )
    if validation and (slope := getattr(validation, "calibration_slope", 1.0)) < 0.9:
        cautions.append(
            f"On new rows the predictions will be too extreme (calibration slope {slope:.2f}). "
            "Fewer terms, more rows or a penalty would help."
        )
    if validation and (failed := validation.failed):
        cautions.append(
            f"{failed:,} of the validation's fits failed, so its figures may be too kind."
        )
    return cautions


def _performance(found: Performance) -> Cells:
    validation, scored = found.validation, found.scored
    title = (
        f"Test rows ({scored.rows:,})"
        if found.is_external
        else "Validated"
        if validation
        else "Training rows"
    )
    extra = (
        ["gini", "ks", "observed_expected"] if isinstance(scored, Binary) and not validation else []
    )
    rows = [["", title, "95% interval", *(["Training rows", "Optimism"] if validation else [])]]
    for name in (*scored.VALIDATED, *extra):
        value, ends = found.figure(name)
        more = (
            [validation.table[key][name] for key in ("apparent", "optimism")] if validation else []
        )
        interval = " to ".join(_figure(name, end) for end in ends or ())
        rows.append(
            [TITLES[name], _figure(name, value), interval, *(_figure(name, each) for each in more)]
        )
    return rows if any(row[2] for row in rows[1:]) else [[*row[:2], *row[3:]] for row in rows]


def _deciding(model: Result, scored: Binary) -> Binary:
    """With rare events, a threshold that nobody chose catches next to none.

    Their rate stands in.
    """
    is_unchosen = model.threshold == 0.5 and not model.threshold_choice
    rate = float(np.average(scored.response, weights=scored.weights))
    is_idle = is_unchosen and rate < _RARE and scored.sensitivity < _RARE
    return replace(scored, threshold=float(f"{rate:.2g}")) if is_idle and rate else scored


def _at_threshold(model: Result, scored: Binary) -> list[str]:
    def share(name: str) -> str:
        value, ends = getattr(scored, name), scored.interval(name) or (np.nan, np.nan)
        interval = "" if np.isnan(ends).any() else " ({:.1%} to {:.1%})".format(*ends)
        shown = "undefined" if np.isnan(value) else f"{value:.1%}"
        return f"{name.replace('_', ' ')} {shown}{interval}"

    shares = ", ".join(
        map(share, ("sensitivity", "specificity", "precision", "negative_predictive_value"))
    )
    sentences = {
        "Intervals are found allowing for the clusters.": scored.units.clusters is not None,
        "No threshold was chosen, and events are too rare for the default of one half, so what "
        "follows "
        "uses the event rate. Choose one from the costs of the two errors.": scored.threshold
        != model.threshold,
        f"At the threshold of {scored.threshold:.4g}: {shares}.": True,
    }
    return [sentence for sentence, holds in sentences.items() if holds]


def _confusion(scored: Any) -> Cells | None:
    table = scored.confusion()
    if len(table) > _MOST_CLASSES:
        return None
    cells = table.map(lambda weight: f"{weight:,.5g}" if weight < 1e4 else f"{weight:,.0f}")
    rows = [[f"Actually {label}", *row] for label, row in cells.iterrows()]
    return [["", *(f"Predicted {label}" for label in table)], *rows]


def subgroups(scored: Evaluation, table: Any, has_threshold: bool, is_card: bool) -> Cells:
    decided = ("sensitivity", "specificity") * has_threshold
    names = [name for name in (*scored.VALIDATED, *decided) if name in table]
    if is_card:
        names = [
            "gini",
            "ks",
            "observed_expected",
            *["approval_rate", "adverse_impact_ratio"] * has_threshold,
        ]
    rows = [
        [str(level), f"{row['rows']:,}", *(_figure(name, row[name]) for name in names)]
        for level, row in table.iterrows()
    ]
    return [[table.index.name, "Rows", *(TITLES[name] for name in names)], *rows]


def _gains(model: Result, scored: Binary) -> Cells:
    names = "mean_risk", "event_rate", "share_of_rows", "share_of_events"
    titles = "Mean risk", "Event rate", "Rows so far", "Events so far"
    rows = [["Band", "Points up to", *titles, "Lift"]]
    for band, row in scored.gains().iterrows():
        points = card.scale_of(model).points(logit(np.clip(row["lowest_risk"], 1e-300, 1 - 1e-16)))
        shares = (f"{row[name]:.1%}" for name in names)
        rows.append([str(band), f"{points:.0f}", *shares, f"{row['lift']:.2f}"])
    return rows


def _tests(study: Study) -> Cells:
    table = term_tests(study.model, lambda: study)
    rows = [
        [str(term), str(df), figures.number(statistic), figures.p_value(p_value)]
        for term, df, statistic, p_value, _ in table.itertuples()
    ]
    return [["Term", "df", str(table["test"].iloc[0]), "p-value"], *rows]


def _is_unknown(each: Input, table: Table) -> Any:
    codes = each.codes(table) if each.special else {}
    return np.any([codes[code] for code in each.notation.unknowns(codes)], axis=0)


def _columns(study: Study) -> Cells:
    inputs, weights = list(study.inputs.values()), study.sample.each_weight

    def counted(part: Rows) -> Any:
        """The rows, and each column's gaps, before any row is left out for them."""
        gaps = (
            each.gaps(part.table) | _is_unknown(each, part.table) for each in inputs[:_MOST_COLUMNS]
        )
        return np.array([part.table.rows, *map(np.count_nonzero, gaps)])

    offered, *missing = study.offered.reduce(counted, add)
    rows = [["Column", "Missing", "Median (quartiles), or levels"]]
    for each, lacking in zip(inputs, missing, strict=False):
        if each.kind == "number" and (pair := study.two_values(each.name)):
            low, high = (weights @ (study.amounts(each.name) == at) for at in pair)
            least, greatest = (spelt(each, at) for at in pair)
            described = f"{greatest} ({high / (low + high or 1):.0%}); otherwise {least}"
        elif each.kind == "number":
            marks = quantiles_of(study, each.name, [0.5, 0.25, 0.75])
            rounded = (mark if each.dates else float(f"{mark:.4g}") for mark in marks)
            described = "{} ({} to {})".format(*(spelt(each, mark) for mark in rounded))
        else:
            commonest = sorted(zip(each.shares, each.level_names, strict=False), reverse=True)
            top = (f"{figures.shortened(name, 40)} ({share:.0%})" for share, name in commonest[:5])
            described = "; ".join(top)
            described += f"; and {len(commonest) - 5:,} more" * (len(commonest) > 5)
            described += "free text" * (each.kind == "text")
        gaps = f"{lacking:,} ({lacking / offered:.1%})" if lacking else "none"
        rows.append([study.model.label_of(each.name), gaps, described])
    return rows + [[f"and {len(inputs) - _MOST_COLUMNS:,} more"]] * (len(inputs) > _MOST_COLUMNS)
