"""Counting the edges of drawn strokes."""

import numpy as np
import pytest

from ovgpu.backend import CPU, to_host
from ovgpu.kernels.strokes import count_stroke_edges


def counted(backend, pixels, fan, boxes, grids):
    pixels, fan, boxes, grids = map(backend.xp.asarray, (pixels, fan, boxes, grids))
    return to_host(count_stroke_edges(pixels, fan, boxes, (4, 5), grids))


def whole(plane):
    return counted(CPU, plane[None], [plane >= 0], [[0.0, 0, *plane.shape]], [[1, 2]])[:, 0, 0, :2]


@pytest.mark.parametrize(("ground", "ink"), [(20, 90), (200, 0)])
def test_a_bar_has_two_pixels_of_edge_on_each_side(ground, ink):
    plane = np.full((30, 40), ground, np.uint8)
    plane[10:20, 8:13] = ink
    # An edge lasts three pixels, so each side of 10 or 5 loses its two ends.
    assert whole(plane).tolist() == [[2 * 2 * 8, 0], [2 * 2 * 3, 0]]


def test_a_slope_is_no_edge():
    ramp = np.clip(30 * (np.arange(40) - 10), 0, 240).astype(np.uint8)
    assert not whole(np.tile(ramp, (30, 1))).any()


@pytest.mark.parametrize("gpu", ["address", "thread"], indirect=True)
@pytest.mark.parametrize("shape", [(61, 71), (7, 7), (1, 1)])
def test_both_devices_count_alike(gpu, shape):
    random, (rows, columns) = np.random.default_rng(0), shape
    patches = random.integers(0, 240, (4, 16, 18)).repeat(4, axis=1).repeat(4, axis=2)
    pixels = (patches[:, :rows, :columns] + random.integers(0, 8, (4, *shape))).astype(np.uint8)
    fan = random.random(pixels.shape) < np.array([1, 0.9, 0.9, 0])[:, None, None]
    boxes = [[0, 0, *shape], [rows // 3, columns // 4, 90.4, 80.6], [0, 0, 23, 17], [0, 0, 1, 1]]
    arguments = pixels, fan, boxes, [[4, 5], [3, 5], [4, 2], [4, 5]]

    expected = counted(CPU, *arguments)

    np.testing.assert_array_equal(counted(gpu, *arguments), expected)
    assert expected[:, :3].any(axis=(2, 3)).all() or rows < 8


def test_a_stroke_counts_where_the_fan_is_cut_away_beside_it():
    plane, fan = np.zeros((1, 140, 40), np.uint8), np.ones((1, 140, 40), bool)
    plane[0, 2:18, 10:12], fan[0, :20, :10], fan[0, :20, 12:] = 200, False, False
    upright, _ = counted(CPU, plane, fan, [[0.0, 0, 140, 40]], [[1, 1]])
    assert upright.sum() == 2 * 14
