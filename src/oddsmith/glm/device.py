"""The rows of a fit that stay on a GPU. The families and the solver are as on the host."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, ClassVar

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.glm.dataset import Dataset, Result
from oddsmith.glm.stream import Lazy, Stream, Totals
from oddsmith.linalg.arrays import beside, namespace, to_host
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.util.caching import cached_property
from oddsmith.util.memory import require_memory

# A float64 copy of a batch takes this share of the device. Smaller ones leave a large GPU waiting
# for Python. Free memory is not the measure, as a fit's last digits would then depend on it.
_BATCH_SHARE = 1 / 64
_USUAL_MEMORY = 2**34
_SAMPLE_ENTRIES = 2**21


@dataclass(frozen=True)
class DeviceDataset(Dataset):
    """Its response, weights and offset are float64 arrays on the same device as its design."""

    on_host: ClassVar[bool] = False

    @property
    def is_one_batch(self) -> bool:
        return self.is_batch

    def each(self, function: Callable[[Dataset], Result], result_size: int = 0) -> Iterator[Result]:
        return map(function, self.batches)

    def to_host(self) -> Dataset:
        dense = self.design.dense
        block = Dense(to_host(dense.about(None).loaded().values), dense.intercept, dense.center)
        return _placed(self, Dataset, Design(block, (), self.design.positions), np.asarray)

    def hosted(self) -> Stream:
        step = self.design.stored // _SAMPLE_ENTRIES | 1
        sample = self.take(slice(None, None, step)).to_host()
        sample = sample.reweighted(lambda rows: np.full(rows.design.rows, 1.0 * step))
        batches: Any = Lazy(lambda of, merge: self.total(lambda batch: of(batch.to_host()), merge))
        return Stream(batches, sample, self.design.rows, Totals.of(self))

    @cached_property
    def _batches(self) -> list[Dataset]:
        return self.cut(max(_batch_entries(self.response) // max(self.shape), 1))


def _batch_entries(array: Any) -> int:
    if getattr(array, "is_cuda", False):
        memory = import_module("torch").cuda.get_device_properties(array.device).total_memory
    else:
        _, memory = getattr(array.device, "mem_info", (0, _USUAL_MEMORY))
    return int(_BATCH_SHARE * memory / 8)


def _placed(
    rows: Dataset, kind: type[Dataset], design: Design, put: Callable[[Any], Any]
) -> Dataset:
    placed: dict[str, Any] = rows.__getstate__() | {"design": design}
    for name in "response", "weights", "offset":
        if (values := placed[name]) is not None:
            there = put(np.require(to_host(values), None, ["C", "W"]))  # Flags cross as bytes.
            placed[name] = namespace(there).astype(there, namespace(there).float64, copy=False)
    return kind(**placed)


def selected(device: str | None) -> AbstractContextManager[Any]:
    """CuPy computes on its current GPU, so that is changed for a while, and changed back."""
    library: Any = _library_for(device) if device else None
    is_cupy = library and library.__name__ == "cupy"
    return library.cuda.Device(_number(str(device))) if is_cupy else nullcontext()


def uploader(device: str) -> Callable[[Any], Any]:
    """A function that puts a host array on the GPU."""
    if not (library := _library_for(device)):
        raise OddsmithError(
            f"No GPU {device!r} was found. It takes one, and PyTorch or CuPy built for CUDA. To "
            "fit on the CPU, leave device= out."
        )
    return library.asarray if library.__name__ == "cupy" else partial(library.tensor, device=device)


def _number(device: str) -> int:
    return int(device.partition(":")[2] or 0)


def _library_for(device: str) -> Any:
    number = _number(device)
    if find_spec("torch") and number < (torch := import_module("torch")).cuda.device_count():
        return torch
    cupy = import_module("cupy") if find_spec("cupy") else None
    found = cupy and cupy.cuda.is_available() and number < cupy.cuda.runtime.getDeviceCount()
    return cupy if found else None


def moved(data: Dataset, device: str | None) -> Dataset:
    """Put rows on a GPU. A design that is not there is copied, with categories as indicators."""
    design, dense = data.design, data.design.dense
    if dense.on_device:
        if device and not str(dense.values.device).lower().lstrip("<").startswith(device[:3]):
            raise OddsmithError(
                f"X is on {dense.values.device}, not {device}. Move it, or leave device= out."
            )
        return _placed(data, DeviceDataset, design, partial(beside, dense.values))
    upload = uploader(str(device))
    if design.others or dense.chosen_rows is not None or dense.columns is not None:
        require_memory(
            16 * design.rows * design.width, "A dense copy for the device", "Fit on the host."
        )
        values = design.uncentered().array()[:, design.intercept :]
    else:
        values = dense.values if min(dense.values.strides) > 0 else dense.values.copy()
    with selected(device):
        there = Design(Dense(upload(values), design.intercept), (), design.positions)
        return _placed(data, DeviceDataset, there.centered(design.center), upload)
