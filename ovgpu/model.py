"""A trained model: a workflow, its segmenter and its classifiers, as plain data."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ovgpu.backend import Device, to_host
from ovgpu.backend.devices import DeviceRequest, choose_device
from ovgpu.case import Status
from ovgpu.errors import OvgpuError
from ovgpu.io.modelfile import read_model_file, write_model_file
from ovgpu.learn.classifier import Classifier
from ovgpu.pipeline import Finding, Source, Subject, analyse
from ovgpu.pipeline.describe import require_scale
from ovgpu.scan import Scan
from ovgpu.segment.base import Segmenter
from ovgpu.segment.build import make_segmenter
from ovgpu.workflow import Workflow


@dataclass(frozen=True, eq=False)
class Result:
    """What a model says of one scan."""

    status: Status
    message: str
    region: Source
    mask: NDArray[np.bool_] = field(repr=False)
    """The region on the scan's own grid."""
    measurements: dict[str, float | None]
    prediction: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    """By class; empty if there is no lesion or the model has no classifier."""
    margin: float | None = None
    """How far the probabilities lie from another prediction, in log odds."""
    novelty: float | None = None
    """Distance from the training scans. Over 1, the probabilities are not to be trusted."""
    planes: dict[str, NDArray[Any]] = field(default_factory=dict, repr=False)
    """The voting planes' rows of ``planes.parquet``, by column."""


@dataclass(frozen=True, eq=False)
class Model:
    """Scores scans on either device, wherever it was trained."""

    workflow: Workflow
    segmenter_arrays: Mapping[str, NDArray[Any]] | None
    """None for a model with no segmenter."""
    classifiers: Mapping[str, Classifier]
    """By the source of the regions that each was trained on; ``follicle`` for follicles."""
    fingerprints: NDArray[np.uint8]
    """Of the training scans, so that a test cohort that holds one is caught."""
    summary: Mapping[str, Any]
    sha256: str = ""

    @cached_property
    def segmenter(self) -> Segmenter | None:
        if self.workflow.segmenter is None or self.segmenter_arrays is None:
            return None
        return make_segmenter(self.workflow.segmenter, self.segmenter_arrays)

    @property
    def classes(self) -> list[str]:
        return sorted({name for c in self.classifiers.values() for name in c.classes})

    def __getstate__(self) -> dict[str, Any]:
        # A segmenter may hold device memory, so each worker builds its own.
        return {name: value for name, value in vars(self).items() if name != "segmenter"}

    def score(
        self,
        scan: Scan,
        mask: ArrayLike | None = None,
        *,
        seed: tuple[int, ...] | None = None,
        device: DeviceRequest = "auto",
    ) -> Result:
        """Outline, measure and classify a scan. With ``mask``, that is the region."""
        given = None if mask is None else np.array(mask, bool, ndmin=3)
        subject = self.admit(Subject(scan, given, seed))
        (finding,) = self.analyse([subject], choose_device(device).device)
        return self.classify(finding)

    def require_lesions(self) -> None:
        if self.workflow.follicles:
            raise OvgpuError("this model classifies follicles: use `ovgpu follicles --model`.")

    def admit(self, subject: Subject) -> Subject:
        """The subject, if this model can score it."""
        self.require_lesions()
        if self.classifiers and self.workflow.features:
            require_scale(subject.scan, self.workflow.features)
        return subject

    def analyse(self, subjects: Sequence[Subject], device: Device) -> list[Finding]:
        """Take admitted subjects through the pipeline together."""
        # A classifier must only see regions of the source that it was trained on.
        takes_masks = "given" in self.classifiers or not self.classifiers
        taken = [s if takes_masks else Subject(s.scan, None, s.seed) for s in subjects]
        features = self.workflow.features if self.classifiers else None
        findings = analyse(taken, device, segmenter=self.segmenter, features=features, measure=True)
        for subject, finding in zip(subjects, findings, strict=True):
            if subject.mask is not None and not takes_masks:
                finding.notes.append("the given mask is not used: the model was trained on none")
        return findings

    def classify(self, finding: Finding) -> Result:
        def result(status: Status, **verdict: Any) -> Result:
            region = finding.source, to_host(finding.mask), finding.measurements
            return Result(status, finding.message, *region, **verdict)

        if finding.is_empty or not self.classifiers:
            return result("no_lesion" if finding.is_empty else "ok")
        classifier = self.classifiers.get(finding.source)
        if classifier is None:
            finding.notes.append(f"the model has no classifier for {finding.source} regions")
            return result("failed")
        if not finding.can_be_classified:
            finding.notes.insert(0, "too little to classify")
            return result("failed")

        column = {name: index for index, name in enumerate(finding.names)}
        if not all(name in column for name in classifier.features):
            finding.notes.append("the model's 3D features are missing and count as typical")
        padded = np.column_stack([finding.values, np.full(len(finding.values), np.nan)])
        values = padded[:, [column.get(name, -1) for name in classifier.features]]
        score = classifier.score_rows(finding.slabs.backend.xp.asarray(values), finding.weights)
        if score.novelty > 1:
            finding.notes.insert(0, "unlike the model's training scans, so its score is unreliable")
        columns = (f"p_{name}" for name in classifier.classes)
        by_plane = dict(zip(columns, score.plane_probabilities.T, strict=True))
        return result(
            "ok",
            prediction=score.prediction,
            probabilities=dict(zip(classifier.classes, score.probabilities.tolist(), strict=True)),
            margin=score.margin,
            novelty=score.novelty,
            planes=finding.plane_table(by_plane),
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        records = {source: c.to_record() for source, c in self.classifiers.items()}
        parts = {source: arrays for source, (_, arrays) in records.items()}
        parts["segmenter"] = dict(self.segmenter_arrays or {})
        parts["training"] = {"fingerprints": self.fingerprints}
        document = {
            "workflow": self.workflow.model_dump(mode="json"),
            "has_segmenter": self.segmenter_arrays is not None,
            "classifiers": {source: record for source, (record, _) in records.items()},
            "summary": self.summary,
        }
        arrays = {f"{p}/{name}": a for p, named in parts.items() for name, a in named.items()}
        write_model_file(path, document, arrays)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read and check a model file. This runs none of its content."""
    document, arrays, sha256 = read_model_file(path)

    def part(name: str) -> dict[str, NDArray[Any]]:
        prefix = f"{name}/"
        return {k.removeprefix(prefix): a for k, a in arrays.items() if k.startswith(prefix)}

    try:
        model = Model(
            workflow=Workflow.model_validate(document["workflow"]),
            segmenter_arrays=part("segmenter") if document["has_segmenter"] else None,
            classifiers={
                source: Classifier.from_record(record, part(source))
                for source, record in document["classifiers"].items()
            },
            fingerprints=arrays["training/fingerprints"],
            summary=dict(document["summary"]),
            sha256=sha256,
        )
        if not (model.segmenter or model.classifiers):
            raise ValueError("it holds neither a segmenter nor a classifier")
    except OvgpuError as error:
        raise OvgpuError(f"{path}: {error}") from error
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        cause = str(error).splitlines()[0]
        raise OvgpuError(f"{path}: the model is damaged ({cause}). Train it again.") from error
    return model
