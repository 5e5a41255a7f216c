"""Reduce the scans that `train` and `evaluate` learn from to plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ovgpu.case import Case, Record
from ovgpu.features.fingerprint import fingerprint
from ovgpu.io.masks.read import read_mask
from ovgpu.pipeline.agreement import compare_masks
from ovgpu.pipeline.analysis import Analysis
from ovgpu.pipeline.finding import Finding, Source
from ovgpu.pipeline.stages import Task
from ovgpu.pipeline.subject import Subject
from ovgpu.pipeline.wave import Wave
from ovgpu.scan import Scan


@dataclass(frozen=True)
class Sampling(Task[Subject, Sequence[Finding]]):
    """Fills `Record.arrays`. Keys that start with one of ``sources`` describe that region."""

    analysis: Analysis
    sources: tuple[Source, ...]

    def read(self, case: Case, scan: Scan) -> Subject:
        truth = read_mask(case.mask, scan) if case.mask else None
        given = truth if "given" in self.sources else None
        return self.analysis.admit(Subject(scan, given, case.seed, truth, bool(case.label)))

    def compute(self, wave: Wave[Subject]) -> Sequence[Sequence[Finding]]:
        masked = any(subject.mask is not None for subject in wave.subjects)
        passes = [self.analysis(wave, s) for s in self.sources if masked or s != "given"]
        return [[findings[case] for findings in passes] for case in range(len(wave))]

    def finish(self, subject: Subject, computed: Sequence[Finding]) -> Record:
        record = Record("ok", "; ".join(subject.scan.notes))
        if not self.analysis.segmenter:  # The first reading of a cohort has none.
            record.arrays["fingerprint"] = fingerprint(subject.scan)
        for finding in computed:
            if finding.source != "given" or subject.mask is not None:
                self._keep(finding, record)
        return record

    def _keep(self, finding: Finding, record: Record) -> None:
        source, truth = finding.source, finding.subject.truth
        record.arrays[f"{source}/message"] = np.array(self.analysis.message(finding))
        record.arrays[f"{source}/empty"] = np.array(finding.is_empty)
        if finding.can_be_classified:
            record.arrays[f"{source}/names"] = np.array("\n".join(finding.names).encode())
            record.arrays[f"{source}/values"] = finding.values
            record.arrays[f"{source}/weights"] = finding.weights
        if "example" in finding.arrays:
            record.arrays["example"] = finding.arrays["example"].copy()
        if source != "given" and truth is not None:
            compare_masks(finding.mask, truth, record)
