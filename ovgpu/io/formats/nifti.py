"""NIfTI-1 and NIfTI-2. NiBabel reads the header; the voxels go straight into their array."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip, isal_zlib
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header
from numpy.typing import NDArray

from ovgpu.errors import OvgpuError
from ovgpu.io import spool
from ovgpu.io.formats.scanfile import FOUR_D, ScanFile, check_channels, split, stream
from ovgpu.io.geometry import MM_PER_UNIT, RAS_TO_LPS, from_affine

_GZIP = 16 + isal_zlib.MAX_WBITS


def open_file(path: Path) -> ScanFile:
    with _open(path, 0) as file:
        block = file.read(Nifti2Header.sizeof_hdr)
    layout: Any = Nifti2Header if block[4:7] == b"n+2" else Nifti1Header
    # Unchecked, since NiBabel's checks repair a missing spacing to 1.
    header = layout(block[: layout.sizeof_hdr], check=False)
    if header["magic"].item() != layout.single_magic:
        raise ValueError
    columns, rows, depth, times, *more = (*map(int, header.get_data_shape()), 1, 1, 1)
    if depth > 1 and times > 1:
        raise OvgpuError(FOUR_D)
    shape, dtype, channels = (depth * times, rows, columns), header.get_data_dtype(), prod(more)
    check_channels(channels)
    slope, intercept = header.get_slope_inter()
    offset = max(header.get_data_offset(), layout.single_vox_offset)

    def values(channel: int) -> Iterator[NDArray[Any]]:
        start = offset + channel * prod(shape) * dtype.itemsize
        for chunk in stream(lambda: _open(path, start), shape, dtype):
            if dtype.names:
                yield chunk.view(np.uint8).reshape(*chunk.shape, -1)
            elif slope is None or (slope, intercept) == (1, 0):
                yield chunk
            else:
                yield _rescale(chunk, slope, intercept)

    def chunks() -> Iterator[NDArray[Any]]:
        if channels == 1:
            return values(0)
        return (np.stack(each, -1) for each in zip(*map(values, range(channels)), strict=True))

    stated = bool(header["sform_code"] or header["qform_code"])
    if stated:
        affine = RAS_TO_LPS @ header.get_best_affine()
    else:
        affine = np.diag([*np.abs(header["pixdim"][1:4]), 1.0])
    axes = 3 if depth > 1 else 2
    if axes == 2 and not affine[:3, 2].any():
        affine[:3, 2] = np.cross(affine[:3, 0], affine[:3, 1])
    # No unit means millimetres: NiBabel, for one, writes none.
    affine[:3] *= MM_PER_UNIT[{1: "m", 3: "um"}.get(int(header["xyzt_units"]) & 7, "mm")]
    geometry = from_affine(affine, axes=axes, stated=stated)
    return ScanFile(shape, chunks, geometry, "cine" if times > 1 else "volume")


def encode_nifti(
    values: NDArray[Any], affine: NDArray[Any], *, compress: bool, cine: bool = False
) -> bytes:
    planes, rows, columns = values.shape
    header: Any = Nifti1Header()
    header.set_data_shape((columns, rows, 1, planes) if cine else (columns, rows, planes))
    header.set_data_dtype(values.dtype)
    header.set_data_offset(header.single_vox_offset)
    header.set_xyzt_units("mm")
    header.set_qform(RAS_TO_LPS @ affine, "scanner")
    header.set_sform(RAS_TO_LPS @ affine, "scanner")

    def parts() -> Iterator[Any]:
        yield header.binaryblock.ljust(header.single_vox_offset, b"\0")
        for chunk in split(values):
            yield np.ascontiguousarray(chunk).data
            spool.release(values)

    if not compress:
        return b"".join(parts())
    packer = isal_zlib.compressobj(1, wbits=_GZIP)
    return b"".join([*map(packer.compress, parts()), packer.flush()])


def _rescale(chunk: NDArray[Any], slope: float, intercept: float) -> NDArray[np.float32]:
    values = chunk.astype(np.float32) * np.float32(slope) + np.float32(intercept)
    # Writers rescale whole numbers to fill the integer type. Undo the rounding error of that.
    whole = np.rint(values)
    close = chunk.dtype.kind != "f" and abs(slope) < 0.1 and np.ptp(whole) >= 1
    return whole if close and np.abs(values - whole).max() <= abs(slope) else values


@contextmanager
def _open(path: Path, offset: int) -> Iterator[Any]:
    with path.open("rb") as raw:
        file = igzip.IGzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        with file:
            file.seek(offset)
            yield file
