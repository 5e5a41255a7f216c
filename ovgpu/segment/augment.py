"""Show the tree cascade each training plane as another scanner or hand might have."""

import numpy as np
from numpy.typing import NDArray

from ovgpu.preprocess.shapes import dilate
from ovgpu.segment.maps import FAN, FINE, GREY, SPREAD

TRUTH = 3
"""The channel after the grids' own: each cell's share of lesion."""
_BESIDE, _PLAIN = 0.05, 0.03
"""Shares of the views that are made to show no lesion, as few training sets have any."""
_HEALED = 0.3
_PAIRED = 0.08
"""Share of the views that show the lesion twice. Otherwise the trees learn that there is one."""
_AXIS = (np.arange(FINE, dtype=np.float32) + 0.5) / FINE - 0.5


def pick_plane(case: NDArray[np.uint8], random: np.random.Generator) -> NDArray[np.uint8]:
    """A random plane of a case, at times with its lesion replaced by a clear plane's tissue.

    Otherwise the vessels and bowel in the middle of a sweep are never seen without a lesion.
    """
    plane = case[random.integers(len(case))]
    clear = np.flatnonzero(~case[:, TRUTH].any(axis=(1, 2)))
    if len(clear) and random.random() < _HEALED:
        return np.where(dilate(plane[TRUTH:] > 0, 2), case[random.choice(clear)], plane)
    return plane


def vary(plane: NDArray[np.uint8], random: np.random.Generator) -> NDArray[np.uint8]:
    """A random view of uint8 (channel, row, column): mirrored, moved, zoomed, at another gain."""
    draw = random.random()
    if draw < _BESIDE:
        view = _beside(plane, random)
    elif draw < _BESIDE + _PLAIN:
        view = _plain(plane, random)
    elif draw < _BESIDE + _PLAIN + _PAIRED and (pair := _paired(plane, random)) is not None:
        view = pair
    else:
        zoom = np.exp(random.normal(0, 0.15) + random.normal(0, 0.07, 2))
        view = _resample(plane, random.normal(0, 0.05, 2), zoom, random.normal(0, 0.1))
    gain, gamma = np.exp(random.normal(0, 0.15, 2))
    curve = np.minimum(gain * 80 * (np.arange(256) / 80) ** gamma + 0.5, 255).astype(np.uint8)
    view[GREY] = curve.take(view[GREY])
    view[SPREAD] = np.minimum(view[SPREAD] * (gain * gamma * np.exp(random.normal(0, 0.15))), 255)
    return view[:, :, ::-1] if random.random() < 0.5 else view


def _resample(
    plane: NDArray[np.uint8], centre: NDArray[np.float64], size: NDArray[np.float64], angle: float
) -> NDArray[np.uint8]:
    """Nearest cells, since interpolation would smooth the grain. The plane is 1 wide, about 0."""
    down, across = _AXIS[:, None] * size[0], _AXIS * size[1]
    rows = (centre[0] + 0.5 + down * np.cos(angle) - across * np.sin(angle)) * FINE
    columns = (centre[1] + 0.5 + down * np.sin(angle) + across * np.cos(angle)) * FINE
    inside = (np.minimum(rows, columns) >= 0) & (np.maximum(rows, columns) < FINE)
    cells = rows.astype(np.intp) * FINE + columns.astype(np.intp)
    return plane.reshape(len(plane), -1).take(cells, axis=1, mode="clip") * inside


def _paired(plane: NDArray[np.uint8], random: np.random.Generator) -> NDArray[np.uint8] | None:
    """The lesion on the left, and mirrored at another size on the right; None if it is too wide."""
    columns = np.flatnonzero(plane[TRUTH].any(axis=0))
    if not 0 < len(columns) < 0.6 * FINE:
        return None
    middle, width = _AXIS[columns].mean(), len(columns) / FINE
    halves = []
    for _ in range(2):
        zoom = max(random.uniform(0.9, 1.6), width / 0.33)
        place = 0.5 * width / zoom + random.uniform(0.03, 0.1)
        centre = np.array([random.normal(0, 0.05), middle + zoom * place])
        halves.append(_resample(plane, centre, np.full(2, zoom), 0)[:, :, : FINE // 2])
    return np.concatenate([halves[0], halves[1][:, :, ::-1]], axis=2)


def _beside(plane: NDArray[np.uint8], random: np.random.Generator) -> NDArray[np.uint8]:
    """A crop of tissue that misses the lesion, or plain tissue if there is no room for one."""
    for side in np.linspace(0.6 * FINE, 0.25 * FINE, 30).astype(int):
        top, left = corner = random.integers(0, FINE - side, 2)
        crop = plane[:, top : top + side, left : left + side]
        if not crop[TRUTH].any() and crop[FAN].mean() > 170:
            view = _resample(plane, (corner + side / 2) / FINE - 0.5, np.full(2, side / FINE), 0)
            if random.random() < 0.5:
                view *= plane[FAN] > 0
            return view
    return _plain(plane, random)


def _plain(plane: NDArray[np.uint8], random: np.random.Generator) -> NDArray[np.uint8]:
    """The plane's fan, or the whole plane, full of even speckle that may fade with depth."""
    level = random.uniform(20, 160) * np.exp(-random.uniform(0, 1.5) * _AXIS[:, None])
    noise = 1 + random.uniform(0, 0.2) * random.standard_normal((2, FINE, FINE))
    view = np.zeros_like(plane)
    view[GREY] = (level * noise[0]).clip(0, 255)
    view[SPREAD] = (level * random.uniform(0, 1.5) * noise[1]).clip(0, 255)
    view[FAN] = 255
    return view * (plane[FAN] > 0) if random.random() < 0.7 else view
