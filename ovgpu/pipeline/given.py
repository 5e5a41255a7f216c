"""Make sense of a given mask: its lesions, its specks, and the planes that it was drawn on."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ovgpu.errors import OvgpuError
from ovgpu.io import spool
from ovgpu.io.formats.scanfile import split
from ovgpu.planes import is_sparse
from ovgpu.scan import Box, Kind

_MOST_LESIONS = 32
_SPECK_PIXELS = 16
_SPECK_SHARE = 0.1
"""An object is a speck if its equivalent diameter is under this share of the largest's."""


class Lesions(NamedTuple):
    """All on the file's grid."""

    labels: NDArray[np.uint8]
    """Numbers them from 1, the largest first."""
    boxes: list[Box]
    drawn_along: int | None = None
    """For a volume's mask that outlines single planes, the axis across those."""
    notes: tuple[str, ...] = ()


def refuse_inverted(mask: NDArray[np.bool_]) -> None:
    """No lesion or ovary reaches every corner of its scan. A mask of everything is not inverted."""
    corners: Any = mask[:, [0, 0, -1, -1], [0, -1, 0, -1]].all(axis=1)
    if corners.any():
        drawn = np.flatnonzero(_profiles(mask)[0])
        if corners[drawn].all() and not all(mask[plane].all() for plane in drawn):
            raise OvgpuError(
                "the mask covers every corner of the scan, so it is inverted. "
                "Save it with 0, or black, outside the outline."
            )
    spool.release(mask)


def as_one_region(mask: NDArray[np.bool_], kind: Kind) -> Lesions:
    """The whole mask, whatever its pieces."""
    profiles = _profiles(mask)
    if not profiles[0].any():
        return Lesions(mask.view(np.uint8), [])
    box = tuple(slice(int(p.argmax()), len(p) - int(p[::-1].argmax())) for p in profiles)
    sparse = (axis for axis in range(3) if kind == "volume" and is_sparse(profiles[axis]))
    return Lesions(mask.view(np.uint8), [box], next(sparse, None))


def find_lesions(mask: NDArray[np.bool_], kind: Kind) -> Lesions:
    """Each connected object but the specks. Objects that touch at a corner are one."""
    whole = as_one_region(mask, kind)
    if not whole.boxes:
        return whole
    (box,) = whole.boxes
    if mask[box].shape == mask.shape and all(plane.all() for plane in mask):
        return whole._replace(notes=("the mask covers the whole scan",))
    solid = kind == "volume" and whole.drawn_along is None and len(mask) > 1
    # On single planes or frames, outlines that lie over each other are of one lesion.
    drawn: Any = mask[box] if solid else mask[box].any(axis=whole.drawn_along or 0, keepdims=True)
    objects, count = _label(drawn, bridge=solid)
    spool.release(mask)
    if count == 1:
        return whole

    sizes = np.bincount(objects[drawn])
    least = max(_SPECK_PIXELS, sizes.max() * _SPECK_SHARE ** (3 if solid else 2))
    kept = np.argsort(-sizes, kind="stable")[: max(1, np.count_nonzero(sizes >= least))]
    if len(kept) > _MOST_LESIONS:
        raise OvgpuError(
            f"the mask holds {len(kept)} separate objects, over the limit of {_MOST_LESIONS} "
            "lesions. Outline each lesion as one piece."
        )
    numbers = np.zeros(count + 1, np.uint8)
    numbers[kept] = np.arange(1, len(kept) + 1)
    labels = spool.allocate(mask.shape, np.uint8)
    np.multiply(mask[box], numbers[objects], out=labels[box])
    boxes = [
        tuple(
            slice(at.start + own.start, at.start + own.stop)
            for at, own in zip(box, found, strict=True)
        )
        for found in ndimage.find_objects(labels[box])
    ]
    specks = count - len(kept)
    note = (
        f"{specks} speck{'s' * (specks > 1)} of the mask {'were' if specks > 1 else 'was'} left out"
    )
    return Lesions(labels, boxes, whole.drawn_along, (note,) * bool(specks))


def _profiles(mask: NDArray[np.bool_]) -> list[Any]:
    """Which planes, rows and columns hold some of the mask."""
    planes, shadow = [], np.zeros(mask.shape[1:], bool)
    for part in split(mask):
        planes.append(part.reshape(len(part), -1).any(axis=1))
        shadow |= part.any(axis=0)
        spool.release(mask)
    return [np.concatenate(planes), shadow.any(axis=1), shadow.any(axis=0)]


def _label(mask: NDArray[np.bool_], *, bridge: bool) -> tuple[NDArray[Any], int]:
    """With ``bridge``, one plane that was skipped while drawing does not cut an object in two."""
    for axis, drawn in enumerate(_profiles(mask) if bridge else ()):
        skipped = 1 + np.flatnonzero(drawn[:-2] & ~drawn[1:-1] & drawn[2:])
        if skipped.size:
            mask = mask.copy()
            planes = mask.swapaxes(0, axis)
            planes[skipped] = planes[skipped - 1] & planes[skipped + 1]
    return ndimage.label(mask, np.ones((3, 3, 3), bool))
