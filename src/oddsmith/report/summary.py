"""The summary of a model: as text, as HTML for a notebook, and as plain data."""

import math
import re
import textwrap
from html import escape
from typing import TYPE_CHECKING, Any

from oddsmith.report.coefficients import NAME_WIDTH, coefficient_rows
from oddsmith.report.facts import facts_of
from oddsmith.report.scorecard import card_rows, card_rules
from oddsmith.result import card
from oddsmith.result.groups import GroupEffects
from oddsmith.result.inference import coefficient_columns
from oddsmith.util.wording import printable

if TYPE_CHECKING:
    from oddsmith.result.result import Result

_WIDTH, _LABEL_WIDTH = 100, 13


def as_data(model: "Result") -> dict[str, Any]:
    columns = coefficient_columns(model, 0.95)
    labels: list[dict[str, Any]] = [{"name": name} for name in model.names]
    if model.distribution.by_class:
        classes = [model.classes[place] for place in model.compared_classes]
        labels = [{"class": each} | label for each in classes for label in labels]
    return {
        "family": model.family,
        "target": model.target,
        "method": model.method,
        "l2": model.l2,
        "l1": model.l1,
        "classes": model.classes,
        "event": model.event,
        "rows": model.rows,
        "threshold": model.threshold if model.distribution.has_event else None,
        "converged": model.converged,
        "log_likelihood": finite_or_none(model.log_likelihood) if model.rows else None,
        "aliased": model.aliased,
        "separated_by": model.separated_by,
        "coefficients": [
            label | {key: finite_or_none(column[place]) for key, column in columns.items()}
            for place, label in enumerate(labels)
        ],
        "notes": list(model.notes),
        **({"sets": vars(model.sets)} if model.sets else {}),
        **({"random_intercept": _spread(model.random_intercept)} if model.random_intercept else {}),
        **({"scorecard": finite_or_none(card.card_records(model))} if model.scale else {}),
    }


def _spread(own: GroupEffects) -> dict[str, Any]:
    return {
        name: getattr(own, name)
        for name in ("column", "sd", "sd_error", "icc", "median_odds_ratio")
    }


def finite_or_none(value: Any) -> Any:
    """JSON has no NaN or infinity, at any depth."""
    if isinstance(value, dict):
        return {key: finite_or_none(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(finite_or_none, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_text(model: "Result") -> str:
    lines = [printable(title(model)), ""]
    for label, fact in facts_of(model).items():
        lines += _wrap(fact, label.ljust(_LABEL_WIDTH))
    lines += ["", *_aligned(main_table(model))]
    if model.scale:
        lines += ["", *_wrap(" ".join(card_rules(model)), "")]
    if model.notes:
        lines += ["", "Notes", *(line for note in model.notes for line in _wrap(note, "- "))]
    return "\n".join(lines)


def as_html(model: "Result") -> str:
    def row(cells: list[str], tag: str = "td") -> str:
        name, *rest = (escape(cell) for cell in cells)
        first = f'<{tag} style="text-align:left;white-space:pre-wrap">{name}</{tag}>'
        return f"<tr>{first}{''.join(f'<{tag}>{cell}</{tag}>' for cell in rest)}</tr>"

    header, *rows = main_table(model)
    facts = "<br>".join(f"<b>{key}</b> {escape(fact)}" for key, fact in facts_of(model).items())
    notes = "".join(f"<li>{escape(note)}</li>" for note in model.notes)
    rules = f"<p>{escape(' '.join(card_rules(model)))}</p>" if model.scale else ""
    # The classes stop Jupyter from reading dollar signs in users' names as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><h4>{escape(title(model))}</h4>'
        f"<p>{facts}</p><table>{row(header, 'th')}{''.join(map(row, rows))}</table>"
        f"{rules}<ul>{notes}</ul></div>"
    )


def main_table(model: "Result") -> list[list[str]]:
    return card_rows(model) if model.scale else coefficient_rows(model)


def title(model: "Result") -> str:
    name = f"{model.family.capitalize()} regression"
    if grouping := model.outcome.grouping:
        name = (
            f"{'Conditional' if grouping == 'matched' else 'Random-intercept'} logistic regression"
        )
    if not model.distribution.has_classes:
        return f"{name} of {model.target}"
    if model.outcome.is_ordered:
        classes = model.outcome.classes
        levels = " < ".join(map(str, classes))
        if len(classes) > 6:
            levels = f"{len(classes):,} levels, from {classes[0]} to {classes[-1]}"
        return f"{name} of {model.target}: {levels}"
    if model.distribution.by_class:
        text = f"{name} of {model.target}: {len(model.classes):,} classes"
        against = len(model.compared_classes) < len(model.classes)
        return f"{text}, against {model.outcome.reference}" if against else text
    if model.roles.others is not None:
        return f"{name} of {model.target}, as events out of trials"
    other = next(label for label in model.classes if label != model.event)
    kind = "Scorecard for" if model.scale else f"{name} of"
    return f"{kind} {model.target}: the event is {model.event}, against {other}"


def risk_title(model: "Result", label: Any) -> str:
    target, is_flag = model.label_of(model.target), str(label).casefold() in ("1", "true", "yes")
    return (
        f"Risk of {target}"
        if is_flag and model.distribution.has_event
        else f"Risk that {target} is {label}"
    )


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(len(row[at]) for row in rows if row[at:]) for at in range(len(rows[0]))]
    name_width = min(max(len(row[0]) for row in rows if row[1:]), NAME_WIDTH)
    lines = []
    for name, *cells in rows:
        if not cells:
            lines.append(printable(name))
            continue
        # A long name wraps, and its numbers go on its last line.
        indent = " " * (3 if name.startswith("  [") else 2)
        *above, last = _NameWrapper(name_width, subsequent_indent=indent).wrap(printable(name))
        numbers = (cell.rjust(width + 2) for cell, width in zip(cells, widths[1:], strict=False))
        lines += [*above, last.ljust(name_width) + "".join(numbers)]
    return lines


class _NameWrapper(textwrap.TextWrapper):
    """Breaks a name after an underscore as well as at a space."""

    wordsep_re = re.compile(r"(\s+|[^\s_]*_)")

    def wrap(self, text: str) -> list[str]:
        return super().wrap(text) or [""]


def _wrap(text: str, label: str) -> list[str]:
    return textwrap.wrap(
        printable(text),
        _WIDTH,
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_long_words=False,
        break_on_hyphens=False,
    )
