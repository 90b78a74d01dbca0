"""Several classes in no order, each with a score of its own."""

from typing import Any

import numpy as np
from scipy.special import logit

from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families.base import ClassFamily
from oddsmith.glm.links.logit import Logit
from oddsmith.linalg.arrays import Floats, Indices, namespace
from oddsmith.util.memory import require_memory

_TIE = 1e-9


class Multinomial(ClassFamily):
    """Its link is the logit of each class against another."""

    name, unit, link = "multinomial", "row", Logit()
    has_event, by_class, compiles = False, True, False

    @staticmethod
    def loss_derivatives(predictor: Any, response: Any) -> tuple[Any, Any, Any]:
        """The curvature is the matrix `diag(p) - p p'`, so the probabilities `p` stand for it."""
        xp = namespace(predictor)
        shifted = predictor - xp.max(predictor, axis=0)
        shares = xp.exp(shifted)
        total = xp.sum(shares, axis=0)
        shares /= total
        return xp.log(total) - xp.sum(response * shifted, axis=0), shares - response, shares

    def has_kernel(self, batch: Dataset) -> bool:
        """It has one of its own, for rows that are each of one class."""
        return batch.design.dense.compiled and batch.response.dtype == bool

    def diagonal(self, coupling: Floats) -> Floats:
        return coupling * (1.0 - coupling)

    def joint_curvature(self, batch: Dataset, coefficients: Floats) -> tuple[Indices, Floats]:
        predictor = batch.predictor(coefficients)
        places = np.arange(predictor.size).reshape(predictor.shape)
        return places.T, self.mean_slopes(predictor).transpose(2, 0, 1)

    def predictor_at(self, mean: Any) -> Any:
        return np.log(mean) - np.log(mean).mean()

    def mean(self, predictor: Any) -> Any:
        return self.loss_derivatives(predictor, 0.0 * predictor)[2]

    def mean_slopes(self, predictor: Floats) -> Floats:
        shares = self.mean(predictor)
        return shares[:, None] * (np.eye(len(shares))[..., None] - shares)

    def interval_scale(self, predictor: Floats) -> tuple[Floats, Floats]:
        """The log odds of one class rise with its own score, and fall with the others' mean."""
        shares = self.mean(predictor)
        slopes = -shares / np.maximum(1 - shares, 1e-300)[:, None]
        slopes[np.diag_indices(len(shares))] = 1.0
        return logit(shares), slopes

    def response(self, places: Indices, classes: int, event: int) -> Any:
        require_memory(len(places) * classes, "The target", "Group the rarer classes.")
        return places == np.arange(classes)[:, None]

    def places(self, response: Floats, event: int) -> Indices:
        return response.argmax(axis=0)

    def members(self, response: Any) -> Any:
        return 1.0 * response

    def scores(self, predictor: Any) -> Any:
        return predictor

    def released(self, predictor: Floats, response: Floats, change: Floats) -> Floats:
        shares = self.mean(predictor)
        return ((shares * change).sum(axis=0) - change) * (shares > 0)

    def probabilities(self, predictor: Any, event: int) -> Any:
        return self.mean(predictor).T

    def log_probabilities(self, predictor: Any, event: int) -> Any:
        xp = namespace(predictor)
        shifted = predictor - xp.max(predictor, axis=0)
        return (shifted - xp.log(xp.sum(xp.exp(shifted), axis=0))).T

    def predicted(self, predictor: Any, event: int, threshold: float) -> Any:
        """The likeliest class. Where only rounding tells some apart, it is the first of them."""
        xp = namespace(predictor)
        is_best = predictor >= xp.max(predictor, axis=0) - _TIE
        return xp.argmax(xp.astype(is_best, xp.int8), axis=0)
