"""Describe the annotated follicles that `train` and `evaluate` learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ovgpu.backend import Device
from ovgpu.case import Case, Record
from ovgpu.errors import OvgpuError
from ovgpu.features.fingerprint import fingerprint
from ovgpu.follicles.settings import OTHER, PCO, FollicleSettings
from ovgpu.follicles.smoothing import Floats
from ovgpu.follicles.texture import follicle_features
from ovgpu.io.masks.read import read_labels
from ovgpu.pipeline.stages import Task
from ovgpu.pipeline.subject import OneRegion
from ovgpu.pipeline.wave import Wave
from ovgpu.scan import Scan

MARKS = "1 on PCO follicles and 2 on the others"
_MOST_FOLLICLES = 2000


@dataclass(frozen=True, eq=False)
class AnnotatedScan(OneRegion):
    follicles: NDArray[Any] = field(kw_only=True)
    """Numbers each connected region of the case's ``follicle_mask``."""
    classes: NDArray[np.str_] = field(kw_only=True)


@dataclass(frozen=True)
class FollicleSampling(Task[AnnotatedScan, Floats]):
    settings: FollicleSettings

    def read(self, case: Case, scan: Scan) -> AnnotatedScan:
        if case.follicle_mask is None:
            raise OvgpuError(f"{case.path}: no follicle_mask. Give one with {MARKS}.")
        marks = read_labels(case.follicle_mask, scan)
        if marks.min() < 0 or marks.max() > 2:
            raise OvgpuError(f"{case.follicle_mask}: it must hold 0, and {MARKS}, nothing else.")
        (pco, pco_count), (other, other_count) = (ndimage.label(marks == v) for v in (1, 2))
        if pco_count + other_count > _MOST_FOLLICLES:
            raise OvgpuError(
                f"{case.follicle_mask}: over {_MOST_FOLLICLES} separate regions. "
                "Mark each follicle as one region."
            )
        follicles = np.where(other, other + pco_count, pco).astype(np.uint16)
        classes = np.repeat([PCO, OTHER], [pco_count, other_count])
        return AnnotatedScan(scan, beam=case.beam, follicles=follicles, classes=classes)

    def compute(self, wave: Wave[AnnotatedScan]) -> Sequence[Floats]:
        return [self._describe(subject, wave.backend.device) for subject in wave.subjects]

    def _describe(self, subject: AnnotatedScan, device: Device) -> Floats:
        # Turned as `follicles` turns it, but not cropped: a mark may lie outside the fan.
        frame = subject.parts[0].frame.uncropped(subject.scan.pixels.shape)
        pixels, follicles = frame.view(subject.scan.pixels), frame.view(subject.follicles)
        return follicle_features(pixels, follicles, self.settings, device)

    def finish(self, subject: AnnotatedScan, computed: Floats) -> Record:
        arrays: dict[str, NDArray[Any]] = {
            "fingerprint": fingerprint(subject.scan),
            "values": computed,
            "labels": subject.classes,
        }
        return Record("ok", "; ".join(subject.scan.notes), arrays=arrays)
