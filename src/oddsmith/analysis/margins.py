"""Moved."""

from oddsmith.analysis.marginal_effects import Scale as Scale  # noqa: I001  SHIM
from oddsmith.analysis.marginal_effects import _ROUNDING as _ROUNDING
from oddsmith.analysis.marginal_effects import marginal_effects as marginal_effects
from oddsmith.analysis.marginal_effects import _completed as _completed
from oddsmith.analysis.marginal_effects import _between_groups as _between_groups
from oddsmith.analysis.marginal_effects import _Name as _Name
from oddsmith.analysis.marginal_effects import _Prediction as _Prediction
from oddsmith.analysis.marginal_effects import _Changes as _Changes
from oddsmith.analysis.marginal_effects import _Effect as _Effect
from oddsmith.analysis.marginal_effects import _of_covariates as _of_covariates
from oddsmith.analysis.marginal_effects import _Pulls as _Pulls
from oddsmith.analysis.marginal_effects import _value_in_each_bin as _value_in_each_bin
from oddsmith.analysis.marginal_effects import _predicted as _predicted
