"""Average marginal effects, as differences or as ratios of standardised risks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import count, repeat
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from oddsmith.analysis.intervals import errors_of
from oddsmith.analysis.ordinal import level_risks, with_cuts
from oddsmith.analysis.steps import Unstepped, unstepped
from oddsmith.covariance.base import inverse_information
from oddsmith.covariance.scores import Whitening
from oddsmith.covariance.survey import UnitTotals
from oddsmith.data import Data, InMemory, added
from oddsmith.errors import OddsmithError
from oddsmith.fitting.encoding import Encoder
from oddsmith.fitting.fit import exact_estimate
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.imputation import Imputer
from oddsmith.fitting.scoring import as_cases, units_of
from oddsmith.glm.families.ordinal import at_cuts
from oddsmith.io.columns import Column
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.matrix import Design
from oddsmith.options import Unseen, require_choice
from oddsmith.result.inference import is_between_groups, wald_columns, with_few_groups
from oddsmith.result.result import Result
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.kinds.bins import Bins
from oddsmith.terms.kinds.ranges import Ranges
from oddsmith.terms.kinds.smooth import Smooth
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows, read_offset
from oddsmith.terms.schema import Schema, inputs_of
from oddsmith.util.threads import computing

Scale: TypeAlias = Literal["difference", "ratio"]
_ROUNDING = 1e-14


def marginal_effects(frame: ModelFrame, level: float, scale: Scale = "difference") -> pd.DataFrame:
    require_choice("scale", scale, Scale)
    model = frame.model
    if scale == "ratio" and not (model.outcome.counts_events or model.distribution.has_classes):
        raise OddsmithError("The effects on a measurement are differences. Leave scale= out.")
    model.distribution.require_risks("marginal effects")
    if not frame.is_training:
        frame.warn_of_rows()
    changes, tables = _Changes.of(frame, scale == "ratio"), _completed(frame)
    sums = reduce(added, (each.reduce(changes.sums, added) for each in tables))
    effects = [_Effect.of(scale, *own) for own in sums]
    errors = np.array([errors_of(model, each.gradient) for each in effects])
    # The covariates' share is worked out row by row, which a random intercept's likelihood is not.
    if model.settings.covariance and model.uncertainty and effects and not model.random_intercept:
        errors = np.sqrt(
            np.maximum(
                errors**2 + _of_covariates(frame, tables[0], changes, effects, len(tables)), 0
            )
        )
    names, estimates = (
        [each.name for each in effects],
        np.ravel([each.estimate for each in effects], "F"),
    )
    df = with_few_groups(model, None, [each.column in _between_groups(model) for each in effects])
    columns = wald_columns(model, estimates, np.ravel(errors, "F"), level, with_ratios=False, df=df)
    if scale == "ratio":
        columns |= {name: np.exp(columns[name]) for name in ("estimate", "lower", "upper")}
        before, after = (np.ravel([each.means[side] for each in effects], "F") for side in (0, 1))
        columns["std_error"] = columns["std_error"] * columns["estimate"]
        mean = model.outcome.mean_column
        columns |= {f"reference_{mean}": before, mean: after, "difference": after - before}
    index = pd.Index(names, name="name")
    if (judged := model.outcome.judged).distribution.by_class:
        index = pd.MultiIndex.from_product([list(judged.classes), names], names=["class", "name"])
    return pd.DataFrame(columns, index)


def _completed(frame: ModelFrame) -> list[Data[Rows]]:
    """The rows to average over. After imputation, they come once for each draw of their gaps."""
    model = frame.model
    if not (model.pooling and model.settings.missing == "impute"):
        return [frame.parts]
    return [InMemory(rows) for rows in Imputer.of(frame).tables()]


def _between_groups(model: Result) -> set[str]:
    """The columns that are constant within the groups of a random intercept."""
    if not model.random_intercept:
        return set()
    pairs, marks = (
        zip(model.schema.terms, model.schema.places, strict=True),
        is_between_groups(model),
    )
    return {
        name for term, span in pairs if marks[span].any() for name in (*term.columns, term.label)
    }


class _Name(str):
    """A name among the sums, which stays as it is when the parts' sums are added."""

    def __add__(self, other: object) -> "_Name":
        return self


