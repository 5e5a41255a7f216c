"""DICOM images, cines and volumes, through pydicom."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.pixels import apply_color_lut, get_decoder, iter_pixels

from ovgpu.backend import Device
from ovgpu.errors import OvgpuError
from ovgpu.io.formats.dicom_geometry import (
    frame_positions,
    imaged_area,
    plane_step,
    split_screen,
    stack_geometry,
)
from ovgpu.io.formats.dicom_index import frame_count, read_header
from ovgpu.io.formats.scanfile import ScanFile, planes_per_chunk
from ovgpu.io.limits import check_size

_KRETZ_GROUP, _KRETZ_CREATOR = 0x7FE1, "KRETZ_US"
_KRETZ_TAGS: Any = [
    0x7FE10000 + tag for block in range(0x10, 0x20) for tag in (block, block << 8 | 1)
]
_TIMED = ("FrameTime", "FrameTimeVector", "CineRate", "RecommendedDisplayFrameRate")
_LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)


def open_file(path: Path, device: Device) -> ScanFile:
    header = read_header(path)
    if (volume := _kretz_volume(path)) is not None:
        from ovgpu.io.formats.kretz import open_content

        return open_content(volume, device)
    if not header.get("Rows"):
        raise OvgpuError("it holds no image: it is a report, or truncated. Export the scan itself.")
    shape = (frame_count(header), int(header.Rows), int(header.Columns))
    check_size(shape, cine=True)

    positions = frame_positions(header)
    if positions and len(positions) != shape[0]:
        raise ValueError
    still = shape[0] > 1 and positions is not None and len(set(positions)) == 1
    order, geometry = stack_geometry([header], None if still else positions)
    spaced = header.get("SOPClassUID") == uid.EnhancedUSVolumeStorage or (
        plane_step(header) and not any(name in header for name in _TIMED)
    )
    indexed = header.get("PhotometricInterpretation") == "PALETTE COLOR"
    bits = int(header.get("BitsStored") or header.BitsAllocated)
    signed = header.get("PixelRepresentation") == 1

    def chunks() -> Iterator[NDArray[Any]]:
        frames, step = _frames(path, header, order), planes_per_chunk(shape)
        for start in range(0, shape[0], step):
            chunk = np.stack(list(islice(frames, min(step, shape[0] - start))))
            if header.get("PhotometricInterpretation") == "MONOCHROME1":
                chunk = -1 - chunk if signed else 2**bits - 1 - chunk
            yield chunk

    return ScanFile(
        shape,
        chunks,
        geometry,
        "volume" if not still and (positions or spaced) else "cine",
        bits=None if signed or indexed else bits,
        palette=_palette(header) if indexed else None,
        valid=imaged_area(header),
        lossy=header.file_meta.TransferSyntaxUID in _LOSSY,
        regions=split_screen(header, shape[0]),
    )


def _kretz_volume(path: Path) -> bytes | None:
    """GE's volume follows the standard pixels, which then are only a screenshot of it."""
    with path.open("rb") as file:
        header = pydicom.dcmread(file, defer_size=1024, force=True, specific_tags=_KRETZ_TAGS)
    if _KRETZ_CREATOR not in header.private_creators(_KRETZ_GROUP):
        return None
    block = header.private_block(_KRETZ_GROUP, _KRETZ_CREATOR)
    return bytes(block[0x01].value) if 0x01 in block else None


def _frames(path: Path, header: Dataset, order: list[int]) -> Iterator[NDArray[Any]]:
    """Frames one at a time, as grey values, palette indices or RGB: pydicom converts YBR."""
    syntax = header.file_meta.TransferSyntaxUID
    try:
        plugins = get_decoder(syntax).available_plugins
    except NotImplementedError:
        raise OvgpuError(
            "its pixels are compressed as video or in a vendor's own way. "
            "Export it uncompressed or as JPEG, or as an MP4 file."
        ) from None
    if syntax.is_compressed and not plugins:
        raise OvgpuError(f"no decoder reads {syntax.name}. Export it uncompressed or as JPEG.")
    source: Any = path
    if syntax.is_deflated or not header.preamble:
        source = pydicom.dcmread(path, force=True)
        source.file_meta = header.file_meta
    eight_bit_jpeg = syntax not in _LOSSY or header.BitsStored == 8
    plugin = "pillow" if "pillow" in plugins and eight_bit_jpeg else ""
    plugin = "pydicom" if "pydicom" in plugins else plugin
    indices = None if order == sorted(order) else order
    return iter_pixels(source, indices=indices, decoding_plugin=plugin)


def _palette(header: Dataset) -> NDArray[np.uint8]:
    indices = np.arange(2**header.BitsAllocated, dtype=f"u{header.BitsAllocated // 8}")
    table = apply_color_lut(indices, header)
    # Entries are nominally 16 bits, but some writers leave 8-bit values in them.
    return (table >> 8 if table.max() > 255 else table).astype(np.uint8)
