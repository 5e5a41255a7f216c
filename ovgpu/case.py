"""A case: one input to a command, and what became of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from numpy.typing import NDArray

from ovgpu.scan import Kind, Scan, Spacing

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


def patient_keys(cases: Sequence[Case]) -> list[str]:
    """What tells patients apart. A case with no patient is one of its own.

    Spreadsheets change capitals and zeros, so ``P7`` and ``p7``, or ``007`` and ``7.0``, count as
    one patient: joining two by mistake costs little, and splitting one inflates every figure.
    """
    return [
        case.patient.lower().removesuffix(".0").lstrip("0") if case.patient else f"CASE {index}"
        for index, case in enumerate(cases)
    ]
