"""Gabor features of each follicle: sets A and B of Purnama et al. (2015)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ovgpu.backend import Device, get_backend, to_host
from ovgpu.features.gabor import gabor_magnitudes
from ovgpu.features.statistics import entropy, histogram_statistics
from ovgpu.follicles.settings import FollicleSettings
from ovgpu.follicles.smoothing import Floats
from ovgpu.kernels.tallies import plane_histograms

_SIDE = 32
"""Crops are resampled to this many pixels a side, so that they share one stack."""
_MARGIN = 8
"""Mirrored pixels around a crop, since the filters wrap round."""
_SETS = {"A": ("mean",), "B": ("mean", "entropy", "kurtosis", "skewness", "variance")}


def feature_names(settings: FollicleSettings) -> tuple[str, ...]:
    filters = range(len(settings.gabor.frequencies) * settings.gabor.orientations)
    return tuple(f"gabor_{i}_{name}" for name in _SETS[settings.feature_set] for i in filters)


def follicle_features(
    pixels: NDArray[np.uint8], labels: NDArray[Any], settings: FollicleSettings, device: Device
) -> Floats:
    """(follicles, `feature_names`), from the bounding box of each follicle's largest section."""
    xp = get_backend(device).xp
    boxes = enumerate(ndimage.find_objects(labels), 1)
    crops = [_crop(pixels[box], labels[box] == number) for number, box in boxes]
    if not crops:
        return np.zeros((0, len(feature_names(settings))))
    inner = slice(_MARGIN, -_MARGIN)
    magnitudes = gabor_magnitudes(xp.asarray(np.stack(crops)), settings.gabor)[..., inner, inner]
    peak = xp.maximum(magnitudes.max(axis=(1, 2, 3), keepdims=True), 1e-3)
    levels = xp.rint(255 * magnitudes / peak).astype(np.uint8).reshape(-1, _SIDE**2)
    counts = plane_histograms(levels, xp.ones(levels.shape, bool))
    moments = histogram_statistics(counts)
    values = {
        "mean": moments["stat_mean"] / 255,
        "entropy": entropy(counts / _SIDE**2),
        "kurtosis": moments["stat_kurt"],
        "skewness": moments["stat_skew"],
        "variance": moments["stat_var"] / 255**2,
    }
    columns = [values[name].reshape(len(crops), -1) for name in _SETS[settings.feature_set]]
    return to_host(xp.concatenate(columns, axis=1))


def _crop(pixels: NDArray[np.uint8], inside: NDArray[np.bool_]) -> NDArray[np.float32]:
    plane = inside.sum(axis=(1, 2)).argmax()
    (box,) = ndimage.find_objects(inside[plane].view(np.uint8))
    crop = pixels[plane][box].astype(np.float32)
    crop = ndimage.zoom(crop, _SIDE / np.array(crop.shape), order=1, mode="nearest")
    return np.pad(crop, _MARGIN, "reflect")
