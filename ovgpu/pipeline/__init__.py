"""The way of a scan: field of view -> outline -> measurements -> features.

Reading comes before it (`ovgpu.jobs`) and classifying after it (`ovgpu.model`).
"""

from collections.abc import Sequence

from ovgpu.backend import Device, get_backend
from ovgpu.features.settings import FeatureSettings
from ovgpu.pipeline.describe import describe, measure_lesion
from ovgpu.pipeline.finding import Finding, Source, Subject
from ovgpu.pipeline.outline import outline
from ovgpu.pipeline.slabs import Slabs
from ovgpu.segment.base import Segmenter

__all__ = ["Finding", "Source", "Subject", "analyse"]


def analyse(
    subjects: Sequence[Subject],
    device: Device,
    *,
    segmenter: Segmenter | None,
    features: FeatureSettings | None,
    measure: bool = False,
) -> list[Finding]:
    """Take scans through every stage together. No result depends on the other scans.

    A subject's region is its own mask, else the segmenter's outline, else the field of view.
    """
    on_device = [Slabs(subject.scan, get_backend(device)) for subject in subjects]
    findings = outline(subjects, on_device, segmenter)
    found = [finding for finding in findings if finding.areas.any()]
    for finding in found:
        if measure and finding.source != "field_of_view":
            finding.measurements = measure_lesion(finding)
    if features:
        describe(found, features)
    return findings
