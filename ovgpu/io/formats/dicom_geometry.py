"""Scale and position in DICOM, where ultrasound keeps them in other places than CT does."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from ovgpu.errors import OvgpuError
from ovgpu.io.geometry import Geometry, default_affine, plausible, unplaced
from ovgpu.scan import Pane, Placement

Position = tuple[float, ...]
_TWO_D, _CENTIMETRES, _TISSUE = 1, 3, 1
_LEAST_PANE = 0.03
"""A region with less of the screen is an icon or a placeholder."""
_SLACK = 1.05
"""Scanners often state a region that overhangs the picture by a pixel or a few."""


def frame_positions(header: Dataset) -> list[Position] | None:
    """Where each frame lies in millimetres, if the header says."""
    frames = header.get("PerFrameFunctionalGroupsSequence")
    if frames:
        found = [
            _nested(frame, "PlanePositionVolumeSequence", "ImagePositionVolume")
            or _nested(frame, "PlanePositionSequence", "ImagePositionPatient")
            for frame in frames
        ]
        return [tuple(map(float, each)) for each in found] if all(found) else None
    if int(header.get("NumberOfFrames") or 1) > 1:
        return None
    if header.get("ImagePositionPatient"):
        return [tuple(map(float, header.ImagePositionPatient))]
    depth = header.get("SliceLocation")
    if depth is None and header.get("SpacingBetweenSlices") and header.get("InstanceNumber", ""):
        depth = header.SpacingBetweenSlices * (header.InstanceNumber - 1)
    return None if depth is None else [(0.0, 0.0, float(depth))]


def plane_step(header: Dataset) -> float | None:
    """The stated distance between planes. Their thickness is not that."""
    step = _measure(header, "SpacingBetweenSlices")
    return abs(float(step)) if step else None


def stack_geometry(
    headers: Sequence[Dataset], positions: Sequence[Position] | None
) -> tuple[list[int], Geometry]:
    """The order of a stack's planes and its grid, from its one header or from one a plane."""
    scales = [_pixel_spacing(header) for header in headers]
    row, column, notes = scales[0]
    if len({plausible([None, *scale[:2]]) for scale in scales}) > 1:
        row, column, notes = None, None, ("its planes differ in scale, so the scale is unknown",)
    if positions is None:
        return [], unplaced([plane_step(headers[0]), row, column], *notes)

    axes = _axes(headers[0])
    if any(not np.allclose(_axes(header), axes, atol=1e-3) for header in headers):
        raise OvgpuError("its planes are not parallel. Reconstruct the sweep into a volume first.")
    order = np.argsort(np.array(positions) @ axes[:, 2], kind="stable")
    points = np.array(positions)[order]
    gaps = np.diff(points @ axes[:, 2])
    if (gaps < 1e-4).any():
        raise OvgpuError(
            "several of its planes share a position, so it holds several times or kinds of data "
            "(4D), or a copied file. Export one B-mode volume."
        )
    step = float(gaps.mean()) if len(gaps) else None
    if step and np.abs(gaps - step).max() > 0.05 * step + 0.011:
        step = None
        notes += ("its planes are unevenly spaced or some are missing: their spacing is unknown",)
    spacing = plausible([step, row, column])
    affine = default_affine(spacing)
    affine[:3] = np.column_stack([axes @ affine[:3, :3], points[0]])
    if len(gaps):
        affine[:3, 2] = (points[-1] - points[0]) / len(gaps)
    # Viewers disagree on where to put a volume whose positions are relative to the probe.
    stated = "ImagePositionPatient" in headers[0] or "PlanePositionSequence" in _first(headers[0])
    own = _nested(_first(headers[0]), "PlanePositionVolumeSequence", "ImagePositionVolume")
    return order.tolist(), Geometry(spacing, Placement(affine, stated and not own), notes)


def imaged_area(header: Dataset) -> NDArray[np.bool_] | None:
    """The 2D regions, which leave out the banner, the menus and any spectral or M-mode trace."""
    regions = _regions(header)
    if not regions or _resized(header):
        return None
    area = np.zeros((header.Rows, header.Columns), bool)
    for left, top, right, bottom in map(_box, regions):
        area[top : bottom + 1, left : right + 1] = True
    # A tiny region is a calibration's placeholder, not the picture.
    return area if 0.1 < area.mean() < 1 else None


