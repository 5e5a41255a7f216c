"""From a workflow's settings and a model's arrays to a segmenter."""

from collections.abc import Mapping

from ovgpu.backend import Array
from ovgpu.segment.base import Segmenter
from ovgpu.segment.cascade import CascadeSegmenter
from ovgpu.segment.network.segmenter import NetworkSegmenter, read_network
from ovgpu.segment.otsu import OtsuSegmenter
from ovgpu.segment.settings import SegmenterSettings
from ovgpu.segment.viola_jones import ViolaJonesSegmenter


def make_segmenter(settings: SegmenterSettings, arrays: Mapping[str, Array]) -> Segmenter:
    """``arrays`` come from `fit_segmenter`. Arrays that no fit could have made are refused."""
    if settings.kind == "cascade":
        return CascadeSegmenter(settings, arrays)
    if settings.kind == "viola-jones":
        return ViolaJonesSegmenter(settings, arrays)
    if settings.kind == "otsu":
        return OtsuSegmenter(settings)
    return NetworkSegmenter(settings, arrays)


def untrained_arrays(settings: SegmenterSettings | None) -> dict[str, Array]:
    """What a segmenter holds without any training: a user's network, read from its file."""
    return read_network(settings.path, settings) if settings and settings.kind == "onnx" else {}
