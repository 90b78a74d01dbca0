"""The summary's table with a line for each term, for those whose coefficients nobody could read."""

import math

import numpy as np

from oddsmith.covariance.forms import LowRank
from oddsmith.linalg.arrays import Floats
from oddsmith.report import numbers
from oddsmith.report.tables import PrintedTable, Row
from oddsmith.result.importance import Ranked, by_importance
from oddsmith.result.result import Result
from oddsmith.terms.kinds.category import Category
from oddsmith.terms.kinds.numbers import Gap
from oddsmith.terms.kinds.smooth import LINE, Smooth
from oddsmith.terms.kinds.surface import Surface
from oddsmith.terms.kinds.tfidf import TfIdf
from oddsmith.terms.term import Term

# In a model of so many coefficients, a term of more than so many gets one line.
_MANY, _WIDE = 1000, 12
_LONGEST, _SHOWN, _FIRST, _NAME_WIDTH = 150, 30, 10, 50
# A term with fewer degrees of freedom than this has been shrunk to nothing.
_NOTHING = 0.1
# With a higher p-value than this, a term's shape may be chance.
_CLEAR = 0.05
# A turn of less than this share of a curve's height is not mentioned.
_SLIGHT = 0.1
# A Wald test of more coefficients than this would delay the printing, unless they are levels.
_MOST_TESTED = 500


def has_one_line(model: Result, term: Term) -> bool:
    if term.is_shrunk or (isinstance(term, Gap) and is_flexible(model)):
        return True
    return model.estimates.size >= _MANY and term.width > _WIDE and not isinstance(term, TfIdf)


def is_flexible(model: Result) -> bool:
    return bool(model.smoothing and model.settings.as_requested().get("flexible"))


def term_table(model: Result) -> PrintedTable | None:
    """The terms that have one line, the most important first."""
    if model.schema.plain_columns is not None:
        return None
    if not any(has_one_line(model, each) for each in model.schema.terms):
        return None
    # Free text has a line beside smooth terms, as well as its words among the coefficients.
    ranked = [
        each
        for each in by_importance(model)
        if has_one_line(model, each.term) or (model.smoothing and isinstance(each.term, TfIdf))
    ]
    shown = ranked[: _SHOWN if len(ranked) > _LONGEST else None]
    largest = shown[0].importance
    decimals = min(max(2 - math.floor(math.log10(largest)), 0), 12) if largest > 0 else 2
    rows = [Row(each.term.label, _cells(model, each, decimals)) for each in shown]
    if len(shown) < len(ranked):
        rows.append(Row(f"(the {len(shown)} most important of {len(ranked):,})"))
    header = ["", "importance", "edf", "p-value", "shape"]
    table = PrintedTable(header, rows, name="Terms", word_columns=["shape"], name_width=_NAME_WIDTH)
    return table.without_empty_columns()


def importance_table(model: Result) -> PrintedTable | None:
    """The terms that matter most, for a model that knows their spread on its training rows."""
    if not (model.statistics.spreads and model.schema.terms[1:]):
        return None
    ranked = by_importance(model)[:_FIRST]
    decimals = numbers.decimals_for(ranked[0].importance)
    rows = [Row(each.term.label, [numbers.fixed(each.importance, decimals)]) for each in ranked]
    return PrintedTable(["The terms that matter most", "importance"], rows)


def _cells(model: Result, each: Ranked, decimals: int) -> list[str]:
    p_value = _p_value(model, each) if model.uncertainty else math.nan
    return [
        "" if math.isnan(each.importance) else f"{each.importance:,.{decimals}f}",
        "" if math.isnan(each.edf) else f"{each.edf:,.1f}",
        "" if math.isnan(p_value) else numbers.p_value(p_value, decimals=4),
        "unclear" if p_value > _CLEAR and each.edf >= _NOTHING else _shape(model, each),
    ]


def _p_value(model: Result, each: Ranked) -> float:
    if model.smoothing:
        p_value = model.smoothing.terms[each.term.label].p_value
        return math.nan if p_value is None else p_value
    if each.edf > _MOST_TESTED and not isinstance(model.uncertainty, LowRank):
        return math.nan
    from oddsmith.analysis.term_tests import p_value_of_terms

    return p_value_of_terms(model, None, [each.term])


def _shape(model: Result, each: Ranked) -> str:
    term = each.term
    if each.edf < _NOTHING:
        return "no effect"
    if isinstance(term, Category):
        return f"{len(term.levels):,} levels"
    if isinstance(term, Smooth) and model.estimates.ndim == 1:
        return _of_curve(term, model.estimates[each.span] @ term.arrays[2])
    if isinstance(term, Gap) and model.estimates.ndim == 1:
        return "higher" if model.estimates[each.span.start] > 0 else "lower"
    if isinstance(term, Smooth):
        return "line" if term.parts == (LINE,) else "curve"
    if term.is_shrunk:
        return "pair" if isinstance(term, Surface) else "curves"
    return f"{term.width:,} coefficients" if term.width > 1 else ""


def _of_curve(term: Smooth, values: Floats) -> str:
    """Such as "rises, then falls". The outermost rows are too few to count."""
    running = np.cumsum(term.shares)
    values = (
        values[running.searchsorted(0.05) : running.searchsorted(0.95) + 1]
        if values[3:].size
        else values
    )
    slight, moves, extreme = _SLIGHT * np.ptp(values), list[bool](), values[0]
    for value in values[1:]:
        if moves and (value > extreme) == moves[-1]:
            extreme = value
        elif abs(value - extreme) > slight:
            moves, extreme = [*moves, bool(value > extreme)], value
    words = ", then ".join("rises" if each else "falls" for each in moves)
    words = "waves" if len(moves) > 2 else words or "level"
    if term.parts == (LINE,) and len(term.knots) > 2:
        words += " in a line"
    is_dated = term.expression.kind == "column" and term.variables[0].dates
    steps = [str(np.datetime64(math.ceil(e), "D")) if is_dated else f"{e:.10g}" for e in term.steps]
    return f"{words}; steps at {', '.join(steps)}" if steps else words
