import numpy as np
import pytest

from ovgpu.errors import OvgpuError
from ovgpu.follicles.rules import RULES
from ovgpu.follicles.survey import survey
from ovgpu.scan import Scan
from tests.support.spheres import ball
from tests.support.waves import search_of

RULE = RULES["international-2023"]
SHAPE, SPACING = (30, 72, 72), (1.0, 0.5, 0.5)


def section(count):
    pixels = np.full((1, 72, 72), 140, np.uint8)
    for i in range(count):
        pixels[ball(pixels.shape, SPACING, (0, 6 + 7.5 * (i // 4), 6 + 7.5 * (i % 4)), 2)] = 5
    return pixels


def volume(radius_mm):
    return np.where(ball(SHAPE, SPACING, (15, 18, 18), radius_mm), 5, 140).astype(np.uint8)


def test_a_cine_is_judged_by_its_fullest_frame_and_never_summed():
    cine = np.concatenate([section(3)] * 9 + [section(7), section(5), section(0)])
    found = survey(search_of(Scan(cine, "cine", SPACING), np.ones(cine.shape, bool)), RULE)
    assert (found.first_plane, found.labels.max(), found.volume_ml) == (9, 7, None)
    assert found.verdict == ("no", "7 follicles of 2 to 9 mm in one section: under 10")
    assert "frame 9" in found.notes[0]


@pytest.mark.parametrize("kind", ["image", "volume"])
def test_one_plane_is_judged_as_a_section(kind):
    search = search_of(Scan(section(13), kind, SPACING), None)
    assert survey(search, RULE).verdict.pcom == "yes"
    assert survey(search, RULES["rotterdam-2003"]).verdict.pcom == "indeterminate"


@pytest.mark.parametrize("spacing", [(None, None, None), (None, 0.5, 0.5)])
def test_without_a_whole_scale_follicles_are_found_but_not_judged(spacing):
    found = survey(search_of(Scan(volume(4), "volume", spacing), np.ones(SHAPE, bool)), RULE)
    assert (found.labels.max(), found.scaled, found.volume_ml) == (1, False, None)
    assert found.verdict.pcom == "indeterminate"


@pytest.mark.parametrize(("radius_mm", "pcom"), [(3, "yes"), (7, "no")])
def test_a_large_ovary_is_polycystic_unless_a_dominant_follicle_swells_it(radius_mm, pcom):
    ovary = ball(SHAPE, SPACING, (15, 18, 18), (13, 15, 15))
    found = survey(search_of(Scan(volume(radius_mm), "volume", SPACING), ovary), RULE)
    assert found.volume_ml == pytest.approx(4 / 3 * np.pi * 1.3 * 1.5 * 1.5, rel=0.01)
    assert (found.verdict.pcom, found.notes) == (pcom, ())


def test_an_ovary_cut_off_by_the_scan_is_noted():
    ovary = ball(SHAPE, SPACING, (5, 18, 18), 9)
    (note,) = survey(search_of(Scan(volume(3), "volume", SPACING), ovary), RULE).notes
    assert "edge of the scan" in note


def test_planes_too_far_apart_cannot_rule_pcom_out():
    found = survey(search_of(Scan(volume(3), "volume", (3.0, 0.5, 0.5)), None), RULE)
    assert found.verdict.pcom == "indeterminate"


def test_a_blank_scan_or_an_empty_mask_is_no_count_of_zero():
    with pytest.raises(OvgpuError, match="blank"):
        survey(search_of(Scan(section(0), "image", SPACING), None), RULE)
    with pytest.raises(OvgpuError, match="mask is empty"):
        survey(search_of(Scan(volume(3), "volume", SPACING), np.zeros(SHAPE, bool)), RULE)
