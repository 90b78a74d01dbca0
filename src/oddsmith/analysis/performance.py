"""The one account of a model's performance that a report gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.analysis.evaluation import evaluate_by
from oddsmith.analysis.resampling import NotValidated
from oddsmith.analysis.study import Study
from oddsmith.analysis.validation import Validation, held_out, validate
from oddsmith.errors import OddsmithError, quietly
from oddsmith.fitting.frame import ModelFrame
from oddsmith.metrics.merging import by_subgroup, overall
from oddsmith.spec import require_count

_FOLDS = 10


@dataclass(frozen=True)
class Performance:
    scored: Any
    """The evaluation that curves and counts come from."""
    where: str
    subgroups: Any = None
    validation: Validation | None = None
    is_external: bool = False
    why_not_validated: str = ""

    def figure(self, name: str) -> tuple[float, tuple[float, float] | None]:
        """The validated value, if there is one, with an interval.

        That is the held-out predictions', moved to lie around it.
        """
        if name == "gini":
            auc, ends = self.figure("auc")
            return 2 * auc - 1, ends and (2 * ends[0] - 1, 2 * ends[1] - 1)
        own, ends = getattr(self.scored, name), self.scored.interval(name)
        value = getattr(self.validation, name, own)
        if ends is None or np.isnan([*ends, value]).any():
            return value, None
        low, high = (end + value - own for end in ends)
        return value, (low, min(high, 1.0) if name == "auc" else high)


def performance_of(
    study: Study,
    test: ModelFrame | None,
    resamples: int,
    seed: int,
    progress: bool | None,
) -> Performance:
    """On any test rows. Otherwise by validation, unless the model was not fitted to the study's."""
    require_count("seed", seed, 0, 2**32)
    model = study.model
    if test is None and not model.derivation:
        with quietly():
            return _validated(study, resamples, seed, progress)
    scored, subgroups = evaluate_by(test or study)
    if not scored.on_training_rows:
        where = f"the {scored.rows:,} test rows{_weighting(test or study)}"
        return Performance(scored, where, subgroups, is_external=True)
    if test is not None:
        raise OddsmithError(
            "All or most of the test rows are the training rows. Give only other rows, or leave "
            "test out."
        )
    return Performance(
        scored, f"the training rows, which flatter the model{_weighting(study)}", subgroups
    )


def _weighting(frame: ModelFrame) -> str:
    return ", weighted to the population's event rate" * bool(frame.population)


def _validated(study: Study, resamples: int, seed: int, progress: bool | None) -> Performance:
    model, why = study.model, ""
    try:
        crossed = held_out(study, _FOLDS, seed, progress=progress)
        validation = validate(study, "auto", resamples, _FOLDS, seed, None, progress, crossed)
        parts, where = (
            crossed.parts,
            f"predictions from {crossed.folds}-fold cross-validation{crossed.timing}",
        )
    except NotValidated as error:
        why, validation = str(error), None
        parts, where = (
            study.fitted_scores.map(study.correction),
            "the training rows, which flatter the model",
        )
    own = not validation
    scored = overall(parts, model.outcome, threshold=model.threshold, on_training_rows=own)
    where += _weighting(study)
    return Performance(
        scored, where, study.by and by_subgroup(parts, scored), validation, False, why
    )
