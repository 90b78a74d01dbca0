"""The report's section on how well the model predicts: in all, by class and by subgroup."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from oddsmith.analysis.performance import Performance
from oddsmith.metrics.binary import Binary
from oddsmith.metrics.evaluation import TITLES
from oddsmith.metrics.multiclass import Multiclass, Ordered
from oddsmith.metrics.regression import Regression
from oddsmith.report import numbers, plots
from oddsmith.report.effects import is_in_own_units
from oddsmith.report.facts import how_threshold_was_chosen
from oddsmith.report.page.blocks import Block, Pictures, Section
from oddsmith.report.page.pictures import Picture, picture
from oddsmith.report.page.subject import Subject
from oddsmith.report.plots.drawing import MOST_CLASSES_DRAWN
from oddsmith.report.scorecard import least_approved
from oddsmith.report.tables import PrintedTable, Row

_AT_A_THRESHOLD = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Positive predictive value",
    "negative_predictive_value": "Negative predictive value",
}
# In the table of actual against predicted classes: how many may be in it, and how many be named.
_MOST_CLASSES, _MOST_NAMED = 12, 4
_FOLLOW_THE_LINE = "The curve should follow the dashed line."


def performance_section(subject: Subject) -> Section:
    scored = subject.performance.scored
    blocks: list[Block] = [_figures(subject), *_plots(subject)]
    if isinstance(scored, Binary):
        blocks.append(_at_the_threshold(subject))
    if isinstance(scored, Multiclass):
        blocks.append(_by_class(subject))
    if isinstance(scored, Binary | Multiclass) and len(scored.counts) <= _MOST_CLASSES:
        blocks.append(_confusion(subject))
    if subject.performance.subgroups:
        blocks.append(_subgroups(subject))
    return Section("Performance", blocks)


def validated_figures(subject: Subject) -> list[str]:
    """The names of those that a reader can use. Two classes have no units for an error to be in."""
    senseless = ("rmse", "mae", "r2") if subject.model.outcome.counted else ()
    return [name for name in subject.performance.scored.VALIDATED if name not in senseless]


def figure_and_interval(performance: Performance, name: str) -> tuple[str, str]:
    """Validated, if the model was. The interval may be empty."""
    value, ends = performance.figure(name)
    return _formatted(performance.scored, name, value), _interval(performance.scored, name, ends)


def _formatted(scored: Any, name: str, value: float) -> str:
    """Figures in the outcome's units all have the decimals that suit the RMSE of `scored`."""
    if name in (*_AT_A_THRESHOLD, "accuracy", "approval_rate"):
        return numbers.share(value)
    is_a_shift = name == "calibration_intercept" and is_in_own_units(scored.outcome)
    if is_a_shift or name in ("rmse", "mae"):
        return numbers.fixed(value, numbers.decimals_for(scored.rmse))
    return numbers.unitless(value)


def _interval(scored: Any, name: str, ends: tuple[float, float] | None) -> str:
    return numbers.interval(*(_formatted(scored, name, end) for end in ends)) if ends else ""


def _with_interval(scored: Any, name: str) -> str:
    value = _formatted(scored, name, getattr(scored, name))
    return numbers.bracketed(value, _interval(scored, name, scored.interval(name)))


def _event_rate(scored: Binary) -> str:
    return numbers.share(float(np.average(scored.response, weights=scored.weights)))


def _figures(subject: Subject) -> PrintedTable:
    model, performance = subject.model, subject.performance
    validation, scored = performance.validation, performance.scored
    names = validated_figures(subject)
    if model.scale:
        names[1:1] = ["gini", "ks"]
    if "observed_expected" in scored.FIGURES and not validation:
        names.append("observed_expected")
    if isinstance(scored, Binary) and scored.ranking.is_separated:
        names.remove("calibration_intercept")  # Any shift of the log odds fits such rows as well.
    rows, lacking = [], []
    for name in names:
        value, interval = figure_and_interval(performance, name)
        if value == numbers.DASH:
            lacking.append(TITLES[name])
            continue
        others = _validation_figures(performance, name)
        cells = ("" if math.isnan(each) else _formatted(scored, name, each) for each in others)
        rows.append(Row(TITLES[name], [value, interval, *cells]))
    notes = list(_figure_notes(subject, has_intervals=any(row.cells[1] for row in rows)))
    if lacking:
        notes.append(f"These rows give no value for: {', '.join(lacking)}.")
    notes += _random_intercept_notes(subject)
    first, scope = "Test rows" if performance.is_external else "Development rows", subject.scope
    if validation:
        first = "Validated"
        scope = f"On the {model.rows:,} development rows, validated by {validation.procedure}."
    header = ["", first, "95% interval", "Apparent", "Optimism", "Cross-validated"]
    return PrintedTable(header, rows, name="Performance", scope=scope, notes=notes)


