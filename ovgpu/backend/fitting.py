"""The library that fits support vector machines: cuML on a GPU, if it loads."""

from importlib import import_module
from typing import Any

from ovgpu.backend.arrays import GPU, Device


def _import_cuml(name: str) -> Any:
    """cuML's import takes CuPy off its memory pool, after which every temporary array would cost
    an allocation by the driver and a wait for the device."""
    cuda = GPU.xp.cuda
    allocator = cuda.get_allocator()
    try:
        return import_module(name)
    finally:
        cuda.set_allocator(allocator)


def fitting_device(device: Device) -> tuple[Device, str]:
    """Where fitting can run and, if that is not ``device``, a note that says why."""
    if device == "gpu":
        try:
            _import_cuml("cuml")
        except (ImportError, OSError, RuntimeError) as error:
            return "cpu", f"cuML does not load ({error}), so scikit-learn fits on the CPU"
    return device, ""


def library_estimator(device: Device, module: str, name: str, **parameters: Any) -> Any:
    """An estimator that both libraries have. It takes and gives NumPy arrays."""
    if device == "gpu":
        return getattr(_import_cuml(f"cuml.{module}"), name)(output_type="numpy", **parameters)
    return getattr(import_module(f"sklearn.{module}"), name)(**parameters)
