"""Moved."""

from oddsmith.glm.families.ordinal import at_cuts as at_cuts  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.glm.families.ordinal import class_weights as class_weights  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.glm.families.ordinal import marginal_cuts as marginal_cuts  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.glm.families.ordinal import MANY_CUTS as MANY_CUTS  # noqa: F401, PLC0414, I001  SHIM
