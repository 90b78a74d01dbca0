"""What each kind of outcome means for the loss, the predictions and the words: a file each."""

from oddsmith.families.base import Family
from oddsmith.families.linear import Linear
from oddsmith.families.logistic import Logistic
from oddsmith.families.multinomial import Multinomial

__all__ = ["FAMILIES", "LINEAR", "LOGISTIC", "MULTINOMIAL", "Family"]

LOGISTIC, MULTINOMIAL, LINEAR = Logistic(), Multinomial(), Linear()
FAMILIES: dict[str, Family] = {family.name: family for family in (LOGISTIC, MULTINOMIAL, LINEAR)}
