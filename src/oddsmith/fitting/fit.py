"""`oddsmith.fit`: the door for tables."""

from collections.abc import Iterable
from typing import Any

from oddsmith.errors import OddsmithError
from oddsmith.fitting.run import fit_model
from oddsmith.fitting.training import Rows, encode_table
from oddsmith.model.model import Model
from oddsmith.options import (
    L1,
    L2,
    FamilyName,
    Firth,
    Missing,
    Options,
    PerColumn,
    Solver,
    require,
    require_choice,
)
from oddsmith.tables.columns import Label
from oddsmith.tables.outcome import learn_outcome
from oddsmith.tables.table import Table, as_table


def fit(
    data: Any,
    target: str,
    *,
    family: FamilyName | None = None,
    event: Label | None = None,
    reference_class: Label | None = None,
    exclude: str | Iterable[str] | None = None,
    categorical: str | Iterable[str] | None = None,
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
    threshold: float = 0.5,
    solver: Solver = "auto",
    learning_rate: float = 0.1,
    max_iter: int | None = None,
    tol: float = 1e-6,
    patience: int = 10,
    validation: Any = None,
    progress: bool | None = None,
    threads: int | None = None,
) -> Model:
    """Fit a logistic, multinomial or linear regression of one column on the others.

    Args:
        data: The path of a CSV or Parquet file, or a pandas, polars or pyarrow frame.
        target: The column to predict.
        family: By default logistic for two values, multinomial for more labels, else linear.
        event: The class whose probability is modelled. By default 1, true or yes; else the rarer.
        reference_class: The one that a multinomial model compares with. By default the first.
        exclude: Columns to leave out.
        categorical: Columns to read as categories, whatever they look like.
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
        threshold: The event is predicted when its probability is at least this.
        solver: "gd" is plain gradient descent. The default needs no scaling or tuning.
        learning_rate: The step size of gradient descent.
        max_iter: The most steps: by default 1,000 for gradient descent and 200 for Newton.
        tol: Gradient descent stops at a gradient norm under this.
        patience: It also stops when validation loss has not improved for this many steps.
        validation: The table on which that loss is measured.
        progress: Whether to show a bar. By default, only for long work on a terminal.
        threads: How many to use, by default one for each core. The result is the same.
    """
    options = Options.among(locals())
    if family is not None:
        require_choice("family", family, FamilyName)
    for option, name in (
        ("target", target),
        ("weights", weights),
        ("offset", offset),
        ("groups", groups),
    ):
        named = isinstance(name, str | int) or (name is None and option != "target")
        require(named, option, name, "the name of a column")

    table = as_table(data)
    rows = _rows(table, target, weights, offset, groups)
    roles = [
        column.name for column in (rows.target, rows.weights, rows.offset, rows.groups) if column
    ]
    if len(set(roles)) < len(roles):
        raise OddsmithError("The target, weights, offset and groups need a column each.")
    left_out = {*roles, *_names(table, exclude)}
    training = encode_table(
        rows,
        [name for name in table.names if name not in left_out],
        options,
        categorical=_names(table, categorical),
        drop_identifiers=True,
    )
    used = training.rows
    outcome = learn_outcome(used.target, used.weight_values(), family, event, reference_class)
    held_out = None
    if validation is not None:
        other = as_table(validation)
        held_out = _rows(other, target, weights if weights and other.has(weights) else None, offset)
    return fit_model(training, outcome, options, held_out)


def _rows(table: Table, target: str, *beside: str | None) -> Rows:
    optional = (None if name is None else table.column(name) for name in beside)
    return Rows(table, table.column(target), *optional)


def _names(table: Table, names: str | Iterable[str] | None) -> set[str]:
    """As the table spells them."""
    wanted = [] if names is None else [names] if isinstance(names, str | int) else names
    return {spelling for name in wanted for spelling in table.spellings(name)}
