"""The table of options: one entry gives an option's name, type, default, help and check.

To add an option, add an entry to the class that says where it applies. `oddsmith.fit`, `Spec`, the
estimators and the command line inherit from these classes, so they all take it from here, and a
type checker sees it too. Which options may be combined is in `fitting/combinations.py`.
"""

# ruff: noqa: RUF009 (`option` makes a `field`)

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from oddsmith.options.entry import (
    AUTO_OR_BOOLEAN,
    COUNT,
    PROBABILITY,
    SHARE,
    Check,
    Group,
    any_mapping,
    any_text,
    count_between,
    is_count,
    is_number,
    is_word,
    number_between,
    number_from_zero_or,
    option,
)

Label: TypeAlias = bool | int | float | str
Names: TypeAlias = str | Iterable[str] | None
PerColumn: TypeAlias = float | Mapping[str, float] | Sequence[float] | None
FamilyName: TypeAlias = str
Missing: TypeAlias = Literal["auto", "fill", "drop", "impute", "error"]
Unseen: TypeAlias = Literal["auto", "error", "average"]
Weighting: TypeAlias = Literal["auto", "frequency", "sampling"]
Standardize: TypeAlias = bool | Literal["auto"]
Covariance: TypeAlias = Literal["HC0", "HC1", "HC2", "HC3"]
Correlation: TypeAlias = Literal["exchangeable", "ar1"]
Solver: TypeAlias = Literal["auto", "gd"]
L2: TypeAlias = float | Literal["auto", "cv"]
L1: TypeAlias = float | Literal["cv"]
Firth: TypeAlias = bool | Literal["auto"]
MissingPoints: TypeAlias = Literal["own", "neutral", "worst"]
SqlDialect: TypeAlias = Literal[
    "duckdb", "sqlite", "postgres", "mysql", "spark", "snowflake", "bigquery", "tsql"
]
Direction: TypeAlias = Literal["auto", "increasing", "decreasing", "peak", "valley", "none"]
DateOrder: TypeAlias = Literal["ymd", "dmy", "mdy"]
DecimalMark: TypeAlias = Literal[".", ","]

FAMILIES_IN_R = {"binomial": "logistic", "gaussian": "linear"}
_MOST_FOLDS = 100


# The registries import SciPy, which the command line's start should not wait for.
def _families() -> Collection[str]:
    from oddsmith.glm.families import FAMILIES

    return [*FAMILIES, *FAMILIES_IN_R]


def _links() -> Collection[str]:
    from oddsmith.glm.links import LINKS

    return LINKS


def _words_of(literal: object) -> Callable[[], Collection[str]]:
    return lambda: get_args(literal)


def _is_list(value: object) -> bool:
    return np.iterable(value) and not isinstance(value, str)


def _is_splitting(value: object) -> bool:
    if is_count(value, 2, _MOST_FOLDS):
        return True
    return not isinstance(value, str) and (hasattr(value, "split") or np.iterable(value))


def _is_device(name: object) -> bool:
    return re.fullmatch(r"cpu|cuda(:\d+)?", str(name)) is not None


