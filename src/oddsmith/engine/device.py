"""Rows that stay on a device. The families and the solver are the same as on the host."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any, ClassVar

import numpy as np

from oddsmith.caching import cached_property
from oddsmith.design.dense import Dense
from oddsmith.design.device import DeviceDense
from oddsmith.design.matrix import Design
from oddsmith.engine.dataset import Dataset, Result
from oddsmith.errors import OddsmithError
from oddsmith.memory import require_memory

# A batch's float64 copies then take a few hundred megabytes, and still keep a GPU busy.
_BATCH_ENTRIES = 2**25


@dataclass(frozen=True)
class DeviceDataset(Dataset):
    """Its response, weights and offset are float64 arrays on the same device as its design."""

    on_host: ClassVar[bool] = False

    @property
    def is_one_batch(self) -> bool:
        return self.is_batch

    def each(self, function: Callable[[Dataset], Result], result_size: int = 0) -> Iterator[Result]:
        return map(function, self.batches)

    @cached_property
    def _batches(self) -> list[Dataset]:
        return self.cut(max(_BATCH_ENTRIES // max(self.shape), 1))


def uploader(device: str) -> Callable[[Any], Any]:
    """A function that puts a host array on the GPU, by whichever library can reach it."""
    number = int(device.partition(":")[2] or 0)
    if find_spec("torch") and number < (torch := import_module("torch")).cuda.device_count():
        return lambda array: torch.tensor(array, device=device)
    cupy = import_module("cupy") if find_spec("cupy") else None
    if cupy and cupy.cuda.is_available() and number < cupy.cuda.runtime.getDeviceCount():
        cupy.cuda.Device(number).use()
        return cupy.asarray
    raise OddsmithError(
        f"No GPU {device!r} was found. It takes one, and PyTorch or CuPy built for CUDA. To fit on "
        "the CPU, leave device out."
    )


def moved(data: Dataset, device: str | None) -> Dataset:
    """A copy of host rows on a GPU, with any categories as indicators."""
    upload, design, dense = uploader(str(device)), data.design, data.design.dense
    if isinstance(dense, Dense) and not design.others and dense.chosen_rows is None:
        block = DeviceDense(
            upload(dense.values if min(dense.values.strides) > 0 else dense.values.copy()),
            dense.intercept,
            dense.center,
        )
    else:
        require_memory(
            16 * design.rows * design.width, "A dense copy for the device", "Fit on the host."
        )
        values = design.uncentered().array()[:, design.intercept :]
        block = DeviceDense(upload(values), design.intercept, design.center[design.intercept :])
    response, weights, offset = (
        None if each is None else upload(np.array(each, np.float64))
        for each in (data.response, data.weights, data.offset)
    )
    assert response is not None
    labels = data.clusters, data.groups, data.cases, data.owners
    design = Design(block, (), design.positions)
    return DeviceDataset(design, response, weights, offset, 1, False, *labels)
