"""Repeating a model's whole fit on a fold or a resample, which is its frame with other weights.

Fills, knots, vocabulary and tuning are all found again.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy.special import pdtr, pdtrik

from oddsmith.data import Data, InMemory, added
from oddsmith.errors import OddsmithError, quietly
from oddsmith.fitting.column_lists import as_saved
from oddsmith.fitting.encoding import Encoder
from oddsmith.fitting.first_pass import every_target
from oddsmith.fitting.fit import by_the_rule, fit_frame
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.gaps import may_set_gaps_apart
from oddsmith.fitting.preparation import with_terms_learnt
from oddsmith.fitting.scoring import in_population, lenient_predictor, own_scores
from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.families import Family
from oddsmith.glm.families.ordinal import Ordinal
from oddsmith.io.columns import CategoryColumn, Column, NumberColumn
from oddsmith.io.table import table_of_columns
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.matrix import Design
from oddsmith.metrics.scored import Scored
from oddsmith.options import Spec
from oddsmith.result.record import Prior
from oddsmith.result.result import Result
from oddsmith.solve.newton.loop import Start, minimize
from oddsmith.solve.objective import Objective
from oddsmith.solve.solution import plain_result
from oddsmith.solve.tuning.folds import Copies, bits, members_of, scrambled, unit_keys
from oddsmith.terms.kinds.category import categories_of
from oddsmith.terms.outcome import Outcome, class_labels
from oddsmith.terms.planning import plan_of
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows, read_times
from oddsmith.terms.schema import Schema, inputs_of
from oddsmith.terms.target import ordinal
from oddsmith.util.progress import progress_bar
from oddsmith.util.threads import available_threads, computing

Item = TypeVar("Item")
Found = TypeVar("Found")
Drawn: TypeAlias = Data[tuple["PreparedPart", Floats]]
"""Each part, with a share of the weight of each of its rows."""

# Starting worker processes takes a second or two, so shorter work does without them.
_WORTH_WORKERS = 5.0
# SplitMix64's step, by which each key starts a stream of random numbers.
_GOLDEN_GAMMA = 0x9E3779B97F4A7C15
_POISSON = pdtr(np.arange(20), 1.0)
# With this much loss for each coefficient, a plain fit is far from where the automatic rule brings
# in a penalty. One that needs more steps than these from the model's own estimate may not exist.
_AMPLE_LOSS, _FEW_STEPS = 10, 12


class NotValidated(OddsmithError):
    pass


@dataclass(frozen=True)
class PreparedPart:
    """One part of a frame, in each form that refits read, so that none is made twice.

    The rows have one outcome each. All are plain arrays, which can be sent to another process.
    """

    rows: Rows
    encoded: Dataset
    """By the model's own terms. Folds are dealt from this."""
    scored: Scored
    """By the model itself."""
    keys: Any
    """Rows that share one are drawn together."""
    draws: Floats
    """How many times each row is drawn, on average."""

    def resampled(self, seed: int, number: int) -> Floats:
        """The shares of one bootstrap sample.

        Each unit is drawn a Poisson number of times, which its key decides. So no part needs to
        know of the others, and the sample is the same however the rows are parted.
        """
        step = np.uint64((int(seed) * 2**20 + int(number) + 1) * _GOLDEN_GAMMA % 2**64)
        chance = (scrambled(self.keys + step) >> np.uint64(11)) / 2**53
        counts = 1.0 * np.searchsorted(_POISSON, chance)
        if len(many := np.flatnonzero(self.draws > 1)):
            counts[many] = np.ceil(pdtrik(chance[many], self.draws[many])) / self.draws[many]
        return counts

    def reweighted(self, shares: Floats) -> Rows | None:
        rows = replace(self.rows, weights=NumberColumn("", None, self.scored.weights * shares))
        return rows.take(np.flatnonzero(shares)) if shares.any() else None


