"""The options that `fit`, the estimators and the command line share, checked in one place."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.wording import quote

FamilyName: TypeAlias = Literal["logistic", "multinomial", "linear"]
Missing: TypeAlias = Literal["fill", "drop", "error"]
Unseen: TypeAlias = Literal["error", "average"]
Solver: TypeAlias = Literal["auto", "gd"]
L2: TypeAlias = float | Literal["auto", "cv"]
L1: TypeAlias = float | Literal["cv"]
PerColumn: TypeAlias = float | Mapping[str, float] | Sequence[float] | None
Firth: TypeAlias = bool | Literal["auto"]

_MOST_FOLDS = 100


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
    if isinstance(value, bool) or not isinstance(value, float | int | Real):
        return False
    return math.isfinite(value) and low <= float(value) <= high


def _is_count(value: object, least: int) -> bool:
    return isinstance(value, int | Integral) and _within(value, least)


@dataclass(frozen=True, kw_only=True)
class Options:
    """See `oddsmith.fit` for what each means."""

    l2: L2 = "auto"
    l1: L1 = 0.0
    standardize: bool = False
    penalty_weights: PerColumn = None
    lower_bounds: PerColumn = None
    upper_bounds: PerColumn = None
    cv: Any = 5
    seed: int = 0
    missing: Missing = "fill"
    firth: Firth = "auto"
    threshold: float = 0.5
    solver: Solver = "auto"
    learning_rate: float = 0.1
    max_iter: int | None = None
    tol: float = 1e-6
    patience: int = 10
    progress: bool | None = None
    threads: int | None = None

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> "Options":
        return cls(**{name: values[name] for name in cls.__dataclass_fields__ if name in values})

    def __post_init__(self) -> None:
        require_choice("missing", self.missing, Missing)
        require_choice("solver", self.solver, Solver)
        require_threshold(self.threshold)
        for name, words in ("l2", ("auto", "cv")), ("l1", ("cv",)):
            value = getattr(self, name)
            if not (value in words if isinstance(value, str) else _within(value, 0)):
                require(False, name, value, f"{', '.join(map(repr, words))} or a number from 0")
        require(self.firth in ("auto", True, False), "firth", self.firth, "'auto', True or False")
        require(self.standardize in (True, False), "standardize", self.standardize, "True or False")
        require(_within(self.tol, 0), "tol", self.tol, "a number from 0")
        positive = _within(self.learning_rate, 0) and self.learning_rate > 0
        require(positive, "learning_rate", self.learning_rate, "a number above 0")
        require(_is_count(self.patience, 1), "patience", self.patience, "a count from 1")
        require(_is_count(self.seed, 0) and self.seed < 2**32, "seed", self.seed, "a whole number")
        for name in "max_iter", "threads":
            value = getattr(self, name)
            require(value is None or _is_count(value, 1), name, value, "a count from 1")
        splits = not isinstance(self.cv, str) and (
            hasattr(self.cv, "split") or np.iterable(self.cv)
        )
        folds = _is_count(self.cv, 2) and self.cv <= _MOST_FOLDS
        require(
            splits or folds, "cv", self.cv, f"2 to {_MOST_FOLDS} folds, a splitter or its splits"
        )
        if self.firth != "auto":
            object.__setattr__(self, "firth", bool(self.firth))
        if self.firth is True and (self.penalized or self.bounded or self.solver == "gd"):
            raise OddsmithError(
                "firth=True is a method of its own, and does not combine with a penalty, bounds or "
                "solver='gd'. Leave one of them out."
            )
        if self.solver == "gd" and (self.l1 or self.l2 == "cv" or self.bounded):
            raise OddsmithError(
                "Gradient descent takes a fixed l2 only. For L1, bounds or cross-validation, use "
                "the default solver."
            )

    @property
    def penalized(self) -> bool:
        return bool(self.l1) or self.l2 not in ("auto", 0)

    @property
    def bounded(self) -> bool:
        return self.lower_bounds is not None or self.upper_bounds is not None
