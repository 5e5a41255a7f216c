"""Reduce a volume or cine to pictures that hardly depend on how it was cropped or padded."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ovgpu.io import spool
from ovgpu.planes import evenly

_LEAST_SIDE = 20
_MOST_PLANES = 1024


def mean_projections(pixels: NDArray[np.uint8]) -> list[NDArray[np.uint8]]:
    """The weighted mean echo along each axis of a stack, less the pictures that are thin strips.

    Reorienting the stack only flips, transposes and reorders them. Black voxels are left out, so
    that the shape of the sweep does not show. A sine window weights the middle most, so that
    cropping the ends changes little.
    """
    planes, box = _content(pixels)
    shape = len(planes), *pixels[0][box].shape
    deep, down, across = (np.sin(np.pi * (np.arange(n, dtype="f4") + 0.5) / n) for n in shape)
    # Each has two layers: the weighted sum of the echoes, and the sum of their weights.
    front, top, side = (np.zeros((2, *np.delete(shape, axis)), np.float32) for axis in range(3))
    layers = np.empty_like(front)
    for place, plane in enumerate(_each(pixels, planes)):
        layers[0], layers[1] = plane[box], plane[box] > 0
        top[:, place], side[:, place] = down @ layers, layers @ across
        layers *= deep[place]
        front += layers
    sums = (each for each in (front, top, side) if min(each.shape[1:]) >= _LEAST_SIDE)
    means = (total / np.maximum(weight, 1e-6) for total, weight in sums)
    return [np.rint(mean * (255 / max(mean.max(), 1))).astype(np.uint8) for mean in means]


def _content(pixels: NDArray[np.uint8]) -> tuple[NDArray[np.intp], tuple[slice, slice]]:
    """The planes that are not flat, and the box in which they differ: no padding, no menus."""
    planes = evenly(np.arange(len(pixels)), _MOST_PLANES)
    flat = np.array([plane.min() == plane.max() for plane in _each(pixels, planes)])
    planes = planes if flat.all() else planes[~flat]
    first, differs = pixels[planes[0]], np.zeros(pixels.shape[1:], bool)
    for plane in _each(pixels, planes):
        differs |= plane != first
    if not differs.any():
        return planes, np.s_[:, :]
    rows, columns = (np.flatnonzero(differs.any(axis=axis)) for axis in (1, 0))
    return planes, np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def _each(pixels: NDArray[np.uint8], planes: NDArray[np.intp]) -> Iterator[NDArray[np.uint8]]:
    """One plane at a time, since a long cine does not fit in memory."""
    for index in planes:
        yield pixels[index]
        spool.release(pixels)
