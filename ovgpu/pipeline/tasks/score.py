"""Outline, measure and classify, with a mask and a picture of each case."""

from collections.abc import Sequence
from dataclasses import dataclass

from ovgpu.case import Case, Record
from ovgpu.io.masks.read import read_mask
from ovgpu.io.masks.write import encode_mask
from ovgpu.pipeline.agreement import compare_masks
from ovgpu.pipeline.analysis import Analysis
from ovgpu.pipeline.finding import Finding
from ovgpu.pipeline.picture import encode_picture
from ovgpu.pipeline.result import conclude, score_columns
from ovgpu.pipeline.rows import findings_table
from ovgpu.pipeline.stages import Task
from ovgpu.pipeline.subject import Subject
from ovgpu.pipeline.wave import Wave
from ovgpu.scan import Scan
from ovgpu.segment.measure import MEASUREMENTS

_PICTURED_FINDINGS = 3


@dataclass(frozen=True)
class Scoring(Task[Subject, list[Finding]]):
    key: str
    analysis: Analysis
    ignore_masks: bool = False
    """Outline every scan, and compare the outline with its mask."""

    @property
    def columns(self) -> list[str]:
        classes = sorted({name for c in self.analysis.classifiers.values() for name in c.classes})
        verdict = ["prediction", *(f"p_{name}" for name in classes), "margin", "novelty"]
        return [
            "beam",
            "region",
            "lesions_found",
            *verdict,
            "mask",
            *MEASUREMENTS,
            *["dice"] * self.ignore_masks,
        ]

    def read(self, case: Case, scan: Scan) -> Subject:
        mask = read_mask(case.mask, scan) if case.mask else None
        given, truth = (None, mask) if self.ignore_masks else (mask, None)
        return self.analysis.admit(scan, given, case.seed, case.beam, truth=truth)

    def compute(self, wave: Wave[Subject]) -> Sequence[list[Finding]]:
        return self.analysis(wave)

    def finish(self, subject: Subject, computed: list[Finding]) -> Record:
        verdicts = self.analysis.verdicts(computed)
        result = conclude(verdicts)
        row = {"beam": result.beam, "region": result.region, "lesions_found": result.lesions_found}
        record = Record(
            result.status, result.message, row | score_columns(verdicts[0]) | result.measurements
        )
        if result.planes:
            record.tables["planes.parquet"] = result.planes
        if result.findings:
            record.tables["findings.csv"] = findings_table(result.findings)
            record.mask = encode_mask(result.mask, subject.scan)
        record.picture = encode_picture(*(v.finding.arrays for v in verdicts[:_PICTURED_FINDINGS]))
        if subject.truth is not None:
            compare_masks(result.mask, subject.truth, record)
        return record
