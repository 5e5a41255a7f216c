import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.filters import threshold_otsu

from ovgpu.errors import OvgpuError
from ovgpu.phantom.lesion import lesion_phantom

SMALL = (24, 64, 72)
IMAGE = (1, 128, 144)


@given(st.integers(0, 2**32), st.tuples(st.integers(1, 5), st.integers(8, 30), st.integers(8, 30)))
def test_any_shape_gives_the_same_scan_for_the_same_seed(seed, shape):
    first, second = (lesion_phantom(seed, shape=shape) for _ in range(2))
    assert first.scan.pixels.shape == first.mask.shape == shape
    assert first.scan.kind == ("image" if shape[0] == 1 else "volume")
    assert np.array_equal(first.scan.pixels, second.scan.pixels)


@pytest.mark.parametrize("seed", range(4))
def test_the_mask_has_the_true_volume_at_an_unequal_spacing(seed):
    phantom = lesion_phantom(seed, shape=(40, 64, 72))
    spacing = phantom.scan.spacing_mm
    assert len(set(spacing)) == 3
    volume_ml = phantom.mask.sum() * np.prod(spacing) / 1000
    assert volume_ml == pytest.approx(phantom.volume_ml, rel=0.02)
    assert np.pi / 6000 * np.prod(phantom.diameters_mm) == pytest.approx(volume_ml, rel=0.12)


def test_a_lesion_free_phantom_has_no_truth_and_no_cyst():
    cyst, free = (lesion_phantom(2, shape=SMALL, lesion=has) for has in (True, False))
    assert (free.mask.any(), free.label, free.volume_ml, free.diameters_mm) == (0, None, None, None)
    assert free.scan.pixels[cyst.mask].mean() > 1.5 * cyst.scan.pixels[cyst.mask].mean()


def test_the_fan_is_framed_in_black_and_its_speckle_is_correlated():
    pixels = lesion_phantom(0, shape=(1, 256, 256), lesion=False).scan.pixels[0].astype(float)
    assert not pixels[[0, 0, -1, -1], [0, -1, 0, -1]].any()
    grain = (pixels - ndimage.uniform_filter(pixels, 9))[120:200, 100:156]
    assert np.corrcoef(grain[:, 1:].ravel(), grain[:, :-1].ravel())[0, 1] > 0.4


def test_echoes_fade_with_depth_and_are_stronger_behind_fluid():
    cyst, free = (
        np.mean([lesion_phantom(s, shape=IMAGE, lesion=has).scan.pixels[0] for s in range(12)], 0)
        for has in (True, False)
    )
    near, far = np.s_[22:32, 62:82], np.s_[100:112, 62:82]
    assert free[far].mean() < 0.8 * free[near].mean()
    assert cyst[far].mean() > 1.3 * free[far].mean()


def test_malignant_lesions_are_more_solid_but_the_classes_overlap():
    def solid_share(seed, label):
        phantom = lesion_phantom(seed, shape=(1, 64, 64), label=label)
        return (phantom.scan.pixels[ndimage.binary_erosion(phantom.mask, axes=(1, 2))] > 60).mean()

    benign = np.array([solid_share(seed, "benign") for seed in range(50)])
    malignant = np.array([solid_share(seed, "malignant") for seed in range(50, 100)])
    assert 0.7 < (malignant[:, None] > benign).mean() < 0.98


def test_the_largest_dark_object_is_a_poor_outline():
    scores = []
    for seed in range(8):
        phantom = lesion_phantom(seed, shape=SMALL)
        pixels, fan = ndimage.median_filter(phantom.scan.pixels, (1, 3, 3)), phantom.scan.pixels > 0
        objects, _ = ndimage.label(fan & (pixels < threshold_otsu(pixels[fan])))
        largest = objects == np.bincount(objects.ravel())[1:].argmax() + 1
        scores.append(2 * (largest & phantom.mask).sum() / (largest.sum() + phantom.mask.sum()))
    assert np.mean(scores) < 0.6


@pytest.mark.parametrize("shape", [(0, 64, 64), (4, 4, 64), (64, 64), (9000, 9000, 9000)])
def test_an_impossible_shape_is_refused(shape):
    with pytest.raises(OvgpuError, match="planes,rows,columns"):
        lesion_phantom(0, shape=shape)
