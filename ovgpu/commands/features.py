"""`ovgpu features`: a workflow's features of each scan's mask, or else of its field of view."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ovgpu.backend import Array, Device
from ovgpu.batch.options import BatchOptions
from ovgpu.batch.run import Run, run_to_folder
from ovgpu.batch.store.keys import digest
from ovgpu.case import Case, Record
from ovgpu.errors import OvgpuError
from ovgpu.features.extract import check_names
from ovgpu.features.settings import FeatureSettings
from ovgpu.features.statistics import ratio
from ovgpu.io.files import PathLike
from ovgpu.io.manifest.inputs import collect_cases
from ovgpu.io.masks.read import read_mask
from ovgpu.jobs import in_waves
from ovgpu.pipeline import Finding, Subject, analyse
from ovgpu.pipeline.describe import require_scale
from ovgpu.scan import Scan
from ovgpu.segment.build import make_segmenter, untrained_arrays
from ovgpu.segment.settings import SegmenterSettings
from ovgpu.workflow import WorkflowLike, load_workflow


@dataclass(frozen=True)
class FeaturesJob:
    settings: FeatureSettings
    segmenter: SegmenterSettings | None
    """One that needs no training."""
    segmenter_arrays: Mapping[str, Array]
    columns = ("region",)

    @property
    def key(self) -> str:
        tables = [s and s.model_dump(mode="json") for s in (self.settings, self.segmenter)]
        arrays = [hashlib.sha256(array).hexdigest() for array in self.segmenter_arrays.values()]
        return digest("features", tables, arrays)

    def __call__(self, cases: Sequence[Case], device: Device) -> list[Record]:
        segmenter = (
            make_segmenter(self.segmenter, self.segmenter_arrays) if self.segmenter else None
        )

        def admit(case: Case, scan: Scan) -> Subject:
            require_scale(scan, self.settings)
            return Subject(scan, read_mask(case.mask, scan) if case.mask else None, case.seed)

        def compute(wave: list[Subject]) -> list[Record]:
            findings = analyse(wave, device, segmenter=segmenter, features=self.settings)
            return [_row(finding) for finding in findings]

        return in_waves(admit, compute, cases, device)


def _row(finding: Finding) -> Record:
    result = Record("ok", finding.message, {"region": finding.source})
    if not finding.planes.size:
        result.status = "no_lesion" if finding.is_empty else "failed"
        return result
    weights = finding.weights[:, None] * ~np.isnan(finding.values)
    means = (np.nan_to_num(finding.values) * ratio(weights, weights.sum(axis=0))).sum(axis=0)
    result.row |= zip(finding.names, means.tolist(), strict=True)
    result.tables["planes.parquet"] = finding.plane_table()
    return result


def extract_features(
    inputs: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    workflow: WorkflowLike = "default",
    options: BatchOptions | None = None,
) -> Run:
    """Write features of files, folders or one manifest into the folder ``out``.

    A case's value is the mean of its planes', weighted by the region's area in each.
    """
    workflow = load_workflow(workflow)
    if workflow.features is None:
        raise OvgpuError(f"{workflow.name} describes follicles: use `ovgpu follicles`.")
    check_names(workflow.features)
    untrained = workflow.segmenter and not workflow.segmenter.trainable
    segmenter = workflow.segmenter if untrained else None
    job = FeaturesJob(workflow.features, segmenter, untrained_arrays(segmenter))
    details = {"command": "features", "workflow": workflow.model_dump(mode="json")}
    return run_to_folder(job, collect_cases(inputs, exclude=out), out, options, details=details)
