"""Outline, measure and classify, with a mask and a picture of each case."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ovgpu.case import Case, Record
from ovgpu.io.masks.read import read_mask
from ovgpu.io.masks.write import encode_mask
from ovgpu.pipeline.agreement import compare_masks
from ovgpu.pipeline.analysis import Analysis
from ovgpu.pipeline.finding import Finding
from ovgpu.pipeline.picture import encode_picture
from ovgpu.pipeline.stages import Task
from ovgpu.pipeline.subject import Subject
from ovgpu.pipeline.wave import Wave
from ovgpu.scan import Scan
from ovgpu.segment.measure import MEASUREMENTS


@dataclass(frozen=True)
class Scoring(Task[Subject, Finding]):
    key: str
    analysis: Analysis
    ignore_masks: bool = False
    """Outline every scan, and compare the outline with its mask."""

    @property
    def columns(self) -> list[str]:
        classes = sorted({name for c in self.analysis.classifiers.values() for name in c.classes})
        verdict = ["prediction", *(f"p_{name}" for name in classes), "margin", "novelty"]
        return ["region", *verdict, "mask", *MEASUREMENTS, *["dice"] * self.ignore_masks]

    def read(self, case: Case, scan: Scan) -> Subject:
        mask = read_mask(case.mask, scan) if case.mask else None
        given, truth = (None, mask) if self.ignore_masks else (mask, None)
        return self.analysis.admit(Subject(scan, given, case.seed, truth))

    def compute(self, wave: Wave[Subject]) -> Sequence[Finding]:
        return self.analysis(wave)

    def finish(self, subject: Subject, computed: Finding) -> Record:
        result = self.analysis.conclude(computed)
        row: dict[str, Any] = {
            "region": result.region,
            "prediction": result.prediction,
            **{f"p_{name}": p for name, p in result.probabilities.items()},
            "margin": result.margin,
            "novelty": result.novelty,
            **result.measurements,
        }
        record = Record(result.status, result.message, row)
        if result.planes:
            record.tables["planes.parquet"] = result.planes
        if not computed.is_empty:
            record.mask = encode_mask(result.mask, subject.scan)
        record.picture = encode_picture(computed.arrays)
        if subject.truth is not None:
            compare_masks(result.mask, subject.truth, record)
        return record
