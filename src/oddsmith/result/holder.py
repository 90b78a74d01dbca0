"""Moved."""

from oddsmith.result.result import ResultHolder as ResultHolder
from oddsmith.result.result import result_of as result_of
