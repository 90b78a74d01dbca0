"""Moved."""

from oddsmith.analysis.description import _QUARTILES as _QUARTILES
from oddsmith.analysis.description import Makeup as Makeup
from oddsmith.analysis.description import level_names as level_names
from oddsmith.analysis.description import makeup_of as makeup_of
