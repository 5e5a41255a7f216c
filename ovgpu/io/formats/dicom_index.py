"""DICOM headers alone: whose scan a file is, and where it lies in its series."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pydicom
from pydicom import Dataset

from ovgpu.errors import OvgpuError
from ovgpu.io.files import reading
from ovgpu.io.formats.dicom_geometry import Position, frame_positions, stack_geometry
from ovgpu.io.geometry import Geometry

# pydicom logs the header values that it dislikes, and those may name the patient.
logging.getLogger("pydicom").disabled = True
_LARGE_BYTES = 1 << 18


@dataclass(frozen=True)
class Entry:
    """The header fields that group files into scans and patients. Its repr hides the ids."""

    patient: tuple[str, ...] | None = field(repr=False)
    series: tuple[object, ...] | None = field(repr=False)
    """Equal for single frames that could be planes of one volume."""
    position: Position | None
    has_pixels: bool


def read_header(path: Path) -> Dataset:
    """Large values, such as the pixels, are read only when asked for."""
    header = pydicom.dcmread(path, defer_size=_LARGE_BYTES, stop_before_pixels=True, force=True)
    if "TransferSyntaxUID" not in header.file_meta:
        implicit = header.original_encoding[0]
        uid = pydicom.uid
        syntax = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        header.file_meta.TransferSyntaxUID = syntax
    return header


def frame_count(header: Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)


def index_entry(path: Path) -> Entry | None:
    """None for a damaged file, which then fails as a case of its own."""
    try:
        with reading(path):
            header = read_header(path)
            positions = frame_positions(header) if frame_count(header) == 1 else None
            series = tuple(header.get(name) for name in ("SeriesInstanceUID", "Rows", "Columns"))
            series += tuple(round(v, 3) for v in header.get("ImageOrientationPatient") or ())
            sop = header.get("SOPClassUID")
            document = sop is not None and sop.keyword and "Rows" not in header
            return Entry(
                _patient(header),
                series if positions and series[0] else None,
                positions[0] if positions else None,
                has_pixels=not document or "Image" in sop.name or "Volume" in sop.name,
            )
    except OvgpuError:
        return None


def _patient(header: Dataset) -> tuple[str, ...] | None:
    # De-identification may have blanked the id, or the name too. One study is still one patient.
    for names in (["PatientID"], ["PatientName", "PatientBirthDate"], ["StudyInstanceUID"]):
        values = [str(header.get(name) or "").strip() for name in names]
        if all(values):
            return (names[0], *values)
    return None


def arrange_series(paths: Sequence[Path]) -> tuple[list[int], Geometry]:
    """The order of single-frame files, by position or else by instance number, and their grid."""
    headers = [read_header(path) for path in paths]
    if len({header.get("SeriesInstanceUID") for header in headers}) > 1:
        raise OvgpuError("it holds several DICOM series. Keep each in a folder of its own.")
    each = [frame_positions(header) for header in headers]
    positions = [found[0] for found in each if found]
    if len(positions) == len(headers) and len(set(positions)) > 1:
        return stack_geometry(headers, positions)
    numbers = [int(header.get("InstanceNumber") or 0) for header in headers]
    order = sorted(range(len(paths)), key=numbers.__getitem__)
    return order, stack_geometry(headers, None)[1]
