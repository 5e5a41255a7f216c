import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from ovgpu.backend import to_host
from ovgpu.kernels.cascade import (
    DEPTH,
    LOGIT,
    MAXIMUM,
    MEAN,
    MINIMUM,
    REACH,
    Trees,
    apply_windows,
    run_trees,
    steps,
)

SIDE = 12


def problem(seed, trees):
    """Two random maps, three windows on them, and trees; and what plain indexing makes of them."""
    random = np.random.default_rng(seed)
    maps = np.zeros((2, 6, SIDE, SIDE), np.uint8)
    maps[:, :2] = random.integers(0, 256, (2, 2, SIDE, SIDE))
    maps[:, 0] *= random.random((2, SIDE, SIDE)) < random.random()
    bank = np.pad(maps, ((0, 0), (0, 0), (REACH, 0), (REACH, 0)))

    def places(maps, *shape):
        offsets = random.normal(0, random.choice([1, 9]), (*shape, 2)).astype(int)
        return np.concatenate(
            [random.integers(maps, size=(*shape, 1)), offsets.clip(-REACH, REACH)], -1
        )

    def read(index, row, column):
        padded = np.pad(maps[:, index].astype(int), ((0, 0), (REACH, REACH), (REACH, REACH)))
        return padded[:, REACH + row :, REACH + column :][:, :SIDE, :SIDE]

    windows = []
    for target, operation, combine in (
        (2, MEAN, np.mean),
        (3, MAXIMUM, np.max),
        (4, MINIMUM, np.min),
    ):
        taps = places(target, 9)
        maps[:, target] = np.rint(combine([read(*tap) for tap in taps], axis=0))
        windows.append([target, operation, *steps(taps, SIDE)])
    pairs, thresholds = places(5, trees, DEPTH, 2), random.integers(80, 180, (trees, DEPTH, 1))
    leaves, start = random.integers(-999, 999, (trees, 64)), random.integers(-999, 999, 256)
    score = start[maps[:, 1]]
    for t in range(trees):
        leaf = 0
        for (first, second), threshold in zip(pairs[t], thresholds[t], strict=True):
            leaf = 2 * leaf + ((read(*first) - read(*second)) // 2 + 128 > threshold)
        score += leaves[t, leaf]
    tables = np.concatenate([steps(pairs, SIDE), thresholds], axis=2), leaves, start
    model = Trees(*(table.astype(np.int32) for table in tables))
    return (
        bank,
        np.array(windows, np.int32),
        model,
        maps,
        255 * expit(score / LOGIT) * (maps[:, 0] > 0),
    )


@given(st.integers(0, 999), st.integers(1, 9))
def test_windows_and_trees_read_the_places_they_name(seed, count):
    bank, windows, trees, maps, expected = problem(seed, count)
    apply_windows(bank, windows)
    np.testing.assert_array_equal(bank, np.pad(maps, ((0, 0), (0, 0), (REACH, 0), (REACH, 0))))
    np.testing.assert_allclose(run_trees(bank, trees, 0, 1), expected, atol=1.01)


@pytest.mark.parametrize("gpu", ["address", "thread"], indirect=True)
def test_the_gpu_gives_the_same_probabilities(gpu):
    bank, windows, trees, _, _ = problem(0, 7)
    resident = gpu.xp.asarray(bank.copy())
    apply_windows(resident, gpu.xp.asarray(windows))
    apply_windows(bank, windows)
    np.testing.assert_array_equal(to_host(resident), bank)
    belief = run_trees(resident, Trees(*map(gpu.xp.asarray, trees)), 0, 1)
    np.testing.assert_array_equal(to_host(belief), run_trees(bank, trees, 0, 1))
