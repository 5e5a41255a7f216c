"""What reading promises, seen in a command's table."""

import numpy as np
import pytest

from ovgpu import BatchOptions, extract_features
from tests.io.samples import picture, speckle


def test_doppler_and_calipers_stay_out_of_the_features(tmp_path):
    grey = speckle((1, 160, 200))[0] // 2
    rgb, mask = np.stack([grey] * 3, axis=-1), np.zeros(grey.shape, bool)
    rgb[60:80, 60:80] = (255, 220, 0)
    rgb[100, 94:107] = rgb[94:107, 100] = 255
    mask[40:120, 40:130] = True
    picture(tmp_path / "a.png", rgb)
    picture(tmp_path / "m.png", mask)
    (tmp_path / "manifest.csv").write_text("path,mask\na.png,m.png")
    options = BatchOptions(device="cpu", workers=0, progress=False)
    run = extract_features(tmp_path, tmp_path / "out", workflow="gynescan", options=options)
    assert run.rows[0]["stat_mean"] == pytest.approx(grey[mask].mean(), abs=1.5)
    assert run.rows[0]["stat_var"] == pytest.approx(grey[mask].var(), rel=0.1)
