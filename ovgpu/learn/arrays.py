"""Fitted arrays: checked when they are read, and uploaded once."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array
from ovgpu.backend.transfer import constant


class Arrays(dict[str, NDArray[Any]]):
    """Named host arrays that never change."""

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        super().__init__({name: np.array(array, order="C") for name, array in arrays.items()})

    def beside(self, like: Array) -> dict[str, Array]:
        """The arrays on the device of ``like``."""
        return {name: constant(array, like) for name, array in self.items()}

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
