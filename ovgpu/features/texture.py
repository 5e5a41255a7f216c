"""First-order, co-occurrence and run-length features of planes or a volume."""

import math
from numbers import Integral

import numpy as np

from ovgpu import budget
from ovgpu.backend import Array, backend_of
from ovgpu.errors import OvgpuError
from ovgpu.features.matrices import cooccurrence_features, run_length_features
from ovgpu.features.statistics import first_order, histogram_statistics, ratio
from ovgpu.kernels.marginals import Marginals, fold_tables
from ovgpu.kernels.texture import count_texture, table_shape

ANGLES = (0, 45, 90, 135)


def texture_features(
    pixels: Array,
    mask: Array | None = None,
    *,
    levels: int = 32,
    value_range: tuple[float, float] | None = None,
    per_plane: bool = True,
) -> dict[str, Array]:
    """IBSI's first-order, co-occurrence and run-length features, by their IBSI tags.

    ``pixels`` is a NumPy or CuPy array ``(plane, row, column)`` or ``(row, column)``, and ``mask``
    is non-zero on the region. Each result is a float64 array on the same device: one value a plane,
    averaged over 4 angles, or with ``per_plane=False`` one value, averaged over 13 directions.
    Per plane, each matrix feature also comes by angle, as in ``cm_contrast_45``.

    Grey levels are ``levels`` equal bins over the half-open ``value_range``, with outliers in the
    end bins. The range defaults to ``(0, 256)`` for uint8, and other dtypes must give one.
    An empty region gives NaN, and so do co-occurrence features where no two pixels touch.
    """
    backend = backend_of(pixels)
    xp = backend.xp
    pixels, mask = _as_stacks(pixels, mask)
    if not isinstance(levels, Integral) or not 2 <= levels <= 256:
        raise OvgpuError(f"levels must be a whole number from 2 to 256, not {levels!r}")
    levels, is_grey = int(levels), pixels.dtype == np.uint8
    if value_range is None and not is_grey:
        raise OvgpuError(f"{pixels.dtype} pixels need a value_range; only uint8 has a default")
    low, high = (0, 256) if value_range is None else map(float, value_range)
    if not -math.inf < low < high < math.inf:
        raise OvgpuError(f"value_range must run from low to high, not {value_range!r}")

    def level_of(values: Array) -> Array:
        return xp.clip((values - low) * levels / (high - low), 0, levels - 1).astype(np.uint8)

    if is_grey:
        table = level_of(xp.arange(256, dtype=np.float64))
        sums, histograms = _count(pixels, mask, table, levels, bool(per_plane))
        features = histogram_statistics(histograms)
    else:
        inside = xp.ones(pixels.shape, bool) if mask is None else mask
        values = xp.where(inside, pixels.astype(np.float64), 0)
        if not xp.isfinite(values).all():
            raise OvgpuError("the region holds NaN or infinite pixels: leave them out of the mask")
        table = xp.minimum(xp.arange(256), levels - 1).astype(np.uint8)
        sums, _ = _count(level_of(values), mask, table, levels, bool(per_plane))
        features = _sorted_statistics(values, inside, len(pixels) if per_plane else 1)

    by_direction = cooccurrence_features(sums) | run_length_features(sums)
    stacked = xp.stack(list(by_direction.values()))
    known = ~xp.isnan(stacked)
    averages = ratio(xp.where(known, stacked, 0).sum(-1), known.sum(-1))
    features.update(zip(by_direction, averages, strict=True))
    if per_plane:
        names = (f"{name}_{angle}" for name in by_direction for angle in ANGLES)
        by_angle = stacked.transpose(0, 2, 1).reshape(-1, len(pixels))
        features.update(zip(names, by_angle, strict=True))
    return features


def _as_stacks(pixels: Array, mask: Array | None) -> tuple[Array, Array | None]:
    xp = backend_of(pixels).xp
    pixels = xp.asarray(pixels)
    if pixels.ndim not in (2, 3) or not 0 < pixels.size < 2**31 or pixels.dtype.kind not in "biuf":
        raise OvgpuError(
            "pixels must be real numbers (plane, row, column) or (row, column), from 1 to 2**31 "
            f"of them, not {pixels.dtype} of shape {pixels.shape}"
        )
    shape = (-1, *pixels.shape[-2:])
    if mask is not None:
        mask = mask if backend_of(mask).is_gpu else xp.asarray(mask)
        if backend_of(mask) is not backend_of(pixels):
            raise OvgpuError("the mask is on the GPU and the pixels are not")
        if mask.shape != pixels.shape:
            raise OvgpuError(f"the mask's shape {mask.shape} is not the pixels' {pixels.shape}")
        mask = mask.astype(bool, copy=False).reshape(shape)
    return pixels.reshape(shape), mask


def _count(
    pixels: Array, mask: Array | None, level_of: Array, levels: int, per_plane: bool
) -> tuple[Marginals, Array]:
    backend = backend_of(pixels)
    plane_bytes = 4 * math.prod(table_shape(pixels.shape, levels, per_plane))
    step = (
        max(1, budget.TEXTURE_TABLE_BYTES[backend.device] // plane_bytes)
        if per_plane
        else len(pixels)
    )
    sums, histograms = [], []
    for start in range(0, len(pixels), step):
        batch = slice(start, start + step)
        region = None if mask is None else mask[batch]
        tables, counts = count_texture(pixels[batch], region, level_of, levels, per_plane=per_plane)
        sums.append(fold_tables(tables))
        histograms.append(counts)
    return Marginals(*backend.xp.concatenate(sums, axis=1)), backend.xp.concatenate(histograms)


def _sorted_statistics(values: Array, inside: Array, regions: int) -> dict[str, Array]:
    xp = backend_of(values).xp
    ordered = xp.sort(xp.where(inside, values, np.inf).reshape(regions, -1), axis=-1)
    counted = ordered < np.inf
    longest = max(1, int(counted.sum(-1).max()))
    ordered, counted = ordered[:, :longest], counted[:, :longest]
    return first_order(xp.where(counted, ordered, 0), counted.astype(np.float64))
