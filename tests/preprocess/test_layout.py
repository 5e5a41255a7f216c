import io
import itertools
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from ovgpu import OvgpuError, read_scan
from ovgpu.io.formats.sweep import Sweep
from ovgpu.phantom.lesion import lesion_phantom
from ovgpu.preprocess.layout import find_layout
from ovgpu.scan import Beam, Scan
from tests.io.samples import dicom, region
from tests.support.strategies import stacks

ROWS = Beam(1, False)
flips = st.tuples(*[st.booleans()] * 3)
paddings = st.tuples(*[st.tuples(st.integers(0, 20), st.integers(0, 20))] * 3)


def scan_of(pixels, kind=None):
    pixels = np.ascontiguousarray(pixels).reshape(-1, *pixels.shape[-2:])
    return Scan(pixels, kind or ("image" if len(pixels) == 1 else "volume"))


def spans(box):
    return [(span.start, span.stop) for span in box]


def box_of(pixels, kind=None):
    return spans(find_layout(scan_of(pixels, kind)).whole.box)


def lit_box(pixels):
    return [(int(at.min()), int(at.max()) + 1) for at in np.nonzero(pixels)]


def speckle(shape, seed=0):
    return np.random.default_rng(seed).integers(60, 180, shape, np.uint8)


def sector(degrees=90, radius=120, face=20):
    """A fan of speckle that has no grain, so that only its outline tells the beam."""
    down, across = np.mgrid[: radius + 1, -radius : radius + 1]
    reach, angle = np.hypot(down, across), np.degrees(np.arctan2(across, down))
    inside = (reach >= face) & (reach <= radius) & (np.abs(angle) <= degrees / 2)
    return (speckle(inside.shape) * inside)[tuple(slice(*span) for span in lit_box(inside))]


@cache
def phantom(shape, seed=0):
    return lesion_phantom(seed, shape=shape).scan.pixels


@cache
def sweep(in_plane, swept):
    angles = [np.radians(np.linspace(-a / 2, a / 2, 40)) for a in (swept, in_plane)]
    return Sweep.of(speckle((40, 40, 50)), *angles, 8.0, 0.0).convert("cpu")[0]


def stored(pixels, order, flip, padding):
    return np.pad(np.flip(pixels, np.flatnonzero(flip).tolist()).transpose(order), padding)


def assert_follows(pixels, order, flip, padding):
    """The layout of an upright scan is that of the same scan stored in another way."""
    chosen = np.zeros(pixels.shape, bool)
    chosen[find_layout(scan_of(pixels)).whole.box] = True
    layout = find_layout(scan_of(stored(pixels, order, flip, padding)))
    assert spans(layout.whole.box) == lit_box(stored(chosen, order, flip, padding))
    assert (layout.beam, layout.across) == (Beam(order.index(1), flip[1]), order.index(2))
    assert layout.panes == (layout.whole,)


VOLUMES = {
    "small phantom": lambda: phantom((10, 56, 64)),
    "phantom": lambda: phantom((24, 96, 96)),
    "phantom with most voxels along the planes": lambda: phantom((80, 72, 40)),
    "narrow sweep": lambda: sweep(120, 60),
    "sweep of 180 degrees": lambda: sweep(180, 120),
    "sweep with long voxels": lambda: sweep(140, 110)[:, :, ::3],
}


@pytest.mark.parametrize("name", VOLUMES)
@given(st.permutations(range(3)), flips, paddings)
def test_padding_changes_nothing_in_any_orientation(name, order, flip, padding):
    assert_follows(VOLUMES[name](), order, flip, padding)


@pytest.mark.parametrize("name", VOLUMES)
def test_a_volume_is_found_in_all_48_orientations(name):
    for order in itertools.permutations(range(3)):
        for flip in itertools.product([False, True], repeat=3):
            assert_follows(VOLUMES[name](), order, flip, 0)


@given(st.sampled_from([40, 60, 90, 130, 160, 180]), st.booleans(), flips, paddings)
def test_an_image_is_found_by_its_outline_however_it_lies(degrees, turned, flip, padding):
    order = (0, 2, 1) if turned else (0, 1, 2)
    assert_follows(sector(degrees)[None], order, flip, ((0, 0), *padding[1:]))


@given(stacks(largest=(4, 40, 40)), st.permutations(range(3)), flips)
def test_the_box_of_any_array_turns_with_it(stack, order, flip):
    pixels = np.concatenate([stack[0]] * 2).repeat(2, 1).repeat(2, 2)
    chosen = np.zeros(pixels.shape, bool)
    chosen[find_layout(scan_of(pixels)).whole.box] = True
    assert box_of(stored(pixels, order, flip, 0)) == lit_box(stored(chosen, order, flip, 0))


