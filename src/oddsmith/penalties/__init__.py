"""What is added to the summed loss, and the bounds on the coefficients: a file each."""

from oddsmith.penalties.elastic_net import ElasticNet
from oddsmith.penalties.ridge import Penalty

__all__ = ["ElasticNet", "Penalty"]
