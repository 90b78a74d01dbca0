"""The report's tables, each a header and then rows of text."""

from operator import add
from typing import Any, TypeAlias

import numpy as np
from scipy.special import logit

from oddsmith.analysis.likelihood import profile_intervals, term_tests
from oddsmith.analysis.overview import quantiles_of, spelt
from oddsmith.analysis.study import Study
from oddsmith.analysis.validation import Validation
from oddsmith.metrics.classes import Binary
from oddsmith.metrics.evaluation import TITLES, Evaluation
from oddsmith.result import card, figures, summary
from oddsmith.result.cautions import on_sample_size
from oddsmith.result.coefficient_table import coefficient_rows
from oddsmith.result.result import Result
from oddsmith.terms.inputs import inputs_of
from oddsmith.terms.rows import Rows
from oddsmith.wording import count, listing

Cells: TypeAlias = list[list[str]]

_MOST_COLUMNS, _MOST_CLASSES = 200, 12
# Rows times coefficients cubed. Beyond it, refitting for each interval and test would take minutes.
_MOST_WORK = 10**9
_MANY_LEFT_OUT = 0.1


def tables(
    study: Study, validation: Validation | None, scored: Any, tested: Evaluation | None
) -> dict[str, Any]:
    model = study.model
    affordable = model.uncertainty and model.rows * model.estimates.size**3 <= _MOST_WORK
    # The likelihood says nothing of the errors where rows were sampled or are clustered.
    robust = not model.has_likelihood or model.settings.weighting == "sampling"
    profiled = affordable and not (model.distribution.quadratic or robust)
    intervals = profile_intervals(study, 0.95) if profiled else None
    return {
        "facts": [fact for fact in summary.facts_of(model).items() if fact[0] != "Training fit"],
        "headline": _headline(validation, scored),
        "cautions": _cautions(model, validation),
        "performance": _performance(validation, scored, tested),
        "confusion": _confusion(scored) if hasattr(scored, "confusion") else None,
        "at_threshold": _at_threshold(scored) if isinstance(scored, Binary) else None,
        "card": card.card_rows(model) if model.scale else None,
        "gains": _gains(model, scored) if model.scale else None,
        "coefficients": coefficient_rows(model, intervals),
        "profiled": profiled,
        "tests": _tests(study) if affordable and model.schema.terms else None,
        "columns": _columns(study),
    }


def _figure(name: str, value: float) -> str:
    if np.isnan(value):
        return "none"
    return figures.number(value) if name in ("rmse", "mae") or abs(value) > 100 else f"{value:z.3f}"


def _headline(validation: Validation | None, scored: Evaluation) -> list[tuple[str, str, str]]:
    meanings = {
        "auc": "0.5 is chance, 1 is perfect ranking",
        "calibration_slope": "1 is ideal; less means too extreme",
        "brier": "mean squared error of the risks",
        "accuracy": "share given the right class",
        "rmse": "typical size of an error",
        "r2": "share of the variance explained",
    }
    return [
        (TITLES[name], _figure(name, getattr(validation or scored, name)), meaning)
        for name, meaning in meanings.items()
        if name in scored.VALIDATED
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


def _performance(
    validation: Validation | None, scored: Evaluation, tested: Evaluation | None
) -> Cells:
    columns: dict[str, Any] = {f"Test rows ({tested.rows:,})": tested.as_data()} if tested else {}
    if validation:
        titles = {"corrected": "Validated", "apparent": "Training rows", "optimism": "Optimism"}
        columns |= {title: validation.table[key] for key, title in titles.items()}
    else:
        columns["Training rows"] = {name: getattr(scored, name) for name in scored.VALIDATED}
    rows = [
        [TITLES[name], *(_figure(name, each[name]) for each in columns.values())]
        for name in scored.VALIDATED
    ]
    return [["", *columns], *rows]


def _at_threshold(scored: Binary) -> list[str]:
    low, high = scored.auc_interval
    clustered = ", allowing for the clusters" * (scored.units.clusters is not None)
    interval = "" if np.isnan(low) else f" (95% interval {low:.3f} to {high:.3f}{clustered})"
    names = "sensitivity", "specificity", "precision"
    shares = ", ".join(f"{name} {getattr(scored, name):.1%}" for name in names)
    return [
        f"Their AUC is {scored.auc:.3f}{interval}, which is a Gini of {scored.gini:.3f}; KS is "
        f"{scored.ks:.3f} and average precision {scored.average_precision:.3f}.",
        f"At the threshold of {scored.threshold:.4g}: {shares.replace('nan%', 'undefined')}.",
    ]


def _confusion(scored: Any) -> Cells | None:
    table = scored.confusion()
    if len(table) > _MOST_CLASSES:
        return None
    cells = table.map(lambda weight: f"{weight:,.5g}" if weight < 1e4 else f"{weight:,.0f}")
    rows = [[f"Actually {label}", *row] for label, row in cells.iterrows()]
    return [["", *(f"Predicted {label}" for label in table)], *rows]


def subgroups(scored: Evaluation, table: Any) -> Cells:
    names = [name for name in (*scored.VALIDATED, "sensitivity", "specificity") if name in table]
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


def _columns(study: Study) -> Cells:
    table, weights = study.model.weighted_table(study.typical)
    inputs = list(inputs_of(study.model.schema).values())

    def counted(part: Rows) -> Any:
        """The rows, and each column's gaps, before any row is left out for them."""
        gaps = (
            np.isnan(each.values(part.table))
            if each.kind == "number"
            else part.table.column(each.name).labels().codes < 0
            for each in inputs[:_MOST_COLUMNS]
        )
        return np.array([part.table.rows, *map(np.count_nonzero, gaps)])

    offered, *missing = study.offered.reduce(counted, add)
    rows = [["Column", "Missing", "Median (quartiles), or levels"]]
    for each, lacking in zip(inputs, missing, strict=False):
        if each.kind == "number":
            marks = quantiles_of(each, table, weights, [0.5, 0.25, 0.75])
            rounded = (mark if each.dates else float(f"{mark:.4g}") for mark in marks)
            described = "{} ({} to {})".format(*(spelt(each, mark) for mark in rounded))
        else:
            commonest = sorted(zip(each.shares, each.level_names, strict=False), reverse=True)
            top = (f"{figures.shortened(name, 40)} ({share:.0%})" for share, name in commonest[:5])
            described = "; ".join(top)
            described += f"; and {len(commonest) - 5:,} more" * (len(commonest) > 5)
            described += "free text" * (each.kind == "text")
        gaps = f"{lacking:,} ({lacking / offered:.1%})" if lacking else "none"
        rows.append([each.name, gaps, described])
    return rows + [[f"and {len(inputs) - _MOST_COLUMNS:,} more"]] * (len(inputs) > _MOST_COLUMNS)
