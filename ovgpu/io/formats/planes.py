"""A volume saved as one file per plane: a DICOM series, or numbered pictures."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ovgpu.backend import Device
from ovgpu.errors import OvgpuError
from ovgpu.io.files import reading
from ovgpu.io.formats.detect import identify, scans_in
from ovgpu.io.formats.readers import open_single_file
from ovgpu.io.formats.scanfile import ScanFile
from ovgpu.io.geometry import UNKNOWN, Geometry, unplaced
from ovgpu.io.limits import check_size

_ONE_SCAN = "Keep the planes of one scan alone in a folder."


def open_planes(folder: Path, files: tuple[Path, ...], device: Device) -> ScanFile:
    paths = list(files) or scans_in(folder)
    if not paths:
        raise OvgpuError("the folder holds no planes. Name a scan, or a folder of its planes.")
    if len(paths) == 1:
        return open_single_file(paths[0], device)
    check_size((len(paths), 1, 1))
    planes = []
    for path in paths:
        with reading(path):
            planes.append(open_single_file(path))
    if {plane.shape for plane in planes} != {(1, *planes[0].shape[1:])}:
        raise OvgpuError(f"its files are not single planes of one size. {_ONE_SCAN}")
    order, geometry = _arrange(paths, planes)
    first = planes[order[0]]

    def chunks() -> Iterator[NDArray[Any]]:
        for index in order:
            palette = planes[index].palette
            with reading(paths[index]):
                (values,) = planes[index].chunks()
            yield values if palette is None else palette.take(values, axis=0, mode="clip")

    if len({plane.bits or 8 for plane in planes}) > 1:
        raise OvgpuError(f"its planes differ in bit depth. {_ONE_SCAN}")
    return replace(
        first,
        shape=(len(planes), *first.shape[1:]),
        chunks=chunks,
        geometry=geometry,
        stack="volume",
        palette=None,
    )


def _arrange(paths: list[Path], planes: list[ScanFile]) -> tuple[list[int], Geometry]:
    if all(identify(path) == "dicom" for path in paths):
        from ovgpu.io.formats.dicom_index import arrange_series

        return arrange_series(paths)
    numbers = [re.findall(r"\d+", path.stem) for path in paths]
    patterns = {re.sub(r"\d+", "0", path.name.lower()) for path in paths}
    if len(patterns) > 1 or not numbers[0]:
        raise OvgpuError(f"its files are not one numbered run, such as 1.png, 2.png. {_ONE_SCAN}")
    counters = [each for each in zip(*numbers, strict=True) if len(set(each)) > 1]
    steps = {int(b) - int(a) for a, b in pairwise(counters[0])} if len(counters) == 1 else set()
    if len(steps) > 1:
        raise OvgpuError("its planes are unevenly numbered, so some are missing. Add them.")
    spacings = {plane.geometry.spacing_mm for plane in planes}
    return list(range(len(paths))), unplaced(spacings.pop() if len(spacings) == 1 else UNKNOWN)
