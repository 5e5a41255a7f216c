"""Tell what kinds of overlay a scan carries."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import grey_opening, maximum_filter

from ovgpu.preprocess.view import View
from ovgpu.scan import Scan

_PATCH = 0.02
"""The side of the smallest patch of Doppler colour, as a share of the picture's height."""
_LETTERING = 200


def find_overlays(scan: Scan, planes: NDArray[np.intp], view: View) -> list[NDArray[np.bool_]]:
    """Where there are calipers, Doppler colour and outer lettering."""
    rows, columns = scan.pixels.shape[1:]
    # Rulers and menus overlap the fan's edge in nearly every scan, and would drown the calipers.
    inner = np.zeros((rows, columns), bool)
    inner[rows // 10 : rows - rows // 10, columns // 8 : columns - columns // 8] = True
    marks = view.fan & ~view.clean & inner
    flow = np.zeros_like(marks)
    if scan.valid is not None:
        # Flow comes in patches; coloured calipers and letters are strokes.
        side = max(3, round(_PATCH * rows)) | 1
        flow = grey_opening(marks & ~scan.valid[planes], (1, side, side))
        marks &= ~maximum_filter(flow, (1, 3 * side, 3 * side))
    return [marks, flow, ~(view.fan & inner | view.clean) & (scan.pixels[planes] >= _LETTERING)]
