"""Moved."""

from oddsmith.glm.device import DeviceDataset as DeviceDataset  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.glm.device import moved as moved  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.glm.device import selected as selected  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.glm.device import uploader as uploader  # noqa: F401, PLC0414, I001  SHIM
__import__("sys").modules[__name__] = __import__("sys").modules["oddsmith.glm.device"]  # SHIM
