"""A wave: the planes of many cases in one stack, so that each array call serves them all.

Planes of different sizes are padded below and to the right with zeros.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ovgpu import budget
from ovgpu.backend import Array, Backend
from ovgpu.backend.transfer import upload_buffer
from ovgpu.io import spool
from ovgpu.kernels.groups import Groups
from ovgpu.pipeline.subject import Subject
from ovgpu.preprocess.view import field_of_view
from ovgpu.scan import Scan

Planes = slice | NDArray[np.intp]
Stacks = dict[str, Array]
AnySubject = TypeVar("AnySubject", bound=Subject)


class Layers:
    """Named stacks with a row for each plane of a wave, on its device.

    ``make`` gives them for some planes. It runs once if the wave fits the memory budget. A scan too
    large for that has a wave of its own, and is made anew a slab at a time whenever it is walked.
    """

    def __init__(
        self, shape: tuple[int, ...], backend: Backend, make: Callable[[Planes], Stacks]
    ) -> None:
        self.shape, self.backend, self._make = shape, backend, make
        self._step = max(1, budget.SLAB_VOXELS[backend.device] // (shape[1] * shape[2]))
        self.fits = shape[0] <= self._step

    @cached_property
    def _whole(self) -> Stacks:
        return self._make(slice(None))

    def extended(self, more: Callable[[Planes, Stacks], Stacks]) -> "Layers":
        """These layers, and those that ``more`` makes of them."""

        def make(planes: Planes) -> Stacks:
            stacks = self._whole if self.fits else self._make(planes)
            return stacks | more(planes, stacks)

        return Layers(self.shape, self.backend, make)

    def walk(self, planes: NDArray[np.intp], *names: str) -> Iterator[tuple[slice, list[Array]]]:
        """The named stacks' ``planes``, which rise, and which of ``planes`` each slab holds."""
        for start in range(0, len(planes), self._step):
            rows = slice(start, start + self._step)
            part: Any = planes[rows]
            if part[-1] - part[0] + 1 == len(part):
                part = slice(int(part[0]), int(part[-1]) + 1)
            if self.fits:
                stacks = self._whole
                index = part if isinstance(part, slice) else self.backend.xp.asarray(part)
            else:
                stacks, index = self._make(part), slice(None)
            yield rows, [stacks[name][index] for name in names]

    def map(self, function: Callable[..., Array], planes: NDArray[np.intp], *names: str) -> Array:
        """``function(rows, *stacks)`` for each slab of `walk`, joined along the first axis."""
        parts = [function(rows, *stacks) for rows, stacks in self.walk(planes, *names)]
        return parts[0] if len(parts) == 1 else self.backend.xp.concatenate(parts)


class Wave(Generic[AnySubject]):
    """Building one only copies on the host. Its pixels go to the device on first use."""

    def __init__(self, subjects: Sequence[AnySubject], backend: Backend) -> None:
        self.subjects, self.backend = subjects, backend
        scans = [subject.scan for subject in subjects]
        shapes = np.array([scan.pixels.shape for scan in scans])
        self.cases = Groups(shapes[:, 0], backend)
        self.shape = _padded_shape(shapes)
        self.sizes = shapes[:, 1:].repeat(shapes[:, 0], axis=0).astype(np.int32)
        """Each plane's own rows and columns, on the host."""
        self.spacing = np.array([plane_spacing(scan) for scan in scans]).repeat(shapes[:, 0], 0)
        """Each plane's `plane_spacing`, on the host."""
        sources = {"pixels": self.stacked([scan.pixels for scan in scans])}
        if any(scan.valid is not None for scan in scans):
            sources["valid"] = self.stacked([scan.valid for scan in scans], absent=True)
        if any(subject.mask is not None for subject in subjects):
            sources["given"] = self.stacked([subject.mask for subject in subjects])
        self.layers = _viewed(self.shape, backend, sources, self.sizes)
        """``pixels``, the fields of `View`, and ``valid`` and ``given`` if a case has one."""

    def __len__(self) -> int:
        return len(self.subjects)

    def planes_of(self, cases: Iterable[int]) -> NDArray[np.intp]:
        """All planes of some cases, as rows of the stack."""
        edges = self.cases.edges
        return np.concatenate([np.arange(edges[case], edges[case + 1]) for case in cases])

    def crop(self, case: int, box: tuple[slice, ...], *names: str) -> list[Array]:
        """A box of one case, in its scan's own planes, rows and columns, from each named layer."""
        planes, rows, columns = (
            slice(*part.indices(size))
            for part, size in zip(box, self.subjects[case].scan.pixels.shape, strict=True)
        )
        xp = self.backend.xp
        slabs = [
            [xp.ascontiguousarray(stack[:, rows, columns]) for stack in stacks]
            for _, stacks in self.layers.walk(self.planes_of([case])[planes], *names)
        ]
        return [xp.concatenate(parts) for parts in zip(*slabs, strict=True)]

    def stacked(self, arrays: Sequence[NDArray[Any] | None], absent: bool = False) -> NDArray[Any]:
        """An array a case as one padded host stack. A case with none is filled with ``absent``."""
        present = [array for array in arrays if array is not None]
        too_large = np.prod(self.shape) > budget.SLAB_VOXELS[self.backend.device]
        if len(arrays) == 1 and (too_large or not self.backend.is_gpu):
            return present[0]
        stack = upload_buffer(self.shape, np.result_type(*{a.dtype for a in present}), self.backend)
        for case, array in enumerate(arrays):
            own, (_, rows, columns) = (
                stack[self.cases.rows(case)],
                self.subjects[case].scan.pixels.shape,
            )
            own[:, :rows, :columns] = absent if array is None else array
            own[:, rows:], own[:, :, columns:] = 0, 0
        return stack


def upload(stack: NDArray[Any], planes: Planes, backend: Backend) -> Array:
    """Planes of a host stack, on the device."""
    spool.release(stack)
    return backend.xp.asarray(stack[planes])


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
    shape = (0, 0, 0)
    for subject in subjects:
        own = subject.scan.pixels.shape
        if taken and not fits(*_padded_shape([shape, own])):
            yield Wave(taken, backend)
            taken, shape = [], (0, 0, 0)
        taken.append(subject)
        shape = _padded_shape([shape, own])
        # The next scan is probably like this one: do not read it only to find that it must wait.
        if len(taken) == budget.WAVE_CASES[device] or not fits(*_padded_shape([shape, own])):
            yield Wave(taken, backend)
            taken, shape = [], (0, 0, 0)
    if taken:
        yield Wave(taken, backend)


def _padded_shape(shapes: Iterable[Sequence[int]]) -> tuple[int, int, int]:
    planes, rows, columns = zip(*shapes, strict=True)
    return int(sum(planes)), int(max(rows)), int(max(columns))


def _viewed(
    shape: tuple[int, ...], backend: Backend, sources: dict[str, NDArray[Any]], sizes: Array
) -> Layers:
    def make(planes: Planes) -> Stacks:
        stacks = {name: upload(stack, planes, backend) for name, stack in sources.items()}
        view = field_of_view(stacks["pixels"], stacks.get("valid"), upload(sizes, planes, backend))
        return stacks | view._asdict()

    return Layers(shape, backend, make)
