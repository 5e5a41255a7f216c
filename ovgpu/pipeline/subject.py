"""What the read stage hands to the compute stage: a scan, cut into parts in a standard frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu import budget
from ovgpu.errors import OvgpuError
from ovgpu.io import spool
from ovgpu.pipeline.given import Lesions, as_one_region, find_lesions, refuse_inverted
from ovgpu.preprocess.frame import Frame, Gain, normalised
from ovgpu.preprocess.layout import Pane, ScanLayout, find_layout
from ovgpu.scan import Beam, Box, Scan
from ovgpu.segment.base import Point


@dataclass(frozen=True, eq=False)
class Part:
    """A scan, or one pane of it: cropped to its fan, with the beam down the rows."""

    scan: Scan
    frame: Frame
    gain: Gain = field(default_factory=Gain)
    labels: NDArray[np.uint8] | None = None
    """The given mask, with a number for each lesion."""
    lesions: tuple[int, ...] = ()
    """The numbers of those that lie in this part."""
    seed: Point | None = None


@dataclass(frozen=True, eq=False)
class Subject:
    """A scan, with its own mask if that is to be its region. Building one does the host's work."""

    scan: Scan
    mask: NDArray[np.bool_] | None = None
    seed: tuple[int, ...] | None = None
    """A point in the lesion, for the segmenter; see `Scan.locate`."""
    truth: NDArray[np.bool_] | None = None
    """A mask that stays on the host, to compare the outline with."""
    needs_features: bool = True
    notes: tuple[str, ...] = ()
    """For the case's message."""
    beam: Beam | None = None
    """Found from the fan if not given."""
    normalise: bool = False
    """Whether to even out the gain, and to mirror the scan to a standard side."""
    parts: Sequence[Part] = field(init=False)

    def __post_init__(self) -> None:
        shape = self.scan.pixels.shape
        if self.mask is not None and self.mask.shape != shape:
            raise OvgpuError(f"the mask's shape {self.mask.shape} is not the scan's {shape}")
        for mask in (self.mask, self.truth):
            if mask is not None:
                refuse_inverted(mask)
        layout = find_layout(self.scan, self.beam)
        given = None if self.mask is None else self._regions(self.mask)
        object.__setattr__(self, "beam", layout.beam)
        object.__setattr__(self, "notes", (*self.notes, *(given.notes if given else ())))
        object.__setattr__(self, "parts", tuple(self._parts(layout, given)))
        spool.release(self.scan.pixels)

    @property
    def nbytes(self) -> int:
        """Of the arrays on the file's grid, which are held until the case is finished."""
        arrays = self.scan.pixels, self.scan.valid, self.mask, self.truth
        return sum(array.nbytes for array in arrays if array is not None)

    def _regions(self, mask: NDArray[np.bool_]) -> Lesions:
        return find_lesions(mask, self.scan.kind)

    def _panes(self, layout: ScanLayout) -> Sequence[Pane]:
        """Those to look at if no mask or seed picks some."""
        return layout.panes

    def _parts(self, layout: ScanLayout, given: Lesions | None) -> Iterator[Part]:
        """A part for each pane or, with a mask or a seed, for those that hold them."""
        seed = self.scan.locate(self.seed) if self.seed else None
        boxes = given.boxes if given else [tuple(slice(at, at + 1) for at in seed)] if seed else []
        held: dict[int, list[int]] = {}
        for number, box in enumerate(boxes, 1):
            overlaps = [_overlap(pane.box, box) for pane in layout.panes]
            held.setdefault(int(np.argmax(overlaps)), []).append(number)
        chosen = [(layout.panes[pane], numbers) for pane, numbers in held.items()]
        planes = 3 - layout.beam.axis - layout.across
        if given and given.drawn_along is not None:
            planes = given.drawn_along
        for pane, numbers in chosen or [(pane, []) for pane in self._panes(layout)]:
            # A mask or a seed may reach beyond the fan.
            box = _around([pane.box, *(boxes[number - 1] for number in numbers)])
            frame, gain = Frame.along(box, layout.beam, planes), Gain()
            if self.normalise:
                frame, gain = normalised(frame, self.scan.pixels, volume=self.scan.kind == "volume")
            plane_mm, row_mm, column_mm = (pane.spacing_mm[axis] for axis in frame.axes)
            valid = None if self.scan.valid is None else _cut(frame, self.scan.valid)
            pixels = _cut(frame, self.scan.pixels)
            scan = Scan(pixels, self.scan.kind, (plane_mm, row_mm, column_mm), valid)
            if given:
                yield Part(scan, frame, gain, _cut(frame, given.labels), tuple(numbers))
            else:
                yield Part(scan, frame, gain, seed=frame.from_file(seed) if seed else None)


class OneRegion(Subject):
    """A subject that is a single part: its mask is one region, and its panes stay together."""

    def _regions(self, mask: NDArray[np.bool_]) -> Lesions:
        return as_one_region(mask, self.scan.kind)

    def _panes(self, layout: ScanLayout) -> Sequence[Pane]:
        return [layout.whole]


def _overlap(first: Box, second: Box) -> int:
    """Of two boxes: negative by their distance if they lie apart."""
    sides = [
        min(a.stop, b.stop) - max(a.start, b.start) for a, b in zip(first, second, strict=True)
    ]
    return int(np.prod(sides)) if min(sides) > 0 else min(sides)


def _around(boxes: Sequence[Box]) -> Box:
    return tuple(
        slice(min(side.start for side in sides), max(side.stop for side in sides))
        for sides in zip(*boxes, strict=True)
    )


def _cut(frame: Frame, array: NDArray[Any]) -> NDArray[Any]:
    """Turning is slow, so it is done here, where several threads read. A huge scan stays a view."""
    view = frame.view(array)
    turned = view.strides[2] != 1 and view.size <= budget.IN_MEMORY_BYTES
    return np.ascontiguousarray(view) if turned else view
