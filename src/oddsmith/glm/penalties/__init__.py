"""What is added to the summed loss, and the bounds on the coefficients: a file each."""

from oddsmith.glm.penalties.elastic_net import ElasticNet
from oddsmith.glm.penalties.ridge import Penalty

__all__ = ["ElasticNet", "Penalty"]
