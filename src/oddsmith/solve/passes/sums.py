"""Moved."""

from oddsmith.glm.sums import Sums as Sums  # noqa: I001  SHIM
from oddsmith.glm.sums import pass_sums as pass_sums
from oddsmith.glm.sums import EXACT as EXACT
from oddsmith.glm.sums import DIAGONAL as DIAGONAL
from oddsmith.glm.hessians import pairs_at_once as pairs_at_once
