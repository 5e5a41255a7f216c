"""Colour pictures: the echo's brightness, and where colour was painted over it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_PAINT = 28
"""How far, in grey levels, a colour must be from the B-mode's own. JPEG's noise stays below."""
_LIT = 32
_FAINTEST_TINT, _STRONG_TINT = 0.04, 0.25


@dataclass(frozen=True)
class Tint:
    """The colour in which a scanner shows B-mode."""

    hue: NDArray[np.float32]
    """A unit vector in the plane of `_chroma`."""
    strength: float
    """The most chroma that tissue has, for each grey level of its brightest channel."""
    dims: bool
    """Whether the tint leaves the echo in its brightest channel and dims the others."""


def find_tint(rgb: NDArray[np.uint8]) -> Tint | None:
    """The tint of planes ``(n, row, column, 3)``, or None if their tissue is grey.

    Tissue is the pixels that are bright and speckled, which excludes flat banners. A tint gives
    nearly all of them one hue, whereas Doppler gives some of them several hues.
    """
    step = max(1, int((rgb[..., 0].size / 20_000) ** 0.5))
    rows = rgb.reshape(-1, *rgb.shape[2:])
    here, beside = rows[::step, :-1:step], rows[::step, 1::step]
    sample = here[(_brightest(here) >= _LIT) & (here != beside).any(axis=-1)]
    if not len(sample):
        sample = here[_brightest(here) >= _LIT]
    chroma = _chroma(sample) / _brightest(sample)[:, None]
    coloured = chroma[np.hypot(*chroma.T) > _FAINTEST_TINT]
    if len(coloured) <= 0.7 * len(sample):
        return None
    middle = np.median(coloured, axis=0)
    hue = middle / max(np.hypot(*middle), 1e-6)
    strength = 1.15 * float(np.quantile(coloured @ hue, 0.75))
    # A scanner's faint "cool grey" keeps the luma, unlike a grey picture times one colour.
    brightest = _brightest(sample)[:, None]
    factors = sample.sum(axis=0) / brightest.sum()
    multiplied = np.quantile(np.abs(sample - brightest * factors).max(axis=1), 0.9) < 0.75
    return Tint(hue, strength, bool(multiplied or strength > _STRONG_TINT))


def separate(
    rgb: NDArray[np.uint8], tint: Tint | None
) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """Grey values, and a mask of coloured overlays, for a ``(row, column, 3)`` picture.

    Grey is the luma, which JPEG and video keep best, unless a tint has dimmed that.
    """
    picture = Image.fromarray(rgb)
    red, green, blue = (np.asarray(channel) for channel in picture.split())
    brightest = np.maximum(np.maximum(red, green), blue)
    spread = brightest - np.minimum(np.minimum(red, green), blue)
    painted = spread > _PAINT
    grey = brightest if tint and tint.dims else np.asarray(picture.convert("L"))
    if tint is None:
        return grey, painted
    x, y = _chroma(rgb[painted]).T
    along, across = x * tint.hue[0] + y * tint.hue[1], y * tint.hue[0] - x * tint.hue[1]
    beyond = along - np.clip(along, 0, tint.strength * brightest[painted])
    painted[painted] = beyond**2 + across**2 > _PAINT**2
    return grey, painted


def _brightest(rgb: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.maximum(np.maximum(rgb[..., 0], rgb[..., 1]), rgb[..., 2])


def _chroma(rgb: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Coordinates across the grey axis, in which pure red of 255 has length 255."""
    return rgb.astype(np.float32) @ np.array([[1, 0], [-0.5, 0.866], [-0.5, -0.866]], np.float32)
