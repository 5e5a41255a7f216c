from functools import cache

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import ndimage
from skimage.filters import threshold_otsu

from ovgpu.backend import to_host
from ovgpu.errors import OvgpuError
from ovgpu.phantom.lesion import lesion_phantom
from ovgpu.preprocess.view import field_of_view
from ovgpu.scan import Scan
from ovgpu.segment.build import make_segmenter
from ovgpu.segment.otsu import otsu_thresholds
from ovgpu.segment.settings import CascadeSettings, OtsuSettings, ViolaJonesSettings
from ovgpu.segment.training import fit_segmenter
from tests.support.waves import make_example

STAGES = (("edge", 32), ("lesion", 32), ("lesion", 32), ("lesion", 64))
SETTINGS = {
    "otsu": OtsuSettings(grid=48),
    "otsu-contour": OtsuSettings(grid=48, contour_iterations=4),
    "viola-jones": ViolaJonesSettings(grid=48, stumps=(5, 10), contour_iterations=10),
    "cascade": CascadeSettings(stages=[{"finds": f, "grid": g, "trees": 30} for f, g in STAGES]),
}
each = pytest.mark.parametrize("name", SETTINGS)


def cyst(seed, planes=1, contrast=0.85):
    """A dark ellipsoid in plain speckle."""
    random = np.random.default_rng(seed)
    p, r, c = np.ogrid[:planes, :80, :100]
    row, column, radius = random.uniform((30, 35, 14), (50, 65, 20))
    mask = (4 * (p - planes // 2)) ** 2 + (r - row) ** 2 + (0.8 * (c - column)) ** 2 < radius**2
    speckle = ndimage.gaussian_filter(random.rayleigh(80, mask.shape), (0, 0.8, 0.8))
    pixels = (speckle * (1 - contrast * mask)).astype(np.uint8)
    return Scan(pixels, "image" if planes == 1 else "volume"), mask


def fit(name, cases, seed=0):
    examples = [make_example(SETTINGS[name], *case) for case in cases]
    return fit_segmenter(SETTINGS[name], examples, seed=seed)


@cache
def trained(name):
    return fit(name, map(cyst, range(40)))


def outline(name, pixels, seed=None, arrays=None):
    segmenter = make_segmenter(SETTINGS[name], arrays or trained(name))
    kind = "image" if len(pixels) == 1 else "volume"
    view = field_of_view(pixels)
    return segmenter.segment(pixels, view, kind=kind, seed=seed)


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


@each
def test_an_unseen_cyst_is_outlined(name):
    scan, mask = cyst(100)
    assert dice(outline(name, scan.pixels), mask) > 0.9


def test_a_cascade_trained_on_images_gives_one_lesion_in_a_volume_and_no_more():
    scan, mask = cyst(101, planes=20)
    found = outline("cascade", scan.pixels)
    assert dice(found, mask) > 0.9
    assert ndimage.label(found)[1] == 1
    assert not found[~ndimage.binary_dilation(mask.any(axis=(1, 2)))].any()


def test_a_cascade_trained_on_volumes_finds_a_phantom_that_otsu_cannot():
    *training, unseen = (lesion_phantom(seed, shape=(16, 64, 80)) for seed in range(21))
    arrays = fit("cascade", [(phantom.scan, phantom.mask) for phantom in training])
    assert dice(outline("cascade", unseen.scan.pixels, arrays=arrays), unseen.mask) > 0.85
    assert dice(outline("otsu", unseen.scan.pixels), unseen.mask) < 0.7


@each
@pytest.mark.parametrize("blank", [0, 90, 255, "speckle"])
def test_a_scan_with_no_lesion_gets_no_outline(name, blank):
    pixels = cyst(102, contrast=0)[0].pixels
    assert not outline(name, pixels if blank == "speckle" else np.full_like(pixels, blank)).any()


@each
@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 1, 9), (3, 5, 2)])
def test_a_scan_of_a_few_pixels_gets_a_mask_of_its_shape(name, shape):
    assert outline(name, np.full(shape, 70, np.uint8)).shape == shape


