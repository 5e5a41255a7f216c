import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from ovgpu.preprocess.shapes import dilate, erode, fill_holes

STACKS = arrays(bool, array_shapes(min_dims=3, max_dims=3, max_side=9))


@given(STACKS, st.integers(1, 3))
def test_morphology_matches_scipy_within_planes(stack, radius):
    size = (1, 2 * radius + 1, 2 * radius + 1)
    np.testing.assert_array_equal(dilate(stack, radius), ndimage.maximum_filter(stack, size))
    np.testing.assert_array_equal(erode(stack, radius), ndimage.minimum_filter(stack, size))


@given(STACKS)
def test_holes_are_filled_in_each_plane(stack):
    np.testing.assert_array_equal(fill_holes(stack), [ndimage.binary_fill_holes(p) for p in stack])
