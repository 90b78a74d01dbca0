"""Moved."""

from oddsmith.glm.fused import prepare as prepare
