"""From a command's INPUT to its cases."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from ovgpu.case import Case
from ovgpu.errors import OvgpuError
from ovgpu.io.files import PathLike
from ovgpu.io.manifest.folders import cases_from_files, find_scans
from ovgpu.io.manifest.rows import read_manifest
from ovgpu.io.manifest.sheets import SUFFIXES

_log = logging.getLogger(__name__)


def collect_cases(
    inputs: PathLike | Sequence[PathLike],
    *,
    label_column: str = "label",
    exclude: PathLike | None = None,
) -> list[Case]:
    """The cases of files, folders or one manifest, in order. ``exclude`` is a folder to skip.

    A folder given alone that holds a ``manifest.csv`` stands for that manifest.
    """
    given = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    paths = [Path(path).absolute() for path in given]
    for path in paths:
        if not os.path.lexists(path):
            raise OvgpuError(f"{path}: no such file or folder. Check the path.")
    if len(paths) == 1 and (paths[0] / "manifest.csv").is_file():
        _log.warning("%s: reading the cases that its manifest.csv lists.", paths[0])
        paths = [paths[0] / "manifest.csv"]
    manifests = [path for path in paths if path.suffix.lower() in SUFFIXES and not path.is_dir()]
    if manifests and len(paths) > 1:
        raise OvgpuError(f"{manifests[0]}: a manifest must be the only input. Give it alone.")
    if manifests:
        return read_manifest(manifests[0], label_column)

    skip = None if exclude is None else Path(exclude)
    files = [file for p in paths for file in (find_scans(p, skip) if p.is_dir() else [p])]
    root = Path(os.path.normpath(paths[0])) if len(paths) == 1 and paths[0].is_dir() else None
    cases = cases_from_files(list({os.path.normpath(f): f for f in files}.values()), root)
    if not cases:
        names = ", ".join(map(str, paths[:3])) or "the input"
        raise OvgpuError(f"{names}: no scans found. Give scan files, their folder or a manifest.")
    return cases
