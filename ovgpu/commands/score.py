"""`ovgpu score`: outline, measure and classify scans with a trained model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Device
from ovgpu.batch.options import BatchOptions
from ovgpu.batch.run import Run, run_to_folder
from ovgpu.batch.store.keys import digest
from ovgpu.case import Case, Record
from ovgpu.io.files import PathLike
from ovgpu.io.manifest.inputs import collect_cases
from ovgpu.io.masks.read import read_mask
from ovgpu.io.masks.write import encode_mask
from ovgpu.jobs import in_waves
from ovgpu.model import Model, load_model
from ovgpu.pipeline import Finding, Subject
from ovgpu.pipeline.agreement import dice, overlap
from ovgpu.report.cases import write_cases_report
from ovgpu.report.picture import picture
from ovgpu.scan import Scan
from ovgpu.segment.measure import MEASUREMENTS

Admitted = tuple[Subject, NDArray[np.bool_] | None]
"""A subject, and the mask that its outline is to be compared with."""


@dataclass(frozen=True)
class ScoreJob:
    model: Model
    ignore_masks: bool = False

    @property
    def key(self) -> str:
        return digest("score", self.model.sha256, self.ignore_masks)

    @property
    def columns(self) -> list[str]:
        verdict = ["prediction", *(f"p_{name}" for name in self.model.classes), "margin", "novelty"]
        return ["region", *verdict, "mask", *MEASUREMENTS, *["dice"] * self.ignore_masks]

    def __call__(self, cases: Sequence[Case], device: Device) -> list[Record]:
        def compute(wave: list[Admitted]) -> list[Record]:
            findings = self.model.analyse([subject for subject, _ in wave], device)
            return [self._row(f, truth) for f, (_, truth) in zip(findings, wave, strict=True)]

        return in_waves(self._admit, compute, cases, device)

    def _admit(self, case: Case, scan: Scan) -> Admitted:
        mask = read_mask(case.mask, scan) if case.mask else None
        given, truth = (None, mask) if self.ignore_masks else (mask, None)
        return self.model.admit(Subject(scan, given, case.seed)), truth

    def _row(self, finding: Finding, truth: NDArray[np.bool_] | None) -> Record:
        result = self.model.classify(finding)
        row: dict[str, Any] = {
            "region": result.region,
            "prediction": result.prediction,
            **{f"p_{name}": p for name, p in result.probabilities.items()},
            "margin": result.margin,
            "novelty": result.novelty,
            **result.measurements,
        }
        done = Record(result.status, result.message, row)
        if result.planes:
            done.tables["planes.parquet"] = result.planes
        if not finding.is_empty:
            done.mask = encode_mask(result.mask, finding.scan)
        largest = None if finding.is_empty else int(finding.areas.argmax())
        done.picture = picture(finding.slabs, finding.mask, largest)
        if truth is not None:
            done.arrays["overlap"] = overlap(result.mask, truth)
            row["dice"] = dice(done.arrays["overlap"])
        return done


def score(
    inputs: PathLike | Sequence[PathLike],
    model: PathLike,
    out: PathLike,
    *,
    ignore_masks: bool = False,
    options: BatchOptions | None = None,
) -> Run:
    """Score files, folders or one manifest with a model file, into the folder ``out``.

    With ``ignore_masks``, scans are outlined anyway and compared with their masks by Dice.
    Calling it again resumes the run.
    """
    loaded = load_model(model)
    loaded.require_lesions()
    details = {
        "command": "score",
        "ignore_masks": ignore_masks,
        "model_sha256": loaded.sha256,
        "classes": loaded.classes,
        "positive": next((c.positive for c in loaded.classifiers.values()), None),
        "training": loaded.summary,
        "workflow": loaded.workflow.model_dump(mode="json"),
    }
    cases = collect_cases(inputs, exclude=out)
    job = ScoreJob(loaded, ignore_masks)
    return run_to_folder(job, cases, out, options, details=details, finish=write_cases_report)
