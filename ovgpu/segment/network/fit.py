"""Train the U-Net with PyTorch."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import update_bn

from ovgpu.backend.devices import DeviceRequest
from ovgpu.backend.onnx import Network
from ovgpu.errors import OvgpuError
from ovgpu.segment.network.unet import Unet, export
from ovgpu.segment.network.views import draw_views
from ovgpu.segment.settings import UnetSettings

_PARTS, _PART_VIEWS = 2, 16
"""A batch's parts have a thread each. Sums keep their order, so cores do not change the result."""
_STEPS_PER_CASE = 20
_MUON_RATE, _ADAM_RATE, _DECAY, _MOMENTUM = 0.025, 0.01, 0.03, 0.9
_WARMING, _COOLING = 0.05, 0.7
"""Shares of the steps in which the rates rise from 0, and fall back to it."""
_MOST_CALIBRATIONS = 16


def fit_unet(
    settings: UnetSettings, cases: Sequence[NDArray[np.uint8]], seed: int, request: DeviceRequest
) -> bytes:
    """The network as ONNX. ``cases`` are stacks of grids with the truth as a further channel."""
    device = _torch_device(request)
    steps = min(settings.steps, _STEPS_PER_CASE * len(cases))
    random = np.random.default_rng(seed)
    with _repeatable(seed):
        unet = Unet().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        _descend(unet, cases, steps, random.spawn(_PARTS), device)
        count = min(_MOST_CALIBRATIONS, steps)
        batches = [draw_views(cases, 2 * _PART_VIEWS, random, device)[0] for _ in range(count)]
        update_bn(batches, unet)
        content = export(unet.cpu().eval())
        grey = batches[0][:4].cpu()
        expected = unet(grey)[0].sigmoid().numpy(force=True)
    if not np.allclose(Network(content)(grey.numpy()), expected, atol=1e-3):
        raise OvgpuError(
            "the stored network does not reproduce the trained one: upgrade torch and onnxruntime"
        )
    return content


def _torch_device(request: DeviceRequest) -> str:
    """PyTorch's own view counts: it is seldom installed beside CuPy."""
    if request != "cpu" and torch.cuda.is_available():
        return "cuda"
    if request == "gpu":
        raise OvgpuError("PyTorch finds no GPU: install its CUDA build, or use --device auto")
    return "cpu"


@contextmanager
def _repeatable(seed: int) -> Iterator[None]:
    """Seed PyTorch and fix the order of its sums, and leave it as the caller had it."""
    threads = torch.get_num_threads()
    cudnn = torch.backends.cudnn.flags(enabled=True, deterministic=True)
    with torch.random.fork_rng(devices=[]), cudnn:
        torch.default_generator.manual_seed(seed)
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def _descend(
    unet: Unet,
    cases: Sequence[NDArray[np.uint8]],
    steps: int,
    randoms: Sequence[np.random.Generator],
    device: str,
) -> None:
    """Muon for the convolutions, and Adam for the rest."""
    kernels = [*unet.convolutions.parameters()]
    others = [*unet.norms.parameters(), *unet.head.parameters(), *unet.edge_head.parameters()]
    momenta = [torch.zeros_like(kernel) for kernel in kernels]
    adam = torch.optim.Adam(others, betas=(_MOMENTUM, 0.99), fused=True)

    def gradients(random: np.random.Generator) -> tuple[Tensor, ...]:
        grey, truth = draw_views(cases, _PART_VIEWS, random, device)
        lesion, edge = unet(grey)
        around = functional.avg_pool2d(truth, 4, 2, 1, count_include_pad=False)
        loss = _loss(lesion, truth) + 0.5 * _loss(edge, 4 * around * (1 - around))
        return torch.autograd.grad(loss, kernels + others)

    # The threads share the network, so it must keep no running statistics.
    for norm in unet.norms:
        norm.track_running_stats = False
    with ThreadPoolExecutor(_PARTS) as pool:
        for step in range(steps):
            pace = min((step + 1) / (_WARMING * steps), 1, (steps - step) / (_COOLING * steps))
            for weights, *parts in zip(
                kernels + others, *pool.map(gradients, randoms), strict=True
            ):
                weights.grad = sum(parts[1:], parts[0])
            adam.param_groups[0]["lr"] = pace * _ADAM_RATE
            adam.step()
            list(pool.map(partial(_muon_step, rate=pace * _MUON_RATE), kernels, momenta))
    for norm in unet.norms:
        norm.track_running_stats = True


def _loss(odds: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy, and each plane's Dice so that small lesions count as much as large ones."""
    belief = odds.sigmoid()
    both, either = ((maps.sum(dim=(1, 2, 3)) + 1) for maps in (2 * belief * truth, belief + truth))
    return functional.binary_cross_entropy_with_logits(odds, truth) + 1 - (both / either).mean()


@torch.no_grad()
def _muon_step(kernel: Tensor, momentum: Tensor, *, rate: float) -> None:
    """Step along the momentum with all its singular values brought near 1 (Jordan et al. 2024).

    PyTorch's own Muon takes only matrices, and works in bfloat16, which most CPUs emulate.
    """
    gradient = cast(Tensor, kernel.grad)
    momentum.mul_(_MOMENTUM).add_(gradient)
    channels_last = gradient.add(momentum, alpha=_MOMENTUM).permute(0, 2, 3, 1)
    matrix = channels_last.flatten(1) / (channels_last.norm() + 1e-9)
    for _ in range(4):  # Newton-Schulz iterations
        gram = matrix @ matrix.T
        matrix = matrix.addmm(
            gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
    step = matrix.view(channels_last.shape).permute(0, 3, 1, 2)
    kernel.mul_(1 - rate * _DECAY).sub_(step, alpha=rate)