@dataclass(frozen=True)
class Refit:
    """As much of a fit to a fold or a resample as it takes to score rows."""

    family: Family
    estimates: Floats
    schema: Schema | None = None
    """`None` if it has the model's own columns."""
    separated: bool = False
    plain: bool = True
    """Whether it is the maximum-likelihood fit. A resample may have none though the model has."""
    design: Design | None = None
    """The design of all the rows, if they are in memory and were already encoded for the fit."""
    scorer: Callable[[Rows], Floats] | None = None
    """In place of all that, for a model that is more than its coefficients."""

    def predictor(self, part: PreparedPart, rows: Indices | None = None) -> Floats:
        """For all of a part or these rows of it, on the scale on which it is evaluated."""
        if self.scorer:
            return self.scorer(part.rows if rows is None else part.rows.take(rows))
        if self.schema is None or self.design is not None:
            design = self.design or part.encoded.design
            design = design if rows is None else design.take(rows)
            predictor = design.predict(design.working(self.estimates))
        else:
            table = part.rows.table if rows is None else part.rows.table.take(rows)
            predictor = self.schema.predictor(Reader(table, "fill", "average"), self.estimates)
        if not np.isfinite(predictor).all():
            raise OddsmithError("A fit to some rows overflows on others. Check for wild values.")
        if (offset := part.encoded.offset) is not None:
            predictor = predictor + (offset if rows is None else offset[rows])
        judged: Floats = self.family.canonical_predictor(predictor)
        return judged


