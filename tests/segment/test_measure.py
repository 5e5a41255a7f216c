import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from ovgpu.backend import to_host
from ovgpu.segment.measure import echo_histograms, echo_shares, lesion_size

SPACING = (0.6, 0.3, 0.4)


def ellipsoid(turn=(0, 0, 0)):
    """Diameters of 40, 30 and 20 mm."""
    points = np.moveaxis(np.mgrid[-35:36, -70:71, -52:53], 0, -1) * SPACING
    return (((points @ Rotation.from_rotvec(turn).as_matrix() / (15, 10, 20)) ** 2).sum(-1)) < 1


def measured(mask, kind="volume", spacing_mm=SPACING):
    return lesion_size(mask, solid=kind == "volume", spacing_mm=spacing_mm)


@pytest.mark.parametrize("turn", [(0, 0, 0), (0.3, 0.9, -0.5), (1.2, 0.1, 0.7)])
def test_an_ellipsoid_has_its_axes_and_volume_at_any_angle(turn):
    result = measured(ellipsoid(turn))
    diameters = [result[f"diameter_{k}_mm"] for k in (1, 2, 3)]
    assert diameters == pytest.approx([40, 30, 20], rel=0.03)
    assert result["volume_ml"] == pytest.approx(np.pi / 6 * 24, rel=0.005)


@pytest.mark.parametrize("kind", ["image", "cine"])
def test_a_section_has_an_area_two_diameters_and_no_volume(kind):
    result = measured(ellipsoid()[35:36] if kind == "image" else ellipsoid(), kind)
    assert result["area_mm2"] == pytest.approx(np.pi * 200, rel=0.01)
    assert [result["diameter_1_mm"], result["diameter_2_mm"]] == pytest.approx([40, 20], rel=0.03)
    assert result["volume_ml"] is result["diameter_3_mm"] is None


@pytest.mark.parametrize(("spacing_mm", "known"), [((None,) * 3, []), ((None, 1, 1), ["area_mm2"])])
def test_an_unknown_scale_gives_no_millimetres(spacing_mm, known):
    result = measured(ellipsoid(), spacing_mm=spacing_mm)
    assert [name for name, value in result.items() if value is not None] == known


def test_an_empty_mask_gives_nothing():
    assert set(measured(np.zeros((2, 5, 6), bool)).values()) == {None}


@given(st.integers(1, 30))
def test_a_line_of_voxels_is_as_long_as_they_are_and_one_thick(length):
    result = measured(np.ones((1, 1, length), bool), spacing_mm=(1, 1, 1))
    assert [result[f"diameter_{k}_mm"] for k in (1, 2, 3)] == pytest.approx([length, 1, 1])


def contents(gain):
    """A lesion of one half fluid, one quarter tissue and one quarter bright; a caliper beside."""
    pixels = np.full((1, 48, 64), 100 * gain, np.uint8)
    mask = np.zeros(pixels.shape, bool)
    mask[0, 8:40, 8:44] = True
    pixels[0, 8:24, 8:44], pixels[0, 32:40, 8:44], pixels[0, :, 40:44] = 5, 200 * gain, 255
    return pixels, mask, pixels < 255


def shares(*stacks):
    histograms = echo_histograms(*stacks, windows=np.array([[4, 4, 40, 56]]))
    return to_host(echo_shares(histograms)).tolist()


@pytest.mark.parametrize("gain", [0.4, 1])
def test_shares_ignore_the_gain_and_marks(gain):
    assert shares(*contents(gain)) == [[0.5, 0.25]]


def test_the_gpu_measures_the_same(gpu):
    assert shares(*map(gpu.xp.asarray, contents(1))) == [[0.5, 0.25]]
