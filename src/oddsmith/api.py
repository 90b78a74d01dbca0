"""`oddsmith.fit`: the door for tables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from oddsmith.errors import OddsmithError
from oddsmith.fitting.codebooks import with_codebooks
from oddsmith.fitting.published import published
from oddsmith.fitting.request import names_asked, request_of, rows_asked
from oddsmith.fitting.run import fit_rows
from oddsmith.fitting.usable import given_rows
from oddsmith.io.columns import Label
from oddsmith.io.dialect import DateOrder, Decimal, Dialect
from oddsmith.io.streams.sources import Supply, numbered, tables_of
from oddsmith.io.table import labels_for
from oddsmith.model import Model
from oddsmith.options import (
    L1,
    L2,
    Covariance,
    FamilyAsked,
    Firth,
    Missing,
    PerColumn,
    Solver,
    Spec,
    Weighting,
)
from oddsmith.result.holder import result_of
from oddsmith.result.pooling import pooled
from oddsmith.terms.kinds.binning import Direction


def fit(
    data: Any,
    target: str | None = None,
    *,
    formula: str | None = None,
    family: FamilyAsked | None = None,
    link: str | None = None,
    event: Label | None = None,
    reference_class: Label | None = None,
    order: Sequence[Label] | None = None,
    exclude: str | Iterable[str] | None = None,
    categorical: str | Iterable[str] | None = None,
    text: str | Iterable[str] | None = None,
    labels: Mapping[str, str] | None = None,
    weights: str | None = None,
    weighting: Weighting = "auto",
    offset: str | None = None,
    missing: Missing = "auto",
    imputations: int = 20,
    missing_values: Mapping[str, Any] | Sequence[Label] | Label | None = None,
    l2: L2 = "auto",
    l1: L1 = 0.0,
    standardize: bool = True,
    penalty_weights: PerColumn = None,
    lower_bounds: PerColumn = None,
    upper_bounds: PerColumn = None,
    cv: Any = 5,
    groups: str | None = None,
    seed: int = 0,
    firth: Firth = "auto",
    covariance: Covariance | None = None,
    cluster: str | None = None,
    time: str | Literal[False] | None = None,
    strata: str | None = None,
    fpc: str | None = None,
    subpopulation: str | None = None,
    threshold: float = 0.5,
    miss_cost: float | None = None,
    sensitivity: float | None = None,
    false_positive_rate: float | None = None,
    scorecard: bool = False,
    directions: Mapping[str, Direction] | None = None,
    special: Mapping[str, Any] | Sequence[float] | Literal["auto"] | None = "auto",
    bins: Mapping[str, Sequence[Any]] | None = None,
    min_bin_size: float = 0.02,
    max_bins: int = 8,
    min_bin_events: float = 5,
    min_iv: float = 0.0,
    max_correlation: float = 1.0,
    max_terms: int | None = None,
    whole_points: bool = True,
    grades: Mapping[str, float] | Sequence[float] | None = None,
    reason_codes: Mapping[str, str] | None = None,
    cutoff: float | None = None,
    base_score: float = 600.0,
    base_odds: float = 50.0,
    points_to_double: float = 20.0,
    population_rate: float | None = None,
    solver: Solver = "auto",
    learning_rate: float = 0.1,
    max_iter: int | None = None,
    tol: float = 1e-6,
    patience: int = 10,
    validation: Any = None,
    progress: bool | None = None,
    threads: int | None = None,
    memory: str | int | None = None,
    scheduler: str | None = None,
    device: str | None = None,
    columns: str | Sequence[str] | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    dates: DateOrder | None = None,
    keep_case: bool = False,
) -> Model:
    """Fit a logistic, multinomial, ordinal or linear regression of one column on the others.

    Args:
        data: A path, a pattern or a list of paths; or a pandas, polars, pyarrow or Dask frame.
        target: The column to predict from all the others.
        formula: In place of a target, such as "default ~ spline(age) + income * region". For
            matched
            sets add `strata(set)`, and for a random intercept `(1 | site)`.
        family: By default logistic for two values, multinomial for more labels, ordinal if
            those are declared to be ordered, and else linear. "poisson" is for counts.
        link: For two classes, "probit" or "cloglog" in place of the logit.
        event: The class whose probability is modelled. By default as the labels suggest.
        reference_class: The one that a multinomial model compares with. By default the first.
        order: The levels of an ordinal target, from the lowest. Numbers need none.
        exclude: Columns to leave out.
        categorical: Columns to read as categories, whatever they look like.
        text: Columns to read as free text, likewise.
        labels: By column, what tables, plots and the calculator call it, such as "Age (years)".
        weights: A column of weights.
        weighting: "frequency", where a weight of 3 equals three rows, or "sampling", where it is
            one row that stands for three. By default, whole numbers are frequencies.
        offset: A column added to the linear predictor. Prediction needs it again.
        missing: Whether a missing predictor is filled, drops its row, is imputed or is an error. By
            default it drops its row from a formula's plain fit, as in R, and is otherwise filled.
        imputations: How many completed tables "impute" fits and pools.
        missing_values: Codes or words that mean "missing", in every column or by column.
        l2: Adds `l2 * sum(w**2)` to the mean loss. The intercept is free. "cv" chooses it.
        l1: Adds `l1 * sum(abs(w))`, which sets some coefficients to zero. "cv" chooses it.
        standardize: Whether the penalty sees numeric columns at unit variance.
        penalty_weights: By column or coefficient name, multiples of the penalty. 0 leaves it free.
        lower_bounds: The least value of every coefficient, or of some by name.
        upper_bounds: The greatest, likewise.
        cv: The number of folds, a scikit-learn splitter, or pairs of row positions.
        groups: A column whose rows stay together in a fold.
        seed: Of the folds and the imputations.
        firth: True is Firth's estimate. Under separation "auto" shrinks, and False raises.
        covariance: "HC0" to "HC3", for standard errors that do not rely on the model being right.
        cluster: A column whose rows may be correlated, for clustered standard errors.
        time: A column of dates or numbers. Folds for tuning, validation and thresholds then run
            forward in it. For mail it is `date`, unless this is `False`.
        strata: A survey's column of strata, within which its clusters nest.
        fpc: A column with the number of clusters in each stratum's population, or the share drawn.
        subpopulation: A column or a test, such as "age >= 65", of the rows of a survey to fit.
        threshold: The event is predicted when its probability is at least this.
        miss_cost: Instead, choose it by cross-validation: for a miss that costs so many alarms,
        sensitivity: or to catch this share of events,
        false_positive_rate: or to raise false alarms on at most this share of the other rows.
        scorecard: Whether to cut every column into bins that carry points.
        directions: By column, whether risk is "increasing", "decreasing", a "peak", a "valley"
            or free ("none").
        special: Codes that are no amounts, for every column or by column. By default, such as -999.
        min_bin_size: The least share of the rows in a range or a group of levels.
        bins: By column, its cuts, as in [25, 35], or its groups, as in [["car", "van"], ["home"]].
        max_bins: The most ranges or groups of a column, besides its codes and gaps.
        min_bin_events: The fewest events, and other rows, that may give a bin points of its own.
        min_iv: Leave out the columns whose information value is less,
        max_correlation: the weaker of two whose evidence is more correlated,
        max_terms: and all but so many, chosen one at a time for what each adds.
        whole_points: Whether `scorecard` rounds its points. The risk then follows from them.
        grades: By name, the least points of each rating grade. A list is named A, B and so on.
        reason_codes: By column, what an adverse reason is called.
        cutoff: In place of a threshold, the least points that are approved.
        base_score: The points at `base_odds` to 1 against the event.
        base_odds: See `base_score`.
        points_to_double: How many more points double those odds.
        population_rate: The event rate to correct the risks to, if the sample's is not it.
        solver: "gd" is plain gradient descent. The default needs no scaling or tuning.
        learning_rate: The step size of gradient descent.
        max_iter: The most steps: by default 1,000 for gradient descent and 200 for Newton.
        tol: Gradient descent stops at a gradient norm under this.
        patience: It also stops when validation loss has not improved for this many steps.
        validation: The table on which that loss is measured.
        progress: Whether to show a bar. By default, only for long work on a terminal.
        threads: How many to use, by default one for each core. The result is the same.
        memory: Such as "1GB". Files that need more are streamed. By default, half of what is free.
        scheduler: The address of a Dask scheduler, whose workers are to read and hold the rows.
        device: "cuda" moves the rows to a GPU, by PyTorch or CuPy.

    The rest, from `columns` on, are those of `oddsmith.read`.
    """
    given = dict(locals())
    spec = Spec.among(given)
    if (target is None) == (formula is None):
        raise OddsmithError("Give either the target column or a formula, such as 'y ~ age + sex'.")
    dialect = replace(Dialect.among(given), wanted=names_asked(target, formula))
    source = Supply.of(
        data, dialect, memory, scheduler=scheduler, threads=threads, progress=progress
    )
    request = request_of(spec, source.header)
    tables = numbered(source.tables(None if source.is_small else request.columns))
    (rows, request), held_out = rows_asked(tables, request, spec), None
    if validation is not None:
        other = numbered(tables_of(validation, dialect, memory, request.columns))
        held_out = given_rows(other, request.roles, optional=True)
    labelled = labels_for(source.header, labels)
    result = with_codebooks(fit_rows(rows, request, spec, held_out), source.header)
    # A label that was given for another column may be for a report's subgroups.
    asked = (source.header.spellings(str(name))[0] for name in labels or ())
    model = Model(result.labelled(labelled, asked) if labelled else result)
    rule: Any = spec.threshold_rule
    return model.choose_threshold(tables, seed=seed, **rule) if rule else model


def pool(models: Iterable[Model]) -> Model:
    """One model from fits to several imputations of the same rows, by Rubin's rules."""
    return Model(pooled([result_of(model) for model in models]))


def from_equation(
    formula: str,
    coefficients: Mapping[str, float],
    *,
    family: FamilyAsked = "logistic",
    classes: Sequence[Label] = (0, 1),
    labels: Mapping[str, str] | None = None,
) -> Model:
    """A published equation as a model, to be evaluated, recalibrated, saved or exported.

    Args:
        formula: Such as "died ~ age + log(creatinine) + sex". Splines need their knots.
        coefficients: Named as by `Model.coefficients`: "Intercept", "age", "sex[male]". Name a
            category's reference with a coefficient of 0, or any other label is taken to be it.
        family: "logistic" or "linear".
        classes: The target's other class, and then its event.
        labels: As for `fit`.
    """
    spec = Spec(formula=formula, family=family, labels=labels)
    return Model(published(spec, coefficients, classes))
