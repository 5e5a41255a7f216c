"""Work on bool stacks that differs from plane to plane, for which no library has one call."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, backend_of
from ovgpu.backend.cuda import launch_by_plane
from ovgpu.backend.jit import compiled, frozen

_SOURCE = Path(__file__).with_suffix(".cu")


def dilate_by(mask: Array, radii: Array) -> Array:
    """Dilate each plane with a square of its own radius."""
    backend = backend_of(mask)
    xp = backend.xp
    mask, radii = xp.ascontiguousarray(mask), radii.astype(np.int32)
    across, out = xp.empty(mask.shape, bool), xp.empty(mask.shape, bool)
    if backend.is_gpu:
        for source, target, down in ((mask, across, 0), (across, out, 1)):
            numbers = map(np.int32, (*mask.shape[1:], down))
            launch_by_plane(_SOURCE, "dilate_lines", mask.shape, source, radii, target, *numbers)
    else:
        _dilate(frozen(mask).view(np.uint8), radii, across.view(np.uint8), out.view(np.uint8))
    return out


def pack_boxes(mask: Array, boxes: NDArray[np.int64]) -> Array:
    """A box of each plane, one after another, with each row as `numpy.packbits` gives it.

    ``boxes`` is a host array ``(plane, 4)``: top, left, height and width.
    """
    backend = backend_of(mask)
    xp = backend.xp
    lengths = packed_bytes(boxes)
    table = np.column_stack([boxes, lengths.cumsum() - lengths])
    out = xp.empty(int(lengths.sum()), np.uint8)
    if backend.is_gpu:
        arrays = xp.ascontiguousarray(mask), xp.asarray(table), out
        work = len(mask), int(lengths.max())
        launch_by_plane(_SOURCE, "pack_boxes", work, *arrays, *map(np.int32, mask.shape[1:]))
    else:
        for plane, (top, left, height, width, start) in zip(mask, table.tolist(), strict=True):
            bits = np.packbits(plane[top : top + height, left : left + width], axis=1)
            out[start : start + bits.size] = bits.ravel()
    return out


def packed_bytes(boxes: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many bytes `pack_boxes` makes of each box."""
    return boxes[:, 2] * -(-boxes[:, 3] // 8)


@compiled
def _dilate(mask: Array, radii: Array, across: Array, out: Array) -> None:
    planes, rows, columns = mask.shape
    for p in range(planes):
        radius = radii[p]
        for r in range(rows):
            ones = 0  # in the window, which slides along the row
            for c in range(-radius, columns):
                ones += mask[p, r, c + radius] if c + radius < columns else 0
                if c >= 0:
                    across[p, r, c] = ones > 0
                ones -= mask[p, r, c - radius] if c >= radius else 0
        for r in range(rows):
            line = out[p, r]
            for c in range(columns):
                line[c] = 0
            for near in range(max(r - radius, 0), min(r + radius + 1, rows)):
                for c in range(columns):
                    line[c] |= across[p, near, c]
