"""Moved."""

from oddsmith.glm.families.grouped import in_groups as in_groups
from oddsmith.glm.families.grouped import predicted as predicted
