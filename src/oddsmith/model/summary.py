"""The summary of a model: as text, as HTML for a notebook, and as plain data."""

import html
import math
import re
import textwrap
from typing import TYPE_CHECKING, Any

from scipy import special

from oddsmith.model import figures
from oddsmith.model.coefficient_table import NAME_WIDTH, coefficient_rows
from oddsmith.model.inference import coefficient_columns
from oddsmith.wording import count, quote

if TYPE_CHECKING:
    from oddsmith.model.model import Model

_WIDTH, _LABEL_WIDTH = 100, 13


def as_data(model: "Model") -> dict[str, Any]:
    columns = coefficient_columns(model, 0.95)
    labels: list[dict[str, Any]] = [{"name": name} for name in model.names]
    if model.family == "multinomial":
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
        "converged": model.converged,
        "log_likelihood": finite_or_none(model.log_likelihood),
        "aliased": model.aliased,
        "separated_by": model.separated_by,
        "coefficients": [
            label | {key: finite_or_none(column[place]) for key, column in columns.items()}
            for place, label in enumerate(labels)
        ],
        "notes": list(model.notes),
    }


def finite_or_none(value: float) -> float | None:
    return value if math.isfinite(value) else None


def as_text(model: "Model") -> str:
    lines = [_printable(_title(model)), ""]
    for label, fact in _facts(model):
        lines += _wrap(fact, label.ljust(_LABEL_WIDTH))
    lines += ["", *_aligned(coefficient_rows(model))]
    if model.notes:
        lines += ["", "Notes", *(line for note in model.notes for line in _wrap(note, "- "))]
    return "\n".join(lines)


def as_html(model: "Model") -> str:
    def row(cells: list[str], tag: str = "td") -> str:
        name, *rest = (html.escape(cell) for cell in cells)
        first = f'<{tag} style="text-align:left;white-space:pre-wrap">{name}</{tag}>'
        return f"<tr>{first}{''.join(f'<{tag}>{cell}</{tag}>' for cell in rest)}</tr>"

    header, *rows = coefficient_rows(model)
    facts = "<br>".join(f"<b>{label}</b> {html.escape(fact)}" for label, fact in _facts(model))
    notes = "".join(f"<li>{html.escape(note)}</li>" for note in model.notes)
    # The classes stop Jupyter from reading dollar signs in users' names as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><h4>{html.escape(_title(model))}</h4>'
        f"<p>{facts}</p><table>{row(header, 'th')}{''.join(map(row, rows))}</table>"
        f"<ul>{notes}</ul></div>"
    )


def _title(model: "Model") -> str:
    if model.family == "linear":
        return f"Linear regression of {model.target}"
    if model.family == "multinomial":
        title = f"Multinomial regression of {model.target}: {len(model.classes):,} classes"
        against = len(model.compared_classes) < len(model.classes)
        return f"{title}, against {model.outcome.reference}" if against else title
    if model.roles.others is not None:
        return f"Logistic regression of {model.target}, as events out of trials"
    other = next(label for label in model.classes if label != model.event)
    return f"Logistic regression of {model.target}: the event is {model.event}, against {other}"


def _facts(model: "Model") -> list[tuple[str, str]]:
    statistics, roles = model.statistics, model.roles
    rows = f"{model.rows:,} used"
    if roles.others is not None:
        rows += f", with {statistics.total_weight:,.10g} trials"
    elif roles.weights is not None:
        rows += f", with a total weight of {statistics.total_weight:,.10g}"
    if model.family == "logistic" and isinstance(statistics.mean_response, float):
        events = statistics.mean_response * statistics.total_weight
        rows += f"; {events:,.10g} events ({100 * statistics.mean_response:.3g}%)"
    facts = [("Rows", rows), ("Method", _method(model)), ("Convergence", _convergence(model))]
    if model.settings.formula is not None:
        facts.insert(0, ("Formula", " ".join(model.settings.formula.split())))
    if roles.offset is not None:
        facts.append(("Offset", quote(roles.offset.text)))
    return facts + _fit(model)


