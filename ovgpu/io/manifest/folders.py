"""Find the scans in folders, and name them."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ovgpu.case import Case
from ovgpu.io.files import STATE
from ovgpu.io.formats.detect import FAMILIES, identify, is_stray, natural_key, scans_in, suffix_of
from ovgpu.io.formats.pictures import is_two_toned

if TYPE_CHECKING:
    from ovgpu.io.formats.dicom_index import Entry

_log = logging.getLogger(__name__)
_MASK_WORD = r"(masks?|seg|segs|segmentations?|labels?|labelmap|roi|gt)"
_MASK_FOLDER = re.compile(rf"(\w+_)?masks|{_MASK_WORD}(tr|ts)?", re.IGNORECASE)
_MASK_NAME = re.compile(rf"(?:(.*?)[_\-. ])??{_MASK_WORD}(?:[_\- ]?\d+)??(?:[_\-. ](.+))?", re.I)


def find_scans(folder: Path, exclude: Path | None) -> list[Path]:
    """Every scan at or below ``folder``, less the masks that lie among them."""
    found = list(_walk(folder, {exclude.resolve()} - {folder.resolve()} if exclude else set()))
    stems = {(path.parent, _stem(path).lower()) for path in found}
    per_folder = Counter(path.parent for path in found)

    def is_mask(path: Path) -> bool:
        if any(map(_MASK_FOLDER.fullmatch, path.relative_to(folder).parts[:-1])):
            return True
        match = _MASK_NAME.fullmatch(_stem(path).lower())
        if match is None:
            # Any other word after a scan's name, such as `_tumor`, could be a second view.
            base = re.match(r"(.+)[_\-. ]", _stem(path).lower())
            beside = base and (path.parent, base[1]) in stems and suffix_of(path) == ".png"
            return bool(beside) and is_two_toned(path)
        scan = match[1] or match[3]
        if scan is None:
            return per_folder[path.parent] > 1 and match[2] == match[0]
        return (path.parent, scan) in stems or path.name.lower().endswith(".seg.nrrd")

    scans = [path for path in found if not is_mask(path)]
    if len(scans) < len(found):
        _log.warning(
            "%s: left out %d files taken for masks, such as %s. A manifest pairs scans with masks.",
            folder,
            len(found) - len(scans),
            next(filter(is_mask, found)).relative_to(folder),
        )
    return scans


def cases_from_files(paths: Sequence[Path], root: Path | None = None) -> list[Case]:
    """One case per file. A DICOM series is one case, and DICOM reports are skipped."""
    groups: dict[object, list[tuple[Path, Entry | None]]] = defaultdict(list)
    for path in paths:
        entry = _dicom_entry(path)
        if entry is None or entry.has_pixels:
            groups[(path.parent, entry.series) if entry and entry.series else path].append(
                (path, entry)
            )
    scans: list[list[tuple[Path, Entry | None]]] = []
    for group in groups.values():
        # Stills from one examination share a series too, but not distinct positions.
        stacked = len({entry and entry.position for _, entry in group}) > 1
        scans += [group] if stacked else [[member] for member in group]
    in_folder = Counter(scan[0][0].parent for scan in scans)
    names = [
        path.parent if len(scan) > 1 and in_folder[path.parent] == 1 else path
        for scan in scans
        for path, _ in scan[:1]
    ]
    patients = _running_numbers([scan[0][1] for scan in scans])
    return [
        Case(name, scan[0][0], patient, files=tuple(p for p, _ in scan) if len(scan) > 1 else ())
        for name, scan, patient in zip(case_ids(names, root), scans, patients, strict=True)
    ]


def number_patients(cases: Sequence[Case]) -> list[Case]:
    """Group cases by the patient in their DICOM headers."""
    patients = _running_numbers([_dicom_entry(case.path) for case in cases])
    return [replace(case, patient=each) for case, each in zip(cases, patients, strict=True)]


def case_ids(paths: Sequence[Path], root: Path | None = None) -> list[str]:
    """Paths below ``root``, or below what they share, without endings unless those are needed."""
    if not paths:
        return []
    paths = [Path(os.path.normpath(path)) for path in paths]
    shared = Path(os.path.commonpath([*(path.parent for path in paths), *filter(None, [root])]))
    full = [path.relative_to(shared) for path in paths]
    short = [(path.parent / _stem(path)).as_posix() for path in full]
    # A short name must be no other file's short or full name.
    uses = Counter(
        name
        for path, stem in set(zip(full, short, strict=True))
        for name in {stem, path.as_posix()}
    )
    names = [s if uses[s] == 1 else path.as_posix() for path, s in zip(full, short, strict=True)]
    return [os.fsencode(name).decode(errors="backslashreplace") for name in names]


def _stem(path: Path) -> str:
    suffix = suffix_of(path)
    return path.name[: -len(suffix)] if suffix in FAMILIES else path.name


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Follows links, which are common on clusters, and visits each folder once."""
    if folder.resolve() not in seen:
        seen.add(folder.resolve())
        yield from scans_in(folder)
        results = ("masks", "pictures") if (folder / STATE).is_dir() else ()
        for child in sorted(filter(Path.is_dir, folder.iterdir()), key=natural_key):
            if not is_stray(child) and child.name not in results:
                yield from _walk(child, seen)


def _dicom_entry(path: Path) -> "Entry | None":
    if FAMILIES.get(suffix_of(path), "dicom") != "dicom":
        return None
    try:
        if path.is_dir():
            return next(map(_dicom_entry, scans_in(path)), None)
        if not path.is_file() or identify(path) != "dicom":
            return None
    except OSError:
        return None
    from ovgpu.io.formats.dicom_index import index_entry

    return index_entry(path)


def _running_numbers(entries: Sequence["Entry | None"]) -> list[str | None]:
    """Numbers in order of appearance: a hash of a patient's id could be reversed by guessing."""
    keys = [entry.patient if entry else None for entry in entries]
    numbers = {key: n for n, key in enumerate(dict.fromkeys(filter(None, keys)), 1)}
    return [f"patient-{numbers[key]:04d}" if key else None for key in keys]
