import numpy as np
import pytest
import scipy.ndimage
from skimage.filters import gabor_kernel
from skimage.measure import regionprops

from ovgpu.backend import CPU, to_host
from ovgpu.features.extract import outline_features, plane_features
from ovgpu.features.fourier import central_ellipse, fourier_features
from ovgpu.features.gabor import gabor_magnitudes
from ovgpu.features.lbp import lbp_features
from ovgpu.features.patches import volume_cells, volume_patches
from ovgpu.features.regions import Region
from ovgpu.features.settings import FeatureSettings, Fourier, Gabor, Lbp
from ovgpu.kernels.groups import Groups

OUTLINE = FeatureSettings(shape={}, margin={})
EVERYTHING = FeatureSettings(
    wiener=3,
    texture={},
    lbp={"codes": ["lbp", "quasi", "uniform"], "halved": True},
    gabor={},
    fourier={"size": 64},
    shape={},
    margin={},
    structure={},
    context={},
)
ROWS, COLUMNS = np.mgrid[-100:100, -130:130] + 0.5
DISC = np.hypot(ROWS, COLUMNS) < 40


def region(mask, pixels=None, usable=None):
    pixels = np.where(mask, 20, 120) if pixels is None else pixels
    usable = np.ones(mask.shape, bool) if usable is None else usable
    return Region(*(np.array(a, ndmin=3) for a in (pixels.astype(np.uint8), mask, usable)))


def describe(planes, settings=OUTLINE, spacing=(1, 1)):
    sizes, steps = (
        np.tile(pair, (len(planes.mask), 1)) for pair in (planes.mask.shape[1:], spacing)
    )
    names, values = plane_features(planes, sizes.astype(np.int32), steps * 1.0, settings)
    return dict(zip(names, to_host(values)[0], strict=True))


def speckle(shape, grain=1.0, seed=0):
    noise = scipy.ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), grain)
    return np.clip(128 + 30 * noise / noise.std(), 0, 255)


def test_lbp_codes_counted_by_hand():
    pixels = np.array([[[9, 9, 9], [1, 5, 5], [1, 1, 9]]], np.uint8)  # bits 0, 1, 2 and 4
    features = lbp_features(pixels, pixels > 0, Lbp(codes=("lbp", "quasi", "uniform")))
    assert len(features) == 256 + 16 + 10
    assert [name for name, share in features.items() if share] == [
        "lbp_23",
        "lbp_quasi_7",
        "lbp_uniform_9",
    ]


def test_gabor_magnitudes_equal_convolution_with_scikit_images_kernels():
    plane = speckle((61, 70)) - 128
    magnitudes = gabor_magnitudes(plane[None], Gabor(frequencies=(0.12, 0.4), orientations=4))[0]
    bank = [(f, a) for f in (0.12, 0.4) for a in (0, 45, 90, 135)]
    for got, (frequency, degrees) in zip(magnitudes, bank, strict=True):
        kernel = gabor_kernel(frequency, -np.radians(degrees), n_stds=8)
        expected = abs(scipy.ndimage.convolve(plane, kernel, mode="wrap"))
        np.testing.assert_allclose(got, expected, atol=1e-4)


def test_the_central_ellipse_equals_scikit_images_and_ignores_other_objects():
    rows, columns = np.mgrid[-32:32, -32:32]
    blob = ((rows + columns) / 24) ** 2 + ((rows - columns) / 9) ** 2 < 1
    (expected,) = regionprops(blob.astype(int))
    got = central_ellipse((blob | (rows > 25))[None])
    sizes = [expected.axis_major_length, expected.axis_minor_length, expected.area]
    np.testing.assert_allclose(np.ravel(got), sizes)


def test_the_spectrum_measures_the_texture_and_not_the_outline():
    def major(mask, grain):
        planes = region(mask, speckle(mask.shape, grain))
        return fourier_features(planes, Fourier())["fft_major@25"][0]

    bar = (abs(ROWS) < 30) & (abs(COLUMNS) < 110)
    assert major(bar, 1.5) == pytest.approx(major(DISC, 1.5), rel=0.06)
    # The power of noise under a Gaussian: 4 pi s^2 var exp(-(2 pi s f)^2).
    radius = np.sqrt(np.log(4 * np.pi * 1.5**2 * 900 / 10**2.5)) / (2 * np.pi * 1.5)
    assert major(DISC, 1.5) == pytest.approx(2 * 256 * radius, rel=0.06)


def test_shapes_with_known_values():
    disc = describe(region(DISC))
    for name in ("sphericity", "elongation", "depth_to_width", "solidity"):
        assert disc[f"shape_{name}"] == pytest.approx(1, abs=0.02), name
    assert disc["shape_ellipse_misfit"] < 0.02

    bar = describe(region((abs(ROWS) < 20) & (abs(COLUMNS) < 40)))
    assert bar["shape_elongation"] == pytest.approx(0.5, abs=0.01)
    assert bar["shape_depth_to_width"] == pytest.approx(0.5, abs=0.01)
    assert bar["shape_sphericity"] == pytest.approx(np.sqrt(8 * np.pi) / 6, abs=0.02)

    cross = (abs(ROWS) < 20) & (abs(COLUMNS) < 60) | (abs(ROWS) < 60) & (abs(COLUMNS) < 20)
    assert describe(region(cross))["shape_solidity"] == pytest.approx(5 / 7, abs=0.02)


