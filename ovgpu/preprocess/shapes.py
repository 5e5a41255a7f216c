"""Morphology on stacks of small planes, with no wait for the device inside a loop."""

from typing import Literal

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.kernels.cells import inside_planes
from ovgpu.kernels.groups import Groups


def dilate(stack: Array, radius: int = 1) -> Array:
    """The maximum over a square in each plane."""
    return _sweep(stack, radius, "dilation")


def erode(stack: Array, radius: int = 1) -> Array:
    """The minimum over a square in each plane. The plane's edge erodes nothing."""
    return _sweep(stack, radius, "erosion")


def erode_padded(mask: Array, sizes: Array, radius: int = 1) -> Array:
    """`erode` for bool planes of these ``sizes`` in a padded stack."""
    return erode(mask | ~inside_planes(sizes, mask.shape[1:]), radius) & mask


def _sweep(stack: Array, radius: int, operation: Literal["dilation", "erosion"]) -> Array:
    backend = backend_of(stack)
    if backend.is_gpu:
        # cuCIM takes a box's shape. To inspect an array, it would wait for the device twice.
        footprint = (1, 2 * radius + 1, 2 * radius + 1)
        return getattr(backend.skimage("morphology"), operation)(stack, footprint)
    combine = np.maximum if operation == "dilation" else np.minimum
    # On planes this small, shifted slices are ten times as fast as scikit-image.
    for axis in (1, 2):
        source, stack = stack.swapaxes(axis, 0), stack.copy()
        target = stack.swapaxes(axis, 0)
        for shift in range(1, radius + 1):
            combine(target[shift:], source[:-shift], out=target[shift:])
            combine(target[:-shift], source[shift:], out=target[:-shift])
    return stack


def label_planes(stack: Array) -> tuple[Array, int]:
    """Number the 4-connected objects of every plane; no two planes share a number."""
    planes, rows, columns = stack.shape
    # One tall picture, with a blank row below each plane.
    sheet = backend_of(stack).xp.zeros((planes, rows + 1, columns), np.bool_)
    sheet[:, :rows] = stack
    labels, count = _label(sheet.reshape(-1, columns))
    return labels.reshape(sheet.shape)[:, :rows], count


def label_cases(stack: Array, cases: Groups) -> tuple[Array, int]:
    """Number the 6-connected objects of every case's planes; no two cases share a number."""
    if len(cases) == len(stack):
        return label_planes(stack)
    xp = cases.backend.xp
    # One deep volume, with a blank plane between each case and the next.
    places = xp.arange(len(stack)) + cases.of_row
    spaced = xp.zeros((len(stack) + len(cases) - 1, *stack.shape[1:]), np.bool_)
    spaced[places] = stack
    labels, count = _label(spaced)
    return labels.take(places, axis=0), count


def _label(mask: Array) -> tuple[Array, int]:
    """Int32, numbered in the order of their first pixels. Waits once, to learn the count."""
    backend = backend_of(mask)
    if backend.is_gpu:
        labels, count = backend.skimage("measure").label(mask, connectivity=1, return_num=True)
    else:  # scikit-image makes this very call, but is slow to import.
        labels, count = backend.ndimage.label(mask)
    return labels, int(count)


def fill_holes(stack: Array) -> Array:
    """Add to each plane of a bool stack what cannot be reached from the plane's edge."""
    planes, rows, columns = stack.shape
    outside = backend_of(stack).xp.ones((planes, rows + 2, columns + 2), np.bool_)
    outside[:, 1:-1, 1:-1] = ~stack
    labels, _ = label_planes(outside)
    return labels[:, 1:-1, 1:-1] != labels[:, :1, :1]


def halve(stack: Array) -> Array:
    """Means of 2 x 2 cells over the last two axes."""
    rows = stack[..., ::2, :].astype("uint16") + stack[..., 1::2, :]
    return ((rows[..., ::2] + rows[..., 1::2] + 2) >> 2).astype("uint8")
