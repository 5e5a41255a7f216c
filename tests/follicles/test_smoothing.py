import numpy as np
import pytest
from scipy import ndimage

from ovgpu.follicles.smoothing import Level

SPACING = np.array([0.5, 0.2, 0.25])


@pytest.mark.parametrize("flat", [False, True])
def test_blurring_is_scipys_gaussian_read_at_the_new_step(flat):
    values = np.random.default_rng(0).integers(0, 256, (40, 170, 141), np.uint8)
    level = Level(values, SPACING, flat).blurred(1.0, 1.0)
    expected = ndimage.gaussian_filter(values * 1.0, (not flat, 1, 1) / SPACING)
    expected = expected[:: 1 if flat else 2, ::5, ::4]
    assert level.values.shape == expected.shape
    inner = np.s_[4:-4, 4:-4, 4:-4]  # the two treat the border differently
    assert level.values[inner] == pytest.approx(expected[inner], abs=0.2)


def test_samples_are_interpolated_and_black_beyond_the_stack():
    level = Level(np.arange(8, dtype=np.float32).reshape(2, 2, 2) + 1, SPACING, flat=False)
    points = np.array([[0.25, 0.1, 0.125], [0, 0, 0.25], [0, -1, 0]], np.float32)
    assert level.sample(points.T) == pytest.approx([4.5, 2, 0])
