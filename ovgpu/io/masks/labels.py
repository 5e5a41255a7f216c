"""From the values in a mask's file to objects: 0 outside, and a whole number for each."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.errors import OvgpuError
from ovgpu.io import spool
from ovgpu.io.formats.grey import check_numbers
from ovgpu.io.formats.scanfile import ScanFile, split

_BLURRED_VALUES = 8
"""Smoothing or compression leaves more distinct values than this at an edge."""


def to_labels(file: ScanFile) -> NDArray[np.integer[Any]]:
    values, low, top = _gather(file)
    blurred = file.lossy or _is_blurred(values, top)
    if low < 0 or (top / 4 if blurred else 0) < low < top:
        raise OvgpuError(
            f"the mask's values run from {low:g} to {top:g}, so its background is unclear. "
            "Save it with 0, or black, outside the outline."
        )
    if top <= 1 and values.dtype.kind != "f":
        return values.view(np.uint8) if values.dtype == np.bool_ else values
    if blurred:
        return _threshold(values, top, file.lossy)
    if values.dtype.kind == "f" or top > np.iinfo(np.uint16).max:
        return _renumber(values)
    return values


def _gather(file: ScanFile) -> tuple[NDArray[Any], float, float]:
    """One number a pixel, and their range."""
    values, low, top, start = None, np.inf, -np.inf, 0
    for chunk in file.chunks():
        check_numbers(chunk)
        if file.palette is not None:
            chunk = _from_palette(chunk, file.palette)
        elif chunk.ndim == 4:
            chunk = _from_colour(chunk, file.lossy)
        low, top = min(low, float(chunk.min())), max(top, float(chunk.max()))
        if len(chunk) == file.shape[0]:
            return np.require(chunk, chunk.dtype.newbyteorder("="), ["W"]), low, top
        if values is None or not np.can_cast(chunk.dtype, values.dtype):
            earlier, values = values, spool.allocate(file.shape, chunk.dtype.newbyteorder("="))
            if earlier is not None:
                values[:start] = earlier[:start]
        values[start : start + len(chunk)] = chunk
        start += len(chunk)
        spool.release(values)
    if values is None or start != len(values):
        raise EOFError
    return values, low, top


def _from_palette(indices: NDArray[Any], palette: NDArray[np.uint8]) -> NDArray[Any]:
    """Indices are the labels, unless the colours show that 0 is not the background."""
    shown = np.asarray(palette[:, :3].any(axis=1) & palette[:, 3:].all(axis=1))
    if shown[0] and not shown.take(indices, mode="clip").all():
        return _from_colour(palette.take(indices, axis=0, mode="clip"), lossy=False)
    return indices


def _from_colour(colours: NDArray[Any], lossy: bool) -> NDArray[Any]:
    red, green, blue, *rest = np.moveaxis(colours, -1, 0)
    values = np.maximum(np.maximum(red, green), blue)
    coloured = not (np.array_equal(red, green) and np.array_equal(red, blue))
    if coloured and not lossy and colours.dtype == np.uint8 and not _is_blurred(values, 255):
        values = red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue
    # A constant alpha is ignored, except in one transparent colour, which is an empty plane.
    if not rest or (rest[0].min() == rest[0].max() and (rest[0].any() or np.ptp(values))):
        return values
    visible = rest[0] > rest[0].max() / 2
    return values * visible if values[visible].any() else visible.view(np.uint8)


def _is_blurred(values: NDArray[Any], top: float) -> bool:
    """Whether the values below the top are a soft edge, not objects, which have flat insides."""
    if values.dtype.kind != "f" and top < 128:
        return False
    levels: set[float] = set()
    between = flat = 0
    for chunk in split(values):
        here, beside = chunk[..., :-1], chunk[..., 1:]
        inner = (here > 0) & (here < top)
        found = here[inner]
        between += len(found)
        flat += int(np.count_nonzero(found == beside[inner]))
        levels.update(np.unique(found)[: _BLURRED_VALUES + 1].tolist())
        spool.release(values)
    fractions = any(abs(level * 255 - round(level * 255)) > 1e-3 for level in levels)
    many = len(levels) > _BLURRED_VALUES
    return many and (fractions or ((top >= 128 or top <= 1) and flat < 0.5 * between))


def _threshold(values: NDArray[Any], top: float, lossy: bool) -> NDArray[np.uint8]:
    mask = spool.allocate(values.shape, np.uint8)
    for source, target in zip(split(values), split(mask), strict=True):
        np.greater(source, top / 2, out=target.view(np.bool_))
        # An edge is thin. Broad areas of middle grey are a picture, or labels that JPEG has mixed.
        middle = (source > 0.15 * top) & (source < 0.7 * top)
        broad = middle[:, :-4, :-4] & middle[:, 4:, 4:] & middle[:, 4:, :-4] & middle[:, :-4, 4:]
        allowed = 0 if lossy else np.count_nonzero(source >= 0.7 * top)
        if top > 8 * lossy and np.count_nonzero(broad & middle[:, 2:-2, 2:-2]) > 25 + allowed:
            raise OvgpuError(
                "the mask holds broad areas of grey, so it is a scan or has blurred labels. "
                "Check that path and mask are not swapped, and save labels without JPEG."
            )
        spool.release(values)
        spool.release(mask)
    return mask


def _renumber(values: NDArray[Any]) -> NDArray[np.integer[Any]]:
    """Small whole numbers stay. Colours and fractions are numbered from 1 in rising order."""
    levels = np.unique(np.concatenate([[0], *(np.unique(c[c != 0]) for c in split(values))]))
    whole = levels[-1] <= np.iinfo(np.uint16).max and np.array_equal(levels, np.rint(levels))
    labels = spool.allocate(
        values.shape, np.min_scalar_type(int(levels[-1] if whole else len(levels)))
    )
    for source, target in zip(split(values), split(labels), strict=True):
        target[:] = source if whole else np.searchsorted(levels, source)
        spool.release(values)
        spool.release(labels)
    return labels
