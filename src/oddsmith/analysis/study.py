"""Moved."""

from oddsmith.result.cautions import require_errors as require_errors
