"""`oddsmith.fit`, `pool` and `from_equation`: the functions that make a model."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ParamSpec

from oddsmith.errors import OddsmithError
from oddsmith.fitting.assembly import with_codebooks
from oddsmith.fitting.fit import fit_rows
from oddsmith.fitting.from_equation import result_of_equation
from oddsmith.fitting.request import names_asked, request_of, rows_asked
from oddsmith.fitting.row_selection import given_rows
from oddsmith.io.dialect import Dialect
from oddsmith.io.streams.sources import DataSource, numbered, tables_of
from oddsmith.io.table import labels_for
from oddsmith.model import Model
from oddsmith.options import FamilyName, Label, Spec
from oddsmith.options.entry import documented, options_of
from oddsmith.options.foreign import require_known
from oddsmith.options.table import FitOptions
from oddsmith.result.pooling import pooled
from oddsmith.result.result import result_of

Arguments = ParamSpec("Arguments")

_OPTIONS = options_of(FitOptions)
_DEFAULTS = {name: each.default for name, each in _OPTIONS.items()}


@dataclass(repr=False, eq=False)
class _Data:
    """The first argument of `fit`. It is a base of its own so that it precedes `target`."""

    data: Any


@dataclass(repr=False, eq=False)
class _FitArguments(FitOptions, _Data):
    """Its `__init__` is the signature of `fit`, in the form that a type checker can read."""

    target: str | None = None


def _with_signature_of(
    arguments: Callable[Arguments, Any],
) -> Callable[[Callable[..., Model]], Callable[Arguments, Model]]:
    """Show each option in place of `**options`, to type checkers, `inspect` and `help`."""

    def decorate(function: Any) -> Any:
        parameters = inspect.signature(arguments).parameters
        in_order = [parameters[name] for name in ("data", *_OPTIONS)]
        function.__signature__ = inspect.Signature(in_order, return_annotation=Model)
        function.__doc__ = f"{inspect.getdoc(function)}\n{documented(_OPTIONS.values())}"
        return function

    return decorate


@_with_signature_of(_FitArguments)
def fit(first: Any = None, /, target: str | None = None, **options: Any) -> Model:
    """Fit a regression of one column of a table on the others, and return the `Model`.

    Returns:
        The fitted `Model`. Printing it shows its summary.

    Examples:
        >>> model = oddsmith.fit("examples/credit.csv", "creditability")
        >>> model.event, model.rows
        ('bad', 1000)
        >>> model = oddsmith.fit(patients, formula="relapse ~ spline(age) + size", link="probit")

    Args:
        data: A path, a pattern or a list of paths; or a pandas, polars, pyarrow or Dask frame.
    """
    if (first is None) == ("data" not in options):
        raise TypeError("fit() takes one table, which comes first: fit(data, formula='y ~ x').")
    data = options.pop("data", first)
    require_known("fit", options, _OPTIONS)
    if hasattr(target, "__len__") and not isinstance(target, str):
        raise OddsmithError(
            "oddsmith.fit takes one table first, and then the name of one target column or a "
            "formula=. For X and y apart, use oddsmith.LogisticRegression().fit(X, y)."
        )
    given = _DEFAULTS | options | {"target": target}
    spec = Spec.among(given)
    if target is not None and spec.formula is not None:
        raise OddsmithError(
            "Give either the target column or a formula, not both. A formula names its own target, "
            "as in 'y ~ age + sex'."
        )
    if target is None and spec.formula is None:
        raise OddsmithError(
            "Give either the target column or a formula such as 'y ~ age + sex', with target= or "
            "formula=. For folders of mail, give target='folder'."
        )
    dialect = replace(Dialect.among(given), wanted=names_asked(target, spec.formula))
    memory, validation = given["memory"], given["validation"]
    source = DataSource.of(
        data,
        dialect,
        memory,
        scheduler=given["scheduler"],
        threads=spec.threads,
        progress=spec.progress,
    )
    request = request_of(spec, source.header)
    tables = numbered(source.tables(None if source.is_small else request.columns))
    rows, request = rows_asked(tables, request, spec)
    held_out = None
    if validation is not None:
        other = numbered(tables_of(validation, dialect, memory, request.columns))
        held_out = given_rows(other, request.roles, optional=True)
    of_columns, of_target = _parted(spec.labels or {}, request.roles.target.text)
    labelled = labels_for(source.header, of_columns) | of_target
    result = with_codebooks(fit_rows(rows, request, spec, held_out), source.header)
    # Labels given for columns outside the model are kept too, as a report may group by those.
    asked = [*(source.header.spellings(str(name))[0] for name in of_columns), *of_target]
    model = Model(result.labelled(labelled, asked) if labelled else result)
    rule: Any = spec.threshold_rule
    return model.choose_threshold(tables, seed=spec.seed, **rule) if rule else model


def _parted(labels: Mapping[str, str], target: str) -> tuple[dict[str, str], dict[str, str]]:
    """The labels of columns, and that of a target such as `I(status == 2)`, which is not one."""
    own = [
        e for e in labels if "(" in target and "".join(str(e).split()) == "".join(target.split())
    ]
    others = {name: label for name, label in labels.items() if name not in own}
    return others, {target: str(labels[own[0]])} if own else {}


def pool(models: Iterable[Model]) -> Model:
    """One model from fits to several imputations of the same rows, by Rubin's rules.

    Args:
        models: The same model fitted to each completed table.

    Returns:
        A `Model` with the mean coefficients, whose errors include the spread between the fits.

    Examples:
        >>> gaps = patients.assign(age=patients["age"].mask(patients.index < 20))
        >>> ages = [patients["age"].sample(frac=1, random_state=n).values for n in range(3)]
        >>> tables = [gaps.fillna({"age": pd.Series(each)}) for each in ages]
        >>> fits = [oddsmith.fit(each, formula="relapse ~ age + nodes") for each in tables]
        >>> oddsmith.pool(fits).names
        ['Intercept', 'age', 'nodes']
    """
    return Model(pooled([result_of(model) for model in models]))


def from_equation(
    formula: str,
    coefficients: Mapping[str, float],
    *,
    family: FamilyName = "logistic",
    link: str | None = None,
    classes: Sequence[Label] = (0, 1),
    labels: Mapping[str, str] | None = None,
) -> Model:
    """A published equation as a model, to be evaluated, recalibrated, saved or exported.

    Args:
        formula: Such as "died ~ age + log(creatinine) + sex". Splines need their knots.
        coefficients: Named as by `Model.coefficients`: "Intercept", "age", "sex[male]". Name a
            category's reference with a coefficient of 0, or any other label is taken to be it.
        family: Such as "logistic", "linear" or "poisson".
        link: The equation's link, such as "probit", if it is not the family's usual one.
        classes: The target's other class, and then its event.
        labels: By column, what tables and plots call it.

    Returns:
        A `Model` with these coefficients and no standard errors.

    Examples:
        >>> published = oddsmith.from_equation("died ~ age", {"Intercept": -5.0, "age": 0.05})
        >>> published.predict_proba({"age": 60}).round(3)
               0      1
        0  0.881  0.119
    """
    spec = Spec(formula=formula, family=family, link=link, labels=labels)
    return Model(result_of_equation(spec, coefficients, classes))
