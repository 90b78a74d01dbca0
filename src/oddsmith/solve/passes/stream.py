"""Moved."""

from oddsmith.glm.stream import Stream as Stream  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.glm.stream import Outline as Outline  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.glm.stream import Totals as Totals  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.glm.stream import Lazy as Lazy  # noqa: F401, PLC0414, I001  SHIM
