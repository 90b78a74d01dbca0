"""Moved."""

from oddsmith.solve.null_model import intercept_only as intercept_only
from oddsmith.solve.solution import plain_result as plain_result
