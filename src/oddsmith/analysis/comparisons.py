"""A model as the comparisons that a reader wants: a line for each level, unit or curve.

Tables and forest plots are both drawn from these, so they cannot disagree.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, product
from math import ceil, isfinite, log10, prod
from numbers import Real
from operator import attrgetter
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from oddsmith.analysis.effects import linear_forms, spelt
from oddsmith.analysis.quantities import Quantities, Quantity, fold_of, places_of
from oddsmith.errors import OddsmithError
from oddsmith.fitting.frame import ModelFrame
from oddsmith.io.table import name_key
from oddsmith.linalg.arrays import Floats, Mask
from oddsmith.options import require
from oddsmith.result.result import Result
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.kinds.curve import Computed
from oddsmith.terms.kinds.numbers import Gap
from oddsmith.terms.kinds.polynomial import Scaled
from oddsmith.terms.term import Term
from oddsmith.util.caching import cached_property
from oddsmith.util.wording import quote, suggestion

Per: TypeAlias = Mapping[str, float] | None
Kind: TypeAlias = Literal["reference", "level", "flag", "number", "curve", "interaction"]
Corners: TypeAlias = tuple[tuple[float, Mapping[str, float]], ...]
FIGURES = ["estimate", "lower", "upper", "p_value"]
YES_OR_NO = "yes against no"
PROFILE = "penalised profile likelihood"
# So that a step from the median does not land on a special code.
_UNROUND = 1 + 2**-10


@dataclass(frozen=True)
class Line:
    keys: tuple[str, ...]
    """The keys of the quantities that it changes."""
    name: str
    """The name of its coefficient, or of its curve."""
    variable: str
    comparison: str
    kind: Kind
    corners: Corners
    """The rows that it compares, each with a factor for its predictor. Other columns are typical.
    """
    counted: float | None = None
    """The value that a row must have to be counted in this line. `None` counts any known value."""
    condition: str = ""
    """The values of other columns at which it holds, if an interaction changes it elsewhere."""


class Comparisons:
    """The lines of a frame's model.

    A number that is not in `per` is compared over one unit or, if `readable`, a power of ten.
    """

    def __init__(self, frame: ModelFrame, per: Per, readable: bool) -> None:
        require(per is None or isinstance(per, Mapping), "per", per, "a dict such as {'age': 10}")
        self.frame, self._readable = frame, readable
        self.quantities = Quantities(frame, list(map(str, per or {})))
        self._units = _units(self.quantities, per or {})

    @cached_property
    def lines(self) -> list[Line]:
        quantities = self.quantities
        own = {key: list(self._lines_of(each)) for key, each in quantities.by_key.items()}
        crossings = {
            frozenset(keys): (term, keys)
            for term in self.frame.model.schema.terms
            if (keys := [key for key in quantities.keys_of(term) if key in own])[1:] and term.width
        }
        lines = [line for each in own.values() for line in each]
        lines += [
            line
            for term, keys in crossings.values()
            for line in self._crossed(term, [own[key] for key in keys])
        ]

        def condition(keys: tuple[str, ...]) -> str:
            others = (
                key for among, (_, listed) in crossings.items() if among > {*keys} for key in listed
            )
            return " and ".join(
                self._at_typical(key) for key in dict.fromkeys(others) if key not in keys
            )

        conditions = (
            {keys: condition(keys) for keys in {line.keys for line in lines}} if crossings else {}
        )
        return [replace(line, condition=conditions.get(line.keys, "")) for line in lines]

    def figures(
        self,
        model: Result,
        lines: Sequence[Line],
        level: float,
        intervals: Any = None,
        within: tuple[Input, float] | None = None,
    ) -> Floats:
        """The `FIGURES` by class and line, on the scale of the predictor. NaN where there is none.

        The model may be any that has the same columns. `within` holds another column at one level.
        A frame of other `intervals` for the coefficients takes the place of Wald's.
        """
        rows = self._differences(model, lines, within)
        if model.distribution.by_class and model.uncertainty is None:
            reference = model.estimates[model.outcome.reference_place]
            model = replace(model, estimates=model.estimates - reference)
        forms = linear_forms(model, rows, level)
        found = np.stack([np.atleast_2d(forms[name]) for name in FIGURES], axis=-1)
        if intervals is not None:
            ends = intervals[["lower", "upper"]].to_numpy().reshape(len(found), -1, 2)
            single = np.flatnonzero(_is_profiled(rows, intervals))
            entries = rows.indptr[single]
            found[:, single, 1:3] = np.sort(
                ends[:, rows.indices[entries]] * rows.data[entries, None]
            )
        kinds = np.array([line.kind for line in lines])
        lost, every = (
            abs(rows) @ own for own in (np.isin(model.names, model.aliased), np.ones(rows.shape[1]))
        )
        # What is left of a curve without its aliased parts is still that curve.
        found[:, np.where(kinds == "curve", lost >= every, (lost > 0) | (every == 0))] = np.nan
        if model.aliased:
            found[:, self._lacks_rows(model, lines, within)] = np.nan
        found[:, kinds == "reference"] = 0.0, np.nan, np.nan, np.nan
        return found

    def methods(self, lines: Sequence[Line], intervals: Any) -> list[str]:
        """The method of each interval that `figures` gives for the frame's own model."""
        if (model := self.frame.model).uncertainty is None:
            return [""] * len(lines)
        if intervals is None:
            return ["Wald"] * len(lines)
        rows = self._differences(model, lines, None)
        is_profiled = _is_profiled(rows, intervals) | (np.diff(rows.indptr) == 0)
        return [PROFILE if each else "Wald" for each in is_profiled]

    def _lacks_rows(
        self, model: Result, lines: Sequence[Line], within: tuple[Input, float] | None
    ) -> Mask:
        """Which lines compare a cell of an interaction that no row is in.

        The aliased names do not show this, as the coefficient that is aliased is another cell's.
        """
        by_key, table = self.quantities.by_key, self.frame.observations.rows.table
        readers = {
            key: (each.values, each.source.typical)
            for key, each in by_key.items()
            if each.levels or self._two_values(each)
        }
        if within:
            readers[within[0].name] = partial(places_of, within[0]), within[1]
        lacking = np.zeros(len(lines), dtype=bool)
        for term in model.schema.terms:
            keys = [key for key in self.quantities.keys_of(term) if key in readers]
            if not (keys[1:] and any(name in model.aliased_names for name in term.names)):
                continue
            cells = set(zip(*(readers[key][0](table).tolist() for key in keys), strict=True))
            for at, line in enumerate(lines):
                corners = (
                    tuple(own.get(key, readers[key][1]) for key in keys) for _, own in line.corners
                )
                lacking[at] |= not set(line.keys).isdisjoint(keys) and not cells.issuperset(corners)
        return lacking

    def _differences(
        self, model: Result, lines: Sequence[Line], within: tuple[Input, float] | None
    ) -> Any:
        """For each line, the weights of the coefficients that give its effect."""
        more, at = ([within[0]], {within[0].name: within[1]}) if within else ([], {})
        blocks = [sparse.csr_array((0, len(model.names)))]
        for keys, some in groupby(lines, attrgetter("keys")):
            corners = [
                (place, *corner) for place, line in enumerate(some) for corner in line.corners
            ]
            places, factors, values = zip(*corners, strict=True)
            rows = self.quantities.design_rows(
                model, [{**at, **each} for each in values], keys, more
            )
            adding = sparse.csr_array((factors, (places, range(len(places)))))
            found = adding @ rows
            # Whatever both sides share cancels, but for rounding.
            blocks.append(found * (abs(found) > 1e-14 * (abs(adding) @ abs(rows))))
        rows = sparse.csr_array(sparse.vstack(blocks, "csr"))
        rows.eliminate_zeros()
        return rows

    def _lines_of(self, quantity: Quantity) -> Iterator[Line]:
        key, name, source = quantity.key, quantity.name, quantity.source

        def line(
            name: str, words: str, kind: Kind, high: float, low: float, times: float = 1.0
        ) -> Line:
            counted = high if kind in ("reference", "level", "flag") else None
            corners = (times, {key: high}), (-times, {key: low})
            return Line((key,), name, quantity.title, words, kind, corners, counted)

        unit = self._units.get(key)
        if (levels := quantity.levels) is not None and not quantity.is_only_marked:
            stem, first = name if quantity.expression else key, next(iter(levels.values()), 0.0)
            for level, value in levels.items() if len(levels) > 1 else ():
                yield line(
                    f"{stem}[{level}]",
                    level,
                    "reference" if value == first else "level",
                    value,
                    first,
                )
            return
        if quantity.is_only_marked:
            pass
        elif unit is None and (pair := self._two_values(quantity)):
            words = YES_OR_NO if pair == (0, 1) else _against(source, pair[1], pair[0])
            yield line(name, words, "flag", pair[1], pair[0])
        elif quantity.is_straight:
            size = unit or self._usual_unit(quantity)
            # One unit may be lost in the rounding of a large value, so a longer step is scaled.
            step = (
                source.typical + max(abs(source.typical), abs(size)) * _UNROUND
            ) - source.typical
            fold = unit is None and quantity.expression and fold_of(quantity.expression)
            words = (
                fold
                or f"per {float(f'{size:.{10 if unit else 4}g}'):,.10g} {_unit_of(source)}".strip()
            )
            yield line(name, words, "number", source.typical + step, source.typical, size / step)
        else:
            low, high = self._ends(quantity, unit)
            yield line(name, _against(source, high, low), "curve", high, low)
        for term in quantity.own_terms:
            if isinstance(term, Gap) and term.code is not None:
                words = (
                    f"{source.notation.spelt(term.code)} against {_short(source, source.typical)}"
                )
                yield line(term.label, words, "level", term.code, source.typical)

    def _two_values(self, quantity: Quantity) -> tuple[float, float] | None:
        if quantity.expression is None:
            return self.frame.two_values(quantity.key)
        return (0.0, 1.0) if quantity.expression.kind == "test" else None

    def _usual_unit(self, quantity: Quantity) -> float:
        """A formula that rescales a column, as I(age / 10) does, has chosen its unit."""
        model, key, terms = self.frame.model, quantity.key, quantity.main_terms
        if not quantity.expression and len(terms) == 1 and isinstance(terms[0], Computed | Scaled):
            at = [
                {key: quantity.source.typical + step}
                for step in (0, max(abs(quantity.source.typical), 1))
            ]
            rows = self.quantities.design_rows(model, at, [key])[
                :, [model.names.index(terms[0].label)]
            ]
            if rise := float(np.diff(rows.toarray()[:, 0])[0]):
                return float(f"{(at[1][key] - at[0][key]) / rise:.12g}")
        return model.readable_unit(key) if self._readable else 1.0

    def _ends(self, quantity: Quantity, unit: float | None) -> tuple[float, float]:
        """The two values that a curve compares: the quartiles, or the median and one unit more.

        They are rounded, so that a reader can repeat the comparison.
        """
        marks = self.frame.quantiles(
            quantity.values(self.frame.observations.rows.table), np.linspace(0, 1, 5)
        )
        if np.isnan(marks).any():
            raise OddsmithError(
                f"These rows have no value of {quote(quantity.title)}. Give rows that do."
            )
        width = marks[3] - marks[1] or marks[4] - marks[0]
        least, low, middle, high, most = (_rounded(each, width) for each in marks.tolist())
        return (middle, middle + unit) if unit else (low, high) if low < high else (least, most)

    def _crossed(self, term: Term, factors: list[list[Line]]) -> list[Line]:
        """The lines of an interaction, each a ratio of ratios. A curve has too many to show."""
        if term.is_shrunk or any(line.kind == "curve" for own in factors for line in own):
            return []
        by_key = self.quantities.by_key
        changes = (
            [
                line
                for line in own
                if line.kind != "reference"
                and line.counted not in by_key[line.keys[0]].source.special
            ]
            for own in reversed(factors)
        )
        lines = []
        for backwards in product(*changes):
            parts, corners = backwards[::-1], product(*(line.corners for line in backwards))
            words = (
                line.comparison if line.kind == "level" else f"{line.variable} {line.comparison}"
                for line in parts
            )
            lines.append(
                Line(
                    tuple(line.keys[0] for line in parts),
                    ":".join(line.name for line in parts),
                    " by ".join(line.variable for line in parts) + " (interaction)",
                    ", ".join(words),
                    "interaction",
                    tuple(
                        (
                            prod(times for times, _ in own),
                            {key: value for _, at in own for key, value in at.items()},
                        )
                        for own in corners
                    ),
                )
            )
        return (
            [replace(lines[0], name=term.label)]
            if lines and term.width == 1 and not term.has_levels
            else lines
        )

    def _at_typical(self, key: str) -> str:
        quantity = self.quantities.by_key[key]
        source, expression = quantity.source, quantity.expression
        if quantity.levels:
            value = next(name for name, at in quantity.levels.items() if at == source.typical)
        elif expression and expression.kind == "test":
            value = "true" if source.typical else "false"
        elif expression and fold_of(expression) and key not in self._units:
            base = {"log2": 2.0, "log10": 10.0}.get(str(expression.steps[-1]), np.e)
            value = _short(source, base**source.typical)
        else:
            value = _short(source, source.typical)
        return f"{quantity.title} is {value}"


