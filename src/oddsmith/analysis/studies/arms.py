"""Each arm's mean outcome had everyone been given it, and the covariance of those means.

One formula serves all three methods: the mean of the outcome model's predictions for that arm, plus
the weighted mean of the arm's own residuals. Weighting has no outcome model, and standardising has
no weights. Errors allow for both models' estimation (Lunceford and Davidian, 2004).
"""

from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from oddsmith.analysis.studies.frames import cases_of
from oddsmith.covariance.base import inverse_information
from oddsmith.covariance.forms import LowRank
from oddsmith.covariance.survey import SampleDesign, Units, UnitTotals
from oddsmith.data import Data, added
from oddsmith.fitting.fit import solved
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.scoring import units_of
from oddsmith.glm.penalties import Penalty
from oddsmith.io.table import Table
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.matrix import Design
from oddsmith.solve.estimate import Estimate
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows
from oddsmith.terms.schema import Schema

Method: TypeAlias = Literal["standardize", "weight", "doubly_robust"]
Estimand: TypeAlias = Literal["ate", "att", "overlap"]


@dataclass(frozen=True)
class WorkingModel:
    """A model of the outcome, or of the treatment, that is fitted only on the way to an effect."""

    schema: Schema
    outcome: Outcome
    estimate: Estimate

    @classmethod
    def of(cls, frame: ModelFrame, like: "WorkingModel | None") -> Self:
        """It starts from any fit of the same terms to nearly the same rows."""
        design = frame.arranged.design
        near = design.working(like.estimate.coefficients) if like else None
        return cls(frame.schema, frame.outcome, solved(frame, Penalty.none(design.width), near))

    def design(self, table: Table) -> Design:
        return self.schema.design(Reader(table, "fill"))

    def predictor(self, design: Design, coefficients: Floats | None = None) -> Floats:
        own = self.estimate.coefficients if coefficients is None else coefficients
        found = design.predict(design.working(own).reshape(-1, design.width))
        return found.reshape(*own.shape[:-1], -1)

    def gradients(self, design: Design, slopes: Floats) -> Floats:
        """In the coefficients, from slopes in each row's predictor."""
        totals = design.totals(slopes.reshape(-1, design.rows))
        return design.placed(totals, len(self.schema.names)).reshape(*slopes.shape[:-1], -1)

    def directions(self, gradients: Floats) -> Floats:
        """The gradients times the inverse information. A row's score along one is its pull."""
        inverse: LowRank = inverse_information(self.estimate)
        flat = gradients.reshape(-1, self.estimate.coefficients.size)
        steps = flat @ inverse.root.T @ inverse.root + flat * inverse.diagonal
        return steps.reshape(gradients.shape)


@dataclass(frozen=True)
class Comparison:
    """What is compared, and how. It holds no rows."""

    treatment: Input
    order: tuple[int, ...]
    """The arms, as places among the treatment's levels, with the reference first."""
    subgroups: Input | None
    method: Method
    estimand: Estimand
    outcome: Outcome
    is_sampled: bool
    survey: SampleDesign | None
    of_outcome: WorkingModel | None = None
    of_treatment: WorkingModel | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """The subgroups by the arms. With none, everyone is in one."""
        return len(self.subgroups.levels) if self.subgroups else 1, len(self.order)

    def arms(self, table: Table) -> Indices:
        return np.argsort(self.order)[self.treatment.labels(table).codes]

    def groups(self, table: Table) -> Indices:
        return (
            self.subgroups.labels(table).codes if self.subgroups else np.zeros(table.rows, np.intp)
        )


class Weighting(NamedTuple):
    """For each row. Slopes are of the logs, in each of the treatment model's predictors."""

    target: Floats
    """How much the row counts in the population that the effect is for."""
    balancing: Floats
    """What makes its own arm look like that population."""
    target_slopes: Floats
    balancing_slopes: Floats

    @classmethod
    def of(cls, plan: Comparison, own: Floats, chances: Floats) -> "Weighting":
        ones, zeros = np.ones(own.shape[1]), np.zeros(own.shape)
        if plan.estimand == "overlap":
            tilt = 1 / np.sum(1 / chances, axis=0)
            slopes = tilt / chances - chances
            target, target_slopes = tilt, slopes
        elif plan.estimand == "att":
            tilt, slopes = chances[1], np.eye(2)[:, 1:] - chances
            target, target_slopes = own[1], zeros
        else:
            tilt, slopes, target, target_slopes = ones, zeros, ones, zeros
        if plan.method == "standardize":
            return cls(target, ones, target_slopes, zeros)
        balancing = tilt / np.sum(own * chances, axis=0)
        return cls(target, balancing, target_slopes, slopes - (own - chances))


