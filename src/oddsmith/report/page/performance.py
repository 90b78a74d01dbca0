"""How well the model predicts: in all, in plots, at a threshold, by class and by subgroup."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from oddsmith.analysis.performance import Performance
from oddsmith.metrics.binary import Binary
from oddsmith.metrics.designs import Ordered
from oddsmith.metrics.evaluation import TITLES, Regression
from oddsmith.metrics.multiclass import Multiclass
from oddsmith.report import plots
from oddsmith.report.facts import how_chosen
from oddsmith.report.numbers import digits_for
from oddsmith.report.page import numbers
from oddsmith.report.page.blocks import Pictures, Section, Table, holding
from oddsmith.report.page.pictures import Picture, picture
from oddsmith.report.page.subject import Subject
from oddsmith.report.scorecard import least_approved

_SHARES = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Positive predictive value",
    "negative_predictive_value": "Negative predictive value",
}
_MOST_CLASSES, _MOST_NAMED = 12, 4


def performance(subject: Subject) -> Section:
    scored = subject.found.scored
    blocks: list[Any] = [_figures(subject), *_plots(subject)]
    if isinstance(scored, Binary):
        blocks.append(_at_the_threshold(subject))
    if isinstance(scored, Multiclass):
        blocks.append(_by_class(subject))
    if isinstance(scored, Binary | Multiclass) and len(scored.counts) <= _MOST_CLASSES:
        blocks.append(_confusion(subject))
    if subject.found.subgroups:
        blocks.append(_subgroups(subject))
    return Section("Performance", blocks)


def shown(scored: Any, name: str, value: float) -> str:
    """Figures in the outcome's unit all have the decimals that suit the whole's RMSE."""
    if name in (*_SHARES, "accuracy", "approval_rate"):
        return numbers.share(value)
    if isinstance(scored, Regression) and name in ("rmse", "mae", "calibration_intercept"):
        return numbers.fixed(value, digits_for(scored.rmse))
    return numbers.index(value)


def shown_figure(found: Performance, name: str) -> tuple[str, str]:
    """With its interval, which may be empty."""
    value, ends = found.figure(name)
    spelt = partial(shown, found.scored, name)
    return spelt(value), numbers.span(*map(spelt, ends)) if ends else ""


def _with_interval(scored: Any, name: str) -> str:
    value, ends = getattr(scored, name), scored.interval(name) or (np.nan, np.nan)
    spelt = partial(shown, scored, name)
    return numbers.with_span(spelt(value), numbers.span(*map(spelt, ends)))


def _figures(subject: Subject) -> Table:
    model, found = subject.model, subject.found
    validation, scored = found.validation, found.scored
    names = list(scored.VALIDATED)
    if model.scale:
        names[1:1] = ["gini", "ks"]
    if isinstance(scored, Binary) and not validation:
        names.append("observed_expected")
    if isinstance(scored, Binary) and scored.ranking.is_separated:
        names.remove("calibration_intercept")  # Any shift of the log odds fits them as well.
    is_bootstrap = bool(validation and validation.method == "bootstrap")
    title = "Validated" if validation else f"{'Test' if found.is_external else 'Development'} rows"
    rows = [["", title, "95% interval", "Apparent", "Optimism", "Cross-validated"]]
    for name in names:
        value, ends = shown_figure(found, name)
        more = [np.nan] * 2
        if validation and name in validation.table.index:
            more = [validation.table[key][name] for key in ("apparent", "optimism")]
        elif validation and name == "gini":
            apparent, optimism = (validation.table[key]["auc"] for key in ("apparent", "optimism"))
            more = [2 * apparent - 1, 2 * optimism]
        more.append(getattr(scored, name) if is_bootstrap else np.nan)
        cells = ("" if np.isnan(each) else shown(scored, name, each) for each in more)
        if value != numbers.NONE:
            rows.append([TITLES[name], value, ends, *cells])
    lacking = [TITLES[name] for name in names if np.isnan(found.figure(name)[0])]
    notes = {
        "Apparent figures are of the rows that the model was fitted on, and flatter it. Optimism "
        "is by how much.": validation,
        "The validated figure is the apparent one less the bootstrap's optimism. The plots and "
        "tables below are of the cross-validated predictions.": is_bootstrap,
        "An interval is as wide as that of the cross-validated figure.": is_bootstrap
        and any(row[2] for row in rows[1:]),
        f"In {validation and validation.separated} of the validation's fits, some rows were "
        "predicted perfectly. Those fits count too.": validation and validation.separated,
        "KS is cross-validated.": is_bootstrap and model.scale,
        "An event is compared only with the other rows of its own set. A set's own risk is not "
        "estimated, so there are no risks to plot or to cut at a threshold.": model.outcome.grouping
        == "matched",
        "The AUC and the calibration slope are the means of those at the cuts.": isinstance(
            scored, Ordered
        ),
        "The AUC is the mean of each class's against the rest.": type(scored) is Multiclass,
        "Intervals are found allowing for the clusters.": isinstance(scored, Binary)
        and scored.units.clusters is not None,
        f"These rows give no value for: {', '.join(lacking)}.": lacking,
    }
    scope = f"On {found.where}."
    if validation:
        scope = f"On the {model.rows:,} development rows, validated by {validation.procedure}."
    return Table("Performance", "", scope, rows, [*holding(notes), *_on_groups(subject)])


def _on_groups(subject: Subject) -> Iterator[str]:
    if not (own := subject.model.random_intercept):
        return
    group = subject.model.label_of(own.column)
    if not subject.found.is_external:
        yield (
            f"Every figure, the apparent ones too, is for a new {group}, whose own intercept is "
            "not known. Predictions for one that the model knows are usually better."
        )
        return
    tested = subject.makeups["test"]
    yield (
        f"Of the {tested.rows:,} test rows, {tested.in_known_groups:,} have a value of {group} "
        "that the model knows, and get its own intercept. Any others get the average risk."
    )


def _plots(subject: Subject) -> Iterator[Pictures]:
    model, scored = subject.model, subject.found.scored
    if not (model.schema.terms or model.roles.offset):
        return
    scope = f"On {subject.found.where}."
    if isinstance(scored, Binary):
        yield Pictures("", scope, _of_two_classes(subject))
    elif isinstance(scored, Regression):
        yield Pictures("", scope, _of_a_measurement(scored))
    elif isinstance(scored, Multiclass):
        if len(scored.by_class()) > plots.MOST_LINES:
            scope += f" Only the first {plots.MOST_LINES} classes are drawn."
        on_calibration = "Each calibration curve should follow the dashed line."
        yield Pictures("", f"{scope} {on_calibration}", _of_several_classes(scored, subject.target))


def _calibration(title: str, scored: Binary, caption: str) -> Iterator[Picture]:
    if scored.ranking.is_separated:
        caption = "The risks part the two outcomes perfectly, so no curve can be fitted to them."
    return picture(title, caption, partial(plots.calibration, scored, None))


def _roc(scored: Any, ax: Axes) -> None:
    plots.roc(scored, None, ax)
    if isinstance(scored, Binary) and (legend := ax.get_legend()):
        legend.remove()  # The caption has the AUC, with what it is of.


def _of_two_classes(subject: Subject) -> Iterator[Picture]:
    model, scored = subject.model, subject.found.scored
    whose = "cross-validated " * bool(subject.found.validation)
    slope = f" The {whose}slope is {numbers.index(scored.calibration_slope)}."
    caption = "The curve should follow the dashed line." + slope * (numbers.NONE not in slope)
    if scored.ranking.has_both:
        yield from _calibration("Calibration", scored, caption)
        caption = (
            f"The higher the curve, the better. The {whose}AUC is {numbers.index(scored.auc)}."
        )
        caption += f" Gini is {numbers.index(scored.gini)}." * bool(model.scale)
        yield from picture("Discrimination", caption, partial(_roc, scored))
    if model.scale:
        draw = partial(plots.score_distribution, model, scored)
        yield from picture("Points by outcome", "The less they overlap, the better.", draw)
    elif scored.ranking.has_both and not model.schema.has_text:
        caption = "The model helps at the thresholds where it is above both grey lines."
        yield from picture("Decision curve", caption, partial(plots.decision_curve, scored, None))


def _of_a_measurement(scored: Regression) -> Iterator[Picture]:
    caption = "The curve should follow the dashed line."
    yield from picture("Calibration", caption, partial(plots.calibration, scored, None))
    yield from picture(
        "Errors", "They should show no pattern.", partial(plots.residuals, scored, None)
    )


def _of_several_classes(scored: Multiclass, target: str) -> Iterator[Picture]:
    yield from picture("Discrimination", "The higher a curve, the better.", partial(_roc, scored))
    for label, each in list(scored.by_class().items())[: plots.MOST_LINES]:
        if each.ranking.has_both:
            name = f"{target} {label}" if isinstance(scored, Ordered) else label
            yield from _calibration(f"Calibration: {name}", each, "")


def _threshold(subject: Subject) -> str:
    model, threshold = subject.model, subject.found.scored.threshold
    if model.scale and 0 < threshold < 1:
        return f"a cut-off of {least_approved(model, threshold)} points"
    is_extreme = min(threshold, 1 - threshold) < 0.01
    risk = f"{100 * threshold:.4g}%" if is_extreme else numbers.share(threshold)
    return f"a risk of {risk}"


def _at_the_threshold(subject: Subject) -> Table:
    model, scored = subject.model, subject.found.scored
    rows = [["", "Estimate", "95% interval"]]
    for name, title in _SHARES.items():
        if not np.isnan(value := getattr(scored, name)):
            ends = numbers.span(*map(numbers.share, scored.interval(name)))
            rows.append([title, numbers.share(value), ends])
    is_unchosen = model.threshold == 0.5 and not model.threshold_choice
    is_designed = scored.units.clusters is not None or subject.found.is_weighted
    notes = {
        "A row below the cut-off is declined, which counts as predicting the event.": model.scale,
        "No threshold was chosen. Choose one from the costs of the two errors.": is_unchosen,
        "The default of one half would find few of the rarer class, so the event rate "
        "stands in.": scored.threshold != model.threshold,
        f"The threshold was {how_chosen(model)}.": model.threshold_choice,
        "With clusters or unequal weights, intervals are Korn and Graubard's.": is_designed,
    }
    title = f"At {_threshold(subject)}"
    return Table("Threshold", title, f"On {subject.found.where}.", rows, holding(notes))


def _by_class(subject: Subject) -> Table:
    scored = subject.found.scored
    names = "auc", "calibration_slope", "observed_expected"
    rows = [[subject.target, "Share of rows", *(TITLES[name] for name in names)]]
    for label, each in scored.by_class().items():
        share = numbers.share(np.average(each.response, weights=each.weights))
        rest = (numbers.index(getattr(each, name)) for name in names[1:])
        rows.append([str(label), share, _with_interval(each, "auc"), *rest])
    rows[0][2] += " (95% interval)"
    title = "At each cut" if isinstance(scored, Ordered) else "Each class against the rest"
    return Table("Classes", title, f"On {subject.found.where}.", rows, _on_dashes(rows))


def _on_dashes(rows: list[list[str]]) -> list[str]:
    has_dashes = any(numbers.NONE in row for row in rows)
    return ["A dash is a figure that those rows cannot give."] * has_dashes


def _confusion(subject: Subject) -> Table:
    scored = subject.found.scored
    counts, classes = scored.counts, list(map(str, scored.outcome.classes))
    # Weights that stand for a population would pass for numbers of rows.
    is_weighted = subject.found.is_weighted
    cells = [
        [numbers.share(each / counts.sum()) if is_weighted else numbers.whole(each) for each in row]
        for row in counts
    ]
    header = [f"Predicted {label}" for label in classes]
    notes = ["Each is a share of all the rows, by weight."] if is_weighted else []
    if len(classes) > _MOST_NAMED:
        header = [f"#{at}" for at in range(1, len(classes) + 1)]
        classes = [f"{number} {label}" for number, label in zip(header, classes, strict=True)]
        notes.append("The columns are the predicted classes, by their numbers.")
    rows = [[label, *row] for label, row in zip(classes, cells, strict=True)]
    rows.insert(0, [f"Actual {subject.target}", *header])
    return Table("Confusion", "Actual and predicted", f"On {subject.found.where}.", rows, notes)


def _subgroups(subject: Subject) -> Table:
    model, whole, groups = subject.model, subject.found.scored, subject.found.subgroups
    assert groups is not None
    names, more = [name for name in whole.VALIDATED if name != "log_loss"], {}
    if model.scale:
        names, more = ["gini", "ks", "observed_expected"], groups.approvals()
    elif isinstance(whole, Binary):
        names = ["auc", "calibration_slope", "observed_expected", "sensitivity", "specificity"]
    has_interval = isinstance(whole, Binary)
    column = model.label_of(groups.column)
    rows = [[column, "Rows", *(TITLES[name] for name in (*names, *more))]]
    rows[0][2] += " (95% interval)" * has_interval
    rows[0][2:2] = ["Event rate"] * has_interval
    for at, (label, each) in enumerate(groups.levels.items()):
        cells = [shown(whole, name, getattr(each, name)) for name in names]
        cells += [shown(whole, name, values[at]) for name, values in more.items()]
        if has_interval:
            rate = numbers.share(np.average(each.response, weights=each.weights))
            cells[:1] = [rate, _with_interval(each, names[0])]
        rows.append([str(label), numbers.whole(each.rows), *cells])
    notes = []
    if isinstance(whole, Binary):
        decided = "Approval is" if model.scale else "Sensitivity and specificity are"
        notes.append(f"{decided} at {_threshold(subject)}.")
    if more:
        notes.append("The adverse-impact ratio is a group's approval rate over the highest.")
    notes += _on_dashes(rows)
    return Table("Subgroups", f"By {column}", f"On {subject.found.where}.", rows, notes)