def _validation_figures(performance: Performance, name: str) -> list[float]:
    """A figure's apparent value, its optimism and, beside a bootstrap, its cross-validated one."""
    validation = performance.validation
    if not validation:
        return []
    table, apparent, optimism = validation.table, math.nan, math.nan
    if name in table.index:
        apparent, optimism = table["apparent"][name], table["optimism"][name]
    elif name == "gini":
        apparent, optimism = 2 * table["apparent"]["auc"] - 1, 2 * table["optimism"]["auc"]
    if validation.method == "bootstrap":
        return [apparent, optimism, getattr(performance.scored, name)]
    return [apparent, optimism]


def _figure_notes(subject: Subject, has_intervals: bool) -> Iterator[str]:
    model, performance = subject.model, subject.performance
    validation, scored = performance.validation, performance.scored
    is_bootstrap = validation and validation.method == "bootstrap"
    if validation:
        yield (
            "Apparent figures are of the rows that the model was fitted on, and flatter it. "
            "Optimism is by how much."
        )
    if is_bootstrap:
        yield (
            "The validated figure is the apparent one less the bootstrap's optimism. The plots and "
            "tables below are of the cross-validated predictions."
        )
    if is_bootstrap and has_intervals:
        yield "An interval is as wide as that of the cross-validated figure."
    if validation and validation.separated:
        yield (
            f"In {validation.separated} of the validation's fits, some rows were predicted "
            "perfectly. Those fits count too."
        )
    if is_bootstrap and model.scale:
        yield "KS is cross-validated."
    if model.outcome.grouping == "matched":
        yield (
            "An event is compared only with the other rows of its own set. A set's own risk is not "
            "estimated, so there are no risks to plot or to cut at a threshold."
        )
    if isinstance(scored, Ordered):
        yield "The AUC and the calibration slope are the means of those at the cuts."
    elif isinstance(scored, Multiclass):
        yield "The AUC is the mean of each class's against the rest."
    elif isinstance(scored, Regression) and not is_in_own_units(model.outcome):
        yield f"The calibration slope and intercept are on the {model.outcome.scale} scale."
    elif isinstance(scored, Binary) and model.outcome.link:
        yield "The calibration slope and intercept are those of the risks' log odds."
    if isinstance(scored, Binary) and scored.units.clusters is not None:
        yield "Intervals are found allowing for the clusters."


def _random_intercept_notes(subject: Subject) -> Iterator[str]:
    groups = subject.model.random_intercept
    if not groups:
        return
    column = subject.model.label_of(groups.column)
    if subject.performance.is_external:
        tested = subject.makeups["test"]
        yield (
            f"Of the {tested.rows:,} test rows, {tested.in_known_groups:,} have a value of "
            f"{column} that the model knows, and get its own intercept. Any others get the average "
            "risk."
        )
    else:
        yield (
            f"Every figure, the apparent ones too, is for a new {column}, whose own intercept is "
            "not known. Predictions for one that the model knows are usually better."
        )


def _plots(subject: Subject) -> Iterator[Pictures]:
    model, scored, scope = subject.model, subject.performance.scored, subject.scope
    if not (model.schema.terms or model.roles.offset):  # Every row then has the same prediction.
        return
    if isinstance(scored, Binary):
        yield Pictures("", scope, _plots_of_two_classes(subject))
    elif isinstance(scored, Regression):
        yield Pictures("", scope, _plots_of_means(scored))
    elif isinstance(scored, Multiclass):
        if len(scored.by_class()) > MOST_CLASSES_DRAWN:
            scope += f" Only the first {MOST_CLASSES_DRAWN} classes are drawn."
        scope += " Each calibration curve should follow the dashed line."
        yield Pictures("", scope, _plots_of_several_classes(scored, subject.target))


