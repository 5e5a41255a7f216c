"""Open one file with the reader of its format. Each reader is imported on first use."""

from importlib import import_module
from pathlib import Path

from ovgpu.backend import Device
from ovgpu.errors import OvgpuError
from ovgpu.io.formats.detect import FAMILIES, identify, suffix_of
from ovgpu.io.formats.scanfile import ScanFile

_CLOSED = {
    ".mvl": "Samsung's .mvl format is closed. Export the volume as Cartesian DICOM, or as a "
    "series of parallel slices.",
    ".4dv": "GE's .4dv archive is closed. In 4D View or on the scanner, export each volume as a "
    "volume file (.vol) with wavelet compression set to None.",
}


def open_single_file(path: Path, device: Device = "cpu") -> ScanFile:
    """The content decides the format; the ending is used only for those with no signature."""
    if not path.stat().st_size or not path.is_file():
        raise OvgpuError("the file is empty. Export or copy it again.")
    suffix, family = suffix_of(path), identify(path)
    if family is None and suffix in _CLOSED:
        raise OvgpuError(_CLOSED[suffix])
    if family is None and suffix in (".nii.gz", ".npz", ".mha", ".mhd", ".vtk"):
        family = FAMILIES[suffix]
    if family is None:
        raise OvgpuError(
            f"the file is damaged, or is not what its ending {suffix} says. Export it again."
            if suffix in FAMILIES
            else "this is no scan format that ovgpu reads. Export it as DICOM, NIfTI or PNG."
        )
    reader = import_module(f"ovgpu.io.formats.{family}").open_file
    return reader(path, device) if family in ("dicom", "kretz") else reader(path)
