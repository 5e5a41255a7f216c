"""Local binary patterns (Ojala et al.) and the quasi-LBP of Hussein et al."""

from functools import cache

import numpy as np

from ovgpu.backend import Array
from ovgpu.backend.transfer import constant
from ovgpu.features.settings import Lbp
from ovgpu.features.statistics import ratio
from ovgpu.kernels.lbp import count_patterns
from ovgpu.preprocess.shapes import halve

_CODES = np.arange(256, dtype=np.uint8)
_CHANGES = np.bitwise_count(_CODES ^ (_CODES << 1 | _CODES >> 7))
_BIN_OF = {
    "lbp": _CODES,
    # The first four neighbours make each comparison between two pixels once, not twice.
    "quasi": _CODES & 15,
    "uniform": np.where(_CHANGES <= 2, np.bitwise_count(_CODES), 9),
}


def lbp_features(pixels: Array, mask: Array, settings: Lbp) -> dict[str, Array]:
    """Each code's share of each plane's region; NaN where no 3 x 3 block fits into it."""
    features = _shares(pixels, mask, settings)
    if settings.halved:
        coarse = _shares(*_halved(pixels, mask), settings)
        features |= {f"{name}_halved": values for name, values in coarse.items()}
    return features


def _halved(pixels: Array, mask: Array) -> tuple[Array, Array]:
    """The means of 2 x 2 blocks, and which lie wholly in the mask."""
    _, rows, columns = pixels.shape
    if min(rows, columns) < 2:
        return pixels, mask
    even = np.s_[:, : rows - rows % 2, : columns - columns % 2]
    return halve(pixels[even]), halve(mask[even].astype(np.uint8) * 4) == 4


@cache
def _pooling(kind: str) -> Array:
    """``(256, bins)``: 1 where a code counts towards a bin."""
    return (_BIN_OF[kind][:, None] == np.arange(int(_BIN_OF[kind].max()) + 1)).astype(np.float64)


def _shares(pixels: Array, mask: Array, settings: Lbp) -> dict[str, Array]:
    counts = count_patterns(pixels, mask).astype(np.float64)
    features: dict[str, Array] = {}
    for kind in settings.codes:
        pooled = counts if kind == "lbp" else counts @ constant(_pooling(kind), counts)
        prefix = "lbp" if kind == "lbp" else f"lbp_{kind}"
        shares = ratio(pooled.T, counts.sum(-1))
        features.update((f"{prefix}_{code}", share) for code, share in enumerate(shares))
    return features
