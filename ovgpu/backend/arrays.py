"""The two sets of array libraries, each imported on first use."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = Any
"""A NumPy or a CuPy array."""
Device = Literal["cpu", "gpu"]


@dataclass(frozen=True)
class Backend:
    """Libraries that share one interface and work on one device's arrays."""

    device: Device
    _numpy: str
    _scipy: str
    _skimage: str

    @property
    def is_gpu(self) -> bool:
        return self.device == "gpu"

    @property
    def xp(self) -> Any:
        """NumPy or CuPy. ``xp.asarray`` moves a host array to this device."""
        return import_module(self._numpy)

    @property
    def cupyx(self) -> Any:
        """CuPy's extensions, which only a GPU has."""
        return import_module("cupyx")

    @property
    def ndimage(self) -> Any:
        return import_module(f"{self._scipy}.ndimage")

    @property
    def fft(self) -> Any:
        return import_module(f"{self._scipy}.fft")

    def skimage(self, module: str) -> Any:
        """A module of scikit-image or cuCIM, such as ``"morphology"``."""
        return import_module(f"{self._skimage}.{module}")

    def trim_memory(self, most_bytes: int) -> None:
        """Hand CuPy's spare blocks back if it holds more than this: other workers share the GPU."""
        if self.is_gpu and (pool := self.xp.get_default_memory_pool()).total_bytes() > most_bytes:
            pool.free_all_blocks()

    def synchronise(self) -> None:
        """Wait until the device has done all that is queued."""
        if self.is_gpu:
            self.xp.cuda.runtime.deviceSynchronize()


CPU = Backend("cpu", "numpy", "scipy", "skimage")
GPU = Backend("gpu", "cupy", "cupyx.scipy", "cucim.skimage")


def get_backend(device: Device) -> Backend:
    return GPU if device == "gpu" else CPU


def backend_of(array: Array) -> Backend:
    return GPU if hasattr(array, "__cuda_array_interface__") else CPU


def to_host(array: Array) -> NDArray[Any]:
    """The array in host memory. On a GPU this waits for the device."""
    return array.get() if backend_of(array).is_gpu else np.asarray(array)
