"""Which device to use, and why."""

import gc
import os
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from ovgpu.backend.arrays import GPU, Device
from ovgpu.errors import OvgpuError

DeviceRequest = Literal["auto", "cpu", "gpu"]
# Linux and WSL. Looking here first spares a machine without a GPU the import of CuPy.
_DRIVER_NODES = (Path("/dev/nvidiactl"), Path("/dev/dxg"))
_INSTALL = "install the `cuda12` or `cuda13` extra that matches the driver"


@dataclass(frozen=True)
class DeviceChoice:
    device: Device
    gpus: int
    reason: str


def _count_gpus() -> tuple[int, str]:
    """The usable GPUs or, if none, the reason. Creates no CUDA context."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        return 0, "CUDA_VISIBLE_DEVICES hides every GPU"
    if not any(node.exists() for node in _DRIVER_NODES):
        return 0, "no GPU found"
    if find_spec("cupy") is None:
        return 0, f"a GPU is present but CuPy is not: {_INSTALL}"
    try:
        count = GPU.xp.cuda.runtime.getDeviceCount()
    except (ImportError, RuntimeError) as error:
        return 0, f"CuPy finds no usable GPU ({str(error).strip().splitlines()[0]})"
    if find_spec("cucim") is None:
        return 0, f"a GPU is present but cuCIM is not: {_INSTALL}"
    return count, "no GPU found"


def choose_device(request: DeviceRequest) -> DeviceChoice:
    """Resolve ``--device``. Asking for a GPU where none is usable is an error."""
    if request == "cpu":
        return DeviceChoice("cpu", 0, "as asked")
    if request not in ("auto", "gpu"):
        raise OvgpuError(f"the device is auto, cpu or gpu, not {request!r}")
    count, obstacle = _count_gpus()
    if count:
        return DeviceChoice("gpu", count, f"{count} GPU{'s' * (count > 1)} found")
    if request == "gpu":
        raise OvgpuError(f"--device gpu: {obstacle}. Use --device cpu to run without one.")
    return DeviceChoice("cpu", 0, obstacle)


def gpu_names() -> list[str]:
    devices = range(_count_gpus()[0])
    return [GPU.xp.cuda.runtime.getDeviceProperties(i)["name"].decode() for i in devices]


def reset_gpu() -> bool:
    """Free the memory that a failed call left behind, and say whether the GPU is still usable.

    After an error in a kernel, CUDA fails every later call of the process, and so this one.
    """
    gc.collect()  # The error's traceback may hold arrays.
    try:
        GPU.synchronise()
        GPU.xp.get_default_memory_pool().free_all_blocks()
    except Exception:
        return False
    return True
