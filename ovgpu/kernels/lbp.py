"""Histograms of 3 x 3 local binary patterns."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, backend_of
from ovgpu.backend.cuda import launch_by_plane
from ovgpu.backend.jit import compiled, frozen

_SOURCE = Path(__file__).with_suffix(".cu")


def count_patterns(pixels: Array, mask: Array) -> Array:
    """Uint32 ``(plane, 256)``, over the pixels whose whole 3 x 3 block lies in the mask.

    Bit ``k`` is set where neighbour ``k``, clockwise from the top left, exceeds the centre.
    """
    backend = backend_of(pixels)
    xp = backend.xp
    planes, rows, columns = pixels.shape
    counts = xp.zeros((planes, 256), np.uint32)
    if backend.is_gpu:
        stacks = xp.ascontiguousarray(pixels), xp.ascontiguousarray(mask)
        sizes = np.int32(rows), np.int32(columns)
        launch_by_plane(_SOURCE, "count_patterns", pixels.shape, *stacks, counts, *sizes)
    else:
        _count(frozen(pixels), frozen(mask).view(np.uint8), counts)
    return counts


@compiled
def _count(pixels: NDArray[Any], mask: NDArray[Any], counts: NDArray[Any]) -> None:
    planes, rows, columns = pixels.shape
    codes = np.empty(max(columns - 2, 0), np.uint8)
    counted = np.empty(len(codes), np.uint8)
    for plane in range(planes):
        histogram = counts[plane]
        for row in range(1, rows - 1):
            a, b, c = mask[plane, row - 1], mask[plane, row], mask[plane, row + 1]
            anywhere, everywhere = np.uint8(0), np.uint8(1)
            for x in range(len(codes)):
                left, middle = a[x] & b[x] & c[x], a[x + 1] & b[x + 1] & c[x + 1]
                counted[x] = whole = np.uint8(left & middle & a[x + 2] & b[x + 2] & c[x + 2])
                anywhere, everywhere = np.uint8(anywhere | whole), np.uint8(everywhere & whole)
            if not anywhere:
                continue
            up, level, down = pixels[plane, row - 1], pixels[plane, row], pixels[plane, row + 1]
            for x in range(len(codes)):
                code, centre = np.uint8(0), level[x + 1]
                for value in (level[x], down[x], down[x + 1], down[x + 2], level[x + 2]):
                    code = np.uint8(code + code + (value > centre))
                for value in (up[x + 2], up[x + 1], up[x]):
                    code = np.uint8(code + code + (value > centre))
                codes[x] = code
            if everywhere:
                for x in range(len(codes)):
                    histogram[codes[x]] += 1
            else:
                for x in range(len(codes)):
                    histogram[codes[x]] += counted[x]
