"""Local hashes of a picture's texture that survive cropping, padding, flips, resizing and gain.

Landmarks are the extrema of a difference-of-Gaussians scale space (Lowe 2004). Each is hashed to
the signs of 64 DCT coefficients of the patch around it. Positions and scales are then discarded.
"""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.fft import dctn

Picture = NDArray[np.float32]

_SEARCH_SIDE = 400
"""The tissue is looked for in a picture reduced to about this many pixels a side."""
_TISSUE_SIDE = 144
"""Landmarks are found at the scale at which the tissue's area is this side squared."""
_SIGMAS = 1.2 * 2 ** (np.arange(8) / 3)
_PATCH = 12
_STEP = 1.1
"""The distance between a patch's samples, in sigmas."""
_LEAST_TISSUE = 0.7
"""The share of a patch that must be tissue."""
_LEAST_MIXED = 0.4
"""The share of a patch's power that must vary along both axes."""


def landmark_hashes(picture: NDArray[np.uint8], most: int) -> NDArray[np.uint64]:
    """The hashes of a 2D picture's ``most`` strongest landmarks, or of as many as it has."""
    found = _tissue_at_standard_scale(np.ascontiguousarray(picture))
    if found is None:
        return np.empty(0, np.uint64)
    image, tissue = found
    blurred = np.stack([_blur(image, sigma) for sigma in _SIGMAS])
    level, row, column, strength = _extrema(blurred[:-1] - blurred[1:])
    step = _STEP * np.interp(level, np.arange(len(_SIGMAS)), _SIGMAS)
    offsets = step[:, None] * (np.arange(_PATCH) - (_PATCH - 1) / 2)
    rows, columns = np.broadcast_arrays(
        (row[:, None] + offsets).astype(np.float32)[:, :, None],
        (column[:, None] + offsets).astype(np.float32)[:, None, :],
    )
    inside = _sample(tissue, rows, columns)
    share = inside.mean(axis=(1, 2))
    # Large landmarks wholly inside the tissue are the likeliest to be found again in a copy.
    chosen = np.argsort(-strength * step * share**4, kind="stable")
    chosen = chosen[share[chosen] >= _LEAST_TISSUE][: 3 * most]  # Some will be stripes.
    if not chosen.size:
        return np.empty(0, np.uint64)

    patches = np.empty((len(chosen), _PATCH, _PATCH), np.float32)
    nearest = np.rint(level[chosen]).astype(int).clip(1)
    for each in np.unique(nearest):
        own = chosen[nearest == each]
        detail = blurred[each - 1] - blurred[min(each + 2, len(blurred) - 1)]
        patches[nearest == each] = _sample(detail, rows[own], columns[own])
    # Clipped, so that a caliper or an edge counts for no more than speckle does.
    limit = 1.5 * np.median(np.abs(patches), axis=(1, 2), keepdims=True)
    return _hashes(np.clip(patches, -limit, limit) * inside[chosen])[:most]


def _blur(image: Picture, sigma: float) -> Picture:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma), np.float32)


def _resize(image: NDArray[np.uint8], zoom: float) -> NDArray[np.uint8]:
    size = [max(1, round(side * zoom)) for side in image.shape[::-1]]
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(image, size, interpolation=method), np.uint8)


