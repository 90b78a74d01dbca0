"""Moved to `base.py`."""

from oddsmith.estimators.base import slopes_of as slopes_of  # noqa: F401, PLC0414, I001  SHIM
