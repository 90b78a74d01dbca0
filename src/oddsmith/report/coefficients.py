"""The summary's table of coefficients."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from oddsmith.io.columns import Label
from oddsmith.linalg.arrays import Floats
from oddsmith.report import numbers
from oddsmith.report.tables import PrintedTable, Row
from oddsmith.report.tables.text import NAME_WIDTH
from oddsmith.report.terms import has_one_line
from oddsmith.result.inference import coefficient_columns
from oddsmith.result.result import Result
from oddsmith.terms.kinds.category import Category
from oddsmith.terms.kinds.curve import Curve
from oddsmith.terms.kinds.ranges import Ranges
from oddsmith.terms.schema import Schema
from oddsmith.terms.term import Term

# Nobody reads more rows than this, so a longer table shows the largest coefficients alone.
_LONGEST, _LARGEST_SHOWN = 150, 30
_WORDS_EACH_WAY = 12
_AMOUNTS = "estimate", "std_error"


def coefficient_table(model: Result) -> PrintedTable:
    header = ["", "estimate"]
    if model.uncertainty:
        header += ["std error", "p-value"]
    if model.outcome.ratio:
        header.append(model.outcome.ratio)
    if model.uncertainty:
        header.append("95% interval")
    rows: list[Row] = []
    by_class = columns_by_class(model)
    amount = _one_precision(list(by_class.values()))
    for label, columns in by_class.items():
        if rows:
            rows.append(Row(""))
        if label is not None:
            heading = f"{model.target} = {label}"
            if len(model.compared_classes) == len(model.classes):
                heading += f", with {model.outcome.ratio}s against {model.outcome.reference}"
            rows.append(Row(heading))
        rows += _EquationRows(model, columns, amount)
    return PrintedTable(header, rows).without_empty_columns()


def columns_by_class(model: Result) -> dict[Label | None, dict[str, Floats]]:
    """The columns of `coefficients()` for each class, or under `None` if there is one equation."""
    columns, width = coefficient_columns(model, 0.95), len(model.schema.names)
    if not model.distribution.by_class:
        return {None: columns}
    return {
        model.classes[at]: {key: column[place * width :][:width] for key, column in columns.items()}
        for place, at in enumerate(model.compared_classes)
    }


def _one_precision(equations: list[dict[str, Floats]]) -> Callable[[float], str]:
    """How estimates and their errors are written: to the decimals that give each three digits.

    An estimate that is far smaller than its error, or than the usual one, needs no more.
    """
    estimates, errors = (np.abs([each[key] for each in equations]) for key in _AMOUNTS)
    sizes = np.fmax(estimates, errors)
    if not len(sizes := sizes[(sizes > 0) & (sizes < np.inf)]):
        return partial(numbers.fixed, decimals=0)
    has_errors = np.isfinite(errors).any()
    least = sizes.min() if has_errors else max(sizes.min(), np.median(sizes) / 1000)
    return numbers.one_precision(least, sizes.max())


class _EquationRows:
    """The rows of one equation: its intercept, its terms and any cuts."""

    def __init__(
        self, model: Result, columns: dict[str, Floats], amount: Callable[[float], str]
    ) -> None:
        self.model, self.schema, self.columns, self.amount = model, model.schema, columns, amount
        # If one column's name is too long to stand before each level, none does.
        self.heads_levels = any(
            len(name) > NAME_WIDTH
            for term in self.schema.terms
            if isinstance(term, Category | Ranges) and term.width <= _LONGEST
            for name in term.names
        )
        ratio_column = model.outcome.ratio_column
        self.ratios = columns[ratio_column] if ratio_column else None

    def __iter__(self) -> Iterator[Row]:
        schema = self.schema
        if schema.intercept:
            yield Row(schema.names[0], self._cells(0, is_effect=False))
        slopes = range(schema.leading, len(schema.names))
        is_long = len(slopes) > _LONGEST and not self.model.smoothing
        if is_long and (schema.plain_columns or len(schema.terms) > _LONGEST):
            yield from self._largest(slopes)
        else:
            parts_of_curves = _terms_that_share_a_number(schema)
            for term, span in zip(schema.terms, schema.places, strict=True):
                if not has_one_line(self.model, term):
                    yield from self._term(term, span, term.is_curved or term in parts_of_curves)
        yield from self._cuts()

    def _term(self, term: Term, span: slice, is_curve: bool) -> Iterator[Row]:
        places = range(span.start, span.stop)
        words = term.telling_words(self.columns["estimate"][span], _WORDS_EACH_WAY)
        if words is not None:
            heading = "the most telling words, and the effect of a text of that word alone"
            yield Row(f"{term.label}: {heading if words else 'none of its words is spelt out'}")
            for word, effect in words:
                yield Row(f"[{word}]", [self.amount(effect)], indented=True)
        elif len(places) > _LONGEST:
            yield from self._largest(places)
        else:
            # A part of a curve has no ratio, as it cannot change alone.
            cells = [self._cells(place, is_effect=not is_curve) for place in places]
            if isinstance(term, Category | Ranges):
                yield from self._levels(term, cells, span.start)
            else:
                yield from (Row(name, own) for name, own in zip(term.names, cells, strict=True))

    def _levels(self, term: Category | Ranges, cells: list[list[str]], first: int) -> list[Row]:
        if term.reference:
            cells = [["reference"], *cells]
        elif not self.model.uncertainty and self.ratios is not None and self.ratios[first] == 1:
            # Under a penalty the reference level has an estimate, though it has no ratio.
            cells = [[cells[0][0], "reference"], *cells[1:]]
        levels = list(zip(term.level_names, cells, strict=True))
        if not self.heads_levels:
            return [Row(f"{term.label}[{level}]", own) for level, own in levels]
        return [Row(term.label), *(Row(f"[{level}]", own, indented=True) for level, own in levels)]

    def _cuts(self) -> Iterator[Row]:
        outcome, cuts = self.model.outcome, self.schema.cuts
        if not cuts:
            return
        heading = f"Cuts: the {outcome.scale} of the lower level or less, where all the terms are 0"
        if outcome.bands:
            heading += f" ({len(outcome.bands)} of {len(cuts):,})"
        yield Row(heading)
        # A cut has an estimate and an error, but there is no sense in testing it against zero.
        shown = 2 if self.model.uncertainty else 1
        yield from (Row(cuts[at], self._cells(at)[:shown]) for at in outcome.band_cuts)

    def _largest(self, places: range) -> Iterator[Row]:
        key, order = "estimate", "largest"
        if self.model.uncertainty:
            key, order = "statistic", "most significant"
        span = slice(places.start, places.stop)
        sizes = np.nan_to_num(np.abs(self.columns[key][span]))
        shown = np.argsort(-sizes, kind="stable")[: min(_LARGEST_SHOWN, np.count_nonzero(sizes))]
        yield from (Row(self.schema.names[places[at]], self._cells(places[at])) for at in shown)
        zeros = np.count_nonzero(self.columns["estimate"][span] == 0)
        on_zeros = f"; {zeros:,} are zero" if zeros else ""
        yield Row(f"(the {len(shown)} {order} of {len(places):,}{on_zeros})")

    def _cells(self, place: int, is_effect: bool = True) -> list[str]:
        """Only an effect has a ratio. An intercept gives odds or a rate, not a ratio of them."""
        model, columns = self.model, self.columns
        estimate = columns["estimate"][place]
        if np.isnan(estimate):
            return ["aliased"]
        changes_nothing = estimate == 0 and (self.ratios is None or self.ratios[place] == 1)
        if changes_nothing and not model.uncertainty:
            return ["0"]
        cells = [self.amount(estimate)]
        if self.schema.names[place] in model.gap_names:
            return cells
        if model.uncertainty:
            cells.append(self.amount(columns["std_error"][place]))
            cells.append(numbers.p_value(columns["p_value"][place], decimals=4))
        if self.ratios is not None and is_effect:
            cells += self._ratio_cells(place, self.ratios[place])
        elif self.ratios is None and model.uncertainty:
            ends = (self.amount(columns[end][place]) for end in ("lower", "upper"))
            cells.append(" to ".join(ends))
        return cells

    def _ratio_cells(self, place: int, ratio: float) -> list[str]:
        """For a power of ten of the column's units, where one unit is too small or too large."""
        model, columns = self.model, self.columns
        unit = model.readable_unit(self.schema.names[place])
        with np.errstate(all="ignore"):
            # Under a penalty a level's ratio is against its reference, so not its exponential.
            log_ratio = columns["estimate"][place] if model.uncertainty else np.log(ratio)
            logs = np.array([log_ratio, columns["lower"][place], columns["upper"][place]])
            middle, low, high = map(numbers.ratio, np.exp(unit * logs))
        if unit != 1:
            middle += f" per {unit:,.10g}"
        return [middle, f"{low} to {high}"] if model.uncertainty else [middle]


def _terms_that_share_a_number(schema: Schema) -> set[Term]:
    """The terms, such as x and I(x^2), that together are one column's curve."""
    sloped = (
        term
        for term in schema.terms
        if not term.is_shrunk and any(term.measurements) and not _is_test(term)
    )
    alone = [term for term in sloped if not (term.factors[1:] or term.columns[1:])]
    uses = Counter(term.columns[0] for term in alone)
    return {term for term in alone if uses[term.columns[0]] > 1}


def _is_test(term: Term) -> bool:
    """Whether it is a comparison such as I(x > 0), whose effect stands on its own."""
    return isinstance(term, Curve) and term.expression.kind == "test"
