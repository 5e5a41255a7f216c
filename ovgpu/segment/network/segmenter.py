"""Outline with an ONNX network: the built-in U-Net, or a user's own."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.backend.onnx import Network, runtime
from ovgpu.errors import OvgpuError
from ovgpu.io import limits
from ovgpu.io.files import reading
from ovgpu.preprocess.shapes import dilate
from ovgpu.preprocess.view import View
from ovgpu.segment.arrays import doubt_array, stored_doubt
from ovgpu.segment.join import BeliefSegmenter
from ovgpu.segment.network.grids import FAN, GREY, network_grids
from ovgpu.segment.settings import BeliefSettings

_SIDES = range(16, 513)
_MOST_BYTES = limits.MODEL_BYTES // 2
_ROUNDING = 1e-3
_CONTRACT = "See the contract in docs/unet.md."


def network_arrays(content: bytes) -> dict[str, Array]:
    """An ONNX file as a model holds it, while nothing is known of how sure it tends to be."""
    return {"onnx": np.frombuffer(content, np.uint8), **doubt_array(1)}


def read_network(path: Path, settings: BeliefSettings) -> dict[str, Array]:
    """A user's ONNX file, once it has been seen to keep the contract."""
    runtime()
    with reading(path):
        if not 0 < path.stat().st_size <= _MOST_BYTES:
            raise OvgpuError(
                f"give an ONNX file that is not empty, of up to {_MOST_BYTES >> 20} MB"
            )
        arrays = network_arrays(path.read_bytes())
        NetworkSegmenter(settings, arrays)
    return arrays


class NetworkSegmenter(BeliefSegmenter):
    def __init__(self, settings: BeliefSettings, arrays: Mapping[str, Array]) -> None:
        if "onnx" not in arrays:
            raise OvgpuError("the segmenter's network is missing: train the model again")
        self.presence, self.usual_doubt = settings.presence, stored_doubt(arrays)
        self._network = Network(arrays["onnx"].tobytes())
        self._channels, self._side = _check_input(self._network.shape)
        self._step = _check_output(self._network.output_shape, self._side)
        self.bytes_a_plane = 8 * (self._channels + 3) * self._side**2
        # Log odds give themselves away here, and not after a cohort has been read.
        probe = np.random.default_rng(0).integers(256, size=(3, 2, self._side, self._side))
        probe[0], probe[1] = 0, 255
        self.detect(probe.astype(np.uint8))

    def to_grid(self, pixels: Array, view: View) -> Array:
        return network_grids(pixels, view, self._side)

    def detect(self, grids: Array) -> Array:
        xp = backend_of(grids).xp
        grey = xp.stack([grids[:, GREY]] * self._channels, axis=1).astype(xp.float32, "C")
        belief = self._network(grey / 255)[:, 0]
        if not (abs(belief - 0.5) <= 0.5 + _ROUNDING).all():
            raise OvgpuError(
                f"the network's output must be probabilities from 0 to 1: end it with a sigmoid. "
                f"{_CONTRACT}"
            )
        # What a network makes of the black around the fan must not outweigh the lesion.
        return (belief * 255 + 0.5).astype(xp.uint8) * dilate(self._on_output(grids, FAN) > 0)

    def grey_and_fan(self, grids: Array) -> tuple[Array, Array]:
        return self._on_output(grids, GREY), self._on_output(grids, FAN) > 0

    def _on_output(self, grids: Array, channel: int) -> Array:
        cells = slice(self._step // 2, None, self._step)
        return grids[:, channel, cells, cells]


def _check_input(shape: tuple[int | None, ...]) -> tuple[int, int]:
    """The channels and the side."""
    match shape:
        case (None | 1, 1 | 3 as channels, int(side), columns) if columns == side in _SIDES:
            return channels, side
    raise OvgpuError(
        f"the network's input is {_words(shape)}, but must be planes x channels x S x S: planes 1 "
        f"or any, channels 1 or 3, and S fixed from {_SIDES[0]} to {_SIDES[-1]}. {_CONTRACT}"
    )


def _check_output(shape: tuple[int, ...], side: int) -> int:
    """How many input cells an output cell is wide."""
    match shape:
        case (1, rows, columns) if rows == columns and rows in _SIDES and side % rows == 0:
            return side // rows
    raise OvgpuError(
        f"the network's output for a plane is {_words(shape)}, but must be 1 x S x S, where S is "
        f"{side} or a divisor of it from {_SIDES[0]} up. {_CONTRACT}"
    )


def _words(shape: tuple[int | None, ...]) -> str:
    return " x ".join("any" if size is None else str(size) for size in shape) or "one number"
