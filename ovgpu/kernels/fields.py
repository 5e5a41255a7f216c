"""The steps that features repeat most on float64 patches."""

import math
from functools import cache
from pathlib import Path

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.backend.cuda import blocks, launch, launch_by_plane
from ovgpu.backend.jit import compiled, compiled_sums, frozen
from ovgpu.backend.transfer import constant

_SOURCE = Path(__file__).with_suffix(".cu")
_CELLS_A_THREAD = 128
_LEAST_WEIGHT = 1e-6


def gaussian(field: Array, sigma: float) -> Array:
    """Blur each square or cubic patch, with zeros beyond it. Weights end at 4 sigma, as SciPy's do.

    This is a product with a band matrix that stays on the device: cuCIM's `gaussian` would upload
    its weights at each call. For squares, a CPU has a loop that is four times as fast as either.
    """
    cells = field.shape[-1]
    if backend_of(field).is_gpu or field.ndim == 4:
        matrix = constant(_band_matrix(sigma, cells), field)
        blurred = matrix @ (field @ matrix)
        if field.ndim == 4:
            blurred = matrix @ blurred.reshape(len(field), cells, -1)
        return blurred.reshape(field.shape)
    out = np.empty(field.shape)
    _gaussian(frozen(field), _half_kernel(sigma), out)
    return out


@cache
def _half_kernel(sigma: float) -> Array:
    """The weights from the middle outwards."""
    weights = np.exp(-0.5 * (np.arange(int(4 * sigma + 0.5) + 1) / sigma) ** 2)
    return weights / (2 * weights.sum() - weights[0])


@cache
def _band_matrix(sigma: float, cells: int) -> Array:
    places = np.arange(cells)
    return np.pad(_half_kernel(sigma), (0, cells))[abs(places[:, None] - places)]


def derivative(field: Array, axis: int) -> Array:
    """`numpy.gradient` along an axis after the first: central, but one-sided at the ends."""
    backend = backend_of(field)
    field = backend.xp.ascontiguousarray(field)
    out = backend.xp.empty(field.shape)
    length, step = field.shape[axis], math.prod(field.shape[axis + 1 :])
    if backend.is_gpu:
        numbers = map(np.int32, (field.size // len(field), length, step))
        launch_by_plane(_SOURCE, "derivative", field.shape, field, out, *numbers)
    else:
        lines = (-1, length * step)
        _derivative(frozen(field).reshape(lines), out.reshape(lines), step)
    return out


def weighted_moments(values: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted mean and standard deviation over each patch; NaN where nothing has weight.

    ``values`` may hold several fields a patch on its second axis, which the results then have too.
    """
    backend = backend_of(values)
    xp = backend.xp
    shape = values.shape[: values.ndim - weights.ndim + 1]
    weights = xp.ascontiguousarray(weights).reshape(len(weights), -1)
    values = xp.ascontiguousarray(values, np.float64).reshape(-1, weights.shape[1])
    out = xp.empty((2, len(values)))
    fields = len(values) // len(weights)
    if backend.is_gpu:
        numbers = np.int32(weights.shape[1]), np.int32(fields), np.float64(_LEAST_WEIGHT)
        grid, warps = (len(values),), min(blocks(weights.shape[1], 32 * _CELLS_A_THREAD), 16)
        launch(_SOURCE, "weighted_moments", grid, (32 * warps,), values, weights, out, *numbers)
    else:
        _moments(frozen(values), frozen(weights), out, fields)
    return out[0].reshape(shape), out[1].reshape(shape)


@compiled
def _gaussian(field: Array, weights: Array, out: Array) -> None:
    """Margins of zeros let each axis be filtered as one long line."""
    cells, reach = field.shape[1], len(weights) - 1
    wide = cells + reach
    spaced, across = np.zeros(cells * wide + 2 * reach), np.empty(cells * wide)
    padded = np.zeros((cells + 2 * reach) * cells)
    for n in range(len(field)):
        for row in range(cells):
            target = spaced[reach + row * wide :]
            for c in range(cells):
                target[c] = field[n, row, c]
        _filter_line(spaced, weights, across, 1)
        for row in range(cells):
            source, target = across[row * wide :], padded[(reach + row) * cells :]
            for c in range(cells):
                target[c] = source[c]
        _filter_line(padded, weights, out[n].ravel(), cells)


@compiled_sums
def _filter_line(values: Array, weights: Array, out: Array, step: int) -> None:
    """Taps lie ``step`` apart, and ``values`` has room for them at both ends."""
    for start in range(0, len(out), 512):  # short enough for the first-level cache
        part, at = out[start : start + 512], start + (len(weights) - 1) * step
        middle = values[at:]
        for i in range(len(part)):
            part[i] = weights[0] * middle[i]
        for k in range(1, len(weights)):
            weight, before, after = weights[k], values[at - k * step :], values[at + k * step :]
            for i in range(len(part)):
                part[i] += weight * (before[i] + after[i])


@compiled
def _derivative(field: Array, out: Array, step: int) -> None:
    size = field.shape[1]
    for n in range(len(field)):
        before, after, middle = field[n], field[n, 2 * step :], out[n, step:]
        for i in range(size - 2 * step):
            middle[i] = (after[i] - before[i]) / 2
        for i in range(step):
            out[n, i] = before[i + step] - before[i]
            out[n, size - 1 - i] = before[size - 1 - i] - before[size - 1 - i - step]


@compiled_sums
def _moments(values: Array, weights: Array, out: Array, fields: int) -> None:
    for n in range(len(values)):
        value, weight = values[n], weights[n // fields]
        mass = total = squares = 0.0
        for i in range(len(value)):
            mass += weight[i]
            total += weight[i] * value[i]
        mean = total / mass if mass > _LEAST_WEIGHT else np.nan
        for i in range(len(value)):
            squares += weight[i] * (value[i] - mean) * (value[i] - mean)
        out[0, n], out[1, n] = mean, np.sqrt(squares / mass)
