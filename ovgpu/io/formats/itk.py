"""MetaImage and VTK, through SimpleITK."""

import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from ovgpu.errors import OvgpuError
from ovgpu.io.formats.scanfile import FOUR_D, ScanFile, check_channels, data_file, split, stream
from ovgpu.io.geometry import MM_PER_UNIT, from_affine

_HEADER_BYTES = 64 * 1024**2
"""A tracked sweep has several header lines for each frame."""


def open_file(path: Path) -> ScanFile:
    vtk = path.suffix.lower() == ".vtk"
    fields, start = ({}, 0) if vtk else _meta_fields(path)
    source = path
    if fields.get("ElementDataFile", "LOCAL").upper() != "LOCAL":
        source, start = data_file(path, fields["ElementDataFile"]), 0
    reader = sitk.ImageFileReader()
    reader.SetImageIO("VTKImageIO" if vtk else "MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()

    columns, rows, depth, *times = [*map(int, reader.GetSize()), 1, 1]
    if depth > 1 and prod(times) > 1:
        raise OvgpuError(FOUR_D)
    channels = reader.GetNumberOfComponents()
    check_channels(channels)
    shape = (depth * prod(times), rows, columns)
    full = shape if channels == 1 else (*shape, channels)
    dtype = sitk.GetArrayFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype

    def flag(*names: str) -> bool:
        return any(fields.get(name, "")[:1] in ("T", "t", "1") for name in names)

    @contextmanager
    def pixels() -> Iterator[Any]:
        with source.open("rb") as file:
            file.seek(start)
            yield _Inflater(file) if flag("CompressedData") else file

    def chunks() -> Iterator[NDArray[Any]]:
        # ITK would read all frames at once, and does not notice a truncated file.
        if flag("BinaryData") and int(fields.get("HeaderSize", 0)) == 0:
            big = flag("BinaryDataByteOrderMSB", "ElementByteOrderMSB")
            return stream(pixels, full, dtype.newbyteorder(">" if big else "<"))
        if vtk:
            _check_vtk_length(path, prod(full), dtype.itemsize)
        return split(sitk.GetArrayFromImage(reader.Execute()).reshape(full))

    # PLUS marks a tracked sweep by fields for each frame. Its `Kinds` says "list" in volumes too.
    cine = prod(times) > 1 or any(name.startswith("Seq_Frame") for name in fields)
    affine = _affine(reader)
    affine[:3] *= MM_PER_UNIT.get(fields.get("DistanceUnits", "mm"), 1.0)
    axes = 2 if cine or depth == 1 else 3
    geometry = from_affine(affine, axes=axes, stated=axes == 3 or bool(affine[:3, 3].any()))
    return ScanFile(shape, chunks, geometry, "cine" if cine else "volume")


def _meta_fields(path: Path) -> tuple[dict[str, str], int]:
    """A MetaImage header's lines, which ITK does not all report, and where they end."""
    fields = {"BinaryData": "True"}
    with path.open("rb") as file:
        while "ElementDataFile" not in fields:
            line = file.readline(1 << 16)
            if not line or file.tell() > _HEADER_BYTES:
                raise EOFError
            name, _, value = line.decode(errors="surrogateescape").partition("=")
            fields[name.strip()] = value.strip()
        return fields, file.tell()


def _check_vtk_length(path: Path, values: int, value_bytes: int) -> None:
    content = path.read_bytes()
    header = re.search(rb"^(LOOKUP_TABLE|COLOR_SCALARS|VECTORS) .*\n", content, re.MULTILINE)
    if header is None:
        raise OvgpuError("this VTK file holds no image. Save the scan as structured points.")
    if re.search(rb"^BINARY", content[: header.end()], re.MULTILINE):
        present = (len(content) - header.end()) // value_bytes
    else:
        present = sum(1 for _ in re.finditer(rb"\S+", content[header.end() :]))
    if present < values:
        raise EOFError


def _affine(reader: sitk.ImageFileReader) -> NDArray[np.float64]:
    dimension = reader.GetDimension()
    used = min(dimension, 3)
    steps = np.reshape(reader.GetDirection(), (dimension, dimension)) * reader.GetSpacing()
    affine = np.eye(4)
    affine[:used, :used] = steps[:used, :used]
    affine[:used, 3] = reader.GetOrigin()[:used]
    return affine


class _Inflater(io.RawIOBase):
    """A zlib stream as a file, for which the standard library has no class."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._zlib = zlib.decompressobj(32 + zlib.MAX_WBITS)

    def readinto(self, buffer: Any) -> int:
        while not self._zlib.eof:
            packed = self._zlib.unconsumed_tail or self._file.read(1 << 20)
            data = self._zlib.decompress(packed, len(buffer))
            if data:
                buffer[: len(data)] = data
                return len(data)
            if not packed:
                raise EOFError
        return 0
