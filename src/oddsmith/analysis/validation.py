"""How well a model will do on new rows, estimated from the rows that it was fitted on."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from oddsmith.analysis.resampling import Procedure, each_of, folds_of
from oddsmith.analysis.study import Study
from oddsmith.design.arrays import Floats, Indices
from oddsmith.errors import OddsmithError
from oddsmith.metrics.evaluation import TITLES, Evaluation
from oddsmith.metrics.units import Units, units_of
from oddsmith.options import require_choice, require_count
from oddsmith.result.cautions import on_sample_size
from oddsmith.result.result import Result
from oddsmith.wording import count

# Beyond this many entries in the design, hundreds of refits take minutes, and optimism is slight.
_MOST_FOR_A_BOOTSTRAP = 2_000_000
# Of the rarest class. With fewer for each coefficient, the bootstrap gives noise an AUC of 0.55 or
# more; but folds do no better unless each can hold one.
_FEWEST_FOR_A_COEFFICIENT, _FEWEST_FOR_FOLDS = 3, 10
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
        for name, (own, optimism, corrected) in zip(
            self.table.index, self.table.to_numpy(), strict=True
        ):
            lines.append(f"{TITLES[name]:22}{own:z13.4f}{optimism:z11.4f}{corrected:z11.4f}")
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


def in_population(scored: Any, model: Result) -> Any:
    """With the classes weighted to the population's rate, and the risks corrected to match."""
    if model.prior is None:
        return scored
    rate, sample = model.prior.population_rate, model.statistics.mean_response
    assert isinstance(sample, float)
    factors = np.where(scored.response, rate / sample, (1 - rate) / (1 - sample))
    return replace(
        scored,
        predictor=scored.predictor + model.prior.shift,
        weights=scored.weights * factors,
        units=scored.units or Units(scored.weights),
    )


def apparent(study: Study) -> Any:
    """The evaluation on the training rows, before any correction for the population."""
    model = study.model
    return Evaluation.of(
        model.outcome,
        study.response,
        study.predictor,
        study.rows.weight_values(),
        rows=model.rows,
        threshold=model.threshold,
        on_training_rows=True,
        units=units_of(study.training.used, model.settings.weighting),
    )


def held_out(
    study: Study, folds: int, seed: int, workers: int | None = None, progress: bool | None = None
) -> HeldOut:
    return _crossed(study, _repeatable(study), folds, seed, workers, progress)


def _crossed(
    study: Study,
    procedure: Procedure,
    folds: int,
    seed: int,
    workers: int | None,
    progress: bool | None,
) -> HeldOut:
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
    if units := units_of(study.training.used, study.model.settings.weighting):
        units = units.take(rows)
        units = replace(units, cases=units.cases * weights / procedure.weights[rows])
    evaluation = Evaluation.of(
        study.model.outcome,
        study.response[..., rows],
        predictor,
        weights,
        rows=study.model.rows,
        threshold=study.model.threshold,
        units=units,
        folds=np.repeat(np.arange(len(found)), [len(each[0]) for each in found]),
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


def _one_fold(
    procedure: Procedure, fold: tuple[Floats, Floats]
) -> tuple[Indices, Floats, Floats, bool] | None:
    if (refit := procedure.refit(procedure.weights * fold[0])) is None:
        return None
    rows = np.flatnonzero(fold[1])
    return (
        rows,
        (procedure.weights * fold[1])[rows],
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
        weights[kept] * (procedure.cases.sum() / procedure.weights.sum()),
        close=_CLOSE,
    )
    known = {"calibration_slope": 1.0, "calibration_intercept": 0.0} if calibrated else {}
    return [known[name] if name in known else getattr(scored, name) for name in scored.VALIDATED]


def _one_resample(procedure: Procedure, seed: int, number: int) -> tuple[Floats, bool] | None:
    model, weights = procedure.model, procedure.resampled(seed, number)
    if (refit := procedure.refit(weights)) is None:
        return None
    plain = refit.plain and model.covariance is not None
    calibrated = (
        plain and procedure.offset is None and model.schema.intercept and not model.settings.bounded
    )
    own = _figures(procedure, refit.predictor, weights, calibrated)
    return np.subtract(
        own, _figures(procedure, refit.predictor, procedure.weights, False)
    ), refit.separated


def method_for(procedure: Procedure) -> Literal["bootstrap", "cv"]:
    """The bootstrap understates the optimism of a model with few cases for each coefficient."""
    model, response = procedure.model, procedure.response
    size = model.estimates.size
    slow = model.tuning is not None or model.rows * size > _MOST_FOR_A_BOOTSTRAP
    thin = 2 * size > procedure.distinct_cases(np.ones(response.shape[-1]))
    if model.distribution.has_classes:
        rarest = min(map(procedure.distinct_cases, model.outcome.class_family.members(response)))
        thin |= _FEWEST_FOR_FOLDS <= rarest < _FEWEST_FOR_A_COEFFICIENT * len(model.names)
    return "cv" if slow or thin else "bootstrap"


def validate(
    model: Result,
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
    procedure, own = _repeatable(study), apparent(study)
    names = own.VALIDATED
    figures = np.array([getattr(own, name) for name in names])
    notes = on_sample_size(model)

    if (method_for(procedure) if method == "auto" else method) == "cv":
        crossed = crossed or _crossed(study, procedure, folds, seed, workers, progress)
        corrected = np.array([getattr(crossed.evaluation, name) for name in names])
        optimism = figures - corrected
        counts = "cv", crossed.folds, crossed.failed, crossed.separated
    else:
        work = partial(_one_resample, procedure, seed)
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
