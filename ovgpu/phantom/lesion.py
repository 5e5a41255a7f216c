"""Synthetic scans of an ovarian cyst or tumour."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ovgpu.errors import OvgpuError
from ovgpu.phantom.pelvis import paint_bowel, paint_tissue, paint_vessel
from ovgpu.phantom.scene import FLUID_LOSS, Scene, Shape
from ovgpu.phantom.shapes import Blob, random_axes, random_direction
from ovgpu.scan import Scan

LABELS = ("benign", "malignant")


@dataclass(frozen=True, eq=False)
class Phantom:
    """A scan and its truth. Without a lesion the mask is empty and the rest is None."""

    scan: Scan
    mask: NDArray[np.bool_]
    label: str | None
    outline: Blob | None

    @property
    def volume_ml(self) -> float | None:
        """Of the solid itself, not of its voxels. None for an image."""
        return self.outline.volume_ml() if self.outline and self.scan.kind == "volume" else None

    @cached_property
    def diameters_mm(self) -> tuple[float, ...] | None:
        """Orthogonal caliper diameters, longest first: three, or two for an image."""
        return self.outline.calipers_mm(flat=self.scan.kind == "image") if self.outline else None


def lesion_phantom(
    seed: int,
    *,
    shape: Shape = (130, 256, 256),
    lesion: bool = True,
    label: str | None = None,
    noise: float | None = None,
    gain: float | None = None,
) -> Phantom:
    """A field about 7 cm deep, sampled at ``shape``; one plane gives an image.

    ``noise`` scales the speckle and ``gain`` the brightness, 1 being usual. They and ``label``
    are drawn from the seed unless given.
    """
    if label not in (None, *LABELS):
        raise OvgpuError(f"a lesion phantom is benign or malignant, not {label!r}")
    rng = np.random.default_rng(seed)
    height = rng.uniform(62, 78)
    extent = (height * rng.uniform(0.85, 0.95), height, height * rng.uniform(1.12, 1.25))
    scene = Scene(rng, shape, extent)
    drawn_label, drawn_noise, drawn_gain = LABELS[rng.integers(2)], *rng.uniform(0.8, 1.2, 2)
    label = label or drawn_label
    # One number drives every sign of malignancy, and the two classes' ranges of it overlap.
    severity = float(np.clip(rng.normal(0.72 if label == "malignant" else 0.25, 0.17), 0, 1))

    centre = scene.point(rng.uniform(0.44, 0.56), *rng.uniform(-1, 1, 2) * (0.27, 0.07 * height))
    radii = height * rng.uniform(0.17, 0.24) * rng.uniform(0.8, 1.12, 3)
    outline = Blob(centre, radii, random_axes(rng, flat=scene.flat), 0.01 + 0.07 * severity)

    paint_tissue(scene)
    paint_vessel(scene, outline, rng.uniform(2, 4))
    for side in (-1, 1):
        paint_bowel(scene, side)
    if lesion:
        _paint_lesion(scene, outline, severity)
    scan = scene.scan(
        noise=float(drawn_noise) if noise is None else noise,
        gain=float(drawn_gain) if gain is None else gain,
    )
    if not lesion:
        return Phantom(scan, np.zeros(shape, bool), None, None)
    return Phantom(scan, outline.contains(scene.grid), label, outline)


def _paint_lesion(scene: Scene, outline: Blob, severity: float) -> None:
    """Fluid in a capsule, then septa and solid parts, more and thicker with ``severity``."""
    rng, size = scene.rng, float(outline.radii.mean())
    turbid = rng.random() < 0.25 + 0.4 * severity
    fluid = rng.uniform(0.04, 0.11) if turbid else rng.uniform(0, 0.02)
    capsule = (rng.uniform(0.9, 1.6), rng.uniform(0.32, 0.45))
    scene.paint(outline, fluid, FLUID_LOSS * rng.uniform(0.2, 0.5), wall=capsule, edge_mm=0.7)

    inside = outline.contains(scene.beams).astype(np.float32)
    for _ in range(rng.binomial(3, 0.1 + 0.6 * severity)):
        # A septum is the part of a large sphere's wall that lies inside the lesion.
        direction, radius = random_direction(rng, flat=scene.flat), size * rng.uniform(1, 2)
        centre = outline.centre + direction * (radius + size * rng.uniform(-0.4, 0.5))
        box, depth = Blob.of(centre, [radius] * 3, np.eye(3)).depth(scene.beams, 3)
        half = 0.15 + 0.7 * severity * rng.uniform(0.5, 1)
        cover = np.clip((half - np.abs(depth)) / scene.edge_mm + 0.5, 0, 1) * inside[box]
        scene.echo[box] += cover * (0.38 - scene.echo[box])

    solid = rng.uniform(0.25, 0.36) * np.exp(0.25 * scene.clouds(0.2 * size))
    for _ in range(rng.binomial(5, max(0.0, severity - 0.25))):
        direction = random_direction(rng, flat=scene.flat)
        centre = outline.centre + 0.8 * direction * outline.radius_towards(direction)
        radii = size * (0.2 + 0.35 * severity) * rng.uniform(0.6, 1.2, 3)
        part = Blob(centre, radii, random_axes(rng, flat=scene.flat), lobes=0.15)
        scene.paint(part, solid, 0.005, within=inside)
