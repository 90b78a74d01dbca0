"""SHIM: use `oddsmith.report.tables.excel`. A test patches this module's limits."""

import sys

from oddsmith.report.tables import excel
from oddsmith.report.tables.excel import write_workbook as write_workbook  # noqa: F401, PLC0414, I001  SHIM

sys.modules[__name__] = excel