@pytest.mark.parametrize("name", VOLUMES)
@pytest.mark.parametrize("whole_number", [np.rint, np.floor])
def test_gain_changes_no_volume(name, whole_number):
    pixels = VOLUMES[name]()
    dim = whole_number(0.65 * pixels).astype(np.uint8)
    assert find_layout(scan_of(dim)) == find_layout(scan_of(pixels))


def test_the_box_holds_the_whole_fan_when_a_black_cyst_cuts_it():
    for cyst in (np.s_[30:70], np.s_[:, 78:92]):
        fan = sector()
        fan[cyst] = 0
        layout = find_layout(scan_of(np.pad(fan, 30)))
        # The arc's last row is a single pixel, which alone is no echo.
        expected = [(30, 30 + size) for size in fan.shape]
        assert np.abs(np.subtract(spans(layout.whole.box)[1:], expected)).max() <= 1
        assert len(layout.panes) == 1


@pytest.mark.parametrize(
    ("black", "noise", "quality"), [(0, 0, 0), (16, 0, 0), (0, 4, 0), (0, 0, 80)]
)
def test_a_small_fan_is_found_on_a_full_screen(black, noise, quality):
    screen = Image.new("L", (1920, 1080))
    draw, font = ImageDraw.Draw(screen), ImageFont.load_default(22)
    draw.rectangle((0, 0, 1920, 60), fill=70)
    for k in range(6):
        draw.rectangle((200 + 260 * k, 1000, 440 + 260 * k, 1070), fill=90)
        draw.text((230 + 260 * k, 1020), "Menu item", fill=235, font=font)
        draw.text((20, 15 + 80 * k), "General Hospital  Gain 45", fill=235, font=font)
    pixels, fan = np.array(screen), sector()[::-1]
    pixels[200:600, 1850:1880] = np.linspace(235, 0, 400)[:, None]
    pixels[300 : 300 + len(fan), 700 : 700 + fan.shape[1]] = fan
    pixels += black + np.random.default_rng(0).integers(0, noise + 1, pixels.shape, np.uint8)
    if quality:
        Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=quality)
        pixels = np.array(Image.open(file))
    layout = find_layout(scan_of(pixels))
    expected = [(0, 1), (300, 300 + len(fan)), (700, 700 + fan.shape[1])]
    assert np.abs(np.subtract(spans(layout.whole.box), expected)).max() <= 2
    assert layout.beam == Beam(1, True)


def test_a_banner_that_touches_the_picture_is_left_out():
    pixels = np.zeros((300, 400), np.uint8)
    pixels[:45], pixels[45:280, 60:340] = 80, speckle((235, 280))
    assert box_of(pixels) == [(0, 1), (45, 280), (60, 340)]


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 40, 50), (6, 40, 50)])
@pytest.mark.parametrize("fill", [0, 16, 200, None])
def test_a_plain_array_keeps_its_rows_and_its_size(shape, fill):
    pixels = speckle(shape) if fill is None else np.full(shape, fill, np.uint8)
    layout = find_layout(scan_of(pixels))
    assert (layout.beam, layout.across) == (ROWS, 2)
    assert spans(layout.whole.box) == [(0, size) for size in shape]


@given(st.integers(0, 80), st.integers(0, 100), st.integers(8, 40), st.booleans())
def test_a_round_lesion_in_a_rectangle_is_no_fan(row, column, radius, grainy):
    pixels = speckle((80, 100)) if grainy else np.full((80, 100), 120, np.uint8)
    down, across = np.ogrid[:80, :100]
    pixels[np.hypot(down - row, across - column) < radius] = 30
    assert find_layout(scan_of(pixels)).beam == ROWS


def test_a_cine_keeps_its_frames_and_is_only_sampled():
    frame = np.pad(sector().T, 9)
    # Reading every one of these frames would take days.
    frames = np.broadcast_to(frame, (10**10, *frame.shape))
    layout = find_layout(Scan(frames, "cine"))
    assert (layout.beam, layout.across) == (Beam(2, False), 1)
    assert spans(layout.whole.box) == [(0, 10**10), *lit_box(frame)]


def test_time_is_never_the_beam():
    pixels = phantom((24, 96, 96)).transpose(1, 0, 2)
    assert find_layout(scan_of(pixels, "cine")).beam == ROWS
    with pytest.raises(OvgpuError, match="no depth along its planes"):
        find_layout(scan_of(pixels, "cine"), Beam(0, False))