@dataclass(kw_only=True, init=False, repr=False, eq=False)
class TableOptions:
    """For `fit` and the command line, which find everything among a table's columns."""

    target: str | None = option(
        None, Group.MODEL, "The column to predict from all the others.", metavar="COLUMN"
    )
    formula: str | None = option(
        None,
        Group.MODEL,
        "A formula in place of a target, such as 'default ~ spline(age) + income * region'. For "
        "matched sets add strata(set), and for a random intercept (1 | site).",
        check=any_text("text such as 'y ~ age + sex'"),
        metavar="FORMULA",
    )
    family: FamilyName | None = option(
        None,
        Group.MODEL,
        "The kind of outcome. By default it is logistic for two values, multinomial for more "
        "labels, ordinal if those are declared to be ordered, and otherwise linear.",
        choices=_families,
    )
    event: Label | None = option(
        None,
        Group.MODEL,
        "The class whose probability is modelled. By default it is the one that the labels "
        "suggest.",
        syntax="text",
        metavar="CLASS",
    )
    exclude: Names = option(
        None,
        Group.COLUMNS,
        "Columns that are not to be predictors, such as those known only after the outcome.",
        syntax="columns",
        metavar="A,B",
    )
    categorical: Names = option(
        None,
        Group.COLUMNS,
        "Columns to read as categories, whatever they look like.",
        syntax="columns",
        metavar="A,B",
    )
    text: Names = option(
        None,
        Group.COLUMNS,
        "Columns to read as free text, whatever they look like.",
        syntax="columns",
        metavar="A,B",
    )
    labels: Mapping[str, str] | None = option(
        None,
        Group.COLUMNS,
        "What tables, plots and the calculator call each column, such as 'Age (years)'.",
        check=any_mapping("a dict of labels by column"),
        syntax="text_by_name",
        metavar="A=TEXT",
    )
    offset: str | None = option(
        None,
        Group.COLUMNS,
        "A column that is added to the linear predictor. Prediction needs it again.",
        metavar="COLUMN",
    )
    weights: str | None = option(
        None,
        Group.COLUMNS,
        "A column that says how many rows each row stands for.",
        metavar="COLUMN",
    )
    missing_values: Mapping[str, Any] | Sequence[Label] | Label | None = option(
        None,
        Group.MISSING,
        "Codes or words that mean that a value is missing, for every column or by column.",
        syntax="codes",
        metavar="CODES|A=CODES",
    )
    special: Mapping[str, Any] | Sequence[float] | Literal["auto"] | None = option(
        "auto",
        Group.MISSING,
        "Numbers that are codes and not amounts, for every column or by column. By default, codes "
        "such as -999 are recognised.",
        syntax="special_codes",
        metavar="none|CODES|A=CODES",
    )
    groups: str | None = option(
        None,
        Group.FOLDS,
        "A column whose rows stay together in a fold if they share its value.",
        metavar="COLUMN",
    )
    time: str | Literal[False] | None = option(
        None,
        Group.FOLDS,
        "A column of dates or numbers in which the folds for tuning, validation and thresholds "
        "run forward. For mail it is 'date', which time=False turns off. With a correlation, it "
        "orders each cluster's rows instead.",
        command_help="A column of dates or numbers in which the folds for tuning, validation and "
        "thresholds run forward. For mail it is 'date', unless you give none. With a correlation, "
        "it orders each cluster's rows instead.",
        syntax="column_or_none",
        metavar="COLUMN|none",
    )
    cluster: str | None = option(
        None,
        Group.ERRORS,
        "A column that groups rows which may be correlated, for clustered standard errors.",
        metavar="COLUMN",
    )
    correlation: Correlation | None = option(
        None,
        Group.ERRORS,
        "The working correlation within each cluster, which makes the fit one by generalised "
        "estimating equations. For 'ar1', time orders a cluster's rows.",
        choices=_words_of(Correlation),
        in_recipe=True,
    )
    strata: str | None = option(
        None,
        Group.ERRORS,
        "The column of a survey's strata, within which its clusters nest.",
        metavar="COLUMN",
    )
    fpc: str | None = option(
        None,
        Group.ERRORS,
        "A column with the number of clusters in each stratum's population, or the share of them "
        "that was drawn.",
        metavar="COLUMN",
    )
    subpopulation: str | None = option(
        None,
        Group.ERRORS,
        "A column or a test, such as 'age >= 65', that picks the rows of a survey to fit.",
        check=any_text("a column, or a test such as 'age >= 65'"),
        metavar="COLUMN|TEST",
    )
    miss_cost: float | None = option(
        None,
        Group.PREDICTION,
        "Choose the threshold by cross-validation, for a missed event that costs this many false "
        "alarms.",
    )
    sensitivity: float | None = option(
        None,
        Group.PREDICTION,
        "Choose the threshold by cross-validation, to catch this share of the events.",
        check=SHARE,
    )
    false_positive_rate: float | None = option(
        None,
        Group.PREDICTION,
        "Choose the threshold by cross-validation, to raise a false alarm on at most this share "
        "of the rows that are not events.",
        check=SHARE,
    )
    population_rate: float | None = option(
        None,
        Group.PREDICTION,
        "The population's event rate, to which risks are corrected if the sample's is different.",
        check=SHARE,
    )
    scorecard: bool = option(
        False, Group.SCORECARD, "Whether to cut every column into bins that carry points."
    )
    directions: Mapping[str, Direction] | None = option(
        None,
        Group.SCORECARD,
        "How risk must move along each column: 'increasing', 'decreasing', to a 'peak', to a "
        "'valley', or freely ('none').",
        check=any_mapping("a dict by column"),
        syntax="numbers_by_name",
        metavar="A=WORD",
    )
    bins: Mapping[str, Sequence[Any]] | None = option(
        None,
        Group.SCORECARD,
        "A column's bins, set by hand: its cuts, as in [25, 35], or its groups of levels, as in "
        "[['car', 'van'], ['home']]. None in a group joins missing values to that bin.",
        command_help="A column's bins, set by hand: its cuts, as in age=25,35, or its groups of "
        "levels, as in 'use=car|van,home'. Write (missing) in a group to join gaps to it.",
        check=any_mapping("a dict of cuts or of groups by column"),
        syntax="bins",
        metavar="A=25,35,B=car|van,home",
    )
    missing_points: MissingPoints | Mapping[str, MissingPoints] = option(
        "own",
        Group.SCORECARD,
        "What a gap earns, in all columns or by column: the points of its 'own' bin, 'neutral' "
        "points, or the column's 'worst'.",
        syntax="numbers_by_name",
        metavar="WORD|A=WORD",
    )
    min_bin_size: float = option(
        0.02, Group.SCORECARD, "The least share of the rows that a bin may hold."
    )
    max_bins: int = option(
        8,
        Group.SCORECARD,
        "The most bins that a column may have, besides those of its codes and gaps.",
    )
    min_bin_events: float = option(
        5,
        Group.SCORECARD,
        "A bin gets points of its own only if it holds at least this many events, and as many "
        "rows that are not events.",
    )
    min_iv: float = option(
        0.0,
        Group.SCORECARD,
        "Columns whose information value is less than this are left out.",
        check=number_between(0, inf, "a number from 0, such as 0.02"),
        in_recipe=True,
    )
    max_correlation: float = option(
        1.0,
        Group.SCORECARD,
        "Of two columns whose weights of evidence are more correlated than this, the weaker is "
        "left out.",
        check=number_between(0, 1, "a number from 0 to 1"),
        in_recipe=True,
    )
    max_terms: int | None = option(
        None,
        Group.SCORECARD,
        "The most columns that a scorecard keeps. They are chosen one at a time, for what each "
        "adds.",
        check=COUNT,
        in_recipe=True,
    )
    whole_points: bool = option(
        True,
        Group.SCORECARD,
        "Whether a scorecard's points are rounded. Its risks then follow from the rounded points.",
    )
    grades: Mapping[str, float] | Sequence[float] | None = option(
        None,
        Group.SCORECARD,
        "The least points of each rating grade, by name. A plain list is named A, B and so on.",
        syntax="grades",
        metavar="A=600,B=560",
    )
    reason_codes: Mapping[str, str] | None = option(
        None,
        Group.SCORECARD,
        "What each column is called as an adverse reason. Columns may share a code.",
        check=any_mapping("a dict of codes by column"),
        syntax="text_by_name",
        metavar="A=CODE",
    )
    cutoff: float | None = option(
        None,
        Group.SCORECARD,
        "The least points that are approved. It takes the place of a threshold.",
        check=number_between(-inf, inf, "a number of points"),
    )
    base_score: float = option(
        600.0, Group.SCORECARD, "The points of a row that has the base odds."
    )
    base_odds: float = option(
        50.0,
        Group.SCORECARD,
        "The odds against the event, as so many to 1, of a row that has the base score.",
    )
    points_to_double: float = option(
        20.0,
        Group.SCORECARD,
        "How many more points double the odds against the event.",
        alias="--pdo",
    )


