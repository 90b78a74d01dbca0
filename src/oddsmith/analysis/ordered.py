"""Moved."""

from oddsmith.analysis.ordinal import _ROUGH as _ROUGH  # noqa: I001  SHIM
from oddsmith.analysis.ordinal import level_risks as level_risks
from oddsmith.analysis.ordinal import with_cuts as with_cuts
from oddsmith.analysis.ordinal import proportional_odds_test as proportional_odds_test
from oddsmith.analysis.ordinal import _gain as _gain
from oddsmith.analysis.ordinal import _in_bands as _in_bands
from oddsmith.analysis.ordinal import _varying as _varying
