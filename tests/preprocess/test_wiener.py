import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage, signal

from ovgpu.backend import to_host
from ovgpu.errors import OvgpuError
from ovgpu.preprocess.wiener import wiener


@given(
    arrays(np.uint8, array_shapes(min_dims=3, max_dims=3, max_side=14)), st.sampled_from([5, 11])
)
def test_each_plane_matches_scipy_given_its_own_noise(pixels, size):
    half = size // 2
    for plane, filtered in zip(pixels.astype(float), wiener(pixels, size), strict=True):
        mean, square = (ndimage.uniform_filter(plane**k, size, mode="nearest") for k in (1, 2))
        noise = max((square - mean**2).mean(), 1e-6)
        with np.errstate(all="ignore"):
            expected = signal.wiener(np.pad(plane, half, mode="edge"), size, noise)
        assert np.abs(filtered - expected[half:-half, half:-half]).max() < 0.51


@pytest.mark.parametrize("size", [0, 4, 13])
def test_an_even_or_huge_window_is_refused(size):
    with pytest.raises(OvgpuError, match="odd number"):
        wiener(np.zeros((1, 8, 8), np.uint8), size)


@pytest.mark.parametrize("gpu", ["address", "thread"], indirect=True)
def test_the_gpu_gives_the_same_pixels(gpu):
    pixels = np.random.default_rng(0).integers(0, 256, (3, 11, 13), np.uint8)
    pixels[1] = 255
    np.testing.assert_array_equal(to_host(wiener(gpu.xp.asarray(pixels))), wiener(pixels))
