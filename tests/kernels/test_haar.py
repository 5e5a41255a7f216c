import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from ovgpu.backend import to_host
from ovgpu.kernels.haar import Stumps, run_stumps
from ovgpu.segment.viola_jones import HAAR_KINDS, haar_corners


def problem(seed, shape):
    """Two stages that use all five kinds of feature, and their result by plain correlation."""
    random = np.random.default_rng(seed)
    planes = random.choice(np.array([0, 200, 255], np.uint8), shape)
    within = random.random(shape) < 0.9
    corners, splits, votes = [], [], []
    for kind in HAAR_KINDS:
        size = random.integers(1, 11 // np.array(np.shape(kind)) + 1)
        weights = np.kron(kind, np.ones(size, int))
        top, left = random.integers(0, 12 - np.array(weights.shape))
        window = np.zeros((1, 11, 11), int)
        window[0, top : top + len(weights), left : left + weights.shape[1]] = weights
        threshold, vote = random.integers(-99, 99, 2)
        votes.append(
            vote * (ndimage.correlate(planes.astype(int), window, mode="nearest") > threshold)
        )
        corners.append(haar_corners(kind, top, left, *size))
        splits.append((threshold, vote))
    tables = corners, splits, [(2, -10), (5, 5)]
    expected = within & (sum(votes[:2]) >= -10) & (sum(votes[2:]) >= 5)
    return planes, within, Stumps(*(np.array(table, np.int16) for table in tables)), expected


@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 40))
def test_stumps_vote_as_their_rectangles_say(seed, rows, columns):
    planes, within, stumps, expected = problem(seed, (2, rows, columns))
    np.testing.assert_array_equal(run_stumps(planes, within, stumps, 11), expected)


@pytest.mark.parametrize("gpu", ["address", "thread"], indirect=True)
def test_the_gpu_passes_the_same_pixels(gpu):
    planes, within, stumps, expected = problem(1, (2, 19, 27))
    assert 0 < expected.mean() < 0.8
    passed = run_stumps(gpu.xp.asarray(planes), gpu.xp.asarray(within), stumps, 11)
    np.testing.assert_array_equal(to_host(passed), expected)
