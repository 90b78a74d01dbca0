"""`regularization_path`: the coefficients at many strengths of a penalty."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.data import InMemory
from oddsmith.errors import SeparationError
from oddsmith.estimators.base import slopes_of
from oddsmith.estimators.device import holding
from oddsmith.estimators.inputs import features_request, rows_of, table_of, unmasked
from oddsmith.fitting.column_lists import with_names
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.notes import no_maximum
from oddsmith.fitting.penalties import for_a_penalty, unit_penalty, with_zero_levels
from oddsmith.fitting.preparation import with_frame
from oddsmith.glm.families import FAMILIES
from oddsmith.io.columns import Label
from oddsmith.linalg.arrays import Floats
from oddsmith.options import FamilyName, PerColumn, Spec, Standardize, require, require_count
from oddsmith.solve.default_solver import Separated
from oddsmith.solve.objective import Objective
from oddsmith.solve.tuning.search import ridge_range, strongest_lasso
from oddsmith.solve.tuning.sequence import PenaltySequence
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.rows import Rows
from oddsmith.terms.target import learn_outcome
from oddsmith.util.documented import Documented
from oddsmith.util.progress import progress_bar
from oddsmith.util.threads import computing


@dataclass(frozen=True)
class RegularizationPath(Documented):
    """The fits that `regularization_path` returns.

    Every array has an entry for each strength, in the order given.

    Attributes:
        l1: The strengths of the L1 penalty.
        l2: The strengths of the L2 penalty.
        coefs: An array of strengths by features or, for several classes, of strengths by classes by
            features. A category's coefficient is that of its largest level.
        intercepts: The intercept of each fit, or one for each of several classes.
        losses: The mean training loss of each fit, without the penalty.
        names: The names of the features in `coefs`.
        every_coef: As `coefs`, but with the coefficients of levels and indicators too.
        every_name: The names of the coefficients in `every_coef`.
        classes: The target's labels. With two, the second is the event.

    Examples:
        >>> path = oddsmith.regularization_path(X, y, count=3)
        >>> pd.DataFrame(path.coefs, columns=path.names).round(3)
             age  nodes
        0  0.000  0.000
        1  0.002  0.128
        2  0.002  0.133
    """

    l1: Floats
    l2: Floats
    coefs: Floats
    intercepts: Floats
    losses: Floats
    names: list[str]
    every_coef: Floats
    every_name: list[str]
    classes: list[Label]


def regularization_path(
    X: Any,
    y: Any,
    *,
    l1: Any = None,
    l2: Any = None,
    count: int = 100,
    family: FamilyName | None = None,
    link: str | None = None,
    sample_weight: Any = None,
    offset: Any = None,
    standardize: Standardize = "auto",
    penalty_weights: PerColumn = None,
    lower_bounds: PerColumn = None,
    upper_bounds: PerColumn = None,
    progress: bool | None = None,
    threads: int | None = None,
) -> RegularizationPath:
    """Fit at each strength of a penalty, starting from the fit before it.

    Unless `l2` is a sequence or "auto", `l1` is "auto" by default: from the strength that leaves
    every coefficient at zero to a thousandth of it, or a hundredth with more columns than rows.

    Args:
        X: The features, as an array, a sparse matrix or a frame.
        y: The target of each row.
        l1: The L1 strengths: a number, a sequence, or "auto" for a grid.
        l2: The L2 strengths, in the same forms. By default there is no L2 penalty.
        count: How many strengths an "auto" grid has.
        family: The kind of outcome, as in `fit`.
        link: The link, such as "probit", if it is not the family's usual one.
        sample_weight: How many rows each row stands for.
        offset: What is added to each row's linear predictor.
        standardize: Whether the penalty sees standardised features, as in the estimators.
        penalty_weights: By feature, what its penalty is multiplied by.
        lower_bounds: By feature, the least that its coefficient may be.
        upper_bounds: By feature, the most that its coefficient may be.
        progress: Whether to show a bar. By default, only long work on a terminal does.
        threads: How many threads to use, as in the estimators.

    Returns:
        A `RegularizationPath`, with the strengths `l1` and `l2`, and the `coefs`, `intercepts` and
        `losses` at each.

    Examples:
        >>> path = oddsmith.regularization_path(X, y, count=5)
        >>> path.names, path.coefs.shape
        (['age', 'nodes'], (5, 2))
    """
    spec = Spec.among(locals() | {"l1": 0.0, "l2": 0.0, "offset": None})
    named_family = FAMILIES[spec.family] if spec.family else None
    is_by_row = named_family is None or named_family.unit == "row"
    require(is_by_row, "family", family, "OrdinalRegression at each strength")
    require_count("count", count, 1, 10_000)
    if l1 is None:
        l1 = 0.0 if isinstance(l2, str) or np.ndim(l2) else "auto"
    given = _strengths("l1", l1), _strengths("l2", 0.0 if l2 is None else l2)
    labelled = named_family is not None and named_family.has_classes
    if not labelled:
        y = unmasked(y)
        labelled = np.asarray(y).dtype.kind not in "iuf"

    def outcome_of(rows: Rows) -> Outcome:
        weights, has_offset = rows.weight_values(), offset is not None
        outcome = learn_outcome(
            rows.target, weights, spec.family, formulas=False, has_offset=has_offset
        )
        if outcome.distribution.has_event:
            outcome = Outcome(outcome.column, outcome.family, outcome.classes, outcome.classes[1])
        return outcome.with_link(link)

    def walk(frame: ModelFrame) -> RegularizationPath:
        named = with_names(spec, frame, frame.names)
        with computing(), holding(X):
            return _walk(for_a_penalty(frame, named).with_spec(named), given, count)

    rows = rows_of(table_of(X), y, labelled, sample_weight, offset)
    return with_frame(InMemory(rows), features_request(rows, outcome_of), spec, walk)


def _strengths(name: str, given: Any) -> Floats | None:
    if isinstance(given, str) and given == "auto":
        return None
    try:
        values = np.atleast_1d(np.asarray(given, dtype=np.float64))
    except (TypeError, ValueError):
        values = np.empty(0)
    sound = values.ndim == 1 and len(values) > 0 and bool(np.all((values >= 0) & (values < np.inf)))
    require(sound, name, given, "'auto', or one or more numbers from 0")
    return values


def _walk(
    frame: ModelFrame, given: tuple[Floats | None, Floats | None], count: int
) -> RegularizationPath:
    data, outcome, spec = frame.encoded, frame.outcome, frame.spec
    design, family = data.design, outcome.distribution
    unit = unit_penalty(data, frame, spec, penalized=True)
    objective, (l1, l2) = Objective.of(data, family, unit), given
    if l1 is None:
        depth = 1e-3 if design.rows > design.width else 1e-2
        # A hair above, so that rounding cannot let a coefficient in.
        l1 = (strongest_lasso(objective) * (1 + 1e-9) or 1.0) * np.geomspace(1, depth, count)
    if l2 is None:
        low, high = ridge_range(objective)
        l2 = np.geomspace(100 * high, low / 1000, count)
    matched = len(l1) == len(l2) or 1 in (len(l1), len(l2))
    require(matched, "l2", l2, "one value, or one for each l1")
    l1, l2 = (each.copy() for each in np.broadcast_arrays(l1, l2))

    order = np.lexsort((-l2, -l1))
    penalties = [unit.scaled(l2[place], l1[place]) for place in order]
    estimates, losses = np.empty((len(order), *data.shape)), np.empty(len(order))
    fits = PenaltySequence(data, family).follow(penalties)
    with progress_bar("Following the path", len(order), spec.progress) as advance:
        try:
            for place, penalty, fit in zip(order, penalties, fits, strict=True):
                estimates[place] = with_zero_levels(fit.coefficients, penalty, frame.schema, design)
                losses[place] = fit.loss / data.total_weight
                advance(losses[place])
        except Separated as separated:
            reason = no_maximum(separated.separation, frame.schema, outcome)
            raise SeparationError(f"{reason} Leave the strength 0 out.") from None
    names, slopes = slopes_of(frame.schema, frame.names, estimates)
    return RegularizationPath(
        l1=l1,
        l2=l2,
        coefs=slopes,
        intercepts=estimates[..., 0],
        losses=losses,
        names=names,
        every_coef=estimates[..., 1:],
        every_name=frame.schema.names[1:],
        classes=list(outcome.target_classes),
    )
