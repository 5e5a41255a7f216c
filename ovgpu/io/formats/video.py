"""MP4, AVI and their like, through OpenCV, whose wheel carries FFmpeg without GPL parts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from ovgpu.io.formats.containers import is_truncated
from ovgpu.io.formats.scanfile import ScanFile, planes_per_chunk
from ovgpu.io.geometry import unplaced
from ovgpu.io.limits import check_size

_QUIET = "-8"


def open_file(path: Path) -> ScanFile:
    with _open(path) as video:
        claimed, rows, columns = (
            int(video.get(name))
            for name in (
                cv2.CAP_PROP_FRAME_COUNT,
                cv2.CAP_PROP_FRAME_HEIGHT,
                cv2.CAP_PROP_FRAME_WIDTH,
            )
        )
        check_size((max(claimed, 1), rows, columns), cine=True)
        # The header's count is an estimate in some containers, so the frames are counted.
        count = 0
        while video.grab():
            count += 1
            check_size((count, rows, columns), cine=True)
    if not count or is_truncated(path, lacks_frames=count < claimed):
        raise EOFError
    shape = (count, rows, columns)

    def chunks() -> Iterator[NDArray[Any]]:
        step = planes_per_chunk(shape)
        with _open(path) as video:
            for start in range(0, count, step):
                chunk = np.empty((min(step, count - start), rows, columns, 3), np.uint8)
                for frame in chunk:
                    frame[:] = cv2.cvtColor(video.read()[1], cv2.COLOR_BGR2RGB)
                yield chunk

    return ScanFile(shape, chunks, unplaced(), "cine", lossy=True)


@contextmanager
def _open(path: Path) -> Iterator[cv2.VideoCapture]:
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", _QUIET)
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    # An open file, since FFmpeg reads a name as a URL. One thread, since every core has a worker.
    with path.open("rb") as file:
        video = cv2.VideoCapture(cast(Any, file), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        try:
            if not video.isOpened():
                raise ValueError
            yield video
        finally:
            video.release()