def test_shape_is_taken_in_millimetres_not_pixels():
    squashed = region(np.hypot(2 * ROWS, COLUMNS) < 60)
    assert describe(squashed, spacing=(0.4, 0.2))["shape_elongation"] == pytest.approx(1, abs=0.01)


def test_an_ellipsoid_with_unequal_spacing_has_its_axes_ratios():
    spacing = np.array([1.0, 0.4, 0.5])
    offsets = (np.indices((40, 90, 100)).T + 0.5 - (20, 45, 50)) * spacing
    mask = (((offsets / (8, 12, 16)) ** 2).sum(-1) < 1).T
    size = 1.6 * 32 / spacing
    box = np.stack([(20, 45, 50) - size / 2, size])
    cells = volume_cells(region(mask), np.tile(box[:, 1:].ravel(), (40, 1)))
    features = outline_features(volume_patches(cells, Groups([40], CPU), box.T[:1]), OUTLINE)
    assert features["shape_elongation"] == pytest.approx(12 / 16, abs=0.01)
    assert features["shape_flatness"] == pytest.approx(8 / 16, abs=0.01)
    assert features["margin_core_mean"] == pytest.approx(20, abs=1)


def test_margin_reads_rings_sharpness_and_the_echo_behind():
    plain = describe(region(DISC))
    assert plain["margin_core_mean"] == pytest.approx(20, abs=0.5)
    assert plain["margin_ring_mean"] == pytest.approx(120, abs=0.5)
    assert plain["margin_behind_to_beside"] == pytest.approx(0, abs=0.01)

    shadow = np.where((abs(COLUMNS) < 40) & (ROWS > 0), 55, 120)
    shadowed = describe(region(DISC, np.where(DISC, 20, shadow)))
    assert shadowed["margin_behind_to_beside"] == pytest.approx(np.log(65 / 130), abs=0.03)

    blurred = describe(region(DISC, scipy.ndimage.gaussian_filter(np.where(DISC, 20.0, 120), 8)))
    assert 0 < blurred["margin_sharpness_fine"] < plain["margin_sharpness_fine"] / 2


def test_halved_lbp_is_the_lbp_of_a_picture_that_was_doubled():
    small, settings = speckle((1, 20, 25)).astype(np.uint8), Lbp(halved=True)
    doubled = np.pad(small.repeat(2, axis=1).repeat(2, axis=2), ((0, 0), (0, 1), (0, 1)))
    got = lbp_features(doubled, np.ones(doubled.shape, bool), settings)
    for name, share in lbp_features(small, np.ones(small.shape, bool), Lbp()).items():
        assert got[f"{name}_halved"] == share


def test_a_discs_curvature_is_the_inverse_of_its_radius_and_only_a_notch_is_concave():
    disc = describe(region(DISC))
    assert disc["shape_curvature_coarse"] == pytest.approx(1 / 25, rel=0.05)  # 25 cells
    notched = describe(region(DISC & (np.hypot(ROWS - 35, COLUMNS) > 15)))
    assert disc["shape_concavity_coarse"] < 1e-3 < 5e-3 < notched["shape_concavity_coarse"]


def test_structure_tells_layers_from_rings_and_bright_spots_from_dark():
    def inside(pixels, name):
        features = describe(region(DISC, pixels), FeatureSettings(structure={}))
        return features[f"structure_inside_{name}_medium"]

    assert inside(128 + 50 * np.sin(ROWS / 3), "layering") == pytest.approx(1, abs=0.01)
    assert inside(128 + 50 * np.sin(COLUMNS / 3), "layering") == pytest.approx(0, abs=0.01)
    assert inside(128 + 50 * np.sin(np.hypot(ROWS, COLUMNS) / 3), "concentricity") > 0.9
    spot = np.hypot(ROWS, COLUMNS) < 4
    assert inside(100 + 80 * spot, "polarity") < -1 < 1 < inside(100 - 50 * spot, "polarity")


def test_context_places_a_lesion_in_the_field_of_view():
    box = (abs(ROWS + 30) < 20) & (abs(COLUMNS) < 50)
    got = describe(region(box, usable=abs(COLUMNS) < 100), FeatureSettings(context={}))
    shares = {"area": 0.1, "height": 0.2, "width": 0.5}
    expected = {name: np.log(share) for name, share in shares.items()}
    expected |= {"top": 0.25, "depth": 0.35, "mean": 110, "sd": 30}
    assert got == pytest.approx({f"context_{k}": v for k, v in expected.items()}, abs=1e-3)


def test_what_lies_under_an_overlay_changes_no_feature():
    pixels, overlay = speckle(DISC.shape), (abs(ROWS - 35) < 3) & (abs(COLUMNS) < 12)
    settings = EVERYTHING.model_copy(update={"wiener": None})
    marked = describe(region(DISC, np.where(overlay, 255, pixels), ~overlay), settings)
    assert marked == describe(region(DISC, pixels, ~overlay), settings)


@pytest.mark.parametrize("resampling", [{}, {"resize": 48}, {"spacing_mm": 0.3}])
def test_gpu_gives_the_cpu_features(gpu, resampling):
    settings = EVERYTHING.model_copy(update=resampling)
    planes = region(DISC[::3, ::3], speckle(DISC.shape)[::3, ::3], ROWS[::3, ::3] < 50)
    got = describe(Region(*map(gpu.xp.asarray, planes)), settings, (0.2, 0.25))
    assert got == pytest.approx(describe(planes, settings, (0.2, 0.25)), rel=1e-5, abs=1e-7)
