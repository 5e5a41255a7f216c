import numpy as np
import pytest
from scipy import stats
from skimage.filters import gabor

from ovgpu.features.settings import Gabor
from ovgpu.follicles.settings import FollicleSettings
from ovgpu.follicles.texture import feature_names, follicle_features

SETTINGS = FollicleSettings(gabor=Gabor(frequencies=(0.25,), orientations=2))
PIXELS = np.random.default_rng(0).integers(0, 256, (2, 50, 60), np.uint8)
LABELS = np.zeros(PIXELS.shape, np.uint8)
LABELS[0, 10:14, 10:14] = LABELS[1, 5:37, 8:40] = 1
LABELS[0, 40, 50] = 2


def test_set_b_is_five_statistics_of_the_largest_sections_normalised_magnitudes():
    crop = PIXELS[1, 5:37, 8:40].astype(float)
    responses = [gabor(crop, 0.25, theta, mode="mirror", n_stds=4) for theta in (0, np.pi / 2)]
    magnitudes = np.array([np.hypot(*response).ravel() for response in responses])
    magnitudes /= magnitudes.max()
    entropy = [stats.entropy(np.bincount(np.rint(255 * m).astype(int)), base=2) for m in magnitudes]
    moments = stats.describe(magnitudes, axis=1, ddof=0)
    expected = [moments.mean, entropy, moments.kurtosis, moments.skewness, moments.variance]
    values = follicle_features(PIXELS, LABELS, SETTINGS, "cpu")
    assert values[0] == pytest.approx(np.ravel(expected), rel=0.02, abs=0.003)
    assert np.isfinite(values[1]).all()


def test_set_a_is_the_means_of_set_b():
    set_a = SETTINGS.model_copy(update={"feature_set": "A"})
    assert feature_names(set_a) == feature_names(SETTINGS)[:2] == ("gabor_0_mean", "gabor_1_mean")
    a, b = (follicle_features(PIXELS, LABELS, s, "cpu") for s in (set_a, SETTINGS))
    assert np.array_equal(a, b[:, :2])


def test_the_gpu_gives_the_same_features(gpu):
    on_cpu, on_gpu = (follicle_features(PIXELS, LABELS, SETTINGS, d)[0] for d in ("cpu", "gpu"))
    # A magnitude on the border of two of the 256 levels may fall either way.
    assert on_gpu == pytest.approx(on_cpu, abs=2e-3)
