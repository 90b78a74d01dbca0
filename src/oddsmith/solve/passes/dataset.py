"""Moved."""

from oddsmith.glm.dataset import Dataset as Dataset  # noqa: I001  SHIM
from oddsmith.glm.dataset import RowSource as Source  # noqa: F401  SHIM
from oddsmith.glm.dataset import Shares as Shares
from oddsmith.glm.dataset import Change as Change
