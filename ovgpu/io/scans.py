"""Read a scan from any supported file, and write one."""

from pathlib import Path

from ovgpu.backend import Device
from ovgpu.case import Case
from ovgpu.errors import OvgpuError
from ovgpu.io.files import PathLike, reading, write_atomic
from ovgpu.io.formats.grey import to_grey
from ovgpu.io.formats.source import open_scan_file
from ovgpu.io.geometry import UNKNOWN, default_affine
from ovgpu.io.limits import check_size
from ovgpu.io.spacing import compare_spacing
from ovgpu.io.values import parse_spacing
from ovgpu.scan import Kind, Pane, Placement, Scan, Spacing


def read_scan(
    path: PathLike,
    *,
    kind: Kind | None = None,
    spacing_mm: float | tuple[float | None, ...] | None = None,
    device: Device = "cpu",
) -> Scan:
    """Read a file, or a folder of planes, as 8-bit grey ``(plane, row, column)``.

    ``kind`` and ``spacing_mm`` (one number, row and column, or all three) beat the header's,
    but a spacing that is about ten times off a plausible header is an error.
    ``device`` is where a volume stored as beams is scan-converted; pixels come back on the host.
    """
    return _read(Path(path), (), kind, parse_spacing(spacing_mm), device)


def read_case(case: Case, device: Device = "cpu") -> Scan:
    return _read(case.path, case.files, case.kind, case.spacing_mm, device)


def _read(
    path: Path, files: tuple[Path, ...], kind: Kind | None, given: Spacing | None, device: Device
) -> Scan:
    with reading(path):
        file = open_scan_file(path, files, device)
        kind = kind or file.kind
        check_size(file.shape, cine=kind == "cine")
        geometry, given = file.geometry, given or UNKNOWN
        if kind != "volume":
            given = (None, *given[1:])
        overruled = compare_spacing(given, geometry.spacing_mm, file.shape)
        grey = to_grey(file)
        plane, row, column = (a or b for a, b in zip(given, geometry.spacing_mm, strict=True))
        spacing = (plane if kind == "volume" else None, row, column)
        # The header's doubts about the scale no longer matter once the user has given it.
        settled = all(given if kind == "volume" else given[1:])
        notes = grey.notes + overruled + (() if settled else geometry.notes)
        regions = tuple(
            Pane(box, (spacing[0], given[1] or own[1] or row, given[2] or own[2] or column))
            for box, own in file.regions
        )
        return Scan(grey.pixels, kind, spacing, grey.valid, notes, geometry.placement, regions)


def placement_of(scan: Scan) -> Placement:
    return scan.placement or Placement(default_affine(scan.spacing_mm), stated=False)


def write_scan(path: PathLike, scan: Scan) -> None:
    """Write ``.png`` (an image), ``.nii`` or ``.nii.gz`` with the scan's spacing and no text."""
    write_atomic(path, encode_scan(path, scan))


def encode_scan(path: PathLike, scan: Scan) -> bytes:
    """The content that `write_scan` would give a file of this name."""
    name = Path(path).name.lower()
    if name.endswith(".png") and len(scan.pixels) == 1:
        from ovgpu.io.formats.pictures import encode_png

        content = encode_png(scan.pixels, spacing_mm=scan.spacing_mm)
    elif name.endswith((".nii", ".nii.gz")):
        from ovgpu.io.formats.nifti import encode_nifti

        needed = scan.spacing_mm if scan.kind == "volume" else scan.spacing_mm[1:]
        if any(needed) and not all(needed):
            raise OvgpuError(f"{path}: NIfTI cannot hold a spacing that is known only in part")
        affine = placement_of(scan).affine.copy()
        for axis, step in enumerate(default_affine(scan.spacing_mm).diagonal()[:3]):
            affine[:3, axis] *= step / (affine[:3, axis] ** 2).sum() ** 0.5
        content = encode_nifti(
            scan.pixels, affine, compress=name.endswith(".gz"), cine=scan.kind == "cine"
        )
    else:
        raise OvgpuError(f"{path}: a scan is written as .nii or .nii.gz, or as .png if an image")
    return content
