"""Moved to `base.py`."""

from oddsmith.estimators.base import slopes_of as slopes_of
