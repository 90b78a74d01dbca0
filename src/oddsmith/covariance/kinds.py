"""Which kind of covariance a fit gets."""

from dataclasses import replace

from oddsmith.covariance.base import Covariance, Fitted, ModelBased
from oddsmith.covariance.cluster import Cluster
from oddsmith.covariance.sandwich import POWERS, Sandwich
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
    is_by_group = fitted.family.unit == "group" and fitted.data.sample.clusters is None
    if is_by_group and fitted.robust in POWERS:  # Only a whole group has a leverage.
        data = fitted.data.redesigned(lambda part: replace(part, clusters=part.links))
        fitted = replace(fitted, data=data)
    return next(kind(fitted) for kind in _KINDS if kind.applies(fitted))
