"""Single scans through the pipeline, for tests of one stage."""

import numpy as np

from ovgpu.backend import get_backend
from ovgpu.pipeline.analysis import Analysis
from ovgpu.pipeline.picture import encode_picture
from ovgpu.pipeline.subject import OneRegion, Subject
from ovgpu.pipeline.tasks.follicles import search_in
from ovgpu.pipeline.wave import Wave


def padded_stack(planes):
    """The planes in one stack, and their own sizes."""
    sizes = np.array([plane.shape for plane in planes], np.int32)
    pads = [[(0, extra) for extra in sizes.max(axis=0) - own] for own in sizes]
    return np.stack([np.pad(p, pad) for p, pad in zip(planes, pads, strict=True)]), sizes


def wave_of(scan, mask=None, device="cpu"):
    return Wave([Subject(scan, mask)], get_backend(device))


def search_of(scan, ovary, device="cpu"):
    return search_in(Wave([OneRegion(scan, ovary)], get_backend(device)), 0)


def make_example(settings, scan, mask, device="cpu"):
    ((finding, *_),) = Analysis(examples=settings)(wave_of(scan, mask, device))
    return finding.arrays["example"]


def picture(scan, mask):
    ((finding, *_),) = Analysis(pictures=True)(wave_of(scan, mask))
    return encode_picture(finding.arrays)
