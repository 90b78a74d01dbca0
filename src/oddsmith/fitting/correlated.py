"""From the fit that takes rows to be independent to the one with a working correlation."""

from dataclasses import replace

import numpy as np

from oddsmith.covariance.base import Fitted
from oddsmith.covariance.scores import Whitening
from oddsmith.data import InMemory
from oddsmith.errors import OddsmithError, SeparationError
from oddsmith.fitting import notes
from oddsmith.fitting.assembly import Correlated, Fit
from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.families import LINEAR
from oddsmith.glm.stream import Stream
from oddsmith.glm.sums import pass_sums
from oddsmith.linalg.arrays import Floats
from oddsmith.options.table import Correlation
from oddsmith.result.record import WorkingCorrelation
from oddsmith.solve.estimate import Estimate
from oddsmith.solve.estimating_equations import Clusters, solve_equations
from oddsmith.terms.rows import Rows, read_times
from oddsmith.util.memory import require_memory


def with_correlation(fit: Fit, structure: Correlation) -> Fit:
    frame, first, data = fit.frame, fit.estimate, fit.data
    if first.separation:
        reason = notes.no_maximum(first.separation, frame.schema, frame.outcome)
        raise SeparationError(f"{reason} Regroup the columns concerned, or leave correlation= out.")
    root = Whitening.of(frame.family, first).all_shared().root
    encoded = data if isinstance(data, Dataset) else frame.encoder

    def clusters(rows: Rows) -> Clusters:
        part = encoded if isinstance(encoded, Dataset) else encoded(rows)
        require_memory(
            32 * len(root) * part.design.rows, "A working correlation", "Use fewer levels."
        )
        visits = _visits(rows, part) if structure == "ar1" else None
        return Clusters.of(part, visits, first.coefficients, root)

    found = solve_equations(frame.parts.map(clusters).kept(), frame.family, structure)

    coefficients = first.coefficients + found.change @ root
    loss = pass_sums(data, frame.family, data.design.working(coefficients), None).loss
    convergence = replace(first.convergence, steps=first.convergence.steps + found.steps)
    estimate = Estimate(coefficients, found.root @ root, loss, "ml", convergence, first.aliased)
    linear: RowSource
    if isinstance(found.linear, InMemory):
        linear = found.linear.part
    else:
        sample = found.linear.reduce(lambda part: part.take(slice(1000)), lambda one, _: one)
        linear = Stream(found.linear, sample, data.design.rows)
    own = replace(estimate, coefficients=np.zeros(len(root)), root=found.root, aliased=())
    fitted = Fitted(linear, LINEAR, own, found.dispersion, frame.count, basis=root)
    correlation = WorkingCorrelation(structure, found.correlation)
    return replace(
        fit, estimate=estimate, correlated=Correlated(fitted, correlation, found.is_held)
    )


def _visits(rows: Rows, part: Dataset) -> Floats | None:
    """What orders a cluster's rows. `None` leaves them in the order in which they were given."""
    counts = part.weights if part.cases is None else part.cases
    if rows.others or (counts is not None and (counts != 1).any()):
        raise OddsmithError(
            "With correlation='ar1' each row is one visit, so it takes no frequency weights or "
            "trials. Use correlation='exchangeable'."
        )
    if rows.visit is None:
        return None
    if (gaps := np.isnan(visits := read_times(rows.visit))).any():
        raise rows.visit.error(gaps, "no time", "Supply it, or leave that row out.")
    return visits
