"""Encode a mask so that it overlays its scan's file."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.errors import OvgpuError
from ovgpu.io.geometry import turn
from ovgpu.io.scans import placement_of
from ovgpu.scan import Scan


def encode_mask(mask: NDArray[Any], scan: Scan) -> tuple[str, bytes]:
    """The suffix and content of a file for a mask or for labels. It holds no header text.

    An image's mask is a PNG of 0 and 255, so that any viewer shows it. Others are NIfTI of 0 and 1.
    Labels keep their values.
    """
    if mask.shape != scan.pixels.shape:
        raise OvgpuError(f"a mask of {mask.shape} does not fit a scan of {scan.pixels.shape}")
    placement = placement_of(scan)
    if mask.dtype == np.bool_:
        values = mask.view(np.uint8)
    else:
        values = mask.astype(np.min_scalar_type(int(mask.max())), copy=False)
    if scan.kind == "image":
        from ovgpu.io.formats.pictures import encode_png

        # Use the scan's EXIF orientation, so that both line up whether or not a viewer applies it.
        values = turn(values, placement.orientation, back=True)
        shown = values * 255 if mask.dtype == np.bool_ else values
        return ".png", encode_png(shown, orientation=placement.orientation)
    from ovgpu.io.formats.nifti import encode_nifti

    return ".nii.gz", encode_nifti(values, placement.affine, compress=True)
