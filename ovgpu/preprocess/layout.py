"""How a scan lies in its file: where its pictures are, and which way the beam runs."""

from typing import NamedTuple

import numpy as np

from ovgpu.backend import Array
from ovgpu.errors import OvgpuError
from ovgpu.preprocess.beam import Sector, clear_winner, find_sector
from ovgpu.preprocess.border import Bounds
from ovgpu.preprocess.projections import flatten_frames, project_volume
from ovgpu.preprocess.silhouette import CUT
from ovgpu.preprocess.split import split_sector
from ovgpu.scan import Beam, Box, Pane, Scan

_DOWN_THE_ROWS = Beam(1, False)
_SHOWN = ((1, 2), (0, 2), (0, 1))
"""The two axes that a projection along each axis shows."""
_TIE = 0.02
"""Widths that differ by a smaller share are equal."""


class ScanLayout(NamedTuple):
    """Everything is in the file's own axes."""

    beam: Beam
    across: int
    """The axis along which the fan is widest."""
    panes: tuple[Pane, ...]
    """One for each picture of a split screen, else just ``whole``."""
    whole: Pane
    """The box round all pictures, with the scan's spacing."""


def find_layout(scan: Scan, beam: Beam | None = None) -> ScanLayout:
    """Find the field of view, its pictures and the beam. A given ``beam`` is kept.

    Without a fan the beam runs down the rows, and without echoes the box is the whole scan.
    """
    deep = scan.kind == "volume" and len(scan.pixels) > 1
    through_planes = beam is not None and beam.axis == 0
    if deep and (through_planes or not scan.regions):
        return _volume_layout(scan, beam)
    if through_planes:
        raise OvgpuError(
            "beam is `plane`, but the scan has no depth along its planes: it is an image or a "
            "cine. Give `row` or `column`, or give its kind as volume."
        )
    return _flat_layout(scan, beam)


def _flat_layout(scan: Scan, beam: Beam | None) -> ScanLayout:
    image, everything = flatten_frames(scan.pixels), _everything(scan)
    found = [
        (sector, spacing_mm)
        for box, spacing_mm in scan.regions
        if (sector := find_sector(image, _clipped(box, image), projected=False))
    ]
    if not found and (whole := find_sector(image, _imaged_area(scan), projected=False)):
        found = [(part, scan.spacing_mm) for part in split_sector(image, whole, projected=False)]
    panes = [Pane(_box(everything, 0, part.bounds), spacing_mm) for part, spacing_mm in found]
    if not beam and found:
        side = clear_winner(_mean_evidence([part for part, _ in found]))
        beam = None if side is None else Beam(1 + side // 2, bool(side % 2))
    beam = beam or _DOWN_THE_ROWS
    return _layout(scan, beam, 3 - beam.axis, panes or [Pane(everything, scan.spacing_mm)])


def _volume_layout(scan: Scan, beam: Beam | None) -> ScanLayout:
    """Each projection is taken for an image: a fan shows in one or two of the three."""
    box, views = _everything(scan), {}
    for axis, image in enumerate(project_volume(scan.pixels)):
        if whole := find_sector(image, (0, len(image), 0, image.shape[1]), projected=True):
            views[axis] = split_sector(image, whole, projected=True)
            box = _overlap(box, _box(box, axis, whole.bounds))
    if any(span.start >= span.stop for span in box):
        box = _everything(scan)
    evidence = np.zeros((3, 3, 2))  # by projection, axis of the beam and direction
    for axis, parts in views.items():
        evidence[axis, _SHOWN[axis], :] = _mean_evidence(parts).reshape(2, 2)
    if not beam and (winner := clear_winner(evidence.max(axis=0).ravel())) is not None:
        beam = Beam(winner // 2, bool(winner % 2))
    across = _widest_axis(scan, views, beam) if beam else 2
    beam = beam or _DOWN_THE_ROWS
    front = 3 - beam.axis - across
    boxes = [_box(box, front, part.bounds) for part in views.get(front, [])]
    panes = [Pane(each, scan.spacing_mm) for each in (boxes if len(boxes) > 1 else [box])]
    return _layout(scan, beam, across, panes)


def _widest_axis(scan: Scan, views: dict[int, list[Sector]], beam: Beam) -> int:
    """Of the two axes across the beam, the one along which the fan opens, or opens more widely."""
    other, usual = (axis for axis in range(3) if axis != beam.axis)
    widths = {}
    for axis, front in ((other, usual), (usual, other)):
        if front in views:
            side = 2 * _SHOWN[front].index(beam.axis) + beam.reversed
            near, far = np.mean([part.corners[[side, side ^ 1]] for part in views[front]], axis=0)
            if near + far > CUT:
                # A sector's near corners shrink, and its far corners grow, as its angle widens.
                widths[axis] = far / (near + far) + 1
    if len(widths) < 2:
        return next(iter(widths), usual)
    return other if widths[other] > (1 + _TIE) * widths[usual] else usual


def _layout(scan: Scan, beam: Beam, across: int, panes: list[Pane]) -> ScanLayout:
    if len(panes) == 1:
        return ScanLayout(beam, across, (panes[0],), panes[0])
    planes, rows, columns = (
        slice(min(span.start for span in spans), max(span.stop for span in spans))
        for spans in zip(*(pane.box for pane in panes), strict=True)
    )
    return ScanLayout(beam, across, tuple(panes), Pane((planes, rows, columns), scan.spacing_mm))


def _mean_evidence(parts: list[Sector]) -> Array:
    return sum(part.evidence for part in parts) / len(parts)


def _imaged_area(scan: Scan) -> Bounds:
    """The box round `Scan.valid`, which in DICOM leaves out the banner and any spectral trace."""
    _, rows, columns = scan.pixels.shape
    if scan.valid is not None:
        valid = scan.valid[0] | scan.valid[-1]
        down, across = (np.flatnonzero(valid.any(axis=axis)).tolist() for axis in (1, 0))
        if down:
            return down[0], down[-1] + 1, across[0], across[-1] + 1
    return 0, rows, 0, columns


def _clipped(box: Box, image: Array) -> Bounds:
    (top, bottom, _), (left, right, _) = box[1].indices(len(image)), box[2].indices(image.shape[1])
    return top, max(top, bottom), left, max(left, right)


def _everything(scan: Scan) -> Box:
    planes, rows, columns = (slice(0, size) for size in scan.pixels.shape)
    return planes, rows, columns


def _box(box: Box, axis: int, bounds: Bounds) -> Box:
    """``box`` with the bounds that were found in the projection along ``axis``."""
    spans = [slice(*bounds[:2]), slice(*bounds[2:])]
    spans.insert(axis, box[axis])
    return spans[0], spans[1], spans[2]


def _overlap(a: Box, b: Box) -> Box:
    planes, rows, columns = (
        slice(max(x.start, y.start), min(x.stop, y.stop)) for x, y in zip(a, b, strict=True)
    )
    return planes, rows, columns
