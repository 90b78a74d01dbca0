"""Moved."""

from oddsmith.io.columns.text import PADDING as PADDING
from oddsmith.io.columns.text import TextColumn as TextColumn
