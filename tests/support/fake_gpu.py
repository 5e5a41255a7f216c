"""CuPy, cupyx and cuCIM without a device: names and signatures are checked against the real
packages, then NumPy, SciPy or scikit-image does the work on strict arrays."""

from functools import partial
from importlib import import_module
from types import ModuleType, SimpleNamespace

import numpy as np

from tests.support.host_kernels import HostModule
from tests.support.reference import check_call, real_module
from tests.support.strict_array import StrictArray, on_device, traffic, unwrap, uploaded, wrap

TWINS = {"cupy": "numpy", "cupyx.scipy": "scipy", "cucim.skimage": "skimage"}
UFUNC_METHODS = {
    "add": ("at", "reduce", "accumulate", "reduceat"),
    "multiply": ("reduce", "accumulate"),
    "maximum": ("at", "reduce"),
    "minimum": ("at", "reduce"),
}
ATOMIC_TYPES = tuple(map(np.dtype, ("int32", "uint32", "uint64", "float32", "float64")))


class FakeUfunc:
    def __init__(self, host):
        self.host = host

    def __call__(self, *arguments, **keywords):
        if set(keywords) - {"out", "dtype", "casting"}:
            raise TypeError(f"CuPy's ufuncs take no {set(keywords)}")
        if any(isinstance(argument, list | tuple) for argument in arguments):
            raise TypeError("Unsupported type <class 'list'> among device arrays")
        return on_device(self.host, self.host.__name__, arguments, keywords)

    def __getattr__(self, name):
        if name not in (*UFUNC_METHODS.get(self.host.__name__, ()), "outer"):
            raise NotImplementedError(f"CuPy has no {self.host.__name__}.{name}")

        def method(*arguments, **keywords):
            if name == "at" and arguments[0].dtype not in ATOMIC_TYPES:
                raise TypeError(f"CuPy has no atomic {self.host.__name__} of {arguments[0].dtype}")
            return on_device(getattr(self.host, name), name, arguments, keywords)

        return method


class FakeModule:
    def __init__(self, name):
        prefix = next(p for p in sorted(TWINS, reverse=True) if name.startswith(p))
        self.name = name
        self.twin = import_module(TWINS[prefix] + name.removeprefix(prefix))

    def __getattr__(self, name):
        real, host = getattr(real_module(self.name), name), getattr(self.twin, name)
        if isinstance(host, ModuleType):
            return FakeModule(f"{self.name}.{name}")
        if isinstance(host, np.ufunc):
            return FakeUfunc(host)
        if isinstance(host, type) or not callable(host):
            return host

        def function(*arguments, **keywords):
            check_call(real, arguments, keywords)
            if name == "gaussian":  # it uploads its weights for each axis
                traffic["uploads"] += 2
            if name in ("erosion", "dilation"):
                image, footprint = arguments
                if isinstance(footprint, tuple):  # cuCIM alone takes a box's shape
                    arguments = image, wrap(np.ones(footprint, bool))
                else:
                    traffic["waits"] += 2
            return on_device(host, name, arguments, keywords)

        return function


class FakeCupy(FakeModule):
    ndarray = StrictArray

    def __init__(self, sanitizer):
        super().__init__("cupy")
        self.RawModule = partial(HostModule, sanitizer)
        self.allocator = "pool"
        self.cuda = SimpleNamespace(
            get_allocator=lambda: self.allocator,
            set_allocator=partial(setattr, self, "allocator"),
            runtime=SimpleNamespace(
                deviceSynchronize=lambda: traffic.update(["waits"]),
                getDeviceProperties=lambda _: {"name": b"host stand-in"},
            ),
        )

    def get_default_memory_pool(self):
        return SimpleNamespace(total_bytes=lambda: 0, free_all_blocks=lambda: None)

    def asarray(self, values, dtype=None, order=None):
        if isinstance(values, StrictArray):
            return wrap(np.asarray(values.host, dtype, order))
        traffic["uploads"] += not (isinstance(values, np.ndarray) and values.ndim)  # or `unwrap`
        array = np.array(unwrap(values, allow_host=True), dtype, order=order or "K")
        if array.dtype.kind not in "biufc":
            raise ValueError(f"Unsupported dtype {array.dtype}")
        return wrap(array)

    def array(self, values, dtype=None):
        return self.asarray(values, dtype).copy()

    def asnumpy(self, values):
        return values.get()

    def empty(self, shape, dtype=float):
        return wrap(empty_pinned(shape, dtype))

    def empty_like(self, array, dtype=None):
        return self.empty(array.shape, dtype or array.dtype)


def empty_pinned(*arguments):
    check_call(real_module("cupyx").empty_pinned, arguments, {})
    array = np.empty(*arguments)
    array.reshape(-1).view(np.uint8)[:] = 1 if array.dtype == bool else 0xAB
    return array


def install(monkeypatch, sanitizer):
    """Make `ovgpu.backend.GPU` work on this machine until the test ends."""
    real_module("cupy")
    cupy = FakeCupy(sanitizer)

    def find(name):
        if name == "cupy":
            return cupy
        if name == "cupyx":
            return SimpleNamespace(empty_pinned=empty_pinned)
        return FakeModule(name) if name.startswith(tuple(TWINS)) else import_module(name)

    monkeypatch.setattr("ovgpu.backend.arrays.import_module", find)
    monkeypatch.setattr("ovgpu.backend.devices._count_gpus", lambda: (1, ""))
    traffic.clear()
    uploaded.clear()
