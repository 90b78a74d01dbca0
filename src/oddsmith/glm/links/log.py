"""The log link, under which effects multiply the mean."""

from typing import Any

import numpy as np

from oddsmith.glm.elementary import LARGEST_EXPONENT, Apply, exp
from oddsmith.glm.links.base import Link


class Log(Link):
    name, scale, ratio, equation = "log", "log mean", "rate ratio", "exp({})"

    def predictor(self, mean: Any) -> Any:
        return np.log(mean)

    def mean(self, predictor: Any) -> Any:
        return exp(predictor)

    def slope(self, predictor: Any) -> Any:
        return exp(predictor)

    def export(self, predictor: Any, apply: Apply) -> Any:
        return apply("exp", apply("min", predictor, LARGEST_EXPONENT))
