"""`Spec`: what was asked of one fit, whether by `fit`, an estimator or the command line."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import FrozenInstanceError, dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from oddsmith.options.entry import options_of
from oddsmith.options.table import (
    FAMILIES_IN_R,
    ClassifierOptions,
    EstimatorOptions,
    Missing,
    OrdinalOptions,
    Standardize,
    TableOptions,
)

THRESHOLD_RULES = "miss_cost", "sensitivity", "false_positive_rate"


@dataclass(kw_only=True)
class Spec(TableOptions, EstimatorOptions, ClassifierOptions, OrdinalOptions):
    """The checked values of the options. It is immutable, and says nothing of where rows are."""

    # A saved recipe leaves out what is at its default, and model files rely on this one.
    standardize: Standardize = False
    threshold: float | None = None  # type: ignore[assignment]

    # A type checker is left with the dataclass's own `__init__`, which names every option.
    if not TYPE_CHECKING:

        def __init__(self, **given: Any) -> None:
            self._take(given)

        def __setattr__(self, name: str, value: Any) -> None:
            raise FrozenInstanceError(f"A Spec is immutable. Use replace(spec, {name}=...).")

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> "Spec":
        """From those of the values that are its options. It ignores the others."""
        return cls(**{name: value for name, value in values.items() if name in _OPTIONS})

    def _take(self, given: dict[str, Any]) -> None:
        """Check and keep the values that were given, and take the defaults of the rest."""
        values = vars(self)
        values.update(_DEFAULTS)
        for name, value in given.items():
            if name not in _OPTIONS:
                raise TypeError(f"Spec() got an unexpected keyword argument {name!r}")
            if value is not _DEFAULTS[name]:
                _OPTIONS[name].require(value)
                # A model file could not hold NumPy's own strings and numbers.
                values[name] = value.item() if isinstance(value, np.generic) else value
        if self.family in FAMILIES_IN_R:
            values["family"] = FAMILIES_IN_R[self.family]
        if self.firth != "auto":
            values["firth"] = bool(self.firth)
        for name in "exclude", "categorical", "text", "order":
            if values[name] is not None and isinstance(values[name], Iterator):
                values[name] = tuple(values[name])  # It is read more than once.
        if self.is_survey and self.weighting == "auto":
            values["weighting"] = "sampling"

    def as_recipe(self) -> dict[str, Any]:
        """The options that shape the fit and are not at their defaults, as plain data."""
        values = vars(self)
        chosen = {
            name: _plain(values[name]) for name in _RECIPE if values[name] is not _DEFAULTS[name]
        }
        return {
            name: value
            for name, value in chosen.items()
            if value is not None and value != _DEFAULTS[name]
        }

    def missing_rule(self, has_bins_or_text: bool = False) -> Missing:
        """What "auto" comes to. A formula drops rows as R does, unless R has no such fit."""
        if self.missing != "auto":
            return self.missing
        is_like_r = self.formula and not (self.penalized or self.flexible or has_bins_or_text)
        return "drop" if is_like_r else "fill"

    @property
    def moves_threshold(self) -> bool:
        return self.threshold not in (None, 0.5)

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
        """Whether a survey's design was given. Sampling weights alone also get its errors."""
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
        """Whether that was asked for. With "auto", only an automatic penalty standardises."""
        return self.standardize != "auto" and bool(self.standardize)

    @property
    def on_device(self) -> bool:
        return self.device not in (None, "cpu")

    @property
    def bounded(self) -> bool:
        return self.lower_bounds is not None or self.upper_bounds is not None


def _plain(value: Any) -> Any:
    """A value as JSON can hold it. An infinite bound is `None`, as is a splitter or its splits."""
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


_OPTIONS = options_of(Spec)
_DEFAULTS = {name: each.default for name, each in _OPTIONS.items()}
_RECIPE = [name for name, each in _OPTIONS.items() if each.in_recipe]