@dataclass(frozen=True)
class Procedure:
    """The whole way in which a model was fitted, ready to be repeated with other weights."""

    frame: ModelFrame
    """The training frame without its rows, which each refit supplies."""
    parts: Data[PreparedPart]
    encoder: Encoder
    data: RowSource | None
    """The encoded rows, if a refit is likely to need nothing but other weights on them."""
    least_loss: float
    """Below it, the automatic rule has to be asked."""
    correction: Callable[[Scored], Scored]

    @classmethod
    def of(cls, frame: ModelFrame) -> "Procedure":
        model = frame.model
        if model.derivation:
            raise NotValidated(
                "It was not simply fitted to these rows, and an edit or an adjustment cannot be "
                "repeated. Evaluate it on fresh ones."
            )
        if model.convergence.validation_history:
            raise NotValidated(
                "Early stopping on other rows cannot be repeated. Evaluate on fresh rows."
            )
        template = frame.without_rows()
        # A refit's errors are not used, so any robust ones may as well be the cheapest kind.
        covariance: Any = frame.spec.covariance and "HC0"
        spec = as_saved(frame.spec, model.schema, frame.names)
        template.spec = spec = replace(spec, progress=False, covariance=covariance)

        least_loss = 0.0
        if frame.family.has_classes:
            least_loss = _AMPLE_LOSS * model.estimates.size * frame.case_weight
        is_fixed = all(term.is_fixed for term in model.schema.terms) and not model.aliased
        is_newton = spec.solver == "auto" and not spec.bounded and model.uncertainty is not None
        is_ample = model.statistics.loss > least_loss
        needs_only_weights = _is_plain(model, spec) and is_fixed and is_newton and is_ample
        data = frame.arranged if needs_only_weights else None
        return cls(
            template, _prepared(frame), frame.encoder, data, least_loss, correction_of(frame)
        )

    @property
    def model(self) -> Result:
        return self.frame.model

    def refit(self, drawn: Drawn) -> Refit:
        return self.reweighted(drawn) or self.afresh(drawn)

    def reweighted(self, drawn: Drawn) -> Refit | None:
        """The plain fit of the model's own columns. `None` at any sign that it is not the refit.

        A level that is lost makes the Hessian singular, and separation keeps Newton going.
        """
        if self.data is None:
            return None
        data = self.data.over(drawn.map(lambda pair: pair[0].encoded.reweighted(lambda _: pair[1])))
        start = Start(data.design.working(self.model.estimates))
        with computing(), suppress(OddsmithError):
            objective = Objective.of(data, self.model.distribution)
            found = plain_result(minimize(objective, start, most_steps=_FEW_STEPS))
            if found.loss >= self.least_loss:
                estimates = data.design.placed(found.coefficients, data.design.width)
                return Refit(self.frame.family, estimates)
        return None

    def afresh(self, drawn: Drawn) -> Refit:
        """With the terms learnt again, by the automatic rule. An absent class is an error."""
        model, spec, terms = self.model, self.frame.spec, self.model.schema.terms
        if not is_by_rows(model) or may_set_gaps_apart(model.schema, spec):
            with quietly():
                return self._whole(drawn.map(lambda pair: pair[0].reweighted(pair[1])))
        is_plain = _is_plain(model, spec)
        fixed = [term for term in terms if is_plain and term.is_fixed]
        columns = [each for term in fixed for each in categories_of(term)]

        def present(pair: tuple[PreparedPart, Floats]) -> list[Floats]:
            part, counts = pair
            levels = (part.rows.table.column(each.column).labels() for each in columns)
            classes = members_of(part.encoded, model.distribution) @ counts
            return [classes, *(labels.counts(counts) for labels in levels)]

        classes, *levels = drawn.reduce(present, added)
        if not classes.all():
            raise OddsmithError("A class is absent.")
        intact = is_plain and all(
            np.count_nonzero(counts) == len(term.levels)
            for term, counts in zip(columns, levels, strict=True)
        )
        parts, design = drawn.map(lambda pair: pair[0].reweighted(pair[1])), None
        with quietly():
            frame = self._with_terms(self.frame.with_rows(parts), intact)
            schema = frame.schema
            alike = schema.names == model.schema.names and frame.count >= len(schema.names)
            if alike and is_plain:
                frame.near = model.estimates if frame.family.has_event else None
                if isinstance(drawn, InMemory):  # One encoding serves the fit and the predictions.
                    part, counts = drawn.part
                    again = replace(self.encoder, schema=schema)
                    design = (part.encoded if schema is model.schema else again(part.rows)).design
                    frame.matrix = design.take(np.flatnonzero(counts))
            with by_the_rule(frame) as fit:
                estimate, fitted = fit.estimate, fit.frame.schema
        separated = bool(fit.separating) or estimate.method == "shrunk"
        design = design if fitted is schema else None
        is_ml = estimate.method == "ml"
        return Refit(frame.family, estimate.coefficients, fitted, separated, is_ml, design)

    def _whole(self, parts: Data[Rows]) -> Refit:
        """With its gaps, imputations or groups' effects, or cuts between the levels it has."""
        outcome, ends = self.model.outcome, np.empty(0, np.intp)
        if outcome.classes and not outcome.is_ordered:
            sizes = parts.reduce(partial(_class_sizes, outcome), add)
            if not sizes.all():
                raise OddsmithError("A class is absent.")
        if outcome.is_ordered:
            found = every_target(parts)
            present = np.unique(outcome.response(found.target))
            ends = np.searchsorted(present, outcome.band_cuts, side="right") - 1
            if not np.diff([-1, *ends, len(present) - 1]).all():
                raise OddsmithError("A class is absent.")
            outcome = ordinal(found.target, found.weight_values(), outcome.classes)
        frame = self.frame.with_rows(parts)
        frame.outcome = outcome
        fitted = fit_frame(with_terms_learnt(frame, self.frame.plan))
        if (prior := self.model.prior) and fitted.random_intercept:
            # A new group's risk is an average over intercepts, taken after the correction.
            estimates = fitted.estimates.copy()
            estimates[0] += prior.shift
            fitted = replace(fitted, estimates=estimates, prior=prior)

        def scorer(rows: Rows) -> Floats:
            predictor = lenient_predictor(fitted, rows)
            if outcome.is_ordered:
                return Ordinal(fitted.estimates[ends]).log_probabilities(predictor, 0).T
            return fitted.judged_predictor(predictor)

        separated = bool(fitted.separated_by)
        return Refit(frame.family, fitted.estimates, None, separated, False, scorer=scorer)

    def _with_terms(self, frame: ModelFrame, intact: bool) -> ModelFrame:
        """With the terms learnt again, but for the fixed ones if their levels are `intact`."""
        schema = frame.schema
        loose = [term for term in schema.terms if not term.is_fixed]
        if intact and not loose:
            return frame
        # What would fill a number that has no gaps is never used, so need not be learnt.
        numbers = [each for term in schema.terms for each in term.variables]
        known = [each for each in numbers if not (each.expected or each.special)]
        # Gaps are guessed from other terms, and other terms decide how categories are coded.
        curves = all(
            term.variables and not term.has_levels and not term.factors[1:] for term in loose
        )
        if not (intact and curves and len(known) == len(numbers)):
            return with_terms_learnt(frame, self.frame.plan, known)
        new = iter(with_terms_learnt(frame, plan_of(Schema(loose)), known).schema.terms)
        terms = [term if term.is_fixed else next(new) for term in schema.terms]
        return frame.with_schema(Schema(terms, schema.intercept))

    def each_of(
        self,
        work: Callable[[Item], Found],
        items: Sequence[Item],
        workers: int | None,
        title: str,
        progress: bool | None,
    ) -> list[Found | None]:
        """In order, with `None` where a fit fails.

        If the first items show that the rest will take long, processes share them out. Rows that
        are not in memory need none, as each pass over them is shared out.
        """

        def attempt(item: Item) -> Found | None:
            try:
                return work(item)
            except OddsmithError:
                return None

        count = (workers or available_threads()) if isinstance(self.parts, InMemory) else 1
        found: list[Found | None] = []
        with progress_bar(title, len(items), progress) as advance:
            quickest = np.inf
            for done, item in enumerate(items):
                is_long = done > 1 and quickest * (len(items) - done) > _WORTH_WORKERS
                if count > 1 and (workers or is_long):
                    break
                began = time.perf_counter()
                found.append(attempt(item))
                quickest = min(quickest, time.perf_counter() - began)
                advance(None)
            if rest := items[len(found) :]:
                from joblib import Parallel, delayed

                for result in Parallel(count, return_as="generator")(map(delayed(attempt), rest)):
                    found.append(result)
                    advance(None)
        return found


