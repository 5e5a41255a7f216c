"""Read a mask onto its scan's grid."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.errors import OvgpuError
from ovgpu.io import spool
from ovgpu.io.files import PathLike, reading
from ovgpu.io.formats.scanfile import split
from ovgpu.io.formats.source import open_scan_file
from ovgpu.io.geometry import onto_grid
from ovgpu.io.limits import check_size
from ovgpu.io.masks.labels import to_labels
from ovgpu.io.scans import placement_of
from ovgpu.scan import Scan


def read_labels(path: PathLike, scan: Scan) -> NDArray[np.integer[Any]]:
    """Whole numbers ``(plane, row, column)``: 0 outside, and a value of its own for each object."""
    path = Path(path)
    with reading(path):
        file = open_scan_file(path)
        check_size(file.shape, cine=scan.kind == "cine")

        def onto_scan(values: NDArray[Any]) -> NDArray[Any]:
            own = file.geometry.placement
            return onto_grid(values, own, scan.pixels.shape, placement_of(scan))

        onto_scan(np.broadcast_to(False, file.shape))  # Check the grid before decoding.
        return np.ascontiguousarray(onto_scan(to_labels(file)))


def read_mask(path: PathLike, scan: Scan, *, merge: bool = False) -> NDArray[np.bool_]:
    """True on the file's one object, ``(plane, row, column)``; with ``merge``, on all of them."""
    labels = read_labels(path, scan)
    mask = spool.allocate(labels.shape, np.bool_)
    objects: set[int] = set()
    for source, target in zip(split(labels), split(mask), strict=True):
        np.not_equal(source, 0, out=target)
        objects.update(() if merge else _objects(source, target))
        spool.release(labels)
        spool.release(mask)
    if len(objects) > 1:
        raise OvgpuError(
            f"{path}: the mask holds {len(objects)} labels, such as {min(objects)} and "
            f"{max(objects)}, and a case is one lesion. Save each lesion as a mask of its own, "
            "with a row of its own in the manifest."
        )
    return mask


def _objects(labels: NDArray[Any], marked: NDArray[np.bool_]) -> list[int]:
    """The values that fill an area. One that only lines an edge is a soft border, not an object."""
    top = int(labels.max())
    if top <= 1 or np.count_nonzero(labels == top) == np.count_nonzero(marked):
        return [top] if top else []
    centre = labels[:, 1:-1, 1:-1]
    level = (centre == labels[:, :-2, 1:-1]) & (centre == labels[:, 2:, 1:-1])
    level &= (centre == labels[:, 1:-1, :-2]) & (centre == labels[:, 1:-1, 2:])
    return np.unique(centre[level & (centre != 0)]).tolist()
