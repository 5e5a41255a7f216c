"""A manifest: one row a case."""

import os
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from ovgpu.case import Case
from ovgpu.errors import OvgpuError
from ovgpu.io.files import reading
from ovgpu.io.manifest.folders import case_ids, number_patients
from ovgpu.io.manifest.sheets import read_sheet
from ovgpu.io.values import (
    class_name,
    column_key,
    is_blank,
    parse_beam,
    parse_kind,
    parse_seed,
    parse_spacing,
)

Value = TypeVar("Value")
_OWN = (
    "path",
    "case",
    "patient",
    "label",
    "mask",
    "kind",
    "spacing_mm",
    "seed",
    "beam",
    "follicle_mask",
)
_ALIASES = {"patient_id": "patient", "patientid": "patient", "mask_path": "mask"}
"""Passing these through unread would silently split patients or drop their outlines."""


def read_manifest(path: Path, label_column: str = "label") -> list[Case]:
    with reading(path, "Save it again as CSV UTF-8 or xlsx."):
        (_, header), *rows = read_sheet(path, "path")
        keys = _keys(header)
        label_key = column_key(label_column)
        if label_key != "label" and label_key not in keys:
            names = ", ".join(filter(None, header))
            raise OvgpuError(f"it has no column `{label_column}`. Its columns are {names}.")
        # Sheets pasted together repeat their header.
        rows = [(number, cells) for number, cells in rows if cells != header]
        if not rows:
            raise OvgpuError("it lists no scans. Add a row for each below the header.")
        cases = []
        for number, cells in rows:
            try:
                cases.append(_case(header, keys, cells, label_key, path.absolute().parent))
            except OvgpuError as error:
                raise OvgpuError(f"row {number}: {error}.") from None
        cases = _with_ids(cases, [number for number, _ in rows])
    return cases if "patient" in keys else number_patients(cases)


def _keys(header: list[str]) -> list[str]:
    keys = [column_key(name) or name for name in header]
    for alias, key in _ALIASES.items():
        if alias in keys and key not in keys:
            keys[keys.index(alias)] = key
    for key, count in Counter(filter(None, keys)).items():
        if count > 1:
            raise OvgpuError(f"{count} columns are named `{key}`. Rename or remove one.")
    return keys


def _case(
    header: list[str], keys: list[str], cells: list[str], label_key: str, folder: Path
) -> Case:
    if any(cells[len(keys) :]):
        raise OvgpuError(
            "it has more cells than the header. Name every column, and put quotes round a value "
            "that holds a comma"
        )
    row = dict(zip(keys, cells + [""] * len(keys), strict=False))
    if not row["path"]:
        raise OvgpuError("the path is empty. Fill it in or remove the row")

    def optional(key: str, parse: Callable[[str], Value]) -> Value | None:
        return None if is_blank(row.get(key, "")) else parse(row[key])

    # With --label, a column named `label` is one more of the user's own.
    own = {"", *_OWN} - (set() if label_key == "label" else {"label"})
    return Case(
        id=row.get("case", ""),
        path=_locate(folder, row["path"]),
        patient=row.get("patient") or None,
        label=optional(label_key, class_name),
        mask=optional("mask", lambda text: _locate(folder, text)),
        kind=optional("kind", parse_kind),
        spacing_mm=optional("spacing_mm", parse_spacing),
        seed=optional("seed", parse_seed),
        beam=optional("beam", parse_beam),
        follicle_mask=optional("follicle_mask", lambda text: _locate(folder, text)),
        extra={name: row[key] for name, key in zip(header, keys, strict=True) if key not in own},
    )


def _locate(folder: Path, text: str) -> Path:
    """A path as Windows writes it or Explorer quotes it. macOS stores accents decomposed."""
    text = text.strip('"').replace("\\", "/")
    if "\0" in text or "\n" in text:
        raise OvgpuError("a path runs over several lines or is not text. Check the row's quotes")
    forms = [text] + [unicodedata.normalize(form, text) for form in ("NFC", "NFD")]
    paths = [folder / os.path.expanduser(form) for form in dict.fromkeys(forms)]  # noqa: PTH111
    return next(filter(os.path.exists, paths), paths[0]) if len(paths) > 1 else paths[0]


def _with_ids(cases: list[Case], numbers: list[int]) -> list[Case]:
    """Name unnamed cases after their files; those that share a scan, after their masks too."""
    paths = [case.path for case in cases]
    bare = [Path(path.name) for path in paths]
    defaults = case_ids(bare if len(set(bare)) == len(set(paths)) else paths)
    uses = Counter(defaults)
    named: dict[str, Case] = {}
    rows: dict[str, int] = {}
    for case, default, number in zip(cases, defaults, numbers, strict=True):
        if uses[default] > 1 and case.mask:
            default = f"{default}+{case_ids([case.mask])[0]}"
        case_id = case.id or default
        if case_id in named:
            raise OvgpuError(
                f"rows {rows[case_id]} and {number} are both case {case_id!r}. "
                "Remove one, or give each its own id in the `case` column."
            )
        named[case_id], rows[case_id] = replace(case, id=case_id), number
    return list(named.values())
