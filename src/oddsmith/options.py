"""The options that `fit`, the estimators and the command line share, checked in one place."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, TypeAlias, get_args

from oddsmith.errors import OddsmithError
from oddsmith.wording import quote

FamilyName: TypeAlias = Literal["logistic", "linear"]
Missing: TypeAlias = Literal["fill", "drop", "error"]
Unseen: TypeAlias = Literal["error", "average"]
Solver: TypeAlias = Literal["auto", "gd"]
Strength: TypeAlias = float | Literal["auto"]
Firth: TypeAlias = bool | Literal["auto"]


def require(holds: bool, option: str, value: object, expected: str) -> None:
    if not holds:
        raise OddsmithError(f"{option} cannot be {quote(value)}. Use {expected}.")


def require_choice(option: str, value: object, choices: object) -> None:
    """`choices` is a `Literal` type."""
    known = get_args(choices)
    if not (isinstance(value, str) and value in known):
        require(False, option, value, " or ".join(map(repr, known)))


def require_threshold(value: object) -> None:
    require(_within(value, 0, 1), "threshold", value, "a probability from 0 to 1")


def _within(value: object, low: float, high: float = math.inf) -> bool:
    if isinstance(value, bool) or not isinstance(value, Real):
        return False
    return math.isfinite(value) and low <= float(value) <= high


@dataclass(frozen=True, kw_only=True)
class Options:
    """See `oddsmith.fit` for what each means."""

    l2: Strength
    standardize: bool
    missing: Missing
    solver: Solver
    learning_rate: float
    max_iter: int | None
    tol: float
    patience: int
    progress: bool | None
    threads: int | None
    firth: Firth = "auto"
    threshold: float = 0.5

    def __post_init__(self) -> None:
        require_choice("missing", self.missing, Missing)
        require_choice("solver", self.solver, Solver)
        require_threshold(self.threshold)
        require(
            self.l2 == "auto" or _within(self.l2, 0), "l2", self.l2, "'auto' or a number from 0"
        )
        require(self.firth in ("auto", True, False), "firth", self.firth, "'auto', True or False")
        require(self.standardize in (True, False), "standardize", self.standardize, "True or False")
        require(_within(self.tol, 0), "tol", self.tol, "a number from 0")
        positive = _within(self.learning_rate, 0) and self.learning_rate > 0
        require(positive, "learning_rate", self.learning_rate, "a number above 0")
        for name in "max_iter", "patience", "threads":
            value = getattr(self, name)
            whole = isinstance(value, Integral) and _within(value, 1)
            require(whole or (value is None and name != "patience"), name, value, "a count from 1")
        if self.firth != "auto":
            object.__setattr__(self, "firth", bool(self.firth))
        if self.firth is True and (self.strength or self.solver == "gd"):
            raise OddsmithError(
                "firth=True is a method of its own, and does not combine with an l2 penalty or "
                "with solver='gd'. Leave one of them out."
            )

    @property
    def strength(self) -> float:
        return 0.0 if self.l2 == "auto" else float(self.l2)
