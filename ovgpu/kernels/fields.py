"""The two steps that features repeat most on float64 patches, each in one pass."""

import math
from pathlib import Path

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.backend.cuda import blocks, launch, launch_by_plane
from ovgpu.backend.jit import compiled, compiled_sums, frozen

_SOURCE = Path(__file__).with_suffix(".cu")
_CELLS_A_THREAD = 128
_LEAST_WEIGHT = 1e-6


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
