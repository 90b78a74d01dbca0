"""Moved."""

from oddsmith.glm.sums import Sums as Sums  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.glm.sums import pass_sums as pass_sums  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.glm.sums import EXACT as EXACT  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.glm.sums import DIAGONAL as DIAGONAL  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.glm.hessians import pairs_at_once as pairs_at_once  # noqa: F401, PLC0414, I001  SHIM
