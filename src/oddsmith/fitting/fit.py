"""`oddsmith.fit`: the door for tables."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from oddsmith.errors import OddsmithError
from oddsmith.fitting import credit
from oddsmith.fitting.baseline import with_baseline
from oddsmith.fitting.run import fit_model
from oddsmith.fitting.training import Training, from_plan, with_columns
from oddsmith.model.model import Model
from oddsmith.model.record import Scale
from oddsmith.options import (
    L1,
    L2,
    Covariance,
    FamilyName,
    Firth,
    Missing,
    Options,
    PerColumn,
    Solver,
    require,
    require_choice,
)
from oddsmith.schema.bins import Direction
from oddsmith.schema.expression import Expression
from oddsmith.schema.formula import interpret
from oddsmith.schema.outcome import Outcome, learn_outcome
from oddsmith.schema.plan import Plan
from oddsmith.schema.rows import Roles, Rows
from oddsmith.tables.columns import Label
from oddsmith.tables.dialect import DateOrder, Decimal, Dialect
from oddsmith.tables.table import Table, as_table


def fit(
    data: Any,
    target: str | None = None,
    *,
    formula: str | None = None,
    family: FamilyName | None = None,
    event: Label | None = None,
    reference_class: Label | None = None,
    exclude: str | Iterable[str] | None = None,
    categorical: str | Iterable[str] | None = None,
    text: str | Iterable[str] | None = None,
    weights: str | None = None,
    offset: str | None = None,
    missing: Missing = "fill",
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
    threshold: float = 0.5,
    miss_cost: float | None = None,
    sensitivity: float | None = None,
    false_positive_rate: float | None = None,
    scorecard: bool = False,
    directions: Mapping[str, Direction] | None = None,
    special: Mapping[str, Any] | Sequence[float] | None = None,
    min_bin_size: float = 0.05,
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
    columns: str | Sequence[str] | None = None,
    sheet: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    dates: DateOrder | None = None,
    keep_case: bool = False,
) -> Model:
    """Fit a logistic, multinomial or linear regression of one column on the others.

    Args:
        data: The path of a file, or a pandas, polars or pyarrow frame.
        target: The column to predict from all the others.
        formula: In place of a target, such as "default ~ spline(age) + income * region".
        family: By default logistic for two values, multinomial for more labels, else linear.
        event: The class whose probability is modelled. By default 1, true or yes; else the rarer.
        reference_class: The one that a multinomial model compares with. By default the first.
        exclude: Columns to leave out.
        categorical: Columns to read as categories, whatever they look like.
        text: Columns to read as free text, likewise.
        weights: A column of frequencies: a weight of 3 equals three rows.
        offset: A column added to the linear predictor. Prediction needs it again.
        missing: Whether a missing predictor is filled, drops its row, or is an error.
        l2: Adds `l2 * sum(w**2)` to the mean loss. The intercept is free. "cv" chooses it.
        l1: Adds `l1 * sum(abs(w))`, which sets some coefficients to zero. "cv" chooses it.
        standardize: Whether the penalty sees numeric columns at unit variance.
        penalty_weights: By column or coefficient name, multiples of the penalty. 0 leaves it free.
        lower_bounds: The least value of every coefficient, or of some by name.
        upper_bounds: The greatest, likewise.
        cv: The number of folds, a scikit-learn splitter, or pairs of row positions.
        groups: A column whose rows stay together in a fold.
        seed: Of the folds.
        firth: "auto" uses Firth's slopes under separation, where False raises. True always does.
        covariance: "HC0" to "HC3", for standard errors that do not rely on the model being right.
        cluster: A column whose rows may be correlated, for clustered standard errors.
        threshold: The event is predicted when its probability is at least this.
        miss_cost: Instead, choose it by cross-validation: for a miss that costs so many alarms,
        sensitivity: or to catch this share of events,
        false_positive_rate: or to raise false alarms on at most this share of the other rows.
        scorecard: Whether to cut every column into bins that carry points.
        directions: By column, whether risk is "increasing", "decreasing" or free ("none").
        special: Codes that get bins of their own, for every column or by column.
        min_bin_size: The least share of the rows in a range or a group of levels.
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

    The rest, from `columns` on, are those of `oddsmith.read`.
    """
    options, dialect = Options.among(locals()), Dialect.among(locals())
    if family is not None:
        require_choice("family", family, FamilyName)
    if (target is None) == (formula is None):
        raise OddsmithError("Give either the target column or a formula, such as 'y ~ age + sex'.")
    rules = {
        "miss_cost": miss_cost,
        "sensitivity": sensitivity,
        "false_positive_rate": false_positive_rate,
    }
    rule: dict[str, Any] = {name: value for name, value in rules.items() if value is not None}
    if rule and threshold != 0.5:
        raise OddsmithError("Give a threshold or a rule that chooses one, not both.")
    table = as_table(data, dialect)
    beside = {
        "target": target,
        "weights": weights,
        "offset": offset,
        "groups": groups,
        "cluster": cluster,
    }
    named = {
        option: _name(table, option, name) for option, name in beside.items() if name is not None
    }
    own = [name for option, name in named.items() if option not in ("groups", "cluster")]
    if len(set(own)) < len(own):
        raise OddsmithError("The target, the weights and the offset need a column each.")
    left_out = {*named.values(), *_names(table, exclude)}
    marks: dict[str, Any] = {"categorical": _names(table, categorical), "text": _names(table, text)}
    found = None if formula is None else interpret(formula, table, left_out)
    if found and found.offset and offset is not None:
        raise OddsmithError("The formula has an offset already. Give it in one place.")
    roles = Roles(
        target=found.target if found else Expression.of(named["target"]),
        others=found.others if found else None,
        weights=named.get("weights"),
        offset=Expression.of(named["offset"])
        if offset is not None
        else found.offset
        if found
        else None,
        groups=named.get("groups"),
        cluster=named.get("cluster"),
    )
    if family is None and (roles.target.text in marks["categorical"] or (found and found.labelled)):
        family = "multinomial"
    held_out = (
        None if validation is None else roles.rows(as_table(validation, dialect), optional=True)
    )

    scale = Scale(base_score, base_odds, points_to_double)

    def outcome_of(rows: Rows) -> Outcome:
        return learn_outcome(rows.target, rows.weight_values(), family, event, reference_class)

    def finish(training: Training) -> Model:
        rows = training.rows
        model = fit_model(training, outcome_of(rows), roles, options, held_out)
        model = credit.corrected(credit.scaled(model, scale, scorecard), population_rate)
        if training.ready is None:
            model = with_baseline(model, rows.table, rows.weight_values())
        return model.choose_threshold(table, seed=seed, **rule) if rule else model

    given, predictors = roles.rows(table), [name for name in table.names if name not in left_out]
    if not (found or scorecard or special or directions):
        return with_columns(given, predictors, options, finish, **marks)
    plan = (
        Plan(found.terms, found.intercept, **marks)
        if found
        else Plan.of_columns(predictors, **marks)
    )
    plan = credit.binned(plan, table, scorecard, directions, special, min_bin_size)
    return finish(
        from_plan(given, plan, options, lambda rows: credit.events(rows, outcome_of(rows)))
    )


def _name(table: Table, option: str, name: object) -> str:
    require(isinstance(name, str | int), option, name, "the name of a column")
    return table.column(str(name)).name


def _names(table: Table, names: str | Iterable[str] | None) -> frozenset[str]:
    """As the table spells them."""
    wanted = [] if names is None else [names] if isinstance(names, str | int) else names
    return frozenset(spelling for name in wanted for spelling in table.spellings(name))
