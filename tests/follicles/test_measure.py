import numpy as np
import pytest

from ovgpu.follicles.measure import measure, tidy
from tests.support.spheres import ball


def test_an_ellipsoid_is_measured_in_millimetres_at_an_unequal_spacing():
    spacing = np.array([0.5, 0.2, 0.3])
    labels = ball((30, 70, 60), spacing, (7, 6, 9), (3, 2, 4.5)).astype(np.uint8)
    sizes = measure(labels, spacing, flat=False)
    assert sizes.size == pytest.approx([36 * np.pi], rel=0.02)
    assert sizes.diameter == pytest.approx([6], abs=0.04)
    assert sizes.axes[0] == pytest.approx([9, 6, 4], abs=0.1)
    assert sizes.centre[0] == pytest.approx([14, 30, 30], abs=0.05)


def test_a_section_has_an_area_and_two_axes():
    spacing = np.array([1, 0.1, 0.2])
    labels = ball((1, 90, 60), spacing, (0, 4, 6), (1, 2, 4.5)).astype(np.uint8)
    sizes = measure(labels, spacing, flat=True)
    assert sizes.diameter == pytest.approx([6], abs=0.04)
    assert sizes.axes[0] == pytest.approx([9, 4, np.nan], abs=0.1, nan_ok=True)


def test_tidying_drops_islands_fills_holes_and_numbers_from_the_largest():
    labels = np.array([[[2, 0, 7, 7, 7, 0, 7], [2, 0, 7, 0, 7, 0, 0], [0, 0, 7, 7, 7, 0, 2]]])
    expected = [[[2, 0, 1, 1, 1, 0, 0], [2, 0, 1, 1, 1, 0, 0], [0, 0, 1, 1, 1, 0, 0]]]
    assert tidy(labels).tolist() == expected
