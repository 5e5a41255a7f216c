"""Compute each region's features: a row for each voting plane of the wave."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ovgpu import budget
from ovgpu.backend import Array
from ovgpu.errors import OvgpuError
from ovgpu.features.extract import (
    Features,
    Table,
    in_blocks,
    outline_features,
    plane_features,
    shape_at_spacing,
)
from ovgpu.features.patches import FIELD, VOLUME_CELLS, volume_cells, volume_patches
from ovgpu.features.regions import Region
from ovgpu.features.settings import FeatureSettings
from ovgpu.features.texture import texture_features
from ovgpu.kernels.groups import Groups
from ovgpu.kernels.tallies import plane_histograms
from ovgpu.pipeline.finding import LEAST_PIXELS, Finding, Parcel
from ovgpu.pipeline.layers import Layers
from ovgpu.pipeline.outline import REGION
from ovgpu.pipeline.wave import plane_spacing
from ovgpu.planes import evenly
from ovgpu.scan import Scan


def require_scale(scan: Scan, settings: FeatureSettings) -> None:
    """Refuse, while it is read, a scan that these features cannot be taken of."""
    if settings.needs_scale and None in scan.spacing_mm[1:]:
        raise OvgpuError(
            "this workflow needs millimetres and the scan has no scale: "
            "give spacing_mm in the manifest"
        )
    if settings.spacing_mm:
        shape_at_spacing(scan.pixels.shape[1:], scan.spacing_mm[1:], settings.spacing_mm)


def choose_planes(areas: NDArray[np.int64], settings: FeatureSettings) -> NDArray[np.intp]:
    """The planes that vote: those with enough of the region, thinned evenly."""
    planes = np.arange(len(areas))
    if settings.middle_planes:
        planes = planes[max(len(areas) - settings.middle_planes, 0) // 2 :][
            : settings.middle_planes
        ]
    planes = planes[areas[planes] >= max(1, settings.least_share * areas[planes].max())]
    return evenly(planes, settings.most_planes or len(planes))


def describe(
    layers: Layers,
    findings: Sequence[Finding],
    settings: FeatureSettings,
    parcel: Parcel,
) -> Table:
    """The features of findings whose `planes` are chosen. A volume's own fill each of its rows."""
    xp = layers.backend.xp
    voters = Groups([len(finding.planes) for finding in findings], layers.backend)
    planes = np.concatenate([finding.first + finding.planes for finding in findings])
    sizes = np.array([f.scan.pixels.shape[1:] for f in findings], np.int32).repeat(voters.counts, 0)
    spacing = np.array([plane_spacing(f.scan) for f in findings]).repeat(voters.counts, axis=0)
    slabs, histograms = [], []
    for rows, stacks in layers.walk(planes, *REGION):
        region = Region(*stacks)
        histograms.append(plane_histograms(region.pixels, region.echoes))
        slabs.append(plane_features(region, sizes[rows], spacing[rows], settings))

    # Each block of columns, and which findings have it.
    everyone = np.ones(len(findings), bool)
    blocks = [(Table.below_each_other(slabs), everyone)]
    for table, having in _whole_volumes(layers, findings, settings):
        values = xp.full((len(findings), len(table.names)), np.nan)
        values[xp.asarray(np.flatnonzero(having))] = table.values
        names = tuple(f"{name}_3d" for name in table.names)
        blocks.append((Table(names, voters.repeat(values)), having))
    if settings.shape and settings.shape.size_mm:
        areas = np.concatenate([finding.areas[finding.planes] for finding in findings])
        diameters = 2 * np.sqrt(areas * spacing.prod(axis=1) / np.pi)
        blocks.append((Table(("shape_diameter_mm",), xp.asarray(diameters[:, None])), everyone))

    names_by_block = tuple(table.names for table, _ in blocks)
    for finding, *has in zip(findings, *(having.tolist() for _, having in blocks), strict=True):
        finding.names, finding.columns = _own_columns(names_by_block, tuple(has))
    table = Table.side_by_side(table for table, _ in blocks)
    owners = [finding.arrays for finding in findings]
    parcel.add("features", table.values, owners, voters.counts)
    parcel.add("greys", voters.sum(xp.concatenate(histograms)) > 0, owners)
    return table


