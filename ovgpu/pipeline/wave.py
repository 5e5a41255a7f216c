"""A wave: the planes of many cases in one stack, so that each array call serves them all.

Planes of different sizes are padded below and to the right with zeros.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ovgpu import budget
from ovgpu.backend import Array, Backend
from ovgpu.backend.transfer import upload_buffer
from ovgpu.io import spool
from ovgpu.kernels.gain import scale_planes
from ovgpu.kernels.groups import Groups
from ovgpu.pipeline.layers import Layers, Planes, Stacks, upload
from ovgpu.pipeline.subject import Subject
from ovgpu.preprocess.view import field_of_view
from ovgpu.scan import Scan

AnySubject = TypeVar("AnySubject", bound=Subject)


class Wave(Generic[AnySubject]):
    """Building one only copies on the host. Its pixels go to the device on first use."""

    def __init__(self, subjects: Sequence[AnySubject], backend: Backend) -> None:
        self.subjects, self.backend = subjects, backend
        self.parts = [part for subject in subjects for part in subject.parts]
        self.owners = [index for index, subject in enumerate(subjects) for _ in subject.parts]
        """Each part's subject."""
        scans = [part.scan for part in self.parts]
        shapes = np.array([scan.pixels.shape for scan in scans])
        self.planes = Groups(shapes[:, 0], backend)
        """Of each part."""
        self.shape = _padded_shape(shapes)
        sources = {
            "pixels": self.stacked([scan.pixels for scan in scans]),
            "sizes": shapes[:, 1:].repeat(shapes[:, 0], axis=0).astype(np.int32),
        }
        if any(scan.valid is not None for scan in scans):
            sources["valid"] = self.stacked([scan.valid for scan in scans], absent=True)
        if any(part.labels is not None for part in self.parts):
            sources["given"] = self.stacked([part.labels for part in self.parts])
        if any(subject.normalise for subject in subjects):
            sources["gains"] = np.array([part.gain for part in self.parts]).repeat(shapes[:, 0], 0)
        self.layers = Layers(self.shape, backend, partial(_load, sources, backend))
        """``pixels``, the fields of `View`, and ``valid`` and ``given`` if a part has one."""

    def __len__(self) -> int:
        return len(self.subjects)

    def crop(self, part: int, box: tuple[slice, ...], *names: str) -> list[Array]:
        """A box of one part, in its own planes, rows and columns, from each named layer."""
        planes, rows, columns = (
            slice(*side.indices(size))
            for side, size in zip(box, self.parts[part].scan.pixels.shape, strict=True)
        )
        xp = self.backend.xp
        slabs = [
            [xp.ascontiguousarray(stack[:, rows, columns]) for stack in stacks]
            for _, stacks in self.layers.walk(self.planes.rows_of([part])[planes], *names)
        ]
        return [xp.concatenate(pieces) for pieces in zip(*slabs, strict=True)]

    def stacked(self, arrays: Sequence[NDArray[Any] | None], absent: bool = False) -> NDArray[Any]:
        """An array a part as one padded host stack. A part with none is filled with ``absent``."""
        present = [array for array in arrays if array is not None]
        too_large = np.prod(self.shape) > budget.SLAB_VOXELS[self.backend.device]
        if len(arrays) == 1 and (too_large or not self.backend.is_gpu):
            return present[0]
        dtype = np.result_type(*{array.dtype for array in present})
        stack = (
            spool.allocate(self.shape, dtype)
            if too_large
            else upload_buffer(self.shape, dtype, self.backend)
        )
        for index, (part, array) in enumerate(zip(self.parts, arrays, strict=True)):
            own, (_, rows, columns) = stack[self.planes.rows(index)], part.scan.pixels.shape
            own[:, :rows, :columns] = absent if array is None else array
            own[:, rows:], own[:, :, columns:] = 0, 0
        return stack


def _load(sources: dict[str, NDArray[Any]], backend: Backend, planes: Planes) -> Stacks:
    stacks = {name: upload(stack, planes, backend) for name, stack in sources.items()}
    pixels = stacks["pixels"]
    if "gains" in stacks:
        marks, echoes = stacks.pop("gains").T
        pixels, stacks["pixels"] = scale_planes(pixels, marks), scale_planes(pixels, echoes)
    return stacks | field_of_view(pixels, stacks.get("valid"), stacks["sizes"])._asdict()


def plane_spacing(scan: Scan) -> tuple[float, float]:
    """Between rows and between columns: in millimetres where known, else 1."""
    _, row_mm, column_mm = scan.spacing_mm
    return (row_mm, column_mm) if row_mm and column_mm else (1.0, 1.0)


def waves_of(subjects: Iterable[AnySubject], backend: Backend) -> Iterator[Wave[AnySubject]]:
    """Take subjects together, in order, as far as the budget goes."""
    device = backend.device

    def fits(planes: int, rows: int, columns: int) -> bool:
        voxels = min(budget.WAVE_VOXELS[device], budget.SLAB_VOXELS[device])
        return planes <= budget.WAVE_PLANES[device] and planes * rows * columns <= voxels

    taken: list[AnySubject] = []
    shape, held = (0, 0, 0), 0
    for subject in subjects:
        own = _padded_shape(part.scan.pixels.shape for part in subject.parts)
        if taken and not fits(*_padded_shape([shape, own])):
            yield Wave(taken, backend)
            taken, shape, held = [], (0, 0, 0), 0
        taken.append(subject)
        shape, held = _padded_shape([shape, own]), held + subject.nbytes
        full = len(taken) == budget.WAVE_CASES[device] or held >= budget.WAVE_HOST_BYTES[device]
        # The next scan is probably like this one: do not read it only to find that it must wait.
        if full or not fits(*_padded_shape([shape, own])):
            yield Wave(taken, backend)
            taken, shape, held = [], (0, 0, 0), 0
    if taken:
        yield Wave(taken, backend)


def _padded_shape(shapes: Iterable[Sequence[int]]) -> tuple[int, int, int]:
    planes, rows, columns = zip(*shapes, strict=True)
    return int(sum(planes)), int(max(rows)), int(max(columns))
