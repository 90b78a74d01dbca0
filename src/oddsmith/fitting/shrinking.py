"""SHIM: delete this file once fitting/fit.py calls `with_weak_prior`."""

from typing import Any

from oddsmith.fitting.weak_prior import with_weak_prior
from oddsmith.solve.estimate import Estimate


def shrunk(frame: Any, data: Any, outcome: Any, penalty: Any, spec: Any, *rest: Any) -> Estimate:
    return with_weak_prior(frame, penalty, *rest)
