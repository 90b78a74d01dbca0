"""Moved."""

from oddsmith.io.columns.text import PADDING as PADDING  # SHIM
from oddsmith.io.columns.text import TextColumn as TextColumn  # SHIM
