"""Sandwich covariances, with the conventions of R's sandwich package.

The unit is a row as the user gave it, with all its trials and any sampling weight. A frequency
weight is so many copies of that row.
"""

import operator
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from oddsmith.design.arrays import Floats, Indices, namespace, to_host
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.estimate import Estimate
from oddsmith.errors import OddsmithError
from oddsmith.families import Family
from oddsmith.fitting.training import Training
from oddsmith.memory import require_memory
from oddsmith.schema.rows import read_groups

_POWERS = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0}
# A row with this leverage is fitted exactly, so its residual says nothing about its variance.
_FULL_LEVERAGE = 1 - 1e-9
# A variance that is this small a share of the terms that cancelled in it keeps eight digits.
_MOST_CANCELLATION = 1e-8


def whitened(data: Dataset, family: Family, estimate: Estimate) -> tuple[Floats, Floats, Floats]:
    """The rows in coordinates where the information is the identity, and their unweighted terms."""
    assert estimate.root is not None
    design, root = data.design, data.design.working(estimate.root)
    require_memory(
        24 * len(root) * data.response.size, "This analysis", "Use fewer rows or columns."
    )
    _, residual, second = family.terms(
        data.predictor(design.working(estimate.coefficients)), data.response
    )
    rows = design.predict(root.reshape(-1, design.width))
    return rows.reshape(len(root), *data.response.shape), residual, second


@dataclass(frozen=True)
class Sandwich:
    training: Training
    data: Dataset
    family: Family
    estimate: Estimate
    kind: str
    sampled: bool

    def root(self) -> Floats:
        """Like the estimate's, for the robust covariance."""
        root, rows, shrinkage = self.estimate.root, self.training.rows, self.estimate.shrinkage
        assert root is not None
        if self._units <= len(root):
            raise OddsmithError(
                "Robust errors need more rows than coefficients. Use fewer columns."
            )
        if rows.cluster:
            scores = self._by_cluster(read_groups(rows.cluster))
        else:
            plain = not _POWERS[self.kind] and self.training.used.others is None
            scores = self._in_one_pass() if plain else self._by_row()
            if self.kind == "HC1":
                scores *= np.sqrt(self._units / (self._units - len(root)))
        if shrinkage:
            # The rows that separate have no residuals, so the prior's must keep those errors wide.
            prior = shrinkage.rows(self.data)
            own = _scores(*whitened(prior, self.family, self.estimate)[:2])
            scores = np.vstack([scores, own * shrinkage.row_weight / np.sqrt(2)])
        return np.tensordot(np.linalg.qr(scores, mode="r"), root, axes=1)

    @property
    def _units(self) -> float:
        copies = None if self.sampled else self.training.used.weight_values()
        return self.training.count if copies is None else float(copies.sum())

    def _in_one_pass(self) -> Floats:
        """From a Gram matrix, which copies no rows, unless that has too few digits."""
        assert self.estimate.root is not None
        design, family, sampled = self.data.design, self.family, self.sampled
        coefficients = design.working(self.estimate.coefficients)
        root = design.working(self.estimate.root).reshape(len(self.estimate.root), -1)

        def meat_of(batch: Dataset) -> Floats:
            return _meat(batch, family, coefficients, sampled)

        meat = self.data.total(meat_of, operator.add, coefficients.size**2)
        inner = root @ meat @ root.T
        sizes = (np.abs(root) @ np.sqrt(meat.diagonal())) ** 2
        if self.data.on_host and (inner.diagonal() < _MOST_CANCELLATION * sizes).any():
            return self._by_row()
        variances, axes = np.linalg.eigh(inner)
        return (axes * np.sqrt(np.maximum(variances, 0.0))).T

    def _by_row(self) -> Floats:
        rows, residual, second = whitened(self.data, self.family, self.estimate)
        used, origin = self.training.used, self.training.rows.target.origin
        owners = np.arange(len(second.T)) if origin is None or used.others is None else origin
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        copies = None if self.sampled else used.weight_values()
        if copies is None:
            copies = np.ones(len(starts))
        elif used.others is not None:  # A row with no trials has no place among the fitted.
            copies = copies[used.target.numbers() + used.others.numbers() > 0]
        scores = np.add.reduceat(_scores(rows, self.data.weighted(residual)), starts)
        if power := _POWERS[self.kind]:
            leverages = np.add.reduceat(
                self.data.weighted(second) * np.sum(rows**2, axis=0), starts
            )
            scores *= _inflation(leverages / copies, power, self.kind)[:, None]
        return scores / np.sqrt(copies)[:, None]

    def _by_cluster(self, clusters: Indices) -> Floats:
        rows, residual, second = whitened(self.data, self.family, self.estimate)
        order = np.argsort(clusters, kind="stable")
        starts = np.flatnonzero(np.diff(clusters[order], prepend=-1))
        if len(starts) < 2:
            raise OddsmithError("Clustered errors need two or more clusters. Check that column.")
        scores = np.add.reduceat(_scores(rows, self.data.weighted(residual))[order], starts)
        if not (power := _POWERS[self.kind]):
            freedom = (self._units - 1) / (self._units - len(rows)) if self.kind == "HC1" else 1.0
            return scores * np.sqrt(len(starts) / (len(starts) - 1) * freedom)
        weights = self.data.weighted(np.ones(len(clusters)))
        for place, members in enumerate(np.split(order, starts[1:])):
            own = rows[:, members]
            weighted, curved = own * weights[members], own * (weights * second)[members]
            # (I - H)**-power of the cluster's residuals, worked out among the coefficients.
            leverages, axes = np.linalg.eigh(curved @ own.T)
            safe = np.maximum(leverages, 1e-8)
            excess = axes * (_inflation(safe, power, self.kind) - 1) / safe @ axes.T
            scores[place] += weighted @ (excess @ (curved @ residual[members]) @ own)
        return scores


def _scores(rows: Floats, residual: Floats) -> Floats:
    return (rows * residual).reshape(len(rows), -1, residual.shape[-1]).sum(axis=1).T


def _meat(batch: Dataset, family: Family, coefficients: Floats, sampled: bool) -> Floats:
    """The sum of the outer products of the rows' scores."""
    residual = family.terms(batch.predictor(coefficients), batch.response)[1]
    xp = namespace(residual)

    def gram(products: Floats) -> Floats:
        weighted = batch.weighted(products)
        return to_host(batch.design.gram(batch.weighted(weighted) if sampled else weighted))

    if residual.ndim == 1:
        return gram(residual**2)
    blocks = np.empty((*coefficients.shape, *coefficients.shape))
    for one, other in combinations_with_replacement(range(len(coefficients)), 2):
        products = residual[one, :] * residual[other, :]
        # A Gram matrix takes no negative weights.
        block = gram(xp.clip(products, min=0.0)) - gram(xp.clip(-products, min=0.0))
        blocks[one, :, other] = blocks[other, :, one] = block
    return blocks.reshape(coefficients.size, -1)


def _inflation(leverages: Floats, power: float, kind: str) -> Floats:
    if leverages.max() > _FULL_LEVERAGE:
        raise OddsmithError(
            f"{kind} is undefined, as some row or cluster has a coefficient all to itself. Use "
            "covariance='HC1', or group rare levels."
        )
    return (1 - leverages) ** -power