@pytest.mark.parametrize(("beam", "across"), [(Beam(1, True), 2), (Beam(2, False), 1)])
def test_a_given_beam_beats_the_fan(beam, across):
    for pixels in (sector(), phantom((10, 56, 64))):
        assert find_layout(scan_of(pixels), beam)[:2] == (beam, across)


@pytest.mark.parametrize("shape", [(1, 96, 96), (10, 56, 64)])
@pytest.mark.parametrize("axis", [1, 2])
def test_two_joined_phantoms_are_two_panes(shape, axis):
    first, second = phantom(shape), phantom(shape, seed=1)
    layout = find_layout(scan_of(np.concatenate([first, second], axis)[:, ::-1]))
    assert layout.beam == Beam(1, True)
    found = np.array([spans(pane.box) for pane in layout.panes])
    assert np.abs(found[:, axis] - [(0, shape[axis]), (shape[axis], 2 * shape[axis])]).max() <= 4


def test_a_screen_of_four_fans_is_four_panes():
    tile = np.pad(sector(), 10)
    (top, bottom), (left, right), (rows, columns) = *lit_box(tile), tile.shape
    panes = find_layout(scan_of(np.tile(tile, (2, 2)))).panes
    assert sorted(spans(pane.box)[1:] for pane in panes) == [
        [(top + down, bottom + down), (left + across, right + across)]
        for down in (0, rows)
        for across in (0, columns)
    ]


def test_two_linear_pictures_with_a_gap_are_two_panes():
    pixels = speckle((90, 210))
    pixels[:, 100:104] = 0
    panes = find_layout(scan_of(pixels)).panes
    assert [spans(pane.box)[1:] for pane in panes] == [[(0, 90), (0, 100)], [(0, 90), (104, 210)]]


LEFT, RIGHT = region((0, 0, 79, 59), (0.02, 0.02)), region((80, 0, 159, 59), (0.035, 0.03))


def split_screen(tmp_path, regions, pixels=None, **options):
    pixels = speckle((60, 160)) if pixels is None else pixels
    scan = read_scan(dicom(tmp_path / "a", pixels, SequenceOfUltrasoundRegions=regions), **options)
    return scan, [(spans(box)[2], spacing[1:]) for box, spacing in find_layout(scan).panes]


def test_each_pane_of_a_header_has_its_own_scale(tmp_path):
    colour_box = region((10, 10, 60, 50), (0.02, 0.02))
    scan, panes = split_screen(tmp_path, [colour_box, RIGHT, LEFT])
    assert panes == [((0, 80), (0.2, 0.2)), ((80, 160), (0.35, 0.3))]
    assert (scan.spacing_mm, scan.notes) == ((None, None, None), ())


def test_a_given_spacing_beats_the_panes(tmp_path):
    _, panes = split_screen(tmp_path, [LEFT, RIGHT], spacing_mm=0.25)
    assert panes == [((0, 80), (0.25, 0.25)), ((80, 160), (0.25, 0.25))]


def test_a_spectral_trace_is_no_pane(tmp_path):
    _, panes = split_screen(tmp_path, [LEFT, region((80, 0, 159, 59), form=3, units=4)])
    assert panes == [((0, 80), (0.2, 0.2))]


def test_an_empty_pane_leaves_the_other_its_scale(tmp_path):
    pixels = np.pad(speckle((60, 80)), ((0, 0), (80, 0)))
    assert split_screen(tmp_path, [LEFT, RIGHT], pixels)[1] == [((80, 160), (0.35, 0.3))]


def test_ovarian_images_are_found_however_they_lie(data):
    for index, path in enumerate(sorted((data / "mmotu/images").iterdir())[::20]):
        order = (0, 2, 1) if index % 2 else (0, 1, 2)
        flip = (False, index % 4 < 3, index % 3 == 0)
        assert_follows(read_scan(path).pixels, order, flip, ((0, 0), (3, 200), (150, 0)))


def test_linear_scans_and_reconstructed_boxes_are_neither_turned_nor_split(data):
    paths = [*sorted((data / "breast/images").iterdir())[::4], *(data / "volumes").glob("*.*")]
    for path in paths:
        layout = find_layout(read_scan(path))
        assert (layout.beam, len(layout.panes)) == (ROWS, 1), path.name


def test_a_real_split_screen_is_found_with_and_without_its_header(data):
    scan = read_scan(data / "dicom/gdcm-US-ALOKA-16.dcm")
    for each in (scan, scan_of(scan.pixels)):
        left, right = find_layout(each).panes
        # The header's regions meet at column 336, and lie between rows 24 and 416.
        assert abs(left.box[2].stop - 336) <= 8
        assert abs(right.box[2].start - 336) <= 8
        assert all(24 <= pane.box[1].start < pane.box[1].stop <= 416 for pane in (left, right))
