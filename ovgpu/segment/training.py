"""Fit a segmenter: workers shrink each case to an example, and one process learns from them."""

from collections.abc import Sequence
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, backend_of
from ovgpu.backend.devices import DeviceRequest
from ovgpu.errors import OvgpuError
from ovgpu.kernels.cells import summarise_cells
from ovgpu.planes import evenly, is_sparse
from ovgpu.preprocess.view import View
from ovgpu.scan import Kind
from ovgpu.segment.arrays import doubt_array
from ovgpu.segment.build import make_segmenter, untrained_arrays
from ovgpu.segment.cascade_fit import fit_cascade
from ovgpu.segment.join import core_beliefs
from ovgpu.segment.maps import cascade_grids
from ovgpu.segment.network.grids import SIDE, network_grids
from ovgpu.segment.network.segmenter import network_arrays
from ovgpu.segment.settings import SegmenterSettings
from ovgpu.segment.viola_jones import fit_viola_jones
from ovgpu.segment.wavelet import wavelet_grids

_LESION_PLANES, _CLEAR_PLANES = 12, 12
_DOUBTED_CASES = 200


def check_can_fit(settings: SegmenterSettings) -> None:
    """Raise at once what would otherwise stop the fit after every scan has been read."""
    if settings.kind == "unet" and not all(map(find_spec, ("torch", "onnx", "onnxruntime"))):
        raise OvgpuError(
            "training the U-Net needs PyTorch. In ovgpu's checkout: pip install '.[unet-train]'"
        )
    untrained_arrays(settings)


def make_examples(settings: SegmenterSettings, pixels: Array, view: View, mask: Array) -> Array:
    """Planes on a trainable segmenter's grid, with each cell's share of lesion as last channel."""
    if settings.kind == "unet":
        grids = network_grids(pixels, view, SIDE)
    elif settings.kind == "viola-jones":
        grids = wavelet_grids(pixels, view, settings)
    else:
        grids = cascade_grids(pixels, view)
    truth = summarise_cells(pixels, mask, grids.shape[2:], view.sizes).share
    return backend_of(pixels).xp.concatenate([grids, truth[:, None]], axis=1)


def example_planes(outlined: NDArray[np.bool_], kind: Kind) -> NDArray[np.intp]:
    """Planes spread through the lesion, and through those known to be clear of it."""
    lesion, clear = np.flatnonzero(outlined), np.flatnonzero(~outlined)
    if len(lesion) and (kind != "volume" or is_sparse(outlined)):
        clear = clear[:0]
    return np.concatenate([evenly(lesion, _LESION_PLANES), evenly(clear, _CLEAR_PLANES)])


def fit_segmenter(
    settings: SegmenterSettings,
    cases: Sequence[NDArray[np.uint8]],
    *,
    seed: int = 0,
    device: DeviceRequest = "cpu",
) -> dict[str, Array]:
    """The arrays for `make_segmenter` from each case's examples, the same for the same seed."""
    if settings.kind == "otsu" or settings.kind == "onnx":
        return untrained_arrays(settings)
    if not any((case[:, -1] > 127).any() for case in cases):
        raise OvgpuError(
            "the segmenter has nothing to learn from: every training mask is empty or a few "
            "pixels. Give masks that outline the lesions."
        )
    if settings.kind == "cascade":
        return _with_doubt(settings, fit_cascade(settings, cases, seed), cases)
    if settings.kind == "unet":
        from ovgpu.segment.network.fit import fit_unet

        return _with_doubt(settings, network_arrays(fit_unet(settings, cases, seed, device)), cases)
    planes = np.concatenate(cases)
    return fit_viola_jones(settings, planes[:, :-1], planes[:, -1], seed)


def _with_doubt(
    settings: SegmenterSettings, arrays: dict[str, Array], cases: Sequence[NDArray[np.uint8]]
) -> dict[str, Array]:
    """Add the doubt that nine in ten training lesions stay under, in their clearer planes."""
    segmenter = make_segmenter(settings, arrays | doubt_array(1))
    outlined = [(case[:, -1] > 127).any(axis=(1, 2)) for case in cases]
    doubts = []
    for index in evenly(np.flatnonzero([planes.any() for planes in outlined]), _DOUBTED_CASES):
        grids = np.ascontiguousarray(cases[index][outlined[index], :-1])
        doubts.append(1 - np.quantile(core_beliefs(segmenter.detect(grids)) / 255, 0.75))
    return arrays | doubt_array(float(np.quantile(doubts, 0.9)))