@dataclass(kw_only=True, init=False, repr=False, eq=False)
class EstimatorOptions:
    """For `fit`, the command line and every estimator."""

    flexible: bool = option(
        False,
        Group.MODEL,
        "Whether to give each number a smooth curve, shrink each category's levels, and add the "
        "pairs of columns that the data support.",
        check=Check(lambda flag: flag in (True, False), "True or False"),
        in_recipe=True,
    )
    pairs: int | None = option(
        None,
        Group.MODEL,
        "The most pairs that a flexible model may add. With 0 it stays additive. By default it is "
        "24.",
        check=count_between(0, 100),
        in_recipe=True,
    )
    weighting: Weighting = option(
        "auto",
        Group.COLUMNS,
        "What a weight of 3 means: three equal rows ('frequency'), or one row that stands for "
        "three ('sampling'). With 'auto', whole numbers are frequencies.",
        choices=_words_of(Weighting),
        in_recipe=True,
    )
    missing: Missing = option(
        "auto",
        Group.MISSING,
        "What a missing predictor does: it is filled, drops its row, is imputed or is an error. "
        "With 'auto' it drops its row from a formula's plain fit, as in R, and is otherwise "
        "filled.",
        choices=_words_of(Missing),
        in_recipe=True,
    )
    imputations: int = option(
        20,
        Group.MISSING,
        "How many completed tables are fitted and pooled when gaps are imputed.",
        check=count_between(2, 1000),
        in_recipe=True,
    )
    l2: L2 = option(
        "auto",
        Group.PENALTY,
        "The ridge's strength: l2 * sum(w**2) is added to the mean loss, and the intercept is "
        "free. With 'cv' it is cross-validated, and with 'auto' only a fit that needs one gets "
        "one.",
        check=number_from_zero_or("auto", "cv"),
        syntax="number_or_word",
        metavar="NUMBER|cv",
        in_recipe=True,
    )
    l1: L1 = option(
        0.0,
        Group.PENALTY,
        "The lasso's strength: l1 * sum(abs(w)) is added to the mean loss, which sets some "
        "coefficients to zero. With 'cv' it is cross-validated.",
        check=number_from_zero_or("cv"),
        syntax="number_or_word",
        metavar="NUMBER|cv",
        in_recipe=True,
    )
    standardize: Standardize = option(
        True,
        Group.PENALTY,
        "Whether the penalty sees numeric columns at unit variance.",
        check=AUTO_OR_BOOLEAN,
        syntax="switch",
        in_recipe=True,
    )
    penalty_weights: PerColumn = option(
        None,
        Group.PENALTY,
        "Multiples of the penalty, by column or coefficient. A weight of 0 leaves it unpenalised.",
        syntax="numbers_by_name",
        metavar="A=0,B=2",
        in_recipe=True,
    )
    lower_bounds: PerColumn = option(
        None,
        Group.PENALTY,
        "The least value of every coefficient, or of some by name.",
        syntax="numbers_by_name",
        metavar="NUMBER|A=0,B=0",
        in_recipe=True,
    )
    upper_bounds: PerColumn = option(
        None,
        Group.PENALTY,
        "The greatest value of every coefficient, or of some by name.",
        syntax="numbers_by_name",
        metavar="NUMBER|A=0,B=0",
        in_recipe=True,
    )
    cv: Any = option(
        5,
        Group.FOLDS,
        "How many folds choose a penalty. It may also be a scikit-learn splitter, or pairs "
        "of row positions.",
        command_help="How many folds choose a penalty.",
        check=Check(_is_splitting, f"2 to {_MOST_FOLDS} folds, a splitter or its splits"),
        syntax="whole_number",
        in_recipe=True,
    )
    seed: int = option(
        0,
        Group.FOLDS,
        "The random seed of the folds and the imputations.",
        check=Check(lambda seed: is_count(seed, 0, 2**32 - 1), "a whole number from 0"),
        in_recipe=True,
    )
    covariance: Covariance | None = option(
        None,
        Group.ERRORS,
        "The kind of robust standard errors, which do not rely on the model being right.",
        check=Check(lambda word: is_word(word, *get_args(Covariance)), "'HC0' to 'HC3'"),
        in_recipe=True,
    )
    solver: Solver = option(
        "auto",
        Group.SOLVER,
        "With 'gd' the fit uses plain gradient descent. The default needs no scaling or tuning.",
        choices=_words_of(Solver),
        in_recipe=True,
    )
    learning_rate: float = option(
        0.1,
        Group.SOLVER,
        "The step size of gradient descent.",
        check=Check(lambda rate: is_number(rate, 0) and rate > 0, "a number above 0"),
        in_recipe=True,
    )
    max_iter: int | None = option(
        None,
        Group.SOLVER,
        "The most steps to take. By default it is 1,000 for gradient descent and 200 for Newton's "
        "method.",
        check=COUNT,
        in_recipe=True,
    )
    tol: float = option(
        1e-06,
        Group.SOLVER,
        "Gradient descent stops when the gradient's norm is under this.",
        check=number_between(0, inf, "a number from 0"),
        in_recipe=True,
    )
    patience: int = option(
        10,
        Group.SOLVER,
        "Gradient descent also stops when the loss on the validation rows has not improved for "
        "this many steps.",
        check=COUNT,
    )
    progress: bool | None = option(
        None,
        Group.RESOURCES,
        "Whether to show a progress bar. By default, only long work on a terminal does.",
    )
    threads: int | None = option(
        None,
        Group.RESOURCES,
        "How many threads to use, by default one for each core. The result is the same for any "
        "number.",
        check=COUNT,
    )
    device: str | None = option(
        None,
        Group.RESOURCES,
        "With 'cuda' the rows are fitted on a GPU, by PyTorch or CuPy.",
        check=Check(_is_device, "'cpu', 'cuda' or 'cuda:1'"),
        metavar="cuda",
    )