def _method(model: "Model") -> str:
    plain = "least squares" if model.family == "linear" else "maximum likelihood"
    plain += " within bounds" * model.settings.bounded
    if model.method == "firth":
        why = "because the classes are separated" if model.separated_by else "as requested"
        return f"Firth's penalised likelihood, {why}"
    if model.method == "penalized":
        scale = "numeric columns at unit variance" if model.settings.standardize else "raw columns"
        strengths = (("L1", model.l1), ("L2", model.l2))
        penalty = " and ".join(
            f"an {name} penalty of {size:.4g}" for name, size in strengths if size
        )
        text = f"{plain} with {penalty} on {scale}"
        if model.tuning:
            chosen = " and ".join(model.tuning.chosen).upper()
            text += f"; {chosen} chosen by {model.tuning.folds}-fold cross-validated loss"
        return text
    return f"{plain}, with no penalty"


def _convergence(model: "Model") -> str:
    convergence = model.convergence
    if convergence.solver == "newton":
        return f"reached the optimum in {count(convergence.steps, 'Newton step')}"
    ending = {
        "tolerance": "converged, with a gradient under tol, after",
        "patience": "stopped early, as validation loss no longer improved, after",
        "max_iter": "did NOT converge in",
    }[convergence.stop]
    text = f"gradient descent {ending} {count(convergence.steps, 'step')}"
    if history := convergence.validation_history:
        text += f"; kept the weights of step {history.index(min(history)):,}"
    return text


def _fit(model: "Model") -> list[tuple[str, str]]:
    statistics = model.statistics
    equations = max(len(model.classes) - 1, 1)
    rank = equations * (len(model.names) - len(model.aliased))
    slopes = rank - equations * model.schema.intercept
    explained = 1 - statistics.loss / statistics.null_loss if statistics.null_loss else math.nan
    gain = max(2 * (statistics.null_loss - statistics.loss), 0.0)
    parts = [f"log-likelihood {model.log_likelihood:,.2f}"]
    if model.family != "linear":
        parts.append(f"log loss {statistics.loss / statistics.total_weight:.4f}")
        parts.append(f"McFadden R-squared {explained:.4f}")
    else:
        parts.append(f"R-squared {explained:.4f}")
        if model.covariance is not None:
            parts.append(
                f"residual SD {figures.number(math.sqrt(2 * statistics.loss / model.residual_df))}"
            )
    # The rest holds only at the maximum of the likelihood.
    if model.method != "ml" or model.covariance is None:
        return [("Training fit", ", ".join(parts))]
    parts.append(f"AIC {2 * (rank + (model.family == 'linear') - model.log_likelihood):,.2f}")
    facts = [("Training fit", ", ".join(parts))]
    if slopes and model.family != "linear":
        test = f"likelihood ratio {gain:,.2f} on {slopes} df"
        facts.append(
            ("All terms", f"{test}, p {figures.p_value(special.chdtrc(slopes, gain), '= ')}")
        )
    elif slopes and statistics.loss:
        ratio = gain / slopes / (2 * statistics.loss / model.residual_df)
        p_value = figures.p_value(special.fdtrc(slopes, model.residual_df, ratio), "= ")
        test = f"F {figures.number(ratio)} on {slopes} and {model.residual_df:,.10g} df"
        facts.append(("All terms", f"{test}, p {p_value}"))
    return facts


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(len(row[at]) for row in rows if row[at:]) for at in range(len(rows[0]))]
    name_width = min(max(len(row[0]) for row in rows if row[1:]), NAME_WIDTH)
    lines = []
    for name, *cells in rows:
        if not cells:
            lines.append(_printable(name))
            continue
        # A long name wraps, and its numbers go on its last line.
        indent = " " * (3 if name.startswith("  [") else 2)
        *above, last = _NameWrapper(name_width, subsequent_indent=indent).wrap(_printable(name))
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
        _printable(text),
        _WIDTH,
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _printable(text: str) -> str:
    """Users' names must not be able to steer the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
