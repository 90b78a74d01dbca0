"""The figures of performance that a report gives: on test rows, or else validated."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oddsmith.analysis.evaluation import evaluate
from oddsmith.analysis.resampling import NotValidated
from oddsmith.analysis.validation import Validation, apparent_scores, held_out, validate
from oddsmith.data import Data
from oddsmith.errors import OddsmithError, quietly
from oddsmith.fitting.frame import ModelFrame
from oddsmith.metrics.binary import Binary
from oddsmith.metrics.merging import Subgroups, overall, subgroups_of
from oddsmith.metrics.scored import Scored
from oddsmith.options import require_count
from oddsmith.result.result import Result
from oddsmith.util.wording import count

_FOLDS, _FEW = 10, 0.2
_RANGES = {"auc": (0.0, 1.0), "brier": (0.0, 1.0), "log_loss": (0.0, np.inf)}


@dataclass(frozen=True)
class Performance:
    scored: Any
    """The evaluation that curves and counts come from."""
    where: str
    """Words for its rows, such as "the 300 test rows"."""
    subgroups: Subgroups | None
    validation: Validation | None = None
    why_not_validated: str = ""

    @property
    def is_external(self) -> bool:
        return not (self.validation or self.scored.on_training_rows)

    @property
    def is_weighted(self) -> bool:
        """Whether the rows stand for a population, and their weights are not counts."""
        return self.scored.scored.cases is not None

    def figure(self, name: str) -> tuple[float, tuple[float, float] | None]:
        """The validated value, if there is one, with an interval.

        The interval is that of the held-out predictions, moved to lie around the value.
        """
        if name == "gini":
            auc, ends = self.figure("auc")
            return 2 * auc - 1, ends and (2 * ends[0] - 1, 2 * ends[1] - 1)
        own, ends = getattr(self.scored, name), self.scored.interval(name)
        value = getattr(self.validation, name, own)
        if ends is None or np.isnan([*ends, value]).any():
            return value, None
        moved = np.add(ends, value - own)
        low, high = np.clip(moved, *_RANGES.get(name, (-np.inf, np.inf))).tolist()
        return value, (low, high)


def performance_of(
    frame: ModelFrame,
    test: ModelFrame | None,
    resamples: int,
    seed: int,
    progress: bool | None,
) -> Performance:
    """On any test rows. Otherwise by validation, if the model was fitted to the frame's."""
    require_count("seed", seed, 0, 2**32)
    if test is None and not frame.model.derivation:
        with quietly():
            return _validated(frame, resamples, seed, progress)
    judged = test or frame
    scored = evaluate(judged)
    if scored.on_training_rows and test is not None:
        raise OddsmithError(
            "All or most of the test rows are the training rows. Give only other rows, or leave "
            "test= out."
        )
    kind = "development row" if scored.on_training_rows else "test row"
    return _found(judged, judged.scored, scored, f"the {count(scored.rows, kind)}")


def _validated(frame: ModelFrame, resamples: int, seed: int, progress: bool | None) -> Performance:
    model, why = frame.model, ""
    where = f"the {count(model.rows, 'development row')}"
    # Clusters and unequal weights leave few effective rows, and on few the bootstrap's figures can
    # be far from the held-out predictions that are plotted. So those give the figures too.
    is_designed = frame.is_sampled or model.roles.cluster or model.settings.survey
    try:
        crossed = held_out(frame, _FOLDS, seed, progress=progress)
        method: Any = "cv" if is_designed else "auto"
        validation = validate(frame, method, resamples, _FOLDS, seed, None, progress, crossed)
        parts = crossed.parts
        where += f", held out in {crossed.folds}-fold cross-validation{crossed.timing}"
    except NotValidated as error:
        why, validation, parts = str(error), None, apparent_scores(frame)
    own = not validation
    scored = overall(parts, model.outcome, threshold=model.threshold, on_training_rows=own)
    return replace(
        _found(frame, parts, scored, where), validation=validation, why_not_validated=why
    )


def _found(frame: ModelFrame, parts: Data[Scored], scored: Any, where: str) -> Performance:
    if frame.population:
        where += f", weighted to an event rate of {100 * frame.population[0]:.4g}%"
    elif scored.scored.cases is not None:
        where += ", with their sampling weights"
    if isinstance(scored, Binary):
        scored = _with_useful_threshold(frame.model, scored)
    return Performance(scored, where, subgroups_of(parts, scored) if frame.by else None)


def _with_useful_threshold(model: Result, scored: Binary) -> Binary:
    """If the default threshold finds few of the rarer class, the event rate is used instead."""
    is_unchosen = model.threshold == 0.5 and not model.threshold_choice
    rate = float(np.average(scored.response, weights=scored.weights))
    rarer = min(rate, 1 - rate)
    found = scored.sensitivity if rate < 0.5 else scored.specificity
    if not (is_unchosen and 0 < rarer < 0.5 and found < _FEW):
        return scored
    rounded = float(f"{rarer:.2g}")
    return replace(scored, threshold=rounded if rate < 0.5 else 1 - rounded)
