"""Fitted arrays: checked when they are read, and uploaded once."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, Backend


class Arrays(dict[str, NDArray[Any]]):
    """Named host arrays that remember their copies on a device."""

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        super().__init__({name: np.array(array, order="C") for name, array in arrays.items()})
        self._copies: dict[str, dict[str, Array]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Arrays, (dict(self),)

    def on(self, backend: Backend) -> dict[str, Array]:
        if backend.device not in self._copies:
            self._copies[backend.device] = {k: backend.xp.asarray(v) for k, v in self.items()}
        return self._copies[backend.device]

    def check(self, shapes: Mapping[str, str], **sizes: int) -> None:
        """Raise unless the arrays are finite and have ``shapes``, written a letter an axis."""
        if set(self) != set(shapes):
            raise ValueError(f"expected the arrays {sorted(shapes)}")
        for name, axes in shapes.items():
            shape = self[name].shape
            if shape != tuple(sizes.setdefault(a, n) for a, n in zip(axes, shape, strict=True)):
                raise ValueError(f"the array {name!r} has the wrong shape")
            if not np.isfinite(self[name]).all():
                raise ValueError(f"the array {name!r} is not finite")
