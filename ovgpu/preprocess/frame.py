"""Turn and crop a scan so that nothing downstream depends on how it was stored."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ovgpu.planes import evenly
from ovgpu.scan import Beam, Box

_SAMPLED_PLANES, _SAMPLED_ROWS = 32, 64
_LEVEL = 100
"""What a scan's level is brought to. It is about that of a usual scan."""
_MOST_GAIN, _DIMMEST_WHITE = 4.0, 100


@dataclass(frozen=True)
class Frame:
    """A box of a file's grid, with its axes in the order and directions that the pipeline uses."""

    box: Box
    """On the file's axes, with explicit starts and stops."""
    axes: tuple[int, ...] = (0, 1, 2)
    """The file's axis for each of plane, row and column."""
    flips: tuple[bool, ...] = (False, False, False)
    """Whether each of plane, row and column runs against the file's."""

    @classmethod
    def along(cls, box: Box, beam: Beam, planes: int) -> "Frame":
        """With the beam down the rows, and the file's axis ``planes`` from plane to plane.

        Planes that lie across the beam keep the file's own rows.
        """
        if planes == beam.axis:
            return cls(box, (planes, *(axis for axis in range(3) if axis != planes)))
        return cls(box, (planes, beam.axis, 3 - planes - beam.axis), (False, beam.reversed, False))

    def uncropped(self, shape: tuple[int, ...]) -> "Frame":
        return replace(self, box=tuple(slice(0, size) for size in shape))

    def view(self, array: NDArray[Any]) -> NDArray[Any]:
        """Of an array on the file's grid. Writing to the view writes to that array."""
        steps = (slice(None, None, -1 if flip else 1) for flip in self.flips)
        return array[self.box].transpose(self.axes)[*steps]

    def file_index(self, axis: int, index: Any) -> Any:
        """An index along one of our axes, counted along the file's own."""
        part = self.box[self.axes[axis]]
        return part.stop - 1 - index if self.flips[axis] else part.start + index

    def to_file(self, point: Any) -> list[Any]:
        """Our plane, row and column as the file's."""
        return [self.file_index(axis, point[axis]) for axis in np.argsort(self.axes)]

    def from_file(self, point: tuple[int, ...]) -> tuple[int, int, int]:
        plane, row, column = (
            abs(point[a] - self.file_index(i, 0)) for i, a in enumerate(self.axes)
        )
        return plane, row, column


class Gain(NamedTuple):
    """Factors for a scan's grey values."""

    marks: float = 1.0
    """Makes its brightest value white, as calipers and text are taken to be."""
    echoes: float = 1.0
    """Brings its echoes to one level."""


def normalised(frame: Frame, pixels: NDArray[np.uint8], *, volume: bool) -> tuple[Frame, Gain]:
    """The frame mirrored so that the brighter side comes first, and the scan's gain.

    A scan and its mirror image then become the same array. The level is the mean grey value,
    weighted by itself: it grows in step with the gain, and black fluid or borders do not lower it.
    """
    whole = frame.view(pixels)
    planes = evenly(np.arange(len(whole)), _SAMPLED_PLANES)
    planes = np.union1d(planes, len(whole) - 1 - planes)  # the same ones from either end
    sample = whole[planes, :: -(-whole.shape[1] // _SAMPLED_ROWS)].astype(np.float32)
    # Float32 holds these sums of a few whole numbers exactly, in any order.
    sums, squares = sample.sum(axis=1).astype(float), (sample * sample).sum(axis=1).sum(dtype=float)
    by_plane = sums.sum(axis=1) @ (2 * planes - len(whole) + 1)
    by_column = sums.sum(axis=0) @ np.arange(1 - whole.shape[2], whole.shape[2], 2)
    mirrored = replace(
        frame, flips=(bool(volume and by_plane > 0), frame.flips[1], bool(by_column > 0))
    )
    white = max(int(whole[plane].max()) for plane in planes)
    echoes = min(_LEVEL * sums.sum() / squares, _MOST_GAIN) if squares else 1.0
    return mirrored, Gain(255 / max(white, _DIMMEST_WHITE), float(echoes))