@each
def test_a_seed_chooses_between_two_cysts(name):
    (first, left), (second, right) = cyst(103), cyst(104)
    pixels = np.concatenate([first.pixels, second.pixels], axis=2)
    for mask in np.concatenate([left, right & False], 2), np.concatenate([left & False, right], 2):
        seed = tuple(int(at) for at in ndimage.center_of_mass(mask))
        assert dice(outline(name, pixels, seed), mask) > 0.7


@each
def test_a_plane_does_not_depend_on_its_neighbours(name):
    segmenter = make_segmenter(SETTINGS[name], trained(name))
    pixels = np.concatenate([cyst(seed)[0].pixels for seed in range(30)])
    whole, last = (segmenter.to_grid(p, field_of_view(p)) for p in (pixels, pixels[-1:]))
    np.testing.assert_array_equal(segmenter.detect(whole)[-1:], segmenter.detect(last))


@pytest.mark.parametrize("name", ["otsu", "cascade", "viola-jones"])
def test_the_gpu_gives_the_same_mask(gpu, name):
    pixels = np.concatenate([cyst(105)[0].pixels] * 2)
    expected = outline(name, pixels)
    assert expected.any()
    np.testing.assert_array_equal(to_host(outline(name, gpu.xp.asarray(pixels))), expected)


def test_the_gpu_makes_the_same_example(gpu):
    made = [make_example(SETTINGS["cascade"], *cyst(0), device) for device in ("cpu", "gpu")]
    np.testing.assert_equal(*made)


@pytest.mark.parametrize("name", ["viola-jones", "cascade"])
class TestTraining:
    def test_the_same_seed_gives_the_same_arrays_even_from_one_case(self, name):
        np.testing.assert_equal(fit(name, [cyst(0)]), fit(name, [cyst(0)]))

    def test_empty_masks_alone_are_refused(self, name):
        scan, mask = cyst(0)
        with pytest.raises(OvgpuError, match="nothing to learn"):
            fit(name, [(scan, mask & False)])

    def test_missing_cut_or_retyped_arrays_are_refused(self, name):
        for key, array in trained(name).items():
            for damaged in (None, array[1:], array.astype(float)):
                with pytest.raises(OvgpuError, match=key):
                    make_segmenter(SETTINGS[name], {**trained(name), key: damaged})

    @pytest.mark.parametrize("place", [-100, 1000])
    def test_places_beyond_the_window_are_refused(self, name, place):
        key = "places" if name == "cascade" else "corners"
        damaged = trained(name)[key].copy()
        damaged.flat[1] = place
        with pytest.raises(OvgpuError, match=key):
            make_segmenter(SETTINGS[name], {**trained(name), key: damaged})


@pytest.mark.parametrize(
    ("kind", "step", "clear"), [("volume", 1, True), ("volume", 2, False), ("cine", 1, False)]
)
def test_planes_that_nobody_outlined_do_not_count_as_clear(kind, step, clear):
    scan, mask = cyst(0, planes=20)
    mask[np.arange(20) % step > 0] = False
    truth = make_example(SETTINGS["cascade"], Scan(scan.pixels, kind), mask)[:, -1]
    assert truth.any(axis=(1, 2)).all() != clear


def test_stages_out_of_order_are_refused():
    with pytest.raises(ValidationError, match="end with a lesion stage"):
        CascadeSettings(stages=[{"finds": "edge", "grid": 64, "trees": 5}])


def test_otsu_thresholds_match_scikit_image():
    planes = np.concatenate([cyst(seed)[0].pixels for seed in range(4)])
    within = planes % 5 > 0
    expected = [threshold_otsu(plane[part]) for plane, part in zip(planes, within, strict=True)]
    assert otsu_thresholds(planes, within).tolist() == expected
