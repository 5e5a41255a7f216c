"""Find the same scan under two names, without keeping a picture of it.

A fingerprint is the signs of 512 fixed projections of the fine texture in the middle of a scan.
The share of bits in which two differ estimates the angle between their textures (Charikar 2002).
What scans from one machine have in common, which is the layout, the outline of the fan and the
fall of brightness with depth, is cropped, played down or filtered out first.
"""

import hashlib
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from ovgpu.scan import Scan

BITS = 512
_MOST_DIFFERING = 136
"""Textures that correlate at 0.67 differ in this many bits on average, unrelated ones in 256."""
_SIDE = 48
_MARGIN = 0.2
_BLOCK = 1024


def fingerprint(scan: Scan) -> NDArray[np.uint8]:
    """64 bytes that survive re-saving, JPEG, resizing and a few calipers."""
    count = len(scan.pixels)
    planes = sorted({count // 4, count // 2, 3 * count // 4})
    # Each plane is shifted by its rank, so that what the planes share does not add up.
    texture = sum(np.roll(_texture(scan.pixels[p]), 499 * rank) for rank, p in enumerate(planes))
    return np.packbits(_projections() @ texture > 0)


def duplicate_pairs(a: ArrayLike, b: ArrayLike | None = None) -> NDArray[np.intp]:
    """Index pairs ``(n, 2)`` of near-identical scans: of ``a`` with ``b``, or within ``a``.

    Both hold a fingerprint a row. Within ``a`` each pair comes once, the lower index first.
    """
    first = _signs(a)
    second = first if b is None else _signs(b)
    found = [np.empty((0, 2), np.intp)]
    for start in range(0, len(first), _BLOCK):
        skipped = start if b is None else 0
        agreement = first[start : start + _BLOCK] @ second[skipped:].T
        close = np.flatnonzero(agreement >= BITS - 2 * _MOST_DIFFERING)
        rows, columns = np.unravel_index(close, agreement.shape)
        found.append(np.column_stack([rows + start, columns + skipped]))
    pairs = np.concatenate(found)
    return pairs[pairs[:, 0] < pairs[:, 1]] if b is None else pairs


def _signs(fingerprints: ArrayLike) -> NDArray[np.float32]:
    bits = np.unpackbits(np.asarray(fingerprints, np.uint8).reshape(-1, BITS // 8), axis=1)
    # A scan with no texture at all sets no bit. It is like nothing, not like every other such scan.
    return (2 * bits.astype(np.float32) - 1) * bits.any(axis=1, keepdims=True)


@cache
def _projections() -> NDArray[np.float32]:
    # From a hash, because fingerprints are stored and NumPy's random streams may change.
    stream = hashlib.shake_128(b"ovgpu fingerprint").digest(BITS * _SIDE**2 // 8)
    bits = np.unpackbits(np.frombuffer(stream, np.uint8)).reshape(BITS, -1)
    return 2 * bits.astype(np.float32) - 1


def _texture(plane: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Whole numbers, so that the projections are exact in any order of summing."""
    rows, columns = plane.shape
    box = (columns * _MARGIN, rows * _MARGIN, columns * (1 - _MARGIN), rows * (1 - _MARGIN))
    picture = Image.fromarray(plane.astype(np.float32))
    small = np.asarray(picture.resize((_SIDE + 2,) * 2, Image.Resampling.BILINEAR, box))
    around = sliding_window_view(small, (3, 3))
    detail = small[1:-1, 1:-1] - around.mean(axis=(2, 3))
    # Clipped, so that a bright caliper or an edge counts for no more than speckle does.
    weight = np.where(around.min(axis=(2, 3)) > 4, 16, 4)
    return np.rint(np.clip(detail / 1.5, -1, 1) * weight).astype(np.float32).ravel()
