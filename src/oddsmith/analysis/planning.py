"""Moved."""

from oddsmith.analysis.sample_size import _OPTIMISM as _OPTIMISM  # noqa: I001  SHIM
from oddsmith.analysis.sample_size import _MARGIN as _MARGIN
from oddsmith.analysis.sample_size import SampleSize as SampleSize
from oddsmith.analysis.sample_size import sample_size as sample_size
from oddsmith.analysis.sample_size import _loss_at as _loss_at