def _plots_of_two_classes(subject: Subject) -> Iterator[Picture]:
    model, scored = subject.model, subject.performance.scored
    the = "The cross-validated" if subject.performance.validation else "The"
    if scored.ranking.has_both:
        caption = _FOLLOW_THE_LINE
        if math.isfinite(scored.calibration_slope):
            caption += f" {the} slope is {numbers.unitless(scored.calibration_slope)}."
        yield from _calibration("Calibration", caption, scored)
        caption = f"The higher the curve, the better. {the} AUC is {numbers.unitless(scored.auc)}."
        if model.scale:
            caption += f" Gini is {numbers.unitless(scored.gini)}."
        yield from picture("Discrimination", caption, partial(_draw_roc, scored))
    if model.scale:
        draw = partial(plots.score_distribution, model, scored)
        yield from picture("Points by outcome", "The less they overlap, the better.", draw)
    elif scored.ranking.has_both and not model.schema.has_text:
        caption = "The model helps at the thresholds where it is above both grey lines."
        yield from picture("Decision curve", caption, partial(plots.decision_curve, scored, None))


def _plots_of_means(scored: Regression) -> Iterator[Picture]:
    yield from picture("Calibration", _FOLLOW_THE_LINE, partial(plots.calibration, scored, None))
    if scored.outcome.counted:  # The errors of two classes always lie on two curves.
        return
    caption = "They should show no pattern."
    if not scored.outcome.distribution.has_dispersion:
        caption = (
            "Most should lie between -2 and 2. A wider spread means that the outcome varies more "
            "than the model allows."
        )
    yield from picture("Errors", caption, partial(plots.residuals, scored, None))


def _plots_of_several_classes(scored: Multiclass, target: str) -> Iterator[Picture]:
    caption = "The higher a curve, the better."
    yield from picture("Discrimination", caption, partial(_draw_roc, scored))
    for label, each in list(scored.by_class().items())[:MOST_CLASSES_DRAWN]:
        if each.ranking.has_both:
            name = f"{target} {label}" if isinstance(scored, Ordered) else label
            yield from _calibration(f"Calibration: {name}", "", each)


def _calibration(title: str, caption: str, scored: Binary) -> Iterator[Picture]:
    if scored.ranking.is_separated:
        caption = "The risks part the two outcomes perfectly, so no curve can be fitted to them."
    return picture(title, caption, partial(plots.calibration, scored, None))


def _draw_roc(scored: Any, ax: Axes) -> None:
    legend = plots.roc(scored, None, ax).get_legend()
    if legend and isinstance(scored, Binary):
        legend.remove()  # The caption has the AUC, and says which rows it is of.


def _threshold_words(subject: Subject) -> str:
    model, threshold = subject.model, subject.performance.scored.threshold
    if model.scale and 0 < threshold < 1:
        return f"a cut-off of {least_approved(model, threshold)} points"
    is_extreme = min(threshold, 1 - threshold) < 0.01
    return f"a risk of {numbers.percentage(threshold) if is_extreme else numbers.share(threshold)}"


def _at_the_threshold(subject: Subject) -> PrintedTable:
    scored, rows = subject.performance.scored, []
    for name, title in _AT_A_THRESHOLD.items():
        value = getattr(scored, name)
        if not math.isnan(value):
            interval = _interval(scored, name, scored.interval(name))
            rows.append(Row(title, [numbers.share(value), interval]))
    return PrintedTable(
        ["", "Estimate", "95% interval"],
        rows,
        name="Threshold",
        title=f"At {_threshold_words(subject)}",
        scope=subject.scope,
        notes=list(_threshold_notes(subject)),
    )


