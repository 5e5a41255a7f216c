"""What every format's reader returns: a file's own values, not yet grey, and its geometry."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu import budget
from ovgpu.errors import OvgpuError
from ovgpu.io.geometry import Geometry
from ovgpu.scan import Kind, Pane

Chunks = Callable[[], Iterator[NDArray[Any]]]
FOUR_D = "it holds a sequence of volumes (4D). Export one volume a file."


@dataclass(frozen=True)
class ScanFile:
    """An opened file. No pixel is decoded, and nothing allocated, until ``chunks`` is called."""

    shape: tuple[int, int, int]
    chunks: Chunks
    """Yields runs of planes in order, ``(n, row, column)`` or with a last axis of RGB or RGBA."""
    geometry: Geometry
    stack: Kind = "volume"
    """What it is if it has several planes."""
    bits: int | None = None
    """The declared bit depth."""
    palette: NDArray[np.uint8] | None = None
    """RGB or RGBA for each value, if the values are indices."""
    valid: NDArray[np.bool_] | None = None
    """Broadcasts to ``shape``."""
    lossy: bool = False
    regions: tuple[Pane, ...] = ()
    """The pictures of a split screen."""

    @property
    def kind(self) -> Kind:
        return "image" if self.shape[0] == 1 else self.stack


def planes_per_chunk(shape: tuple[int, ...]) -> int:
    return max(1, budget.DECODED_PIXELS // prod(shape[1:]))


def split(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """The chunks of an array that is already in memory."""
    step = planes_per_chunk(array.shape)
    return (array[start : start + step] for start in range(0, len(array), step))


def stream(
    opener: Callable[[], AbstractContextManager[Any]], shape: tuple[int, ...], dtype: np.dtype[Any]
) -> Iterator[NDArray[Any]]:
    """The chunks of a C-ordered array, read straight from the file that ``opener`` gives."""
    step = planes_per_chunk(shape)
    with opener() as file:
        for start in range(0, shape[0], step):
            chunk = np.empty((min(step, shape[0] - start), *shape[1:]), dtype)
            rest = chunk.reshape(-1).view(np.uint8).data
            while len(rest):
                count = file.readinto(rest)
                if not count:
                    raise EOFError
                rest = rest[count:]
            if start + step >= shape[0]:
                file.read(1)  # A compressed stream checks its checksum only on reaching its end.
            yield chunk


def check_channels(channels: int) -> None:
    if channels not in (1, 3, 4):
        raise OvgpuError(
            f"it holds {channels} values a pixel, which is neither grey nor colour. "
            "Export the B-mode channel alone."
        )


def data_file(header: Path, name: str) -> Path:
    """The file that a detached header names. It must lie with the header: a header from elsewhere
    could otherwise have any file that the user can read drawn into a report."""
    relative = Path(name.replace("\\", "/"))
    if name.upper().startswith("LIST") or "%" in name:
        raise OvgpuError("its pixels are spread over a list of files. Save it as one file.")
    if relative.is_absolute() or ".." in relative.parts:
        raise OvgpuError(
            "its header points to pixels outside its own folder. Save it as one file, or put the "
            "data file beside the header and name it without a path."
        )
    if not (header.parent / relative).is_file():
        raise OvgpuError(
            "its data file is missing, or its header truncated. Copy the two together."
        )
    return header.parent / relative
