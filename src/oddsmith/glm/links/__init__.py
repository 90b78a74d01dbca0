"""How a linear predictor becomes a mean: a file for each link, and an entry in `LINKS`."""

from oddsmith.glm.links.base import Link
from oddsmith.glm.links.cloglog import ComplementaryLogLog
from oddsmith.glm.links.identity import Identity
from oddsmith.glm.links.log import Log
from oddsmith.glm.links.logit import Logit
from oddsmith.glm.links.probit import Probit

__all__ = ["LINKS", "Link"]

LINKS: dict[str, Link] = {
    link.name: link for link in (Logit(), Probit(), ComplementaryLogLog(), Log(), Identity())
}
