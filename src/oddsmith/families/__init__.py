"""What each kind of outcome means for the loss, the predictions and the words: a file each."""

from oddsmith.families.base import Family
from oddsmith.families.linear import Linear
from oddsmith.families.logistic import Logistic
from oddsmith.families.matched import Matched
from oddsmith.families.multinomial import Multinomial
from oddsmith.families.ordinal import Ordinal
from oddsmith.families.random_intercept import RandomIntercept

__all__ = ["FAMILIES", "LINEAR", "LOGISTIC", "MULTINOMIAL", "Family"]

LOGISTIC, MULTINOMIAL, LINEAR = Logistic(), Multinomial(), Linear()
FAMILIES: dict[str, Family] = {
    **{family.name: family for family in (LOGISTIC, MULTINOMIAL, LINEAR, Ordinal())},
    "matched": Matched(),
    "random": RandomIntercept(),
}
"""By name or, for a logistic model of groups, by how they are grouped."""
