"""The annotated follicles that `train` and `evaluate` learn from in a follicle workflow."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ovgpu.batch.workers.runner import Runner
from ovgpu.case import Case
from ovgpu.errors import OvgpuError
from ovgpu.follicles.settings import OTHER, PCO
from ovgpu.follicles.texture import feature_names
from ovgpu.learn.samples import Indices, Samples
from ovgpu.pipeline.tasks.annotations import MARKS, FollicleSampling
from ovgpu.study.cohort import Cohort
from ovgpu.workflow import Workflow


class Annotated(NamedTuple):
    cohort: Cohort
    """The scans: their results, failures, fingerprints and patients."""
    samples: Samples
    """Each follicle is a case with one row, in its patient's group."""
    scans: Indices
    """For each follicle, the index of its scan in the cohort."""


def annotated_follicles(cases: Sequence[Case], workflow: Workflow, runner: Runner) -> Annotated:
    """Describe each connected region of the cases' ``follicle_mask``."""
    settings = workflow.follicles
    if settings is None:
        raise ValueError(f"{workflow.name} is not a follicle workflow")
    if not any(case.follicle_mask for case in cases):
        raise OvgpuError(
            f"{workflow.name} learns from annotated follicles: "
            f"add a `follicle_mask` column of masks with {MARKS}."
        )
    results = runner.run(FollicleSampling(settings), cases, "Reading")
    cohort = Cohort(cases, workflow, runner, results, has_segmenter=False)
    parts = [results[index].arrays for index in cohort.readable]
    values, labels = (np.concatenate([part[key] for part in parts]) for key in ("values", "labels"))
    if set(labels) != {PCO, OTHER}:
        raise OvgpuError(f"the follicle masks must mark both kinds of follicle: {MARKS}.")
    scans = np.repeat(cohort.readable, [len(part["labels"]) for part in parts])
    rows, groups = np.arange(len(scans)), cohort.groups[scans]
    samples = Samples(feature_names(settings), values, rows, np.ones(len(rows)), labels, groups)
    return Annotated(cohort, samples, scans)
