"""Moved."""

from oddsmith.linalg.matrix import Block as Block
