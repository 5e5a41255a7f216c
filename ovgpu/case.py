"""A case: one input to a command, and what became of it."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from numpy.typing import NDArray

from ovgpu.scan import Beam, Kind, Scan, Spacing

Cell = str | int | float | None
Status = Literal["ok", "no_lesion", "failed"]

BASE_COLUMNS = (
    "case",
    "patient",
    "status",
    "message",
    "kind",
    "planes",
    "rows",
    "columns",
    "spacing_plane_mm",
    "spacing_row_mm",
    "spacing_column_mm",
)


@dataclass(frozen=True)
class Case:
    """One manifest row, or one scan found in a folder. Paths are absolute."""

    id: str
    path: Path
    patient: str | None = None
    label: str | None = None
    mask: Path | None = None
    kind: Kind | None = None
    spacing_mm: Spacing | None = None
    seed: tuple[int, ...] | None = None
    """A point inside the lesion: (plane, row, column), or in an image (row, column)."""
    follicle_mask: Path | None = None
    extra: Mapping[str, str] = field(default_factory=dict)
    """The manifest's other columns."""
    files: tuple[Path, ...] = ()
    """The planes of a DICOM series found in a folder; ``path`` is then the first of them."""
    beam: Beam | None = None
    """Beats the direction that is found from the fan."""


@dataclass
class Record:
    """What a worker makes of a case. It holds no id, so it outlives a reordered manifest."""

    status: Status
    message: str = ""
    row: dict[str, Cell] = field(default_factory=dict)
    """Columns of ``cases.csv`` from ``kind`` on."""
    tables: dict[str, Mapping[str, NDArray[Any]]] = field(default_factory=dict)
    """This case's rows of further tables, by file name and column; ``case`` is added later."""
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Plain arrays for the command's own use."""
    mask: tuple[str, bytes] | None = None
    """Suffix and content of the file for ``masks/``; its path goes into the ``mask`` column."""
    picture: bytes | None = None
    """A small picture for the report."""
    seconds: dict[str, float] = field(default_factory=dict, compare=False)
    """Spent in each stage. This is not stored."""


def scan_columns(scan: Scan) -> dict[str, Cell]:
    """The columns that describe a scan in every command's table."""
    values: tuple[Cell, ...] = (scan.kind, *scan.pixels.shape, *scan.spacing_mm)
    return dict(zip(BASE_COLUMNS[4:], values, strict=True))


def patient_ids(cases: Sequence[Case]) -> list[str]:
    """Each case's patient, for counting and pooling: ids that read differently stay apart.

    A case with no patient is one of its own.
    """
    return [
        unicodedata.normalize("NFC", case.patient) if case.patient else f"\0{index}"
        for index, case in enumerate(cases)
    ]


def patient_keys(cases: Sequence[Case]) -> list[str]:
    """Each case's patient, for splitting into folds: ids that may be one patient's are equal.

    Typists and spreadsheets change capitals, zeros and separators, so ``P007``, ``p-7`` and
    ``P 7.0`` share a key. Joining two patients by mistake costs little, whereas splitting one
    inflates every figure.
    """
    ids = zip(cases, patient_ids(cases), strict=True)
    return [_loosely(name) if case.patient else name for case, name in ids]


def _loosely(name: str) -> str:
    name = re.sub(r"[.,]0+$", "", unicodedata.normalize("NFKC", name).casefold().strip())
    # Punctuation, spaces and control characters only end a number: 1-12 is not 11-2.
    name = "".join(" " if unicodedata.category(c)[0] in "PZC" else c for c in name)
    name = re.sub(r"\d+", lambda number: f"{number[0].lstrip('0')},", name)
    return name.replace(" ", "")
