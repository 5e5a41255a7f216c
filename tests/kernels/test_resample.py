import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.transform import resize

from ovgpu.backend import to_host
from ovgpu.kernels.resample import resample
from tests.support.strategies import stacks


@given(stacks(), st.integers(1, 3), st.integers(0, 2))
def test_whole_pixel_cells_are_block_means_of_usable_pixels(stack, factor, margin):
    pixels, usable = stack
    usable = np.ones(pixels.shape, bool) if usable is None else usable
    planes, rows, columns = pixels.shape
    shape = (-(-(rows + margin) // factor), -(-(columns + margin) // factor))
    box = [-margin, -margin, shape[0] * factor, shape[1] * factor]

    def block_sums(stack):
        padded = np.zeros((planes, *box[2:]))
        padded[:, margin : margin + rows, margin : margin + columns] = stack
        return padded.reshape(planes, shape[0], factor, shape[1], factor).sum(axis=(2, 4))

    got = resample(pixels, usable, pixels > 99, np.tile(box, (planes, 1)), shape)

    grey = block_sums(pixels * usable) / np.maximum(block_sums(usable), 1)
    shares = [255 * block_sums(flags) / factor**2 for flags in (usable, pixels > 99)]
    np.testing.assert_array_equal(got, np.floor(np.array([grey, *shares]) + 0.5))


def test_enlarging_is_bilinear():
    pixels = np.random.default_rng(0).integers(0, 256, (1, 5, 7), dtype=np.uint8)
    everywhere = np.ones(pixels.shape, bool)
    got = resample(pixels, everywhere, everywhere, np.array([[0, 0, 5, 7]]), (20, 14))[0, 0]
    expected = resize(pixels[0], (20, 14), order=1, mode="edge", preserve_range=True)
    np.testing.assert_allclose(got, expected, atol=0.501)


@pytest.mark.parametrize("gpu", ["address", "thread"], indirect=True)
def test_cuda_kernel_gives_the_cpu_cells(gpu):
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 256, (4, 33, 47), dtype=np.uint8)
    boxes = np.array([[-9.3, -4.1, 70, 80], [3.2, 5, 4.5, 6], [40, 60, 9, 9], [-20, -20, 9, 9]])
    inputs = (pixels, pixels > 30, rng.random(pixels.shape) < 0.5, boxes)
    got = resample(*map(gpu.xp.asarray, inputs), (13, 11))
    np.testing.assert_array_equal(to_host(got), resample(*inputs, (13, 11)))
