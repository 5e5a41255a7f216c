"""Measure each region: its echoes on the device, and its size on the host."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ovgpu.kernels.groups import Groups
from ovgpu.pipeline.finding import Finding, Parcel
from ovgpu.pipeline.layers import Layers
from ovgpu.pipeline.outline import REGION
from ovgpu.segment.measure import SHARES, echo_histograms, echo_shares, lesion_size


def measure_echoes(layers: Layers, findings: Sequence[Finding], parcel: Parcel) -> None:
    boxes = np.array([_surroundings(finding) for finding in findings])
    sizes = boxes[:, :, 1] - boxes[:, :, 0]
    windows = np.c_[boxes[:, 1:, 0], sizes[:, 1:]].repeat(sizes[:, 0], axis=0)
    planes = [f.first + np.arange(*box[0]) for f, box in zip(findings, boxes, strict=True)]
    histograms = layers.map(
        lambda rows, *region: echo_histograms(*region, windows=windows[rows]),
        np.concatenate(planes),
        *REGION,
    )
    shares = echo_shares(Groups(sizes[:, 0], layers.backend).sum(histograms))
    parcel.add("shares", shares, [finding.arrays for finding in findings])


def measurements(finding: Finding) -> dict[str, float | None]:
    """Empty unless the finding went through `measure_echoes`."""
    if "shares" not in finding.arrays:
        return {}
    largest = finding.centre[0] - int(finding.box[0, 0])
    mask = finding.cut(slice(None) if finding.is_solid else slice(largest, largest + 1))
    size = lesion_size(mask, solid=finding.is_solid, spacing_mm=finding.scan.spacing_mm)
    shares = (None if np.isnan(share) else share for share in finding.arrays["shares"][0].tolist())
    return size | dict(zip(SHARES, shares, strict=True))


def _surroundings(finding: Finding) -> NDArray[np.int64]:
    """The region's box and the tissue around it; only its largest plane unless it is solid."""
    planes, *in_plane = finding.box.tolist()
    box = [planes if finding.is_solid else (finding.centre[0], finding.centre[0] + 1)]
    for (start, stop), size in zip(in_plane, finding.scan.pixels.shape[1:], strict=True):
        margin = (stop - start) // 4 + 4
        box.append((max(start - margin, 0), min(stop + margin, size)))
    return np.array(box)
