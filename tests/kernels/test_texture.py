import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ovgpu.backend import to_host
from ovgpu.kernels.marginals import Marginals, fold_tables
from ovgpu.kernels.texture import DIRECTIONS, count_texture
from tests.support.strategies import stacks


def brute_force(grey, levels, step):
    """The symmetric co-occurrence and the run-length matrix; -1 marks pixels outside."""

    def at(point):
        return grey[tuple(point)] if ((point >= 0) & (point < grey.shape)).all() else -1

    pairs, runs = np.zeros((levels, levels)), np.zeros((levels, max(grey.shape)))
    for point in np.argwhere(grey >= 0):
        level = at(point)
        for neighbour in (at(point + step), at(point - step)):
            pairs[level, neighbour] += neighbour >= 0
        if at(point - step) != level:
            length = next(n for n in itertools.count(1) if at(point + n * step) != level)
            runs[level, length - 1] += 1
    return pairs, runs


def n_log_n(counts):
    return counts * np.log2(np.maximum(counts, 1))


def level_table(levels):
    return (np.arange(256) * levels // 256).astype(np.uint8)


def check_against_brute_force(xp, pixels, mask, levels, per_plane):
    table = level_table(levels)
    on_device = [None if a is None else xp.asarray(a) for a in (pixels, mask, table)]
    tables, histograms = count_texture(*on_device, levels, per_plane=per_plane)
    sums, histograms = to_host(fold_tables(tables)), to_host(histograms)

    grey = np.where(True if mask is None else mask, table[pixels].astype(int), -1)
    i, j = np.indices((levels, levels)).reshape(2, -1)
    upper = (np.sign(j - i) + 1).reshape(levels, levels)
    parts = [np.s_[p : p + 1] for p in range(len(grey))] if per_plane else [np.s_[:]]
    for n, part in enumerate(parts):
        values = pixels[part][grey[part] >= 0]
        assert histograms[n].tolist() == np.bincount(values, minlength=256).tolist()
        for d, step in enumerate(DIRECTIONS[: 4 if per_plane else 13]):
            pairs, runs = brute_force(grey[part], levels, np.array(step))
            length = np.arange(1, runs.shape[1] + 1)
            got = Marginals(*sums[:, n, d])
            by_sum = np.bincount(i + j, pairs.ravel(), 2 * levels)
            expected = Marginals(
                *(pairs.sum(1), np.triu(pairs).max(1)),
                *((upper * pairs**2).sum(1), (upper * n_log_n(pairs)).sum(1)),
                *(np.bincount(abs(i - j), pairs.ravel()), by_sum[:levels], by_sum[levels:]),
                *(runs.sum(1), runs @ length, runs @ (1 / length**2), runs @ length**2),
                *(n_log_n(runs).sum(1), got.length_squares),
            )
            np.testing.assert_allclose(got, expected, rtol=1e-12)
            assert got.length_squares.sum() == (runs.sum(0) ** 2).sum()


def test_directions_cover_each_pair_of_neighbours_once():
    both_ways = {tuple(sign * np.array(step)) for step in DIRECTIONS for sign in (1, -1)}
    assert len(DIRECTIONS) == 13
    assert both_ways == set(itertools.product((-1, 0, 1), repeat=3)) - {(0, 0, 0)}


@given(stacks(), st.sampled_from([2, 3, 8, 32, 256]), st.booleans())
def test_cpu_body_equals_brute_force(stack, levels, per_plane):
    check_against_brute_force(np, *stack, levels, per_plane)


@settings(max_examples=10)
@given(stacks(), st.sampled_from([2, 8, 32, 256]), st.booleans())
def test_cuda_kernels_equal_brute_force(gpu, stack, levels, per_plane):
    check_against_brute_force(gpu.xp, *stack, levels, per_plane)


@pytest.mark.parametrize("gpu", ["address", "thread"], indirect=True)
@pytest.mark.parametrize(
    ("shape", "levels", "per_plane"), [((3, 31, 259), 256, True), ((15, 19, 17), 5, False)]
)
def test_cuda_kernels_count_what_the_cpu_counts(gpu, shape, levels, per_plane):
    rng = np.random.default_rng(0)
    pixels, mask = rng.integers(0, 256, shape, dtype=np.uint8), rng.random(shape) < 0.8
    pixels[0], mask[0], mask[1] = 255, True, False  # a flat plane and an empty one
    inputs = (pixels, mask, level_table(levels))

    tables, histograms = count_texture(*inputs, levels, per_plane=per_plane)
    got, got_histograms = count_texture(*map(gpu.xp.asarray, inputs), levels, per_plane=per_plane)

    np.testing.assert_array_equal(to_host(got)[..., :levels], tables[..., :levels])
    np.testing.assert_array_equal(to_host(got_histograms), histograms)
    np.testing.assert_allclose(to_host(fold_tables(got)), fold_tables(tables), rtol=1e-12)
