"""A host array that refuses what a CuPy array refuses, and counts what would cost time."""

import zlib
from collections import Counter

import numpy as np

from tests.support.reference import check_call, real_module

traffic = Counter()
"""launches (kernels and library calls), uploads, downloads, and waits for the device."""
uploaded = []
"""The size and checksum of each upload."""

# cuSOLVER does not promise to return before its work is done, so its calls count too.
WAITING = Counter(
    ["nonzero", "flatnonzero", "argwhere", "unique", "label", "histogram", "eigh", "inv"],
    bincount=2,
)


def unwrap(value, *, allow_host=False):
    if isinstance(value, StrictArray):
        return value.host
    if isinstance(value, np.ndarray) and value.ndim:
        if not allow_host:
            raise TypeError("Unsupported type <class 'numpy.ndarray'> among device arrays")
        traffic["uploads"] += 1
        uploaded.append((value.nbytes, zlib.crc32(np.ascontiguousarray(value))))
    if type(value) in (list, tuple):
        return type(value)(unwrap(item, allow_host=allow_host) for item in value)
    if isinstance(value, slice):
        return slice(*(unwrap(end) for end in (value.start, value.stop, value.step)))
    return value


def wrap(value):
    if isinstance(value, np.ndarray | np.generic):
        return StrictArray(np.asarray(value))
    if isinstance(value, list):
        return [wrap(item) for item in value]
    if isinstance(value, tuple):
        return tuple(wrap(item) for item in value)
    if isinstance(value, dict):
        return {key: wrap(item) for key, item in value.items()}
    return value


def on_device(function, name, arguments, keywords):
    """Call a host function as its twin on the device would run."""
    traffic["launches"] += 1
    traffic["waits"] += WAITING[name]
    with np.errstate(all="ignore"):
        keywords = {k: unwrap(v) for k, v in keywords.items()}
        return wrap(function(*unwrap(arguments), **keywords))


class StrictArray:
    __array_ufunc__ = None
    __cuda_array_interface__ = None
    __hash__ = None

    def __init__(self, host):
        self.host = host

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Use `.get()`.")

    def __repr__(self):
        return f"StrictArray({self.host!r})"

    def get(self, **_):
        traffic.update(("downloads", "waits"))
        return self.host.copy()

    def __getattr__(self, name):
        if name.startswith("__") or name == "host":
            raise AttributeError(name)
        real, member = getattr(real_module("cupy").ndarray, name), getattr(self.host, name)
        if not callable(member):
            return wrap(member) if isinstance(member, np.ndarray) else member

        def method(*arguments, **keywords):
            check_call(real, (self, *arguments), keywords)
            if name in ("item", "tolist", "tobytes"):
                return getattr(self.get(), name)(*arguments)
            return on_device(member, name, arguments, keywords)

        return method

    def _index(self, index):
        parts = index if isinstance(index, tuple) else (index,)
        parts = unwrap(
            tuple(np.array(p) if isinstance(p, list) else p for p in parts), allow_host=True
        )
        traffic["waits"] += any(getattr(part, "dtype", None) == np.bool_ for part in parts)
        return parts

    def __getitem__(self, index):
        parts = index if isinstance(index, tuple) else (index,)
        traffic["launches"] += any(isinstance(p, StrictArray | np.ndarray | list) for p in parts)
        return wrap(self.host[self._index(index)])

    def __setitem__(self, index, value):
        if isinstance(value, list):
            raise TypeError("a list cannot be assigned into a device array")
        traffic["launches"] += 1
        self.host[self._index(index)] = unwrap(value)

    def __len__(self):
        return len(self.host)

    def __iter__(self):
        return (self[i] for i in range(len(self)))


def _operator(name):
    def operator(self, *others):
        if any(isinstance(other, list | tuple) for other in others):
            raise TypeError("Unsupported type <class 'list'> among device arrays")
        return on_device(getattr(self.host, name), name, others, {})

    return operator


for _name in "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split():  # noqa: SIM905
    for _form in (f"__{_name}__", f"__r{_name}__", f"__i{_name}__"):
        setattr(StrictArray, _form, _operator(_form))
for _name in ("lt", "le", "eq", "ne", "gt", "ge", "neg", "pos", "abs", "invert"):
    setattr(StrictArray, f"__{_name}__", _operator(f"__{_name}__"))
for _kind in (bool, int, float):
    setattr(StrictArray, f"__{_kind.__name__}__", lambda self, kind=_kind: kind(self.get()))
