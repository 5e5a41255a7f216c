"""A workflow's features of each case's region."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ovgpu.case import Case, Record
from ovgpu.features.statistics import ratio
from ovgpu.io.masks.read import read_mask
from ovgpu.pipeline.analysis import Analysis
from ovgpu.pipeline.finding import Finding
from ovgpu.pipeline.stages import Task
from ovgpu.pipeline.subject import Subject
from ovgpu.pipeline.wave import Wave
from ovgpu.scan import Scan


@dataclass(frozen=True)
class Describing(Task[Subject, Finding]):
    """A case's value is the mean of its planes', weighted by the region's area in each."""

    key: str
    analysis: Analysis
    columns = ("region",)

    def read(self, case: Case, scan: Scan) -> Subject:
        mask = read_mask(case.mask, scan) if case.mask else None
        return self.analysis.admit(Subject(scan, mask, case.seed))

    def compute(self, wave: Wave[Subject]) -> Sequence[Finding]:
        return self.analysis(wave)

    def finish(self, subject: Subject, computed: Finding) -> Record:
        record = Record("ok", self.analysis.message(computed), {"region": computed.source})
        if not computed.planes.size:
            record.status = "no_lesion" if computed.is_empty else "failed"
            return record
        weights = computed.weights[:, None] * ~np.isnan(computed.values)
        means = (np.nan_to_num(computed.values) * ratio(weights, weights.sum(axis=0))).sum(axis=0)
        record.row |= zip(computed.names, means.tolist(), strict=True)
        record.tables["planes.parquet"] = computed.plane_table()
        return record
