"""How well a model will do on new rows, estimated from the rows that it was fitted on."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from oddsmith.analysis.resampling import Procedure, each_of, folds_of
from oddsmith.analysis.study import Study
from oddsmith.design.arrays import Floats, Indices
from oddsmith.engine.folds import Fold
from oddsmith.errors import OddsmithError
from oddsmith.metrics.evaluation import TITLES, Evaluation
from oddsmith.model.model import Model
from oddsmith.options import require_choice, require_count
from oddsmith.wording import count

# Beyond this many entries in the design, hundreds of refits take minutes, and optimism is slight.
_MOST_FOR_A_BOOTSTRAP = 2_000_000
# For the calibration of a resample, in standard errors: far inside the noise of resampling.
_CLOSE = 0.2


class NotValidated(OddsmithError):
    pass


@dataclass(frozen=True, repr=False)
class Validation:
    """Each validated figure, such as `auc`, is also an attribute."""

    method: Literal["bootstrap", "cv"]
    table: pd.DataFrame
    """For each figure: `apparent`, on the training rows; its `optimism`; and `corrected`."""
    resamples: int
    failed: int
    separated: int
    """How many were separated, and so were fitted by the automatic rule. They are counted in."""
    notes: tuple[str, ...]

    def __getattr__(self, name: str) -> float:
        if name not in TITLES or name not in self.table.index:
            raise AttributeError(name)
        return float(self.table["corrected"][name])

    @property
    def description(self) -> str:
        how = f"{self.resamples}-fold cross-validation"
        if self.method == "bootstrap":
            how = count(self.resamples, "bootstrap resample")
        return f"{how} of the whole fit; {self.separated:,} separated and {self.failed:,} failed"

    def __repr__(self) -> str:
        lines = [
            f"Validated by {self.description}",
            "",
            f"{'':22}training rows   optimism  corrected",
        ]
        for name, (apparent, optimism, corrected) in zip(
            self.table.index, self.table.to_numpy(), strict=True
        ):
            lines.append(f"{TITLES[name]:22}{apparent:z13.4f}{optimism:z11.4f}{corrected:z11.4f}")
        return "\n".join([*lines, *(f"- {note}" for note in self.notes)])


@dataclass(frozen=True)
class HeldOut:
    """Predictions for rows that their fits did not see."""

    evaluation: Any
    rows: Indices
    """Which of the study's rows each is."""
    folds: int
    failed: int
    separated: int

    def in_population(self, model: Model) -> Any:
        """With the classes weighted to the population's rate, and the risks corrected to match."""
        scored = self.evaluation
        if model.prior is None:
            return scored
        rate, sample = model.prior.population_rate, model.statistics.mean_response
        assert isinstance(sample, float)
        factors = np.where(scored.response, rate / sample, (1 - rate) / (1 - sample))
        return replace(
            scored, predictor=scored.predictor + model.prior.shift, weights=scored.weights * factors
        )


def held_out(
    study: Study, folds: int, seed: int, workers: int | None = None, progress: bool | None = None
) -> HeldOut:
    procedure = _repeatable(study)
    splits = folds_of(study, procedure, folds, seed)
    results = list(
        each_of(partial(_one_fold, procedure), splits, workers, "Cross-validating", progress)
    )
    found = [result for result in results if result is not None]
    if not found:
        raise NotValidated(
            "No fold could be fitted. Cross-validation needs more rows of each class."
        )
    rows, weights, predictor = (
        np.concatenate([each[at] for each in found], axis=-1) for at in range(3)
    )
    evaluation = Evaluation.of(
        study.model.outcome,
        study.response[..., rows],
        predictor,
        weights,
        rows=study.model.rows,
        threshold=study.model.threshold,
    )
    return HeldOut(
        evaluation, rows, len(splits), len(splits) - len(found), sum(each[3] for each in found)
    )


def _repeatable(study: Study) -> Procedure:
    if study.model.convergence.validation_history:
        raise NotValidated(
            "Early stopping on other rows cannot be repeated. Evaluate on fresh rows."
        )
    return Procedure.of(study)


def _one_fold(procedure: Procedure, fold: Fold) -> tuple[Indices, Floats, Floats, bool] | None:
    if (refit := procedure.refit(procedure.weights * fold.fitted)) is None:
        return None
    rows = np.flatnonzero(fold.held_out)
    return (
        rows,
        (procedure.weights * fold.held_out)[rows],
        refit.predictor[..., rows],
        refit.separated,
    )


def _figures(
    procedure: Procedure, predictor: Floats, weights: Floats, calibrated: bool
) -> list[float]:
    """A plain fit is `calibrated` on its own rows by construction, which saves finding that out."""
    kept = np.flatnonzero(weights)
    scored = Evaluation.of(
        procedure.model.outcome,
        procedure.response[..., kept],
        predictor[..., kept],
        weights[kept],
        close=_CLOSE,
    )
    known = {"calibration_slope": 1.0, "calibration_intercept": 0.0} if calibrated else {}
    return [known[name] if name in known else getattr(scored, name) for name in scored.VALIDATED]


def _one_resample(procedure: Procedure, seed: int, number: int) -> tuple[Floats, bool] | None:
    model, weights = procedure.model, procedure.resampled(seed, number)
    if (refit := procedure.refit(weights)) is None:
        return None
    plain = model.method == "ml" and not refit.separated and model.covariance is not None
    calibrated = (
        plain and procedure.offset is None and model.schema.intercept and not model.settings.bounded
    )
    own = _figures(procedure, refit.predictor, weights, calibrated)
    return np.subtract(
        own, _figures(procedure, refit.predictor, procedure.weights, False)
    ), refit.separated


def method_for(model: Model) -> Literal["bootstrap", "cv"]:
    """The bootstrap understates the optimism of a model that could fit its rows almost exactly."""
    size = model.estimates.size
    slow = model.tuning is not None or model.rows * size > _MOST_FOR_A_BOOTSTRAP
    return "cv" if slow or 2 * size > model.statistics.total_weight else "bootstrap"


def validate(
    model: Model,
    data: Any,
    method: str,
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
    study = Study.of(model, data)
    apparent = Evaluation.of(
        model.outcome, study.response, study.predictor, study.rows.weight_values()
    )
    names = apparent.VALIDATED
    figures = np.array([getattr(apparent, name) for name in names])
    notes = [note for note in model.notes if "for each coefficient" in note]

    if (method_for(model) if method == "auto" else method) == "cv":
        crossed = crossed or held_out(study, folds, seed, workers, progress)
        optimism = figures - [getattr(crossed.evaluation, name) for name in names]
        corrected = np.array([getattr(crossed.evaluation, name) for name in names])
        counts = "cv", crossed.folds, crossed.failed, crossed.separated
    else:
        work = partial(_one_resample, _repeatable(study), seed)
        found = [
            each
            for each in each_of(work, range(resamples), workers, "Resampling", progress)
            if each
        ]
        if not found:
            raise NotValidated(
                "No resample could be fitted. Validation needs more rows of each class."
            )
        optimism = pd.DataFrame([each[0] for each in found]).mean().to_numpy()
        corrected = figures - optimism
        counts = "bootstrap", resamples, resamples - len(found), sum(each[1] for each in found)
    table = pd.DataFrame({"apparent": figures, "optimism": optimism, "corrected": corrected}, names)
    return Validation(counts[0], table, *counts[1:], tuple(notes))  # type: ignore[arg-type]
