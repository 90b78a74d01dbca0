"""The summary's table of coefficients, as rows of text."""

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from oddsmith.linalg.arrays import Floats
from oddsmith.report import numbers as figures
from oddsmith.result.inference import coefficient_columns
from oddsmith.terms.kinds.category import Category
from oddsmith.terms.kinds.curves import Curve
from oddsmith.terms.kinds.ranges import Ranges
from oddsmith.terms.schema import Schema
from oddsmith.terms.term import Term

if TYPE_CHECKING:
    from oddsmith.result.result import Result

NAME_WIDTH = 36
# Nobody reads more rows than this, so a longer table shows the largest coefficients alone.
_LONGEST, _LARGEST_SHOWN = 150, 30
_WORDS_EACH_WAY = 12


def coefficient_rows(model: "Result") -> list[list[str]]:
    """The header, then a row of cells for each coefficient, reference level and heading."""
    columns, width = coefficient_columns(model, 0.95), len(model.schema.names)
    odds, inferred = model.distribution.has_classes, model.uncertainty is not None
    header = ["", "estimate", *(["std error", "p-value"] * inferred), *(["odds ratio"] * odds)]
    rows = [header + ["95% interval"] * inferred]
    if not model.distribution.by_class:
        return rows + _equation(model, columns)
    for place, label in enumerate(model.compared_classes):
        own = {key: column[place * width :][:width] for key, column in columns.items()}
        heading = f"{model.target} = {model.classes[label]}"
        if len(model.compared_classes) == len(model.classes):
            heading += f", with odds ratios against {model.outcome.reference}"
        rows += [[""]] * bool(place) + [[heading], *_equation(model, own)]
    return rows


def _equation(model: "Result", columns: dict[str, Floats]) -> list[list[str]]:
    schema, cells = model.schema, _cells(model, columns)
    rows = [[schema.names[0], *cells(0)]] if schema.intercept else []
    if len(schema.names) - schema.leading > _LONGEST and (
        schema.plain_columns or len(schema.terms) > _LONGEST
    ):
        slopes = range(schema.leading, len(schema.names))
        return rows + _largest(model, columns, slopes, cells) + _cuts(model, cells)
    shared = _sharing_a_number(schema)
    for term, span in zip(schema.terms, schema.places, strict=True):
        if (words := term.telling_words(columns["estimate"][span], _WORDS_EACH_WAY)) is not None:
            heading = "the most telling words, and the effect of a text of that word alone"
            rows.append([f"{term.label}: {heading}"])
            rows += [[f"  [{word}]", figures.number(effect)] for word, effect in words]
            continue
        if span.stop - span.start > _LONGEST:
            rows += _largest(model, columns, range(span.start, span.stop), cells)
            continue
        names, values = term.names, [cells(place) for place in range(span.start, span.stop)]
        # A part of a curve has no odds ratio, as it cannot change alone.
        if (term.is_curved or term in shared) and model.distribution.has_classes:
            values = [row[: 3 if model.uncertainty else 1] for row in values]
        if isinstance(term, Category | Ranges):
            if term.reference:
                values = [["reference"], *values]
            elif not model.uncertainty and model.classes and columns["odds_ratio"][span.start] == 1:
                # Under a penalty the reference level has an estimate, though no odds ratio.
                values[0] = [values[0][0], "reference"]
            names = [f"{term.label}[{level}]" for level in term.level_names]
            if max(map(len, names)) > NAME_WIDTH:  # Say a long column name only once.
                rows.append([term.label])
                names = [f"  [{level}]" for level in term.level_names]
        rows += [[name, *row] for name, row in zip(names, values, strict=True)]
    return rows + _cuts(model, cells)


def _sharing_a_number(schema: Schema) -> set[Term]:
    """The terms, such as x and I(x^2), that together are one column's curve."""
    sloped = (term for term in schema.terms if any(term.measurements) and not _is_test(term))
    alone = [term for term in sloped if not (term.factors[1:] or term.columns[1:])]
    uses = Counter(term.columns[0] for term in alone)
    return {term for term in alone if uses[term.columns[0]] > 1}


def _is_test(term: Term) -> bool:
    return isinstance(term, Curve) and term.expression.kind == "test"


def _cuts(model: "Result", cells: Callable[[int], list[str]]) -> list[list[str]]:
    if not (cuts := model.schema.cuts):
        return []
    heading = "Cuts: the log odds of the lower level or less, where all the terms are 0"
    if model.outcome.bands:
        heading += f" ({len(model.outcome.bands)} of {len(cuts):,})"
    # A cut is not an effect, so it has no p-value or odds ratio.
    size = 1 + (model.uncertainty is not None)
    return [[heading], *([cuts[at], *cells(at)[:size]] for at in model.outcome.band_cuts)]


def _largest(
    model: "Result", columns: dict[str, Floats], places: range, cells: Callable[[int], list[str]]
) -> list[list[str]]:
    key = "estimate" if model.uncertainty is None else "statistic"
    sizes = np.nan_to_num(np.abs(columns[key][places.start : places.stop]))
    shown = np.argsort(-sizes, kind="stable")[: min(_LARGEST_SHOWN, np.count_nonzero(sizes))]
    rows = [[model.schema.names[places[at]], *cells(places[at])] for at in shown]
    order = "largest" if key == "estimate" else "most significant"
    zeros = np.count_nonzero(columns["estimate"][places.start : places.stop] == 0)
    rest = f"; {zeros:,} are zero" if zeros else ""
    return [*rows, [f"(the {len(rows)} {order} of {len(places):,}{rest})"]]


def _cells(model: "Result", columns: dict[str, Floats]) -> Callable[[int], list[str]]:
    odds, inferred = model.distribution.has_classes, model.uncertainty is not None
    lower, upper = (columns[f"odds_ratio_{end}" if odds else end] for end in ("lower", "upper"))
    shown = figures.ratio if odds else figures.number

    def cells(place: int) -> list[str]:
        if np.isnan(columns["estimate"][place]):
            return ["aliased"]
        without_effect = not odds or columns["odds_ratio"][place] == 1
        if columns["estimate"][place] == 0 and without_effect and not inferred:
            return ["0"]
        row = [figures.number(columns["estimate"][place])]
        if model.schema.names[place] in model.gap_names:
            return row
        if inferred:
            row.append(figures.number(columns["std_error"][place]))
            row.append(figures.p_value(columns["p_value"][place]))
        if odds and place < model.schema.intercept:  # It gives odds, not a ratio of them.
            return row
        unit = model.readable_unit(model.schema.names[place]) if odds else 1.0
        ratio, low, high = (
            each[place] for each in (columns.get("odds_ratio", lower), lower, upper)
        )
        if unit != 1:
            with np.errstate(all="ignore"):
                logs = [
                    columns["estimate"][place] if inferred else np.log(ratio),
                    columns["lower"][place],
                    columns["upper"][place],
                ]
                ratio, low, high = np.exp(unit * np.array(logs))
        row += [shown(ratio) + f" per {unit:,.10g}" * (unit != 1)] if odds else []
        return row + ([f"{shown(low)} to {shown(high)}"] if inferred else [])

    return cells
