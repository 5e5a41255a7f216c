import numpy as np
import pytest
from skimage.segmentation import morphological_chan_vese

from ovgpu.backend import to_host
from ovgpu.kernels.contour import evolve_contour

RADIUS = np.hypot(*np.ogrid[-20:21, -25:22])[None]
EVERYWHERE = RADIUS >= 0


def disc(inside, outside):
    noise = np.random.default_rng(0).normal(0, 20, RADIUS.shape)
    return (np.where(RADIUS < 12, inside, outside) + noise).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("greys", [(40, 140), (200, 90)])
@pytest.mark.parametrize("start", [3, 16])
def test_the_contour_settles_where_scikit_images_does(greys, start):
    pixels = disc(*greys)
    mask = evolve_contour(pixels, start > RADIUS, EVERYWHERE, 30)
    expected = morphological_chan_vese(pixels[0], 30, RADIUS[0] < start)
    assert (mask != expected).sum() <= 4  # it keeps the order of its smoothing between calls
    assert (mask != (RADIUS < 12)).sum() < 15


def test_the_contour_stays_within_its_bounds_and_an_empty_plane_stays_empty():
    within = np.repeat(EVERYWHERE, 2, axis=0)
    within[:, :15] = False
    start = np.concatenate([RADIUS < 4, ~EVERYWHERE])
    mask = evolve_contour(np.repeat(disc(40, 140), 2, axis=0), start, within, 20)
    assert mask[0, 15:].sum() > 300
    assert not mask[0, :15].any()
    assert not mask[1].any()


@pytest.mark.parametrize("gpu", ["address", "thread"], indirect=True)
def test_the_gpu_gives_the_same_contour(gpu):
    pixels = np.concatenate([disc(40, 140), disc(200, 90), disc(0, 0)])
    start = np.concatenate([RADIUS < 9, RADIUS > 6, ~EVERYWHERE])
    stacks = pixels, start, pixels % 17 > 0
    mask = evolve_contour(*map(gpu.xp.asarray, stacks), 3)
    np.testing.assert_array_equal(to_host(mask), evolve_contour(*stacks, 3))
