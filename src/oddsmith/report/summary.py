"""The summary of a model: as text, as HTML for a notebook, and as plain data for JSON."""

import math
import textwrap
from html import escape
from typing import Any

from oddsmith.report.coefficients import coefficient_table
from oddsmith.report.facts import aic_of, event_of, facts_of
from oddsmith.report.scorecard import card_cautions, card_rules, card_table
from oddsmith.report.tables import PrintedTable
from oddsmith.report.tables.html import table_content
from oddsmith.report.tables.text import text_lines
from oddsmith.report.terms import has_one_line, importance_table, term_table
from oddsmith.result.card import card_records
from oddsmith.result.importance import by_importance
from oddsmith.result.inference import coefficient_columns
from oddsmith.result.result import Result
from oddsmith.util.restating import restated
from oddsmith.util.wording import printable

_WIDTH, _LABEL_WIDTH = 100, 13
_MOST_LEVELS_NAMED = 6


def as_text(model: Result) -> str:
    lines = [printable(title(model)), ""]
    for label, fact in facts_of(model).items():
        lines += _wrapped(fact, label.ljust(_LABEL_WIDTH))
    lines += (line for table in _tables(model) for line in ["", *text_lines(table)])
    if model.scale:
        lines += ["", *_wrapped(" ".join(card_rules(model)), "")]
    if notes := _notes(model):
        lines += ["", "Notes"]
        lines += (line for note in notes for line in _wrapped(note, "- "))
    return "\n".join(lines)


def as_html(model: Result, figures: str = "") -> str:
    facts = "<br>".join(f"<b>{key}</b> {escape(fact)}" for key, fact in facts_of(model).items())
    tables = (table_content(each, inline_styles=True) for each in _notebook_tables(model))
    shown = "".join(f"<table>{each}</table>" for each in tables) + figures
    rules = f"<p>{escape(' '.join(card_rules(model)))}</p>" if model.scale else ""
    notes = "".join(f"<li>{escape(note)}</li>" for note in _notes(model))
    # The classes stop Jupyter from reading dollar signs in users' names as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><h4>{escape(title(model))}</h4>'
        f"<p>{facts}</p>{shown}{rules}<ul>{notes}</ul></div>"
    )


def as_data(model: Result) -> dict[str, Any]:
    columns = coefficient_columns(model, 0.95)
    labels: list[dict[str, Any]] = [{"name": name} for name in model.names]
    if model.distribution.by_class:
        classes = [model.classes[place] for place in model.compared_classes]
        labels = [{"class": each} | label for each in classes for label in labels]
    data = {
        "family": model.family,
        "link": model.distribution.link.name,
        "target": model.target,
        "method": model.method,
        "l2": model.l2,
        "l1": model.l1,
        "classes": model.classes,
        "event": event_of(model.outcome),
        "rows": model.rows,
        "threshold": model.threshold if model.distribution.has_event else None,
        "converged": model.converged,
        "log_likelihood": finite_or_none(model.log_likelihood) if model.rows else None,
        "aic": finite_or_none(aic_of(model)),
        "aliased": model.aliased,
        "separated_by": model.separated_by,
        "coefficients": [
            label | {key: finite_or_none(column[place]) for key, column in columns.items()}
            for place, label in enumerate(labels)
        ],
        "notes": _notes(model),
    }
    if model.smoothing:
        data["terms"] = [
            {"term": each.term.label, "importance": each.importance, "edf": each.edf}
            | {"p_value": getattr(model.smoothing.terms.get(each.term.label), "p_value", None)}
            for each in by_importance(model)
        ]
        data["terms"] = finite_or_none(data["terms"])
    if model.correlation:
        data["correlation"] = vars(model.correlation)
    if model.sets:
        data["sets"] = vars(model.sets)
    if model.random_intercept:
        names = "column", "sd", "sd_error", "icc", "median_odds_ratio"
        data["random_intercept"] = {name: getattr(model.random_intercept, name) for name in names}
    if model.scale:
        data["scorecard"] = finite_or_none(card_records(model))
    return data


def finite_or_none(value: Any) -> Any:
    """With `None` in place of NaN and infinity at any depth, as JSON has neither."""
    if isinstance(value, dict):
        return {key: finite_or_none(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(finite_or_none, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def title(model: Result, target: str | None = None) -> str:
    """Such as "Logistic regression of relapse: the event is 1, against 0"."""
    name, classes = title_parts(model, target or model.target)
    return f"{name}: {classes}" if classes else name


def title_parts(model: Result, target: str) -> tuple[str, str]:
    """What the model is, with its target called by this name; and what its classes are, if any."""
    outcome = model.outcome
    kind = outcome.distribution.title
    if outcome.grouping:
        design = "conditional" if outcome.grouping == "matched" else "random-intercept"
        kind = f"{design} {outcome.family} regression"
    name = f"{kind[0].upper()}{kind[1:]} of {target}"
    classes = outcome.target_classes
    if not classes:
        return name, ""
    if outcome.is_ordered:
        if len(classes) > _MOST_LEVELS_NAMED:
            return name, f"{len(classes):,} levels, from {classes[0]} to {classes[-1]}"
        return name, " < ".join(map(str, classes))
    if outcome.distribution.by_class:
        if len(model.compared_classes) < len(classes):
            return name, f"{len(classes):,} classes, against {outcome.reference}"
        return name, f"{len(classes):,} classes"
    if model.roles.others is not None:
        return f"{name}, as events out of trials", ""
    event = event_of(outcome)
    other = next(label for label in classes if label != event)
    if model.scale:
        name = f"Scorecard for {target}"
    return name, f"the event is {event}, against {other}"


def risk_title(model: Result, label: Any) -> str:
    """What to call the predicted risk of one class."""
    target = model.label_of(model.target)
    is_flag = str(label).casefold() in ("1", "true", "yes")
    if is_flag and event_of(model.outcome) is not None:
        return f"Risk of {target}"
    return f"Risk that {target} is {label}"


def _tables(model: Result) -> list[PrintedTable]:
    if model.scale:
        return [card_table(model)]
    if (by_term := term_table(model)) is None:
        return [coefficient_table(model)]
    # An intercept alone is not worth a table.
    has_others = not all(has_one_line(model, each) for each in model.schema.terms)
    return [coefficient_table(model), by_term] if has_others else [by_term]


def _notebook_tables(model: Result) -> list[PrintedTable]:
    """A reader first sees which terms matter, unless the other tables already show that."""
    tables = _tables(model)
    if model.scale or any(each.name == "Terms" for each in tables):
        return tables
    return [*filter(None, [importance_table(model)]), *tables]


def _notes(model: Result) -> list[str]:
    return [restated(note) for note in (*card_cautions(model), *model.notes)]


def _wrapped(text: str, label: str) -> list[str]:
    return textwrap.wrap(
        printable(text),
        _WIDTH,
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_long_words=False,
        break_on_hyphens=False,
    )