def _tissue_at_standard_scale(picture: NDArray[np.uint8]) -> tuple[Picture, Picture] | None:
    """The box around the tissue, and the share of each of its pixels that is tissue.

    Scans from one scanner share their text, menus and fan, so only tissue may be hashed.
    """
    left, top, width, height = cv2.boundingRect(picture)
    if min(width, height) < _PATCH:
        return None
    small = picture[top : top + height, left : left + width]
    small = _resize(small, min(1, _SEARCH_SIDE / np.sqrt(small.size)))
    window = np.ones((3, 3), np.uint8)
    low, high = cv2.erode(small, window), cv2.dilate(small, window)
    # Speckle varies, unlike a banner, but seldom falls to black, unlike the edge of a letter.
    speckled = ((high > low) & (low > high // 6)).view(np.uint8) * np.uint8(255)
    tissue = (cv2.blur(speckled, (9, 9)) > 200).view(np.uint8) * np.uint8(255)
    area = cv2.countNonZero(tissue)
    if area < _PATCH**2:
        return None
    left, top, width, height = cv2.boundingRect(tissue)
    zoom = _TISSUE_SIDE / np.sqrt(max(area, width * height / 4))
    box = np.s_[top : top + height, left : left + width]
    image, share = (_resize(each[box], zoom).astype(np.float32) for each in (small, tissue))
    return image, share / np.float32(255)


def _extrema(differences: Picture) -> tuple[NDArray[np.float64], ...]:
    """Level, row, column and strength of the blobs in a stack (level, row, column)."""
    size = np.abs(differences)
    nearby = np.stack([cv2.dilate(level, np.ones((3, 3), np.uint8)) for level in size])
    highest = np.maximum(np.maximum(nearby[:-2], nearby[2:]), nearby[1:-1])[:, 1:-1, 1:-1]
    is_peak = (size[1:-1, 1:-1, 1:-1] == highest) & (highest > 0.05)
    peaks = np.array(np.unravel_index(np.flatnonzero(is_peak), is_peak.shape)) + 1
    centre = size[tuple(peaks)].astype(float)
    refined = []
    for axis, unit in enumerate(np.eye(3, dtype=int)[:, :, None]):
        # The top of the parabola through the peak and its two neighbours.
        before, after = size[tuple(peaks - unit)], size[tuple(peaks + unit)]
        curvature = 2 * centre - before - after + 1e-9
        refined.append(peaks[axis] + (after - before) / (2 * curvature))
    return *refined, centre


def _sample(image: Picture, rows: Picture, columns: Picture) -> Picture:
    """Bilinear samples at (patches, `_PATCH`, `_PATCH`) positions; 0 outside the image."""
    if not len(rows):
        return np.empty(rows.shape, np.float32)
    x, y = (each.reshape(len(rows), -1) for each in (columns, rows))
    return np.asarray(cv2.remap(image, x, y, cv2.INTER_LINEAR), np.float32).reshape(rows.shape)


def _hashes(patches: Picture) -> NDArray[np.uint64]:
    """Each patch is first flipped and transposed to a canonical one of its 8 orientations."""
    spectra = dctn(patches, axes=(1, 2), norm="ortho")
    # A stripe along an axis, such as a still part of a cine, looks the same in every scan.
    power = spectra**2
    spectra = spectra[power[:, 1:, 1:].sum(axis=(1, 2)) > _LEAST_MIXED * power.sum(axis=(1, 2))]
    # A flip negates the odd frequencies along its axis, and a transposition swaps the axes.
    down, across = spectra[:, 3, 0], spectra[:, 0, 3]
    odd = np.arange(_PATCH) % 2
    spectra = spectra * np.sign(down)[:, None, None] ** odd[:, None]
    spectra = spectra * np.sign(across)[:, None, None] ** odd
    swap = np.abs(spectra[:, 4, 0]) < np.abs(spectra[:, 0, 4])
    spectra[swap] = spectra[swap].transpose(0, 2, 1)
    bits = spectra.reshape(-1, _PATCH**2)[:, _frequencies()] > 0
    return np.ascontiguousarray(np.packbits(bits, axis=1)).view("<u8").ravel()


@cache
def _frequencies() -> NDArray[np.intp]:
    """The 64 lowest, less those that the blob itself or the choice of orientation decides."""
    u, v = np.indices((_PATCH, _PATCH)).reshape(2, -1)
    radius = np.hypot(u, v)
    decided = ((u % 2 == 0) & (v % 2 == 0) & (radius < 5)) | ((u * v == 0) & (radius == 3))
    return np.argsort(np.where(decided, np.inf, radius), kind="stable")[:64]
