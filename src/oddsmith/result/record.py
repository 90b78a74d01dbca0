"""What a model knows about its own fit. These records are stored as they are in a model file."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.linalg.arrays import Floats
from oddsmith.options import Covariance, Missing, require
from oddsmith.options.table import Correlation
from oddsmith.result.curvature import Curvature
from oddsmith.result.groups import GroupEffects, Sets
from oddsmith.solve.estimate import Convergence, Method, Trial
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.rows import Roles
from oddsmith.util.documented import Documented


@dataclass(frozen=True, kw_only=True)
class Settings:
    l2: float
    l1: float = 0.0
    standardize: bool
    bounded: bool = False
    missing: Missing
    formula: str | None = None
    covariance: Covariance | None = None
    clusters: int | None = None
    strata: int | None = None
    survey: bool = False
    """Whether the errors are linearised for a sample's design."""
    weighting: Literal["frequency", "sampling"] = "frequency"
    """Whether a weight is so many rows, or one row that stands for so many."""
    recipe: dict[str, Any] | None = None
    """The options that were asked for, by which validation repeats the fit."""

    def as_requested(self) -> dict[str, Any]:
        known = {"l2": self.l2 or "auto", "standardize": self.standardize, "missing": self.missing}
        return known if self.recipe is None else self.recipe


@dataclass(frozen=True)
class ThresholdChoice:
    rule: str
    value: float
    source: str
    """Where the held-out predictions came from. The two rates that follow are theirs."""
    sensitivity: float
    false_positive_rate: float
    before_updates: float | None = None
    """The threshold that was chosen, if updates have since kept it to its budget."""


@dataclass(frozen=True)
class Tuning(Documented):
    """How cross-validation chose a penalty, as `Model.tuning` holds it.

    Attributes:
        chosen: Which of "l2" and "l1" it chose.
        folds: How many folds there were.
        trials: Each pair of strengths that was tried, with its `l2`, `l1` and held-out `loss`.
            `Model.cross_validation` gives them as a frame.
        looks_forward: Whether each fold was a period of time, held out from a fit to earlier rows.

    Examples:
        >>> ridge = oddsmith.fit(patients, formula="relapse ~ age + nodes", l2="cv")
        >>> ridge.tuning.chosen, ridge.tuning.folds
        (('l2',), 5)
    """

    chosen: tuple[str, ...]
    folds: int
    trials: tuple[Trial, ...]
    looks_forward: bool = False


@dataclass(frozen=True)
class Sketch:
    """Enough to recognise the training rows in bulk, and too little to recognise any one."""

    votes: str
    """A bit for each bucket of rows, in hexadecimal."""
    step: float
    """The step to which scores are rounded."""
    lead: float
    """How much more often a training row votes with its bucket than against it."""
    chance: float
    """An upper bound on the chance that a new row equals one that voted."""
    coverage: float
    """The share of the training rows that voted."""
    by_bins: bool = False
    """Whether a row is known by its bins, as a card's points are shared by too many rows."""
    estimates: tuple[float, ...] = ()
    """The flattened estimates that scored the rows, if the model has since been given others."""
    later: tuple["Sketch", ...] = ()
    """A sketch of the rows of each update, which are scored in the same way."""

    def __post_init__(self) -> None:
        if not (bytes.fromhex(self.votes) and self.step > 0):
            raise ValueError("its sketch of the training rows is empty")


@dataclass(frozen=True, kw_only=True)
class Statistics:
    rows: int
    total_weight: float
    mean_response: float | list[float]
    """The event rate, the mean of a measurement, or each class's share."""
    loss: float
    """The loss summed over the rows, without any penalty."""
    null_loss: float
    """The same for a model with the intercept and any offset alone."""
    incomplete: int = 0
    """The rows that were left out for a missing predictor."""
    log_orderings: float = 0.0
    """The part of the log-likelihood that no coefficient changes.

    It is the log of the binomial coefficients for events out of trials, or the saturated log-
    likelihood of a family that has one.
    """
    sketch: Sketch | None = None
    test_df: float | None = None
    """The covariance's degrees of freedom, if they are not those of the residuals."""
    scored_loss: float | None = None
    """The loss of the model's own predictions for its rows, where that is not `loss`."""
    spreads: tuple[float, ...] | None = None
    """The standard deviation of each term's part of the predictor, over its coefficients' length.

    So it still holds once they are rescaled.
    """
    bent: tuple[str, ...] = ()
    """The numbers whose residuals show that a curve would clearly predict better than a line."""
    is_outdated: bool = False
    """Whether the model has since been changed without outcomes, so that its loss is unknown."""


@dataclass(frozen=True)
class GapFit:
    """What gaps are worth, as fitted after the coefficients of the complete rows.

    A model's `Statistics` are then of the complete rows, and the figures here of all.
    """

    names: tuple[str, ...]
    """The terms that were fitted afterwards. Each has one coefficient."""
    codes: bool
    """Whether special codes counted as gaps."""
    rows: int
    total_weight: float
    mean_response: float | list[float]


@dataclass(frozen=True)
class TermFit:
    edf: float
    """Its effective degrees of freedom."""
    p_value: float | None


@dataclass(frozen=True)
class Smoothing:
    """What the marginal likelihood made of each term, by label, in a model that has smooth ones."""

    terms: dict[str, TermFit]

    @property
    def edf(self) -> float:
        return sum(each.edf for each in self.terms.values())


