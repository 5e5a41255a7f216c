"""The compute stage for lesions: field of view -> outline -> measure -> describe -> classify."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ovgpu.features.settings import FeatureSettings
from ovgpu.learn.classifier import Classifier
from ovgpu.pipeline.classify import Result, classify, conclude
from ovgpu.pipeline.describe import choose_planes, describe, feature_notes, require_scale
from ovgpu.pipeline.finding import Finding, Parcel, Source
from ovgpu.pipeline.measure import measure_echoes
from ovgpu.pipeline.outline import outline, pack_masks, survey_regions
from ovgpu.pipeline.picture import draw_tiles
from ovgpu.pipeline.subject import Subject
from ovgpu.pipeline.wave import Layers, Wave
from ovgpu.preprocess.view import View
from ovgpu.segment.base import Segmenter
from ovgpu.segment.settings import SegmenterSettings
from ovgpu.segment.training import example_planes, make_examples


@dataclass(frozen=True, eq=False)
class Analysis:
    """What is wanted of each scan. No result depends on the other scans of its wave."""

    segmenter: Segmenter | None = None
    features: FeatureSettings | None = None
    classifiers: Mapping[str, Classifier] = field(default_factory=dict)
    """By the source of the regions that each was trained on."""
    masks: bool = True
    """Whether `Finding.mask` is needed."""
    measure: bool = False
    pictures: bool = False
    examples: SegmenterSettings | None = None
    """Also put a few planes of each given mask on the grid of this segmenter, to train it."""

    def admit(self, subject: Subject) -> Subject:
        """In the read stage: the subject as it will be analysed, if it can be."""
        if self.features and subject.needs_features:
            require_scale(subject.scan, self.features)
        # A classifier must only see regions of the source that it was trained on.
        if subject.mask is not None and self.classifiers and "given" not in self.classifiers:
            note = "the given mask is not used: the model was trained on none"
            return replace(subject, mask=None, notes=(*subject.notes, note))
        return subject

    def __call__(self, wave: Wave[Subject], source: Source | None = None) -> list[Finding]:
        """A finding for each case, all with regions of one ``source`` if that is named.

        Otherwise a region is the case's own mask, else the segmenter's, else the field of view.
        """
        unmasked: Source = "automatic" if self.segmenter else "field_of_view"
        sources = [source or (unmasked if s.mask is None else "given") for s in wave.subjects]
        layers = outline(wave, sources, self.segmenter)
        findings = survey_regions(wave, layers, sources)
        found, parcel = [finding for finding in findings if not finding.is_empty], Parcel()

        if self.masks and (drawn := [f for f in found if f.source != "given"]):
            pack_masks(layers, drawn, parcel)
        if self.measure and (lesions := [f for f in found if f.source != "field_of_view"]):
            measure_echoes(layers, lesions, parcel)
        if self.features:
            for finding in found:
                if finding.subject.needs_features:
                    finding.planes = choose_planes(finding.usable_areas, self.features)
            if described := [finding for finding in found if finding.planes.size]:
                table = describe(wave, layers, described, self.features, parcel)
                classify(table, described, self.classifiers, parcel)
        if self.pictures:
            centres = [None if finding.is_empty else finding.centre for finding in findings]
            draw_tiles(wave, layers, centres, parcel, [finding.arrays for finding in findings])
        given = [f for f in findings if f.source == "given" and f.subject.mask is not None]
        if self.examples and given:
            _cut_examples(layers, given, self.examples, parcel)
        parcel.deliver()
        return findings

    def message(self, finding: Finding) -> str:
        return finding.message(*feature_notes(finding, self.features))

    def conclude(self, finding: Finding) -> Result:
        """The finish stage's part: calipers, the prediction and the message."""
        return conclude(finding, self.classifiers, [*feature_notes(finding, self.features)])


def _cut_examples(
    layers: Layers, findings: Sequence[Finding], settings: SegmenterSettings, parcel: Parcel
) -> None:
    chosen = [f.first + example_planes(f.areas > 0, f.scan.kind) for f in findings]
    planes, order = np.unique(np.concatenate(chosen), return_inverse=True)
    examples = layers.map(
        lambda _, pixels, mask, *view: make_examples(settings, pixels, View(*view), mask),
        planes,
        *("pixels", "mask", *View._fields),
    )
    examples = examples.take(layers.backend.xp.asarray(order), axis=0)
    parcel.add("example", examples, [f.arrays for f in findings], [len(own) for own in chosen])
