"""The complementary log-log link: the predictor is the log of a cumulative hazard."""

from typing import Any

import numpy as np

from oddsmith.glm.elementary import Apply
from oddsmith.glm.links.base import Loss, RiskLink
from oddsmith.linalg.arrays import namespace

# Between these, the hazard and its square are ordinary numbers.
_LOWEST, _HIGHEST = -600.0, 300.0
# Under this hazard, `1 - exp(-hazard)` loses more digits than a straight line does.
_SMALL = 1e-5


class ComplementaryLogLog(RiskLink):
    name, scale, ratio = "cloglog", "log cumulative hazard", "hazard ratio"
    equation = "1 - exp(-exp({}))"

    def predictor(self, mean: Any) -> Any:
        return np.log(-np.log1p(-mean))

    def losses(self, predictor: Any) -> tuple[Loss, Loss]:
        xp = namespace(predictor)
        hazard = xp.exp(xp.clip(predictor, _LOWEST, _HIGHEST))
        survival, risk = xp.exp(-hazard), -xp.expm1(-hazard)
        value = xp.where(risk < 0.5, -xp.log(risk), -xp.log1p(-xp.clip(survival, 0.0, 0.5)))
        pull = hazard * survival / risk
        event = Loss(
            value + xp.clip(_LOWEST - predictor, 0.0, None),
            -pull,
            xp.clip(pull * (pull - 1 + hazard), 0.0, None),
        )
        return event, Loss(hazard, hazard, hazard)

    def export(self, predictor: Any, apply: Apply) -> Any:
        """The log odds are the predictor plus `log(expm1(hazard) / hazard)`."""
        hazard = apply("exp", apply("min", predictor, _HIGHEST))
        safe = apply("max", hazard, _SMALL)
        risk = apply("-", 1.0, apply("exp", apply("negate", safe)))
        excess = apply("+", safe, apply("log", apply("/", risk, safe)))
        return apply("+", predictor, apply("*", excess, apply("/", hazard, safe)))
