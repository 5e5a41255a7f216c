import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.transform import resize

from ovgpu.backend import to_host
from ovgpu.kernels.cells import outline_cells, summarise_cells


@given(st.integers(0, 99), st.integers(1, 6), st.integers(1, 6))
def test_cells_hold_the_statistics_of_their_kept_pixels(seed, height, width):
    random = np.random.default_rng(seed)
    values = random.integers(0, 256, (2, 3 * height, 5 * width), np.uint8)
    keep = random.random(values.shape) < 0.6
    blocks = np.ma.array(values, mask=~keep).reshape(2, 3, height, 5, width)
    cells = summarise_cells(values, keep, (3, 5))
    np.testing.assert_allclose(cells.share, 255 * blocks.count((2, 4)) / (height * width), atol=1)
    np.testing.assert_allclose(cells.mean, blocks.mean((2, 4)).filled(0), atol=0.5)
    np.testing.assert_allclose(
        cells.spread, (4 * blocks.std((2, 4)).filled(0)).clip(0, 255), atol=1
    )


def test_a_plane_smaller_than_the_grid_repeats_its_pixels():
    values = np.array([[[10, 20]]], np.uint8)
    assert summarise_cells(values, values > 0, (2, 3)).mean.tolist() == [[[10, 20, 20]] * 2]


@given(st.integers(0, 99), st.integers(3, 50), st.integers(3, 50))
def test_the_outline_follows_bilinear_interpolation(seed, rows, columns):
    random = np.random.default_rng(seed)
    levels = (255 * random.random((2, 7, 5)) ** 4).astype(np.uint8)
    within = random.random((2, rows, columns)) < 0.9
    smooth = resize(levels.astype(float), within.shape, order=1, mode="edge", anti_aliasing=False)
    clear = abs(smooth - 127.5) > 2  # positions are rounded to 256ths of a cell
    expected = within & (smooth > 127.5)
    np.testing.assert_array_equal(outline_cells(levels, within)[clear], expected[clear])


@pytest.mark.parametrize("gpu", ["address", "thread"], indirect=True)
@pytest.mark.parametrize("shape", [(2, 37, 23), (1, 3, 2)])
def test_the_gpu_gives_the_same_cells_and_outline(gpu, shape):
    values = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    keep = values % 3 > 0
    cells = summarise_cells(gpu.xp.asarray(values), gpu.xp.asarray(keep), (9, 8))
    expected = summarise_cells(values, keep, (9, 8))
    np.testing.assert_array_equal([to_host(part) for part in cells], expected)
    outline = outline_cells(cells.mean, gpu.xp.asarray(keep))
    np.testing.assert_array_equal(to_host(outline), outline_cells(expected.mean, keep))