@dataclass(frozen=True)
class WorkingCorrelation:
    structure: Correlation
    estimate: float
    """Between any two rows of a cluster or, for "ar1", between neighbours."""


@dataclass(frozen=True)
class Pooling:
    """What Rubin's rules need of the fits to several imputations."""

    estimates: tuple[tuple[float, ...], ...]
    """The flattened estimates of each fit."""
    complete_df: float
    """The degrees of freedom that each fit would have had with no gaps."""

    def missing_share(self, errors: Floats, rows: Any = None, span: slice = slice(None)) -> Floats:
        """The share of the variance that is due to the gaps.

        It is given for each estimate, or else for each of `rows @ estimates[span]`.
        """
        values = np.array(self.estimates)[:, span]
        values = values if rows is None else (rows @ values.T).T
        with np.errstate(all="ignore"):
            return (1 + 1 / len(values)) * values.var(axis=0, ddof=1) / errors**2

    def degrees_of_freedom(self, share: Any) -> Any:
        """Barnard and Rubin's (1999) degrees of freedom, from the `missing_share`."""
        whole = self.complete_df
        observed = (whole + 1) / (whole + 3) * whole * (1 - share)
        return 1 / (share**2 / (len(self.estimates) - 1) + 1 / observed)


@dataclass(frozen=True)
class Scale(Documented):
    """How a scorecard turns odds into points, as `Model.scale` holds it.

    Attributes:
        base_score: The points at `base_odds`.
        base_odds: The odds against the event, to 1, at `base_score`.
        points_to_double: How many more points double the odds against the event.
        offset: The points at even odds.
        factor: The points for each unit of the log odds against the event.
        whole: Whether points are rounded to whole numbers.
        grades: The least points of each grade, from the safest down, or None. The last grade takes
            any lower score.
        reason_codes: The codes that reasons give in place of the bins' names, or None.

    Examples:
        >>> card.scale.base_score, card.scale.base_odds, card.scale.points_to_double
        (600.0, 50.0, 20.0)
        >>> card.scale.grades["A"]
        540.0
    """

    base_score: float = 600.0
    base_odds: float = 50.0
    points_to_double: float = 20.0

    whole: bool = False
    grades: dict[str, float] | None = None
    reason_codes: dict[str, str] | None = None

    def __post_init__(self) -> None:
        for name in "base_score", "base_odds", "points_to_double":
            value, least = getattr(self, name), -math.inf if name == "base_score" else 0
            sound = isinstance(value, float | int) and least < value < math.inf
            require(sound, name, value, "a number" + " above 0" * (least == 0))

    @property
    def factor(self) -> float:
        return self.points_to_double / math.log(2)

    def points(self, log_odds: Any) -> Any:
        points = self.offset - self.factor * log_odds
        return np.rint(points) + 0.0 if self.whole else points

    def log_odds(self, points: Any) -> Any:
        return (self.offset - points) / self.factor

    @property
    def bands(self) -> tuple[list[float], list[str]]:
        """The points between the grades, and their names, from the riskiest up."""
        names = sorted(grades := self.grades or {}, key=grades.__getitem__)
        return [grades[name] for name in names[1:]], names

    def require_grades(self) -> None:
        if not self.grades:
            raise OddsmithError("This card has no grades. Fit it with grades=.")

    def graded(self, points: Floats) -> Any:
        cuts, names = self.bands
        return np.array(names, dtype=object)[np.searchsorted(cuts, points, "right")]

    @property
    def offset(self) -> float:
        """The points at even odds."""
        return self.base_score - self.factor * math.log(self.base_odds)


@dataclass(frozen=True)
class Prior:
    """A correction for a sample that has more or fewer events than its population."""

    population_rate: float
    shift: float
    """What the correction has added to the intercept."""
    loss: float | None = None
    """The loss of the training rows after the correction."""


@dataclass(frozen=True)
class Histogram:
    cuts: tuple[float, ...]
    shares: tuple[float, ...]
    """The share of each range, and last that of the missing values."""
    low: float
    high: float
    own_shares: tuple[float, ...] | None = None
    """The shares of the training rows' own scores, where `shares` are of held-out ones."""

    def __post_init__(self) -> None:
        if not len(self.shares) == len(self.own_shares or self.shares) == len(self.cuts) + 2:
            raise ValueError("a histogram's cuts and shares do not match")


@dataclass(frozen=True)
class Baseline:
    """The training rows' scores and numbers, against which drift is measured."""

    scores: tuple[Histogram, ...]
    columns: dict[str, Histogram]
    levels: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """The shares of `level_sizes`, for a number with codes or a category with gaps."""
    population: "Baseline | None" = None
    """The same with the rows weighted to a `population_rate`, as new rows are of the population."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Record:
    """What a result and its file hold alike."""

    outcome: Outcome
    method: Method
    threshold: float
    roles: Roles
    settings: Settings
    statistics: Statistics
    convergence: Convergence
    tuning: Tuning | None = None
    threshold_choice: ThresholdChoice | None = None
    scale: Scale | None = None
    prior: Prior | None = None
    baseline: Baseline | None = None
    curvature: Curvature | None = None
    smoothing: Smoothing | None = None
    gaps: GapFit | None = None
    sets: Sets | None = None
    random_intercept: GroupEffects | None = None
    correlation: WorkingCorrelation | None = None
    pooling: Pooling | None = None
    labels: dict[str, str] | None = None
    """By column, what a reader is to be shown in place of its name."""
    derivation: str | None = None
    """How its coefficients came about, if they are not simply those of a fit."""