class _Prediction(NamedTuple):
    means: Floats
    """The mean for each class and row."""
    gradient: Floats
    """The gradient of each class's weighted total, in the coefficients."""


@dataclass(frozen=True)
class _Changes:
    """What each effect changes in the rows of a part. It holds no rows."""

    model: Result
    unseen: Unseen
    population: tuple[float, float] | None
    pairs: dict[str, tuple[float, float] | None]
    steps: dict[str, float]
    """By number, the change that stands for its slope or, for a ratio, its unit."""
    is_centred: bool

    @classmethod
    def of(cls, frame: ModelFrame, by_a_unit: bool) -> Self:
        def step(values: Floats) -> float:
            known = values[~np.isnan(values)]
            return 1e-5 * float(known.std() or abs(known[0]) or 1.0) if len(known) else 1.0

        numbers = [name for name, each in frame.inputs.items() if each.kind == "number"]
        steps = {name: 1.0 if by_a_unit else step(frame.amounts(name)) for name in numbers}
        for term in frame.model.schema.terms:
            if isinstance(term, Smooth) and term.steps and not by_a_unit:
                steps |= {
                    name: _across_jumps(frame, name) for name in term.columns if name in steps
                }
        pairs = {name: frame.two_values(name) for name in numbers}
        return cls(frame.model, frame.unseen, frame.population, pairs, steps, not by_a_unit)

    def sums(self, used: Rows) -> list[list[Any]]:
        return [
            [
                _Name(column),
                _Name(name),
                weights.sum(),
                step * weights.sum(),
                [[e.means @ weights, e.gradient] for e in both],
            ]
            for column, name, step, weights, both in self.predictions(used)
        ]

    def predictions(
        self, used: Rows
    ) -> Iterator[tuple[str, str, float, Floats, list[_Prediction]]]:
        """For each effect: its column, name and step; the rows' weights; before and after."""
        model, rows = self.model, as_cases(self.model.outcome, self.population, used)
        offset, weights = rows.offset or model.roles.offset_column(rows.table), rows.weight_values()
        # One reader serves every change, so that what stands in for other columns' gaps stays put.
        reader = model.reader(rows.table, self.unseen)
        model.schema.design(
            reader
        )  # For its errors, as a changed column has gaps in place of codes.
        parted = unstepped(model.schema, reader := replace(reader, missing="fill"))

        whole = parted.schema.design(replace(reader, table=parted.table))
        readers = _readers(parted.schema)

        def predicted(column: Column, rest: _Split, shares: Floats) -> _Prediction:
            changed = replace(reader, table=parted.table.with_column(column))
            is_in_offset = model.roles.offset and column.name in model.roles.offset.columns
            own = model.roles.offset_column(changed.table) if is_in_offset else offset
            return _predicted(model, rest.with_own(changed), shares, own)

        for each in inputs_of(parted.schema).values():
            if (found := self._of_column(each, parted)) is None:
                continue
            base, changes, step, counted = found
            shares = counted * (1.0 if weights is None else weights)
            rest = _Split.of(model, parted.schema, whole, readers[each.name])
            before, own = predicted(base, rest, shares), parted.bins.get(each.name)
            for name, column in changes:
                yield (
                    own.label if own else each.name,
                    name,
                    step,
                    shares,
                    [before, predicted(column, rest, shares)],
                )

    def _of_column(
        self, each: Input, parted: Unstepped
    ) -> tuple[Column, Iterable[tuple[str, Column]], float, Floats] | None:
        """How one column is changed, unless it has no effect to show.

        That is: the column before; each change's name with the column after it; the size of a
        change; and 1 for each row that counts.
        """
        table = parted.table
        if (bins := parted.bins.get(each.name)) or each.kind == "category":
            named = _value_in_each_bin(bins) if bins else zip(each.level_names, count())
            label = bins.label if bins else each.name
            columns = ((f"{label}[{name}]", each.constant(at, table.rows)) for name, at in named)
            return next(columns)[1], columns, 1.0, np.ones(table.rows)
        if each.kind != "number" or each.name in parted.hinges:
            return None
        values = each.values(table)
        if pair := (0.0, 1.0) if each.name in parted.flags else self.pairs[each.name]:
            low, high, step = 0 * values + pair[0], 0 * values + pair[1], 1.0  # It has no slope.
        else:
            low = values - (step := self.steps[each.name]) / 2 * self.is_centred
            high = low + step
        return each.column(low), [(each.name, each.column(high))], step, 1.0 * ~np.isnan(values)


