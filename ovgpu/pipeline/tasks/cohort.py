"""Reduce the scans that `train` and `evaluate` learn from to plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ovgpu.case import Case, Record
from ovgpu.features.fingerprint import fingerprint
from ovgpu.io.masks.read import read_mask
from ovgpu.pipeline.agreement import compare_masks
from ovgpu.pipeline.analysis import Analysis
from ovgpu.pipeline.finding import Finding, Source, whole_mask
from ovgpu.pipeline.rows import case_message
from ovgpu.pipeline.stages import Task
from ovgpu.pipeline.subject import Subject
from ovgpu.pipeline.wave import Wave
from ovgpu.scan import Scan


@dataclass(frozen=True)
class Sampling(Task[Subject, Sequence[list[Finding]]]):
    """Fills `Record.arrays`. Keys that start with one of ``sources`` describe that region."""

    analysis: Analysis
    sources: tuple[Source, ...]

    def read(self, case: Case, scan: Scan) -> Subject:
        truth = read_mask(case.mask, scan) if case.mask else None
        given = truth if "given" in self.sources else None
        return self.analysis.admit(
            scan, given, case.seed, case.beam, truth=truth, needs_features=bool(case.label)
        )

    def compute(self, wave: Wave[Subject]) -> Sequence[Sequence[list[Finding]]]:
        masked = any(subject.mask is not None for subject in wave.subjects)
        passes = [self.analysis(wave, s) for s in self.sources if masked or s != "given"]
        return [[findings[case] for findings in passes] for case in range(len(wave))]

    def finish(self, subject: Subject, computed: Sequence[list[Finding]]) -> Record:
        record = Record("ok", "; ".join(subject.scan.notes), {"beam": str(subject.beam)})
        if not self.analysis.segmenter:  # The first reading of a cohort has none.
            record.arrays["fingerprint"] = fingerprint(subject.scan)
        for findings in computed:
            if findings[0].source != "given" or subject.mask is not None:
                self._keep(findings, record)
        return record

    def _keep(self, findings: list[Finding], record: Record) -> None:
        first = findings[0]
        message = case_message(findings, self.analysis.notes(first), "most suspicious")
        arrays = {"message": np.array(message), "empty": np.array(first.is_empty)}
        if usable := [f for f in findings if f.can_be_classified]:
            # Only a volume's lesions can differ in their features, if some are drawn on one plane.
            usable = [finding for finding in usable if finding.names == usable[0].names]
            arrays["names"] = np.array("\n".join(usable[0].names).encode())
            arrays["values"] = np.concatenate([finding.values for finding in usable])
            arrays["weights"] = np.concatenate([finding.weights for finding in usable])
            arrays["findings"] = np.arange(len(usable)).repeat([len(f.planes) for f in usable])
        record.arrays |= {f"{first.source}/{name}": array for name, array in arrays.items()}
        if examples := [f.arrays["example"] for f in findings if "example" in f.arrays]:
            record.arrays["example"] = np.concatenate(examples)
        if first.source != "given" and first.subject.truth is not None:
            compare_masks(whole_mask(findings), first.subject.truth, record)
