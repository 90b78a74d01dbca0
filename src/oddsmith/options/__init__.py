"""The options of a fit: `table.py` declares each one, and a `Spec` holds their checked values."""

from oddsmith.options.entry import (
    require,
    require_choice,
    require_count,
    require_level,
    require_threshold,
)
from oddsmith.options.spec import THRESHOLD_RULES, Spec
from oddsmith.options.table import (
    Covariance,
    DateOrder,
    DecimalMark,
    Direction,
    FamilyName,
    Label,
    Missing,
    Names,
    PerColumn,
    Solver,
    Standardize,
    Unseen,
    Weighting,
)

__all__ = [
    "THRESHOLD_RULES",
    "Covariance",
    "DateOrder",
    "DecimalMark",
    "Direction",
    "FamilyName",
    "Label",
    "Missing",
    "Names",
    "PerColumn",
    "Solver",
    "Spec",
    "Standardize",
    "Unseen",
    "Weighting",
    "require",
    "require_choice",
    "require_count",
    "require_level",
    "require_threshold",
]
