import csv

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from skimage.feature import graycomatrix, graycoprops

from ovgpu import OvgpuError, texture_features
from ovgpu.backend import to_host
from tests.support.strategies import stacks

SPECKLE = np.random.default_rng(1).integers(0, 256, (3, 17, 23), dtype=np.uint8)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("per_plane", [True, False])
def test_ibsi_phantom_gives_every_reference_value(data, per_plane, dtype):
    import SimpleITK  # here, so that the GPU tests run without it

    pixels, mask = (
        SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(data / "ibsi" / f"{name}.nii.gz"))
        for name in ("phantom", "mask")
    )
    with (data / "ibsi" / "reference-values.csv").open() as file:
        reference = {row[2]: row[0] for row in csv.reader(file, delimiter=";")}

    features = texture_features(
        pixels.astype(dtype), mask, levels=6, value_range=(1, 7), per_plane=per_plane
    )

    suffix = "_2D_avg" if per_plane else "_3D_avg"
    tags = {name: name + suffix for name in features if name + suffix in reference}
    if not per_plane:  # IBSI gives first-order statistics for the volume alone
        tags |= {name: name for name in features if name.startswith("stat_")}
        assert len(tags) == len(features)
    assert len(tags) == 25 + 16 + (0 if per_plane else 18)
    for name, tag in tags.items():
        assert float(f"{features[name].mean():.3g}") == float(reference[tag]), name


def test_each_angle_equals_scikit_image():
    features = texture_features(SPECKLE, levels=8)
    # scikit-image's angles turn clockwise on the screen, ours the other way.
    matrices = graycomatrix(SPECKLE[1] // 32, [1], -np.radians([0, 45, 90, 135]), 8, True, True)
    names = {"contrast": "contrast", "corr": "correlation", "inv_diff_mom": "homogeneity"}
    for ours, theirs in (names | {"energy": "ASM"}).items():
        got = [features[f"cm_{ours}_{angle}"][1] for angle in (0, 45, 90, 135)]
        np.testing.assert_allclose(got, graycoprops(matrices, theirs)[0])


def test_45_degrees_is_up_one_row_and_right_one_column():
    stripes = (np.add(*np.indices((5, 7))) % 3 * 100).astype(np.uint8)
    features = texture_features(stripes)
    assert features["cm_contrast_45"] == 0
    assert features["cm_contrast_135"] > 0


def test_runs_counted_by_hand():
    features = texture_features(np.array([[1, 1, 1, 2, 3, 3]]), levels=3, value_range=(1, 4))
    assert features["rlm_sre_0"] == pytest.approx((1 / 9 + 1 + 1 / 4) / 3)
    assert features["rlm_lrhge_0"] == pytest.approx((9 * 1 + 1 * 4 + 4 * 9) / 3)
    assert features["rlm_r_perc"] == pytest.approx((0.5 + 1 + 1 + 1) / 4)
    # One row has pairs at one angle only, so the average is that angle's value.
    assert features["cm_contrast"] == features["cm_contrast_0"] == pytest.approx(2 / 5)
    assert np.isnan(features["cm_contrast_90"])


@given(stacks())
def test_first_order_equals_numpy_and_scipy(stack):
    pixels, mask = stack
    values = pixels[np.s_[...] if mask is None else mask].ravel().astype(float)
    for scaled in (pixels, pixels.astype(np.int16)):
        features = texture_features(scaled, mask, value_range=(0, 256), per_plane=False)
        if not values.size:
            assert np.isnan(list(features.values())).all()
            continue
        expected = {"mean": values.mean(), "var": values.var(), "energy": values @ values}
        percentiles = np.percentile(values, [0, 10, 50, 90, 100])
        expected |= zip(("min", "p10", "median", "p90", "max"), percentiles, strict=True)
        if values.var():
            expected |= {"skew": scipy.stats.skew(values), "kurt": scipy.stats.kurtosis(values)}
        for name, value in expected.items():
            assert features[f"stat_{name}"] == pytest.approx(value, abs=1e-9), name


@given(stacks())
def test_masked_padding_and_other_planes_change_nothing(stack):
    pixels, mask = stack
    mask = np.ones(pixels.shape, bool) if mask is None else mask
    alone = texture_features(pixels[0], mask[0])
    padded = texture_features(np.pad(pixels, 2, constant_values=9), np.pad(mask, 2))
    for name, value in alone.items():
        np.testing.assert_array_equal(padded[name][2], value[0], name)


def test_a_flat_region_has_no_nan():
    features = texture_features(np.zeros((2, 4, 5), np.uint8))
    assert np.isfinite(list(features.values())).all()
    assert features["cm_corr"].tolist() == [1, 1]


def test_outliers_fall_into_the_end_bins():
    features = texture_features(np.array([[-50.0, 0.0, 10.0, 99.0]]), levels=2, value_range=(0, 10))
    assert features["rlm_hgre_0"] == (1 + 4) / 2
    assert features["stat_min"] == -50


@pytest.mark.parametrize(
    ("pixels", "options", "complaint"),
    [
        (SPECKLE, {"levels": 257}, "2 to 256"),
        (SPECKLE, {"levels": 1}, "2 to 256"),
        (SPECKLE, {"value_range": (5, 5)}, "low to high"),
        (SPECKLE, {"mask": SPECKLE[:2]}, "shape"),
        (SPECKLE[0, 0], {}, "plane, row, column"),
        (SPECKLE * 1.0, {}, "value_range"),
        (SPECKLE * np.nan, {"value_range": (0, 1)}, "NaN"),
    ],
)
def test_bad_arguments_are_named(pixels, options, complaint):
    with pytest.raises(OvgpuError, match=complaint):
        texture_features(pixels, **options)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("per_plane", [True, False])
def test_gpu_gives_the_cpu_features(gpu, per_plane, dtype):
    pixels, mask = SPECKLE.astype(dtype), SPECKLE > 40
    options = {"value_range": (10, 200), "per_plane": per_plane}
    got = texture_features(gpu.xp.asarray(pixels), gpu.xp.asarray(mask), **options)
    for name, value in texture_features(pixels, mask, **options).items():
        np.testing.assert_allclose(to_host(got[name]), value, rtol=1e-9, atol=1e-9, err_msg=name)
