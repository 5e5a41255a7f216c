"""`ovgpu check`: what each input is and what is wrong with it, before any long run."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import grey_opening, maximum_filter

from ovgpu.backend import Device, get_backend, to_host
from ovgpu.batch.options import BatchOptions
from ovgpu.batch.outputs import CASE_TABLES
from ovgpu.batch.run import Run, run_to_folder
from ovgpu.case import Case, CaseResult
from ovgpu.errors import OvgpuError
from ovgpu.io import spool
from ovgpu.io.audit import OVERLAYS, summarise
from ovgpu.io.files import PathLike
from ovgpu.io.fingerprint import duplicate_pairs, fingerprint
from ovgpu.io.inputs import collect_cases
from ovgpu.io.masks import read_labels, read_mask
from ovgpu.io.tables import write_table
from ovgpu.jobs import digest, each_case
from ovgpu.preprocess.view import View, field_of_view
from ovgpu.scan import Scan

SUMMARY = "check.json"
_PLANES_LOOKED_AT = 8
_MARK_PIXELS = 16
"""About one caliper."""
_PATCH = 0.02
"""The side of the smallest patch of Doppler colour, as a share of the picture's height."""
_LETTERING = 200
_TINY_MASK = 10


@dataclass(frozen=True)
class CheckJob:
    key = digest("check")
    columns = ("view_share", *OVERLAYS, "mask_pixels", "mask_in_view", "duplicate_of")

    def __call__(self, cases: Sequence[Case], device: Device) -> list[CaseResult]:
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


def _inspect(case: Case, scan: Scan, device: Device) -> CaseResult:
    result = CaseResult("ok", arrays={"fingerprint": fingerprint(scan)})
    planes = _spread(np.arange(len(scan.pixels)))
    view = _view(scan, planes, device)
    result.row["view_share"] = round(float(view.fan.mean()), 3)
    for name, found in zip(OVERLAYS, _overlays(scan, planes, view), strict=True):
        shown = np.count_nonzero(found, axis=(1, 2)).max() >= _MARK_PIXELS
        result.row[name] = "yes" if shown else "no"

    notes = list(scan.notes)
    if None in (scan.spacing_mm if scan.kind == "volume" else scan.spacing_mm[1:]):
        notes.append("no full scale: give spacing_mm in the manifest to get millimetres")
    if not view.fan.any():
        notes.append("no ultrasound field of view was found")
    if case.seed and any(at >= size for at, size in zip(case.seed, scan.pixels.shape, strict=True)):
        notes.append("the seed lies outside the scan")
    try:
        if case.mask:
            notes += _inspect_mask(read_mask(case.mask, scan), scan, device, result)
        if case.follicle_mask:
            read_labels(case.follicle_mask, scan)
    except OvgpuError as error:
        result.status = "failed"
        notes.insert(0, str(error))
    result.message = "; ".join(notes)
    return result


def _overlays(scan: Scan, planes: NDArray[np.intp], view: View) -> list[NDArray[np.bool_]]:
    """Where there are calipers, Doppler colour and outer lettering."""
    rows, columns = scan.pixels.shape[1:]
    # Rulers and menus overlap the fan's edge in nearly every scan, and would drown the calipers.
    inner = np.zeros((rows, columns), bool)
    inner[rows // 10 : rows - rows // 10, columns // 8 : columns - columns // 8] = True
    marks = view.fan & ~view.clean & inner
    flow = np.zeros_like(marks)
    if scan.valid is not None:
        # Flow comes in patches; coloured calipers and letters are strokes.
        side = max(3, round(_PATCH * rows)) | 1
        flow = grey_opening(marks & ~scan.valid[planes], (1, side, side))
        marks &= ~maximum_filter(flow, (1, 3 * side, 3 * side))
    return [marks, flow, ~(view.fan & inner | view.clean) & (scan.pixels[planes] >= _LETTERING)]


def _inspect_mask(
    mask: NDArray[np.bool_], scan: Scan, device: Device, result: CaseResult
) -> list[str]:
    """Adds the mask's columns to ``result``, and gives what looks wrong with it."""
    areas = np.zeros(len(mask), int)
    for index, plane in enumerate(mask):
        areas[index] = np.count_nonzero(plane)
        spool.release(mask)
    result.row["mask_pixels"] = total = int(areas.sum())
    if not total:
        return ["the mask is empty"]
    planes = _spread(np.flatnonzero(areas))
    region = mask[planes]
    inside = float(_view(scan, planes, device).fan[region].mean())
    result.row["mask_in_view"] = round(inside, 3)
    corners = region[:, [0, 0, -1, -1], [0, -1, 0, -1]]
    doubts = {
        f"the mask has only {total} pixel{'s' * (total > 1)}": total < _TINY_MASK,
        "the mask covers every corner: it may be inverted": corners.all(),
        f"{1 - inside:.0%} of the mask lies outside the field of view": inside < 0.8,
        "the masked region is flat": total > 1 and not np.ptp(scan.pixels[planes][region]),
    }
    return [doubt for doubt, applies in doubts.items() if applies]


def _spread(planes: NDArray[np.intp]) -> NDArray[np.intp]:
    middles = (np.arange(_PLANES_LOOKED_AT) + 0.5) / _PLANES_LOOKED_AT
    return np.unique(planes[(middles * len(planes)).astype(int)])


def _view(scan: Scan, planes: NDArray[np.intp], device: Device) -> View:
    xp = get_backend(device).xp
    valid = None if scan.valid is None else xp.asarray(scan.valid[planes])
    return View(*map(to_host, field_of_view(xp.asarray(scan.pixels[planes]), valid)))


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
