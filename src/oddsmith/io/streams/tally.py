"""Moved."""

from oddsmith.io.columns.tally import Tally as Tally  # SHIM
from oddsmith.io.columns.tally import places_among as places_among  # SHIM
