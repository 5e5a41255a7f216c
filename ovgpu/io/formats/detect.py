"""Which files are scans, and in which family of formats."""

import re
from pathlib import Path

_MAGIC = {
    "dicom": rb".{128}DICM",
    "kretz": rb"KRETZFILE",
    "pictures": rb"\x89PNG|\xff\xd8\xff|BM.{4}\0{4}|II[*+]\0|MM\0[*+]|GIF8|RIFF.{4}WEBP",
    "nifti": rb".{344}n\+1\0|.{4}n\+2\0",
    "nrrd": rb"NRRD000",
    "arrays": rb"\x93NUMPY",
    "video": rb"RIFF.{4}AVI |.{4}(ftyp|moov|mdat|wide)|\x1a\x45\xdf\xa3|\x30\x26\xb2\x75",
}
# A DICOM file without the preamble starts with a tag of group 2 or 8.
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
_STRAYS = {"thumbs.db", "desktop.ini", "dicomdir", "__macosx", "$recycle.bin", "@eadir"}
FAMILIES = {suffix: family for family, names in _SUFFIXES.items() for suffix in names.split()}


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


def natural_key(path: Path) -> tuple[list[str | int], str]:
    """Sorts plane 2 before plane 10."""
    parts = re.split(r"(\d+)", str(path).lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], str(path)


def is_stray(path: Path) -> bool:
    return path.name.startswith((".", "~$")) or path.name.lower() in _STRAYS


def scans_in(folder: Path) -> list[Path]:
    """A folder's own scan files in natural order: by their ending, or else by their content."""
    return sorted((p for p in folder.iterdir() if not is_stray(p) and _is_scan(p)), key=natural_key)


def _is_scan(path: Path) -> bool:
    if suffix_of(path) in FAMILIES:
        return not path.is_dir()
    try:
        return path.is_file() and identify(path) in ("dicom", "kretz")
    except OSError:
        return True  # Listed, so that it fails as a case and the user learns why.
