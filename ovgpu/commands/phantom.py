"""Write synthetic scans, their true masks and a manifest."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import numpy as np
from tqdm import tqdm

from ovgpu.case import Cell
from ovgpu.errors import OvgpuError
from ovgpu.io.masks.write import encode_mask
from ovgpu.io.output.phantoms import FOLLICLES, MANIFEST, PhantomFolder
from ovgpu.io.scans import encode_scan
from ovgpu.phantom.lesion import LABELS, lesion_phantom
from ovgpu.phantom.ovary import ovary_phantom
from ovgpu.phantom.scene import Shape, check_shape
from ovgpu.scan import Scan

Row = dict[str, Cell]
_AXES = ("axis_1_mm", "axis_2_mm", "axis_3_mm")
_FOLLICLE_COLUMNS = ("case", "follicle", "label", "diameter_mm", "plane", "row", "column", *_AXES)


def write_phantoms(
    out: str | Path,
    cases: int,
    *,
    kind: Literal["lesion", "ovary"] = "lesion",
    shape: Shape = (130, 256, 256),
    seed: int = 0,
    lesion_free: int = 0,
    progress: bool = False,
) -> Path:
    """Write ``cases`` phantoms into the folder ``out`` and return the path of their manifest.

    Lesions are benign and malignant by turns; the last ``lesion_free`` cases have none, and so an
    empty mask and no label. A case depends only on ``seed``, ``shape`` and its number.
    """
    out = Path(out)
    check_shape(shape)
    if kind not in ("lesion", "ovary"):
        raise OvgpuError(f"a phantom's kind is lesion or ovary, not {kind!r}")
    if cases < 1 or seed < 0:
        raise OvgpuError("phantoms need --cases of 1 or more and a --seed of 0 or more")
    if not 0 <= lesion_free <= cases * (kind == "lesion"):
        raise OvgpuError("--lesion-free is for --kind lesion, and lies between 0 and --cases")
    folder = PhantomFolder(out)

    rows: list[Row] = []
    follicles: list[Row] = []
    for number in tqdm(range(cases), "Phantoms", disable=not progress, unit="case"):
        name = f"synthetic-{seed}-{number:04d}"
        case_seed = int(np.random.SeedSequence([seed, number]).generate_state(1, np.uint64)[0])
        if kind == "ovary":
            row = _write_ovary(folder, name, case_seed, shape, follicles)
        else:
            label = LABELS[number % 2] if number < cases - lesion_free else None
            row = _write_lesion(folder, name, case_seed, shape, label)
        rows.append(row)
    if kind == "ovary":
        folder.write_table(FOLLICLES, _columns(follicles, _FOLLICLE_COLUMNS))
    else:
        folder.discard(FOLLICLES)
    folder.write_table(MANIFEST, _columns(rows, rows[0]))
    return out / MANIFEST


def _columns(rows: list[Row], names: Iterable[str]) -> dict[str, list[Cell]]:
    return {name: [row.get(name) for row in rows] for name in names}


def _write_files(folder: PhantomFolder, name: str, scan: Scan, **masks: Any) -> Row:
    image = scan.kind == "image"
    path = f"scans/{name}.png" if image else f"scans/{name}.nii"
    folder.write(path, encode_scan(path, scan))
    spacing = " x ".join(str(step) for step in scan.spacing_mm[image:])
    row: Row = {"path": path, "case": name, "patient": name, "kind": scan.kind}
    row |= {"spacing_mm": spacing, "synthetic": "yes"}
    for column, mask in masks.items():
        suffix, content = encode_mask(mask, scan)
        row[column] = path = f"masks/{name}_{column}{suffix}"
        folder.write(path, content)
    return row


def _write_lesion(
    folder: PhantomFolder, name: str, seed: int, shape: Shape, label: str | None
) -> Row:
    phantom = lesion_phantom(seed, shape=shape, lesion=label is not None, label=label)
    row = _write_files(folder, name, phantom.scan, mask=phantom.mask)
    row |= {"label": label, "true_volume_ml": phantom.volume_ml}
    diameters = dict(enumerate(phantom.diameters_mm or (), 1))
    return row | {f"true_diameter_{i}_mm": diameters.get(i) for i in (1, 2, 3)}


def _write_ovary(
    folder: PhantomFolder, name: str, seed: int, shape: Shape, follicles: list[Row]
) -> Row:
    phantom = ovary_phantom(seed, shape=shape)
    sizes = phantom.diameters_mm
    for i, size in enumerate(sizes):
        label = "pco" if phantom.pco[i] else "other"
        values: list[Cell] = [name, i + 1, label, size, *phantom.centres[i], *phantom.axes_mm[i]]
        follicles.append(dict(zip(_FOLLICLE_COLUMNS, values, strict=False)))
    masks = {"follicle_mask": phantom.follicle_mask, "true_labels": phantom.labels}
    return _write_files(folder, name, phantom.scan, mask=phantom.mask, **masks) | {
        "true_follicle_count": int(np.count_nonzero((sizes >= 2) & (sizes <= 9))),
        "true_ovary_volume_ml": phantom.volume_ml,
    }
