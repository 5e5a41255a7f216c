"""Synthetic scans of an ovary and its follicles."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ovgpu.errors import OvgpuError
from ovgpu.phantom.pelvis import paint_bowel, paint_tissue, paint_vessel
from ovgpu.phantom.scene import FLUID_LOSS, Scene, Shape
from ovgpu.phantom.shapes import Blob, random_axes, random_direction, turned_axes
from ovgpu.scan import Scan

MAX_FOLLICLES = 40
_PROPORTIONS = np.array([0.85, 0.9, 1.3])


@dataclass(frozen=True, eq=False)
class OvaryPhantom:
    """A scan and its truth. Entry ``i`` of each array describes the follicle labelled ``i + 1``."""

    scan: Scan
    mask: NDArray[np.bool_]
    """The ovary."""
    labels: NDArray[np.uint8]
    diameters_mm: NDArray[np.float64]
    """Of the sphere, or in an image the disc, of equal size."""
    axes_mm: NDArray[np.float64]
    """Longest first: three, or two in an image."""
    centres: NDArray[np.float64]
    """(plane, row, column) in pixels."""
    pco: NDArray[np.bool_]
    """True for the small follicles of an ovary made to look polycystic."""
    volume_ml: float | None

    @property
    def follicle_mask(self) -> NDArray[np.uint8]:
        """1 on PCO follicles and 2 on the others. Those that touch are parted by a voxel."""
        classes = np.array([0, *(2 - self.pco)], np.uint8)[self.labels]
        for axis in range(3):
            labels = self.labels.swapaxes(0, axis)
            classes.swapaxes(0, axis)[1:][(labels[1:] != labels[:-1]) & (labels[:-1] > 0)] = 0
        return classes


def ovary_phantom(
    seed: int,
    *,
    shape: Shape = (130, 256, 256),
    follicles: int | None = None,
    noise: float | None = None,
    gain: float | None = None,
) -> OvaryPhantom:
    """A field about 6 cm deep, sampled at ``shape``; one plane gives an image.

    ``noise`` scales the speckle and ``gain`` the brightness, 1 being usual. They and the number
    of ``follicles`` (0 to 40, or to 18 in an image) are drawn from the seed unless given.
    """
    if follicles is not None and not 0 <= follicles <= MAX_FOLLICLES:
        raise OvgpuError(f"an ovary phantom has 0 to {MAX_FOLLICLES} follicles, not {follicles}")
    rng = np.random.default_rng(seed)
    height = rng.uniform(56, 64)
    extent = (height * rng.uniform(0.72, 0.8), height, height * rng.uniform(1.12, 1.25))
    scene = Scene(rng, shape, extent)
    most = 18 if scene.flat else MAX_FOLLICLES
    drawn_count, drawn_noise, drawn_gain = rng.integers(most + 1), *rng.uniform(0.8, 1.2, 2)
    count = int(drawn_count) if follicles is None else follicles
    polycystic = count >= (10 if scene.flat else 20)

    diameters = np.clip(rng.lognormal(np.log(4.2 if polycystic else 5), 0.28, count), 2.2, 9.6)
    if count and rng.random() < (0.1 if polycystic else 0.3):
        diameters[0] = rng.uniform(12, 19)
    diameters = np.sort(diameters)[::-1]
    ovary, blobs = _pack(scene, diameters)

    paint_tissue(scene)
    paint_vessel(scene, ovary, rng.uniform(1.5, 3.5))
    for side in (-1, 1):
        paint_bowel(scene, side)
    # The stroma of a polycystic ovary tends to be brighter.
    stroma = rng.normal(0.4 if polycystic else 0.31, 0.03) * np.exp(0.1 * scene.clouds(3))
    scene.paint(ovary, stroma, 0.012, wall=(1.0, 0.33), edge_mm=1.2)
    _paint_decoys(scene, ovary)
    labels = np.zeros(shape, np.uint8)
    pco = polycystic & (diameters <= 9)
    for number, blob in enumerate(blobs, 1):
        # An invented sign, so that a texture classifier has something to learn.
        echo = rng.uniform(0, 0.03) if pco[number - 1] else rng.uniform(0.015, 0.07)
        scene.paint(blob, echo, FLUID_LOSS)
        box, depth = blob.depth(scene.grid)
        labels[box][depth > 0] = number
    scan = scene.scan(
        noise=float(drawn_noise) if noise is None else noise,
        gain=float(drawn_gain) if gain is None else gain,
    )

    radii = np.array([blob.radii for blob in blobs]).reshape(count, 3)[:, int(scene.flat) :]
    first = [axis.flat[0] for axis in scene.grid]
    centres = (np.array([blob.centre for blob in blobs]).reshape(count, 3) - first) / scene.spacing
    return OvaryPhantom(
        scan,
        ovary.contains(scene.grid),
        labels,
        diameters,
        -2 * np.sort(-radii, axis=1),
        centres,
        pco,
        None if scene.flat else ovary.volume_ml(),
    )


def _pack(scene: Scene, diameters: NDArray[np.float64]) -> tuple[Blob, list[Blob]]:
    """An ovary and its follicles. The ovary grows until they all fit."""
    rng, power = scene.rng, 2 if scene.flat else 3
    centre = scene.point(rng.uniform(0.46, 0.52), rng.uniform(-0.12, 0.12), rng.uniform(-2, 2))
    axes = turned_axes(rng.uniform(-0.5, 0.5), 0 if scene.flat else rng.uniform(-0.3, 0.3))
    proportions = _PROPORTIONS * rng.uniform(0.93, 1.07, 3)
    size = (rng.uniform(9, 11.5) ** power + 1.6 * np.sum((diameters / 2) ** power)) ** (1 / power)
    while True:
        ovary = Blob(centre, size * proportions, axes)
        placed: list[Blob] = []
        for diameter in diameters:
            blob = _place(rng, ovary, placed, diameter, flat=scene.flat)
            if blob is None:
                break
            placed.append(blob)
        else:
            return ovary, placed
        size *= 1.04


def _place(
    rng: np.random.Generator, ovary: Blob, placed: list[Blob], diameter: float, *, flat: bool
) -> Blob | None:
    """A follicle inside the ovary that overlaps no other, and sometimes touches one."""
    stretch = rng.uniform(-0.22, 0.22, 3) * (rng.random() < 0.5)
    stretch -= stretch[int(flat) :].mean()
    radii, axes = diameter / 2 * np.exp(stretch), random_axes(rng, flat=flat)
    shape = Blob(ovary.centre, radii, axes)
    room = ovary.radii - radii.max() - 1
    touching = placed and rng.random() < 0.3
    for attempt in range(200 if room.min() > 0 else 0):
        direction = random_direction(rng, flat=flat)
        if touching and attempt < 50:
            other = placed[rng.integers(len(placed))]
            reach = other.radius_towards(direction) + shape.radius_towards(direction)
            centre = other.centre + reach * direction
        else:
            other = None
            centre = ovary.centre + (direction * room * rng.random() ** 0.25) @ ovary.axes
        if np.linalg.norm(ovary.axes @ (centre - ovary.centre) / room) > 1:
            continue
        blob = Blob(centre, radii, axes)
        if all(_gap(blob, neighbour) > 0.5 for neighbour in placed if neighbour is not other):
            return blob
    return None


def _gap(a: Blob, b: Blob) -> float:
    """Between two surfaces, along the line of their centres."""
    line = b.centre - a.centre
    length = float(np.linalg.norm(line))
    return length - a.radius_towards(line / length) - b.radius_towards(line / length)


def _paint_decoys(scene: Scene, ovary: Blob) -> None:
    """A thin vessel beside the ovary, and a narrow shadow that often crosses it."""
    rng = scene.rng
    paint_vessel(scene, ovary, rng.uniform(1, 1.8))
    angle = rng.uniform(-0.6, 0.6)
    centre = scene.point(rng.uniform(0.18, 0.22), angle, rng.uniform(-8, 8))
    speck = Blob.of(centre, (1.2, 0.6, 0.9), turned_axes(-angle))
    scene.paint(speck, 0.9, rng.uniform(0.6, 1.2))
