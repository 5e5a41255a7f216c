"""Measure each region and compute its features."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, to_host
from ovgpu.errors import OvgpuError
from ovgpu.features.extract import Features, outline_features, plane_features, prepare_planes
from ovgpu.features.patches import FIELD, Patches, volume_patch
from ovgpu.features.regions import Region
from ovgpu.features.settings import FeatureSettings
from ovgpu.features.texture import texture_features
from ovgpu.pipeline.finding import LEAST_PIXELS, Finding
from ovgpu.pipeline.outline import usable
from ovgpu.planes import evenly
from ovgpu.scan import Kind, Scan
from ovgpu.segment.measure import measure


def require_scale(scan: Scan, settings: FeatureSettings) -> None:
    if settings.needs_scale and None in scan.spacing_mm[1:]:
        raise OvgpuError(
            "this workflow needs millimetres and the scan has no scale: "
            "give spacing_mm in the manifest"
        )


def measure_lesion(finding: Finding) -> dict[str, float | None]:
    scan, box = finding.scan, finding.box.copy()
    margin = np.diff(box[1:]) // 4 + 4  # the surrounding tissue is the reference for echogenicity
    box[1:] += margin * (-1, 1)
    kind: Kind = "volume" if finding.is_solid else "image"
    if kind == "image":
        box[0] = finding.areas.argmax() + np.array([0, 1])
    return measure(*_crop(finding, box)[0], kind=kind, spacing_mm=scan.spacing_mm)


def describe(findings: Sequence[Finding], settings: FeatureSettings) -> None:
    """Choose each finding's planes, and fill in their features."""
    for finding in findings:
        finding.planes = choose_planes(finding.usable_areas, settings)
        if not finding.planes.size:
            hidden = not finding.usable_areas.any()
            cause = "under colour, calipers or text" if hidden else "beyond the middle planes"
            finding.notes.append(f"the whole region lies {cause}, so it has no features")
    findings = [finding for finding in findings if finding.planes.size]

    # A scan that is walked in slabs is described in slabs too, since it must never be held whole.
    slabs: list[list[Features]] = [[] for _ in findings]
    waiting: dict[int, Any] = {}
    for index, finding in enumerate(findings):
        extremes = []
        for region in _regions(finding, finding.planes):
            echoes = region.echoes
            extremes += [(region.pixels * echoes).max(), (~region.pixels * echoes).max()]
            prepared = prepare_planes(region, _plane_spacing(finding.scan), settings)
            if len(region.pixels) == len(finding.planes):
                waiting[index] = prepared
            else:
                slabs[index] += plane_features([prepared], settings)
        _note_oddities(finding, to_host(finding.slabs.backend.xp.stack(extremes)))
    for index, features in zip(waiting, plane_features([*waiting.values()], settings), strict=True):
        slabs[index].append(features)

    wholes = outline_features([_volume_patch(finding, settings) for finding in findings], settings)
    for finding, parts, whole in zip(findings, slabs, wholes, strict=True):
        whole |= _volume_texture(finding, settings)
        _record(finding, parts, {f"{name}_3d": value for name, value in whole.items()}, settings)


def choose_planes(areas: NDArray[np.int64], settings: FeatureSettings) -> NDArray[np.intp]:
    """The planes that vote: those with enough of the region, thinned evenly."""
    planes = np.arange(len(areas))
    if settings.middle_planes:
        planes = planes[max(len(areas) - settings.middle_planes, 0) // 2 :][
            : settings.middle_planes
        ]
    planes = planes[areas[planes] >= max(1, settings.least_share * areas[planes].max())]
    return evenly(planes, settings.most_planes or len(planes))


def _note_oddities(finding: Finding, extremes: NDArray[np.uint8]) -> None:
    """``extremes`` alternates each slab's brightest value with its darkest, inverted."""
    largest = int(finding.weights.max())
    if largest < LEAST_PIXELS:
        plural = "s" * (largest > 1)
        finding.notes.append(f"the region has only {largest} usable pixel{plural} in a plane")
    elif np.diff(finding.box[1:]).min() == 1:
        finding.notes.append("the region is one line of pixels")
    elif extremes[::2].max() == ~extremes[1::2].max():
        finding.notes.append("the region is flat: all its pixels have one value")


def _record(
    finding: Finding, parts: list[Features], whole: Features, settings: FeatureSettings
) -> None:
    """Bring the features to the host in one table. A volume's own features fill every row."""
    xp, count = finding.slabs.backend.xp, len(finding.planes)
    tables = [xp.concatenate([xp.stack(list(part.values())) for part in parts], axis=1)]
    if whole:
        tables.append(xp.tile(xp.stack(list(whole.values())), (1, count)))
    finding.names, finding.values = (*parts[0], *whole), to_host(xp.concatenate(tables)).T
    if settings.shape and settings.shape.size_mm:
        area_mm2 = finding.areas[finding.planes] * np.prod(_plane_spacing(finding.scan))
        finding.names += ("shape_diameter_mm",)
        finding.values = np.column_stack([finding.values, 2 * np.sqrt(area_mm2 / np.pi)])

    if undefined := int(np.isnan(finding.values).any(axis=0).sum()):
        finding.notes.append(
            f"{undefined} features are undefined in a plane or all, where the region is too thin "
            "or has no echoes around it"
        )


def _plane_spacing(scan: Scan) -> tuple[float, float]:
    _, row_mm, column_mm = scan.spacing_mm
    return (row_mm, column_mm) if row_mm and column_mm else (1.0, 1.0)


def _regions(
    finding: Finding, wanted: NDArray[np.intp], window: tuple[slice, ...] = ()
) -> Iterator[Region]:
    for planes, pixels, view in finding.slabs.walk(wanted):
        mask = finding.slabs.take(finding.mask, planes)
        stacks = pixels, mask, usable(finding.slabs, planes, view, mask)
        yield Region(*(stack[:, *window] for stack in stacks))


def _crop(finding: Finding, box: Array) -> tuple[Region, NDArray[np.int64]]:
    """The part of the scan that a box ``(3, 2)`` touches, and where that part starts."""
    start = np.floor(box[:, 0]).astype(np.int64).clip(0)
    stop = np.minimum(np.ceil(box[:, 1]).astype(np.int64), finding.scan.pixels.shape)
    window = tuple(map(slice, start[1:].tolist(), stop[1:].tolist()))
    xp = finding.slabs.backend.xp
    regions = _regions(finding, np.arange(start[0], stop[0]), window)
    first, *others = (Region(*map(xp.ascontiguousarray, region)) for region in regions)
    whole = Region(*map(xp.concatenate, zip(first, *others, strict=True))) if others else first
    return whole, start


def _volume_patch(finding: Finding, settings: FeatureSettings) -> Patches | None:
    scan = finding.scan
    if not finding.is_solid or not (settings.shape or settings.margin):
        return None
    if None in scan.spacing_mm:
        finding.notes.append("without its spacing, a volume has no shape or margin features in 3D")
        return None
    spacing = np.array(scan.spacing_mm)
    size = FIELD * (np.diff(finding.box)[:, 0] * spacing).max() / spacing
    start = finding.box.mean(axis=1) - size / 2
    region, origin = _crop(finding, np.stack([start - 1, start + size + 1], axis=1))
    return volume_patch(region, np.stack([start - origin, size], axis=1))


def _volume_texture(finding: Finding, settings: FeatureSettings) -> Features:
    if not finding.is_solid or not (settings.texture and settings.texture.volume):
        return {}
    region, _ = _crop(finding, finding.box)
    levels = settings.texture.levels
    return texture_features(region.pixels, region.echoes, levels=levels, per_plane=False)