@dataclass(kw_only=True, init=False, repr=False, eq=False)
class ClassifierOptions:
    """For `fit`, the command line and the estimators that predict classes."""

    link: str | None = option(
        None,
        Group.MODEL,
        "The link function. By default it is the family's usual one, which for two classes is the "
        "logit. Each family takes only the links that suit it.",
        choices=_links,
    )
    reference_class: Label | None = option(
        None,
        Group.MODEL,
        "The class that a multinomial model compares the others with. By default it is the first. "
        "For a predictor's reference level, write C(column, 'level') in a formula.",
        syntax="text",
        metavar="CLASS",
    )
    firth: Firth = option(
        "auto",
        Group.MODEL,
        "Whether to use Firth's estimate. If it is turned off, separated classes are an error. By "
        "default, the effects that would be infinite get a weak prior.",
        check=AUTO_OR_BOOLEAN,
        syntax="switch",
        in_recipe=True,
    )
    threshold: float = option(
        0.5,
        Group.PREDICTION,
        "The event is predicted when its probability is at least this. It is 0.5 by default, and "
        "0.75 for folders of mail.",
        check=PROBABILITY,
    )


@dataclass(kw_only=True, init=False, repr=False, eq=False)
class OrdinalOptions:
    """For `fit`, the command line and `OrdinalRegression`."""

    order: Sequence[Label] | None = option(
        None,
        Group.MODEL,
        "The levels of an ordinal target, from the lowest. Numbers need none.",
        check=Check(_is_list, "a list of labels"),
        syntax="levels",
        metavar="LOW,HIGH",
    )


