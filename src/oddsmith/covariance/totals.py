"""Moved."""

from oddsmith.covariance.survey import UnitTotals as UnitTotals  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.covariance.survey import Units as Units  # noqa: F401, PLC0414, I001  SHIM
