import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

from ovgpu import OvgpuError, read_scan
from tests.io.samples import picture, speckle

GREY = speckle((1, 72, 96))[0]


def tinted(grey, colour):
    return np.rint(grey[..., None] * np.array(colour)).astype(np.uint8)


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [(s, m) for s in (".png", ".BMP", ".TIF") for m in ("L", "RGB", "RGBA", "P")]
    + [(".png", "LA")],
)
def test_every_mode_gives_the_same_grey_image(tmp_path, suffix, mode):
    scan = read_scan(picture(tmp_path / f"a{suffix}", GREY, mode, dpi=(300, 300)))
    assert_array_equal(scan.pixels[0], GREY)
    assert (scan.kind, scan.spacing_mm, scan.valid) == ("image", (None, None, None), None)


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_jpeg_is_within_its_own_noise(tmp_path, mode):
    scan = read_scan(picture(tmp_path / "a.JPG", GREY, mode, quality=98))
    assert np.abs(scan.pixels[0] - GREY.astype(int)).max() <= 4


def test_a_shuffled_palette_gives_intensities_not_indices(tmp_path):
    shades = np.random.default_rng(0).permutation(256).astype(np.uint8)
    image = Image.fromarray(np.argsort(shades).astype(np.uint8)[GREY])
    image.putpalette(np.repeat(shades, 3))
    image.save(tmp_path / "a.png")
    assert_array_equal(read_scan(tmp_path / "a.png").pixels[0], GREY)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("factor", [1, 257])
def test_eight_bit_data_in_sixteen_bits_is_unchanged(tmp_path, suffix, factor):
    path = picture(tmp_path / f"a{suffix}", GREY * np.uint16(factor))
    assert_array_equal(read_scan(path).pixels[0], GREY)


def test_sixteen_bits_are_scaled_by_their_depth_not_their_range(tmp_path):
    scan = read_scan(picture(tmp_path / "a.png", np.array([[2571, 25701]], np.uint16)))
    assert scan.pixels.tolist() == [[[10, 100]]]
    assert scan.notes == ("16-bit values were scaled to 8 bits",)


@pytest.mark.parametrize("colour", [(1, 0.85, 0.6), (0.5, 0.7, 1), (1, 0.96, 0.9), (0, 1, 0)])
def test_a_tint_is_undone_and_is_not_taken_for_doppler(tmp_path, colour):
    scan = read_scan(picture(tmp_path / "a.png", tinted(GREY, colour)))
    assert_array_equal(scan.pixels[0], GREY)
    assert scan.valid is None


@pytest.mark.parametrize("colour", [(1, 1, 1), (1, 0.85, 0.6)])
def test_doppler_and_coloured_calipers_are_no_echo(tmp_path, colour):
    rgb, painted = tinted(GREY, colour), np.zeros(GREY.shape, bool)
    for where, paint in [
        (np.s_[10:25, 10:30], (200, 20, 0)),
        (np.s_[30:45, 40:60], (0, 40, 180)),
        (np.s_[50:60, 10:20], (255, 140, 0)),
        (np.s_[65, 60:70], (255, 255, 0)),
    ]:
        rgb[where], painted[where] = paint, True
    scan = read_scan(picture(tmp_path / "a.png", rgb))
    assert_array_equal(scan.valid[0], ~painted)
    assert_array_equal(scan.pixels[0][~painted], GREY[~painted])


def test_a_large_coloured_banner_is_not_a_tint(tmp_path):
    rgb = tinted(GREY, (1, 1, 1))
    rgb[:60] = (40, 70, 130)
    valid = read_scan(picture(tmp_path / "a.png", rgb)).valid[0]
    assert not valid[:60].any()
    assert valid[60:].all()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_picture_is_turned_as_viewers_show_it(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = picture(tmp_path / f"a{suffix}", GREY, exif=exif)
    with Image.open(picture(tmp_path / "plain.png", GREY, exif=exif)) as image:
        upright = np.asarray(ImageOps.exif_transpose(image), int)
    assert np.abs(read_scan(path).pixels[0] - upright).mean() < 3


def test_content_beats_a_wrong_ending(tmp_path):
    path = picture(tmp_path / "a.png", GREY).rename(tmp_path / "a.dcm")
    assert_array_equal(read_scan(path).pixels[0], GREY)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".tif"])
def test_half_a_picture_is_refused(tmp_path, suffix):
    path = picture(tmp_path / f"a{suffix}", GREY)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(OvgpuError, match="truncated"):
        read_scan(path)
