"""What each kind of outcome means for the likelihood and the predictions: a file for each."""

from oddsmith.glm.families.base import Family
from oddsmith.glm.families.binomial import Logistic
from oddsmith.glm.families.linear import Linear
from oddsmith.glm.families.matched import Matched
from oddsmith.glm.families.multinomial import Multinomial
from oddsmith.glm.families.ordinal import Ordinal
from oddsmith.glm.families.poisson import Poisson
from oddsmith.glm.families.random_intercept import RandomIntercept

__all__ = ["FAMILIES", "GROUPED", "LINEAR", "LOGISTIC", "MULTINOMIAL", "Family"]

LOGISTIC, MULTINOMIAL, LINEAR = Logistic(), Multinomial(), Linear()
FAMILIES: dict[str, Family] = {
    family.name: family for family in (LOGISTIC, MULTINOMIAL, Ordinal(), LINEAR, Poisson())
}
"""By the name that `family=` takes. Each has its usual link."""
GROUPED: dict[str, Family] = {"matched": Matched(), "random": RandomIntercept()}
"""The logistic models of groups, which a formula asks for."""
COMPILED_LOSSES = tuple(
    dict.fromkeys(family.loss_derivatives for family in FAMILIES.values() if family.compiles)
)
"""A kernel is told which loss to use by its position here."""
