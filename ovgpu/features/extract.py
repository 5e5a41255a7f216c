"""A workflow's features of a region."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import TypeVar

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.errors import OvgpuError
from ovgpu.features.context import context_features
from ovgpu.features.fourier import fourier_features
from ovgpu.features.gabor import gabor_features
from ovgpu.features.lbp import lbp_features
from ovgpu.features.margin import margin_features
from ovgpu.features.patches import Patches, plane_patches
from ovgpu.features.regions import Region, bounds, boxes_around
from ovgpu.features.settings import FeatureSettings, Texture
from ovgpu.features.shape import shape_features
from ovgpu.features.structure import structure_features
from ovgpu.features.texture import ANGLES, texture_features
from ovgpu.preprocess.shapes import erode
from ovgpu.preprocess.wiener import wiener

Features = dict[str, Array]
Part = TypeVar("Part", Region, Patches)


def check_names(settings: FeatureSettings) -> None:
    """Refuse a misspelt feature before any scan is read."""
    if settings.texture:
        blank = np.zeros((1, 1, 1), np.uint8)
        _texture(blank, blank == 0, settings.texture)


def prepare_planes(
    region: Region, spacing: tuple[float, float], settings: FeatureSettings
) -> tuple[Region, Patches | None]:
    """What `plane_features` takes: filtered and resampled planes, and their patches.

    ``spacing`` is between rows and between columns: in mm where known, else two equal numbers.
    """
    if settings.wiener:
        # The filter smears calipers and the frame over half its window.
        usable = erode(region.usable, settings.wiener // 2)
        region = Region(wiener(region.pixels, settings.wiener), region.mask, usable)
    wanted = settings.gabor or settings.shape or settings.margin or settings.structure
    patches = plane_patches(region, spacing) if wanted else None
    if settings.resize:
        region = region.resampled(boxes_around(*bounds(region.usable)), (settings.resize,) * 2)
    elif settings.spacing_mm:
        region = _at_spacing(region, np.divide(spacing, settings.spacing_mm))
    return region, patches


def plane_features(
    prepared: Sequence[tuple[Region, Patches | None]], settings: FeatureSettings
) -> list[Features]:
    """Each region's features, one value a plane."""
    fine = _stacked(_pixel_features, [region for region, _ in prepared], settings)
    coarse = _stacked(_patch_features, [patches for _, patches in prepared], settings)
    return [a | b for a, b in zip(fine, coarse, strict=True)]


def outline_features(
    patches: Sequence[Patches | None], settings: FeatureSettings
) -> list[Features]:
    """Shape and margin of each patch, in 2D or 3D."""
    return _stacked(_outline_features, patches, settings)


def _stacked(
    describe: Callable[[Part, FeatureSettings], Features],
    parts: Sequence[Part | None],
    settings: FeatureSettings,
) -> list[Features]:
    """Describe all parts of one shape in one call."""
    groups: dict[tuple[int, ...], dict[int, Part]] = {}
    for index, part in enumerate(parts):
        if part is not None:
            groups.setdefault(part[0].shape[1:], {})[index] = part
    results: list[Features] = [{} for _ in parts]
    for group in groups.values():
        stack, *others = group.values()
        if others:
            xp = backend_of(stack[0]).xp
            stack = type(stack)(*map(xp.concatenate, zip(stack, *others, strict=True)))
        features, start = describe(stack, settings), 0
        for index, part in group.items():
            rows = slice(start, start := start + len(part[0]))
            results[index] = {name: values[rows] for name, values in features.items()}
    return results


def _pixel_features(region: Region, settings: FeatureSettings) -> Features:
    features: Features = {}
    if settings.texture:
        features |= _texture(region.pixels, region.echoes, settings.texture)
    if settings.lbp:
        features |= lbp_features(region.pixels, region.echoes, settings.lbp)
    if settings.context:
        features |= context_features(region)
    if settings.fourier:
        features |= fourier_features(region, settings.fourier)
    return features


def _patch_features(patches: Patches, settings: FeatureSettings) -> Features:
    features = _outline_features(patches, settings)
    if settings.structure:
        features |= structure_features(patches)
    if settings.gabor:
        features |= gabor_features(patches, settings.gabor)
    return features


def _outline_features(patches: Patches, settings: FeatureSettings) -> Features:
    shape = shape_features(patches) if settings.shape else {}
    return shape | (margin_features(patches) if settings.margin else {})


def _texture(pixels: Array, mask: Array, settings: Texture) -> Features:
    features = texture_features(pixels, mask, levels=settings.levels)
    return {name: features[name] for name in _kept(tuple(features), settings.keep)}


@cache
def _kept(names: tuple[str, ...], patterns: tuple[str, ...]) -> list[str]:
    if not patterns:
        return [name for name in names if not name.endswith(tuple(f"_{a}" for a in ANGLES))]
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise OvgpuError(f"features.texture.keep: no texture feature is named {pattern!r}")
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]


def _at_spacing(region: Region, zoom: Array) -> Region:
    planes, *size = region.pixels.shape
    rows, columns = np.maximum(np.rint(size * zoom), 1).astype(int).tolist()
    if max(rows, columns) > 8192:
        raise OvgpuError("features.spacing_mm makes planes over 8192 pixels wide: check the scale")
    boxes = backend_of(region.pixels).xp.asarray(np.tile([0, 0, *size], (planes, 1)))
    return region.resampled(boxes, (rows, columns))
