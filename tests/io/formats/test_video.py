import cv2
import numpy as np
import pytest

from ovgpu import OvgpuError, budget, read_scan
from tests.io.samples import speckle

FRAMES = speckle((12, 48, 64))
CODECS = {"a b.mp4": "mp4v", "ü.AVI": "MJPG", "lossless.avi": "FFV1", "a.mov": "mp4v"}


def video(path, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*CODECS[path.name]), 25, (64, 48))
    for frame in frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR))
    writer.release()
    return path


@pytest.mark.parametrize("name", CODECS)
def test_a_video_is_a_cine_of_no_scale_decoded_in_chunks(tmp_path, monkeypatch, name):
    monkeypatch.setattr(budget, "DECODED_PIXELS", 5 * FRAMES[0].size)
    scan = read_scan(video(tmp_path / name, FRAMES))
    assert (scan.kind, scan.spacing_mm) == ("cine", (None, None, None))
    assert np.abs(scan.pixels - FRAMES.astype(int)).mean(axis=(1, 2)).max() < 8


@pytest.mark.parametrize("name", CODECS)
def test_a_truncated_video_is_refused_not_shortened(tmp_path, name):
    path = video(tmp_path / name, FRAMES)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(OvgpuError, match="truncated"):
        read_scan(path)


def test_a_playlist_named_as_a_video_is_not_followed(tmp_path):
    video(tmp_path / "lossless.avi", FRAMES)
    (tmp_path / "list.avi").write_text("ffconcat version 1.0\nfile lossless.avi\n")
    with pytest.raises(OvgpuError, match="not what its ending"):
        read_scan(tmp_path / "list.avi")
