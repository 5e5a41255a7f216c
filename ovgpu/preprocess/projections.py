"""Flatten a cine or a volume into the images in which its layout is sought."""

import numpy as np

from ovgpu.backend import Array
from ovgpu.backend.jit import compiled, frozen

_FRAMES = 8
"""Frames that are read from each half of a cine."""


def flatten_frames(frames: Array) -> Array:
    """The brightest value of each pixel in frames spread evenly between the first and last lit."""
    if len(frames) == 1:
        return frozen(frames[0])
    first = next((k for k, frame in enumerate(frames) if frame.any()), 0)
    last = next((k for k in range(len(frames) - 1, first, -1) if frames[k].any()), first)
    steps = [k * (last - first) // (2 * _FRAMES - 1) for k in range(_FRAMES)]
    brightest = np.zeros(frames.shape[1:], np.uint8)
    for index in sorted({first + step for step in steps} | {last - step for step in steps}):
        np.maximum(brightest, frames[index], out=brightest)
    return frozen(brightest)


def project_volume(volume: Array) -> list[Array]:
    """The maximum intensity projections along the planes, the rows and the columns."""
    return [frozen(image) for image in _project(frozen(volume))]


@compiled
def _project(volume: Array) -> tuple[Array, Array, Array]:
    planes, rows, columns = volume.shape
    front, top = np.zeros((rows, columns), np.uint8), np.zeros((planes, columns), np.uint8)
    side = np.empty((planes, rows), np.uint8)
    for p in range(planes):
        for r in range(rows):
            line, through, down = volume[p, r], front[r], top[p]
            brightest = np.uint8(0)
            for c in range(columns):
                value = line[c]
                through[c], down[c] = max(through[c], value), max(down[c], value)
                brightest = max(brightest, value)
            side[p, r] = brightest
    return front, top, side
