"""A study's estimates with their covariance, and intervals and tests of functions of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from oddsmith.covariance.forms import Triangle
from oddsmith.linalg.arrays import Floats
from oddsmith.result.record import Pooling

# Barnard and Rubin's degrees of freedom need a finite number for the complete data.
_AS_GOOD_AS_INFINITE = 1e9


class Scale(NamedTuple):
    """One on which a figure is nearly normal, and the way back."""

    to: Callable[[Any], Any]
    back: Callable[[Any], Any]

    def errors(self, figures: Floats, level: float) -> Floats:
        """Standard errors on this scale, from rows of an estimate and the ends of its interval.

        The longer side is taken, as the other may have been cut off at 0 or 1.
        """
        with np.errstate(all="ignore"):
            estimate, lower, upper = self.to(np.transpose(figures))
            return np.maximum(estimate - lower, upper - estimate) / special.ndtri((1 + level) / 2)


PLAIN = Scale(np.asarray, np.asarray)
LOG, LOGIT = Scale(np.log, np.exp), Scale(special.logit, special.expit)


@dataclass(frozen=True)
class Estimates:
    values: Floats
    covariance: Floats
    df: float = np.inf
    pooling: Pooling | None = None

    @classmethod
    def pooled(cls, each: Sequence[Self]) -> Self:
        """Of several imputations, by Rubin's rules."""
        if len(each) == 1:
            return each[0]
        values = np.array([one.values for one in each])
        between = (1 + 1 / len(each)) * np.atleast_2d(np.cov(values.T))
        within, df = np.mean([one.covariance for one in each], axis=0), each[0].df
        pooling = Pooling(tuple(map(tuple, values)), min(df, _AS_GOOD_AS_INFINITE))
        return cls(values.mean(axis=0), within + between, df, pooling)

    def wald(self, values: Floats, gradients: Floats, level: float) -> dict[str, Floats]:
        """Tests and intervals of functions that have these values, and a row of gradient each."""
        errors, df = self._errors(gradients)
        with np.errstate(all="ignore"):
            p_value = 2 * special.stdtr(df, -np.abs(values / errors))
        reach = special.stdtrit(df, (1 + level) / 2) * errors
        ends = {"lower": values - reach, "upper": values + reach}
        return {"estimate": values, "std_error": errors, **ends, "p_value": p_value}

    def joint_p_value(self, values: Floats, gradients: Floats) -> float:
        """Of Wald's test that all of these functions are zero."""
        if not np.isfinite(values).all():
            return np.nan
        statistic = Triangle.of(gradients @ self.covariance @ gradients.T).wald(values)
        df = min(self._errors(gradients)[1].min(), _AS_GOOD_AS_INFINITE)
        return float(special.fdtrc(len(values), df, statistic / len(values)))

    def _errors(self, gradients: Floats) -> tuple[Floats, Floats]:
        errors = Triangle.of(self.covariance).errors_of(gradients)
        if self.pooling is None:
            return errors, np.full(len(errors), self.df)
        share = np.nan_to_num(self.pooling.missing_share(errors, gradients))
        return errors, np.maximum(self.pooling.degrees_of_freedom(share.clip(0, 0.999)), 1.0)
