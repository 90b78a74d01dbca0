"""The identity link: the predictor is the mean."""

from typing import Any

from oddsmith.glm.elementary import Apply
from oddsmith.glm.links.base import Link


class Identity(Link):
    name, scale, ratio, equation = "identity", "prediction", None, "{}"

    def predictor(self, mean: Any) -> Any:
        return mean

    def mean(self, predictor: Any) -> Any:
        return predictor

    def slope(self, predictor: Any) -> Any:
        return 0.0 * predictor + 1.0

    def export(self, predictor: Any, apply: Apply) -> Any:
        return predictor
