"""One scan's findings as rows of the tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.case import Cell
from ovgpu.io.output.blocks import ColumnBlocks
from ovgpu.pipeline.finding import Finding


def case_message(findings: Sequence[Finding], notes: Sequence[str], chosen: str) -> str:
    """``notes`` are of the first finding, which is the ``chosen`` one, such as the largest."""
    subject = findings[0].subject
    several = [f"{len(findings)} regions were found, and this is the {chosen}"] * (
        len(findings) > 1
    )
    return "; ".join([*notes, *several, *subject.notes, *subject.scan.notes])


def count_lesions(findings: Sequence[Finding]) -> int | None:
    """None where the region is the field of view."""
    return None if findings[0].source == "field_of_view" else sum(not f.is_empty for f in findings)


def findings_table(rows: Sequence[Mapping[str, Cell]]) -> dict[str, NDArray[Any]]:
    """A case's rows of ``findings.csv``. A value that a row lacks is NaN, or empty text."""
    table = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [row.get(name) for row in rows]
        blank = "" if name in ("status", "message", "prediction") else np.nan
        table[name] = np.array([blank if value is None else value for value in values])
    return table


def plane_table(
    findings: Sequence[Finding], scores: Sequence[Mapping[str, NDArray[Any]]]
) -> Mapping[str, NDArray[Any]]:
    """A case's rows of ``planes.parquet``. ``scores`` are further columns of each finding."""
    tables = []
    for number, (finding, own) in enumerate(zip(findings, scores, strict=True), 1):
        planes = finding.part.frame.file_index(0, finding.planes)
        counts = np.stack([np.full(len(planes), number), planes, finding.weights])
        values = np.vstack([*own.values(), finding.values.T])
        order = planes.argsort()
        names = ("finding", "plane", "region_pixels"), (*own, *finding.names)
        tables.append(
            ColumnBlocks([*zip(names, (counts[:, order], values[:, order]), strict=True)])
        )
    first, *others = tables
    if not others:
        return first
    return {
        name: np.concatenate([t[name] if name in t else np.full(t.rows, np.nan) for t in tables])
        for name in max(tables, key=len)
    }
