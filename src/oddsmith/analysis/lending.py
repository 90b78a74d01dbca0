"""Moved."""

from oddsmith.analysis.cutoffs import _MOST_CUTOFFS as _MOST_CUTOFFS  # noqa: I001  SHIM
from oddsmith.analysis.cutoffs import cutoffs as cutoffs
from oddsmith.analysis.cutoffs import by_grade as by_grade
from oddsmith.analysis.cutoffs import _running as _running
