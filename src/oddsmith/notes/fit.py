"""Notes on how the coefficients were found, and on how far they can be trusted."""

from dataclasses import dataclass

from oddsmith.notes.base import Note
from oddsmith.util.wording import count, listing, quote

# Why a plain fit would not do. Each of these can be the cause of a `RidgeChosen`.


@dataclass(frozen=True)
class TooManyWords(Note):
    topic = "fit"

    def __str__(self) -> str:
        return "Free text has too many words for a plain fit."


@dataclass(frozen=True)
class TooManyCoefficients(Note):
    topic = "fit"
    coefficients: int
    rows: int

    def __str__(self) -> str:
        return f"There are more coefficients ({self.coefficients:,}) than rows ({self.rows:,})."


@dataclass(frozen=True)
class WouldOverfit(Note):
    topic = "fit"
    coefficients: int
    loss: float

    def __str__(self) -> str:
        return (
            f"A plain fit would overfit: its {self.coefficients:,} coefficients are more than a "
            f"fifth of minus its log-likelihood, {self.loss:,.1f}."
        )


@dataclass(frozen=True)
class FewCompleteRows(Note):
    topic = "fit"
    share: float
    lack_a_class: bool
    columns: tuple[str, ...]

    def __str__(self) -> str:
        lacking = ", and those lack a class" if self.lack_a_class else ""
        return (
            f"Only {self.share:.0%} of the rows are complete{lacking}, as there are gaps in "
            f"{listing(self.columns)}."
        )


@dataclass(frozen=True, kw_only=True)
class NoMaximum(Note):
    """The rows are separated."""

    topic = "fit"
    is_complete: bool
    rows: int | None
    columns: tuple[str, ...]
    classes: int
    """Of the outcome. Counts have none."""

    def __str__(self) -> str:
        rows = "some rows" if self.rows is None else count(self.rows, "row")
        if self.is_complete:
            found = "Complete separation: the outcome of every row is predicted perfectly"
        elif not self.classes:
            found = f"Quasi-complete separation: the count of {rows} is predicted to be exactly 0"
        elif self.classes > 2:
            found = f"Quasi-complete separation: for {rows}, some class is ruled out"
        else:
            found = f"Quasi-complete separation: the outcome of {rows} is predicted perfectly"
        columns = listing(self.columns) or "the columns together"
        return f"{found} by {columns}, so no maximum-likelihood estimate exists."


# What the fit did.


@dataclass(frozen=True)
class RidgeChosen(Note):
    topic = "fit"
    cause: Note

    def __str__(self) -> str:
        other = "" if isinstance(self.cause, TooManyWords) else " For a fit without it, use l2=0."
        return f"{self.cause} Used an L2 penalty, chosen by cross-validation.{other}"


@dataclass(frozen=True)
class WeakPriorGiven(Note):
    topic = "fit"
    cause: NoMaximum
    effects: tuple[str, ...]

    def __str__(self) -> str:
        prior = "half a row of each class" if self.cause.classes else "log-F(1, 1)"
        return (
            f"{self.cause} Gave {listing(self.effects)} a weak prior centred on no effect: "
            f"{prior}. Check that no column gives the outcome away."
        )


@dataclass(frozen=True)
class SoughtInSample(Note):
    topic = "fit"
    rows: int

    def __str__(self) -> str:
        return (
            f"Pairs and steps were sought in a random sample of {self.rows:,} rows, so the same "
            "rows in another order may give others. The coefficients use every row."
        )


@dataclass(frozen=True)
class NearlyPerfect(Note):
    topic = "fit"

    def __str__(self) -> str:
        return (
            "The model predicts nearly every training row's outcome with certainty. Check that no "
            "column gives the outcome away, starting with the most important term."
        )


@dataclass(frozen=True)
class RoughWaldIntervals(Note):
    topic = "fit"

    def __str__(self) -> str:
        return (
            "These intervals and p-values are Wald's, which are rough for separating columns. "
            "odds_ratios(), term_tests() and the report give better ones."
        )


@dataclass(frozen=True)
class Aliased(Note):
    topic = "fit"
    names: tuple[str, ...]

    def __str__(self) -> str:
        names = listing(self.names, most=20)
        return f"Aliased, so left out: {names} (constant, or fixed by earlier columns)."


@dataclass(frozen=True)
class OutOfSteps(Note):
    topic = "fit"
    steps: int
    loss_rose: bool

    def __str__(self) -> str:
        remedy = "Lower learning_rate=" if self.loss_rose else "Raise max_iter="
        return (
            f"Gradient descent ran out of steps: it did not converge in {self.steps:,}. {remedy}, "
            "scale the columns, or use the default solver."
        )


