"""Moved."""

from oddsmith.export.onnx import _MOST_IN_A_PATTERN as _MOST_IN_A_PATTERN  # noqa: I001  SHIM
from oddsmith.export.onnx import _LONGEST_RUN as _LONGEST_RUN
from oddsmith.export.onnx import Patterns as Patterns
from oddsmith.export.onnx import _either as _either
from oddsmith.export.onnx import _escaped as _escaped
