"""A model's equation in full, so that a reader could compute it with no software."""

from collections.abc import Iterator

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.model.model import Model
from oddsmith.schema.bins import Bins
from oddsmith.schema.curves import Polynomial, Spline
from oddsmith.schema.fills import Fills
from oddsmith.schema.terms import Interaction, factors_of, variables_of
from oddsmith.schema.words import Text

_MOST_LINES = 600


def equation(model: Model) -> list[str]:
    if np.count_nonzero(model.estimates) > _MOST_LINES:
        return [
            f"The equation has {model.estimates.size:,} coefficients. They are all in the model "
            "file."
        ]
    if model.family == "multinomial":
        lines = ["risk of a class = exp(its score) / the sum of exp(score) over the classes"]
        for label, row in zip(model.classes, model.estimates, strict=True):
            lines += ["", f"score of {label} =", *_sum(model, row)]
    else:
        left = (
            [f"{model.target} ="]
            if model.family == "linear"
            else ["risk = 1 / (1 + exp(-score))", "", "score ="]
        )
        lines = [*left, *_sum(model, model.estimates)]
    definitions = list(dict.fromkeys(_definitions(model)))
    return [*lines, "", "where", *(f"  {line}" for line in definitions)] if definitions else lines


def _sum(model: Model, coefficients: Floats) -> list[str]:
    lines = [
        f"  {value:+.10g}" + f" * {name}" * (place >= model.schema.intercept)
        for place, (name, value) in enumerate(zip(model.names, coefficients, strict=True))
        if value
    ]
    return [*lines, *([f"  + {model.roles.offset.text}"] if model.roles.offset else [])] or ["  0"]


def _definitions(model: Model) -> Iterator[str]:
    if any("[" in name for name in model.names):
        yield "column[level] is 1 for a row with that level, and otherwise 0"
    fills = model.schema.fills
    for term in model.schema.terms:
        for each in variables_of(term):
            fill = f"guess({each.column})" if fills else f"{each.fill:.10g}"
            if each.expected:
                yield f"a missing {each.column} counts as {fill}"
            for code in each.special:
                yield f"a {each.column} of {each.notation.spelt(code)} counts as {fill}"
        if isinstance(term, Interaction):
            yield "a:b is a times b"
        for factor in factors_of(term):
            if isinstance(factor, Spline):
                yield from _spline(factor)
            elif isinstance(factor, Polynomial):
                yield from _polynomial(factor)
            elif isinstance(factor, Bins):
                pairs = zip(factor.bin_names, factor.evidence, strict=True)
                yield f"{factor.names[0]} = " + "; ".join(
                    f"{value:.10g} for {name}" for name, value in pairs
                )
            elif isinstance(factor, Text):
                yield f"{factor.column}[token] is the token's tf-idf in a row scaled to length 1"

    if fills:
        yield from _guesses(fills)


def _guesses(fills: Fills) -> Iterator[str]:
    names = [column if level is None else f"{column}[{level}]" for column, level in fills.keys]
    if any(level is not None for _, level in fills.keys):
        yield "where such a column is missing, column[level] counts as its guess"
    if np.size(fills.second) > _MOST_LINES:
        yield f"the guesses have {np.size(fills.second):,} coefficients, all in the model file"
        return
    known = ["", *(f" * {name}" for term in fills.predictors for name in term.names)]
    known += [f" * distance({name})" for name in names]

    def spelt(row: tuple[float, ...]) -> str:
        return " ".join(
            f"{each:+.10g}{name}" for each, name in zip(row, known, strict=False) if each
        )

    for name, row, ends in zip(names, fills.second, fills.ranges, strict=True):
        within = f", kept from {ends[0]:.10g} to {ends[1]:.10g}" if ends else ""
        yield f"guess({name}) = {spelt(row) or 0}{within}"
    for name, row in zip(names, fills.first, strict=True) if fills.targets[1:] else ():
        yield f"distance({name}) = {name} - ({spelt(row) or 0}), or 0 if it is not known"


def _spline(term: Spline) -> Iterator[str]:
    x, (*inner, before, last) = term.expression.text, term.knots

    def cube(knot: float, factor: float) -> str:
        return f"{factor:+.10g} * max({x} {'-+'[knot < 0]} {abs(knot):.10g}, 0)^3"

    yield f"{term.names[0]} = {x}"
    for name, knot in zip(term.names[1:], inner, strict=True):
        late, end = (knot - last) / (last - before), (before - knot) / (last - before)
        cubes = f"{cube(knot, 1).removeprefix('+1 * ')} {cube(before, late)} {cube(last, end)}"
        yield f"{name} = ({cubes}) / {(last - inner[0]) ** 2:.10g}"


def _polynomial(term: Polynomial) -> Iterator[str]:
    x, norms = term.expression.text, np.sqrt(term.norms)
    for degree, (name, center) in enumerate(zip(term.names, term.centers, strict=True)):
        if not len(norms):
            yield f"{name} = ({x})^{degree + 1}"
            continue
        before, earlier = ([f"{1 / norms[0]:.10g}", *term.names][at] for at in (degree, degree - 1))
        rise = f"{norms[degree] / norms[degree + 1]:.10g} * ({x} {-center:+.10g}) * {before}"
        fall = f" - {norms[degree] ** 2 / norms[degree - 1] / norms[degree + 1]:.10g} * {earlier}"
        yield f"{name} = {rise}{fall * bool(degree)}"
