"""The annotated follicles that `train` and `evaluate` learn from in a follicle workflow."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ovgpu.backend import Device
from ovgpu.batch.workers.runner import Runner
from ovgpu.case import Case, Record
from ovgpu.errors import OvgpuError
from ovgpu.features.fingerprint import fingerprint
from ovgpu.follicles.settings import OTHER, PCO, FollicleSettings
from ovgpu.follicles.texture import feature_names, follicle_features
from ovgpu.io.masks.read import read_labels
from ovgpu.jobs import each_case
from ovgpu.learn.samples import Indices, Samples
from ovgpu.scan import Scan
from ovgpu.study.cohort import Arrays, Cohort
from ovgpu.workflow import Workflow

_MEANING = "1 on PCO follicles and 2 on the others"
_MOST_FOLLICLES = 2000


class Annotated(NamedTuple):
    cohort: Cohort
    """The scans: their results, failures, fingerprints and patients."""
    samples: Samples
    """Each follicle is a case with one row, in its patient's group."""
    scans: Indices
    """For each follicle, the index of its scan in the cohort."""


@dataclass(frozen=True)
class _Job:
    settings: FollicleSettings

    def __call__(self, cases: Sequence[Case], device: Device) -> list[Record]:
        return each_case(partial(self._describe, device=device), cases, device)

    def _describe(self, case: Case, scan: Scan, *, device: Device) -> Record:
        if case.follicle_mask is None:
            raise OvgpuError(f"{case.path}: no follicle_mask. Give one with {_MEANING}.")
        marks = read_labels(case.follicle_mask, scan)
        if marks.min() < 0 or marks.max() > 2:
            raise OvgpuError(f"{case.follicle_mask}: it must hold 0, and {_MEANING}, nothing else.")
        (pco, pco_count), (other, other_count) = (ndimage.label(marks == v) for v in (1, 2))
        if pco_count + other_count > _MOST_FOLLICLES:
            raise OvgpuError(
                f"{case.follicle_mask}: over {_MOST_FOLLICLES} separate regions. "
                "Mark each follicle as one region."
            )
        labels = np.where(other, other + pco_count, pco)
        arrays: Arrays = {
            "fingerprint": fingerprint(scan),
            "values": follicle_features(scan.pixels, labels, self.settings, device),
            "labels": np.repeat([PCO, OTHER], [pco_count, other_count]),
        }
        return Record("ok", "; ".join(scan.notes), arrays=arrays)


def annotated_follicles(cases: Sequence[Case], workflow: Workflow, runner: Runner) -> Annotated:
    """Describe each connected region of the cases' ``follicle_mask``."""
    settings = workflow.follicles
    if settings is None:
        raise ValueError(f"{workflow.name} is not a follicle workflow")
    if not any(case.follicle_mask for case in cases):
        raise OvgpuError(
            f"{workflow.name} learns from annotated follicles: "
            f"add a `follicle_mask` column of masks with {_MEANING}."
        )
    results = runner.run(_Job(settings), cases, "Reading")
    cohort = Cohort(cases, workflow, runner, results, has_segmenter=False)
    parts = [results[index].arrays for index in cohort.readable]
    values, labels = (np.concatenate([part[key] for part in parts]) for key in ("values", "labels"))
    if set(labels) != {PCO, OTHER}:
        raise OvgpuError(f"the follicle masks must mark both kinds of follicle: {_MEANING}.")
    scans = np.repeat(cohort.readable, [len(part["labels"]) for part in parts])
    rows, groups = np.arange(len(scans)), cohort.groups[scans]
    samples = Samples(feature_names(settings), values, rows, np.ones(len(rows)), labels, groups)
    return Annotated(cohort, samples, scans)
