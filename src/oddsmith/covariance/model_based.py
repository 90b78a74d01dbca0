"""Moved."""

from oddsmith.covariance.base import inverse_information as inverse_information  # noqa: F401, PLC0414, I001  SHIM
