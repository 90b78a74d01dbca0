"""Moved."""

from oddsmith.analysis.odds_ratios import _MOST_REFITS as _MOST_REFITS  # noqa: I001  SHIM
from oddsmith.analysis.odds_ratios import _MOST_SUBGROUPS as _MOST_SUBGROUPS
from oddsmith.analysis.odds_ratios import _MOST_TRENDING as _MOST_TRENDING
from oddsmith.analysis.odds_ratios import effects_table as effects_table
from oddsmith.analysis.odds_ratios import ratios_table as ratios_table
from oddsmith.analysis.odds_ratios import _as_ratios as _as_ratios
from oddsmith.analysis.odds_ratios import as_odds_ratios as as_odds_ratios
from oddsmith.analysis.odds_ratios import penalised_intervals as penalised_intervals
from oddsmith.analysis.odds_ratios import _named as _named
from oddsmith.analysis.odds_ratios import _plain as _plain
from oddsmith.analysis.odds_ratios import _by_quantity as _by_quantity
from oddsmith.analysis.odds_ratios import _alone as _alone
from oddsmith.analysis.odds_ratios import _crude as _crude
from oddsmith.analysis.odds_ratios import _counts as _counts
from oddsmith.analysis.odds_ratios import _trends as _trends
from oddsmith.analysis.odds_ratios import _ranks as _ranks
from oddsmith.analysis.odds_ratios import _by_subgroup as _by_subgroup
from oddsmith.analysis.odds_ratios import _as_factor as _as_factor
from oddsmith.analysis.odds_ratios import _counts_within as _counts_within
