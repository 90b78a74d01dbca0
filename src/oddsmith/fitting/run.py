"""Moved."""

from oddsmith.fitting.fit import fit_rows as fit_rows
