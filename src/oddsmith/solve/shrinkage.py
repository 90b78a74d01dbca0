"""SHIM: delete this file once analysis/profiles.py uses `Penalty.with_blocks`."""

from dataclasses import dataclass, replace

from oddsmith.glm.penalties.blocks import WeakPrior
from oddsmith.solve.objective import Objective


@dataclass(frozen=True)
class ShrunkObjective(Objective):
    shrinkage: WeakPrior | None = None
    eliminates: bool = False

    def __post_init__(self) -> None:
        if self.shrinkage and not self.penalty.blocks:
            own = replace(self.penalty).with_blocks([self.shrinkage], self.source.design.positions)
            vars(self)["penalty"] = own
