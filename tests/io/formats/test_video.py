import re
from contextlib import suppress

import cv2
import numpy as np
import pytest
from PIL import Image

from ovgpu import OvgpuError, budget, read_scan
from tests.io.samples import speckle

FRAMES = speckle((12, 48, 64))
CODECS = {"a b.mp4": "mp4v", "ü.AVI": "MJPG", "lossless.avi": "FFV1", "a.mov": "mp4v"}
CODECS |= {"a.mkv": "mp4v", "lossless.mkv": "FFV1", "a.wmv": "WMV2"}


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


def assert_never_shortened(path, cuts, fill=b""):
    """Cut off at each of these bytes, the file is refused unless it still has every frame."""
    content = path.read_bytes()
    assert len(read_scan(path).pixels) == len(FRAMES)
    for cut in cuts:
        path.write_bytes(content[:cut] + fill * (len(content) - cut))
        with suppress(OvgpuError):
            assert len(read_scan(path).pixels) == len(FRAMES), cut


def spread(path):
    return np.linspace(1, path.stat().st_size - 1, 25).astype(int)


@pytest.mark.parametrize("name", CODECS)
def test_a_truncated_video_is_refused_not_shortened(tmp_path, name):
    path = video(tmp_path / name, FRAMES)
    assert_never_shortened(path, spread(path))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(OvgpuError, match="truncated"):
        read_scan(path)


@pytest.mark.parametrize("name", ["a.mkv", "lossless.avi"])
def test_a_copy_that_stopped_and_left_zeros_is_refused(tmp_path, name):
    path = video(tmp_path / name, FRAMES)
    assert_never_shortened(path, spread(path), fill=b"\0")


@pytest.mark.parametrize(
    ("name", "mark", "offset", "unstated"),
    [
        ("lossless.mkv", b"\x18\x53\x80\x67", 4, b"\x01" + b"\xff" * 7),
        ("a.wmv", b"\x36\x26\xb2\x75", 16, (50).to_bytes(8, "little")),
    ],
    ids=["mkv", "wmv"],
)
def test_a_live_recording_that_states_no_length_is_checked_too(
    tmp_path, name, mark, offset, unstated
):
    path = video(tmp_path / name, FRAMES)
    content = path.read_bytes()
    at = content.index(mark) + offset
    path.write_bytes(content[:at] + unstated + content[at + 8 :])
    assert_never_shortened(path, spread(path))


@pytest.mark.parametrize("name", CODECS)
def test_bytes_appended_to_a_whole_video_do_no_harm(tmp_path, name):
    path = video(tmp_path / name, FRAMES)
    content = path.read_bytes()
    for extra in (bytes(512), b"exported by a scanner"):
        path.write_bytes(content + extra)
        assert len(read_scan(path).pixels) == len(FRAMES)


def test_a_gif_cut_between_two_frames_is_refused(tmp_path):
    first, *others = map(Image.fromarray, FRAMES)
    first.save(path := tmp_path / "a.gif", save_all=True, append_images=others, duration=40)
    starts = [match.start() for match in re.finditer(b"\x21\xf9\x04", path.read_bytes())]
    assert len(starts) >= len(FRAMES)
    assert_never_shortened(path, starts)


def test_a_playlist_named_as_a_video_is_not_followed(tmp_path):
    video(tmp_path / "lossless.avi", FRAMES)
    (tmp_path / "list.avi").write_text("ffconcat version 1.0\nfile lossless.avi\n")
    with pytest.raises(OvgpuError, match="not what its ending"):
        read_scan(tmp_path / "list.avi")
