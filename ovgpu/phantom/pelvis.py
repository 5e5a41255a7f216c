"""What surrounds an ovary: layered tissue, and dark things that are neither cyst nor follicle."""

import numpy as np

from ovgpu.phantom.scene import FLUID_LOSS, Scene
from ovgpu.phantom.shapes import Blob, Grid, random_axes, turned_axes


def paint_tissue(scene: Scene) -> None:
    """Patchy tissue with bright fascia, which fades with depth, and the probe's own echo."""
    rng, height = scene.rng, scene.height
    patches, streaks = scene.clouds(0.14 * height), scene.clouds(0.022 * height, stretch=3)
    fascia = np.maximum(1 - np.abs(4 * patches + 0.6 * streaks - 2.5), 0)
    scene.echo[:] = 0.42 * np.exp(0.2 * patches + 0.17 * streaks) + 0.25 * fascia
    deepening = 0.1 + 2 * scene.ranges[:, None] / height
    scene.loss[:] = rng.uniform(0.9, 1.3) / height * (deepening + scene.clouds(0.1 * height))
    below = (scene.ranges - scene.ranges[0])[:, None] / height
    scene.echo += 0.7 * np.exp(-below / 0.008) - 0.22 * np.exp(-(((below - 0.025) / 0.015) ** 2))
    np.maximum(scene.echo, 0.05, out=scene.echo)


def paint_vessel(scene: Scene, beside: Blob, radius_mm: float) -> None:
    """A vessel that passes below ``beside``, along the planes or obliquely through them."""
    rng = scene.rng
    axes = turned_axes(rng.uniform(-0.6, 0.6), 0 if scene.flat else rng.uniform(-0.7, 0.7))
    clear = np.linalg.norm(beside.radii * (beside.axes @ axes[1])) * (1 + 1.5 * beside.lobes)
    centre = beside.centre + axes[1] * (clear + radius_mm + rng.uniform(2, 5))
    tube = Blob.of(centre, (radius_mm, radius_mm, 2 * scene.height), axes)
    across, down, right = scene.beams
    sag = rng.uniform(0.3, 1) / scene.height * (right - float(centre[2])) ** 2
    bent = Grid(across, down - sag, right)
    echo = rng.uniform(0.03, 0.1)
    scene.paint(tube, echo, FLUID_LOSS / 3, wall=(0.8, 0.35), edge_mm=0.8, grid=bent)


def paint_bowel(scene: Scene, side: int) -> None:
    """A dark loop of bowel at one side of the fan, and gas whose shadow runs to the bottom."""
    rng, height = scene.rng, scene.height
    across = rng.uniform(-0.25, 0.25) * scene.thickness
    centre = scene.point(rng.uniform(0.45, 0.7), side * rng.uniform(0.85, 1.1), across)
    radii = height * rng.uniform(0.07, 0.12) * np.array([3, 1, 1.8])
    loop = Blob.of(centre, radii, random_axes(rng, flat=True), lobes=0.15)
    scene.paint(loop, rng.uniform(0.08, 0.16), edge_mm=0.06 * height)

    angle = side * rng.uniform(0.62, 0.95)
    radii = height * np.array([rng.uniform(0.2, 0.5), 0.015, rng.uniform(0.04, 0.07)])
    gas = Blob.of(scene.point(rng.uniform(0.35, 0.5), angle, across), radii, turned_axes(-angle))
    scene.paint(gas, 0.95, rng.uniform(20, 45) / height, edge_mm=0.015 * height)
