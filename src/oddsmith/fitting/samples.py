"""SHIM: import oddsmith.fitting.first_pass. Tests patch this module, so it is that one."""

import sys

from oddsmith.fitting import first_pass

sys.modules[__name__] = first_pass
