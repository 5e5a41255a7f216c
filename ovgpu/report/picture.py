"""A small picture of a scan with its outline. It shows echoes, never the screen around them."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ovgpu.backend import CPU, Array, to_host
from ovgpu.features.regions import bounds, boxes_around
from ovgpu.kernels.resample import resample
from ovgpu.pipeline.slabs import Slabs
from ovgpu.preprocess.shapes import dilate

_HEIGHT, _WIDEST = 192, 320
_OUTLINE = (255, 200, 0)


def picture(slabs: Slabs, labels: Array, plane: int | None = None) -> bytes:
    """A JPEG of a plane, by default the middle one; for a volume, of three orthogonal sections.

    ``labels`` is a mask, or numbers each object. The sections cross in the plane's outline.
    """
    scan = slabs.scan
    plane = len(scan.pixels) // 2 if plane is None else plane
    ((_, pixels, view),) = slabs.walk(np.array([plane]))
    face = [to_host(stack) for stack in (pixels[0], labels[plane], view.clean[0], view.fan[0])]
    plane_mm, row_mm, column_mm = scan.spacing_mm
    row_mm, column_mm = (row_mm, column_mm) if row_mm and column_mm else (1, 1)
    sections = [(face, (row_mm, column_mm))]
    if scan.kind == "volume":
        row, column = bounds(face[1][None] != 0)[0][0].astype(int).tolist()
        side, top = [], []
        for planes, pixels, view in slabs.walk():
            stacks = pixels, slabs.take(labels, planes), view.clean, view.fan
            side.append([to_host(stack[:, :, column]) for stack in stacks])
            top.append([to_host(stack[:, row]) for stack in stacks])
        sections += [
            (
                [np.concatenate(parts).T for parts in zip(*side, strict=True)],
                (row_mm, plane_mm or row_mm),
            ),
            (
                [np.concatenate(parts) for parts in zip(*top, strict=True)],
                (plane_mm or row_mm, column_mm),
            ),
        ]
    tiles = np.concatenate([_tile(stacks, spacing) for stacks, spacing in sections], axis=1)
    content = io.BytesIO()
    Image.fromarray(tiles[:, :-4]).save(content, "JPEG", quality=70, subsampling=0)
    return content.getvalue()


def _tile(stacks: list[NDArray[Any]], spacing: tuple[float, float]) -> NDArray[np.uint8]:
    """One section, cropped to its fan and in true proportion, with a gap on its right."""
    pixels, labels, clean, fan = (stack[None] for stack in stacks)
    mask = labels != 0
    if labels.dtype != bool:  # part touching objects
        mask &= dilate(labels) == labels
    centre, size = bounds(fan | mask)
    height_mm, width_mm = size[0] * spacing
    zoom = min(_HEIGHT / height_mm, _WIDEST / width_mm)
    rows, columns = (max(1, round(zoom * side)) for side in (height_mm, width_mm))
    box = boxes_around(centre, size)
    grey, seen, inside = resample(pixels, clean, mask, box, (rows, columns))
    lit = resample(pixels, fan, fan, box, (rows, columns))[1] > 0
    if (hidden := lit & (seen == 0)).any():
        # Left black, erased letters could still be read. So they are filled from around them.
        light, weight = (CPU.ndimage.uniform_filter(a * 1.0, (1, 9, 9)) for a in (grey, seen > 0))
        grey[hidden] = (light[hidden] / np.maximum(weight[hidden], 0.01)).clip(0, 255)

    tile = np.zeros((_HEIGHT, columns + 4, 3), np.uint8)
    shown = tile[(_HEIGHT - rows) // 2 :][:rows, :columns]
    shown[...] = grey[0, :, :, None]
    shown[(dilate(inside > 127) & (inside <= 127))[0]] = _OUTLINE
    return tile
