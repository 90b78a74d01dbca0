"""What `flexible=True` asks of a plan: a curve for each number, and shrunk levels."""

from collections import Counter
from dataclasses import replace

from oddsmith.fitting.frame import ModelFrame
from oddsmith.terms.formula.plan import Factor, Plan

# The columns of all the curves together, in all the equations.
_MOST_COEFFICIENTS = 1200
# So many numbers get the smallest curves, unless there are so many observations.
_MANY_NUMBERS, _MANY_CASES = 24, 20_000
# The size of each curve, as mgcv counts it, by the least observations that get it.
_SIZES = [(0, 8), (300, 12), (10_000, 14), (100_000, 16)]


def as_flexible(plan: Plan, frame: ModelFrame) -> Plan:
    """A column that a formula also uses in another term stays as it is written."""
    uses = Counter(name for term in plan.terms for each in term for name in each.expression.columns)
    bare = {each for each, *others in plan.terms if each.is_bare and not others}
    bare = {each for each in bare if uses[each.label] == 1}
    cases = frame.total_weight / frame.observations.row_weight
    numbers = sum(not each.reads_labels for each in bare) * frame.outcome.equations
    size = max(size for least, size in _SIZES if cases >= least)
    size = max(min(size, _MOST_COEFFICIENTS // max(numbers, 1)), 2)
    if numbers > _MANY_NUMBERS and cases < _MANY_CASES:
        size = min(size, _SIZES[0][1])

    def flexible(factor: Factor) -> Factor:
        if factor.reads_labels:
            return replace(factor, shrunk=True)
        return replace(factor, form="smooth", size=size, shrunk=True)

    terms = (
        tuple(flexible(each) if each in bare else each for each in term) for term in plan.terms
    )
    return replace(plan, terms=tuple(terms))
