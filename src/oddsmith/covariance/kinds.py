"""Which kind of covariance a fit gets."""

from oddsmith.covariance.base import Covariance, Fitted
from oddsmith.covariance.cluster import Cluster
from oddsmith.covariance.model_based import ModelBased
from oddsmith.covariance.sandwich import Sandwich
from oddsmith.covariance.survey import Clustered, Stratified, Unstratified

_KINDS: tuple[type[Covariance], ...] = (
    Stratified,
    Unstratified,
    Clustered,
    Cluster,
    Sandwich,
    ModelBased,
)
"""The first that applies is used."""


def covariance_for(fitted: Fitted) -> Covariance:
    return next(kind(fitted) for kind in _KINDS if kind.applies(fitted))
