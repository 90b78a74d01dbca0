"""SHIM: Study(...) is ModelFrame.of_training_rows(...), and isinstance is frame.is_training."""

from typing import TYPE_CHECKING, Any

from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.frame import frame_to_describe as frame_to_describe
from oddsmith.result.cautions import GIVEN_THE_BINS as GIVEN_THE_BINS
from oddsmith.result.cautions import is_tested_given_bins as is_tested_given_bins
from oddsmith.result.cautions import require_errors as require_errors


class _Training(type):
    def __call__(cls, *given: Any, **named: Any) -> Any:
        return ModelFrame.of_training_rows(*given, **named)

    def __instancecheck__(cls, frame: Any) -> bool:
        return isinstance(frame, ModelFrame) and frame.is_training


if TYPE_CHECKING:
    Study = ModelFrame
else:
    Study = _Training("Study", (), {})
