"""A compact U-Net, as one table of layers that PyTorch trains and ONNX stores."""

from typing import NamedTuple

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ovgpu.segment.network.grids import SIDE

_PATCH, _SPLIT = 4, 2
"""Each square of 4 x 4 input cells becomes the channels of one place, which ends as 2 x 2."""
OUTPUT_SIDE = SIDE // _PATCH * _SPLIT
_MID_GREY = 0.25


class Layer(NamedTuple):
    """A convolution of the layer before, batch normalisation, and a rectifier."""

    channels: int
    stride: int = 1
    skip: int | None = None
    """The earlier layer, counted back from this one, that is added before the rectifier."""
    up: bool = False
    """A 1 x 1 convolution whose result is doubled in size, and not rectified."""


# Most weights lie on the small grids, where they are cheap and see the whole plane.
LAYERS = (
    Layer(16),  # 32 x 32
    Layer(32, stride=2),  # 16 x 16
    Layer(32, skip=1),
    Layer(64, stride=2),  # 8 x 8
    Layer(64, skip=1),
    Layer(64, skip=1),
    Layer(96, stride=2),  # 4 x 4
    Layer(96, skip=1),
    Layer(96, skip=1),
    Layer(64, skip=4, up=True),
    Layer(64),
    Layer(32, skip=9, up=True),
    Layer(32),
    Layer(16, skip=13, up=True),
    Layer(16),
)


class Unet(nn.Module):
    """From grey values within 0 to 1, ``(plane, 1, row, column)``, to the log odds of lesion."""

    def __init__(self) -> None:
        super().__init__()
        self.convolutions, self.norms = nn.ModuleList(), nn.ModuleList()
        before = _PATCH**2
        for layer in LAYERS:
            side = 1 if layer.up else 3
            self.convolutions.append(
                nn.Conv2d(before, layer.channels, side, layer.stride, side // 2, bias=False)
            )
            self.norms.append(nn.BatchNorm2d(layer.channels))
            before = layer.channels
        self.head = nn.Conv2d(before, _SPLIT**2, 1)

    def forward(self, grey: Tensor) -> Tensor:
        maps = functional.pixel_unshuffle(grey - _MID_GREY, _PATCH)
        results = [maps.contiguous(memory_format=torch.channels_last)]
        for layer, convolve, normalise in zip(LAYERS, self.convolutions, self.norms, strict=True):
            maps = normalise(convolve(results[-1]))
            if layer.up:
                maps = functional.interpolate(maps, scale_factor=2)
            if layer.skip:
                maps += results[-layer.skip]
            results.append(maps if layer.up else maps.relu_())
        return functional.pixel_shuffle(self.head(results[-1]), _SPLIT)


def export(unet: Unet) -> bytes:
    """The network in evaluation mode as ONNX, giving probabilities.

    PyTorch's exporter takes seconds, and writes the paths of source files into the graph.
    """
    nodes: list[onnx.NodeProto] = []
    weights: list[onnx.TensorProto] = []

    def node(operator: str, *inputs: str | Tensor, **attributes: object) -> str:
        names = []
        for value in inputs:
            if isinstance(value, Tensor):
                array = value.numpy(force=True)
                weights.append(numpy_helper.from_array(array, f"weights{len(weights)}"))
            names.append(value if isinstance(value, str) else weights[-1].name)
        nodes.append(helper.make_node(operator, names, [f"maps{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def convolve(maps: str, by: nn.Conv2d) -> str:
        return node("Conv", maps, by.weight, by.bias, strides=by.stride, pads=by.padding * 2)

    centred = node("Sub", "grey", torch.tensor(_MID_GREY))
    results = [node("SpaceToDepth", centred, blocksize=_PATCH)]
    for layer, convolution, norm in zip(LAYERS, unet.convolutions, unet.norms, strict=True):
        maps = convolve(results[-1], fuse_conv_bn_eval(convolution, norm))
        if layer.up:
            nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            maps = node("Resize", maps, "", torch.tensor([1.0, 1, 2, 2]), **nearest)
        if layer.skip:
            maps = node("Add", maps, results[-layer.skip])
        results.append(maps if layer.up else node("Relu", maps))
    node("Sigmoid", node("DepthToSpace", convolve(results[-1], unet.head), blocksize=_SPLIT))
    nodes[-1].output[0] = "lesion"

    first, last = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["planes", 1, side, side])]
        for name, side in (("grey", SIDE), ("lesion", OUTPUT_SIDE))
    )
    graph = helper.make_graph(nodes, "unet", first, last, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return model.SerializeToString()
