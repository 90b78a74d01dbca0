"""Moved."""

from oddsmith.glm.penalties.penalty import Penalty as Penalty
