"""Tissue as a curved probe samples it, and the picture that a scanner makes of it.

Tissue is painted along the beams, as (plane, depth, beam). Attenuation is then a running sum,
and speckle comes out of scan conversion stretched into arcs, as in real scans.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ovgpu.errors import OvgpuError
from ovgpu.phantom.shapes import Blob, Floats, Grid
from ovgpu.scan import Scan

Shape = tuple[int, int, int]
Millimetres = tuple[float, float, float]

MAX_VOXELS = 2**27
"""Making a phantom takes about 30 bytes a voxel."""
FLUID_LOSS = -0.02
"""Fluid absorbs less than the scanner's depth gain makes up for, so what lies behind is bright."""


def check_shape(shape: Shape) -> None:
    if len(shape) != 3 or shape[0] < 1 or min(shape[1:]) < 8 or math.prod(shape) > MAX_VOXELS:
        raise OvgpuError(
            f"a phantom's shape is planes,rows,columns, with at least 1,8,8 and at most "
            f"{MAX_VOXELS:,} voxels in all, not {','.join(map(str, shape))}"
        )


class Scene:
    """A field ``extent_mm`` in size, whose origin is the middle of its top edge."""

    def __init__(self, rng: np.random.Generator, shape: Shape, extent_mm: Millimetres) -> None:
        check_shape(shape)
        self.rng, self.shape, self.flat = rng, shape, shape[0] == 1
        self.spacing = [round(e / n, 4) for e, n in zip(extent_mm, shape, strict=True)]
        self.thickness, self.height, self.width = extent_mm
        across, down, right = (
            ((np.arange(n) + 0.5 - n * start) * step).astype(np.float32)
            for n, step, start in zip(shape, self.spacing, (0.5, 0, 0.5), strict=True)
        )
        self.grid = Grid(across, *np.meshgrid(down, right, indexing="ij"))

        self.half_angle = math.radians(rng.uniform(62, 76))
        self.apex = -0.03 * self.height
        self.ranges = np.linspace(0.13, 1.01, max(8, int(0.8 * shape[1])), dtype="f4") * self.height
        self.angles = np.linspace(-1, 1, max(8, int(0.62 * shape[2])), dtype="f4") * self.half_angle
        below, aside = (np.outer(self.ranges, f(self.angles)) for f in (np.cos, np.sin))
        self.beams = Grid(across, below + self.apex, aside)

        size = (shape[0], *below.shape)
        self.echo = np.zeros(size, np.float32)
        """Brightness before attenuation, about 0.4 in soft tissue."""
        self.loss = np.zeros(size, np.float32)
        """Attenuation for each millimetre, beyond what the scanner's depth gain makes up for."""
        self.edge_mm = max(0.4, float(self.ranges[1] - self.ranges[0]))

    def point(self, share: float, angle: float, across: float = 0.0) -> Floats:
        """The place at ``share`` of the field's height from the apex, along the beam ``angle``."""
        reach = share * self.height
        down, right = reach * math.cos(angle) + self.apex, reach * math.sin(angle)
        return np.array([0.0 if self.flat else across, down, right])

    def clouds(self, size_mm: float, stretch: float = 1.0) -> Floats:
        """Smooth noise of unit variance that changes over ``size_mm`` along the beam, and over
        ``stretch`` times that across it."""
        lengths = (self.thickness / stretch, self.height, 1.3 * self.height / stretch)
        knots = [int(length / size_mm) + 3 for length in lengths]
        across, down, right = map(_spline, self.echo.shape, knots)
        noise = self.rng.standard_normal(knots, np.float32)
        return down @ np.tensordot(across, noise, 1) @ right.T

    def paint(
        self,
        blob: Blob,
        echo: float | Floats,
        loss: float | None = None,
        *,
        wall: tuple[float, float] | None = None,
        edge_mm: float = 0.0,
        within: Floats | None = None,
        grid: Grid | None = None,
    ) -> None:
        """Fill ``blob``. ``wall`` is the thickness and added echo of a layer around it, ``within``
        a weight for each sample that confines it, and ``grid`` warped beams that bend it."""
        edge = max(edge_mm, self.edge_mm)
        box, depth = blob.depth(grid or self.beams, edge + (wall[0] if wall else 0))
        if wall:
            cover = np.clip((depth + wall[0]) / edge + 0.5, 0, 1)
            self.echo[box] += cover * (wall[1] - 0.5 * self.echo[box])
        cover = np.clip(depth / edge + 0.5, 0, 1)
        if within is not None:
            cover *= within[box]
        self.echo[box] += cover * (np.broadcast_to(echo, self.echo.shape)[box] - self.echo[box])
        if loss is not None:
            self.loss[box] += cover * (loss - self.loss[box])

    def scan(self, *, noise: float, gain: float) -> Scan:
        """The picture. ``noise`` scales the speckle's contrast and ``gain`` the brightness."""
        step = float(self.ranges[1] - self.ranges[0])
        signal = np.cumsum(self.loss, axis=1) * -step
        # Beams are wide, so shadows have soft edges.
        spread = _spline(self.angles.size, 40)
        spread = spread @ spread.T
        signal = np.exp(signal @ (spread / spread.sum(0)))
        signal *= self.echo
        signal *= np.exp(-0.5 * (self.angles / self.half_angle) ** 4)
        signal += 0.02  # electronic noise and clutter, which is all that fluid shows
        signal *= self._speckle() ** (0.23 * noise)
        grey = 255 * np.tanh(1.25 * gain * signal)
        pixels = self._converter() @ grey.reshape(len(grey), -1).T
        pixels = (pixels + 0.5).astype(np.uint8).T.reshape(self.shape)
        plane, row, column = self.spacing
        if self.flat:
            return Scan(np.ascontiguousarray(pixels), "image", (None, row, column))
        return Scan(np.ascontiguousarray(pixels), "volume", (plane, row, column))

    def _speckle(self) -> Floats:
        """The power of random scatterers summed over the pulse, with a mean of 1."""
        planes, depths, beams = self.echo.shape
        # A sum of eight uniform numbers is normal enough, and small integers are quick.
        field = self.rng.integers(-15, 16, (2, planes + 1, depths + 1, beams + 1), np.int8)
        field = field[:, 1:] + field[:, :-1]
        field = field[:, :, 1:] + field[:, :, :-1]
        field = field[..., 1:] + field[..., :-1]
        real, imaginary = np.square(field, dtype=np.float32)
        return (real + imaginary + 20) / 1300

    def _converter(self) -> sparse.csr_array:
        """Bilinear weights from a plane's beam samples to its pixels; none outside the fan."""
        down, right = self.grid.down.ravel() - self.apex, self.grid.right.ravel()
        depths, beams = self.echo.shape[1:]
        depth = np.interp(np.hypot(down, right), self.ranges, np.arange(depths), -1, -1)
        beam = np.interp(np.arctan2(right, down), self.angles, np.arange(beams), -1, -1)
        (pixel,) = np.nonzero((depth >= 0) & (beam >= 0))
        i = np.minimum(depth[pixel].astype(int), depths - 2)
        j = np.minimum(beam[pixel].astype(int), beams - 2)
        u, v = depth[pixel] - i, beam[pixel] - j
        weights = np.stack([(1 - u) * (1 - v), (1 - u) * v, u * (1 - v), u * v], 1, dtype="f4")
        samples = (i * beams + j)[:, None] + [0, 1, beams, beams + 1]
        where = (np.repeat(pixel, 4), samples.ravel())
        return sparse.csr_array((weights.ravel(), where), shape=(down.size, depths * beams))


def _spline(samples: int, knots: int) -> NDArray[np.float32]:
    """Weights that spread ``knots`` values smoothly over ``samples`` and keep their variance."""
    weights = np.exp(-((np.linspace(0.5, knots - 1.5, samples)[:, None] - np.arange(knots)) ** 2))
    weights[weights < 1e-6] = 0  # subnormal numbers would slow the products down
    return (weights / np.linalg.norm(weights, axis=1, keepdims=True)).astype(np.float32)
