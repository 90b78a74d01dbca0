"""SHIM: use ModelFrame and preparation.with_frame."""

from typing import Any

from oddsmith.fitting.frame import ModelFrame as Training  # noqa: F401, PLC0414, I001  SHIM

__all__ = ["Training", "with_training"]


def with_training(given: Any, request: Any, spec: Any, work: Any) -> Any:
    from oddsmith.fitting.preparation import with_frame

    return with_frame(given, request, spec, lambda frame: work(frame, frame.outcome))
