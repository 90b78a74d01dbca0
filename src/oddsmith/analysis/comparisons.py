"""A model as the comparisons that a reader wants: a line for each level, unit or curve.

Tables and forest plots are both drawn from these, so they cannot disagree.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import isfinite, prod
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from oddsmith.analysis.effects import linear_forms
from oddsmith.design.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.result.inference import coefficient_columns
from oddsmith.result.reference_coding import log_odds_ratios
from oddsmith.result.result import Result
from oddsmith.spec import require
from oddsmith.tables.table import Table, name_key
from oddsmith.terms.kinds.category import Category
from oddsmith.terms.kinds.curves import Curve
from oddsmith.terms.kinds.ranges import Ranges
from oddsmith.terms.quantiles import quantiles, tally
from oddsmith.terms.reader import Reader
from oddsmith.terms.term import Term
from oddsmith.wording import quote, suggestion

Per: TypeAlias = Mapping[str, float] | None
Levelled: TypeAlias = Category | Ranges
FIGURES = ["estimate", "lower", "upper", "p_value"]


@dataclass(frozen=True)
class Line:
    term: Term
    name: str
    """That of its coefficient, or of a curve."""
    variable: str
    comparison: str
    kind: Literal["reference", "level", "flag", "number", "curve", "interaction"]
    factors: tuple[float, ...] = (1.0,)
    """By which its coefficient is multiplied, or each of a curve's."""
    condition: str = ""
    """Where it holds, if an interaction changes it elsewhere."""

    @property
    def names(self) -> list[str]:
        return self.term.names if self.kind == "curve" else [self.name]


def lines_of(
    model: Result, table: Table, weights: Floats | None, per: Per, readable: bool
) -> list[Line]:
    """A number that is not in `per` goes by one unit or, if `readable`, a power of ten."""
    units, reader = _units(model, per), Reader(table, keeps_gaps=True)
    crossings = [term for term in model.schema.terms if term.factors[1:]]

    def unit(name: str) -> float:
        return units.get(name_key(name), model.readable_unit(name) if readable else 1.0)

    def of(term: Term) -> Iterator[Line]:
        variable = title_of(model, term)
        others = [
            f
            for each in crossings
            if term.label in _labels(each)
            for f in each.factors
            if f.label != term.label
        ]
        where = " and ".join(dict.fromkeys(_at_zero(model, each) for each in others))
        if term.factors[1:]:
            yield from () if term.is_curved else _crossed(model, term, unit)
        elif isinstance(term, Levelled):
            for at, level in enumerate(term.level_names):
                kind: Any = "reference" if not at and _has_reference(model, term) else "level"
                yield Line(term, f"{term.label}[{level}]", variable, level, kind, condition=where)
        elif isinstance(term, Curve) and term.is_curved:
            low, high = _ends(
                term.expression.values(reader), weights, units.get(name_key(term.expression.text))
            )
            basis = np.diff(term.basis(np.array([low, high])))[:, 0]
            yield Line(
                term,
                term.label,
                variable,
                f"{high:,.6g} against {low:,.6g}",
                "curve",
                tuple(basis),
                where,
            )
        elif not model.schema.has_text or term.telling_words(np.zeros(term.width), 1) is None:
            values, size = term.encode(reader).columns[0], unit(term.label)  # type: ignore[union-attr]
            if np.isin(values[~np.isnan(values)], (0, 1)).all() and size == 1:
                yield Line(term, term.names[0], variable, "yes against no", "flag", condition=where)
            else:
                words = f"per {size:,.10g} {_unit_of(term)}".strip()
                yield Line(term, term.names[0], variable, words, "number", (size,), where)
            yield from (Line(term, name, variable, "missing", "level") for name in term.names[1:])

    return [line for term in model.schema.terms if term.width for line in of(term)]


def figures_of(model: Result, lines: list[Line], level: float, intervals: Any = None) -> Floats:
    """By class, line and `FIGURES`, on the scale of the predictor. NaN where the model has none.

    A frame of other `intervals` takes the place of Wald's.
    """
    columns, width = coefficient_columns(model, level), len(model.names)
    if intervals is not None:
        columns |= {name: intervals[name].to_numpy() for name in ("lower", "upper")}
    if model.uncertainty is None and model.distribution.has_classes:
        shown: Any = model.compared_classes if model.distribution.by_class else ...
        columns["estimate"] = log_odds_ratios(model)[shown].ravel() + 0 * columns["estimate"]
    known = np.stack([columns[name].reshape(-1, width) for name in FIGURES], axis=-1)
    places, found = (
        {name: at for at, name in enumerate(model.names)},
        np.full((len(known), len(lines), 4), np.nan),
    )
    for at, line in enumerate(lines):
        if line.kind == "reference":
            found[:, at, 0] = 0.0
        elif line.kind == "curve" and line.names[0] in places:
            row = np.zeros((1, width))
            row[0, [places[name] for name in line.names]] = line.factors
            own = linear_forms(model, row, level)
            found[:, at] = np.column_stack([np.ravel(own[name]) for name in FIGURES])
        elif line.name in places:
            found[:, at] = known[:, places[line.name]] * [*line.factors * 3, 1.0]
    return np.concatenate([found[..., :1], np.sort(found[..., 1:3]), found[..., 3:]], axis=-1)