def framed(model: Result, lines: Sequence[Line], columns: Mapping[str, Any]) -> pd.DataFrame:
    """The lines as a frame, indexed as `coefficients()` is.

    Each of the `columns` has a value for each line, or for each class and line.
    """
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


def _is_profiled(rows: Any, intervals: Any) -> Mask:
    """Which comparisons are of a single coefficient whose profile interval was found."""
    ends = intervals[["lower", "upper"]].to_numpy().reshape(-1, rows.shape[1], 2)
    is_lost = np.isnan(ends).any(axis=(0, 2))
    return np.asarray((np.diff(rows.indptr) == 1) & (abs(rows) @ is_lost == 0))


def _against(source: Input, high: float, low: float) -> str:
    return f"{spelt(source, high)} against {spelt(source, low)} {source.notation.unit}".strip()


def _short(source: Input, value: float) -> str:
    return spelt(
        source, value if source.dates else float(f"{value:.{4 if abs(value) < 1000 else 7}g}")
    )


def _rounded(value: float, width: float) -> float:
    """The value to four digits, or as many more as a narrow range needs."""
    more = ceil(log10(abs(value) / width)) - 1 if value and width else 0
    return float(f"{value:.{4 + min(max(more, 0), 12)}g}")


def _unit_of(source: Input) -> str:
    return "days" if source.dates else source.notation.unit


def _units(quantities: Quantities, per: Mapping[str, float]) -> dict[str, float]:
    """The units that `per` gives, by the key of each quantity."""
    numbers = {
        each.expression.text if each.expression else key: key
        for key, each in quantities.by_key.items()
        if each.levels is None and not each.is_only_marked
    }
    keys, units = {name_key(name): key for name, key in numbers.items()}, {}
    for name, size in per.items():
        if (key := keys.get(name_key(str(name)))) is None:
            hint = suggestion(str(name), list(numbers), "numbers")
            raise OddsmithError(
                f"per= names {quote(name)}, which is no number of the model. {hint}"
            )
        is_sound = isinstance(size, Real) and isfinite(size) and bool(size)
        require(is_sound, f"per {quote(name)}", size, "a number other than 0")
        units[key] = float(size)
    return units
