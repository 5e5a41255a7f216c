import numpy as np
import pytest
from hypothesis import given

from ovgpu.backend import to_host
from ovgpu.kernels.lbp import count_patterns
from tests.support.strategies import stacks

CLOCKWISE = ([0, 0, 0, 1, 2, 2, 2, 1], [0, 1, 2, 2, 2, 1, 0, 0])


def brute_force(pixels, mask):
    counts = np.zeros((len(pixels), 256), int)
    for plane, row, column in np.ndindex(pixels.shape):
        block = np.s_[plane, row : row + 3, column : column + 3]
        if mask[block].sum() == 9:
            counts[plane, (pixels[block][CLOCKWISE] > pixels[block][1, 1]) @ 2 ** np.arange(8)] += 1
    return counts


@given(stacks())
def test_cpu_body_equals_brute_force(stack):
    pixels, mask = stack
    mask = np.ones(pixels.shape, bool) if mask is None else mask
    np.testing.assert_array_equal(count_patterns(pixels, mask), brute_force(pixels, mask))


@pytest.mark.parametrize("gpu", ["address", "thread"], indirect=True)
@pytest.mark.parametrize("shape", [(3, 67, 129), (3, 2, 1)])
def test_cuda_kernel_counts_what_the_cpu_counts(gpu, shape):
    rng = np.random.default_rng(0)
    pixels, mask = rng.integers(0, 256, shape, dtype=np.uint8), rng.random(shape) < 0.95
    pixels[0], mask[0], mask[1] = 7, True, False
    got = count_patterns(gpu.xp.asarray(pixels), gpu.xp.asarray(mask))
    np.testing.assert_array_equal(to_host(got), count_patterns(pixels, mask))
