"""What identifies a case's result, and what the case is likely to cost."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ovgpu import __version__
from ovgpu.case import Case

_FIXED_COST_BYTES = 64 * 1024
_HEADER_CHARACTERS = 2**16
_DATA_FILE = re.compile(r"^(?:ElementDataFile\s*=|data ?file:)(.*)", re.MULTILINE)


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, default=str, sort_keys=True).encode()).hexdigest()[:32]


def job_key(key: str) -> str:
    return digest(__version__, key)


def case_inputs(case: Case) -> list[Path]:
    return [path for path in (case.path, *case.files, case.mask, case.follicle_mask) if path]


def _parts(path: Path) -> list[Path]:
    """Every file that may be read for ``path``: a folder's planes, or a header and its data."""
    with suppress(OSError, ValueError):
        if path.is_dir():
            return sorted(part for part in path.rglob("[!.]*") if part.is_file())
        if path.suffix.lower() in (".mhd", ".nhdr") and path.is_file():
            with path.open(encoding="utf-8", errors="surrogateescape") as file:
                named = _DATA_FILE.search(file.read(_HEADER_CHARACTERS))
            if named and (path.parent / named[1].strip()).is_file():
                return [path, path.parent / named[1].strip()]
    return [path]


def _stamps(path: Path) -> Iterator[tuple[int, int, int, str]]:
    """Size and times of every file that is read for ``path``.

    No program can set the change time back, so this sees a file replaced by `cp -p` or rsync,
    without reading a byte of a cohort that may hold terabytes.
    """
    for part in _parts(path):
        with suppress(OSError, ValueError):  # The reader will say what is wrong.
            stat = part.stat()
            yield stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, str(part)


def case_key(case: Case) -> str:
    """A digest of the case's files and of the manifest values that a result can depend on."""
    stamps = [stamp for path in case_inputs(case) for stamp in _stamps(path)]
    roles = case.path, case.mask, case.follicle_mask
    beam = [str(case.beam)] if case.beam else []  # Results stored without one keep their keys.
    return digest(stamps, roles, case.label, case.kind, case.spacing_mm, case.seed, *beam)


def case_weight(case: Case) -> int:
    """Bytes on disk stand in for the work."""
    files = case.files or (case.path,)
    return _FIXED_COST_BYTES + sum(stamp[0] for path in files for stamp in _stamps(path))
