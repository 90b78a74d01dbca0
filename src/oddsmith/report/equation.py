"""A model's equation in full, so that a reader could compute it with no software."""

from collections.abc import Iterator

import numpy as np

from oddsmith.linalg.arrays import Floats
from oddsmith.result.result import Result
from oddsmith.terms.fills.guesses import Fills

_MOST_LINES = 600


def equation(model: Result) -> list[str]:
    if np.count_nonzero(model.estimates) > _MOST_LINES:
        size = model.estimates.size
        return [f"The equation has {size:,} coefficients. They are all in the model file."]
    if model.distribution.by_class:
        lines = ["risk of a class = exp(its score) / the sum of exp(score) over the classes"]
        for label, row in zip(model.classes, model.estimates, strict=True):
            lines += ["", f"score of {label} =", *_sum(model, row)]
    elif model.distribution.has_classes:
        lines = [*_link(model), "", "score =", *_sum(model, model.estimates)]
    else:
        lines = [f"{model.target} =", *_sum(model, model.estimates)]
    definitions = list(dict.fromkeys(_definitions(model)))
    return [*lines, "", "where", *(f"  {line}" for line in definitions)] if definitions else lines


def _link(model: Result) -> list[str]:
    if cuts := model.schema.cuts:
        values = (
            f"  cut {name} = {cut:.10g}" for name, cut in zip(cuts, model.estimates, strict=False)
        )
        return ["risk of a level or a lower one = 1 / (1 + exp(score - the cut above it))", *values]
    if own := model.random_intercept:
        return [
            f"risk = 1 / (1 + exp(-score - the effect of the row's {own.column}))",
            f"  The effects are in the model file. For a new {own.column}, average the risk over",
            f"  normal effects with mean 0 and standard deviation {own.sd:.10g}.",
        ]
    if model.outcome.grouping:
        return ["odds ratio of two rows of one set = exp(the difference of their scores)"]
    return ["risk = 1 / (1 + exp(-score))"]


def _sum(model: Result, coefficients: Floats) -> list[str]:
    lines = [
        f"  {value:+.10g}" + f" * {name}" * (place >= model.schema.intercept)
        for place, (name, value) in enumerate(zip(model.names, coefficients, strict=True))
        if value and place >= len(model.schema.cuts or ())
    ]
    return [*lines, *([f"  + {model.roles.offset.text}"] if model.roles.offset else [])] or ["  0"]


def _definitions(model: Result) -> Iterator[str]:
    if any("[" in name for name in model.names):
        yield "column[level] is 1 for a row with that level, and otherwise 0"
    fills = model.schema.fills
    for term in model.schema.terms:
        for each in term.variables:
            fill = f"guess({each.column})" if fills else f"{each.fill:.10g}"
            if each.expected:
                yield f"a missing {each.column} counts as {fill}"
            for code in each.special:
                yield f"a {each.column} of {each.notation.spelt(code)} counts as {fill}"
        for own in term.categories:
            if own.expected and None not in own.levels and not fills:
                shares = (
                    f"{name} {share:.10g}"
                    for name, share in zip(own.level_names, own.shares, strict=True)
                )
                yield f"a missing {own.column} counts as these shares: {', '.join(shares)}"
        yield from term.definitions()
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
        pairs = zip(row, known, strict=False)
        return " ".join(f"{each:+.10g}{name}" for each, name in pairs if each) or "0"

    for name, row, ends in zip(names, fills.second, fills.ranges, strict=True):
        within = f", kept from {ends[0]:.10g} to {ends[1]:.10g}" if ends else ""
        yield f"guess({name}) = {spelt(row)}{within}"
    for name, row in zip(names, fills.first, strict=True) if fills.targets[1:] else ():
        yield f"distance({name}) = {name} - ({spelt(row)}), or 0 if it is not known"