@dataclass(kw_only=True, init=False, repr=False, eq=False)
class ScoringOptions:
    """For the estimators, and for the commands that score rows. `fit` does not take it."""

    unseen: Unseen = option(
        "auto",
        Group.PREDICTION,
        "What to do with a level that training never saw: 'error' refuses it, and 'average' gives "
        "it the mean effect. With 'auto' it is refused unless the model is penalised.",
    )


@dataclass(kw_only=True, init=False, repr=False, eq=False)
class SourceOptions:
    """For `fit` and the command line. They say where rows are, so a `Spec` does not hold them."""

    validation: Any = option(
        None,
        Group.SOLVER,
        "Held-out rows, on which gradient descent stops early, and on which a penalty's strength "
        "is chosen in place of folds.",
        syntax="text",
        metavar="DATA",
    )
    memory: str | int | None = option(
        None,
        Group.RESOURCES,
        "Files that need more memory than this, such as '1GB', are streamed. By default it is "
        "half of what is free.",
        syntax="text",
        metavar="SIZE",
    )
    scheduler: str | None = option(
        None,
        Group.RESOURCES,
        "The address of a Dask scheduler, whose workers are to read and hold the rows.",
        metavar="ADDRESS",
    )


@dataclass(kw_only=True, init=False, repr=False, eq=False)
class ReadingOptions:
    """For `fit` and every command that reads a table. A `Dialect` holds and checks them."""

    columns: str | Sequence[str] | None = option(
        None,
        Group.READING,
        "The names of the columns, for a file with no header.",
        syntax="text",
        metavar="A,B",
    )
    header_row: int | None = option(
        None, Group.READING, "The row that holds the names, where 1 is the first."
    )
    sheet: str | None = option(
        None,
        Group.READING,
        "The sheet of a workbook, or the data frame of an R file.",
        metavar="NAME",
    )
    delimiter: str | None = option(
        None,
        Group.READING,
        "The mark between fields, if it is not a comma, a semicolon, a tab or a bar.",
        metavar="MARK",
    )
    encoding: str | None = option(
        None,
        Group.READING,
        "The encoding of a text file, if it is not UTF-8, UTF-16 or Windows-1252.",
        metavar="NAME",
    )
    decimal: DecimalMark | None = option(
        None, Group.READING, "The decimal mark, for numbers such as 1,234."
    )
    dates: DateOrder | None = option(
        None, Group.READING, "The order of day, month and year, for dates such as 01/02/2024."
    )
    keep_case: bool = option(
        False,
        Group.READING,
        "Whether labels that differ only in letter case, such as Yes and yes, are different "
        "levels.",
    )


@dataclass(kw_only=True, init=False, repr=False, eq=False)
class FitOptions(
    TableOptions, EstimatorOptions, ClassifierOptions, OrdinalOptions, SourceOptions, ReadingOptions
):
    """All that `oddsmith.fit` and `oddsmith fit` take."""

    # Its default depends on the data, which an estimator's never does.
    threshold: float | None = None  # type: ignore[assignment]
