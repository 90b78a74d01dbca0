"""What each term does: how much it matters, and its curve, levels or surface."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from oddsmith.analysis.effects import linear_forms
from oddsmith.errors import OddsmithError
from oddsmith.fitting.frame import ModelFrame
from oddsmith.io.table import table_of_columns
from oddsmith.linalg.arrays import Floats, Mask
from oddsmith.result.importance import by_importance, spreads_of
from oddsmith.result.result import Result
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.kinds.bins import Bins
from oddsmith.terms.kinds.category import Category, LevelGap
from oddsmith.terms.kinds.numbers import Gap
from oddsmith.terms.kinds.smooth import Smooth
from oddsmith.terms.reader import Reader
from oddsmith.terms.schema import inputs_of
from oddsmith.terms.term import Term

# Along a curve, and along each side of a surface.
_POINTS, _SURFACE_POINTS = 120, 40
_COMMON = 0.02
_MOST_LEVELS, _MOST_CROSSED_LEVELS = 12, 6
# A curve is drawn without this share of the rows at each end, which may lie very far out.
_OUTER, _PAST_THE_BULK = 0.008, 0.5


def importance(model: Result, frame: ModelFrame | None) -> pd.DataFrame:
    spreads = None
    if frame is not None:
        design = model.schema.design(model.reader(frame.sample.table, frame.unseen))
        spreads = spreads_of(model, design, frame.sample.weight_values(), are_own=False)
    elif model.statistics.spreads is None and model.schema.terms:
        raise OddsmithError(
            "This model did not keep the spread of its terms. Give rows, as in importance(data)."
        )
    ranked = by_importance(model, spreads)
    index = pd.Index([each.term.label for each in ranked], name="term")
    return pd.DataFrame([each[2:] for each in ranked], index, ["importance", "edf"], dtype=float)


@dataclass(frozen=True)
class Side:
    """The values of one column at which a term is shown."""

    source: Input
    values: Floats
    """Numbers, or the positions of levels."""
    marks: Floats
    """For a number, where the training rows lie."""

    @property
    def is_number(self) -> bool:
        return self.source.kind == "number"

    @property
    def shares(self) -> Floats:
        """Of the training rows, for each level. Each value of a number counts in full."""
        known = self.source.shares
        return np.array(known)[self.values.astype(np.intp)] if known else np.ones(len(self.values))

    @property
    def names(self) -> list[str]:
        return [self.source.level_names[int(at)] for at in self.values]


@dataclass(frozen=True)
class Shape:
    """A term's part of the predictor, against its average or else against typical values."""

    term: Term
    sides: tuple[Side, ...]
    """One or two, with any number first. The indicator of a gap has none."""
    estimate: Floats
    """It has an axis for each side."""
    lower: Floats
    upper: Floats
    """The ends of its 95% band, or NaN."""

    @property
    def is_common(self) -> Mask:
        """Which of its points are not of levels that few rows, if any, have together."""
        shares = reduce(np.multiply.outer, (each.shares for each in self.sides), np.ones(()))
        return np.asarray((shares >= _COMMON * shares.max()) | (len(self.sides) < 2))


def panel_of(term: Term) -> tuple[str, ...]:
    """Terms that have the same one are drawn together."""
    is_of_a_number = len(term.columns) == 1 and term.variables and not isinstance(term, Gap)
    return ("number", *term.columns) if is_of_a_number else (term.label,)