def feature_notes(finding: Finding, settings: FeatureSettings | None) -> Iterator[str]:
    """What the user should know of a finding's features."""
    if settings is None or finding.is_empty or not finding.subject.needs_features:
        return
    if not finding.planes.size:
        hidden = not finding.usable_areas.any()
        cause = "under colour, calipers or text" if hidden else "beyond the middle planes"
        yield f"the whole region lies {cause}, so it has no features"
        return
    largest = int(finding.weights.max())
    if largest < LEAST_PIXELS:
        yield f"the region has only {largest} usable pixel{'s' * (largest > 1)} in a plane"
    elif (finding.box[1:, 1] - finding.box[1:, 0]).min() == 1:
        yield "the region is one line of pixels"
    elif (greys := np.flatnonzero(finding.arrays["greys"])).size == 1:
        yield "the region is flat: all its pixels have one value"
    elif settings.texture and not np.ptp(greys[[0, -1]] * settings.texture.levels // 256):
        yield (
            f"texture saw one grey level, since all the region's values lie in one of its "
            f"{settings.texture.levels} bins"
        )
    if finding.is_solid and None in finding.scan.spacing_mm and (settings.shape or settings.margin):
        yield "without its spacing, a volume has no shape or margin features in 3D"
    if undefined := int(np.isnan(finding.values).any(axis=0).sum()):
        yield (
            f"{undefined} features are undefined in a plane or all, where the region is too thin "
            "or has no echoes around it"
        )


@lru_cache(maxsize=16)
def _own_columns(
    blocks: tuple[tuple[str, ...], ...], has: tuple[bool, ...]
) -> tuple[tuple[str, ...], NDArray[np.intp]]:
    names = sum((block for block, own in zip(blocks, has, strict=True) if own), ())
    return names, np.flatnonzero(np.repeat(has, [len(block) for block in blocks]))


def _whole_volumes(
    layers: Layers, findings: Sequence[Finding], settings: FeatureSettings
) -> Iterator[tuple[Table, NDArray[np.bool_]]]:
    """Tables with a row for each finding that has such features, and which findings those are."""
    solid = np.array([finding.is_solid for finding in findings])
    scaled = solid & [None not in finding.scan.spacing_mm for finding in findings]
    if (settings.shape or settings.margin) and scaled.any():
        yield _outlines(layers, [*compress(findings, scaled)], settings), scaled
    if settings.texture and settings.texture.volume and solid.any():
        levels = settings.texture.levels
        tables = (_texture(layers, finding, levels) for finding in compress(findings, solid))
        yield Table.below_each_other(tables), solid


def _outlines(layers: Layers, findings: Sequence[Finding], settings: FeatureSettings) -> Table:
    """Shape and margin in 3D, on a cube around each lesion."""
    backend = layers.backend
    boxes = np.array([finding.box for finding in findings])
    spacing = np.array([finding.scan.spacing_mm for finding in findings])
    longest_mm = ((boxes[:, :, 1] - boxes[:, :, 0]) * spacing).max(axis=1, keepdims=True)
    size = FIELD * longest_mm / spacing
    start = boxes.mean(axis=2) - size / 2
    low = np.floor(start[:, 0] - 1).clip(0).astype(np.intp)
    high = np.minimum(np.ceil(start[:, 0] + size[:, 0] + 1), [len(f.areas) for f in findings])
    volumes = Groups(high - low, backend)
    planes = (low + [f.first for f in findings] - volumes.edges[:-1]).repeat(volumes.counts)
    windows = backend.xp.asarray(np.c_[start[:, 1:], size[:, 1:]].repeat(volumes.counts, axis=0))
    spans = backend.xp.asarray(np.c_[start[:, 0] - low, size[:, 0]])
    cells = layers.map(
        lambda rows, *region: volume_cells(Region(*region), windows[rows]),
        planes + np.arange(len(planes)),
        *REGION,
    )

    def features(block: slice) -> Features:
        edges = volumes.edges[block.start : block.stop + 1]
        own = Groups(np.diff(edges), backend)
        patches = volume_patches(cells[int(edges[0]) : int(edges[-1])], own, spans[block])
        return outline_features(patches, settings)

    return in_blocks(features, len(findings), VOLUME_CELLS**3, budget.PATCH_CELLS[backend.device])


def _texture(layers: Layers, finding: Finding, levels: int) -> Table:
    """Over 13 directions, on the voxels of the lesion's box. Each lesion's box is its own size."""
    window = slice(None), *(slice(*ends) for ends in finding.box[1:].tolist())

    def crop(_: slice, pixels: Array, mask: Array, usable: Array) -> Array:
        echoes = (mask[window] & usable[window]).view(np.uint8)
        return layers.backend.xp.stack([pixels[window], echoes], axis=1)

    box = layers.map(crop, finding.first + np.arange(*finding.box[0]), *REGION)
    return Table.of(texture_features(box[:, 0], box[:, 1], levels=levels, per_plane=False))
