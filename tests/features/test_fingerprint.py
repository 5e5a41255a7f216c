import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

from ovgpu import Scan, read_scan
from ovgpu.features.fingerprint import duplicate_pairs, fingerprint
from ovgpu.phantom.lesion import lesion_phantom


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


def test_pairs_are_found_across_blocks():
    prints = np.random.default_rng(0).integers(0, 256, (2500, 64), dtype=np.uint8)
    prints[[1023, 2499]] = prints[[5, 1024]] ^ 1
    assert duplicate_pairs(prints).tolist() == [[5, 1023], [1024, 2499]]


def test_different_patients_from_the_same_scanners_never_match(data):
    paths = sorted((data / "breast/images").iterdir())[20:120]
    assert not len(duplicate_pairs([fingerprint(read_scan(path)) for path in paths]))
