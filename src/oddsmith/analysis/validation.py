"""Validating a model on its own rows, by the bootstrap or by cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from oddsmith.analysis.resampling import (
    NotValidated,
    PreparedPart,
    Procedure,
    Refit,
    copies_of,
    correction_of,
    is_by_rows,
)
from oddsmith.analysis.sharing import sharing_passes
from oddsmith.data import Data
from oddsmith.errors import OddsmithError
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.scoring import lenient_predictor, scored_rows
from oddsmith.glm.dataset import Shares
from oddsmith.linalg.arrays import Floats
from oddsmith.metrics.evaluation import TITLES
from oddsmith.metrics.merging import overall
from oddsmith.metrics.scored import Scored
from oddsmith.notes import Note
from oddsmith.notes.fit import ValidatedForNewGroups
from oddsmith.options import require_choice, require_count
from oddsmith.result.cautions import few_cases
from oddsmith.solve.tuning.folds import (
    is_apart,
    is_grouped,
    look_forward,
    make_folds,
    sample_keys,
)
from oddsmith.terms.rows import Rows
from oddsmith.util.documented import Documented
from oddsmith.util.restating import restated
from oddsmith.util.threads import computing
from oddsmith.util.wording import count, on_time

Dealt: TypeAlias = tuple[PreparedPart, Any]
"""A part and, for each share of a row that is held out: its fold, the row and the share."""

# Beyond this many entries in the design, hundreds of refits take minutes, and optimism is slight.
_MOST_FOR_A_BOOTSTRAP = 2_000_000
# With fewer cases of the rarest class for each coefficient, the bootstrap gives noise an AUC of
# 0.55 or more. But folds do no better unless each can hold such a case.
_FEWEST_FOR_A_COEFFICIENT, _FEWEST_FOR_FOLDS = 3, 10
# How closely a resample's calibration is solved, in standard errors. Resampling is far noisier.
_CLOSE = 0.2


@dataclass(frozen=True, repr=False)
class Validation(Documented):
    """How well a model should do on new rows, as `Model.validate` returns it.

    It has only the figures that suit the model, which are the rows of its `table`.

    Attributes:
        method: Whether the "bootstrap" or "cv" was used.
        table: A frame by figure of its `apparent` value on the training rows, its `optimism`, and
            its `corrected` value.
        auc: The corrected AUC, for a model of classes.
        log_loss: The corrected log loss, for a model of classes.
        brier: The corrected Brier score, for a model of classes that is not of matched sets.
        accuracy: The corrected accuracy, for a multinomial or ordinal model.
        rmse: The corrected root of the mean squared error, for a model of numbers.
        mae: The corrected mean absolute error, for a model of numbers.
        r2: The corrected R-squared, for a model of numbers.
        deviance: The corrected mean deviance, for a model of numbers that is not linear.
        calibration_slope: The corrected calibration slope, for any model but a multinomial one.
        calibration_intercept: The corrected calibration intercept, for a model of numbers, or of
            two classes that is not of matched sets.
        resamples: How many resamples or folds were tried.
        failed: How many of those could not be fitted, and were left out.
        separated: How many were separated, and so were fitted by the automatic rule.
        procedure: The method in words.
        description: The same, with the counts of separated and failed fits.
        notes: What was noticed, as sentences.

    Examples:
        >>> found = model.validate(patients, resamples=20)
        >>> found.procedure
        '20 bootstrap resamples of the whole fit'
        >>> found.table.loc["auc", ["apparent", "corrected"]].round(2).tolist()
        [0.71, 0.71]
    """

    method: Literal["bootstrap", "cv"]
    table: pd.DataFrame
    resamples: int
    failed: int
    separated: int
    _typed_notes: tuple[Note, ...]
    _timing: str = ""

    def __getattr__(self, name: str) -> float:
        if name not in TITLES or name not in self.table.index:
            raise AttributeError(name)
        return float(self.table["corrected"][name])

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(map(restated, self._typed_notes))

    @property
    def procedure(self) -> str:
        how = f"{self.resamples}-fold cross-validation"
        if self.method == "bootstrap":
            how = count(self.resamples, "bootstrap resample")
        return f"{how} of the whole fit{self._timing}"

    @property
    def description(self) -> str:
        return f"{self.procedure}; {self.separated:,} separated and {self.failed:,} failed"

    def as_data(self) -> dict[str, Any]:
        names = "method", "table", "resamples", "failed", "separated", "notes"
        return {name: getattr(self, name) for name in names} | {
            "table": self.table.to_dict("index"),
            "timing": self._timing,
        }

    def __repr__(self) -> str:
        lines = [
            f"Validated by {self.description}",
            "",
            f"{'':22}training rows   optimism  corrected",
        ]
        for name, own, optimism, corrected in self.table.itertuples():
            lines.append(f"{TITLES[name]:22}{own:z13.4f}{optimism:z11.4f}{corrected:z11.4f}")
        return "\n".join([*lines, *(f"- {note}" for note in self.notes)])


@dataclass(frozen=True)
class HeldOut:
    """Predictions for rows that their fits did not see, in the population."""

    parts: Data[Scored]
    folds: int
    failed: int
    separated: int
    timing: str


def apparent_scores(frame: ModelFrame) -> Data[Scored]:
    """The scores of the training rows that held-out ones are compared with, in the population.

    A group that is held out has no intercept of its own, so none has one here. What knowing a
    group is worth would otherwise pass for optimism.
    """
    model, by = frame.model, frame.by

    def in_new_groups(used: Rows) -> Scored:
        predictor = lenient_predictor(model, replace(used.one_outcome_each(), sets=None))
        return scored_rows(model, used, predictor, by)

    scores = frame.parts.map(in_new_groups) if model.random_intercept else frame.fitted_scores
    return scores.map(correction_of(frame))


def held_out(
    frame: ModelFrame,
    count: int,
    seed: int,
    workers: int | None = None,
    progress: bool | None = None,
) -> HeldOut:
    procedure = Procedure.of(frame)
    with computing():
        folds = make_folds(frame.encoded, frame.family, count, seed)

    def deal(part: PreparedPart) -> Dealt:
        shares = np.array([fold.held_out(part.encoded) for fold in folds])
        return part, (*np.nonzero(shares), shares[shares != 0])

    forward = [fold.fitted if fold.looks_forward else None for fold in folds]
    found = cross_validated(frame, procedure, deal, forward, workers, progress)
    return replace(found, timing=on_time(frame.model.roles.time, look_forward(folds)))


def cross_validated(
    frame: ModelFrame,
    procedure: Procedure,
    deal: Callable[[PreparedPart], Dealt],
    folds: Sequence[Shares | None],
    workers: int | None,
    progress: bool | None,
) -> HeldOut:
    """Each of the `folds` gives the rows that it fits, or is `None` for all but its own."""
    dealt = procedure.parts.map(deal).kept()  # Dealing costs more than a pass of a fit.

    def reweighted(parts: Data[Dealt], number: int) -> Refit | None:
        return procedure.reweighted(parts.map(partial(_fitted, folds[number], number)))

    def afresh(number: int) -> Refit:
        return replace(
            procedure.afresh(dealt.map(partial(_fitted, folds[number], number))), design=None
        )

    numbers, size, title = range(len(folds)), frame.model.estimates.size, "Cross-validating"
    found: dict[int, Refit | None] = dict.fromkeys(numbers)
    if procedure.data:
        found |= enumerate(sharing_passes(reweighted, dealt, numbers, size, title, progress))
    if rest := [number for number in numbers if not found[number]]:
        found |= zip(rest, procedure.each_of(afresh, rest, workers, title, progress), strict=True)
    if not (fits := {number: fit for number, fit in found.items() if fit}):
        raise NotValidated("No fold could be fitted. Give more rows of each class.")

    def scored(pair: Dealt) -> Scored | None:
        part, fitted = pair[0], np.isin(pair[1][0], list(fits))
        numbers, rows, shares = (each[fitted] for each in pair[1])
        each = [fit.predictor(part, rows[numbers == at]) for at, fit in fits.items()]
        held = part.scored.take(rows).reweighted(shares)
        return replace(held, predictor=np.hstack(each), folds=numbers) if len(rows) else None

    separated = sum(fit.separated for fit in fits.values())
    parts = dealt.map(scored).map(correction_of(frame)).kept()
    return HeldOut(parts, len(folds), len(folds) - len(fits), separated, "")


def _fitted(fold: Shares | None, number: int, pair: Dealt) -> tuple[PreparedPart, Floats]:
    part, (numbers, rows, shares) = pair
    if fold:
        return part, fold(part.encoded)
    return part, 1.0 - np.bincount(rows, shares * (numbers == number), len(part.keys))


def _figures(procedure: Procedure, parts: Data[Scored], calibrated: bool) -> list[float]:
    """A plain fit with its canonical link is `calibrated` on its own rows, which saves two fits."""
    scored = overall(parts.map(procedure.correction), procedure.model.outcome, close=_CLOSE)
    known = {"calibration_slope": 1.0, "calibration_intercept": 0.0} if calibrated else {}
    return [known[name] if name in known else getattr(scored, name) for name in scored.VALIDATED]


def _one_resample(procedure: Procedure, seed: int, number: int) -> tuple[Floats, bool]:
    drawn = procedure.parts.map(lambda part: (part, part.resampled(seed, number)))
    model, refit = procedure.model, procedure.refit(drawn)
    plain = refit.plain and model.uncertainty is not None and model.schema.intercept
    is_changed = model.settings.bounded or model.prior or model.outcome.link
    calibrated = plain and model.roles.offset is None and not is_changed

    def resample(pair: tuple[Scored, Floats]) -> Scored | None:
        rows = np.flatnonzero(pair[1])
        return pair[0].take(rows).reweighted(pair[1][rows]) if len(rows) else None

    both = drawn.map(lambda at: (replace(at[0].scored, predictor=refit.predictor(at[0])), at[1]))
    own = _figures(procedure, both.map(resample), calibrated)
    return np.subtract(own, _figures(procedure, both.map(itemgetter(0)), False)), refit.separated


def method_for(frame: ModelFrame) -> Literal["bootstrap", "cv"]:
    """The bootstrap understates the optimism of a model with few cases for each coefficient."""
    model, size = frame.model, frame.model.estimates.size
    if (
        model.tuning
        or model.smoothing
        or model.roles.time
        or not is_by_rows(model)
        or model.rows * size > _MOST_FOR_A_BOOTSTRAP
    ):
        return "cv"
    keys, cases = sample_keys(frame.encoded, frame.family, copies_of(frame).marked_keys)
    if copies_of(frame).are_any and not is_grouped(frame.encoded):  # Copies of a row count once.
        cases = np.array([np.where(is_apart(own), sizes, 1).sum() for own, sizes in keys], float)
    thin = 2 * size > cases.sum()
    if model.distribution.has_classes:
        thin |= _FEWEST_FOR_FOLDS <= cases.min() < _FEWEST_FOR_A_COEFFICIENT * len(model.names)
    return "cv" if thin else "bootstrap"


def validate(
    frame: ModelFrame,
    method: Literal["auto", "bootstrap", "cv"],
    resamples: int,
    folds: int,
    seed: int,
    workers: int | None,
    progress: bool | None,
    crossed: HeldOut | None = None,
) -> Validation:
    require_choice("method", method, Literal["auto", "bootstrap", "cv"])
    require_count("resamples", resamples, 1, 100_000)
    require_count("folds", folds, 2, 100)
    require_count("seed", seed, 0, 2**32)
    require_count("workers", workers or 1, 1, 1024)
    if method == "bootstrap" and (frame.model.outcome.grouping or frame.model.correlation):
        raise OddsmithError(
            "A group that is drawn twice is not a group of twice the size, so a model of groups is "
            "validated by holding whole groups out. Use method='cv'."
        )
    own = overall(apparent_scores(frame), frame.model.outcome)
    names = own.VALIDATED
    figures = np.array([getattr(own, name) for name in names])

    if (chosen := method_for(frame) if method == "auto" else method) == "cv":
        crossed = crossed or held_out(frame, folds, seed, workers, progress)
        unseen = overall(crossed.parts, frame.model.outcome)
        corrected = np.array([getattr(unseen, name) for name in names])
        optimism = figures - corrected
        counts = crossed.folds, crossed.failed, crossed.separated
    else:
        procedure = Procedure.of(frame)
        procedure.frame.is_redrawn = True
        work = partial(_one_resample, replace(procedure, parts=procedure.parts.kept()), seed)
        tried = procedure.each_of(work, range(resamples), workers, "Resampling", progress)
        if not (found := [each for each in tried if each]):
            raise NotValidated("No resample could be fitted. Give more rows of each class.")
        optimism = pd.DataFrame([each[0] for each in found]).mean().to_numpy()
        corrected = figures - optimism
        counts = resamples, resamples - len(found), sum(each[1] for each in found)
    table = pd.DataFrame({"apparent": figures, "optimism": optimism, "corrected": corrected}, names)
    timing = crossed.timing if crossed and chosen == "cv" else ""
    notes = few_cases(frame.model), frame.model.random_intercept and ValidatedForNewGroups()
    return Validation(chosen, table, *counts, tuple(note for note in notes if note), timing)
