"""Gabor filters with a round envelope and a bandwidth of one octave."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu import budget
from ovgpu.backend import Array, backend_of
from ovgpu.backend.transfer import constant
from ovgpu.features.patches import Patches, each
from ovgpu.features.settings import Gabor
from ovgpu.kernels.fields import weighted_moments

_SIGMA_IN_PERIODS = 3 / math.pi * math.sqrt(math.log(2) / 2)


def _bank(settings: Gabor) -> list[tuple[float, float]]:
    """Frequency and angle in degrees of each filter. At 45 the wave runs up and to the right."""
    step = 180 / settings.orientations
    return [(f, step * k) for f in settings.frequencies for k in range(settings.orientations)]


def _response(size: int, frequency: float, centre: float) -> NDArray[Any]:
    """The spectrum of one axis of a sampled filter: a Gaussian and its aliases."""
    offsets = np.fft.fftfreq(size)[:, None] - centre + np.arange(-2, 3)
    sigma = _SIGMA_IN_PERIODS / frequency
    response = np.exp(-2 * (math.pi * sigma * offsets) ** 2).sum(-1)
    return np.where(response > 1e-6, response, 0)


@lru_cache(maxsize=4)
def _responses(rows: int, columns: int, settings: Gabor) -> list[tuple[NDArray[Any], list[slice]]]:
    """Each filter's spectrum, and the runs of rows that it passes."""
    filters = []
    for frequency, degrees in _bank(settings):
        down = _response(rows, frequency, -frequency * math.sin(math.radians(degrees)))
        across = _response(columns, frequency, frequency * math.cos(math.radians(degrees)))
        edges = np.flatnonzero(np.diff(down > 0, prepend=False, append=False))
        runs = [slice(*ends) for ends in edges.reshape(-1, 2).tolist()]
        filters.append((np.outer(down, across).astype(np.complex64), runs))
    return filters


def _filtered(planes: Array, settings: Gabor) -> Iterator[Array]:
    """Each filter's output, which the next one may overwrite."""
    backend = backend_of(planes)
    fft = backend.fft
    spectrum = fft.fft2(planes.astype(np.float32))
    partial = backend.xp.empty(spectrum.shape, np.complex64)
    for response, runs in _responses(*planes.shape[1:], settings):
        if backend.is_gpu:  # cuFFT makes a plan for each shape, and CuPy keeps only 16.
            yield fft.ifft2(spectrum * constant(response, planes), overwrite_x=True)
            continue
        partial.view(np.uint8).fill(0)  # as bytes, this is one memset
        # The first transform skips the rows that the filter stops.
        for run in runs:
            partial[:, run] = fft.ifft(spectrum[:, run] * response[run], axis=2, overwrite_x=True)
        yield fft.ifft(partial, axis=1, overwrite_x=True)


def gabor_magnitudes(planes: Array, settings: Gabor) -> Array:
    """Float32 ``(plane, filter, row, column)``, by frequency and then angle. Planes wrap round."""
    backend = backend_of(planes)
    count, rows, columns = planes.shape
    magnitudes = backend.xp.empty((count, len(_bank(settings)), rows, columns), np.float32)
    step = max(budget.PATCH_CELLS[backend.device] // (rows * columns), 1)
    for start in range(0, count, step):
        for index, filtered in enumerate(_filtered(planes[start : start + step], settings)):
            backend.xp.abs(filtered, out=magnitudes[start : start + step, index])
    return magnitudes


def gabor_features(patches: Patches, settings: Gabor) -> dict[str, Array]:
    """The mean and deviation of each magnitude inside the lesion. Frequencies are per cell."""
    xp = backend_of(patches.grey).xp
    # The lesion fills the middle of its patch, and all else is set to its mean.
    rim = patches.grey.shape[-1] // 10
    grey, weights = (
        f[:, rim:-rim, rim:-rim] for f in (patches.grey, patches.usable * patches.inside)
    )
    weights = xp.ascontiguousarray(weights)
    mean = weighted_moments(grey, weights)[0]
    centred = weights * (grey - each(xp.where(xp.isnan(mean), 0, mean), grey))
    means, deviations = weighted_moments(gabor_magnitudes(centred, settings), weights)
    features = {}
    for index, (frequency, degrees) in enumerate(_bank(settings)):
        name = f"gabor_{frequency:g}_{degrees:.0f}"
        features[f"{name}_mean"], features[f"{name}_sd"] = means[:, index], deviations[:, index]
    return features
