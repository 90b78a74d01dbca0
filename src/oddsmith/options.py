"""What is asked of a fit, by `fit`, the estimators or the command line, checked in one place."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.glm.families import FAMILIES
from oddsmith.glm.links import LINKS
from oddsmith.util.wording import quote

FamilyName: TypeAlias = str
FamilyAsked: TypeAlias = str
Missing: TypeAlias = Literal["auto", "fill", "drop", "impute", "error"]
Unseen: TypeAlias = Literal["auto", "error", "average"]
Weighting: TypeAlias = Literal["auto", "frequency", "sampling"]
Standardize: TypeAlias = bool | Literal["auto"]
Covariance: TypeAlias = Literal["HC0", "HC1", "HC2", "HC3"]
Solver: TypeAlias = Literal["auto", "gd"]
L2: TypeAlias = float | Literal["auto", "cv"]
L1: TypeAlias = float | Literal["cv"]
PerColumn: TypeAlias = float | Mapping[str, float] | Sequence[float] | None
Firth: TypeAlias = bool | Literal["auto"]
Names: TypeAlias = str | Iterable[str] | None

THRESHOLD_RULES = "miss_cost", "sensitivity", "false_positive_rate"
_MOST_FOLDS = 100
_IN_R = {"binomial": "logistic", "gaussian": "linear"}


def require(holds: bool, option: str, value: object, expected: str) -> None:
    if not holds:
        raise OddsmithError(f"{option} cannot be {quote(value)}. Use {expected}.")


def require_choice(option: str, value: object, choices: object) -> None:
    """`choices` is a `Literal` type."""
    if not _is_word(value, *get_args(choices)):
        require(False, option, value, _choice(choices)[1])


def require_threshold(value: object) -> None:
    _require_option("threshold", value)


def require_level(level: object) -> None:
    require(isinstance(level, float) and 0 < level < 1, "level", level, "a share such as 0.95")


def require_count(option: str, value: Any, least: int, most: int) -> None:
    holds = _is_count(value, least) and value <= most
    require(holds, option, value, f"a count from {least} to {most:,}")


def _require_option(name: str, value: object) -> None:
    holds, expected = _RULES[name]
    require(holds(value), name, value, expected)


def _within(value: object, low: float, high: float = math.inf) -> bool:
    if isinstance(value, bool) or not isinstance(value, (float, int, Real)):
        return False
    return math.isfinite(value) and low <= float(value) <= high


def _is_count(value: object, least: int) -> bool:
    return isinstance(value, (int, Integral)) and _within(value, least)


def _is_word(value: object, *words: str) -> bool:
    return isinstance(value, str) and value in words


def _is_splitting(value: Any) -> bool:
    if _is_count(value, 2):
        return bool(value <= _MOST_FOLDS)
    return not isinstance(value, str) and (hasattr(value, "split") or np.iterable(value))


def _choice(choices: object) -> tuple[Callable[[Any], bool], str]:
    return _one_of(get_args(choices))


def _one_of(known: Collection[str]) -> tuple[Callable[[Any], bool], str]:
    return lambda word: _is_word(word, *known), " or ".join(map(repr, known))


_COUNT = lambda count: _is_count(count, 1), "a count from 1"
_FLAG = lambda flag: flag in ("auto", True, False), "'auto', True or False"
_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "formula": (lambda text: isinstance(text, str), "text such as 'y ~ age + sex'"),
    "family": _one_of(FAMILIES),
    "link": _one_of(LINKS),
    "bins": (lambda bins: isinstance(bins, Mapping), "a dict of cuts or of groups by column"),
    "min_iv": (lambda value: _within(value, 0), "a number from 0, such as 0.02"),
    "max_correlation": (lambda value: _within(value, 0, 1), "a number from 0 to 1"),
    "max_terms": _COUNT,
    "reason_codes": (lambda codes: isinstance(codes, Mapping), "a dict of codes by column"),
    "cutoff": (lambda points: _within(points, -math.inf), "a number of points"),
    "labels": (lambda words: isinstance(words, Mapping), "a dict of labels by column"),
    "directions": (lambda ways: isinstance(ways, Mapping), "a dict by column"),
    "l2": (
        lambda l2: _within(l2, 0) or _is_word(l2, "auto", "cv"),
        "'auto', 'cv' or a number from 0",
    ),
    "l1": (lambda l1: _within(l1, 0) or _is_word(l1, "cv"), "'cv' or a number from 0"),
    "standardize": _FLAG,
    "cv": (_is_splitting, f"2 to {_MOST_FOLDS} folds, a splitter or its splits"),
    "seed": (lambda seed: _is_count(seed, 0) and seed < 2**32, "a whole number from 0"),
    "missing": _choice(Missing),
    "imputations": (lambda count: _is_count(count, 2) and count <= 1000, "a count from 2 to 1,000"),
    "order": (
        lambda labels: np.iterable(labels) and not isinstance(labels, str),
        "a list of labels",
    ),
    "subpopulation": (
        lambda test: isinstance(test, str),
        "a column, or a test such as 'age >= 65'",
    ),
    "weighting": _choice(Weighting),
    "firth": _FLAG,
    "covariance": (lambda word: _is_word(word, *get_args(Covariance)), "'HC0' to 'HC3'"),
    "threshold": (lambda cut: _within(cut, 0, 1), "a probability from 0 to 1"),
    "population_rate": (lambda p: _within(p, 0, 1) and 0 < p < 1, "a share between 0 and 1"),
    "solver": _choice(Solver),
    "learning_rate": (lambda rate: _within(rate, 0) and rate > 0, "a number above 0"),
    "max_iter": _COUNT,
    "tol": (lambda tol: _within(tol, 0), "a number from 0"),
    "patience": _COUNT,
    "device": (
        lambda name: bool(re.fullmatch(r"cpu|cuda(:\d+)?", str(name))),
        "'cpu', 'cuda' or 'cuda:1'",
    ),
    "threads": _COUNT,
}


@dataclass(frozen=True, kw_only=True)
class Spec:
    """See `oddsmith.fit` for what each means. It says nothing of where the rows are."""

    target: str | None = None
    formula: str | None = None
    family: FamilyName | None = None
    link: str | None = None
    event: Any = None
    reference_class: Any = None
    order: Any = None
    exclude: Names = None
    categorical: Names = None
    text: Names = None
    weights: str | None = None
    offset: str | None = None
    groups: str | None = None
    time: str | Literal[False] | None = None
    cluster: str | None = None
    strata: str | None = None
    fpc: str | None = None
    subpopulation: str | None = None
    special: Any = "auto"
    missing_values: Any = None
    labels: Mapping[str, str] | None = None
    l2: L2 = "auto"
    l1: L1 = 0.0
    standardize: Standardize = False
    penalty_weights: PerColumn = None
    lower_bounds: PerColumn = None
    upper_bounds: PerColumn = None
    cv: Any = 5
    seed: int = 0
    missing: Missing = "auto"
    imputations: int = 20
    weighting: Weighting = "auto"
    firth: Firth = "auto"
    covariance: Covariance | None = None
    threshold: float = 0.5
    miss_cost: float | None = None
    sensitivity: float | None = None
    false_positive_rate: float | None = None
    scorecard: bool = False
    directions: Mapping[str, Any] | None = None
    bins: Mapping[str, Any] | None = None
    min_bin_size: float = 0.02
    max_bins: int = 8
    min_bin_events: float = 5
    min_iv: float = 0.0
    max_correlation: float = 1.0
    max_terms: int | None = None
    whole_points: bool = True
    grades: Any = None
    reason_codes: Mapping[str, str] | None = None
    cutoff: float | None = None
    base_score: float = 600.0
    base_odds: float = 50.0
    points_to_double: float = 20.0
    population_rate: float | None = None
    solver: Solver = "auto"
    learning_rate: float = 0.1
    max_iter: int | None = None
    tol: float = 1e-6
    patience: int = 10
    progress: bool | None = None
    threads: int | None = None
    device: str | None = None

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> "Spec":
        return cls(**{name: values[name] for name in values if name in _DEFAULTS})

    def __post_init__(self) -> None:
        given = vars(self)
        if isinstance(self.family, str):
            given["family"] = _IN_R.get(self.family, self.family)
        for name in _RULES:
            if given[name] is not _DEFAULTS[name]:
                _require_option(name, given[name])
        if self.firth != "auto":
            given["firth"] = bool(self.firth)
        for name in "exclude", "categorical", "text", "order":
            if given[name] is not None and isinstance(given[name], Iterator):
                given[name] = tuple(given[name])
        if self.is_survey:
            if (
                self.weighting == "frequency"
                or self.covariance
                or self.penalized
                or self.firth is True
            ):
                raise OddsmithError(
                    "strata, fpc and subpopulation describe a survey, which has sampling weights "
                    "and errors of its own. Leave out weighting, covariance, firth and any penalty."
                )
            given["weighting"] = "sampling"
        if (self.threshold != 0.5) + bool(self.threshold_rule) + (self.cutoff is not None) > 1:
            raise OddsmithError("Give a threshold, a cutoff or a rule that chooses one, not both.")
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

    def as_recipe(self) -> dict[str, Any]:
        """Those that shape the fit and are not at their defaults, as plain data."""
        given = vars(self)
        chosen = {
            name: _plain(given[name]) for name in _RECIPE if given[name] is not _DEFAULTS[name]
        }
        return {name: value for name, value in chosen.items() if value is not None}

    def missing_rule(self, has_bins_or_text: bool = False) -> Missing:
        """A formula asks for R's numbers, unless it is for a fit that R would not make."""
        if self.missing != "auto":
            return self.missing
        return "drop" if self.formula and not (self.penalized or has_bins_or_text) else "fill"

    @property
    def threshold_rule(self) -> dict[str, float]:
        return {
            name: getattr(self, name) for name in THRESHOLD_RULES if getattr(self, name) is not None
        }

    @property
    def asks_for_bins(self) -> bool:
        return bool(self.scorecard or self.directions or self.bins)

    @property
    def selects(self) -> bool:
        return bool(self.min_iv or self.max_correlation < 1 or self.max_terms)

    @property
    def is_survey(self) -> bool:
        """Whether that is said outright. Sampling weights alone make one too."""
        return bool(self.strata or self.fpc or self.subpopulation)

    @property
    def is_automatic(self) -> bool:
        """Whether the automatic rule may bring in a penalty."""
        return self.l2 == self.firth == self.solver == "auto" and not self.l1

    @property
    def penalized(self) -> bool:
        return bool(self.l1) or self.l2 not in ("auto", 0)

    @property
    def standardizes(self) -> bool:
        """With "auto", only a penalty that the automatic rule brings in does."""
        return self.standardize != "auto" and bool(self.standardize)

    @property
    def on_device(self) -> bool:
        return self.device not in (None, "cpu")

    @property
    def bounded(self) -> bool:
        return self.lower_bounds is not None or self.upper_bounds is not None


def _plain(value: Any) -> Any:
    """`None` for an infinite bound, and for a splitter, which would not suit other rows."""
    if isinstance(value, str | int):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else None
    if hasattr(value, "items"):
        return {str(name): _plain(each) for name, each in value.items()}
    numbers = isinstance(value, list | tuple | np.ndarray) and all(
        isinstance(x, Real | None) for x in value
    )
    return list(map(_plain, value)) if numbers else None


_RECIPE = (
    *("l2", "l1", "standardize", "penalty_weights", "lower_bounds", "upper_bounds", "cv", "seed"),
    *("missing", "weighting", "covariance", "firth", "solver", "learning_rate", "max_iter", "tol"),
    *("imputations", "min_iv", "max_correlation", "max_terms"),
)
_DEFAULTS = {each.name: each.default for each in fields(Spec)}
