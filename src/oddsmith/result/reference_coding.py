"""Moved."""

from oddsmith.result.inference import _Block as _Block  # noqa: I001  SHIM
from oddsmith.result.inference import against_references as against_references
from oddsmith.result.inference import _against_first_levels as _against_first_levels
