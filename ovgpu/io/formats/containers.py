"""Tell a truncated video from a short one. FFmpeg plays what there is without complaint.

MP4, AVI, Matroska and ASF are all runs of elements that state their own length.
"""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

_HEAD = 24
_TAIL = 256
_ASF_HEADER = 2**16
_MP4_BOXES = b"ftyp styp moov mdat moof mfra sidx meta udta uuid free skip wide pnot PICT".split()
_MATROSKA = b"\x1a\x45\xdf\xa3"
_SEGMENT = b"\x18\x53\x80\x67"
_ASF = b"\x30\x26\xb2\x75"
_ASF_OBJECTS = (_ASF, b"\x36\x26\xb2\x75", b"\x90\x08\x00\x33")
"""How the GUIDs of the header, the data and the index begin."""
_ASF_PROPERTIES = b"\xa1\xdc\xab\x8c\x47\xa9"
_ASF_PACKET = b"\x82"
_ASF_DATA_HEADER = 50


class _Element(NamedTuple):
    length: int
    """Bytes from its start to the next element to read."""
    open_ended: bool = False
    """Whether the writer left its length unstated, as a live recording does."""
    last: bool = False
    """Whether it holds the rest of the video."""


def is_truncated(path: Path, *, lacks_frames: bool) -> bool:
    """Whether the file ends inside an element.

    ``lacks_frames`` says that fewer frames decode than the header counts. Alone that proves
    nothing, since a trimmed clip or dropped frames do the same. It decides only where lengths
    cannot: if they are unstated, or if an interrupted copy left zeros in place of the end.
    """
    size, position, open_ended = path.stat().st_size, 0, False
    with path.open("rb") as file:
        read_element = _parser(file.read(_ASF_HEADER))
        while position < size:
            file.seek(position)
            element = read_element(file.read(_HEAD))
            if element is None:  # After a complete video, this is padding or a scanner's addition.
                lacks_frames |= open_ended
                break
            position += element.length
            open_ended |= element.open_ended
            if element.last or not element.length:
                break
        file.seek(max(size - _TAIL, 0))
        return position > size or (lacks_frames and (open_ended or not any(file.read())))


def _parser(start: bytes) -> Callable[[bytes], _Element | None]:
    if start.startswith(_ASF):
        at = start.find(_ASF_PROPERTIES) + 92
        return partial(_asf_object, packet_bytes=int.from_bytes(start[at : at + 4], "little"))
    return {b"RIFF": _riff_chunk, _MATROSKA: _ebml_element}.get(start[:4], _mp4_box)


def _riff_chunk(head: bytes) -> _Element | None:
    if not head.startswith(b"RIFF"):
        return None
    length = int.from_bytes(head[4:8], "little")
    return _Element(0, open_ended=True) if length in (0, 2**32 - 1) else _Element(8 + length)


def _mp4_box(head: bytes) -> _Element | None:
    if len(head) < 8 and head != bytes(4):  # QuickTime may end a list of boxes with 4 zeros.
        return _Element(8)
    if head[4:8] not in _MP4_BOXES:
        return None
    length = int.from_bytes(head[:4], "big")
    if length == 1:
        length = max(int.from_bytes(head[8:16], "big"), 16)
    return _Element(length, open_ended=not length)


def _asf_object(head: bytes, packet_bytes: int) -> _Element | None:
    """A live recording's data object states no length, but its packets all have one size."""
    if head.startswith(_ASF_OBJECTS):
        return _Element(max(int.from_bytes(head[16:24], "little"), _ASF_DATA_HEADER))
    return _Element(packet_bytes) if head.startswith(_ASF_PACKET) else None


def _ebml_element(head: bytes) -> _Element | None:
    """An id and a length, each of which gives its own width by its leading zero bits."""
    start = 9 - head[0].bit_length()
    if start > 4:
        return None
    width = 9 - head[start].bit_length() if start < len(head) else 1
    if width > 8:
        return None
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(head[start : start + width], "big") & unknown
    # The children of an element of unknown length are read in its place.
    if length == unknown:
        return _Element(start + width, open_ended=True)
    return _Element(start + width + length, last=head.startswith(_SEGMENT))


def gif_is_truncated(path: Path) -> bool:
    """A GIF states no length and no count of frames, so its blocks are followed to the trailer."""
    with path.open("rb") as file:

        def skip_palette(flags: int) -> None:
            file.seek(3 * (2 << (flags & 7)) if flags & 0x80 else 0, os.SEEK_CUR)

        skip_palette(file.read(13)[10])
        while (kind := file.read(1)) not in (b";", b""):
            if kind == b",":  # A frame.
                skip_palette(int.from_bytes(file.read(9)[8:]))
            if kind in (b",", b"!"):  # A frame or an extension: one byte, then counted blocks.
                file.read(1)
                while length := int.from_bytes(file.read(1)):
                    file.seek(length, os.SEEK_CUR)
        return kind != b";"