@dataclass(frozen=True)
class TinySets(Note):
    topic = "fit"
    column: str
    rows_each: float
    ratio: str | None
    """What a coefficient's exponential is called."""

    def __str__(self) -> str:
        bias = f"every {self.ratio} away from 1" if self.ratio else "every coefficient away from 0"
        return (
            f"{quote(self.column)} has a coefficient for each {self.rows_each:.1f} rows, which "
            f"biases {bias}. For matched sets write strata({self.column}), and for centres or "
            f"patients (1 | {self.column})."
        )


@dataclass(frozen=True)
class BinsLeftOut(Note):
    topic = "columns"
    columns: tuple[str, ...]
    gave_no_points: bool = False

    def __str__(self) -> str:
        cause = ", as giving no points" if self.gave_no_points else ""
        return f"Left out {listing(self.columns, most=20)}{cause}. The card's selection says why."


@dataclass(frozen=True)
class UnnamedReference(Note):
    """Of a category in a published equation."""

    topic = "columns"
    column: str

    def __str__(self) -> str:
        return (
            f"Any other label of {quote(self.column)} counts as its reference. To refuse such "
            "labels, name the reference with a coefficient of 0."
        )


# How far the coefficients can be trusted.


@dataclass(frozen=True)
class FewCases(Note):
    topic = "uncertainty"
    for_each_coefficient: float
    cases: str
    """What is counted, such as "events"."""

    def __str__(self) -> str:
        return (
            f"There are only {self.for_each_coefficient:.1f} {self.cases} for each coefficient. "
            "With fewer than 10, a model is likely to overfit, so trust only its validated "
            "figures. Fewer terms, or l2='cv', would help."
        )


@dataclass(frozen=True)
class Overdispersed(Note):
    topic = "uncertainty"
    dispersion: float
    """Pearson's statistic over its degrees of freedom."""

    def __str__(self) -> str:
        return (
            f"The counts are overdispersed: their variance is {self.dispersion:,.1f} times the "
            "model's, so its intervals are too narrow and its p-values too small. For errors that "
            "allow for that, use covariance='HC0'."
        )


@dataclass(frozen=True)
class LoneClusters(Note):
    topic = "uncertainty"
    column: str | None
    is_corrected: bool

    def __str__(self) -> str:
        found = f"Each level of {quote(self.column)} is one cluster"
        if self.is_corrected:
            return f"{found}, so its own errors are model-based."
        return (
            f"{found}, so the errors of its own coefficients mean nothing. Those of the others "
            "hold. With covariance='HC3' all do."
        )


@dataclass(frozen=True)
class NoErrors(Note):
    topic = "uncertainty"
    cause: str
    """Words that follow "as"."""

    def __str__(self) -> str:
        return f"No standard errors or tests are given, as {self.cause}."


@dataclass(frozen=True)
class PartialCovariance(Note):
    topic = "uncertainty"
    between_cuts: bool

    def __str__(self) -> str:
        if self.between_cuts:
            return (
                "With so many levels, the covariance between two cuts is not kept. Each cut has "
                "its standard error, but the risk of a band of levels has no interval."
            )
        return (
            "Too many clusters cross too many levels to keep the covariance between two levels. "
            "Each has its standard error, but a test or an interval that involves several has none."
        )


@dataclass(frozen=True)
class ValidatedForNewGroups(Note):
    topic = "uncertainty"

    def __str__(self) -> str:
        return "Every figure is for a new group, whose own intercept is not known."


@dataclass(frozen=True)
class CatchesLittle(Note):
    topic = "rows"
    share: float

    def __str__(self) -> str:
        return (
            f"The filter catches only {self.share:.0%} of the spam that it was fitted on, as that "
            "told little about the spam that was held out. Give it more spam. If the dates do not "
            "show the order of arrival, use time=False."
        )


@dataclass(frozen=True)
class OnTheBoundary(Note):
    topic = "uncertainty"
    rows: int
    has_ratios: bool

    def __str__(self) -> str:
        other = "family='poisson'" if self.has_ratios else "oddsmith.treatment_effect()"
        return (
            f"The estimate lies on the boundary: it gives {count(self.rows, 'row')} a risk of "
            f"exactly {'1' if self.has_ratios else '0 or 1'}. Its intervals and tests are then "
            f"rough, and the link may not suit these data. Compare with {other}."
        )


@dataclass(frozen=True)
class CorrelationHeld(Note):
    topic = "fit"
    value: float

    def __str__(self) -> str:
        return (
            "The working correlation came out at a value that the clusters cannot have, so it was "
            f"held at {self.value:g}. The robust errors still hold."
        )
