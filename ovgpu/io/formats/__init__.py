"""One reader a family of formats, each imported on first use. Content decides, then the name."""

import re
from importlib import import_module
from pathlib import Path

from ovgpu.backend import Device
from ovgpu.errors import OvgpuError
from ovgpu.io.formats.scanfile import ScanFile

_MAGIC = {
    "dicom": rb".{128}DICM",
    "kretz": rb"KRETZFILE",
    "pictures": rb"\x89PNG|\xff\xd8\xff|BM.{4}\0{4}|II[*+]\0|MM\0[*+]|GIF8|RIFF.{4}WEBP",
    "nifti": rb".{344}n\+1\0|.{4}n\+2\0",
    "nrrd": rb"NRRD000",
    "arrays": rb"\x93NUMPY",
    "video": rb"RIFF.{4}AVI |.{4}(ftyp|moov|mdat|wide)|\x1a\x45\xdf\xa3|\x30\x26\xb2\x75",
}
# Without its preamble, DICOM opens on a low element of group 2 or 8.
_BARE_DICOM = rb"[\x02\x08]\0[\x00-\x18]\0([A-Z]{2}|.\0\0\0)"
_SUFFIXES = {
    "dicom": ".dcm .dicom .ima",
    "kretz": ".vol",
    "pictures": ".png .jpg .jpeg .bmp .tif .tiff .gif .webp",
    "nifti": ".nii .nii.gz",
    "nrrd": ".nrrd .nhdr",
    "itk": ".mha .mhd .vtk",
    "arrays": ".npy .npz",
    "video": ".mp4 .avi .mov .m4v .mkv .wmv",
    "closed": ".mvl .4dv",
}
FAMILIES = {suffix: family for family, names in _SUFFIXES.items() for suffix in names.split()}
_CLOSED = {
    ".mvl": "Samsung's .mvl format is closed. Export the volume as Cartesian DICOM, or as a "
    "series of parallel slices.",
    ".4dv": "GE's .4dv archive is closed. In 4D View or on the scanner, export each volume as a "
    "volume file (.vol) with wavelet compression set to None.",
}


def suffix_of(path: Path) -> str:
    """In lower case, and ``.nii.gz`` whole."""
    return ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix.lower()


def identify(path: Path) -> str | None:
    """The family of formats that a file's first bytes show, if any."""
    with path.open("rb") as file:
        head = file.read(352)
    for family, magic in (*_MAGIC.items(), ("dicom", _BARE_DICOM)):
        if re.match(magic, head, re.DOTALL):
            return family
    return None


def open_scan_file(path: Path, files: tuple[Path, ...] = (), device: Device = "cpu") -> ScanFile:
    """Open a file, a folder of planes, or the planes in ``files``."""
    if files or path.is_dir():
        from ovgpu.io.formats.planes import open_planes

        return open_planes(path, files, device)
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
    reader = import_module(f"{__name__}.{family}").open_file
    return reader(path, device) if family in ("dicom", "kretz") else reader(path)
