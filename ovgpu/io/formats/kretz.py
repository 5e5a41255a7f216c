"""GE's Kretz volumes. The format is unpublished; this follows what three open readers agree on.

After 16 bytes of magic come little-endian items: u16 group, u16 element, u32 length, payload.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Device
from ovgpu.errors import OvgpuError
from ovgpu.io import limits
from ovgpu.io.formats.scanfile import ScanFile, split
from ovgpu.io.formats.sweep import Sweep
from ovgpu.io.geometry import PLAUSIBLE_MM, unplaced

MAGIC = b"KRETZFILE 1.0   "
_SAMPLES, _BEAMS, _PLANES = (0xC000, 1), (0xC000, 2), (0xC000, 3)
_PITCH_M, _CARTESIAN_MM = (0xC100, 1), (0x0010, 0x22)
_FIRST_SAMPLE, _SWEEP_AXIS = (0xC200, 1), (0xC200, 2)
_PHI, _THETA = (0xC300, 1), (0xC300, 2)
_VOXELS = (0xD000, 1)
_FOUR_D_GROUPS = (0xD600, 0xD700)
_ITEM = struct.Struct("<HHI")
_MOST_ITEMS = 100_000
_COMPRESSED = (
    "this Kretz volume is compressed, truncated or damaged. "
    "Export it again with wavelet compression set to None."
)


def open_file(path: Path, device: Device) -> ScanFile:
    if path.stat().st_size > 2 * limits.VOLUME_VOXELS:
        raise OvgpuError(f"it is too large for the limit of {limits.VOLUME_VOXELS:,} voxels.")
    return open_content(path.read_bytes(), device)


def open_content(content: bytes, device: Device) -> ScanFile:
    if not content.startswith(MAGIC):
        raise OvgpuError("this is no Kretz 1.0 volume. Export it as an uncompressed .vol file.")
    items = _items(content)
    if any(group in _FOUR_D_GROUPS for group, _ in items):
        raise OvgpuError("this Kretz file is a 4D sequence. Export one static 3D volume a file.")
    if _VOXELS not in items:
        raise OvgpuError(_COMPRESSED)

    def number(tag: tuple[int, int], code: str = "d") -> Any:
        return struct.unpack(f"<{code}", items[tag])[0]

    shape = (number(_PLANES, "H"), number(_BEAMS, "H"), number(_SAMPLES, "H"))
    limits.check_size(shape)
    if len(items[_VOXELS]) != shape[0] * shape[1] * shape[2]:
        raise OvgpuError(_COMPRESSED)
    voxels = np.frombuffer(items[_VOXELS], np.uint8).reshape(shape)
    pitch_mm = 1000 * number(_PITCH_M) if _PITCH_M in items else 0.0

    if not any(len(items.get(tag, b"")) for tag in (_PHI, _THETA)):
        stated_mm = number(_CARTESIAN_MM) if _CARTESIAN_MM in items else 0.0
        if pitch_mm and stated_mm and not abs(stated_mm - pitch_mm) <= 0.01 * pitch_mm:
            raise OvgpuError(
                f"it states two voxel sizes, {pitch_mm:g} and {stated_mm:g} mm, so neither can be "
                "trusted. Export it again, without converting it to Cartesian."
            )
        return ScanFile(shape, lambda: split(voxels), unplaced([pitch_mm or stated_mm] * 3))

    phi, theta = (np.frombuffer(items[tag], "<f8") for tag in (_PHI, _THETA))
    if (len(phi), len(theta)) != shape[:2] or not PLAUSIBLE_MM[0] <= pitch_mm <= PLAUSIBLE_MM[1]:
        raise ValueError
    first, axis = number(_FIRST_SAMPLE), -number(_SWEEP_AXIS)
    sweep = Sweep.of(voxels, phi - np.pi / 2, theta - np.pi / 2, first, axis)
    valid = np.zeros(sweep.shape, bool)

    def chunks() -> Iterator[NDArray[Any]]:
        pixels, valid[:] = sweep.convert(device)
        yield pixels

    return ScanFile(sweep.shape, chunks, unplaced([sweep.step * pitch_mm] * 3), valid=valid)


def _items(content: bytes) -> dict[tuple[int, int], memoryview]:
    """Views of the payloads. Those that are not looked up, the patient's name too, stay unread."""
    items: dict[tuple[int, int], memoryview] = {}
    position = len(MAGIC)
    for _ in range(_MOST_ITEMS):
        if content[position : position + 4] in (b"", b"\xff" * 4):
            return items
        group, element, length = _ITEM.unpack_from(content, position)
        position += _ITEM.size + length
        if position > len(content):
            raise OvgpuError(_COMPRESSED)
        items.setdefault((group, element), memoryview(content)[position - length : position])
    raise ValueError
