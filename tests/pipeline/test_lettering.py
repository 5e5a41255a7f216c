"""A name burned into the fan cannot be read in the report's picture."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

import ovgpu
from ovgpu.backend import to_host
from ovgpu.phantom.lesion import lesion_phantom
from ovgpu.phantom.ovary import ovary_phantom
from ovgpu.preprocess.lettering import find_lettering
from ovgpu.preprocess.view import field_of_view
from tests.support.waves import padded_stack, picture

LARGE, SMALL = (1, 500, 600), (1, 128, 128)


def lettering(shape, name, size, *, bold=0, turns=0, at=(0.5, 0.55)):
    """Each pixel's share of ink."""
    rows, columns = shape[-2:][:: -1 if turns % 2 else 1]
    sheet, middle = Image.new("L", (columns, rows)), (at[0] * columns, at[1] * rows)
    font = ImageFont.load_default(size)
    ImageDraw.Draw(sheet).text(middle, name, 255, font, anchor="mm", stroke_width=bold)
    return np.rot90(np.asarray(sheet), turns) / 255


def burned(pixels, ink, grey):
    return np.rint(pixels * (1 - ink) + grey * ink).astype(np.uint8)


def after_jpeg(pixels):
    Image.fromarray(pixels[0]).save(content := io.BytesIO(), "JPEG", quality=80)
    return np.array(Image.open(content))[None]


def fine_detail(content):
    grey = np.asarray(Image.open(io.BytesIO(content)).convert("L"), float)
    return grey - ndimage.gaussian_filter(grey, 2)


def detail_left(phantom, ink, grey, *, stored=np.asarray):
    """The picture's fine detail on the letters, as a share of what they and the tissue had."""
    pixels = stored(burned(phantom.scan.pixels, ink, grey))
    scan = ovgpu.Scan(pixels, phantom.scan.kind, (1.0, 1.0, 1.0))
    # A mask that fills the plane crops nothing and has no outline in the picture.
    shown = fine_detail(picture(scan, np.ones(pixels.shape, bool)))[:, : tile_width(pixels)]
    plain, where = (
        np.asarray(Image.fromarray(plane).resize(shown.shape[::-1], Image.Resampling.BOX))
        for plane in (pixels[len(pixels) // 2], np.uint8(255 * ink))
    )
    Image.fromarray(plain).save(content := io.BytesIO(), "PNG")
    before, letters = fine_detail(content.getvalue()), ndimage.binary_dilation(where > 30)
    return (shown * before)[letters].sum() / (before**2)[letters].sum()


def tile_width(pixels):
    return round(192 * pixels.shape[2] / pixels.shape[1])


@pytest.mark.parametrize(
    ("shape", "name", "size", "grey", "options"),
    [
        (LARGE, "SMITH JANE", 30, 255, {"bold": 1}),
        (LARGE, "Smith, Jane", 22, 160, {}),
        (LARGE, "Kowalska, Anna", 14, 200, {}),
        (LARGE, "ROSSI", 60, 200, {"bold": 2}),
        (LARGE, "LEE", 26, 220, {}),
        (LARGE, "SMITH JANE", 30, 0, {"at": (0.5, 0.2)}),
        (LARGE, "SMITH JANE", 30, 180, {"turns": 1}),
        (LARGE, "SMITH JANE", 30, 180, {"turns": 2}),
        (LARGE, "SMITH JANE", 26, 180, {"at": (0.2, 0.3)}),
        (SMALL, "SMITH JANE", 14, 190, {}),
        ((9, 128, 128), "SMITH JANE", 16, 190, {"bold": 1}),
    ],
)
def test_letters_leave_no_detail(shape, name, size, grey, options):
    ink = lettering(shape, name, size, **options)
    assert detail_left(lesion_phantom(1, shape=shape), ink, grey) < 0.1


@pytest.mark.parametrize(
    "stored",
    [after_jpeg, lambda p: p // 2, lambda p: 2 * np.minimum(p, 127)],
    ids=["jpeg", "dim", "bright"],
)
def test_nor_do_they_after_compression_or_at_another_gain(stored):
    ink = lettering(LARGE, "Smith, Jane", 28, bold=1)
    assert detail_left(lesion_phantom(2, shape=LARGE), ink, 190, stored=stored) < 0.1


def test_erased_coloured_letters_leave_blocks_of_one_grey_and_no_ghost():
    pixels = lesion_phantom(1, shape=LARGE).scan.pixels
    ink = lettering(LARGE, "HELEN", 60, bold=2, at=(0.5, 0.25))
    scan = ovgpu.Scan(burned(pixels, ink, 220), "image", valid=ink[None] < 0.2)
    shown = Image.open(io.BytesIO(picture(scan, np.ones(LARGE, bool)))).convert("L")
    letters = np.asarray(shown)[40:56, 80:152]
    assert letters.reshape(2, 8, 9, 8).std(axis=(1, 3)).max() < 1


def covered(planes, backend=None):
    pixels, sizes = padded_stack(planes)
    boxes, grids = np.c_[0.0 * sizes, sizes], np.full(sizes.shape, 24)
    arrays = pixels, field_of_view(pixels, sizes=sizes).fan, boxes, grids
    pixels, fan, boxes, grids = map(backend.xp.asarray, arrays) if backend else arrays
    return to_host(find_lettering(pixels, fan, boxes, (24, 24), grids))


def test_walls_follicles_and_a_caliper_are_not_covered():
    planes = [
        make(seed, shape=shape).scan.pixels[0]
        for make in (lesion_phantom, ovary_phantom)
        for seed, shape in enumerate([SMALL, (1, 256, 256), LARGE] * 2)
    ]
    planes[-1][300, 293:308] = planes[-1][293:308, 300] = 255
    assert covered(planes).mean() < 0.005


def test_a_plane_is_covered_alike_alone_among_others_and_on_a_gpu(gpu):
    planes = [
        burned(
            lesion_phantom(3, shape=shape).scan.pixels[0], lettering(shape, "SMITH JANE", size), 200
        )
        for shape, size in ((SMALL, 16), ((1, 300, 330), 24))
    ]
    alone = np.concatenate([covered([plane]) for plane in planes])
    assert all(0 < plane.mean() < 0.6 for plane in alone)
    np.testing.assert_array_equal(covered(planes), alone)
    np.testing.assert_array_equal(covered(planes, gpu), alone)
