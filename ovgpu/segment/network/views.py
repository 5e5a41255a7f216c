"""Show the network each training plane as another scanner, probe or hand might have."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from ovgpu.segment.network.grids import FAN, GREY, SIDE
from ovgpu.segment.network.unet import OUTPUT_SIDE

TRUTH = 2
"""The channel after the grids' own: each cell's share of lesion."""
_CLEAR = 0.04
"""Share of the views that are made to show no lesion, as few training sets have any."""
_MARKED = 0.4
"""Share of the views with calipers around nothing."""
_KNOTS = 9


def draw_views(
    cases: Sequence[NDArray[np.uint8]], count: int, random: np.random.Generator, device: str
) -> tuple[Tensor, Tensor]:
    """Grey values and truth, from cases of uint8 ``(plane, channel, row, column)``."""
    chosen = (cases[k] for k in random.integers(len(cases), size=count))
    planes = np.stack([case[random.integers(len(case))] for case in chosen])
    for plane in planes:
        if random.random() < _CLEAR:
            remove_lesion(plane, random)
        if random.random() < _MARKED:
            draw_calipers(plane[GREY], random)

    def upload(values: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(values).to(device, torch.float32)

    def normal(spread: float, *shape: int) -> Tensor:
        return upload(random.normal(0, spread, (count, *shape)))

    places = upload(_placements(count, random)) + _stretch(normal(0.04, 2, 4, 4), _KNOTS, "bicubic")
    grey, truth = (
        functional.grid_sample(
            upload(planes[:, channel, None]).div_(255),
            _stretch(places, side).permute(0, 2, 3, 1),
            align_corners=True,
        )
        for channel, side in ((GREY, SIDE), (TRUTH, OUTPUT_SIDE))
    )
    # Dynamic range, overall gain, and gain that varies with depth and from beam to beam.
    gamma, gain = normal(0.2, 1, 1, 1).exp(), normal(0.2, 1, 1, 1) + normal(0.12, 1, 4, 4)
    grey = grey.mul_(3).add_(1e-4).log_().mul_(gamma).add_(_stretch(gain, SIDE)).exp_().div_(3)
    return grey.clamp_(max=1), truth


def _placements(count: int, random: np.random.Generator) -> NDArray[np.float64]:
    """Where a lattice over each view lies on its plane: mirrored, zoomed, tilted and moved.

    ``(view, 2, row, column)``, across and down from -1 to 1.
    """
    zoom, wide, high, angle, right, lower = random.normal(
        0, (0.18, 0.1, 0.1, 0.17, 0.12, 0.12), (count, 1, 1, 6)
    ).transpose(3, 0, 1, 2)
    axis = np.linspace(-1, 1, _KNOTS)
    across = axis * np.exp(zoom + wide - 0.05) * random.choice((-1, 1), (count, 1, 1))
    down = axis[:, None] * np.exp(zoom + high - 0.05)
    turned = (across + 1j * down) * np.exp(1j * angle)
    return np.stack([turned.real + right, turned.imag + lower], axis=1)


def _stretch(lattice: Tensor, side: int, mode: str = "bilinear") -> Tensor:
    return functional.interpolate(lattice, size=side, mode=mode, align_corners=True)


def remove_lesion(plane: NDArray[np.uint8], random: np.random.Generator) -> None:
    """Fill the fan with mirror images of its largest square of other tissue, or with its mean."""
    tissue = np.pad((plane[FAN] > 0) & (plane[TRUTH] == 0), 1)
    room = ndimage.distance_transform_cdt(tissue)[1:-1, 1:-1]
    reach = max(room.max(), 1) - 1
    row, column = np.unravel_index(room.argmax(), room.shape)
    square = plane[GREY, row - reach : row + reach + 1, column - reach : column + reach + 1]
    tiles = np.pad(square, ((0, SIDE - len(square)),) * 2, "symmetric")
    contrast = min(random.uniform(0, 2), 1)
    plane[GREY] = (contrast * tiles + (1 - contrast) * square.mean()) * (plane[FAN] > 0)
    plane[TRUTH] = 0


def draw_calipers(grey: NDArray[np.uint8], random: np.random.Generator) -> None:
    """Measure nothing: two crossing dotted lines with a mark at each end.

    Most of a real caliper is painted over. These are as faint as what is left, or brighter.
    """
    centre = complex(*random.uniform(0.25, 0.75, 2))
    arms = random.uniform(0.06, 0.3, 2) * np.exp(1j * random.uniform(0, np.pi)) * (1, 1j)
    dots = centre + np.outer(arms, np.linspace(-1, 1, random.integers(8, 48)))
    marks = dots[:, [0, -1], None] + np.array([0, 1, -1, 1j, -1j]) / SIDE
    for places, most in ((dots, 40), (marks, 120)):
        at = tuple((SIDE * p).astype(int).clip(0, SIDE - 1) for p in (places.real, places.imag))
        added = most * random.random() ** 2 * random.uniform(0, 2, places.shape)
        grey[at] = np.minimum(grey[at] + added, 255) * (grey[at] > 0)
