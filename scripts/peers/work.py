"""The inputs that every contestant gets."""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Entry = tuple[Callable[[], object], int]
"""A call, and the number of items that it does."""


class Contest(NamedTuple):
    title: str
    entries: dict[str, Entry]


@cache
def speckle() -> NDArray[np.uint8]:
    """130 planes of 256 x 256: Rayleigh speckle with a grain of about a pixel."""
    noise = np.random.default_rng(0).standard_normal((2, 130, 256, 256), np.float32)
    envelope = np.hypot(*ndimage.gaussian_filter(noise, (0, 0, 0.8, 1.2)))
    return np.clip(250 * envelope, 0, 255).astype(np.uint8)


@cache
def ellipsoid() -> NDArray[np.bool_]:
    """2.3 million voxels of the volume."""
    plane, row, column = np.ogrid[-65:65, -128:128, -128:128]
    return (plane / 60) ** 2 + (row / 96) ** 2 + (column / 96) ** 2 < 1


def discs() -> NDArray[np.bool_]:
    return np.broadcast_to(ellipsoid()[65], ellipsoid().shape).copy()


def each(function: Callable[..., object], count: int, *stacks: NDArray[Any]) -> Entry:
    """An entry for a peer that takes one plane a call."""
    planes = [[np.ascontiguousarray(stack[i]) for stack in stacks] for i in range(count)]
    return lambda: [function(*plane) for plane in planes], count


def installed(name: str) -> bool:
    if not find_spec(name):
        print(f"\n{name} is not installed, and left out")
    return bool(find_spec(name))