def _across_jumps(frame: ModelFrame, column: str) -> float:
    """A change so wide that a fair share of the rows cross any step, which has no slope."""
    ends = frame.quantiles(frame.amounts(column), [0.25, 0.75, 0.02, 0.98])
    return float(np.nan_to_num((ends[1] - ends[0]) or (ends[3] - ends[2]))) / 10 or 1.0


@dataclass(frozen=True)
class _Effect:
    """One marginal effect. `means`, `estimate` and `gradient` have an entry for each class."""

    column: str
    name: str
    weight: float
    """The total weight of the rows that it is the mean over."""
    slopes: list[Any]
    """Its derivatives in the means before and after."""
    means: list[Floats]
    estimate: Floats
    gradient: Floats

    @classmethod
    def of(
        cls, scale: Scale, column: str, name: str, weight: float, steps: float, sums: Any
    ) -> Self:
        with np.errstate(all="ignore"):  # No row may have the number.
            (below, of_below), (above, of_above) = ([each / weight for each in own] for own in sums)
            if scale == "ratio":
                estimate, slopes = np.log(above / below), [-1 / below, 1 / above]
            else:
                size = np.full(len(below), weight / steps)
                estimate, slopes = (above - below) * size, [-size, size]
            gradient = slopes[0][:, None] * of_below + slopes[1][:, None] * of_above
        # A term may cancel over the rows whatever its coefficient. Its test would be of rounding.
        if (
            np.abs(of_above - of_below).max() <= _ROUNDING * min(np.abs(of_below).max(), 1.0)
            and steps == weight
        ):
            estimate, gradient = 0 * estimate, 0 * gradient
        return cls(str(column), str(name), weight, slopes, [below, above], estimate, gradient)


def _of_covariates(
    frame: ModelFrame, parts: Data[Rows], changes: _Changes, effects: list[_Effect], draws: int
) -> Floats:
    """What each effect's variance gains as the rows that it averages over were sampled too.

    It is that of the rows' own effects, and twice their covariance with the rows' pull on the
    coefficients (Ye and others, 2023). Only the training rows have such a pull.
    """
    model, is_sampled, pulls = frame.model, frame.is_sampled, None
    design = frame.survey_design if frame.is_training else None
    with computing():
        if frame.is_training and not (model.pooling or model.prior or model.correlation):
            pulls = _Pulls.of(frame, [each.gradient for each in effects])

        def of(used: Rows) -> list[UnitTotals]:
            units, found = units_of(used, is_sampled, design), []
            pulled = pulls(used) if pulls else repeat(0.0)
            for effect, (*_, shares, both), pull in zip(
                effects, changes.predictions(used), pulled, strict=False
            ):
                gaps = [side.means.T - mean for side, mean in zip(both, effect.means, strict=True)]
                own = (gaps[0] * effect.slopes[0] + gaps[1] * effect.slopes[1]) * shares[:, None]
                own /= effect.weight / draws
                found.append(units.totals(np.hstack([own + pull, 0 * own + pull])))
            return found

        totals = parts.reduce(of, added)
    together, alone = np.split(np.array([each.variances(design) for each in totals]), 2, axis=1)
    return np.asarray(together - alone)


