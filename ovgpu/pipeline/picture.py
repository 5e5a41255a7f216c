"""A small picture of each scan with its outline. It shows echoes, never the screen around them.

The device shrinks the sections to tiles, and the host only makes a JPEG of them.
"""

import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ovgpu.backend import Array, backend_of
from ovgpu.features.regions import bounds, boxes_around
from ovgpu.kernels.groups import Groups
from ovgpu.kernels.resample import resample
from ovgpu.pipeline.finding import Parcel
from ovgpu.pipeline.layers import Layers
from ovgpu.pipeline.wave import plane_spacing
from ovgpu.preprocess.lettering import fill_blocks, find_lettering
from ovgpu.preprocess.shapes import dilate
from ovgpu.scan import Scan
from ovgpu.segment.base import Point

_HEIGHT, _WIDEST, _GAP = 192, 320, 4
_BLOCK = 8
_OUTLINE = 255
"""The value of a tile's outline; grey stops one short of it."""
_PALETTE = bytes(np.arange(_OUTLINE).repeat(3).tolist()) + bytes((255, 200, 0))
_SHOWN = ("pixels", "mask", "clean", "fan")
_SECTIONS = ("face", "side", "top")


class Shot(NamedTuple):
    """One picture to take."""

    scan: Scan
    first: int
    """The row of its first plane in the layers."""
    centre: Point | None
    """The point to show; by default the scan's middle."""
    tiles: dict[str, NDArray[Any]]
    """Where its tiles are delivered."""


def draw_tiles(layers: Layers, shots: Sequence[Shot], parcel: Parcel) -> None:
    """The plane through each centre, and of a volume all three sections through it.

    The layer ``mask`` is a mask, or numbers each object.
    """
    points = np.array([s.centre or np.floor_divide(s.scan.pixels.shape, 2) for s in shots])
    scans = [shot.scan for shot in shots]
    steps = np.array([(s.spacing_mm[0] or plane_spacing(s)[0], *plane_spacing(s)) for s in scans])

    def send(name: str, stacks: Sequence[Array], spacing: Array, own: Sequence[Shot]) -> None:
        tiles, shapes = _tiles(*stacks, spacing=layers.backend.xp.asarray(spacing))
        parcel.add(name, tiles, [shot.tiles for shot in own])
        parcel.add(f"{name} shape", shapes, [shot.tiles for shot in own])

    for rows, faces in layers.walk(points[:, 0] + [shot.first for shot in shots], *_SHOWN):
        send("face", faces, steps[rows, 1:], shots[rows])
    if chosen := [index for index, scan in enumerate(scans) if scan.kind == "volume"]:
        volumes = [shots[index] for index in chosen]
        sides, tops = _sections(layers, volumes, points[chosen])
        send("side", sides, steps[chosen][:, [1, 0]], volumes)
        send("top", tops, steps[chosen][:, [0, 2]], volumes)


def encode_picture(*shots: dict[str, NDArray[Any]]) -> bytes:
    """A JPEG of the tiles of one case's shots, side by side."""
    tiles = [
        shot[name][0][*map(slice, shot[f"{name} shape"][0].tolist())]
        for shot in shots
        for name in _SECTIONS
        if name in shot
    ]
    canvas = np.zeros((_HEIGHT, sum(tile.shape[1] + _GAP for tile in tiles) - _GAP), np.uint8)
    left = 0
    for tile in tiles:
        (rows, columns), top = tile.shape, (_HEIGHT - len(tile)) // 2
        canvas[top : top + rows, left : left + columns] = tile
        left += columns + _GAP
    picture, content = Image.fromarray(canvas), io.BytesIO()
    picture.putpalette(_PALETTE)
    picture.convert("RGB").save(content, "JPEG", quality=70, subsampling=0)
    return content.getvalue()


def _sections(
    layers: Layers, shots: Sequence[Shot], points: NDArray[np.int64]
) -> tuple[list[Array], list[Array]]:
    """Cuts through each volume's point: ``(case, row, plane)`` and ``(case, plane, column)``."""
    xp = layers.backend.xp
    volumes = Groups([len(shot.scan.pixels) for shot in shots], layers.backend)
    wanted = np.concatenate([shot.first + np.arange(len(shot.scan.pixels)) for shot in shots])
    at = volumes.repeat(xp.asarray(points))
    slabs = []
    for rows, stacks in layers.walk(wanted, *_SHOWN):
        each, (_, row, column) = xp.arange(len(stacks[0])), at[rows].T
        slabs.append([s[each, :, column] for s in stacks] + [s[each, row] for s in stacks])
    planes, real = volumes.padded_rows()
    cuts = [
        xp.concatenate(lines).take(planes, axis=0) * real[:, :, None]
        for lines in zip(*slabs, strict=True)
    ]
    return [cut.swapaxes(1, 2) for cut in cuts[: len(_SHOWN)]], cuts[len(_SHOWN) :]


def _tiles(*stacks: Array, spacing: Array) -> tuple[Array, Array]:
    """Each section, cropped to its fan and in true proportion; and each tile's rows and columns."""
    xp = backend_of(spacing).xp
    pixels, mask, clean, fan = map(xp.ascontiguousarray, stacks)
    if mask.dtype != np.bool_:  # Part the objects that touch.
        mask = (mask != 0) & (dilate(mask) == mask)
    centre, size = bounds(fan | mask)
    size_mm = size * spacing
    zoom = xp.minimum(_HEIGHT / size_mm[:, :1], _WIDEST / size_mm[:, 1:])
    shapes = xp.maximum(xp.rint(zoom * size_mm), 1).astype(np.int32)
    box = boxes_around(centre, size)
    grey, seen, inside = resample(pixels, clean, mask, box, (_HEIGHT, _WIDEST), shapes)
    # Left black, erased letters could still be read. They get the mean echo of their block.
    blocks = (shapes + _BLOCK - 1) // _BLOCK
    box[:, 2:] *= _BLOCK * blocks / shapes
    coarse = _HEIGHT // _BLOCK, _WIDEST // _BLOCK
    paint, echoes, lit = resample(pixels, clean, fan, box, coarse, blocks)
    covered = find_lettering(pixels, fan, box, coarse, blocks)
    paint = fill_blocks(paint, echoes > 0, covered) * (lit >= xp.where(covered, 128, 255))
    paint, kept = (b.repeat(_BLOCK, axis=2)[:, :, None] for b in (paint, (~covered).view(np.uint8)))
    grey, seen = (tile.reshape(len(tile), -1, _BLOCK, _WIDEST) for tile in (grey, seen))
    grey = grey * kept + paint * (seen * kept == 0).view(np.uint8)
    grey, inside = grey.reshape(inside.shape), inside > 127
    outline = (dilate(inside) & ~inside).view(np.uint8) * np.uint8(_OUTLINE)
    return xp.maximum(xp.minimum(grey, _OUTLINE - 1), outline), shapes
