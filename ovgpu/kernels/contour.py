"""The active contour: morphological Chan-Vese (Márquez-Neila, Baumela and Álvarez, 2014)."""

from pathlib import Path

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.backend.cuda import launch
from ovgpu.backend.jit import compiled

_SOURCE = Path(__file__).with_suffix(".cu")
_THREADS = 256


def evolve_contour(pixels: Array, start: Array, within: Array, iterations: int) -> Array:
    """Move the outline of ``start`` in each uint8 plane, a pixel an iteration; a bool stack.

    A pixel on the outline joins the inside if it is nearer to the inside's mean than to the mean
    of the rest of ``within``; then the outline is smoothed. It never leaves ``within``, and an
    empty plane stays empty.
    """
    backend = backend_of(pixels)
    xp = backend.xp
    planes, rows, columns = pixels.shape
    # A border of zeros lets a plane be walked as one line, with no test for its edges.
    padded = xp.zeros((3, planes, rows + 4, columns + 2), xp.uint8)
    for layer, stack in zip(range(3), (pixels, within, start & within), strict=True):
        padded[layer, :, 2:-2, 1:-1] = stack
    lines = padded.reshape(3, planes, (rows + 4) * (columns + 2))
    if backend.is_gpu:
        spare = xp.zeros((2, *lines.shape[1:]), xp.uint8)
        numbers = map(np.int32, (lines.shape[2], columns + 2, iterations))
        launch(_SOURCE, "evolve_contour", (planes,), (_THREADS,), lines, spare, *numbers)
    else:
        _evolve(lines[0], lines[1], lines[2], columns + 2, iterations)
    return padded[2, :, 2:-2, 1:-1] != 0


@compiled
def _tally(pixels: Array, inside: Array) -> tuple[int, int]:
    count = total = 0
    for first in range(0, len(pixels), 1 << 16):  # short enough for 32-bit lanes
        values, chosen = pixels[first : first + (1 << 16)], inside[first : first + (1 << 16)]
        few, part = np.int32(0), np.int32(0)
        for i in range(len(values)):
            few = np.int32(few + chosen[i])
            part = np.int32(part + np.uint8(values[i] & np.uint8(0 - chosen[i])))
        count += int(few)
        total += int(part)
    return count, total


@compiled
def _attract(
    pixels: Array, within: Array, inside: Array, out: Array, wide: int, low: int, high: int
) -> None:
    values, allowed, target = pixels[wide:], within[wide:], out[wide:]
    line, below = inside[wide - 1 :], inside[2 * wide :]
    darkest, brightest = np.uint8(low), np.uint8(high)
    for i in range(len(below)):
        moves = np.uint8((inside[i] ^ below[i]) | (line[i] ^ line[i + 2]))
        belongs = np.uint8((values[i] >= darkest) & (values[i] <= brightest))
        target[i] = ((moves & belongs) | ((moves ^ 1) & line[i + 1])) & allowed[i]


@compiled
def _smooth(within: Array, inside: Array, out: Array, wide: int, value: int) -> None:
    """A pixel keeps ``value`` only as the middle of three such in a straight line."""
    allowed, target = within[wide + 1 :], out[wide + 1 :]
    flip, one, row = np.uint8(1 - value), np.uint64(1), np.uint64(wide)
    for i in range(np.uint64(len(inside) - 2 * wide - 2)):
        at = i + row + one
        straight = np.uint8(0)
        for step in (one, row - one, row, row + one):
            both = np.uint8(inside[at - step] ^ flip) & np.uint8(inside[at + step] ^ flip)
            straight = np.uint8(straight | both)
        target[i] = np.uint8(np.uint8(np.uint8(inside[at] ^ flip) & straight) ^ flip) & allowed[i]


@compiled
def _evolve(pixels: Array, within: Array, masks: Array, wide: int, iterations: int) -> None:
    moved, smoothed = np.zeros(pixels.shape[1], np.uint8), np.zeros(pixels.shape[1], np.uint8)
    for p in range(len(pixels)):
        area, light = _tally(pixels[p], within[p])
        for step in range(iterations):
            count, total = _tally(pixels[p], masks[p])
            if count == 0 or count == area:
                break
            inner, outer = total / count, (light - total) / (area - count)
            middle = int((inner + outer) / 2)
            low, high = (0, middle) if inner <= outer else (middle + 1, 255)
            _attract(pixels[p], within[p], masks[p], moved, wide, low, high)
            _smooth(within[p], moved, smoothed, wide, step % 2)
            _smooth(within[p], smoothed, masks[p], wide, 1 - step % 2)
