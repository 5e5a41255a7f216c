"""A workflow's features of a region."""

from fnmatch import fnmatchcase
from functools import cache

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.errors import OvgpuError
from ovgpu.features.fourier import fourier_features
from ovgpu.features.gabor import gabor_features
from ovgpu.features.lbp import lbp_features
from ovgpu.features.margin import margin_features
from ovgpu.features.patches import Patches, plane_patches, volume_patch
from ovgpu.features.regions import Region, bounds, boxes_around
from ovgpu.features.settings import FeatureSettings, Texture
from ovgpu.features.shape import shape_features
from ovgpu.features.texture import ANGLES, texture_features
from ovgpu.preprocess.wiener import wiener

Features = dict[str, Array]


def plane_features(region: Region, spacing: Array, settings: FeatureSettings) -> Features:
    """One value a plane. ``spacing`` is ``(plane, 2)``: mm where known, else equal numbers."""
    xp = backend_of(region.pixels).xp
    if settings.wiener:
        region = region._replace(pixels=wiener(region.pixels, settings.wiener))
    features: Features = {}
    if settings.shape and settings.shape.size_mm:
        area_mm2 = region.mask.sum(axis=(1, 2)) * spacing.prod(axis=1)
        features["shape_diameter_mm"] = 2 * xp.sqrt(area_mm2 / np.pi)

    fine = region
    if settings.resize:
        fine = region.resampled(boxes_around(*bounds(region.usable)), (settings.resize,) * 2)
    elif settings.spacing_mm:
        fine = _at_spacing(region, spacing / settings.spacing_mm)
    if settings.texture:
        features |= _texture(fine.pixels, fine.echoes, settings.texture)
    if settings.lbp:
        features |= lbp_features(fine.pixels, fine.echoes, settings.lbp)
    if settings.fourier:
        features |= fourier_features(fine, settings.fourier)

    coarse = settings.texture if settings.texture and settings.texture.coarse else None
    if coarse or settings.gabor or settings.shape or settings.margin:
        patches = plane_patches(region, spacing)
        features |= _outline_features(patches, settings)
        if settings.gabor:
            features |= gabor_features(patches, settings.gabor)
        if coarse:
            echoes = (patches.inside > 0.5) & (patches.usable > 0.5)
            texture = _texture(patches.grey.astype(np.uint8), echoes, coarse)
            features |= {f"coarse_{name}": value for name, value in texture.items()}
    return features


def has_volume_features(settings: FeatureSettings) -> bool:
    return bool(settings.shape or settings.margin or (settings.texture and settings.texture.volume))


def volume_features(region: Region, box: Array | None, settings: FeatureSettings) -> Features:
    """One value each, named with ``_3d``. Shape and margin need the patch's ``box``."""
    features: Features = {}
    if settings.texture and settings.texture.volume:
        pixels = wiener(region.pixels, settings.wiener) if settings.wiener else region.pixels
        levels = settings.texture.levels
        features |= texture_features(pixels, region.echoes, levels=levels, per_plane=False)
    if box is not None and (settings.shape or settings.margin):
        features |= _outline_features(volume_patch(region, box), settings)
    return {f"{name}_3d": value for name, value in features.items()}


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
    """Every plane enlarged by its own ``zoom``, from the top left, on a grid that holds all."""
    xp = backend_of(zoom).xp
    largest = zoom.max(axis=0).tolist()
    rows, columns = (
        max(1, round(n * z)) for n, z in zip(region.pixels.shape[1:], largest, strict=True)
    )
    if max(rows, columns) > 8192:
        raise OvgpuError("features.spacing_mm makes planes over 8192 pixels wide: check the scale")
    size = xp.asarray([rows, columns]) / zoom
    return region.resampled(boxes_around(size / 2, size), (rows, columns))
