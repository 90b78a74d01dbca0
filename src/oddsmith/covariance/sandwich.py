"""Sandwich covariances, with the conventions of R's sandwich package.

The unit is a row as the user gave it, with all its trials and any sampling weight. A frequency
weight is so many copies of that row.
"""

import operator
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from oddsmith.covariance.base import Covariance, Fitted
from oddsmith.covariance.forms import Uncertainty, kept
from oddsmith.covariance.scores import Meat, Whitening
from oddsmith.errors import OddsmithError
from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families import Family
from oddsmith.linalg.arrays import Floats, Indices, namespace, to_host
from oddsmith.solve.objective import MOST_FOR_A_MATRIX
from oddsmith.util.caching import cached_property

POWERS = {"HC2": 0.5, "HC3": 1.0}
"""These kinds divide a residual by this power of one less its leverage."""
# A row with this leverage is fitted exactly, so its residual says nothing about its variance.
_FULL_LEVERAGE = 1 - 1e-9
# A variance that is this small a share of the terms that cancelled in it keeps eight digits.
_MOST_CANCELLATION = 1e-8


class Sandwich(Covariance):
    """A design whose rows are not independent has only to give its own `meat`."""

    @staticmethod
    def applies(fitted: Fitted) -> bool:
        return fitted.robust is not None

    @cached_property
    def whitening(self) -> Whitening:
        whitening = Whitening.of(self.fitted.family, self.fitted.estimate)
        # Unless most coefficients are levels the result is a full square, and a Gram is quicker.
        is_square = whitening.rank <= min(4 * len(whitening.root), MOST_FOR_A_MATRIX)
        return whitening.all_shared() if is_square else whitening

    def uncertainty(self) -> Uncertainty:
        fitted, whitening = self.fitted, self.whitening
        if fitted.units <= whitening.rank:
            raise OddsmithError(
                "Robust errors need more rows than coefficients. Use fewer columns."
            )
        meat = self.meat()
        if prior := fitted.estimate.weak_prior:
            # The rows that separate have no residuals, so the prior's must keep those errors wide.
            # Each is half a row, whose square must count a half and not a quarter.
            scores = np.sqrt(2) * prior.scores(whitening.coefficients[..., prior.positions])
            root = whitening.root[..., prior.positions]
            meat += Meat.of(scores.reshape(len(scores), -1) @ root.reshape(len(root), -1).T)
        if fitted.basis is not None:
            return kept(meat.triangle @ whitening.root @ fitted.basis)
        return meat.between(whitening)

    @property
    def factor(self) -> float:
        """The small-sample correction, by which each score is multiplied."""
        spent = self.whitening.rank if self.fitted.robust == "HC1" else 0
        return float(np.sqrt(self.fitted.units / (self.fitted.units - spent)))

    def meat(self) -> Meat:
        fitted, whitening, factor = self.fitted, self.whitening, self.factor
        plain = fitted.robust not in POWERS and fitted.data.sample.copies is None
        if plain and whitening.diagonal is None and (root := self._from_gram()) is not None:
            return Meat(root * factor)
        by_row = partial(_by_row, whitening, str(fitted.robust), fitted.sampled, factor)
        return whitening.total(fitted.data, by_row, operator.add)

    def _from_gram(self) -> Floats | None:
        """A root of the meat by one Gram matrix, which is quick, or `None` if it lacks digits."""
        fitted, design = self.fitted, self.fitted.data.design
        coefficients = design.working(self.whitening.coefficients)
        root = design.working(self.whitening.root).reshape(-1, coefficients.size)
        of_batch = partial(_gram_of_scores, fitted.family, coefficients, fitted.sampled)
        gram = fitted.data.total(of_batch, operator.add, coefficients.size**2)
        inner = root @ gram @ root.T
        sizes = (np.abs(root) @ np.sqrt(gram.diagonal())) ** 2
        if (inner.diagonal() < _MOST_CANCELLATION * sizes).any():
            return None
        variances, axes = np.linalg.eigh(inner)
        return (axes * np.sqrt(np.maximum(variances, 0.0))).T


def _by_row(whitening: Whitening, kind: str, sampled: bool, factor: float, batch: Dataset) -> Meat:
    """The meat of a batch whose units are the user's rows, or its groups."""
    found, owners = whitening(batch), batch.owners
    begins = (
        np.ones(batch.design.rows, bool) if owners is None else np.diff(owners, prepend=-1) != 0
    )

    def by_owner(values: Floats) -> Floats:
        return values if owners is None else np.add.reduceat(values, np.flatnonzero(begins))

    copies = batch.weights if batch.copies is None else batch.copies
    copies = np.ones(begins.sum()) if sampled or copies is None else copies[begins]
    factors = factor * copies**-0.5
    if kind in POWERS:
        coefficients = batch.design.working(whitening.coefficients)
        if joint := whitening.family.joint_curvature(batch, coefficients):
            places, hessians = joint
            weights = batch.weighted(np.ones(batch.design.rows))[begins] / copies
            variances = _joint_variances(whitening, batch, found.rows, places)
            hessians = hessians * weights[:, None, None]
            found = found._replace(
                residual=_inflated(found.residual, places, hessians, variances, kind)
            )
        else:
            leverages = batch.weighted(found.curvature) * whitening.variances(batch, found.rows)
            factors *= inflation(by_owner(leverages) / copies, kind)
    if levels := whitening.levels(batch):
        levels = levels.times(batch.weighted(found.residual))
        levels = levels._replace(rows=begins.cumsum()[levels.rows] - 1).times(factors)
    return Meat.of(by_owner(found.scores(batch.weights)) * factors[:, None], levels)


def _joint_variances(whitening: Whitening, batch: Dataset, rows: Floats, places: Indices) -> Floats:
    """The covariance of each case's predictors, from the whitened rows."""
    own = rows.reshape(len(rows), -1).T[places]
    variances = own @ own.mT
    if levels := whitening.levels(batch):  # All of a case's predictors have the same level.
        of_levels = np.bincount(levels.rows, levels.values**2, batch.design.rows)
        variances += of_levels[places[:, 0], None, None]
    return variances


def _inflated(
    residual: Floats, places: Indices, hessians: Floats, variances: Floats, kind: str
) -> Floats:
    """Residuals under a power of `I - H`, where each case has several predictors.

    A case's hat matrix `H` is its Hessian times the covariance of its predictors. It has the
    eigenvalues of a symmetric matrix, in which the power is taken.
    """
    flat = np.append(residual, 0.0)  # The last stands for any predictor that a case lacks.
    own = flat[places][..., None]
    sizes, axes = np.linalg.eigh(hessians)
    root = axes * np.sqrt(np.maximum(sizes, 0.0))[:, None]
    leverages, axes = np.linalg.eigh(root.mT @ variances @ root)
    root, leverages = root @ axes, np.maximum(leverages, 1e-8)[..., None]
    excess = (inflation(leverages, kind) - 1) / leverages
    flat[places] = (own + root @ (excess * (root.mT @ variances @ own)))[..., 0]
    return flat[:-1].reshape(residual.shape)


def _gram_of_scores(family: Family, coefficients: Floats, sampled: bool, batch: Dataset) -> Floats:
    residual = family.loss_derivatives(batch.predictor(coefficients), batch.response)[1]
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


def inflation(leverages: Floats, kind: str) -> Floats:
    if leverages.max(initial=0.0) > _FULL_LEVERAGE:
        raise OddsmithError(
            f"{kind} is undefined, as some row or cluster has a coefficient all to itself. Use "
            "covariance='HC1', or group rare levels."
        )
    return (1 - leverages) ** -POWERS[kind]
