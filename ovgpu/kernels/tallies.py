"""Count what planes and their objects hold. The libraries' own calls wait for the device."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.backend.cuda import launch, launch_by_plane
from ovgpu.backend.jit import compiled, frozen

_SOURCE = Path(__file__).with_suffix(".cu")
_THREADS = 256


class Extents(NamedTuple):
    """Whole numbers, one for each plane or object. What is empty has an area of 0."""

    area: Array
    top: Array
    left: Array
    bottom: Array
    right: Array
    """Of the bounding box; ``bottom`` and ``right`` lie just beyond it."""


def plane_extents(mask: Array) -> Extents:
    """Of each plane of a bool stack. An empty plane's box is all zeros."""
    backend = backend_of(mask)
    out = backend.xp.empty((5, len(mask)), np.int32)
    if backend.is_gpu:
        mask, numbers = backend.xp.ascontiguousarray(mask), map(np.int32, mask.shape[1:])
        launch(_SOURCE, "plane_extents", (len(mask),), (_THREADS,), mask, out, *numbers)
    else:
        _plane_extents(frozen(mask).view(np.uint8), out)
    return Extents(*out)


def object_extents(labels: Array, count: int, weight: Array | None = None) -> tuple[Extents, Array]:
    """Entry ``k`` describes label ``k`` of an int32 stack, and the array gives its last plane.

    With a uint8 ``weight``, the area is the sum of that. The background, entry 0, has no area.
    """
    backend = backend_of(labels)
    xp = backend.xp
    labels = xp.ascontiguousarray(labels)
    weight = xp.ones(labels.shape, np.uint8) if weight is None else xp.ascontiguousarray(weight)
    out = xp.zeros((6, count + 1), np.uint64)
    out[1:3] = max(labels.shape[1:])
    if backend.is_gpu:
        numbers = map(np.int32, (*labels.shape[1:], count + 1))
        launch_by_plane(_SOURCE, "object_extents", labels.shape[:2], labels, weight, out, *numbers)
    else:
        _object_extents(labels, frozen(weight), out.view(np.int64))
    *extents, plane = out.view(np.int64)
    return Extents(*extents), plane


def plane_histograms(planes: Array, weight: Array) -> Array:
    """Int64 ``(plane, 256)``: the sum of the bool or uint8 ``weight`` at each uint8 value."""
    backend = backend_of(planes)
    xp = backend.xp
    planes, weight = (xp.ascontiguousarray(a).reshape(len(a), -1) for a in (planes, weight))
    weight, out = weight.view(np.uint8), xp.zeros((len(planes), 256), np.int64)
    if backend.is_gpu:
        pixels = np.int32(planes.shape[1])
        launch_by_plane(_SOURCE, "plane_histograms", planes.shape, planes, weight, out, pixels)
    else:
        _histograms(frozen(planes), frozen(weight), out)
    return out


@compiled
def _plane_extents(mask: Array, out: Array) -> None:
    planes, rows, columns = mask.shape
    shadow = np.empty(columns, np.uint8)
    for p in range(planes):
        area = top = left = bottom = right = 0
        for c in range(columns):
            shadow[c] = 0
        for r in range(rows):
            line, count = mask[p, r], np.int32(0)
            for c in range(columns):
                count = np.int32(count + line[c])
                shadow[c] |= line[c]
            if count:
                top, bottom, area = top if area else r, r + 1, area + int(count)
        for c in range(columns):
            if shadow[c]:
                left, right = left if right else c, c + 1
        out[0, p], out[1, p], out[2, p], out[3, p], out[4, p] = area, top, left, bottom, right


@compiled
def _object_extents(labels: Array, weight: Array, out: Array) -> None:
    planes, rows, columns = labels.shape
    for p in range(planes):
        for r in range(rows):
            line, total, start = labels[p, r], 0, 0
            for c in range(columns):
                k, total = line[c], total + weight[p, r, c]
                if c + 1 < columns and line[c + 1] == k:
                    continue
                if k > 0:  # A run of one object ends here.
                    out[0, k] += total
                    out[1, k], out[2, k] = min(out[1, k], r), min(out[2, k], start)
                    out[3, k], out[4, k] = max(out[3, k], r + 1), max(out[4, k], c + 1)
                    out[5, k] = p
                total, start = 0, c + 1


@compiled
def _histograms(planes: Array, weight: Array, out: Array) -> None:
    for p in range(len(planes)):
        values, weights, counts = planes[p], weight[p], out[p]
        for i in range(len(values)):
            if weights[i]:
                counts[values[i]] += weights[i]
