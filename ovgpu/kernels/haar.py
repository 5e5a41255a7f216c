"""A cascade of Haar stumps, evaluated at every pixel."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.backend.cuda import blocks, launch
from ovgpu.backend.jit import compiled, frozen
from ovgpu.backend.transfer import constant

_SOURCE = Path(__file__).with_suffix(".cu")
_THREADS = 128
CORNERS = 9
"""Look-ups in the integral image that the largest feature, of four rectangles, needs."""


class Stumps(NamedTuple):
    """int16 arrays. The sums wrap around, which is exact for windows up to 11 x 11."""

    corners: Array
    """(stump, `CORNERS`, 3): row and column from 0 to the window's side, and weight."""
    splits: Array
    """(stump, 2): a threshold, and the vote of a pixel whose feature lies above it."""
    stages: Array
    """(stage, 2): where the stage's stumps end, and the votes that a pixel needs to pass it."""


def integral_images(planes: Array, window: int) -> Array:
    """int16 integral images, in which the window of pixel (r, c) starts at (r, c). Edges repeat."""
    backend = backend_of(planes)
    half = window // 2
    padded = backend.xp.pad(planes, ((0, 0), (half + 1, half), (half + 1, half)), mode="edge")
    if backend.is_gpu:
        return padded.cumsum(axis=1, dtype=np.int32).cumsum(axis=2, dtype=np.int32).astype(np.int16)
    integrals = np.empty(padded.shape, np.int16)
    _integrate(np.ascontiguousarray(padded), integrals)
    return integrals


def run_stumps(planes: Array, within: Array, stumps: Stumps, window: int) -> Array:
    """The pixels of the bool stack ``within`` that pass every stage. ``planes`` are uint8."""
    backend = backend_of(planes)
    xp = backend.xp
    integrals = xp.ascontiguousarray(integral_images(planes, window))
    alive = within.astype(xp.uint8, order="C")
    if backend.is_gpu:
        numbers = map(np.int32, (*planes.shape, window, len(stumps.stages)))
        grid = (blocks(alive.size, _THREADS),)
        tables = (constant(table, planes) for table in stumps)
        launch(_SOURCE, "run_stumps", grid, (_THREADS,), integrals, *tables, alive, *numbers)
    else:
        _run(integrals, frozen(stumps.corners), frozen(stumps.splits), frozen(stumps.stages), alive)
    return alive.view(xp.bool_)


@compiled
def _integrate(padded: Array, out: Array) -> None:
    planes, rows, columns = padded.shape
    for p in range(planes):
        for r in range(rows):
            total = 0
            for c in range(columns):
                total += padded[p, r, c]
                out[p, r, c] = total
            if r:
                above, line = out[p, r - 1], out[p, r]
                for c in range(columns):
                    line[c] += above[c]


@compiled
def _run(integrals: Array, corners: Array, splits: Array, stages: Array, alive: Array) -> None:
    planes, rows, columns = alive.shape
    wide = integrals.shape[2]
    band = 16  # rows walked as one line; a band is dropped once none of its pixels is left
    votes = np.empty(band * wide, np.int16)
    for p in range(planes):
        sums = integrals[p].ravel()
        for top in range(0, rows, band):
            height = min(band, rows - top)
            length = np.uint64((height - 1) * wide + columns)
            first = 0
            for stage in range(len(stages)):
                for i in range(length):
                    votes[i] = 0
                for s in range(first, stages[stage, 0]):
                    _vote(sums[top * wide :], wide, corners[s], splits[s], votes, length)
                first, needed = stages[stage, 0], stages[stage, 1]
                left = np.uint8(0)
                for r in range(height):
                    line, counted = alive[p, top + r], votes[r * wide :]
                    for c in range(columns):
                        line[c] &= np.uint8(counted[c] >= needed)
                        left = np.uint8(left | line[c])
                if not left:
                    break


@compiled
def _vote(sums: Array, wide: int, at: Array, split: Array, votes: Array, length: np.uint64) -> None:
    # Tuples stay in registers, where arrays would be read again for every pixel.
    def place(k: int) -> tuple[np.uint64, np.int16]:
        return np.uint64(at[k, 0] * wide + at[k, 1]), at[k, 2]

    terms = (
        place(0), place(1), place(2), place(3), place(4), place(5), place(6), place(7), place(8)
    )  # fmt: skip
    threshold, vote = split[0], split[1]
    for i in range(length):
        feature = np.int16(0)
        for k in range(CORNERS):
            feature = np.int16(feature + sums[terms[k][0] + np.uint64(i)] * terms[k][1])
        votes[i] += vote if feature > threshold else np.int16(0)
