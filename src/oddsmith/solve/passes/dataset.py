"""Moved."""

from oddsmith.glm.dataset import Dataset as Dataset  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.glm.dataset import RowSource as Source  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.glm.dataset import Shares as Shares  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.glm.dataset import Change as Change  # noqa: F401, PLC0414, I001  SHIM
