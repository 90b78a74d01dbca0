"""SHIM: import oddsmith.fitting.fit. Tests patch this module, so it is that one."""

import sys

from oddsmith.fitting import fit
from oddsmith.fitting.fit import fit_rows as fit_rows  # noqa: F401, PLC0414, I001  SHIM

sys.modules[__name__] = fit
