"""What is added to the summed loss, and the bounds on the coefficients."""

from oddsmith.glm.penalties.elastic_net import ElasticNet
from oddsmith.glm.penalties.penalty import Penalty

__all__ = ["ElasticNet", "Penalty"]
