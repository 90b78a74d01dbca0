"""The model of the outcome that judges imputations, so that they keep its curves and interactions.

A regression of a column on the outcome knows of neither, and would weaken both. This is the method
of Bartlett and others (2015).
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from oddsmith.fitting.chains import Losses
from oddsmith.glm.families.ordinal import Ordinal
from oddsmith.glm.penalties.ridge import Penalty
from oddsmith.io.columns import NumberColumn
from oddsmith.io.table import table_of_columns
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.solve.passes.cuts import at_cuts
from oddsmith.solve.passes.dataset import Dataset
from oddsmith.solve.solve import solve
from oddsmith.terms.inputs import inputs_of
from oddsmith.terms.kinds.as_in_r import Scaled
from oddsmith.terms.kinds.category import Category
from oddsmith.terms.kinds.numbers import Gap, Numeric
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows
from oddsmith.terms.schema import Schema
from oddsmith.terms.term import Term

# On columns of unit variance, this only settles collinearity and separation.
_RIDGE = 0.01


def bends(term: Term, columns: Collection[str]) -> bool:
    """Whether one of these columns enters it otherwise than as it is."""
    is_plain = isinstance(term, Numeric | Category | Gap | Scaled) and not (
        isinstance(term, Scaled) and term.expression.kind != "column"
    )
    return not is_plain and any(name in columns for name in term.columns)


@dataclass(frozen=True)
class OutcomeModel:
    """The model's own terms, on single rows. The `context` tells of their groups and weights."""

    schema: Schema
    outcome: Outcome
    completed: Callable[[Sequence[Indices], Indices | None], Rows]
    context: Floats

    def __call__(self, donors: Sequence[Indices], random: np.random.Generator) -> Losses:
        """Its uncertainty is that of a Bayesian bootstrap."""
        outcome, (data, owners) = self.outcome, self._encoded(donors, None)
        draws = random.standard_exponential(size=self.context.shape[1:])[owners]
        data, cuts = data.reweighted(lambda _: draws), len(outcome.band_cuts) * outcome.is_ordered
        data = data.with_design(
            data.design if cuts else data.design.centered(data.design.medians())
        )
        family = outcome.distribution if cuts else outcome.distribution.rowwise
        fitted = at_cuts(cuts, False, data) if cuts else data
        design = fitted.design
        ridge = _RIDGE * np.maximum(design.spread, 1e-150) ** 2 * (design.positions >= max(cuts, 1))
        estimate = solve(fitted, family, Penalty(ridge))
        dispersion = (
            family.dispersion(estimate.loss, max(data.total_weight - design.width, 1)) or 1.0
        )
        coefficients = estimate.coefficients

        def losses(donors: Sequence[Indices], some: Indices) -> Floats:
            rows, owners = self._encoded(donors, some)
            predictor = rows.predictor(rows.design.working(coefficients))
            if cuts:
                logs = Ordinal(coefficients[:cuts]).log_probabilities(predictor, 0)
                own = -logs[np.arange(len(logs)), rows.response.astype(np.intp)]
            else:
                own = family.loss_derivatives(predictor, rows.response)[0]
            return np.bincount(owners, rows.weighted(own), len(some)) / dispersion

        return losses

    def _encoded(self, donors: Sequence[Indices], some: Indices | None) -> tuple[Dataset, Indices]:
        """With one outcome each, and the place of the row that each comes from."""
        used, outcome = self.completed(donors, some), self.outcome
        numbered = replace(used.table, positions=np.arange(used.table.rows))
        rows = replace(used, table=numbered, weights=None).one_outcome_each()
        table, owners = rows.table, rows.positions()
        context = (self.context if some is None else self.context[:, some])[:, owners]
        more = [NumberColumn(f"\0{at}", None, values) for at, values in enumerate(context)]
        terms = [*self.schema.terms, *(Numeric(each.name, 0.0) for each in more)]
        cuts = tuple(map(str, outcome.band_cuts)) if outcome.is_ordered else None
        columns = [*map(table.column, inputs_of(self.schema)), *more]
        design = Schema(terms).with_cuts(cuts).design(Reader(table_of_columns(columns, table.rows)))
        response = outcome.response(rows.target)
        if outcome.is_ordered:
            response = 1.0 * np.searchsorted(outcome.band_cuts, response)
        return Dataset(design, response, rows.weight_values(), rows.offset_values()), owners