def framed(model: Result, lines: list[Line], columns: Mapping[str, Any]) -> pd.DataFrame:
    """Indexed as `coefficients()` is. A column has a value for each line, or for each class's."""
    names, count = [line.name for line in lines], 1
    index = pd.Index(names, name="name")
    if model.distribution.by_class:
        classes = [model.classes[at] for at in model.compared_classes]
        index, count = (
            pd.MultiIndex.from_product([classes, names], names=["class", "name"]),
            len(classes),
        )
    words = {
        name: [getattr(line, name) for line in lines] * count
        for name in ("variable", "comparison", "condition", "kind")
    }
    spread = {
        name: np.broadcast_to(each, (count, len(lines))).ravel() for name, each in columns.items()
    }
    return pd.DataFrame(spread | words, index)


def title_of(model: Result, term: Term) -> str:
    """A curve or a set of ranges goes by its column."""
    if isinstance(term, Ranges) or (isinstance(term, Curve) and term.is_curved):
        return model.label_of(term.expression.text)
    return model.label_of(term.label)


def _labels(term: Term) -> list[str]:
    return [each.label for each in term.factors]


def _has_reference(model: Result, term: Levelled) -> bool:
    """Under a penalty the first level has a coefficient, but odds ratios are against it."""
    return term.reference or (model.method == "penalized" and model.distribution.has_classes)


def _at_zero(model: Result, factor: Term) -> str:
    if isinstance(factor, Levelled):
        level = factor.level_names[0] if _has_reference(model, factor) else "any other"
        return f"{title_of(model, factor)} is {level}"
    return f"{model.label_of(factor.label)} is 0"


def _crossed(model: Result, term: Term, unit: Any) -> Iterator[Line]:
    def parts(factor: Term) -> list[tuple[str, float, bool]]:
        if isinstance(factor, Levelled):
            hidden = _has_reference(model, factor) and model.method == "penalized"
            shown = list(enumerate(factor.level_names))[factor.reference :]
            return [(level, 1.0, hidden and not at) for at, level in shown]
        size = unit(factor.label)
        return [(f"per {size:,.10g} of {model.label_of(factor.label)}", size, False)]

    variable = " by ".join(title_of(model, each) for each in term.factors)
    combinations = product(*map(parts, reversed(term.factors)))
    for name, backwards in zip(term.names, combinations, strict=True):
        words, sizes, hidden = zip(*reversed(backwards), strict=True)
        if not any(hidden):
            yield Line(
                term,
                name,
                f"{variable} (interaction)",
                ", ".join(words),
                "interaction",
                (prod(sizes),),
            )


def _ends(values: Floats, weights: Floats | None, unit: float | None) -> tuple[float, float]:
    """The quartiles, or the median and one unit more. Rounded, so that a reader can repeat it."""
    known = ~np.isnan(values)
    tallied = tally(values[known], None if weights is None else weights[known])
    least, low, middle, high, most = (
        float(f"{each:.4g}") for each in quantiles(*tallied, np.linspace(0, 1, 5))
    )
    return (middle, middle + unit) if unit else (low, high) if low < high else (least, most)


def _unit_of(term: Term) -> str:
    variables = term.variables
    if term.columns != [term.label] or not variables:
        return ""
    return "days" if variables[0].dates else variables[0].notation.unit


def _units(model: Result, per: Per) -> dict[str, float]:
    require(per is None or isinstance(per, Mapping), "per", per, "a dict such as {'age': 10}")
    factors = [
        each
        for term in model.schema.terms
        for each in term.factors
        if not isinstance(each, Levelled)
    ]
    numbers = [
        each.expression.text if isinstance(each, Curve) and each.is_curved else each.label
        for each in factors
    ]
    for name, size in (per or {}).items():
        if name_key(str(name)) not in map(name_key, numbers):
            hint = suggestion(str(name), list(dict.fromkeys(numbers)), "numbers")
            raise OddsmithError(f"per names {quote(name)}, which is no number of the model. {hint}")
        require(
            isinstance(size, Real) and isfinite(size) and bool(size),
            f"per {quote(name)}",
            size,
            "a number other than 0",
        )
    return {name_key(str(name)): float(size) for name, size in (per or {}).items()}
