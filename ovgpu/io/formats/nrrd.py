"""NRRD, attached or detached. pynrrd reads the header."""

import bz2
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nrrd
import numpy as np
from isal import igzip
from numpy.typing import NDArray

from ovgpu.errors import OvgpuError
from ovgpu.io.formats.scanfile import FOUR_D, ScanFile, check_channels, data_file, split, stream
from ovgpu.io.geometry import MM_PER_UNIT, UNKNOWN, Geometry, from_affine, unplaced

_LENGTHS = ("domain", "space", "???", "none")
_STREAMS: dict[str, Any] = {
    "raw": lambda file: file,
    **dict.fromkeys(["gz", "gzip"], igzip.open),
    **dict.fromkeys(["bz2", "bzip2"], bz2.open),
}
_TO_LPS = {"right-anterior-superior": [-1, -1, 1], "left-anterior-superior": [1, -1, 1]}
_TO_LPS |= {"ras": [-1, -1, 1], "las": [1, -1, 1]}


def open_file(path: Path) -> ScanFile:
    with path.open("rb") as file:
        header: dict[str, Any] = dict(nrrd.read_header(file))
        start = file.tell()
    detached = header.pop("data file", None) or header.pop("datafile", None)
    if detached:
        path, start = data_file(path, detached), 0
    sizes = [int(size) for size in header["sizes"]]
    space, time, colour = _roles(header, sizes)
    planes = [axis for axis in space[2:] + time if sizes[axis] > 1]
    if len(planes) > 1:
        raise OvgpuError(FOUR_D)
    # NRRD lists the fastest axis first.
    wanted = [*planes, space[1], space[0], *colour]
    count = sizes[planes[0]] if planes else 1
    full = (count, sizes[space[1]], sizes[space[0]], *(sizes[axis] for axis in colour))
    skips = any(header.get(key) for key in ("byte skip", "byteskip", "line skip", "lineskip"))

    @contextmanager
    def pixels() -> Iterator[Any]:
        with path.open("rb") as file:
            file.seek(start)
            yield _STREAMS[header["encoding"]](file)

    def chunks() -> Iterator[NDArray[Any]]:
        if header["encoding"] in _STREAMS and not skips and wanted == sorted(wanted, reverse=True):
            return stream(pixels, full, _dtype(header))
        with path.open("rb") as file:
            file.seek(start)
            array = nrrd.read_data(header, file, index_order="F")
        return split(np.moveaxis(array, wanted, range(len(wanted))).reshape(full))

    # PLUS marks a tracked sweep, whose frames are not parallel, by a field for each frame.
    cine = bool(set(planes) & set(time)) or any(key.startswith("Seq_Frame") for key in header)
    geometry = _geometry(header, space[:2] if cine or not planes else [*space[:2], *planes])
    return ScanFile((count, full[1], full[2]), chunks, geometry, "cine" if cine else "volume")


def _dtype(header: dict[str, Any]) -> np.dtype[Any]:
    """pynrrd has no public table of types, so it is asked to read a single value."""
    single: dict[str, Any] = {key: header[key] for key in ("type", "endian") if key in header}
    single |= {"encoding": "raw", "dimension": 1, "sizes": np.array([1])}
    return nrrd.read_data(single, io.BytesIO(bytes(8))).dtype


def _roles(header: dict[str, Any], sizes: list[int]) -> tuple[list[int], list[int], list[int]]:
    """The axes that are lengths, times and colours."""
    kinds = [kind.lower() for kind in header.get("kinds", ["domain"] * len(sizes))]
    directions = header.get("space directions")
    space, time, colour = [], [], []
    for axis, (kind, size) in enumerate(zip(kinds, sizes, strict=True)):
        if kind in _LENGTHS and (directions is None or _direction(directions[axis]) is not None):
            space.append(axis)
        elif kind == "time" or size == 1 or (kind in ("list", *_LENGTHS) and (axis or size > 4)):
            time.append(axis)
        else:
            if "Segment0_Layer" in header:
                raise OvgpuError("its segments overlap in layers. Export them as one label map.")
            check_channels(size)
            colour.append(axis)
    if len(space) == 3 and "kinds" not in header and sizes[0] in (3, 4) and sizes[1] > 16:
        space, colour = space[1:], [0]
    return space, time, colour


def _direction(vector: Any) -> NDArray[np.float64] | None:
    if vector is None or np.isnan(vector).any():
        return None
    return np.append(vector, 0.0)[:3]


def _geometry(header: dict[str, Any], axes: list[int]) -> Geometry:
    affine, stated = np.eye(4), "space directions" in header
    if stated:
        vectors = [_direction(vector) for vector in header["space directions"]]
        found = [vectors[axis] for axis in axes]
        found += [v for axis, v in enumerate(vectors) if axis not in axes and v is not None]
        stated = len(found) > 2
        affine[:3, : min(len(found), 3)] = np.transpose(np.array(found[:3]))
        if not stated:
            normal = np.cross(affine[:3, 0], affine[:3, 1])
            affine[:3, 2] = normal / (np.linalg.norm(normal) or 1)
        affine[:3, 3] = np.append(header.get("space origin", [0, 0, 0]), 0.0)[:3]
        affine[:3] *= np.reshape(_TO_LPS.get(header.get("space", "").lower(), [1, 1, 1]), (3, 1))
        units = list(header.get("space units", []))[:3]
    elif "spacings" in header:
        affine[range(len(axes)), range(len(axes))] = np.abs(header["spacings"][axes])
        units = [header["units"][axis] for axis in axes] if "units" in header else []
    else:
        return unplaced()
    scales = [MM_PER_UNIT.get(unit.lower() or "mm") for unit in units]
    if None in scales:
        return unplaced(UNKNOWN, "the header's unit is no known length, so the scale is unknown")
    affine[: len(scales)] *= np.reshape(np.array(scales), (-1, 1))
    return from_affine(affine, axes=len(axes), stated=stated)