@dataclass(frozen=True)
class _Pulls:
    """How far each row of a part moves each effect through the coefficients."""

    encode: Encoder
    directions: list[Whitening]

    @classmethod
    def of(cls, frame: ModelFrame, gradients: list[Floats]) -> Self:
        estimate = exact_estimate(frame)
        inverse, whitening = (
            inverse_information(estimate),
            Whitening(frame.family, estimate.coefficients, estimate.coefficients),
        )

        def direction(gradient: Floats) -> Whitening:
            steps = gradient @ inverse.root.T @ inverse.root + gradient * inverse.diagonal
            return replace(whitening, root=-steps.reshape(-1, *estimate.coefficients.shape))

        return cls(frame.encoder, list(map(direction, gradients)))

    def __call__(self, used: Rows) -> Iterator[Floats]:
        rows, outcome = self.encode(used), self.encode.outcome
        if outcome.is_ordered:
            rows = at_cuts(len(outcome.classes) - 1, False, rows)
        for direction in self.directions:
            scores = direction(rows).scores(rows.weights)
            if outcome.is_ordered:  # A case has a row at each of its two cuts.
                scores = np.add.reduceat(
                    scores, np.flatnonzero(np.diff(np.asarray(rows.owners), prepend=-1))
                )
            yield scores


def _value_in_each_bin(bins: Bins | Ranges) -> list[tuple[str, float]]:
    """A number, or the position of a level, for each bin that had training rows."""
    if isinstance(bins, Ranges):
        return list(zip(bins.level_names, bins.insides, strict=True))
    inside: dict[int, float] = {}
    if bins.category is None:
        # A range holds its lower end, unless that is a special code.
        ends = [np.nextafter(cut, np.inf) for cut in bins.cuts]
        inside = dict(enumerate([bins.in_first, *ends, *bins.asked.special, np.nan]))
    for level, group in enumerate(bins.groups):
        inside.setdefault(group, level)
    return [(bins.bin_names[place], value) for place, value in inside.items() if bins.sizes[place]]


def _readers(schema: Schema) -> dict[str, list[int]]:
    """For each column, the places of the terms that read it."""
    found = defaultdict[str, list[int]](list)
    for place, term in enumerate(schema.terms):
        for name in {each.name for each in term.inputs()}:
            found[name].append(place)
    return found


@dataclass(frozen=True)
class _Split:
    """A design in two parts, so only the terms that read a changed column are encoded again."""

    whole: Design
    rest: Floats
    """The predictor without those terms."""
    schema: Schema
    positions: Indices
    """Where their coefficients are among the model's."""
    own: Design

    @classmethod
    def of(cls, model: Result, schema: Schema, whole: Design, terms: list[int]) -> Self:
        positions, others = np.r_[*(schema.places[at] for at in terms)], model.estimates.copy()
        others[..., positions] = 0.0
        alone = Schema([schema.terms[at] for at in terms], intercept=False)
        return cls(whole, whole.predict(whole.working(others)), alone, positions, whole)

    def with_own(self, reader: Reader) -> Self:
        return replace(self, own=self.schema.design(reader))

    def predict(self, estimates: Floats) -> Floats:
        return self.rest + self.own.predict(estimates[..., self.positions[self.own.positions]])

    def totals(self, values: Floats, width: int) -> Floats:
        totals = self.whole.placed(self.whole.totals(values), width)
        totals[..., self.positions[self.own.positions]] = self.own.totals(values)
        return totals


def _predicted(model: Result, design: _Split, weights: Floats, offset: Any) -> _Prediction:
    predictor = design.predict(model.estimates)
    predictor = predictor if offset is None else predictor + read_offset(offset)
    width = len(model.names)
    if model.outcome.is_ordered:
        risks, slopes = level_risks(model, predictor)
        gradient = design.totals(-slopes.sum(axis=1) * weights, width)
        for at, own in enumerate(slopes @ weights):
            with_cuts(model, at, own, gradient[at])
        return _Prediction(risks, gradient)
    # A risk that is cut off at a bound has a corner there, and so no slope.
    family = model.distribution
    family = family.stand_in_family if family.is_bounded else family
    means, slopes = np.atleast_2d(family.mean(predictor)), family.mean_slopes(predictor)
    gradient = design.totals(slopes.reshape(-1, len(weights)) * weights, width)
    return _Prediction(means, gradient.reshape(len(means), -1))
