"""Multiply each plane's grey values by a factor of its own."""

from pathlib import Path

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.backend.cuda import launch_by_plane
from ovgpu.backend.jit import compiled, frozen

_SOURCE = Path(__file__).with_suffix(".cu")


def scale_planes(pixels: Array, factors: Array) -> Array:
    """Uint8, rounded and cut off at 255. One pass, with no stack of floats between."""
    backend = backend_of(pixels)
    xp = backend.xp
    lines = xp.ascontiguousarray(pixels).reshape(len(pixels), -1)
    factors, out = xp.ascontiguousarray(factors, np.float32), xp.empty(lines.shape, np.uint8)
    if backend.is_gpu:
        launch_by_plane(
            _SOURCE, "scale_planes", out.shape, lines, factors, out, np.int32(out.shape[1])
        )
    else:
        _scale(frozen(lines), factors, out)
    return out.reshape(pixels.shape)


@compiled
def _scale(lines: Array, factors: Array, out: Array) -> None:
    for p in range(len(lines)):
        line, scaled, factor = lines[p], out[p], factors[p]
        for i in range(len(line)):
            scaled[i] = min(np.int32(np.float32(line[i]) * factor + np.float32(0.5)), np.int32(255))