def _prepared(frame: ModelFrame) -> Data[PreparedPart]:
    model, by, copies, encoder = frame.model, frame.by, copies_of(frame), frame.encoder
    inputs = list(inputs_of(Schema([*model.schema.terms, *model.schema.unused])).values())
    at_hand = frame.encoded.sample if isinstance(frame.parts, InMemory) else None
    classes = model.outcome.target_classes

    def prepared(used: Rows) -> PreparedPart:
        rows, encoded = used.one_outcome_each(), at_hand or encoder(used)
        scored, groups = own_scores(model, by, used), rows.groups or rows.cluster
        table = table_of_columns([each.parsed(rows.table) for each in inputs], rows.table.rows)
        target: Column = NumberColumn("", None, scored.response)
        if classes:
            target = CategoryColumn(rows.target.name, None, class_labels(rows.target, classes))
        plain = Rows(
            replace(table, positions=rows.table.positions),
            target,
            offset=rows.offset and NumberColumn("", None, encoded.offset),
            groups=groups and _labelled(groups),
            sets=rows.sets and _labelled(rows.sets),
            time=rows.time and NumberColumn("", None, encoded.times),
            cluster=_labelled(rows.cluster) if rows.cluster and model.correlation else None,
            visit=rows.visit and NumberColumn("", None, read_times(rows.visit)),
        )
        halves = bits(scored.response) if used.others else np.uint64(0)
        keys = scrambled(rows.positions().astype(np.uint64) + halves)
        cases = scored.cases_or_weights
        apart, draws = copies.apart(encoded), np.where(cases == np.rint(cases), cases, 1)
        keys = keys if apart.all() else np.where(apart, keys, unit_keys(encoded))
        return PreparedPart(plain, encoded, scored, keys, np.where(apart, draws, 1.0))

    return frame.parts.map(prepared)


def copies_of(frame: ModelFrame) -> Copies:
    """Which equal rows are copies of one case."""
    return frame.once(_copies)


def _copies(frame: ModelFrame) -> Copies:
    with computing():
        return Copies.of(frame.encoded, frame.family)


def correction_of(frame: ModelFrame) -> Callable[[Scored], Scored]:
    """What takes the scores of a fit to these rows, or to some of them, to the population."""
    return partial(_corrected, frame.model.prior, frame.population)


def _corrected(prior: Prior | None, population: tuple[float, float] | None, rows: Scored) -> Scored:
    """Only a logit model has a prior, so its shift is in the log odds that are scored."""
    shifted = replace(rows, predictor=rows.predictor + prior.shift) if prior else rows
    return in_population(population, shifted)


def _is_plain(model: Result, spec: Spec) -> bool:
    """Whether it is a maximum-likelihood fit that a refit will be near to."""
    is_changed = model.prior or model.schema.has_bins or spec.penalized
    return model.method == "ml" and is_by_rows(model) and not is_changed


def is_by_rows(model: Result) -> bool:
    """Whether it is one fit to rows that each stand alone."""
    return model.outcome.distribution.unit == "row" and not (model.pooling or model.correlation)


def _class_sizes(outcome: Outcome, rows: Rows) -> Indices:
    return np.bincount(outcome.places(rows.target), minlength=len(outcome.classes))


def _labelled(column: Column) -> Column:
    return CategoryColumn(column.name, None, column.labels())
