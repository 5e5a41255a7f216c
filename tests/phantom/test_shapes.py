import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ovgpu.phantom.shapes import Blob, Grid, random_axes, turned_axes

AXIS = np.arange(-14, 14, 0.4)
GRID = Grid(AXIS, *np.meshgrid(AXIS, AXIS, indexing="ij"))


def test_an_ellipsoid_has_the_textbook_volume_and_diameters():
    blob = Blob.of((1, 2, 3), (4, 10, 7), turned_axes(0.4, 0.2))
    assert blob.volume_ml() == pytest.approx(4 / 3 * np.pi * 0.28)
    assert blob.calipers_mm(flat=False) == pytest.approx((20, 14, 8), rel=0.01)
    assert blob.calipers_mm(flat=True) == pytest.approx((20, 14), rel=0.01)


@given(st.integers(0, 1000), st.floats(0, 0.15))
def test_a_lobed_solid_fills_as_many_voxels_as_its_volume_says(seed, lobes):
    rng = np.random.default_rng(seed)
    blob = Blob(rng.uniform(-1, 1, 3), rng.uniform(5, 10, 3), random_axes(rng, flat=False), lobes)
    assert blob.contains(GRID).sum() * 0.4**3 / 1000 == pytest.approx(blob.volume_ml(), rel=0.01)


def test_a_solid_beyond_the_grid_fills_nothing():
    assert not Blob.of((50, 0, 0), (3, 3, 3), np.eye(3)).contains(GRID).any()
