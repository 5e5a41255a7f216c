"""One stage of the tree cascade: wide windows over a bank of maps, then trees at every pixel.

A bank is uint8 ``(plane, map, side + REACH, side + REACH)``. Each map lies below and to the right
of a margin of zeros, which also serves the map and the row before it; the last map is all zeros.
So any value within `REACH` of a pixel, in any map, is a fixed step away in memory.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.backend.cuda import blocks, launch
from ovgpu.backend.jit import compiled, frozen
from ovgpu.backend.transfer import constant

_SOURCE = Path(__file__).with_suffix(".cu")
_THREADS = 256
REACH = 16
TAPS = 9
MEAN, MAXIMUM, MINIMUM = range(3)
DEPTH = 6
LOGIT = 1024
"""A leaf's value for one unit of log odds."""
_SIGMOID = np.rint(255 / (1 + np.exp(-(np.arange(-512, 512) + 0.5) * 16 / LOGIT))).astype(np.uint8)


class Trees(NamedTuple):
    """Oblivious trees: all nodes of one depth ask the same question."""

    splits: Array
    """int32 (tree, `DEPTH`, 3): the steps to two values, and a threshold on `difference`."""
    leaves: Array
    """int32 (tree, 2 ** `DEPTH`); the first answer is the index's highest bit."""
    start: Array
    """int32 (256,): the score that the leaves add to, by the value of an earlier belief."""


def steps(places: Array, side: int) -> Array:
    """Steps in a bank's memory, for host integers whose last axis is map, row and column."""
    wide = side + REACH
    return (places.astype(np.int32) @ np.array([wide * wide, wide, 1])).astype(np.int32)


def apply_windows(bank: Array, windows: Array) -> None:
    """Fill maps in order. A row of ``windows`` is the map, the operation and `TAPS` steps."""
    planes, maps, wide, _ = bank.shape
    if backend_of(bank).is_gpu:
        numbers = map(np.int32, (len(windows), maps, wide - REACH, REACH))
        launch(_SOURCE, "apply_windows", (planes,), (_THREADS,), bank, windows, *numbers)
    else:
        _apply(bank.reshape(planes, maps * wide * wide), frozen(windows), wide)


def run_trees(bank: Array, trees: Trees, gate: int, belief: int) -> Array:
    """uint8 probabilities ``(plane, side, side)``; 0, unasked, where the map ``gate`` is 0.

    ``belief`` is the map that `Trees.start` reads.
    """
    backend = backend_of(bank)
    planes, maps, wide, _ = bank.shape
    side = wide - REACH
    out = backend.xp.zeros((planes, side, side), np.uint8)
    if backend.is_gpu:
        numbers = map(np.int32, (len(trees.leaves), gate, belief, planes, maps, side, REACH))
        grid, sigmoid = (blocks(out.size, _THREADS),), constant(_SIGMOID, bank)
        launch(_SOURCE, "run_trees", grid, (_THREADS,), bank, *trees, sigmoid, out, *numbers)
    else:
        flat = bank.reshape(planes, maps * wide * wide)
        _run(flat, Trees(*map(frozen, trees)), gate, belief, out)
    return out


@compiled
def difference(first: int, second: int) -> np.uint8:
    """Half of ``first - second``, about 128: one instruction for a vector of bytes."""
    return np.uint8((np.uint16(first) + np.uint16(np.uint8(second ^ 255)) + np.uint16(1)) >> 1)


@compiled
def _apply(bank: Array, windows: Array, wide: int) -> None:
    origin, length = REACH * wide + REACH, (wide - REACH) * wide - REACH
    inside = np.empty(length, np.uint8)
    for i in range(length):
        inside[i] = 255 if i % wide < wide - REACH else 0
    result = np.empty(length, np.uint8)
    for p in range(len(bank)):
        maps = bank[p]
        for w in range(len(windows)):
            s = windows[w, 2:]
            at = (s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7], s[8])
            if windows[w, 1] == MEAN:
                for i in range(length):
                    total = np.uint16(4)
                    for k in range(TAPS):
                        total = np.uint16(total + maps[np.uint64(origin + at[k] + i)])
                    result[i] = (np.uint32(total) * np.uint32(7282)) >> 16  # a ninth
            else:
                flip = np.uint8(255 if windows[w, 1] == MINIMUM else 0)
                for i in range(length):
                    peak = np.uint8(0)
                    for k in range(TAPS):
                        peak = max(peak, np.uint8(maps[np.uint64(origin + at[k] + i)] ^ flip))
                    result[i] = peak ^ flip
            target = maps[windows[w, 0] * wide * wide + origin :]
            for i in range(length):
                target[i] = result[i] & inside[i]


@compiled
def _ask(maps: Array, origin: int, splits: Array, codes: Array, length: int) -> None:
    """The leaf of one tree for a run of pixels."""

    # Tuples stay in registers, where arrays would be read again for every pixel.
    def split(k: int) -> tuple[np.uint64, np.uint64, np.uint8]:
        first, second = np.uint64(origin + splits[k, 0]), np.uint64(origin + splits[k, 1])
        return first, second, np.uint8(splits[k, 2])

    questions = (split(0), split(1), split(2), split(3), split(4), split(5))
    for i in range(np.uint64(length)):
        code = np.uint8(0)
        for k in range(DEPTH):
            first, second, threshold = questions[k]
            code = np.uint8(
                code + code + (difference(maps[first + i], maps[second + i]) > threshold)
            )
        codes[i] = code


@compiled
def _run(bank: Array, trees: Trees, gate: int, belief: int, out: Array) -> None:
    splits, leaves, start = trees
    side = out.shape[1]
    wide = side + REACH
    origin = REACH * wide + REACH
    codes = np.empty((4, side * wide), np.uint8)
    asked = np.empty(side * side, np.uint32)
    scores = np.empty(side * side, np.int32)
    for p in range(len(bank)):
        maps = bank[p]
        count = 0
        for r in range(side):
            for c in range(side):
                asked[count] = r * wide + c
                scores[count] = start[maps[np.uint64(origin + belief * wide * wide + r * wide + c)]]
                count += maps[np.uint64(origin + gate * wide * wide + r * wide + c)] > 0
        if not count:
            continue
        # Questions go to a whole run of pixels at once, in whole vectors. Only the pixels that
        # the gate lets through look up their leaves, in four trees at a time.
        length = min((np.int64(asked[count - 1] - asked[0]) + 64) & -64, side * wide - REACH)
        first = min(np.int64(asked[0]), side * wide - REACH - length)
        for n in range(count):
            asked[n] -= first
        for t in range(0, len(leaves), 4):
            group = min(4, len(leaves) - t)
            for k in range(group):
                _ask(maps, origin + first, splits[t + k], codes[k], int(length))
            if group == 4:
                for n in range(count):
                    total = 0
                    for k in range(4):
                        total += leaves[t + k, codes[k, asked[n]]]
                    scores[n] += total
            else:
                for n in range(count):
                    for k in range(group):
                        scores[n] += leaves[t + k, codes[k, asked[n]]]
        for n in range(count):
            at = np.uint32(first + asked[n])
            level = _SIGMOID[min(max((scores[n] >> 4) + 512, 0), 1023)]
            out[p, at // np.uint32(wide), at % np.uint32(wide)] = level
