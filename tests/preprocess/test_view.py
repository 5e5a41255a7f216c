import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image, ImageDraw
from scipy import ndimage

from ovgpu.backend import to_host
from ovgpu.io.scans import read_scan
from ovgpu.preprocess.view import field_of_view
from tests.support.waves import padded_stack

ROWS, COLUMNS = np.ogrid[:240, :320]
RADIUS = np.hypot(ROWS - 20, COLUMNS - 160)
SECTOR = (RADIUS > 25) & (RADIUS < 200) & (abs(COLUMNS - 160) < 0.9 * (ROWS - 20))


def screen(banner=0):
    """A sector under a banner with a name, beside a menu and a grey bar."""
    speckle = ndimage.gaussian_filter(np.random.default_rng(0).rayleigh(70, SECTOR.shape), 1)
    picture = Image.fromarray((speckle * SECTOR).astype(np.uint8))
    draw = ImageDraw.Draw(picture)
    draw.rectangle((0, 0, 319, 29), banner)
    draw.text((90, 12), "DOE, JANE 1970-01-01 ID 12345", 255)
    draw.multiline_text((4, 40), "Gain 50\nMI 0.9\n7 MHz", 255)
    pixels = np.array(picture)[None]
    pixels[0, 40:120, 305:315] = np.arange(240, 0, -3)[:, None]
    return pixels


@pytest.mark.parametrize("banner", [0, 60])
def test_the_fan_is_the_sector_and_nothing_of_the_frame(banner):
    fan = field_of_view(screen(banner)).fan[0]
    assert not (fan & ~ndimage.binary_dilation(SECTOR, iterations=2)).any()
    assert fan[SECTOR].mean() > 0.99


def test_a_black_cyst_stays_inside_though_it_cuts_the_tissue_in_two():
    pixels = screen()
    cyst = SECTOR & (RADIUS > 70) & (RADIUS < 160)
    pixels[0, cyst] = 0
    assert field_of_view(pixels).clean[0, cyst].mean() > 0.98


def test_calipers_and_colour_are_in_the_fan_but_not_clean():
    pixels = screen()
    marks, colour = np.zeros((2, *pixels.shape), bool)
    marks[0, 120, 150:161] = marks[0, 115:126, 155] = colour[0, 160:180, 140:170] = True
    pixels[marks] = 255
    view = field_of_view(pixels, ~colour)
    assert view.fan[marks | colour].all()
    assert not view.clean[marks | colour].any()
    assert view.clean[0, SECTOR & ~colour[0]].mean() > 0.97


def test_a_bright_septum_five_pixels_wide_is_not_taken_for_a_mark():
    pixels = screen()
    septum = ndimage.gaussian_filter(1.0 * (COLUMNS == 160) * (abs(ROWS - 130) < 30), 2)
    pixels[0] = np.maximum(pixels[0], 230 * septum / septum.max())
    assert field_of_view(pixels).clean[0, 100:160, 160].all()


def test_sharp_speckle_is_not_taken_for_marks():
    pixels = np.random.default_rng(0).integers(0, 256, (1, 60, 70), np.uint8)
    assert field_of_view(pixels).clean.mean() > 0.98


def test_a_small_drawn_object_is_a_fan():
    disc = (np.hypot(ROWS - 120, COLUMNS - 100) < 30)[None]
    assert field_of_view(disc * np.uint8(120)).fan[disc].mean() > 0.95


@pytest.mark.parametrize("banner", [0, 60])
def test_a_screen_with_no_echoes_has_no_fan(banner):
    assert not field_of_view(screen(banner) * ~SECTOR).fan.any()


def test_what_lies_beyond_a_sweep_is_not_fan():
    pixels = screen()
    valid = np.ones(pixels.shape, bool)
    valid[0, 150:, 150:170] = False
    assert not field_of_view(pixels * valid, valid).fan[~valid].any()


PLANES = arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=40))


@given(
    st.lists(
        PLANES | st.integers(60, 300).map(lambda n: screen()[0, :n, n // 3 : n]),
        min_size=2,
        max_size=3,
    )
)
def test_a_plane_does_not_depend_on_its_neighbours_or_their_size(planes):
    pixels, sizes = padded_stack(planes)
    whole = field_of_view(pixels, sizes=sizes)
    for k in (0, 1):
        alone = [field_of_view(plane[None])[k][0] for plane in planes]
        np.testing.assert_array_equal(whole[k], padded_stack(alone)[0])
    assert not (whole.clean & ~whole.fan).any()


@pytest.mark.parametrize(
    ("name", "banner_rows"),
    [("gdcm-US-ALOKA-16", 23), ("OBXXXX1A_rle", 55), ("US1_J2KR", 90), ("examples_rgb_color", 45)],
)
def test_real_banners_are_outside_the_fan(data, name, banner_rows):
    scan = read_scan(data / "dicom" / f"{name}.dcm")
    fan = field_of_view(scan.pixels, scan.valid).fan
    assert fan.any()
    assert not fan[:, :banner_rows].any()


@pytest.mark.parametrize("gpu", ["address", "thread"], indirect=True)
def test_the_gpu_finds_the_same_view(gpu):
    pixels = np.concatenate([screen(60)[:, ::5, ::5], np.zeros((1, 48, 64), np.uint8)])
    pixels[0, 30, 28:33] = 255
    valid = pixels != 90
    view = field_of_view(gpu.xp.asarray(pixels), gpu.xp.asarray(valid))
    np.testing.assert_array_equal(
        [to_host(part) for part in view[:2]], field_of_view(pixels, valid)[:2]
    )
