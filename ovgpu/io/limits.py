"""The largest inputs accepted. Each is checked from a header, before anything is allocated."""

from math import prod

from ovgpu.errors import OvgpuError

PLANE_PIXELS = 8192 * 8192
PLANES = 30_000
VOLUME_VOXELS = 1024**3
CINE_VOXELS = 16 * 1024**3
MANIFEST_ROWS = 1_000_000
MANIFEST_BYTES = 512 * 1024**2
MODEL_BYTES = 1024**3


def check_size(shape: tuple[int, ...], *, cine: bool = False) -> None:
    """Refuse a ``(plane, row, column)`` shape that is empty or past a limit."""
    size = " x ".join(map(str, shape))
    if min(shape) < 1:
        raise OvgpuError(f"it holds no pixels ({size}). Export it again.")
    for count, limit, unit in (
        (prod(shape[1:]), PLANE_PIXELS, "pixels a plane"),
        (shape[0], PLANES, "planes or frames"),
        (prod(shape), CINE_VOXELS if cine else VOLUME_VOXELS, "voxels"),
    ):
        if count > limit:
            raise OvgpuError(
                f"its header claims {size} pixels, over the limit of {limit:,} {unit}. "
                "If the file is not damaged, crop or split it."
            )
