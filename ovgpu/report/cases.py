"""The report of `score` and `follicles`: every case with its picture, the doubtful ones first."""

import math
import os
from collections import Counter
from typing import Any
from urllib.parse import quote

from ovgpu.batch.run import REPORT, Run
from ovgpu.case import Record
from ovgpu.io.output.names import file_names
from ovgpu.report.page import data_address, render

EMBEDDED_PICTURES = 500
"""The page holds this many, so that it can be sent alone. The others lie in ``pictures/``."""
_PICTURES_AT_ONCE = 256
_CLOSE = math.log(1.5)

# Heading and decimals. A column that is empty in every row is left out.
_COLUMNS = {
    "label": ("Label", None),
    "prediction": ("Prediction", None),
    "probability": ("Probability", 2),
    "lesions_found": ("Lesions", 0),
    "volume_ml": ("Volume, mL", 1),
    "area_mm2": ("Area, mm²", 0),
    "diameter_1_mm": ("D1, mm", 1),
    "diameter_2_mm": ("D2, mm", 1),
    "diameter_3_mm": ("D3, mm", 1),
    "dice": ("Dice", 2),
    "pcom": ("PCOM", None),
    "follicle_count": ("Follicles of 2 to 9 mm", 0),
    "follicles_found": ("All follicles", 0),
    "pco_count": ("Labelled PCO", 0),
    "largest_follicle_mm": ("Largest, mm", 1),
    "ovary_volume_ml": ("Ovary, mL", 1),
}
FLAGS = ("failed", "unlike training", "close call", "indeterminate", "no lesion")
"""From the most urgent on."""


def write_cases_report(run: Run) -> None:
    classes = [name for name in run.details.get("classes", ()) if f"p_{name}" in run.table]
    positive = run.details.get("positive") if len(classes) == 2 else None
    # The manifest's other columns stay out: they may be private, or have the name of one of ours.
    rows = [
        {name: row[name] for name in (*run.columns, "label") if name in row} for row in run.rows
    ]
    flags = [_flag(row) for row in rows]
    order = sorted(range(len(flags)), key=lambda i: (*FLAGS, "").index(flags[i]))
    stems = file_names([case.id for case in run.cases])

    records, pictures = [], set()
    unwritten: dict[str, bytes] = {}
    for rank, index in enumerate(order):
        row, result = rows[index], run.result(index)
        shown = positive or max(classes, key=lambda c: row[f"p_{c}"] or 0, default=None)
        row = row | {"probability": row.get(f"p_{shown}")}
        record = {name: _known(row.get(name)) for name in ("case", "patient", *_COLUMNS)}
        if record["lesions_found"] in (0, 1):  # The column is shown only if a scan has several.
            del record["lesions_found"]
        notes = (row["message"], row.get("reason"))
        record |= {"flag": flags[index], "notes": "; ".join(str(note) for note in notes if note)}
        record["planes"] = _along_planes(result, f"p_{shown}", row["planes"])
        if result.picture and rank < EMBEDDED_PICTURES:
            record["picture"] = data_address("image/jpeg", result.picture)
        elif result.picture:
            pictures.add(name := f"pictures/{stems[index]}.jpg")
            if not os.path.lexists(run.out / name):
                unwritten[name] = result.picture
                record["picture"] = quote(name)
            elif run.folder.is_free(name):
                if not run.folder.holds(name, result.picture):
                    run.folder.write(name, result.picture)
                record["picture"] = quote(name)
        if len(unwritten) == _PICTURES_AT_ONCE or rank == len(order) - 1:
            run.folder.write_new(unwritten)
            unwritten.clear()
        records.append({name: value for name, value in record.items() if value not in (None, "")})
    for name in run.folder.written_names() - pictures:
        if name.startswith("pictures/"):
            run.folder.discard(name)

    present = {name for record in records for name in record}
    titles = _COLUMNS | ({"probability": (f"P({positive})", 2)} if positive else {})
    verdicts = Counter(row.get("prediction") or row.get("pcom") for row in rows)
    page = render(
        "cases.html",
        details=run.details,
        verdicts={verdict: count for verdict, count in verdicts.most_common() if verdict},
        flags={flag: flags.count(flag) for flag in FLAGS if flag in flags},
        columns=[(name, *titles[name]) for name in titles if name in present],
        has_planes="planes" in present,
        records=records,
    )
    run.folder.write(REPORT, page.encode())


def _flag(row: dict[str, Any]) -> str:
    applies = (
        row["status"] == "failed",
        (row.get("novelty") or 0) > 1,
        row.get("prediction") == "uncertain"
        or (row.get("margin") is not None and row["margin"] < _CLOSE),
        row.get("pcom") == "indeterminate",
        row["status"] == "no_lesion",
    )
    return next((flag for flag, holds in zip(FLAGS, applies, strict=True) if holds), "")


def _known(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 4) if math.isfinite(value) else None
    return value


def _along_planes(result: Record, column: str, planes: Any) -> list[list[int]] | None:
    """Position in the scan and probability of each voting plane, in hundredths."""
    table = result.tables.get("planes.parquet", {})
    if column not in table or planes < 2:
        return None
    first = table["finding"] == 1 if "finding" in table else slice(None)
    # A turned volume's planes may run along another of its file's axes.
    along = table["plane"][first] / max(planes - 1, table["plane"].max())
    points = zip(along, table[column][first], strict=True)
    return [[round(100 * at), round(100 * p)] for at, p in points]
