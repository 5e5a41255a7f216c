"""A trained model: a workflow, its segmenter and its classifiers, as plain data."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ovgpu.backend import get_backend
from ovgpu.backend.devices import DeviceRequest, choose_device
from ovgpu.backend.threads import one_thread
from ovgpu.batch.store.keys import digest
from ovgpu.errors import OvgpuError
from ovgpu.io.modelfile import read_model_file, write_model_file
from ovgpu.io.values import parse_beam
from ovgpu.learn.classifier import Classifier
from ovgpu.pipeline.analysis import Analysis
from ovgpu.pipeline.result import Result, conclude
from ovgpu.pipeline.tasks.score import Scoring
from ovgpu.pipeline.wave import Wave
from ovgpu.scan import Scan
from ovgpu.segment.base import Segmenter
from ovgpu.segment.build import make_segmenter
from ovgpu.workflow import Workflow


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

    @cached_property
    def analysis(self) -> Analysis:
        """What the pipeline does to score a scan with this model."""
        if self.workflow.follicles:
            raise OvgpuError("this model classifies follicles: use `ovgpu follicles --model`.")
        features = self.workflow.features if self.classifiers else None
        return Analysis(
            self.segmenter, features, self.classifiers, self.workflow.normalise, measure=True
        )

    def scoring(self, ignore_masks: bool = False) -> Scoring:
        """The task that scores files with this model."""
        key = digest("score", self.sha256, ignore_masks)
        return Scoring(key, replace(self.analysis, pictures=True), ignore_masks)

    def score(
        self,
        scan: Scan,
        mask: ArrayLike | None = None,
        *,
        seed: tuple[int, ...] | None = None,
        beam: str | None = None,
        device: DeviceRequest = "auto",
    ) -> Result:
        """Outline, measure and classify a scan. With ``mask``, that is the region."""
        given = None if mask is None else np.array(mask, ndmin=3) != 0
        subject = self.analysis.admit(scan, given, seed, None if beam is None else parse_beam(beam))
        with one_thread():
            (findings,) = self.analysis(Wave([subject], get_backend(choose_device(device).device)))
            return conclude(self.analysis.verdicts(findings))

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
