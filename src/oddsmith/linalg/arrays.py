"""The array types that the package passes around, and the library that each array belongs to."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]


def namespace(array: Any) -> Any:
    """NumPy, or the array API of a library that keeps its arrays on a device."""
    if isinstance(array, (np.ndarray, np.generic, float)):
        return np
    from array_api_compat import array_namespace

    return array_namespace(array)


def beside(array: Any, values: Any) -> Any:
    """Move `values` from the host to the device that holds `array`."""
    if isinstance(array, np.ndarray) or (xp := namespace(array)) is np:
        return values
    # PyTorch warns of a host array that cannot be written to.
    values = np.require(values, None, ["C", "W"]) if isinstance(values, np.ndarray) else values
    return xp.asarray(values, device=array.device)


def to_host(array: Any) -> Any:
    """As a NumPy array. This waits for the device, so a pass does it only once."""
    if namespace(array) is np:
        return array
    if hasattr(array, "cpu"):
        return array.detach().cpu().numpy()
    return array.get() if hasattr(array, "get") else np.from_dlpack(array, device="cpu").copy()


def is_device_array(X: Any) -> bool:
    """A PyTorch tensor, a CuPy array, or any other of the array API standard but NumPy's own."""
    return not isinstance(X, np.ndarray) and hasattr(X, "__dlpack__") and hasattr(X, "device")


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


NOTHING, NO_INDICES = np.empty(0), np.empty(0, np.int64)
"""What a kernel takes in place of `None`."""


def for_kernel(values: Floats | None) -> Floats:
    return NOTHING if values is None else np.ascontiguousarray(values, np.float64)


def indices_for_kernel(values: Indices | None) -> Indices:
    return NO_INDICES if values is None else np.ascontiguousarray(values, np.int64)
