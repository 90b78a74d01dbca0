"""Moved."""

from oddsmith.linalg.sparse import Codes as Codes
