"""Say what a scan is, and what is wrong with it or with its mask."""

from collections.abc import Iterator, Sequence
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
from ovgpu.pipeline.finding import outside_notes
from ovgpu.pipeline.given import Lesions
from ovgpu.pipeline.stages import Task
from ovgpu.pipeline.subject import Part, Subject
from ovgpu.pipeline.wave import Wave
from ovgpu.planes import evenly, is_sparse
from ovgpu.preprocess.layout import ScanLayout
from ovgpu.preprocess.overlays import OVERLAYS, find_overlays
from ovgpu.scan import Scan

_PLANES_LOOKED_AT = 8
_MARK_PIXELS = 16
"""About one caliper."""
_TINY_MASK = 10


@dataclass(frozen=True, eq=False)
class Sample(Subject):
    """Its part is a few planes spread over the scan, then a few spread over the mask.

    They are turned as for scoring, but not cropped: the screen around the fan is checked too.
    """

    record: Record = field(kw_only=True)
    """What reading has shown."""

    def _parts(self, layout: ScanLayout, given: Lesions | None) -> Iterator[Part]:
        scan, part, doubts = self.scan, next(super()._parts(layout, given)), []
        if None in part.scan.spacing_mm[int(scan.kind != "volume") :]:
            doubts.append("no full scale: give spacing_mm in the manifest to get millimetres")
        frame = part.frame.uncropped(scan.pixels.shape)
        planes, labels = _overview(len(frame.view(scan.pixels))), None
        if self.mask is not None:
            areas = _areas(frame.view(self.mask))
            outlined = evenly(np.flatnonzero(areas), _PLANES_LOOKED_AT)
            region, pixels = (frame.view(stack)[outlined] for stack in (self.mask, scan.pixels))
            labels = np.pad(region.view(np.uint8), ((len(planes), 0), (0, 0), (0, 0)))
            planes = np.concatenate([planes, outlined])
            self.record.row["mask_pixels"] = int(areas.sum())
            doubts += _doubts(scan, areas, pixels[region])
        self.record.message = "; ".join(filter(None, [self.record.message, *doubts]))
        valid = None if scan.valid is None else frame.view(scan.valid)[planes]
        yield Part(Scan(frame.view(scan.pixels)[planes], "cine", valid=valid), frame, labels=labels)


@dataclass(frozen=True)
class Checking(Task[Sample, list[NDArray[Any]]]):
    key: str
    columns = ("beam", "view_share", *OVERLAYS, "mask_pixels", "mask_in_view", "duplicate_of")

    def read(self, case: Case, scan: Scan) -> Sample:
        arrays = {"fingerprint": fingerprint(scan)}
        try:
            mask = read_mask(case.mask, scan) if case.mask else None
            if case.follicle_mask:
                read_labels(case.follicle_mask, scan)
            return Sample(scan, mask, case.seed, beam=case.beam, record=Record("ok", arrays=arrays))
        except OvgpuError as error:
            return Sample(scan, record=Record("failed", str(error), arrays=arrays))

    def compute(self, wave: Wave[Sample]) -> Sequence[list[NDArray[Any]]]:
        """Each case's fan, and the pixels of each kind of overlay in each plane."""
        results = []
        for index, part in enumerate(wave.parts):
            names = ["pixels", "fan", "clean", *["valid"] * (part.scan.valid is not None)]
            stacks = wave.crop(index, (slice(None),) * 3, *names)
            areas = [found.sum(axis=(1, 2)) for found in find_overlays(*stacks)]
            results.append([to_host(stacks[1]), to_host(wave.backend.xp.stack(areas))])
        return results

    def finish(self, subject: Sample, computed: list[NDArray[Any]]) -> Record:
        record, scan, (part,), (fan, areas) = subject.record, subject.scan, subject.parts, computed
        overview = len(_overview(len(part.frame.view(scan.pixels))))
        record.row |= {
            "beam": str(subject.beam),
            "view_share": round(fan[:overview].mean().item(), 3),
        }
        for name, largest in zip(OVERLAYS, areas[:, :overview].max(axis=1), strict=True):
            record.row[name] = "yes" if largest >= _MARK_PIXELS else "no"
        notes = [record.message, *subject.notes, *scan.notes]
        if not fan[:overview].any():
            notes.append("no ultrasound field of view was found")
        if part.labels is not None and part.labels.any():
            inside = float(fan[part.labels > 0].mean())
            record.row["mask_in_view"] = round(inside, 3)
            notes += outside_notes(1 - inside)
        record.message = "; ".join(filter(None, notes))
        return record


def _overview(planes: int) -> NDArray[np.intp]:
    return evenly(np.arange(planes), _PLANES_LOOKED_AT)


def _areas(mask: NDArray[np.bool_]) -> NDArray[np.int64]:
    areas = np.zeros(len(mask), np.int64)
    for index, plane in enumerate(mask):
        areas[index] = np.count_nonzero(plane)
        spool.release(mask)
    return areas


def _doubts(scan: Scan, areas: NDArray[np.int64], values: NDArray[np.uint8]) -> list[str]:
    """What looks wrong with a mask, from its areas and some of the grey values under it."""
    if not (total := int(areas.sum())):
        return ["the mask is empty"]
    doubts = {
        f"the mask has only {total} pixel{'s' * (total > 1)}": total < _TINY_MASK,
        "the mask outlines single planes": scan.kind == "volume" and is_sparse(areas),
        "the masked region is flat": total > 1 and not np.ptp(values),
    }
    return [doubt for doubt, applies in doubts.items() if applies]
