"""A workflow's features of a region."""

from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ovgpu import budget
from ovgpu.backend import Array, backend_of
from ovgpu.errors import OvgpuError
from ovgpu.features.context import context_features
from ovgpu.features.fourier import fourier_features
from ovgpu.features.gabor import gabor_features
from ovgpu.features.lbp import lbp_features
from ovgpu.features.margin import margin_features
from ovgpu.features.patches import PLANE_CELLS, Patches, plane_cells
from ovgpu.features.regions import Region, bounds, boxes_around
from ovgpu.features.settings import FeatureSettings, Texture
from ovgpu.features.shape import shape_features
from ovgpu.features.structure import structure_features
from ovgpu.features.texture import ANGLES, texture_features
from ovgpu.preprocess.shapes import erode_padded
from ovgpu.preprocess.wiener import wiener

Features = dict[str, Array]
_WIDEST = 8192


class Table(NamedTuple):
    """Features on a device."""

    names: tuple[str, ...]
    values: Array
    """Float64 ``(row, name)``."""

    @classmethod
    def of(cls, features: Features) -> "Table":
        columns = list(features.values())
        return cls(tuple(features), backend_of(columns[0]).xp.stack(columns, axis=1))

    @classmethod
    def below_each_other(cls, tables: Iterable["Table"]) -> "Table":
        names, blocks = zip(*tables, strict=True)
        return cls(names[0], backend_of(blocks[0]).xp.concatenate(blocks))

    @classmethod
    def side_by_side(cls, tables: Iterable["Table"]) -> "Table":
        names, blocks = zip(*tables, strict=True)
        return cls(sum(names, ()), backend_of(blocks[0]).xp.concatenate(blocks, axis=1))


def check_names(settings: FeatureSettings) -> None:
    """Refuse a misspelt feature before any scan is read."""
    if settings.texture:
        blank = np.zeros((1, 1, 1), np.uint8)
        _texture(blank, blank == 0, settings.texture)


def shape_at_spacing(sizes: Array, spacing: Array, spacing_mm: float) -> NDArray[np.int64]:
    """Rows and columns of planes once they are resampled to ``spacing_mm``. On the host."""
    shapes = np.maximum(np.rint(sizes * np.divide(spacing, spacing_mm)), 1).astype(np.int64)
    if shapes.max() > _WIDEST:
        raise OvgpuError(
            f"features.spacing_mm makes planes over {_WIDEST} pixels wide: check the scale"
        )
    return shapes


def plane_features(
    region: Region,
    sizes: NDArray[np.int32],
    spacing: NDArray[np.float64],
    settings: FeatureSettings,
) -> Table:
    """A row for each plane of a region.

    ``sizes`` and ``spacing`` are host arrays ``(plane, 2)``: each plane's own rows and columns, and
    the steps between them, in mm where known and else two equal numbers.
    """
    xp = backend_of(region.pixels).xp
    if settings.wiener:
        # The filter smears calipers and the frame over half its window.
        own = xp.asarray(sizes)
        usable = erode_padded(region.usable, own, settings.wiener // 2)
        region = Region(wiener(region.pixels, settings.wiener, own), region.mask, usable)
    tables = []
    if settings.texture or settings.lbp or settings.context or settings.fourier:
        tables.append(_on_pixels(region, sizes, spacing, settings))
    if settings.gabor or settings.shape or settings.margin or settings.structure:
        tables.append(_on_patches(plane_cells(region, xp.asarray(spacing)), settings))
    return Table.side_by_side(tables)


def in_blocks(describe: Callable[[slice], Features], rows: int, cost: int, allowed: int) -> Table:
    """Describe as many rows at a time as ``allowed`` holds, at ``cost`` each."""
    step = max(1, allowed // cost)
    blocks = (slice(start, start + step) for start in range(0, rows, step))
    return Table.below_each_other(Table.of(describe(block)) for block in blocks)


def outline_features(patches: Patches, settings: FeatureSettings) -> Features:
    """Shape and margin of each patch, in 2D or 3D."""
    shape = shape_features(patches) if settings.shape else {}
    return shape | (margin_features(patches) if settings.margin else {})


def _on_pixels(
    region: Region,
    sizes: NDArray[np.int32],
    spacing: NDArray[np.float64],
    settings: FeatureSettings,
) -> Table:
    backend = backend_of(region.pixels)
    shape = (settings.resize,) * 2 if settings.resize else region.pixels.shape[1:]
    if settings.spacing_mm:
        grids = shape_at_spacing(sizes, spacing, settings.spacing_mm)
        shape = tuple(grids.max(axis=0).tolist())

    def describe(block: slice) -> Features:
        part = Region(*(stack[block] for stack in region))
        if settings.resize:
            part = part.resampled(boxes_around(*bounds(part.usable)), shape)
        elif settings.spacing_mm:
            boxes = backend.xp.asarray(np.pad(sizes[block], ((0, 0), (2, 0))))
            part = part.resampled(boxes, shape, backend.xp.asarray(grids[block]))
        return _pixel_features(part, settings)

    # A transform holds about ten times the bytes a pixel that the other families do.
    cost = max(shape[0] * shape[1], 10 * settings.fourier.size**2 if settings.fourier else 0)
    return in_blocks(describe, len(sizes), cost, budget.WAVE_VOXELS[backend.device])


def _on_patches(cells: Array, settings: FeatureSettings) -> Table:
    def describe(block: slice) -> Features:
        patches = Patches.of_cells(cells[block])
        features = outline_features(patches, settings)
        if settings.structure:
            features |= structure_features(patches)
        if settings.gabor:
            features |= gabor_features(patches, settings.gabor)
        return features

    allowed = budget.PATCH_CELLS[backend_of(cells).device]
    return in_blocks(describe, len(cells), PLANE_CELLS**2, allowed)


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
