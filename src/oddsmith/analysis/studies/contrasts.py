"""From the arms' means to their intervals, differences, ratios and tests of interaction."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from oddsmith.analysis.studies.estimates import LOG, LOGIT, Estimates
from oddsmith.analysis.studies.treatment import Answer
from oddsmith.linalg.arrays import Floats


@dataclass(frozen=True)
class Contrasts:
    """Each column that it gives runs through the arms of one subgroup, and then of the next."""

    means: Estimates
    shape: tuple[int, ...]
    are_risks: bool
    level: float
    cases: Floats | None
    """For an outcome that counts events, the fewest independent cases that each arm can be."""

    @classmethod
    def of(cls, answer: Answer, level: float) -> Self:
        means, are_risks = answer.means, answer.outcome.distribution.has_event
        if answer.outcome.counts_events:
            # An arm with no events, or only events, shows no spread. It gets the variance that
            # two more of each outcome would give (Agresti and Coull, 1998).
            cases, shares = answer.rows.ravel() + 4, (answer.events / answer.rows).ravel()
            is_uniform = (shares == 0) | ((shares == 1) & are_risks)
            covariance = means.covariance * np.outer(~is_uniform, ~is_uniform)
            covariance += np.diag(is_uniform * 2 * (cases - 2) / cases**3)
            values = np.where(is_uniform, shares, means.values)
            means = replace(means, values=values, covariance=covariance)
        fewest = np.minimum(answer.units, answer.effective_rows).ravel()
        return cls(
            means,
            answer.rows.shape,
            are_risks,
            level,
            fewest if answer.outcome.counts_events else None,
        )

    def arms(self) -> dict[str, Floats]:
        """A risk's interval is symmetric in its log odds, and a mean count's in its log."""
        values, each = self.means.values, np.eye(len(self.means.values))
        found = self.means.wald(values, each, self.level)
        del found["p_value"]
        if self.cases is None:
            return found
        is_inside = (values > 0) & ((values < 1) | (not self.are_risks))
        safe, scale = np.where(is_inside, values, 0.5), LOGIT if self.are_risks else LOG
        spreads = safe * (1 - safe * self.are_risks)
        own = self.means.wald(scale.to(safe), each / spreads, self.level)
        # With no events, or only events, it is Clopper and Pearson's or Garwood's.
        reach = -np.log((1 - self.level) / 2) / self.cases
        reach = -np.expm1(-reach) if self.are_risks else reach
        exact = np.where(values > 0, [1 - reach, 1 + 0 * reach], [0 * reach, reach])
        for end, otherwise in zip(("lower", "upper"), exact, strict=True):
            found[end] = np.where(is_inside, scale.back(own[end]), otherwise)
        return found

    def differences(self) -> dict[str, Floats]:
        found = self.means.wald(*self._against_reference("difference"), self.level)
        return found | {end: found[end].clip(-1, 1) for end in ("lower", "upper") if self.are_risks}

    def ratios(self) -> dict[str, Floats]:
        found = self.means.wald(*self._against_reference("ratio"), self.level)
        found |= {name: np.exp(found[name]) for name in ("estimate", "lower", "upper")}
        return found | {"std_error": found["std_error"] * found["estimate"]}

    def interaction_p_value(self, scale: Literal["difference", "ratio"]) -> float:
        """Of the test that every subgroup has the same effects."""
        values, gradients = self._against_reference(scale)
        others = np.kron(_against_first(self.shape[0]), np.eye(self.shape[1] - 1))
        return self.means.joint_p_value(others @ values, others @ gradients)

    def _against_reference(self, scale: Literal["difference", "ratio"]) -> tuple[Floats, Floats]:
        """The effects, with ratios as logs, and their gradients. A ratio needs means above 0."""
        values = self.means.values
        contrasts = np.kron(np.eye(self.shape[0]), _against_first(self.shape[1]))
        if scale == "difference":
            return contrasts @ values, contrasts
        safe = np.where(values > 0, values, 1.0)
        is_undefined = np.abs(contrasts) @ (values <= 0) > 0
        return np.where(is_undefined, np.nan, contrasts @ np.log(safe)), contrasts / safe


def _against_first(count: int) -> Floats:
    return np.eye(count)[1:] - np.eye(count)[:1]