def split_screen(header: Dataset, planes: int) -> tuple[Pane, ...]:
    """The pictures of a split screen, each with its own scale. Empty for a single picture."""
    if len(_regions(header)) < 2 or _resized(header):
        return ()
    panes: list[Pane] = []
    taken = np.zeros((header.Rows, header.Columns), bool)
    # Largest first, so that a colour box is met after the picture that holds it.
    for region in sorted(_regions(header), key=lambda each: -taken[_slices(each, header)].size):
        box = _slices(region, header)
        if taken[box].size > _LEAST_PANE * taken.size and taken[box].mean() < 0.5:
            taken[box] = True
            spacing = plausible([None, *(_steps_mm(region) or (None, None))])
            panes.append(Pane((slice(0, planes), *box), spacing))
    panes.sort(key=lambda pane: (pane.box[2].start, pane.box[1].start))
    return tuple(panes) if len(panes) > 1 else ()


def _slices(region: Dataset, header: Dataset) -> tuple[slice, slice]:
    left, top, right, bottom = _box(region)
    return slice(top, min(bottom + 1, header.Rows)), slice(left, min(right + 1, header.Columns))


def _steps_mm(region: Dataset) -> tuple[float, float] | None:
    """Between a region's rows and between its columns, if it is calibrated in lengths."""
    row, column = (
        region.get(f"PhysicalDelta{axis}")
        if region.get(f"PhysicalUnits{axis}Direction") == _CENTIMETRES
        else None
        for axis in "YX"
    )
    return (10 * abs(row), 10 * abs(column)) if row and column else None


def _pixel_spacing(header: Dataset) -> tuple[float | None, float | None, tuple[str, ...]]:
    if _resized(header):
        return None, None, ("it was resized after calibration, so the scale is unknown",)
    regions = [each for each in _regions(header) if _steps_mm(each)]
    regions = [each for each in regions if each.get("RegionDataType") == _TISSUE] or regions
    if regions:
        steps = np.array([_steps_mm(each) for each in regions])
        if np.allclose(steps, steps[0], rtol=0.005):
            return steps[0, 0], steps[0, 1], ()
        if split_screen(header, 1):
            return None, None, ()  # Each pane has its own scale.
        return None, None, ("its regions differ in scale, so the scale is unknown",)
    stated = _measure(header, "PixelSpacing")
    if not stated or np.size(stated) != 2:
        return None, None, ()
    if list(stated) == [1, 1] and "SharedFunctionalGroupsSequence" not in header:
        return None, None, ("a spacing of exactly 1 is taken for the writer's default",)
    return float(stated[0]), float(stated[1]), ()


def _regions(header: Dataset) -> list[Dataset]:
    regions = header.get("SequenceOfUltrasoundRegions") or []
    return [region for region in regions if region.get("RegionSpatialFormat") == _TWO_D]


def _box(region: Dataset) -> list[int]:
    corners = ("MinX0", "MinY0", "MaxX1", "MaxY1")
    return [int(region.get(f"RegionLocation{corner}") or 0) for corner in corners]


def _resized(header: Dataset) -> bool:
    return any(
        right > _SLACK * header.Columns or bottom > _SLACK * header.Rows
        for _, _, right, bottom in map(_box, _regions(header))
    )


def _axes(header: Dataset) -> NDArray[np.float64]:
    """Columns are the directions in which column, row and plane rise."""
    if "PlanePositionVolumeSequence" in _first(header):
        cosines = _shared(header, "PlaneOrientationVolumeSequence", "ImageOrientationVolume")
    else:
        cosines = _shared(header, "PlaneOrientationSequence", "ImageOrientationPatient")
    across, down = np.array(cosines or [1, 0, 0, 0, 1, 0], float).reshape(2, 3)
    return np.column_stack([across, down, np.cross(across, down)])


def _measure(header: Dataset, name: str) -> Any:
    return _shared(header, "PixelMeasuresSequence", name)


def _shared(header: Dataset, sequence: str, name: str) -> Any:
    """An attribute from the shared functional groups, the first frame's, or the top level."""
    shared = _nested(header, "SharedFunctionalGroupsSequence", sequence)
    nested = shared[0].get(name) if shared else _nested(_first(header), sequence, name)
    return nested or header.get(name)


def _first(header: Dataset) -> Dataset:
    return (header.get("PerFrameFunctionalGroupsSequence") or [Dataset()])[0]


def _nested(dataset: Dataset, sequence: str, name: str) -> Any:
    items = dataset.get(sequence)
    return items[0].get(name) if items else None
