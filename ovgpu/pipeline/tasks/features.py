"""A workflow's features of each case's region."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ovgpu.case import Case, Cell, Record, Status
from ovgpu.features.statistics import ratio
from ovgpu.io.masks.read import read_mask
from ovgpu.pipeline.analysis import Analysis
from ovgpu.pipeline.finding import Finding
from ovgpu.pipeline.rows import case_message, count_lesions, findings_table, plane_table
from ovgpu.pipeline.stages import Task
from ovgpu.pipeline.subject import Subject
from ovgpu.pipeline.wave import Wave
from ovgpu.scan import Scan


@dataclass(frozen=True)
class Describing(Task[Subject, list[Finding]]):
    """Of several regions, the case's own row describes the largest."""

    key: str
    analysis: Analysis
    columns = ("beam", "region", "lesions_found")

    def read(self, case: Case, scan: Scan) -> Subject:
        mask = read_mask(case.mask, scan) if case.mask else None
        return self.analysis.admit(scan, mask, case.seed, case.beam)

    def compute(self, wave: Wave[Subject]) -> Sequence[list[Finding]]:
        return self.analysis(wave)

    def finish(self, subject: Subject, computed: list[Finding]) -> Record:
        findings = sorted(computed, key=lambda finding: not finding.planes.size)
        first, notes = findings[0], [self.analysis.notes(finding) for finding in findings]
        means = [_means(finding) for finding in findings]
        row = {
            "beam": str(subject.beam),
            "region": first.source,
            "lesions_found": count_lesions(findings),
        }
        record = Record(_status(first), case_message(findings, notes[0], "largest"), row | means[0])
        if described := [finding for finding in findings if finding.planes.size]:
            record.tables["planes.parquet"] = plane_table(described, [{}] * len(described))
        if not first.is_empty:
            rows = [
                {"finding": i + 1, "status": _status(finding), "message": "; ".join(notes[i])}
                | finding.position
                | means[i]
                for i, finding in enumerate(findings)
            ]
            record.tables["findings.csv"] = findings_table(rows)
        return record


def _status(finding: Finding) -> Status:
    return "ok" if finding.planes.size else "no_lesion" if finding.is_empty else "failed"


def _means(finding: Finding) -> dict[str, Cell]:
    """Each feature's mean over the planes, weighted by the region's area in each."""
    weights = finding.weights[:, None] * ~np.isnan(finding.values)
    means = (np.nan_to_num(finding.values) * ratio(weights, weights.sum(axis=0))).sum(axis=0)
    return dict(zip(finding.names, means.tolist(), strict=True))
