"""The compute stage for lesions: field of view -> outline -> measure -> describe -> classify."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from ovgpu.features.settings import FeatureSettings
from ovgpu.learn.classifier import Classifier
from ovgpu.pipeline.classify import classify
from ovgpu.pipeline.describe import choose_planes, describe, feature_notes, require_scale
from ovgpu.pipeline.finding import Finding, Parcel, Source
from ovgpu.pipeline.measure import measure_echoes
from ovgpu.pipeline.outline import outline, pack_masks
from ovgpu.pipeline.picture import Shot, draw_tiles
from ovgpu.pipeline.result import Verdict, judge
from ovgpu.pipeline.subject import Subject
from ovgpu.pipeline.wave import Wave
from ovgpu.preprocess.view import View
from ovgpu.scan import Beam, Scan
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
    normalise: bool = False
    """As in `Subject`."""
    masks: bool = True
    """Whether `Finding.draw` and `Finding.cut` will be used."""
    measure: bool = False
    pictures: bool = False
    examples: SegmenterSettings | None = None
    """Also put a few planes of each given mask on the grid of this segmenter, to train it."""

    def admit(
        self,
        scan: Scan,
        mask: NDArray[np.bool_] | None = None,
        seed: tuple[int, ...] | None = None,
        beam: Beam | None = None,
        *,
        truth: NDArray[np.bool_] | None = None,
        needs_features: bool = True,
    ) -> Subject:
        """In the read stage: the scan as it will be analysed, if it can be."""
        notes: tuple[str, ...] = ()
        # A classifier must only see regions of the source that it was trained on.
        if mask is not None and self.classifiers and "given" not in self.classifiers:
            mask, notes = None, ("the given mask is not used: the model was trained on none",)
        subject = Subject(scan, mask, seed, truth, needs_features, notes, beam, self.normalise)
        if self.features and needs_features:
            for part in subject.parts:
                require_scale(part.scan, self.features)
        return subject

    def __call__(self, wave: Wave[Subject], source: Source | None = None) -> list[list[Finding]]:
        """Each case's findings, the largest first; or one empty finding.

        Regions are of ``source`` if that is named. Otherwise they are the case's own mask, else the
        segmenter's outlines, else the field of view.
        """
        unmasked: Source = "automatic" if self.segmenter else "field_of_view"
        sources = [source or (unmasked if p.labels is None else "given") for p in wave.parts]
        layers, findings = outline(wave, sources, self.segmenter)
        found, parcel = [finding for finding in findings if not finding.is_empty], Parcel()
        by_case = _by_case(findings)

        if self.masks and (drawn := [f for f in found if f.source != "given"]):
            pack_masks(layers, drawn, parcel)
        if self.measure and (lesions := [f for f in found if f.source != "field_of_view"]):
            measure_echoes(layers, lesions, parcel)
        if self.features:
            for finding in found:
                if finding.subject.needs_features:
                    finding.planes = choose_planes(finding.usable_areas, self.features)
            if described := [finding for finding in found if finding.planes.size]:
                table = describe(layers, described, self.features, parcel)
                classify(table, described, self.classifiers, parcel)
        if self.pictures:
            shown = (finding for own in by_case for finding in own)
            shots = [
                Shot(f.scan, f.first, None if f.is_empty else f.centre, f.arrays) for f in shown
            ]
            draw_tiles(layers, shots, parcel)
        if self.examples and "given" in sources:
            _cut_examples(wave, findings, self.examples, parcel)
        parcel.deliver()
        return by_case

    def notes(self, finding: Finding) -> list[str]:
        return [*finding.notes, *feature_notes(finding, self.features)]

    def verdicts(self, findings: Sequence[Finding]) -> list[Verdict]:
        """In the finish stage: what became of one case's findings, the most suspicious first."""
        verdicts = [judge(finding, self.classifiers, self.notes(finding)) for finding in findings]
        return sorted(verdicts, key=lambda verdict: (verdict.status != "ok", -verdict.suspicion))


def _by_case(findings: Sequence[Finding]) -> list[list[Finding]]:
    by_case = []
    for _, own in groupby(findings, lambda finding: finding.subject):
        largest, *others = sorted(own, key=lambda finding: -finding.size)
        by_case.append([largest, *(finding for finding in others if not finding.is_empty)])
    return by_case


def _cut_examples(
    wave: Wave[Subject], findings: Sequence[Finding], settings: SegmenterSettings, parcel: Parcel
) -> None:
    """Each part that has a mask gives planes with all its lesions, to its first finding."""
    owners, chosen = [], []
    for first, (part, grouped) in zip(
        wave.planes.edges, groupby(findings, lambda f: f.part), strict=False
    ):
        own = list(grouped)
        if part.labels is not None:
            outlined = np.any([finding.areas for finding in own], axis=0)
            owners.append(own[0].arrays)
            chosen.append(first + example_planes(outlined, part.scan.kind))
    examples = wave.layers.map(
        lambda _, pixels, given, *view: make_examples(settings, pixels, View(*view), given > 0),
        np.concatenate(chosen),
        *("pixels", "given", *View._fields),
    )
    parcel.add("example", examples, owners, [len(planes) for planes in chosen])
