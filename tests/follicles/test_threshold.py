import numpy as np
import pytest
from scipy import ndimage

from ovgpu.backend import to_host
from ovgpu.follicles.settings import Threshold
from ovgpu.follicles.threshold import threshold_follicles
from tests.support.spheres import ball

CENTRES = [(20, 20), (25, 60), (55, 40)]


@pytest.fixture
def sections():
    """Three discs and a speck; the same, half as bright; and tissue alone."""
    pixels = np.random.default_rng(0).integers(100, 180, (3, 80, 90), np.uint8)
    for centre in CENTRES:
        pixels[:2, ball((1, 80, 90), (1, 1, 1), (0, *centre), 8)[0]] = 15
    pixels[:2, 70:73, 70:73] = 0
    pixels[1] //= 2
    return pixels


def test_each_section_gets_its_own_threshold_and_specks_are_eroded(sections):
    labels = threshold_follicles(sections, np.ones(sections.shape, bool), Threshold())
    found = ndimage.center_of_mass(labels > 0, labels, range(1, labels.max() + 1))
    expected = [(plane, *centre) for plane in (0, 1) for centre in CENTRES]
    assert np.array(found) == pytest.approx(np.array(expected), abs=0.6)
    assert np.bincount(labels.ravel())[1:] == pytest.approx([np.pi * 64] * 6, rel=0.25)


def test_the_gpu_gives_the_same_labels(gpu, sections):
    region = np.ones(sections.shape, bool)
    labels = threshold_follicles(gpu.xp.asarray(sections), gpu.xp.asarray(region), Threshold())
    assert np.array_equal(to_host(labels), threshold_follicles(sections, region, Threshold()))