def shape_of(model: Result, term: Term, equation: int = -1) -> Shape | None:
    """With any other terms of just the same number, as x and I(x^2) make one curve.

    `None` for text, for a term of three columns, and where a number's range is not known.
    """
    from scipy import sparse

    inputs = inputs_of(model.schema)
    sources = [] if isinstance(term, Gap | LevelGap) else [inputs[each] for each in term.columns]
    sources.sort(key=lambda each: each.kind != "number")
    if not term.width or sources[2:] or any(each.kind == "text" for each in sources):
        return None
    sides = [side for each in sources if (side := _side(model, term, each, len(sources) > 1))]
    if len(sides) < len(sources):
        return None
    parts = []
    for each, span in zip(model.schema.terms, model.schema.places, strict=True):
        if each.width and panel_of(each) == panel_of(term):
            rows = _rows(each, sides) if sides else sparse.csr_array([[1.0]])
            entries = rows.data, rows.indices + span.start, rows.indptr
            parts.append(sparse.csr_array(entries, (rows.shape[0], len(model.names))))
    whole = sum(parts[1:], parts[0])
    forms, size = linear_forms(model, whole, 0.95), [len(each.values) for each in sides]
    ends = (np.atleast_2d(forms[name])[equation] for name in ("estimate", "lower", "upper"))
    return Shape(term, tuple(sides), *(each.reshape(size) for each in ends))


def _rows(term: Term, sides: list[Side]) -> Any:
    """Its columns over the grid of its sides, less those of the average or the typical row."""
    from scipy import sparse

    def encoded(values: list[Any]) -> Any:
        columns = [
            each.source.column(np.ravel(own)) for each, own in zip(sides, values, strict=True)
        ]
        reader = Reader(table_of_columns(columns, np.size(values[0])), unseen="average")
        return sparse.csr_array(term.encode(reader).sparse())

    rows = encoded(list(np.meshgrid(*(each.values for each in sides), indexing="ij")))
    if isinstance(term, Category):
        middle = sparse.csr_array([term.shares[term.reference :]])
    elif term.is_shrunk:  # It averages zero as it is.
        return rows
    else:
        middle = encoded([np.array([each.source.typical]) for each in sides])
    return sparse.csr_array(rows - middle[np.zeros(rows.shape[0], np.intp)])


def _side(model: Result, term: Term, source: Input, is_crossed: bool) -> Side | None:
    if source.kind == "category":
        shares = np.array(source.shares or [1.0] * len(source.levels))
        most = _MOST_CROSSED_LEVELS if is_crossed else _MOST_LEVELS
        return Side(source, np.sort(np.argsort(-shares, kind="stable")[:most]), np.empty(0))
    if (marks := _quantiles(model, source)) is None:
        return None
    if (two := (model.schema.pairs or {}).get(source.name)) is not None:
        return Side(source, np.array(two), np.empty(0))
    values = np.linspace(marks[0], marks[-1], _SURFACE_POINTS if is_crossed else _POINTS)
    if isinstance(term, Smooth) and term.expression.kind == "column":
        values = np.union1d(values, np.clip(term.knots, marks[0], marks[-1]))
    if isinstance(term, Bins):  # Every step is shown, and is upright.
        if term.least is not None:
            values = np.linspace(np.floor(marks[0]), np.ceil(marks[-1]), len(values))
        values = np.union1d(values, [*term.cuts, *np.nextafter(term.cuts, -np.inf)])
    values = values[~np.isin(values, source.special)]
    return Side(source, values, marks)


def _quantiles(model: Result, source: Input) -> Floats | None:
    """Values that part the training rows about evenly, from near the least to near the greatest."""
    for term in model.schema.terms:
        if isinstance(term, Smooth) and term.expression.text == source.name:
            knots, shares, _ = term.arrays
            wanted = np.linspace(_OUTER, 1 - _OUTER, 41)
            marks: Floats = np.interp(wanted, np.cumsum(shares) - shares / 2, knots)
            # A heavy tail would squash the rest into a corner.
            reach = _PAST_THE_BULK * (marks[-2] - marks[1]) or np.inf
            marks = marks.clip(marks[1] - reach, marks[-2] + reach)
            return marks if (knots % 1).any() else np.rint(marks)
    histogram = model.baseline.columns.get(source.name) if model.baseline else None
    if histogram is None:
        return None
    cuts = histogram.cuts or (source.typical,)
    # The saved range is rounded outwards, where a formula's arithmetic may not be defined.
    low, high = (histogram.low + cuts[0]) / 2, (histogram.high + cuts[-1]) / 2
    reach = cuts[-1] - cuts[0] or np.inf
    return np.array([max(low, cuts[0] - reach), *cuts, min(high, cuts[-1] + reach)])
