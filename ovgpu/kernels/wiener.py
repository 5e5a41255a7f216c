"""The adaptive Wiener filter's two passes: local variance, then the blend."""

from pathlib import Path

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.backend.cuda import launch_by_plane
from ovgpu.backend.jit import compiled, frozen

_SOURCE = Path(__file__).with_suffix(".cu")
MAX_SIZE = 11
"""The widest window whose sums fit 16 bits."""


def wiener_planes(pixels: Array, size: int, sizes: Array) -> Array:
    """Filter each uint8 plane with an odd window of at most `MAX_SIZE`. Edges repeat.

    ``sizes`` is int32 ``(plane, 2)``: each plane's own rows and columns within a padded stack.
    """
    backend = backend_of(pixels)
    xp = backend.xp
    pixels = xp.ascontiguousarray(pixels)
    out = xp.zeros(pixels.shape, xp.uint8)
    if backend.is_gpu:
        noise = xp.zeros(len(pixels), xp.uint64)
        numbers = tuple(map(np.int32, (*pixels.shape[1:], size)))
        launch_by_plane(_SOURCE, "wiener_noise", pixels.shape, pixels, sizes, noise, *numbers)
        launch_by_plane(_SOURCE, "wiener_blend", pixels.shape, pixels, sizes, noise, out, *numbers)
    else:
        # A tuple's length is part of its type, so the loops over the window unroll.
        _filter(frozen(pixels), sizes, (0,) * size, out)
    return out


@compiled
def _filter(pixels: Array, sizes: Array, window: tuple[int, ...], out: Array) -> None:
    planes, rows, columns = pixels.shape
    size = len(window)
    half, area = size // 2, size * size
    down = np.empty(columns + size, np.int16)
    down_squares = np.empty(columns + size, np.int32)
    inner, inner_squares = down[half:], down_squares[half:]
    sums = np.empty((rows, columns), np.int16)
    variances = np.empty((rows, columns), np.int32)  # times area squared
    for p in range(planes):
        rows, columns, noise = sizes[p, 0], sizes[p, 1], 0
        for c in range(columns):
            inner[c] = inner_squares[c] = 0
        for r in range(-size, rows):
            entering = pixels[p, min(max(r + half, 0), rows - 1)]
            leaving = pixels[p, max(r - half - 1, 0)]
            full = np.int16(r >= 0)
            for c in range(columns):
                new, old = np.int16(entering[c]), np.int16(leaving[c] * full)
                inner[c] += np.int16(new - old)
                inner_squares[c] += np.int32(np.int16(new - old) * np.int16(new + old))
            if r < 0:
                continue
            for k in range(half):
                down[k], down_squares[k] = inner[0], inner_squares[0]
                inner[columns + k] = inner[columns - 1]
                inner_squares[columns + k] = inner_squares[columns - 1]
            for c in range(columns):
                total, square = np.int16(0), np.int32(0)
                for k in range(size):
                    total = np.int16(total + down[c + k])
                    square = np.int32(square + down_squares[c + k])
                sums[r, c] = total
                variances[r, c] = np.int32(area * square - total * total)
            for c in range(columns):
                noise += int(np.uint32(variances[r, c]))
        floor = np.int32(max(noise // (rows * columns), 1))
        for r in range(rows):
            for c in range(columns):
                variance = np.int32(max(variances[r, c], floor))
                mean = np.float32(sums[r, c]) * np.float32(1 / area)
                pull = np.float32(floor) / np.float32(variance)
                value = np.float32(pixels[p, r, c])
                out[p, r, c] = np.int32(value + pull * (mean - value) + np.float32(0.5))