def _threshold_notes(subject: Subject) -> Iterator[str]:
    model, scored = subject.model, subject.performance.scored
    if model.scale:
        yield "A row below the cut-off is declined, which counts as predicting the event."
    if model.threshold_choice:
        yield f"The threshold was {how_threshold_was_chosen(model)}."
    elif model.threshold == 0.5:
        yield "No threshold was chosen. Choose one from the costs of the two errors."
    if scored.threshold != model.threshold:
        yield (
            "The default of one half would find few of the rarer class, so the event rate "
            "stands in."
        )
    if scored.units.clusters is not None or subject.performance.is_weighted:
        yield "With clusters or unequal weights, intervals are Korn and Graubard's."


def _by_class(subject: Subject) -> PrintedTable:
    scored, names = subject.performance.scored, ("calibration_slope", "observed_expected")
    header = [
        subject.target,
        "Share of rows",
        "AUC (95% interval)",
        *map(TITLES.__getitem__, names),
    ]
    rows = []
    for label, each in scored.by_class().items():
        others = (numbers.unitless(getattr(each, name)) for name in names)
        rows.append(Row(str(label), [_event_rate(each), _with_interval(each, "auc"), *others]))
    title = "At each cut" if isinstance(scored, Ordered) else "Each class against the rest"
    notes = _dash_notes(rows)
    return PrintedTable(header, rows, name="Classes", title=title, scope=subject.scope, notes=notes)


def _dash_notes(rows: list[Row]) -> list[str]:
    has_dashes = any(numbers.DASH in row.cells for row in rows)
    return ["A dash is a figure that those rows cannot give."] if has_dashes else []


def _confusion(subject: Subject) -> PrintedTable:
    scored = subject.performance.scored
    counts, formatted, notes = scored.counts, numbers.whole, []
    if subject.performance.is_weighted:  # Such weights would pass for numbers of rows.
        counts, formatted = counts / counts.sum(), numbers.share
        notes.append("Each is a share of all the rows, by weight.")
    actual = list(map(str, scored.outcome.classes))
    predicted = [f"Predicted {label}" for label in actual]
    if len(actual) > _MOST_NAMED:
        predicted = [f"#{number}" for number in range(1, len(actual) + 1)]
        actual = [f"{number} {label}" for number, label in zip(predicted, actual, strict=True)]
        notes.append("The columns are the predicted classes, by their numbers.")
    return PrintedTable(
        [f"Actual {subject.target}", *predicted],
        [Row(label, list(map(formatted, own))) for label, own in zip(actual, counts, strict=True)],
        name="Confusion",
        title="Actual and predicted",
        scope=subject.scope,
        notes=notes,
    )


def _subgroups(subject: Subject) -> PrintedTable:
    model, overall, groups = (
        subject.model,
        subject.performance.scored,
        subject.performance.subgroups,
    )
    assert groups is not None
    levels, notes = list(groups.levels.values()), []
    columns = {"Rows": [numbers.whole(each.rows) for each in levels]}
    names = [name for name in validated_figures(subject) if name != "log_loss"]
    if isinstance(overall, Binary):
        if model.scale:
            ranking, names = "gini", ["ks", "observed_expected"]
            notes.append(f"Approval is at {_threshold_words(subject)}.")
        else:
            ranking = "auc"
            names = ["calibration_slope", "observed_expected", "sensitivity", "specificity"]
            notes.append(f"Sensitivity and specificity are at {_threshold_words(subject)}.")
        columns["Event rate"] = list(map(_event_rate, levels))
        title = f"{TITLES[ranking]} (95% interval)"
        columns[title] = [_with_interval(each, ranking) for each in levels]
    values: dict[str, Any] = {name: [getattr(each, name) for each in levels] for name in names}
    if model.scale:
        values |= groups.approvals()
        notes.append("The adverse-impact ratio is a group's approval rate over the highest.")
    for name, own in values.items():
        columns[TITLES[name]] = [_formatted(overall, name, value) for value in own]
    lines = zip(groups.levels, *columns.values(), strict=True)
    rows, column = (
        [Row(str(label), cells) for label, *cells in lines],
        model.label_of(groups.column),
    )
    return PrintedTable(
        [column, *columns],
        rows,
        name="Subgroups",
        title=f"By {column}",
        scope=subject.scope,
        notes=notes + _dash_notes(rows),
    )
