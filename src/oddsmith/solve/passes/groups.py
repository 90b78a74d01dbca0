"""Moved."""

from oddsmith.glm.families.grouped import in_groups as in_groups  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.glm.families.grouped import predicted as predicted  # noqa: F401, PLC0414, I001  SHIM
