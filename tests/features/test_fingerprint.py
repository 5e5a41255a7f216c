import io
from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from ovgpu import Scan, load_model, read_scan
from ovgpu.features import hamming
from ovgpu.features.fingerprint import FINGERPRINT_BYTES, duplicate_pairs, fingerprint
from ovgpu.phantom.lesion import lesion_phantom
from tests.support.copies import (
    ALTERATIONS,
    as_scan,
    cropped,
    gained,
    on_a_screen,
    padded,
    reoriented,
)


def of(image):
    return fingerprint(Scan(np.asarray(image)[None], "image"))


def copies(image):
    content, marked = io.BytesIO(), image.copy()
    image.save(content, "JPEG", quality=50)
    pen = ImageDraw.Draw(marked)
    for x, y in np.array([(0.35, 0.4), (0.6, 0.55)]) * image.size:
        pen.line([(x - 5, y), (x + 5, y), (x, y), (x, y - 5), (x, y + 5)], 255)
    return [image, Image.open(content), image.resize((200, 150)), marked]


def test_copies_match_their_original_and_no_other_scan():
    images = [
        Image.fromarray(lesion_phantom(n, shape=(1, 240, 320)).scan.pixels[0]) for n in range(8)
    ]
    prints = [of(copy) for image in images for copy in copies(image)]
    pairs = duplicate_pairs(prints, [of(image) for image in images])
    assert pairs.tolist() == [[index, index // 4] for index in range(32)]


@pytest.mark.parametrize("side", [32, 64, 256])
def test_one_layout_with_other_speckle_is_no_duplicate(side):
    y, x = np.ogrid[:side, :side]
    layout = (
        120.0 * (abs(x - side / 2) < 0.4 * y) * (np.hypot(y - side / 2, x - side / 2) > side / 9)
    )
    noise = np.random.default_rng(0).normal(1, 0.15, (40, side, side))
    assert not len(duplicate_pairs([of(each) for each in (layout * noise).astype(np.uint8)]))


def test_blank_scans_are_like_nothing():
    assert not len(duplicate_pairs([of(np.full((9, 9), v, np.uint8)) for v in (0, 0, 80)]))
    assert duplicate_pairs([]).shape == (0, 2)


@pytest.fixture(scope="module", params=[(1, 160, 200), (40, 80, 96)], ids=["images", "volumes"])
def originals(request):
    scans = [lesion_phantom(n, shape=request.param).scan for n in range(4)]
    return [scan.pixels for scan in scans], [fingerprint(scan) for scan in scans]


@given(st.integers(0, 3), st.integers(0, 999), st.floats(0.5, 1.3))
def test_a_cropped_turned_padded_copy_at_another_gain_is_found(originals, index, seed, gain):
    (pixels, prints), random = originals, np.random.default_rng(seed)
    copy = padded(reoriented(cropped(gained(pixels[index], gain), random, 0, 0.1), random), random)
    found = fingerprint(as_scan(copy))
    assert duplicate_pairs([found], prints).tolist() == [[0, index]]
    assert duplicate_pairs([*prints, found]).tolist() == [[index, 4]]


def test_a_volume_is_found_in_all_48_orientations():
    scans = [lesion_phantom(n, shape=(10, 56, 64)).scan for n in range(2)]
    turned = [
        fingerprint(as_scan(scans[1].pixels.transpose(order)[::a, ::b, ::c]))
        for order in permutations(range(3))
        for a, b, c in product([1, -1], repeat=3)
    ]
    pairs = duplicate_pairs(turned, [fingerprint(scan) for scan in scans])
    assert pairs.tolist() == [[index, 1] for index in range(48)]


def test_a_shared_screen_joins_no_strangers_and_hides_no_copy(originals):
    pixels, prints = originals
    screens = [fingerprint(as_scan(on_a_screen(each, None))) for each in pixels]
    assert duplicate_pairs([*prints, *screens]).tolist() == [[i, i + 4] for i in range(4)]


def test_the_work_grows_with_the_scans_and_not_with_their_pairs(monkeypatch):
    compared, distances = [], hamming.distances
    monkeypatch.setattr(
        hamming, "distances", lambda a, b: compared.append(len(a)) or distances(a, b)
    )
    work = []
    for count in (1000, 4000):
        prints = np.random.default_rng(0).integers(0, 256, (count, FINGERPRINT_BYTES), np.uint8)
        prints[[523, 999]] = prints[[5, 524]] ^ (np.arange(FINGERPRINT_BYTES) % 8 == 2)
        assert duplicate_pairs(prints).tolist() == [[5, 523], [524, 999]]
        work.append(sum(compared))
        compared.clear()
    assert work[1] / work[0] == pytest.approx(4, abs=0.1)


def test_many_copies_of_one_scan_are_all_linked(originals):
    prints = [originals[1][0]] * 30
    assert set(duplicate_pairs(prints)[:, 1]) == set(range(1, 30))
    assert duplicate_pairs(prints, originals[1]).tolist() == [[i, 0] for i in range(30)]


def test_a_model_of_the_first_release_still_knows_its_training_scans(first_release):
    trained_on = load_model(first_release / "model.ovgpu").fingerprints
    scans = [read_scan(first_release / f"scans/{n}.nii.gz") for n in ("unseen-1", "trained-on")]
    prints = np.array([fingerprint(scan) for scan in scans])
    assert duplicate_pairs(prints, trained_on).tolist() == [[1, 1]]
    assert prints[1, :64].tolist() == trained_on[1].tolist()


def test_real_copies_are_found_and_patients_from_the_same_scanners_never_match(data):
    random, alterations = np.random.default_rng(0), list(ALTERATIONS.values())
    scans = [read_scan(path) for path in sorted((data / "breast/images").iterdir())[20:120]]
    copies = [
        as_scan(alter(s.pixels, random)) for alter, s in zip(alterations, scans, strict=False)
    ]
    pairs = duplicate_pairs([fingerprint(scan) for scan in [*scans, *copies]])
    assert pairs.tolist() == [[index, 100 + index] for index in range(len(copies))]
