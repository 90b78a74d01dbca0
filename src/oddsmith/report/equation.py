"""A model's equation in full, so that a reader could compute it with no software."""

from collections.abc import Iterator

import numpy as np

from oddsmith.linalg.arrays import Floats
from oddsmith.report.effects import is_in_own_units
from oddsmith.result.result import Result
from oddsmith.terms.guesses import Fills
from oddsmith.terms.kinds.category import categories_of

_MOST_LINES = 600


def equation(model: Result) -> list[str]:
    """Its lines; or a single sentence, if it has too many coefficients to print."""
    if np.count_nonzero(model.estimates) > _MOST_LINES:
        size = model.estimates.size
        return [f"The equation has {size:,} coefficients. They are all in the model file."]
    if model.distribution.by_class:
        lines = ["risk of a class = exp(its score) / the sum of exp(score) over the classes"]
        for label, row in zip(model.classes, model.estimates, strict=True):
            lines += ["", f"score of {label} =", *_sum(model, row)]
    elif is_in_own_units(model.outcome):
        lines = [f"{model.target} =", *_sum(model, model.estimates)]
    else:
        lines = [*_from_the_score(model), "", "score =", *_sum(model, model.estimates)]
    definitions = list(dict.fromkeys(_definitions(model)))
    return [*lines, "", "where", *(f"  {line}" for line in definitions)] if definitions else lines


def _from_the_score(model: Result) -> list[str]:
    """How the linear predictor becomes a prediction."""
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
    return [f"{model.outcome.mean_name} = {model.distribution.link.equation.format('score')}"]


def _sum(model: Result, coefficients: Floats) -> list[str]:
    lines = []
    for place, (name, value) in enumerate(zip(model.names, coefficients, strict=True)):
        if value and place >= model.schema.leading:
            lines.append(f"  {value:+.10g} * {name}")
        elif value and model.schema.intercept:
            lines.append(f"  {value:+.10g}")
    if model.roles.offset:
        lines.append(f"  + {model.roles.offset.text}")
    return lines or ["  0"]


def _definitions(model: Result) -> Iterator[str]:
    """What the names in the sum mean, and what stands in for a missing value."""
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
        for own in categories_of(term):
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
    """The regressions that predict a missing value from the row's other columns."""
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
    if len(fills.targets) > 1:
        for name, row in zip(names, fills.first, strict=True):
            yield f"distance({name}) = {name} - ({spelt(row)}), or 0 if it is not known"
