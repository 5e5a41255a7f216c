"""Trilinear scan conversion of a swept volume, with fixed-point weights."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, backend_of
from ovgpu.backend.cuda import blocks, launch
from ovgpu.backend.jit import compiled

ONE = 256
"""One step between samples in fixed point."""
_SOURCE = Path(__file__).with_suffix(".cu")
_THREADS = 256


def scan_convert(
    samples: Array,
    planes: Array,
    along: Array,
    x: Array,
    beams: Array,
    *,
    low: float,
    gain: float,
    first_radius: float,
) -> tuple[Array, Array]:
    """Sample uint8 ``(plane, beam, sample)`` on a grid. Gives its voxels, and which are inside.

    For each (plane, row) of the grid, ``planes`` (int32) is the fixed-point index of the swept
    plane, negative outside, and ``along`` (float64) the depth within that plane. ``x`` (float64)
    places the columns. ``beams[(tan(angle / 2) - low) * gain]`` (int32) is the beam's fixed-point
    index. All are contiguous, and ``samples`` has at least two entries on each axis.
    """
    xp = backend_of(samples).xp
    pixels = xp.zeros((*planes.shape, len(x)), np.uint8)
    valid = xp.zeros(pixels.shape, np.bool_)
    arrays = (samples, planes, along, x, beams, pixels, valid)
    scalars = map(np.float64, (low, gain, first_radius))
    if backend_of(samples).is_gpu:
        sizes = map(np.int32, (*samples.shape, planes.size, len(x), len(beams)))
        grid = (blocks(pixels.size, _THREADS),)
        launch(_SOURCE, "scan_convert", grid, (_THREADS,), *arrays, *scalars, *sizes)
    else:
        _scan_convert(*arrays, *scalars)
    return pixels, valid


@compiled
def _scan_convert(
    samples: NDArray[np.uint8],
    planes: NDArray[np.int32],
    along: NDArray[np.float64],
    x: NDArray[np.float64],
    beams: NDArray[np.int32],
    pixels: NDArray[np.uint8],
    valid: NDArray[np.bool_],
    low: float,
    gain: float,
    first_radius: float,
) -> None:
    nk, nj, ni = samples.shape
    for plane in range(pixels.shape[0]):
        for row in range(pixels.shape[1]):
            if planes[plane, row] < 0:
                continue
            k = min(planes[plane, row] // ONE, nk - 2)
            wk = planes[plane, row] - k * ONE
            u = along[plane, row]
            for column in range(pixels.shape[2]):
                radius = np.sqrt(x[column] * x[column] + u * u)
                depth = radius - first_radius
                entry = (x[column] / (radius + u) - low) * gain
                if not (0 <= depth <= ni - 1 and 0 <= entry < len(beams)):
                    continue
                beam, sample = beams[int(entry)], int(depth * ONE + 0.5)
                j, i = min(beam // ONE, nj - 2), min(sample // ONE, ni - 2)
                wj, wi = beam - j * ONE, sample - i * ONE
                total = 0
                for dk in range(2):
                    for dj in range(2):
                        line = samples[k + dk, j + dj, i] * (ONE - wi)
                        line += samples[k + dk, j + dj, i + 1] * wi
                        total += line * (wj if dj else ONE - wj) * (wk if dk else ONE - wk)
                pixels[plane, row, column] = (total + ONE**3 // 2) // ONE**3
                valid[plane, row, column] = True