@dataclass(frozen=True)
class Cases:
    """One part, with what both models say of each row. Arms are on the first axis."""

    weights: Floats
    units: Units
    arms: Indices
    own: Floats
    """Indicators of each row's arm."""
    groups: Indices
    members: Floats
    """Indicators of each row's subgroup."""
    residuals: Floats
    means: Floats
    mean_slopes: Floats
    designs: list[Design]
    """The outcome model's, with everyone in each arm."""
    chances: Floats
    treatment_design: Design | None
    weighting: Weighting

    @classmethod
    def of(cls, plan: Comparison, used: Rows) -> Self:
        rows, weights, cases = cases_of(used, plan.is_sampled)
        table, (group_count, arm_count) = rows.table, plan.shape
        arms, groups = plan.arms(table), plan.groups(table)
        own = 1.0 * (arms == np.arange(arm_count)[:, None])
        means, slopes, designs = np.zeros(own.shape), np.zeros(own.shape), []
        if model := plan.of_outcome:
            link = model.outcome.distribution.link
            for arm, level in enumerate(plan.order):
                designs.append(
                    model.design(table.with_column(plan.treatment.constant(level, table.rows)))
                )
                predictor = model.predictor(designs[-1])
                means[arm], slopes[arm] = link.mean(predictor), link.slope(predictor)
        chances, design = np.full(own.shape, 1 / arm_count), None
        if model := plan.of_treatment:
            predictor = model.predictor(design := model.design(table))
            chances = np.maximum(model.outcome.class_family.probabilities(predictor, 1).T, 1e-300)
        # Each trial is a unit of its own, so a table of counts gives what its single rows would.
        units = units_of(used, plan.is_sampled, plan.survey)
        return cls(
            weights,
            replace(units, starts=np.arange(table.rows), copies=cases),
            arms,
            own,
            groups,
            1.0 * (groups == np.arange(group_count)[:, None]),
            plan.outcome.response(rows.target) - np.sum(own * means, axis=0),
            means,
            slopes,
            designs,
            chances,
            design,
            Weighting.of(plan, own, chances),
        )

    def sums(self) -> Floats:
        target = self.members * (self.weights * self.weighting.target)
        balancing = self.members * (self.weights * self.weighting.balancing)
        of_target = np.ones_like(self.means), self.means
        of_arm = self.own, self.own * self.residuals
        return np.array(
            [*(target @ each.T for each in of_target), *(balancing @ each.T for each in of_arm)]
        )

    def by_subgroup(self, values: Floats) -> Floats:
        """With a first axis of subgroups, in which a row has zeros but for its own."""
        return self.members.reshape(len(self.members), *[1] * (values.ndim - 1), -1) * values


@dataclass(frozen=True)
class ArmMeans:
    """Each array has a row for each subgroup, and a column for each arm."""

    target_weight: Floats
    predicted: Floats
    arm_weight: Floats
    residual: Floats

    @classmethod
    def of(cls, parts: Data[Cases]) -> Self:
        target, predicted, arm, residual = parts.reduce(Cases.sums, add)
        return cls(target, predicted / target, arm, residual / arm)

    @property
    def values(self) -> Floats:
        return (self.predicted + self.residual).ravel()

    def totals(self, plan: Comparison, parts: Data[Cases]) -> UnitTotals:
        """Of each row's influence on the means, both direct and through the two models."""
        gradients = parts.reduce(partial(self._gradients, plan), added)
        models = plan.of_outcome, plan.of_treatment
        directions = [
            model and model.directions(own) for model, own in zip(models, gradients, strict=True)
        ]
        return parts.reduce(partial(self._influence, plan, directions), add)

    def _shares(self, part: Cases) -> tuple[Floats, Floats]:
        """Each row's share of its subgroup's target population, and of each arm there."""
        target = part.weights * part.weighting.target / self.target_weight[part.groups, 0]
        balancing = (
            part.weights * part.weighting.balancing / self.arm_weight[part.groups, part.arms]
        )
        return target, part.own * balancing

    def _direct(self, part: Cases) -> tuple[Floats, Floats]:
        """Each row's influence on the mean prediction, and on the mean residual."""
        target, balancing = self._shares(part)
        residuals = part.residuals - self.residual[part.groups, part.arms]
        return target * (part.means - self.predicted[part.groups].T), balancing * residuals

    def _gradients(self, plan: Comparison, part: Cases) -> list[Any]:
        found: list[Any] = [0.0, 0.0]
        if model := plan.of_outcome:
            target, balancing = self._shares(part)
            slopes = part.by_subgroup((target - balancing) * part.mean_slopes)
            each = [model.gradients(own, slopes[:, arm]) for arm, own in enumerate(part.designs)]
            found[0] = np.stack(each, axis=1)
        if (model := plan.of_treatment) and part.treatment_design:
            (of_target, of_arm), weighting = self._direct(part), part.weighting
            kept = _with_predictors(model)
            slopes = of_target[:, None] * weighting.target_slopes[kept]
            slopes += of_arm[:, None] * weighting.balancing_slopes[kept]
            found[1] = model.gradients(part.treatment_design, part.by_subgroup(slopes))
        return found

    def _influence(self, plan: Comparison, directions: list[Any], part: Cases) -> UnitTotals:
        influence = part.by_subgroup(np.add(*self._direct(part)))
        if model := plan.of_outcome:
            for own, design in zip(part.own, part.designs, strict=True):
                influence += model.predictor(design, directions[0]) * (
                    own * part.weights * part.residuals
                )
        if (model := plan.of_treatment) and part.treatment_design:
            scores = (part.weights * (part.own - part.chances))[_with_predictors(model)]
            influence += np.sum(
                model.predictor(part.treatment_design, directions[1]) * scores, axis=2
            )
        return part.units.totals(influence.reshape(-1, len(part.weights)).T, crossed=True)


def _with_predictors(of_treatment: WorkingModel) -> slice:
    """The arms that have a predictor of their own. Of two, only the second has."""
    return slice(None) if of_treatment.outcome.distribution.by_class else slice(1, 2)
