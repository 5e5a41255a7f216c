"""What reading promises, seen in a command's table."""

import numpy as np
import pytest

from ovgpu import BatchOptions, extract_features
from tests.io.samples import picture, speckle

GREY = speckle((1, 160, 200))[0] // 2


def features(tmp_path, cases):
    lines = ["path,mask"]
    for index, (pixels, where) in enumerate(cases):
        mask = np.zeros(GREY.shape, bool)
        mask[where] = True
        picture(tmp_path / f"{index}.png", pixels)
        picture(tmp_path / f"m{index}.png", mask)
        lines.append(f"{index}.png,m{index}.png")
    (tmp_path / "m.csv").write_text("\n".join(lines))
    options = BatchOptions(device="cpu", workers=0, progress=False)
    out = tmp_path / "out"
    return extract_features(tmp_path / "m.csv", out, workflow="gynescan", options=options).rows


@pytest.mark.parametrize(
    ("where", "reason"),
    [
        (np.s_[:0], "empty"),
        (np.s_[60, 60], "only 1 "),
        (np.s_[60, 60:62], "only 2 "),
        (np.s_[60, 40:90], "thin|line"),
        (np.s_[105:115, 105:115], "flat"),
    ],
)
def test_a_degenerate_region_gets_a_row_that_says_so(tmp_path, where, reason):
    pixels = GREY.copy()
    pixels[100:120, 100:120] = 60
    (row,) = features(tmp_path, [(pixels, where)])
    assert row["status"] != "failed"
    assert any(word in row["message"] for word in reason.split("|"))


def test_doppler_and_calipers_stay_out_of_the_features(tmp_path):
    rgb = np.stack([GREY] * 3, axis=-1)
    rgb[60:80, 60:80] = (255, 220, 0)
    rgb[100, 94:107] = rgb[94:107, 100] = 255
    region = np.s_[40:120, 40:130]
    (row,) = features(tmp_path, [(rgb, region)])
    assert row["stat_mean"] == pytest.approx(GREY[region].mean(), abs=1.5)
    assert row["stat_var"] == pytest.approx(GREY[region].var(), rel=0.1)
