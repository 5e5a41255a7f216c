"""Find the same scan under two names, without keeping a picture of it.

A fingerprint has two parts, and two scans are copies if either part matches:

- A SimHash (Charikar 2002): the signs of 512 fixed projections of the fine texture in the middle
  of the scan. It matches stretched copies and neighbouring frames, if the framing is the same.
- The hashes of up to 64 landmarks (see `landmarks`), which do not depend on the framing.

Models of release 0.1.0 hold the SimHash alone, so its definition must never change.
"""

import hashlib
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from ovgpu.features.hamming import Codes, distances, near_pairs
from ovgpu.features.landmarks import landmark_hashes
from ovgpu.features.projections import mean_projections
from ovgpu.scan import Scan

Pairs = NDArray[np.intp]

BITS = 512
_MOST_DIFFERING = 136
"""Textures that correlate at 0.67 differ in this many bits on average, unrelated ones in 256."""
_SIDE = 48
_MARGIN = 0.2

_LANDMARKS = 64
_LANDMARK_BITS = 12
"""Two landmarks match if their hashes differ in at most this many of 64 bits."""
_LEAST_MATCHES = 5
"""Unrelated scans have one matching landmark in 1 pair of 250, and each further one is as rare."""
_BLOCK = 1024

FINGERPRINT_BYTES = BITS // 8 + 8 * _LANDMARKS


def fingerprint(scan: Scan) -> NDArray[np.uint8]:
    """`FINGERPRINT_BYTES` bytes. The slots of missing landmarks are zero."""
    pictures = [scan.pixels[0]] if len(scan.pixels) == 1 else mean_projections(scan.pixels)
    found = [landmark_hashes(picture, _LANDMARKS // len(pictures)) for picture in pictures]
    # Sorted by value, so that their order says nothing about the picture.
    hashes = np.sort(np.concatenate([np.zeros(_LANDMARKS, np.uint64), *found]))[-_LANDMARKS:]
    return np.concatenate([_simhash(scan.pixels), hashes.astype("<u8").view(np.uint8)])


def duplicate_pairs(a: ArrayLike, b: ArrayLike | None = None) -> Pairs:
    """Sorted index pairs ``(n, 2)`` of copies: of ``a`` with ``b``, or within ``a``.

    Both hold one fingerprint per row. Within ``a`` each pair comes once, the lower index first.
    Of more than five copies of one scan, enough pairs are given to link them all.
    """
    if not np.size(a) or (b is not None and not np.size(b)):
        return np.empty((0, 2), np.intp)
    simhashes, landmarks = _parts(a)
    their_simhashes, their_landmarks = (None, None) if b is None else _parts(b)
    if b is not None and their_simhashes is not None and not has_landmarks(b):
        return _exhaustive_pairs(simhashes[:, 0], their_simhashes[:, 0])
    candidates = _candidates(landmarks, their_landmarks, _LANDMARK_BITS)
    others = landmarks if their_landmarks is None else their_landmarks
    confirmed = [
        block[_matches(landmarks[block[:, 0]], others[block[:, 1]]) >= _LEAST_MATCHES]
        for block in np.split(candidates, range(_BLOCK, len(candidates), _BLOCK))
    ]
    alike = _candidates(simhashes, their_simhashes, _MOST_DIFFERING)
    return np.unique(np.concatenate([alike, *confirmed]), axis=0)


def has_landmarks(fingerprints: ArrayLike) -> bool:
    """False for the fingerprints in a model of release 0.1.0."""
    return np.shape(fingerprints)[-1] > BITS // 8


def _parts(fingerprints: ArrayLike) -> tuple[Codes, Codes]:
    """SimHashes and landmarks, each as (scans, hashes, words)."""
    words = np.ascontiguousarray(fingerprints, np.uint8).view("<u8")
    return words[:, None, : BITS // 64], words[:, BITS // 64 :, None]


def _candidates(a: Codes, b: Codes | None, most_bits: int) -> Pairs:
    """Pairs of scans in which two hashes are close. A hash of zero is blank, and matches none."""
    used, their_used = a.any(axis=2), (a if b is None else b).any(axis=2)
    rows = near_pairs(a[used], None if b is None else b[their_used], most_bits)
    first, second = np.nonzero(used)[0][rows[:, 0]], np.nonzero(their_used)[0][rows[:, 1]]
    if b is None:
        first, second = np.sort([first, second], axis=0)[:, first != second]
    shape = len(a), len(a if b is None else b)
    distinct = np.unique(np.ravel_multi_index((first, second), shape))
    return np.column_stack(np.unravel_index(distinct, shape))


def _matches(a: Codes, b: Codes) -> NDArray[np.intp]:
    """For each pair of scans, how many landmarks of each match one of the other."""
    ours, theirs = a[:, :, None, 0], b[:, None, :, 0]
    close = (np.bitwise_count(ours ^ theirs) <= _LANDMARK_BITS) & (ours != 0) & (theirs != 0)
    return np.minimum(close.any(axis=1).sum(axis=1), close.any(axis=2).sum(axis=1))


def _exhaustive_pairs(a: Codes, b: Codes) -> Pairs:
    """Every close pair of SimHashes. With no landmarks to fall back on, none may be missed."""
    usable = b.any(axis=1)
    pairs = [
        (index, other)
        for index in np.flatnonzero(a.any(axis=1))
        for other in np.flatnonzero((distances(a[index], b) <= _MOST_DIFFERING) & usable)
    ]
    return np.array(pairs, np.intp).reshape(-1, 2)


def _simhash(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    count = len(pixels)
    planes = sorted({count // 4, count // 2, 3 * count // 4})
    # Each plane is shifted by its rank, so that what the planes share does not add up.
    texture = sum(np.roll(_texture(pixels[p]), 499 * rank) for rank, p in enumerate(planes))
    return np.packbits(_projections() @ texture > 0)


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
