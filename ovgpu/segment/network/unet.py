"""A compact U-Net, as one table of layers that PyTorch trains and ONNX stores."""

from typing import Any, NamedTuple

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
_LEVEL, _LEAST_LEVEL, _MID_TONE = 0.7, 0.01, 0.4


class Layer(NamedTuple):
    """A convolution of the layer before, batch normalisation, and a rectifier."""

    channels: int
    down: bool = False
    """Reads the maxima of 2 x 2 places."""
    skip: int | None = None
    """The earlier layer, counted back from this one, that is added before the rectifier."""
    up: bool = False
    """A 1 x 1 convolution whose result is doubled in size, and not rectified."""


# Most weights lie on the small grids, where they are cheap and see the whole plane.
LAYERS = (
    Layer(24),  # 32 x 32
    Layer(32, down=True),  # 16 x 16
    Layer(32, skip=1),
    Layer(48, down=True),  # 8 x 8
    Layer(48, skip=1),
    Layer(48, skip=1),
    Layer(64, down=True),  # 4 x 4
    Layer(64, skip=1),
    Layer(64, skip=1),
    Layer(48, skip=4, up=True),
    Layer(48),
    Layer(32, skip=9, up=True),
    Layer(32),
    Layer(24, skip=13, up=True),
    Layer(24),
)


class Unet(nn.Module):
    """From grey values within 0 to 1, ``(plane, 1, row, column)``, to the log odds of lesion.

    It also gives those of the lesion's edge on the first layer's grid, which only guide training.
    """

    def __init__(self) -> None:
        super().__init__()
        self.convolutions: Any = nn.ModuleList()
        self.norms: Any = nn.ModuleList()
        before = _PATCH**2
        for layer in LAYERS:
            side = 1 if layer.up else 3
            self.convolutions.append(
                nn.Conv2d(before, layer.channels, side, padding=side // 2, bias=False)
            )
            self.norms.append(nn.BatchNorm2d(layer.channels))
            before = layer.channels
        self.head = nn.Conv2d(before, _SPLIT**2, 1)
        self.edge_head = nn.Conv2d(before, 1, 1)

    def forward(self, grey: Tensor) -> tuple[Tensor, Tensor]:
        # The tone is the same at any gain, however much black surrounds the fan.
        power, mean = (maps.mean(dim=(2, 3), keepdim=True) for maps in (grey * grey, grey))
        level = _LEVEL * power / (mean + 1e-4) + _LEAST_LEVEL
        maps = functional.pixel_unshuffle(grey / (grey + level) - _MID_TONE, _PATCH)
        results = [maps.contiguous(memory_format=torch.channels_last)]
        for layer, convolve, normalise in zip(LAYERS, self.convolutions, self.norms, strict=True):
            maps = functional.max_pool2d(results[-1], 2) if layer.down else results[-1]
            maps = normalise(convolve(maps))
            if layer.up:
                maps = functional.interpolate(maps, scale_factor=2)
            if layer.skip:
                maps += results[-layer.skip]
            results.append(maps if layer.up else maps.relu_())
        return functional.pixel_shuffle(self.head(results[-1]), _SPLIT), self.edge_head(results[-1])


def export(unet: Unet) -> bytes:
    """The network in evaluation mode as ONNX, giving probabilities.

    PyTorch's exporter takes seconds, and writes the paths of source files into the graph.
    """
    nodes: list[onnx.NodeProto] = []
    weights: list[onnx.TensorProto] = []

    def node(operator: str, *inputs: str | Tensor | float, **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                array = torch.as_tensor(value).numpy(force=True)
                weights.append(numpy_helper.from_array(array, f"weights{len(weights)}"))
            names.append(value if isinstance(value, str) else weights[-1].name)
        nodes.append(helper.make_node(operator, names, [f"maps{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def convolve(maps: str, by: Any) -> str:
        return node("Conv", maps, by.weight, by.bias, pads=by.padding * 2)

    power, mean = (
        node("ReduceMean", m, axes=(2, 3)) for m in (node("Mul", "grey", "grey"), "grey")
    )
    level = node("Div", node("Mul", power, _LEVEL), node("Add", mean, 1e-4))
    tone = node("Div", "grey", node("Add", "grey", node("Add", level, _LEAST_LEVEL)))
    results = [node("SpaceToDepth", node("Sub", tone, _MID_TONE), blocksize=_PATCH)]
    for layer, convolution, norm in zip(LAYERS, unet.convolutions, unet.norms, strict=True):
        maps = results[-1]
        if layer.down:
            maps = node("MaxPool", maps, kernel_shape=(2, 2), strides=(2, 2))
        maps = convolve(maps, fuse_conv_bn_eval(convolution, norm))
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
