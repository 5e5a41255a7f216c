import numpy as np
import pytest
from scipy import ndimage

from ovgpu.errors import OvgpuError
from ovgpu.phantom.ovary import ovary_phantom

SHAPE = (70, 110, 120)


@pytest.fixture(scope="module")
def crowded():
    return ovary_phantom(4, shape=SHAPE, follicles=40)


def test_labels_have_the_true_sizes_and_centres(crowded):
    voxel = np.prod(crowded.scan.spacing_mm)
    sizes = np.bincount(crowded.labels.ravel())[1:] * voxel
    assert np.cbrt(6 * sizes / np.pi) == pytest.approx(crowded.diameters_mm, abs=0.15)
    assert np.cbrt(crowded.axes_mm.prod(1)) == pytest.approx(crowded.diameters_mm)
    centres = ndimage.center_of_mass(crowded.labels > 0, crowded.labels, range(1, 41))
    assert np.abs(centres - crowded.centres).max() < 0.4
    assert crowded.mask.sum() * voxel / 1000 == pytest.approx(crowded.volume_ml, rel=0.01)


def test_follicles_lie_in_the_ovary_and_some_touch_and_some_are_long(crowded):
    assert crowded.mask[crowded.labels > 0].all()
    assert ndimage.label(crowded.labels)[1] < 40
    elongation = crowded.axes_mm[:, 0] / crowded.axes_mm[:, 2]
    assert elongation.min() == 1 < 1.25 < elongation.max()


def test_the_follicle_mask_parts_touching_follicles(crowded):
    marks = crowded.follicle_mask
    assert ndimage.label(marks == 1)[1] == crowded.pco.sum() > 30
    assert ndimage.label(marks)[1] == 40


def test_some_ovaries_are_empty_and_some_have_a_dominant_follicle():
    made = [ovary_phantom(seed, shape=(1, 16, 16)) for seed in range(60)]
    largest = [phantom.diameters_mm.max(initial=0) for phantom in made]
    assert min(largest) == 0
    assert 3 < sum(size > 10 for size in largest) < 25


def test_too_many_follicles_are_refused():
    with pytest.raises(OvgpuError, match="0 to 40"):
        ovary_phantom(0, shape=SHAPE, follicles=41)
