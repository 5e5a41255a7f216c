"""Say what a scan is, and what is wrong with it or with its mask."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import to_host
from ovgpu.case import Case, Record
from ovgpu.errors import OvgpuError
from ovgpu.features.fingerprint import fingerprint
from ovgpu.io import spool
from ovgpu.io.masks.read import read_labels, read_mask
from ovgpu.pipeline.stages import Task
from ovgpu.pipeline.subject import Subject
from ovgpu.pipeline.wave import Wave
from ovgpu.planes import evenly, is_sparse
from ovgpu.preprocess.overlays import OVERLAYS, find_overlays
from ovgpu.scan import Scan

_PLANES_LOOKED_AT = 8
_MARK_PIXELS = 16
"""About one caliper."""
_TINY_MASK = 10


@dataclass(frozen=True, eq=False)
class Sample(Subject):
    """A few planes spread over a scan, then a few spread over its mask, which is the ``truth``."""

    record: Record = field(kw_only=True)
    """What reading has shown."""
    overview: int = field(kw_only=True)
    """How many planes are of the first kind."""


@dataclass(frozen=True)
class Checking(Task[Sample, list[NDArray[Any]]]):
    key: str
    columns = ("view_share", *OVERLAYS, "mask_pixels", "mask_in_view", "duplicate_of")

    def read(self, case: Case, scan: Scan) -> Sample:
        record, notes = Record("ok", arrays={"fingerprint": fingerprint(scan)}), list(scan.notes)
        if None in (scan.spacing_mm if scan.kind == "volume" else scan.spacing_mm[1:]):
            notes.append("no full scale: give spacing_mm in the manifest to get millimetres")
        planes = overview = evenly(np.arange(len(scan.pixels)), _PLANES_LOOKED_AT)
        region = None
        try:
            if case.seed:
                scan.locate(case.seed)
            if case.mask:
                mask = read_mask(case.mask, scan)
                areas = _areas(mask)
                outlined = evenly(np.flatnonzero(areas), _PLANES_LOOKED_AT)
                planes, region = np.concatenate([overview, outlined]), mask[outlined]
                record.row["mask_pixels"] = int(areas.sum())
                notes += _doubts(scan, areas, region, scan.pixels[outlined])
            if case.follicle_mask:
                read_labels(case.follicle_mask, scan)
        except OvgpuError as error:
            record.status = "failed"
            notes.insert(0, str(error))
        valid = None if scan.valid is None else scan.valid[planes]
        sample = Scan(scan.pixels[planes], "cine", valid=valid)
        return Sample(sample, truth=region, notes=(*notes,), record=record, overview=len(overview))

    def compute(self, wave: Wave[Sample]) -> Sequence[list[NDArray[Any]]]:
        """Each case's fan, and the pixels of each kind of overlay in each plane."""
        results = []
        for case, sample in enumerate(wave.subjects):
            names = ["pixels", "fan", "clean", *["valid"] * (sample.scan.valid is not None)]
            stacks = wave.crop(case, (slice(None),) * 3, *names)
            overlays = find_overlays(*(stack[: sample.overview] for stack in stacks))
            areas = wave.backend.xp.stack([found.sum(axis=(1, 2)) for found in overlays])
            results.append([to_host(stacks[1]), to_host(areas)])
        return results

    def finish(self, subject: Sample, computed: list[NDArray[Any]]) -> Record:
        record, notes, (fan, areas) = subject.record, list(subject.notes), computed
        record.row["view_share"] = round(float(fan[: subject.overview].mean()), 3)
        for name, largest in zip(OVERLAYS, areas.max(axis=1), strict=True):
            record.row[name] = "yes" if largest >= _MARK_PIXELS else "no"
        if not fan[: subject.overview].any():
            notes.append("no ultrasound field of view was found")
        if subject.truth is not None and subject.truth.size:
            inside = float(fan[subject.overview :][subject.truth].mean())
            record.row["mask_in_view"] = round(inside, 3)
            if inside < 0.8:
                notes.append(f"{1 - inside:.0%} of the mask lies outside the field of view")
        record.message = "; ".join(notes)
        return record


def _areas(mask: NDArray[np.bool_]) -> NDArray[np.int64]:
    areas = np.zeros(len(mask), np.int64)
    for index, plane in enumerate(mask):
        areas[index] = np.count_nonzero(plane)
        spool.release(mask)
    return areas


def _doubts(
    scan: Scan, areas: NDArray[np.int64], region: NDArray[np.bool_], pixels: NDArray[np.uint8]
) -> list[str]:
    """What looks wrong with a mask, from its areas and a few of its planes."""
    if not (total := int(areas.sum())):
        return ["the mask is empty"]
    corners = region[:, [0, 0, -1, -1], [0, -1, 0, -1]]
    doubts = {
        f"the mask has only {total} pixel{'s' * (total > 1)}": total < _TINY_MASK,
        "the mask covers every corner: it may be inverted": corners.all(),
        "the mask outlines single planes": scan.kind == "volume" and is_sparse(areas),
        "the masked region is flat": total > 1 and not np.ptp(pixels[region]),
    }
    return [doubt for doubt, applies in doubts.items() if applies]
