"""Open a scan or a mask, whether it is one file or a file per plane."""

from pathlib import Path

from ovgpu.backend import Device
from ovgpu.io.formats.planes import open_planes
from ovgpu.io.formats.readers import open_single_file
from ovgpu.io.formats.scanfile import ScanFile


def open_scan_file(path: Path, files: tuple[Path, ...] = (), device: Device = "cpu") -> ScanFile:
    """Open a file, a folder of planes, or the planes in ``files``."""
    if files or path.is_dir():
        return open_planes(path, files, device)
    return open_single_file(path, device)
