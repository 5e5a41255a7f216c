"""`ovgpu check`: what each input is and what is wrong with it, before any long run."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Device, get_backend, to_host
from ovgpu.batch.options import BatchOptions
from ovgpu.batch.run import Run, run_to_folder
from ovgpu.batch.store.keys import digest
from ovgpu.case import Case, Record
from ovgpu.errors import OvgpuError
from ovgpu.features.fingerprint import duplicate_pairs, fingerprint
from ovgpu.io import spool
from ovgpu.io.files import PathLike
from ovgpu.io.manifest.inputs import collect_cases
from ovgpu.io.masks.read import read_labels, read_mask
from ovgpu.io.output.results import CASE_TABLES
from ovgpu.io.output.tables import write_table
from ovgpu.jobs import each_case
from ovgpu.planes import evenly, is_sparse
from ovgpu.preprocess.overlays import find_overlays
from ovgpu.preprocess.view import View, view_of
from ovgpu.scan import Scan
from ovgpu.study.audit import OVERLAYS, summarise

SUMMARY = "check.json"
_PLANES_LOOKED_AT = 8
_MARK_PIXELS = 16
"""About one caliper."""
_TINY_MASK = 10


@dataclass(frozen=True)
class CheckJob:
    key = digest("check")
    columns = ("view_share", *OVERLAYS, "mask_pixels", "mask_in_view", "duplicate_of")

    def __call__(self, cases: Sequence[Case], device: Device) -> list[Record]:
        return each_case(lambda case, scan: _inspect(case, scan, device), cases, device)


def check_inputs(
    inputs: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    label: str = "label",
    options: BatchOptions | None = None,
) -> Run:
    """Read every scan and mask, and write what was found into the folder ``out``.

    What concerns the cohort as a whole is in ``check.json``, and in the run's ``details["check"]``.
    """
    cases = collect_cases(inputs, label_column=label, exclude=out)
    details = {"command": "check"}
    return run_to_folder(CheckJob(), cases, out, options, details=details, finish=_compare_cases)


def _inspect(case: Case, scan: Scan, device: Device) -> Record:
    result = Record("ok", arrays={"fingerprint": fingerprint(scan)})
    planes = evenly(np.arange(len(scan.pixels)), _PLANES_LOOKED_AT)
    view = _view(scan, planes, device)
    result.row["view_share"] = round(float(view.fan.mean()), 3)
    for name, found in zip(OVERLAYS, find_overlays(scan, planes, view), strict=True):
        shown = np.count_nonzero(found, axis=(1, 2)).max() >= _MARK_PIXELS
        result.row[name] = "yes" if shown else "no"

    notes = list(scan.notes)
    if None in (scan.spacing_mm if scan.kind == "volume" else scan.spacing_mm[1:]):
        notes.append("no full scale: give spacing_mm in the manifest to get millimetres")
    if not view.fan.any():
        notes.append("no ultrasound field of view was found")
    try:
        if case.seed:
            scan.locate(case.seed)
        if case.mask:
            notes += _inspect_mask(read_mask(case.mask, scan), scan, device, result)
        if case.follicle_mask:
            read_labels(case.follicle_mask, scan)
    except OvgpuError as error:
        result.status = "failed"
        notes.insert(0, str(error))
    result.message = "; ".join(notes)
    return result


def _inspect_mask(mask: NDArray[np.bool_], scan: Scan, device: Device, result: Record) -> list[str]:
    """Adds the mask's columns to ``result``, and gives what looks wrong with it."""
    areas = np.zeros(len(mask), int)
    for index, plane in enumerate(mask):
        areas[index] = np.count_nonzero(plane)
        spool.release(mask)
    result.row["mask_pixels"] = total = int(areas.sum())
    if not total:
        return ["the mask is empty"]
    planes = evenly(np.flatnonzero(areas), _PLANES_LOOKED_AT)
    region = mask[planes]
    inside = float(_view(scan, planes, device).fan[region].mean())
    result.row["mask_in_view"] = round(inside, 3)
    corners = region[:, [0, 0, -1, -1], [0, -1, 0, -1]]
    doubts = {
        f"the mask has only {total} pixel{'s' * (total > 1)}": total < _TINY_MASK,
        "the mask covers every corner: it may be inverted": corners.all(),
        f"{1 - inside:.0%} of the mask lies outside the field of view": inside < 0.8,
        "the mask outlines single planes": scan.kind == "volume" and is_sparse(areas),
        "the masked region is flat": total > 1 and not np.ptp(scan.pixels[planes][region]),
    }
    return [doubt for doubt, applies in doubts.items() if applies]


def _view(scan: Scan, planes: NDArray[np.intp], device: Device) -> View:
    return View(*map(to_host, view_of(scan, planes, get_backend(device))[1]))


def _compare_cases(run: Run) -> None:
    """What no single case can show: duplicates, counts, and overlays that give the class away."""
    prints = {i: run.result(i).arrays.get("fingerprint") for i in range(len(run.cases))}
    read = np.array([index for index, found in prints.items() if found is not None], int)
    pairs = read[duplicate_pairs(np.array([prints[index] for index in read]))]
    for first, second in pairs[::-1]:
        run.table["duplicate_of"][second] = run.cases[first].id
    if len(pairs):
        for name in CASE_TABLES:
            with run.folder.writing(name) as path:
                write_table(path, run.table)
    run.details["check"] = summarise(run.cases, run.table, pairs.tolist())
    run.folder.write(SUMMARY, json.dumps(run.details["check"], indent=2).encode() + b"\n")
